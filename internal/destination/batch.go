package destination

import (
	"crypto/sha256"
	"encoding/hex"
	"time"

	"github.com/deliver-logs/deliver/internal/encode"
)

// A Block is a run of whole rows, each ending in '\n', compressed by encode.Compress.
type Block struct {
	encode.Block
	Rows int
	// Times has each row's event time in Unix nanoseconds, for services that take it apart from
	// the row. It may be nil.
	Times []int64
}

// A Batch is the rows of one request: a whole part, or a piece of one.
// A service that has its own framing inflates the blocks; the others send Body.
type Batch struct {
	// Key is the same whenever these rows are sent again, and differs for any other batch.
	Key string
	// Start and End bound the rows' arrival times. They name the object.
	Start, End time.Time
	Blocks     []Block
}

// Rows is the number of rows.
func (b Batch) Rows() int {
	n := 0
	for _, block := range b.Blocks {
		n += block.Rows
	}
	return n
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

// Body is the rows as one gzip member. It shares the blocks' memory.
func (b Batch) Body() *Body {
	blocks := make([]encode.Block, len(b.Blocks))
	for i, block := range b.Blocks {
		blocks[i] = block.Block
	}
	return NewBody(encode.Gzip(blocks))
}
