package records

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"strings"
)

// ErrUTF16 is returned for input that opens with a UTF-16 byte order mark.
var ErrUTF16 = errors.New("the input is UTF-16, as Windows PowerShell saves it: convert it to UTF-8, for example with `iconv -f UTF-16 -t UTF-8`")

// Config says how to read. The zero value reads plain records in chunks of 1 MiB.
type Config struct {
	// RecordsPath is the dataset's records_path, if it has one.
	RecordsPath string
	// ChunkSize is the size to aim for. A chunk passes it by at most one record.
	ChunkSize int
	// Prompt is for a live stream: Next returns as soon as whole records are at hand.
	Prompt bool
	// Bare is for chunks that go only to package decode: Cap'n Proto messages are then not made into lines.
	Bare bool
}

const (
	defaultChunkSize = 1 << 20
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
			awaitLine = !r.eof && len(r.in) < maxAwaitedLine && bytes.IndexByte(r.in, '\n') < 0 && !mayJoinObjects(r.in)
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

// takeLines moves leading lines that can only be one record each from r.in to c.
// r.in may lie in c.Data's spare capacity, in which case bytes move only to close the gap of a CR.
func (r *Reader) takeLines(c *Chunk) {
	in := r.in
	count, start, end := 0, 0, 0 // in[start:end] is yet to be added to c.Data
	for len(c.Data)+end-start < r.chunkSize {
		if size, lines := plainLines(in[end:min(len(in), start+r.chunkSize-len(c.Data))]); lines > 0 {
			count, end = count+lines, end+size
			continue
		}
		n := bytes.IndexByte(in[end:], '\n')
		if n < len("{}") {
			break
		}
		line := in[end : end+n]
		crlf := line[n-1] == '\r'
		if crlf {
			line = line[:n-1]
		}
		if !isOneRecord(line) {
			break
		}
		count++
		end += n + 1
		if crlf {
			c.Data = append(extend(c.Data, in[start:end-2]), '\n')
			start = end
		}
	}
	if count == 0 {
		return
	}
	c.Data = extend(c.Data, in[start:end])
	c.add(count, r.line)
	r.line += int64(count)
	r.indent = 0
	r.consume(end)
}

func isOneRecord(line []byte) bool {
	return line[0] == '{' && line[len(line)-1] == '}' && len(line) <= MaxSize && !mayJoinObjects(line)
}

// Lone returns the record of an input that is plainly just one, which spares its caller a Reader.
// It is not for a dataset with a records path.
func Lone(input []byte) (record []byte, ok bool) {
	record = bytes.TrimSuffix(input, []byte{'\n'})
	return record, len(record) > 0 && bytes.IndexByte(record, '\n') < 0 && isOneRecord(record)
}

// extend is append, without the copy when src already follows dst in memory.
func extend(dst, src []byte) []byte {
	if n := len(dst); len(src) > 0 && n+len(src) <= cap(dst) && &dst[:n+1][n] == &src[0] {
		return dst[:n+len(src)]
	}
	return append(dst, src...)
}

// mayJoinObjects reports whether a '{' follows a '}' or a BOM, which in one valid object happens
// only inside a string.
func mayJoinObjects(line []byte) bool {
	for i := 1; i < len(line); i++ {
		n := bytes.IndexByte(line[i:], '{')
		if n < 0 {
			break
		}
		i += n
		before := i - 1
		for before > 0 && isBlank(line[before]) {
			before--
		}
		if line[before] == '}' || line[before] == bom[len(bom)-1] {
			return true
		}
	}
	return false
}

// readIntoChunk adds one read to r.in, which it puts where the records will stay. Call keepRest before the chunk is given away.
func (r *Reader) readIntoChunk(c *Chunk) {
	size := min(r.readSize, max(r.chunkSize-len(c.Data), 0)+minRead)
	c.Data = slices.Grow(c.Data, len(r.in)+size+spareCapacity)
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
