package records

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
)

// maxZstdWindow bounds a zstd decoder's memory. Levels up to 20 fit; --long's default does not.
const maxZstdWindow = 32 << 20

// compression is a format known by its first bytes.
type compression struct {
	name  string
	magic string
	mask  byte // the bits of the first byte that count
	pool  *sync.Pool
}

// inflater is a reusable decompressor.
type inflater interface {
	io.Reader
	// reset starts on a new source; nil lets go of the old one.
	reset(src io.Reader) error
}

var (
	gzipPool = sync.Pool{New: func() any { return &gzipMembers{src: bufio.NewReaderSize(nil, 32<<10)} }}
	zstdPool = sync.Pool{New: func() any { return new(zstdFrames) }}

	compressions = []compression{
		{"gzip", "\x1f\x8b", 0xff, &gzipPool},
		{"zstd", "\x28\xb5\x2f\xfd", 0xff, &zstdPool},
		{"zstd", "\x50\x2a\x4d\x18", 0xf0, &zstdPool}, // a skippable frame, which pzstd opens with
	}
)

// Decompress inflates gzip or zstd, known by its magic bytes, and passes anything else through.
// Truncation, corruption and trailing bytes are errors from Read. It waits for no more input than
// it takes to tell the format. Close frees the decompressor for reuse and does not close r.
func Decompress(r io.Reader) (io.ReadCloser, error) {
	head := make([]byte, 0, 4)
	for _, format := range compressions {
		for format.mayOpen(head) && len(head) < len(format.magic) {
			n, err := io.ReadAtLeast(r, head[len(head):cap(head)], 1)
			if err == io.EOF { //nolint:errorlint // ReadAtLeast returns it bare
				if len(head) > 0 && head[0] == compressions[0].magic[0] || len(head) > 1 {
					return nil, format.failure(io.ErrUnexpectedEOF)
				}
				return io.NopCloser(bytes.NewReader(head)), nil
			}
			if err != nil {
				return nil, err
			}
			head = head[:len(head)+n]
		}
		if format.mayOpen(head) {
			return format.open(io.MultiReader(bytes.NewReader(head), r))
		}
	}
	return io.NopCloser(io.MultiReader(bytes.NewReader(head), r)), nil
}

func (c compression) mayOpen(head []byte) bool {
	head = head[:min(len(head), len(c.magic))]
	return len(head) == 0 || head[0]&c.mask == c.magic[0] && strings.HasPrefix(c.magic[1:], string(head[1:]))
}

func (c compression) open(src io.Reader) (io.ReadCloser, error) {
	inflater, _ := c.pool.Get().(inflater)
	d := &decompressor{format: c, inflater: inflater, src: watchedReader{r: src}}
	if err := inflater.reset(&d.src); err != nil {
		return nil, c.failure(err)
	}
	return d, nil
}

// watchedReader remembers its last error, because zstd takes an io.ErrUnexpectedEOF between two
// frames, which is how a cut HTTP body ends, for a clean end.
type watchedReader struct {
	r   io.Reader
	err error
}

func (w *watchedReader) Read(p []byte) (n int, err error) {
	if w.err == nil {
		n, w.err = w.r.Read(p)
	}
	return n, w.err
}

func (c compression) failure(err error) error {
	switch {
	case errors.Is(err, io.ErrUnexpectedEOF):
		return fmt.Errorf("the %s input is truncated: %w", c.name, err)
	case errors.Is(err, zstd.ErrWindowSizeExceeded), errors.Is(err, zstd.ErrDecoderSizeExceeded):
		return fmt.Errorf("the zstd input needs a window over %d MiB; compress it without --long or --ultra: %w", maxZstdWindow>>20, err)
	}
	return fmt.Errorf("decompress %s input: %w", c.name, err)
}

type decompressor struct {
	format   compression
	inflater inflater // nil once closed
	src      watchedReader
}

func (d *decompressor) Read(p []byte) (int, error) {
	if d.inflater == nil {
		return 0, os.ErrClosed
	}
	n, err := d.inflater.Read(p)
	if errors.Is(err, io.EOF) {
		err = cmp.Or(d.src.err, io.ErrUnexpectedEOF)
	}
	if err != nil && err != io.EOF { //nolint:errorlint // only a bare EOF is a clean end
		err = d.format.failure(err)
	}
	return n, err
}

// Close must not run during a Read.
func (d *decompressor) Close() error {
	if d.inflater == nil {
		return nil
	}
	err := d.inflater.reset(nil)
	d.format.pool.Put(d.inflater)
	d.inflater = nil
	return err
}

// gzipMembers reads one member at a time. The library's own multistream mode keeps back a
// member's last bytes until the next header arrives, which would stall a live stream.
type gzipMembers struct {
	src      *bufio.Reader
	member   gzip.Reader
	inMember bool
	err      error
}

func (g *gzipMembers) reset(src io.Reader) error { //nolint:unparam // zstd's can fail
	g.src.Reset(src)
	g.inMember, g.err = false, nil
	return nil
}

func (g *gzipMembers) Read(p []byte) (n int, err error) {
	for n == 0 && len(p) > 0 && g.err == nil {
		if !g.inMember {
			g.err = g.nextMember()
			continue
		}
		if n, g.err = g.member.Read(p); g.err == io.EOF { //nolint:errorlint // the member's clean end
			g.inMember, g.err = false, nil
		}
	}
	return n, g.err
}

func (g *gzipMembers) nextMember() error {
	if _, err := g.src.Peek(1); err != nil {
		return err
	}
	if err := g.member.Reset(g.src); errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	} else if err != nil {
		return err
	}
	g.member.Multistream(false)
	g.inMember = true
	return nil
}

type zstdFrames struct{ *zstd.Decoder }

func (z *zstdFrames) reset(src io.Reader) (err error) {
	if z.Decoder != nil {
		return z.Reset(src)
	}
	// With a concurrency of 1 the decoder starts no goroutine, so the pool may drop it unclosed.
	z.Decoder, err = zstd.NewReader(src, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZstdWindow))
	return err
}
