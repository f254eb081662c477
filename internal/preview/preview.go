// Package preview shows what a transformer makes of a few records, and finds recent ones in the log.
package preview

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/deliver-logs/deliver/internal/dataset"
	"github.com/deliver-logs/deliver/internal/generate"
	"github.com/deliver-logs/deliver/internal/records"
	"github.com/deliver-logs/deliver/internal/transform"
)

// Limits of one preview.
const (
	MaxRecords     = 1000
	MaxInputBytes  = 4 << 20
	MaxOutputBytes = 16 << 20
)

// ErrTooLarge is wrapped by the error for a preview that is past a limit.
var ErrTooLarge = errors.New("too large for a preview")

// A Fate is what became of a record.
type Fate string

// The fates.
const (
	Passed   Fate = "passed"
	Filtered Fate = "filtered"
	Held     Fate = "held"
)

// A Record is one input, and what came of it. Both are text, so that no reader rounds a number.
type Record struct {
	Input    string   `json:"input"`
	Fate     Fate     `json:"fate" enum:"passed,filtered,held"`
	Output   []string `json:"output" doc:"The rows, each with its line end"`
	Field    string   `json:"field,omitempty" doc:"What is at fault in a held record"`
	Reason   string   `json:"reason,omitempty"`
	BytesIn  int      `json:"bytes_in"`
	BytesOut int      `json:"bytes_out"`
}

// Fault says where and why a held record failed.
func (r Record) Fault() string { return strings.TrimPrefix(r.Field+": "+r.Reason, ": ") }

// Totals are in input records, but for Rows, and in bytes before compression.
type Totals struct {
	Read           int64 `json:"read"`
	Passed         int64 `json:"passed"`
	Filtered       int64 `json:"filtered"`
	FilteredByNull int64 `json:"filtered_by_null"`
	Held           int64 `json:"held"`
	Rows           int64 `json:"rows"`
	BytesIn        int   `json:"bytes_in"`
	BytesOut       int   `json:"bytes_out"`
}

// A Result has every record, in order.
type Result struct {
	Totals  Totals   `json:"totals"`
	Records []Record `json:"records"`
}

// Run transforms a batch.
func Run(ctx context.Context, t *transform.Transformer, batch transform.Batch) (Result, error) {
	all := []Record{}
	readable := transform.Readable(t.Dataset(), batch.Records)
	for line := range bytes.Lines(batch.Records) {
		var input []byte
		input, readable, _ = bytes.Cut(readable, newline)
		all = append(all, Record{Input: string(input), Fate: Filtered, Output: []string{}, BytesIn: len(line)})
	}
	var counts transform.Counts
	size := 0
	err := t.Run(ctx, batch, func(out *transform.Output) error {
		if size += len(out.Data); size > MaxOutputBytes {
			return fmt.Errorf("%w: the output is over %d bytes", ErrTooLarge, MaxOutputBytes)
		}
		counts.Add(out.Counts)
		rows, start := string(out.Data), int32(0)
		for i, end := range out.Ends {
			r := &all[out.Sources[i]]
			r.Fate, r.Output, r.BytesOut = Passed, append(r.Output, rows[start:end]), r.BytesOut+int(end-start)
			start = end
		}
		for _, held := range out.Held {
			r := &all[held.Index]
			r.Fate, r.Field, r.Reason = Held, held.Field, held.Reason
		}
		return nil
	})
	return Result{Records: all, Totals: Totals{
		Read: counts.Read, Passed: counts.Passed, Filtered: counts.Filtered, FilteredByNull: counts.FilteredByNull,
		Held: counts.Held, Rows: counts.Rows, BytesIn: len(batch.Records), BytesOut: size,
	}}, err
}

// Rows joins the output of all the records.
func (r Result) Rows() []string {
	rows := []string{}
	for _, record := range r.Records {
		rows = append(rows, record.Output...)
	}
	return rows
}

// Parse reads text in any form that the intake takes, and returns one record a line.
func Parse(ds *dataset.Dataset, text string) ([]byte, error) {
	if len(text) > MaxInputBytes {
		return nil, fmt.Errorf("%w: the input is over %d bytes", ErrTooLarge, MaxInputBytes)
	}
	var chunk records.Chunk
	reader := records.NewReader(strings.NewReader(text), records.Config{RecordsPath: ds.RecordsPath})
	var lines []byte
	for count := 0; ; {
		if err := reader.Next(&chunk); errors.Is(err, io.EOF) {
			return lines, nil
		} else if err != nil {
			return nil, err
		}
		if count += chunk.Count; count > MaxRecords {
			return nil, fmt.Errorf("%w: there are over %d records", ErrTooLarge, MaxRecords)
		}
		lines = append(lines, chunk.Data...)
	}
}

// Generate makes up to n records, fewer if they would pass MaxInputBytes.
func Generate(ds *dataset.Dataset, n int, seed uint64) (lines []byte, err error) {
	generator, err := generate.New(ds, generate.Config{Seed: seed, Start: time.Now().Truncate(time.Hour)})
	if err != nil {
		return nil, err
	}
	for i := 0; i < n && len(lines) < MaxInputBytes; i++ {
		lines = generator.Append(lines)
	}
	return lines, nil
}
