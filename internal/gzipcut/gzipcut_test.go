package gzipcut

import (
	"bytes"
	stock "compress/gzip"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/gzip"

	"github.com/deliver-logs/deliver/internal/records"
)

type flusher interface {
	io.WriteCloser
	Flush() error
}

// compress flushes after each so many bytes.
func compress(w flusher, text []byte, flushEvery int) {
	for part := range slices.Chunk(text, flushEvery) {
		_, _ = w.Write(part)
		if len(part) == flushEvery {
			_ = w.Flush()
		}
	}
	_ = w.Close()
}

func gzipped(text string) []byte {
	var out bytes.Buffer
	compress(gzip.NewWriter(&out), []byte(text), len(text)+1)
	return out.Bytes()
}

// randomLines has short and long records, which compress well or not at all.
func randomLines(rng *rand.Rand, size int) (text []byte) {
	for len(text) < size {
		filler := bytes.Repeat([]byte("abc"), rng.IntN(100))
		if rng.IntN(500) == 0 {
			for range rng.IntN(maxLine / 2) {
				filler = append(filler, byte(0x80+rng.IntN(0x30)))
			}
		}
		text = fmt.Appendf(text, `{"n":%d,"text":"%s"}`+"\n", rng.Int64N(1<<rng.IntN(60)), filler)
	}
	return text
}

// cut returns a body's records, and checks that each piece has those of its chunk.
func cut(t *testing.T, c *Cutter, body []byte) (all []byte, pieces int, err error) {
	t.Helper()
	var chunk records.Chunk
	for err = c.Reset(bytes.NewReader(body)); err == nil; pieces++ {
		var piece []byte
		if piece, err = c.Next(&chunk); errors.Is(err, io.EOF) {
			return all, pieces, nil
		} else if err != nil {
			break
		}
		var intact bool
		start := len(all)
		if all, intact = AppendRecords(all, piece, len(chunk.Data)); !intact || !bytes.Equal(all[start:], chunk.Data) {
			t.Fatalf("piece %d does not have its chunk's records", pieces)
		}
		if lines := bytes.Count(chunk.Data, []byte("\n")); lines != chunk.Count {
			t.Fatalf("a chunk of %d lines counts %d", lines, chunk.Count)
		}
	}
	return nil, 0, err
}

func TestPiecesHaveTheBodysRecordsWhateverMadeIt(t *testing.T) {
	var c Cutter
	for seed := range uint64(32) {
		rng := rand.New(rand.NewPCG(seed, 0))
		want := randomLines(rng, []int{1, targetSize, 3 * targetSize}[seed%3])
		text := want[:len(want)-rng.IntN(2)] // perhaps without the last newline
		level := []int{gzip.HuffmanOnly, gzip.NoCompression, 1, 6}[seed/2%4]
		var body bytes.Buffer
		var w flusher
		if seed%2 == 0 {
			named, _ := stock.NewWriterLevel(&body, level)
			named.Name, w = "requests.ndjson", named
		} else {
			w, _ = gzip.NewWriterLevel(&body, level)
		}
		compress(w, text, []int{len(text) + 1, len(text), targetSize, 5000}[seed/8])
		got, pieces, err := cut(t, &c, body.Bytes())
		if err != nil || !bytes.Equal(got, want) || c.Size() != int64(len(text)) || pieces < len(want)/(2*targetSize)+1 {
			t.Errorf("seed %d: %d of %d bytes in %d pieces, and the error %v", seed, len(got), len(want), pieces, err)
		}
	}
}

func TestAllButPlainLinesInOneSoundMemberIsUnsuited(t *testing.T) {
	const record = `{"n":1}` + "\n"
	sound := gzipped(record)
	changed := func(fromEnd int) []byte {
		body := bytes.Clone(sound)
		body[len(body)-fromEnd] ^= 1
		return body
	}
	for name, body := range map[string][]byte{
		"not gzip":           []byte(record),
		"cut short":          sound[:len(sound)-1],
		"cut in a block":     sound[:14],
		"a wrong checksum":   changed(8),
		"a wrong size":       changed(4),
		"trailing bytes":     append(bytes.Clone(sound), 0),
		"two members":        slices.Concat(sound, sound),
		"endless flushes":    slices.Concat(sound[:10], bytes.Repeat([]byte{0, 0, 0, 0xff, 0xff}, maxSize/4), sound[10:]),
		"an array":           gzipped("[" + record + "]"),
		"CRLF":               gzipped(`{"n":1}` + "\r\n"),
		"a blank line":       gzipped(record + "\n"),
		"two on a line":      gzipped(`{"n":1}` + record),
		"one on two lines":   gzipped(`{"n":` + "\n1}\n"),
		"a last stray byte":  gzipped(record + "x"),
		"a late broken line": gzipped(strings.Repeat(record, targetSize/4) + `{"n":`),
		"a long record":      gzipped(`{"text":"` + strings.Repeat("x", 2*maxLine) + `"}`),
	} {
		if _, _, err := cut(t, new(Cutter), body); !errors.Is(err, ErrUnsuited) {
			t.Errorf("%s: the error is %v", name, err)
		}
	}
}

func TestADamagedPieceNeverGivesOtherRecords(t *testing.T) {
	var c Cutter
	var chunk records.Chunk
	if err := c.Reset(bytes.NewReader(gzipped(string(randomLines(rand.New(rand.NewPCG(1, 1)), 2000))))); err != nil {
		t.Fatal(err)
	}
	piece, err := c.Next(&chunk)
	if err != nil {
		t.Fatal(err)
	}
	for i := range piece {
		flipped := bytes.Clone(piece)
		flipped[i] ^= 1 << (i % 8)
		for _, damaged := range [][]byte{flipped, piece[:i]} {
			if got, intact := AppendRecords(nil, damaged, len(chunk.Data)); intact && !bytes.Equal(got, chunk.Data) {
				t.Fatalf("damage at byte %d went unnoticed", i)
			}
		}
	}
}
