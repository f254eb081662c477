package gzipcut

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"slices"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/gzip"

	"github.com/deliver-logs/deliver/internal/records"
)

const (
	// targetSize is the inflated size from which a piece ends with its current block.
	targetSize = 1 << 20
	// usualSize has room for that last block, as most encoders make them.
	usualSize = targetSize + targetSize/8
)

// ErrUnsuited is returned for all but one sound gzip member of lines that are plainly one record each.
// Such a body is for package records, which also says what is wrong with it, if anything is.
var ErrUnsuited = errors.New("the body cannot be kept as it was sent")

// A Cutter finds the same records as a records.Reader with no records path, or else fails.
// The zero value is ready for Reset.
type Cutter struct {
	sent     recorder
	input    *bufio.Reader
	header   gzip.Reader
	inflater io.Reader

	// The next piece starts at from. The inflater last finished a block at reached.
	from, reached flate.InflateCheckpoint
	size          int64
	sum           uint32
	history       []byte
	carried       int
	piece         []byte
}

// A recorder keeps what has been read through it, from the start of the next piece on.
type recorder struct {
	source io.Reader
	bytes  []byte
}

func (r *recorder) Read(p []byte) (int, error) {
	if len(r.bytes) > maxSize {
		return 0, ErrUnsuited
	}
	n, err := r.source.Read(p)
	r.bytes = append(r.bytes, p[:n]...)
	return n, err
}

func (r *recorder) forget(n int) { r.bytes = slices.Delete(r.bytes, 0, n) }

// Reset starts on a body.
func (c *Cutter) Reset(body io.Reader) error {
	*c = Cutter{sent: recorder{body, c.sent.bytes[:0]}, input: c.input, header: c.header, history: c.history[:0], piece: c.piece}
	if c.input == nil {
		c.input = bufio.NewReaderSize(nil, window)
	}
	c.input.Reset(&c.sent)
	// The library's gzip reader does not tell where blocks end, so it reads only the header.
	if c.header.Reset(c.input) != nil {
		return ErrUnsuited
	}
	c.sent.forget(len(c.sent.bytes) - c.input.Buffered())
	c.inflater = flate.NewReaderOpts(c.input, flate.WithPartialBlock(),
		flate.WithEobCallback(func(at flate.InflateCheckpoint) { c.reached = at }))
	return nil
}

// Size is the number of bytes inflated so far.
func (c *Cutter) Size() int64 { return c.size }

// Next fills the chunk, reusing its memory, and returns the piece that has the same records.
// The piece is valid until the next call. After the last one it returns io.EOF.
func (c *Cutter) Next(chunk *records.Chunk) (piece []byte, err error) {
	if c.from.Final {
		return nil, io.EOF
	}
	h := pieceHeader{SkipBits: c.from.BitOffset, Carried: uint32(c.carried), SumBefore: c.sum}
	*chunk = records.Chunk{Data: slices.Grow(chunk.Data[:0], usualSize)}
	text, ok := c.inflate(chunk)
	if !ok {
		return nil, ErrUnsuited
	}
	h.Inflated, h.SumAfter = uint32(c.size-c.from.UncompressedOffset), c.sum

	// A byte in which one block ends and another begins belongs to both pieces.
	whole := int(c.reached.CompressedOffset - c.from.CompressedOffset)
	c.piece = h.appendPiece(c.piece[:0], c.history, c.sent.bytes[:whole+int(min(c.reached.BitOffset, 1))])
	c.sent.forget(whole)
	c.from, c.carried = c.reached, len(text)-len(chunk.Data)
	c.history = append(c.history[:0], text[max(len(text)-max(c.carried, window), 0):]...)
	return c.piece, nil
}

// inflate reads the next piece's blocks. Its result is the chunk's records and the start of one more.
func (c *Cutter) inflate(chunk *records.Chunk) (text []byte, ok bool) {
	text = append(chunk.Data, c.history[len(c.history)-c.carried:]...)
	for len(text) < targetSize || c.size != c.reached.UncompressedOffset || c.reached.Final {
		text = slices.Grow(text, window)
		n, err := c.inflater.Read(text[len(text):cap(text)])
		c.size, c.sum = c.size+int64(n), crc32.Update(c.sum, crc32.IEEETable, text[len(text):][:n])
		text = text[:len(text)+n]
		ended := errors.Is(err, io.EOF)
		if ended && len(text) > len(chunk.Data) && text[len(text)-1] != '\n' {
			text = append(text, '\n')
		}
		if !takeLines(chunk, text) || len(text) > maxSize || err != nil && !ended {
			return nil, false
		}
		if ended {
			return text, c.isSoundEnd()
		}
	}
	return text, true
}

// takeLines extends the chunk over the whole lines of text, which begins with the chunk's records.
func takeLines(chunk *records.Chunk, text []byte) (plain bool) {
	for end := len(chunk.Data); ; {
		rest := text[end:]
		// Nothing else opens so: no Cap'n Proto message, and no record of several lines.
		if len(rest) >= 2 && string(rest[:2]) != `{"` {
			return false
		}
		if size, count := records.PlainLines(rest); count > 0 {
			end, chunk.Count = end+size, chunk.Count+count
			continue
		}
		n := bytes.IndexByte(rest, '\n')
		if n < 0 {
			chunk.Data = text[:end]
			return len(rest) <= maxLine
		}
		if _, plain := records.Lone(rest[:n]); !plain {
			return false
		}
		end, chunk.Count = end+n+1, chunk.Count+1
	}
}

// isSoundEnd reports whether the member's trailer matches its content, and nothing follows.
func (c *Cutter) isSoundEnd() bool {
	want := binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint32(nil, c.sum), uint32(c.size))
	rest, err := c.input.Peek(len(want) + 1)
	return errors.Is(err, io.EOF) && bytes.Equal(rest, want)
}
