// Package destinationtest makes rows for tests of destinations, and reads them back.
package destinationtest

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/deliver-logs/deliver/internal/destination"
	"github.com/deliver-logs/deliver/internal/encode"
)

// Value is in every row, so that a test can tell if a row shows where it must not.
const Value = "private-row-value"

// Rows returns n different rows, in sorted order.
func Rows(n int) []string {
	rows := make([]string, n)
	for i := range rows {
		rows[i] = fmt.Sprintf(`{"n":"%06d","v":%q}`+"\n", i, Value)
	}
	return rows
}

// Blocks compresses rows, perBlock at a time.
func Blocks(rows []string, perBlock int) []destination.Block {
	var blocks []destination.Block
	for chunk := range slices.Chunk(rows, perBlock) {
		text := []byte(strings.Join(chunk, ""))
		blocks = append(blocks, destination.Block{Block: encode.Compress(nil, text), Rows: len(chunk)})
	}
	return blocks
}

// Read returns the rows of a body, which must be exactly one gzip member.
func Read(body []byte) ([]string, error) {
	compressed := bytes.NewReader(body)
	member, err := gzip.NewReader(compressed)
	if err != nil {
		return nil, err
	}
	member.Multistream(false)
	text, err := io.ReadAll(member)
	if err == nil && compressed.Len() > 0 {
		err = errors.New("bytes follow the first gzip member")
	}
	return slices.Collect(strings.Lines(string(text))), err
}
