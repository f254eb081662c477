package destination

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"iter"
	"time"

	"github.com/deliver-logs/deliver/internal/encode"
)

// A Batch is the rows of one request: a whole part, or a piece of one.
// A service that has its own framing reads Lines; the others send Body.
type Batch struct {
	// Key is the same whenever these rows are sent again, and differs for any other batch.
	Key string
	// Origin is 128 bits, in hex, that identify the whole part and its content.
	Origin string
	// Spans say which of the part's rows these are: each from its first number up to its second.
	// Both are empty in a batch that is no piece of a part.
	Spans [][2]int
	// Start and End bound the rows' arrival times. They name the object.
	Start, End time.Time
	// Dataset is the name of the job's dataset.
	Dataset string
	// Blocks all have the same encoding.
	Blocks []Block
	// File, if not nil, is the finished body, in pieces.
	File [][]byte
	// Name, if set, takes the place of the name that an object store would give the object.
	Name string
	// ContentType is the rows' media type, if they are not NDJSON.
	ContentType string
}

// Rows is the number of rows.
func (b Batch) Rows() int {
	n := 0
	for _, block := range b.Blocks {
		n += block.Rows
	}
	return n
}

// Places returns each row's number in the part.
func (b Batch) Places() []int {
	places, spans := make([]int, 0, b.Rows()), b.Spans
	if spans == nil {
		spans = [][2]int{{0, b.Rows()}}
	}
	for _, span := range spans {
		for row := span[0]; row < span[1]; row++ {
			places = append(places, row)
		}
	}
	return places
}

// Size is the number of bytes before compression.
func (b Batch) Size() int64 {
	var n int64
	for _, block := range b.Blocks {
		n += int64(block.Size)
	}
	return n
}

// ID is 128 bits of the key's hash, in hex: the idempotency key, and the end of the object's name.
func (b Batch) ID() string {
	sum := sha256.Sum256([]byte(b.Key))
	return hex.EncodeToString(sum[:16])
}

// Encoding is that of the blocks.
func (b Batch) Encoding() Encoding {
	if len(b.Blocks) == 0 {
		return Gzip
	}
	return b.Blocks[0].Encoding
}

// Body is the rows as one file in their encoding. It shares the blocks' memory.
func (b Batch) Body() *Body {
	if b.File != nil {
		return NewBody(b.File)
	}
	deflated, data := make([]encode.Block, len(b.Blocks)), make([][]byte, len(b.Blocks))
	for i, block := range b.Blocks {
		deflated[i], data[i] = block.Block, block.Data
	}
	if b.Encoding() == Gzip {
		data = encode.Gzip(deflated)
	}
	return NewBody(data)
}

// A Line is one row of a batch.
type Line struct {
	// Text has no line end.
	Text []byte
	// Time is the event's time in Unix nanoseconds, or the batch's Start if it has none.
	Time int64
}

// Lines yields the rows of Plain blocks, numbered from the start of the batch.
func (b Batch) Lines() iter.Seq2[int, Line] {
	return func(yield func(int, Line) bool) {
		row, arrival := 0, b.Start.UnixNano()
		for _, block := range b.Blocks {
			rest := block.Data
			for i := range block.Rows {
				line := Line{Time: arrival}
				line.Text, rest, _ = bytes.Cut(rest, []byte{'\n'})
				if block.Times != nil && block.Times[i] != 0 {
					line.Time = block.Times[i]
				}
				if !yield(row, line) {
					return
				}
				row++
			}
		}
	}
}
