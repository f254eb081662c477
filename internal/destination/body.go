package destination

import (
	"crypto/sha256"
	"encoding/hex"
	"io"
	"slices"
)

// A Body is a request's bytes, left in the separate buffers where they were made.
type Body struct {
	buffers [][]byte
	ends    []int64
	size    int64
}

// NewBody joins buffers without copying them.
func NewBody(buffers [][]byte) *Body {
	b := &Body{buffers: buffers, ends: make([]int64, len(buffers))}
	for i, buffer := range buffers {
		b.size += int64(len(buffer))
		b.ends[i] = b.size
	}
	return b
}

// Buffers returns the bytes, which the caller must not change.
func (b *Body) Buffers() [][]byte { return b.buffers }

// Reader reads the body from its start. Readers are independent of each other.
func (b *Body) Reader() *io.SectionReader { return io.NewSectionReader(b, 0, b.size) }

// ReadAt implements io.ReaderAt.
func (b *Body) ReadAt(p []byte, offset int64) (int, error) {
	n := 0
	i, _ := slices.BinarySearch(b.ends, offset)
	for ; i < len(b.buffers) && n < len(p); i++ {
		start := b.ends[i] - int64(len(b.buffers[i]))
		n += copy(p[n:], b.buffers[i][offset+int64(n)-start:])
	}
	if n < len(p) {
		return n, io.EOF
	}
	return n, nil
}

// Sent describes the body for a receipt.
func (b *Body) Sent(object string) Sent {
	hash := sha256.New()
	for _, buffer := range b.buffers {
		hash.Write(buffer)
	}
	return Sent{Object: object, SHA256: hex.EncodeToString(hash.Sum(nil)), Bytes: b.size}
}
