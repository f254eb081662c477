package stream

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/deliver-logs/deliver/internal/gzipcut"
	"github.com/deliver-logs/deliver/internal/records"
)

// newCache puts an empty cache of so many bytes in the place of the process's.
func (f *fixture) newCache(size int) *inflatedCache {
	c, former := newInflatedCache(make([]byte, size)), inflated
	inflated = func() *inflatedCache { return c }
	f.Cleanup(func() { inflated = former })
	return c
}

// sendGzip appends a request of n new records that came compressed, and returns them.
func (f *fixture) sendGzip(n, level int) (lines []string) {
	f.Helper()
	for range n {
		f.sent++
		lines = append(lines, fmt.Sprintf(`{"id":%d,"pad":"%s"}`, f.sent, strings.Repeat("ab", 100)))
	}
	var body bytes.Buffer
	w, err := gzip.NewWriterLevel(&body, level)
	f.must(err)
	_, err = w.Write(chunk(lines...).Data)
	f.must(errors.Join(err, w.Close()))

	var (
		b      Batch
		cutter gzipcut.Cutter
		c      records.Chunk
	)
	f.must(errors.Join(b.Begin(f.log, ""), cutter.Reset(&body)))
	for piece, err := cutter.Next(&c); !errors.Is(err, io.EOF); piece, err = cutter.Next(&c) {
		f.must(errors.Join(err, b.AddSent(&c, piece)))
	}
	commit, err := b.Write()
	f.must(errors.Join(err, commit.Wait()))
	return lines
}

func (f *fixture) expectCodecs(from Position, want ...Codec) {
	f.Helper()
	page, err := f.log.Scan(f.Context(), from, "", nil)
	f.must(err)
	var got []Codec
	for _, frame := range page.Frames {
		got = append(got, frame.Codec)
	}
	if !slices.Equal(got, want) {
		f.Fatalf("the frames have the codecs %v, want %v", got, want)
	}
}

func TestFramesKeptAsSentOutliveTheProcess(t *testing.T) {
	f := newFixture(t, Config{})
	f.newCache(4 << 20)
	lines := f.sendGzip(12_000, gzip.BestSpeed)
	f.expectCodecs(Position{}, Deflate, Deflate, Deflate)
	f.expectAll("", lines)

	f.kill()
	f.open()
	f.newCache(4 << 20)
	f.expectAll("", lines)
}

func TestFramesAreKeptAsSentOnlyWhileThatPays(t *testing.T) {
	f := newFixture(t, Config{})
	cache := f.newCache(2 * inflatedPage)
	var lines []string
	send := func(level int, want Codec) {
		t.Helper()
		from := f.head("")
		lines = append(lines, f.sendGzip(200, level)...) // one page
		f.expectCodecs(from, want)
	}
	send(gzip.NoCompression, MinLZ)
	send(gzip.BestSpeed, Deflate)
	send(gzip.BestSpeed, Deflate)
	send(gzip.BestSpeed, MinLZ) // the cache is full of what nobody has read
	f.expectAll("", lines)
	send(gzip.BestSpeed, Deflate)
	f.expectAll("", lines) // the oldest records are no longer in the cache
	send(gzip.BestSpeed, MinLZ)

	longAgo := time.Now().Add(-inflatedLife - time.Second)
	cache.lastMiss.Store(&longAgo)
	send(gzip.BestSpeed, Deflate)
	send(gzip.BestSpeed, Deflate)
	cache.entries[0].added = longAgo
	send(gzip.BestSpeed, Deflate) // records that nobody came for have made way
	f.expectAll("", lines)
}
