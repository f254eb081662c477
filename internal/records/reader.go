package records

import (
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/deliver-logs/deliver/internal/jsontext"
)

// ErrUTF16 is returned for input that opens with a UTF-16 byte order mark.
var ErrUTF16 = errors.New("the input is UTF-16, as Windows PowerShell saves it: convert it to UTF-8, for example with `iconv -f UTF-16 -t UTF-8`")

// Config says how to read. The zero value reads plain records in chunks of 1 MiB.
type Config struct {
	// RecordsPath is the dataset's records_path, if it has one.
	RecordsPath string
	// ChunkSize is the size to aim for. A chunk passes it by at most one record.
	ChunkSize int
	// MaxChunkSize, if larger, is how far that size may grow for chunks to have about 2,000 records.
	MaxChunkSize int
	// Prompt is for a live stream: Next returns as soon as whole records are at hand.
	Prompt bool
	// Bare is for chunks that go only to package decode: Cap'n Proto messages are then not made into lines.
	Bare bool
}

const (
	defaultChunkSize = 1 << 20
	// With this many records, a batch costs little beside its rows.
	manyRecords = 2048
	// Package decode reads a little past the end of a chunk, and must copy one that has no room.
	spareCapacity = 64
	// Reads start small, for requests of one record, and grow to a size that stays in cache.
	minRead = 4 << 10
	maxRead = 256 << 10
	// The fast path looks at an unfinished line again after each read, so it waits only for short ones.
	maxAwaitedLine = 64 << 10
)

// Reader cuts a stream into records. What it finds never depends on the sizes of reads or chunks.
//
// Lines that hold one object each take a fast path and are read straight into the chunk.
// Everything else goes through the framer, a byte at a time.
type Reader struct {
	src       io.Reader
	chunkSize int
	sizes     struct{ least, most int } // of chunkSize
	prompt    bool
	bare      bool
	readSize  int
	err       error  // why src has no more
	buf       []byte // the memory behind framer.in

	form         form
	oversizeLeft int64 // of the message that is being given in pieces

	framer
}

// NewReader returns a Reader of uncompressed input; see Decompress.
func NewReader(r io.Reader, cfg Config) *Reader {
	reader := &Reader{src: r, chunkSize: cfg.ChunkSize, prompt: cfg.Prompt, bare: cfg.Bare, readSize: minRead}
	reader.line, reader.atLineStart = 1, true
	if cfg.ChunkSize <= 0 {
		reader.chunkSize = defaultChunkSize
	}
	reader.sizes.least, reader.sizes.most = reader.chunkSize, max(reader.chunkSize, cfg.MaxChunkSize)
	if cfg.RecordsPath != "" {
		reader.path = strings.Split(cfg.RecordsPath, ".")
	}
	return reader
}

// Next fills c, reusing its memory; the Reader keeps no reference to it. At the end of the input
// it returns io.EOF. When a read fails, the whole records before the failure come first.
func (r *Reader) Next(c *Chunk) error {
	*c = Chunk{Data: c.Data[:0], runs: c.runs[:0]}
	r.decideForm()
	collect := r.collect
	if c.Capnp = r.form == messages; c.Capnp {
		collect = r.collectMessages
	}
	err := collect(c)
	c.Data = slices.Grow(c.Data, spareCapacity)
	r.chunkSize = min(max(len(c.Data)/max(c.Count, 1)*manyRecords, r.sizes.least), r.sizes.most)
	return err
}

func (r *Reader) collect(c *Chunk) error {
	for len(c.Data) < r.chunkSize {
		awaitLine := false
		if r.betweenPlainLines() {
			r.takeLines(c)
			if len(c.Data) >= r.chunkSize {
				break
			}
			awaitLine = r.mayAwaitLine()
		}
		if !awaitLine {
			switch r.step(c) {
			case advanced:
				continue
			case chunkReady:
				return nil
			case notUTF8:
				return ErrUTF16
			case starved:
			}
		}
		switch {
		case c.Count > 0 && (r.prompt || r.err != nil):
			return nil //nolint:nilerr // the next call returns it
		case r.err != nil:
			return r.err
		case awaitLine:
			r.readIntoChunk(c)
			r.takeLines(c)
			r.keepRest()
		default:
			r.fill()
		}
	}
	return nil
}

// extend is append, without the copy when src already follows dst in memory.
func extend(dst, src []byte) []byte {
	if n := len(dst); len(src) > 0 && n+len(src) <= cap(dst) && &dst[:n+1][n] == &src[0] {
		return dst[:n+len(src)]
	}
	return append(dst, src...)
}

// readIntoChunk adds one read to r.in, which it puts where the records will stay. Call keepRest before the chunk is given away.
func (r *Reader) readIntoChunk(c *Chunk) {
	size := min(r.readSize, max(r.chunkSize-len(c.Data), 0)+minRead)
	if need := len(r.in) + size + spareCapacity; need > cap(c.Data)-len(c.Data) {
		// Once reads have grown the input is long, and the chunk will fill.
		if r.readSize == maxRead {
			need = max(need, r.sizes.most-len(c.Data)+maxAwaitedLine)
		}
		c.Data = jsontext.Grow(c.Data, need)
	}
	r.in = r.read(extend(c.Data[len(c.Data):], r.in), size)
}

// keepRest moves what no record has taken back to r.buf.
func (r *Reader) keepRest() {
	r.buf = append(r.buf[:0], r.in...)
	r.in = r.buf
}

// fill adds one read to r.in.
func (r *Reader) fill() {
	if cap(r.in)-len(r.in) < r.readSize {
		if need := len(r.in) + r.readSize; cap(r.buf) < need {
			r.buf = make([]byte, 0, min(need+len(r.in), need+MaxSize/4))
		}
		r.in = append(r.buf[:0], r.in...)
	}
	r.in = r.read(r.in, r.readSize)
}

// read appends up to size bytes to dst, which has room for them.
func (r *Reader) read(dst []byte, size int) []byte {
	const maxEmptyReads = 100 // as in package bufio
	var n int
	for tries := 0; n == 0 && r.err == nil; tries++ {
		if tries == maxEmptyReads {
			r.err = io.ErrNoProgress
			break
		}
		n, r.err = r.src.Read(dst[len(dst) : len(dst)+size])
	}
	r.eof = r.err == io.EOF //nolint:errorlint // a wrapped EOF is a failure, by io.Reader's contract
	if n == r.readSize {
		r.readSize = min(4*n, maxRead)
	}
	return dst[:len(dst)+n]
}
