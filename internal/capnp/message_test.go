package capnp_test

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"io"
	"math"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"unicode/utf8"

	"github.com/deliver-logs/deliver/internal/capnp"
	"github.com/deliver-logs/deliver/internal/engine/enginetest"
	"github.com/deliver-logs/deliver/internal/records"
	"github.com/deliver-logs/deliver/internal/transform"
)

type words = []uint64

func frame(segments ...words) []byte {
	le := binary.LittleEndian
	message := le.AppendUint32(nil, uint32(len(segments)-1))
	for _, segment := range segments {
		message = le.AppendUint32(message, uint32(len(segment)))
	}
	message = append(message, make([]byte, len(message)%8)...)
	for _, word := range slices.Concat(segments...) {
		message = le.AppendUint64(message, word)
	}
	return message
}

func root(data, pointers uint64) uint64 { return data<<32 | pointers<<48 }

func list(offset int32, size capnp.ItemSize, count uint64) uint64 {
	return uint64(uint32(offset<<2)) | 1 | uint64(size)<<32 | count<<35
}

func far(segment, word uint64) uint64       { return 2 | word<<3 | segment<<32 }
func doubleFar(segment, word uint64) uint64 { return far(segment, word) | 4 }

// The tags of s, n, ss and o share the second word, and the third is n.
const (
	hasS, hasN, hasSS = 1, 1 << 16, 1 << 32
	hi                = 'h' | 'i'<<8
)

func byHand(t testing.TB) map[string]struct {
	message []byte
	want    string
} {
	id := capnp.NewLayout(parse(t, spec)).Fingerprint
	malformed, traversal := capnp.ErrMalformed.Error(), capnp.ErrTraversal.Error()
	withS := func(rest ...uint64) words { return append(words{root(2, 1), id, hasS}, rest...) }
	withSS := func(rest ...uint64) words { return append(words{root(2, 2), id, hasSS, 0}, rest...) }
	shared := withSS(list(0, capnp.Pointers, 100))
	for i := range int32(100) {
		shared = append(shared, list(99-i, capnp.Bytes, 800))
	}
	return map[string]struct {
		message []byte
		want    string
	}{
		"a text":               {frame(withS(list(0, capnp.Bytes, 3), hi)), `{"s":"hi"}`},
		"a null pointer":       {frame(withS(0)), `{"s":""}`},
		"zeros left out":       {frame(words{root(2, 0), id, hasS | hasN | hasSS}), `{"s":"","n":0,"ss":[]}`},
		"a far pointer":        {frame(withS(far(1, 1)), words{hi, list(-2, capnp.Bytes, 3)}), `{"s":"hi"}`},
		"a double-far pointer": {frame(withS(doubleFar(1, 0)), words{far(2, 1), list(0, capnp.Bytes, 3)}, words{0, hi}), `{"s":"hi"}`},
		"a far root":           {frame(words{far(1, 0)}, withS(list(0, capnp.Bytes, 3), hi)), `{"s":"hi"}`},
		"a double-far root":    {frame(words{doubleFar(1, 0)}, words{far(2, 0), root(3, 0)}, words{id, hasN, 7}), `{"n":7}`},

		"no field":                  {frame(words{root(1, 0), id}), "no field of the dataset"},
		"no fingerprint":            {frame(words{root(2, 0), 0, hasN}), "its fingerprint is not"},
		"a null root":               {frame(words{0}), "its fingerprint is not"},
		"cut short":                 {frame(withS(0))[:30], malformed},
		"a root past the end":       {frame(words{root(2, 1), id, hasS}), malformed},
		"a list for a root":         {frame(words{list(0, capnp.Words, 1), id}), malformed},
		"a text past the end":       {frame(withS(list(0, capnp.Bytes, 9), hi)), malformed},
		"a text before the start":   {frame(withS(list(-5, capnp.Bytes, 1))), malformed},
		"a text in another segment": {frame(withS(list(0, capnp.Bytes, 3)), words{hi}), malformed},
		"no such segment":           {frame(withS(far(1, 0))), malformed},
		"half a landing pad":        {frame(withS(doubleFar(1, 0)), words{far(0, 0)}), malformed},
		"a loop of far pointers":    {frame(withS(far(0, 3))), malformed},
		"a list that holds itself":  {frame(withSS(list(-1, capnp.Pointers, 1))), malformed},
		"half a billion voids":      {frame(withSS(list(0, 0, 1<<29-1))), malformed},
		"a capability":              {frame(withS(3)), malformed},
		"texts that share bytes":    {frame(append(shared, make(words, 100)...)), traversal},
		"too many bools":            {frame(append(withS(list(0, capnp.Bits, capnp.MaxBools+1)), make(words, capnp.MaxBools/64+1)...)), traversal},

		"a text without its zero": {frame(withS(list(0, capnp.Bytes, 2), hi)), "s: wrong kind of value"},
		"numbers for a text":      {frame(withS(list(0, capnp.Words, 1), hi)), "s: wrong kind of value"},
		"a text for a list":       {frame(withSS(list(0, capnp.Bytes, 3), hi)), "ss: wrong kind of value"},
		"an unknown member":       {frame(words{root(2, 0), id, 3}), "s: wrong kind of value"},
		"NaN":                     {frame(words{root(5, 0), id, 0, 0, 1, math.Float64bits(math.NaN())}), "f: value out of range"},
	}
}

func TestMessagesMadeByHand(t *testing.T) {
	const neighbour = `{"n":1}` + "\n"
	ds := parse(t, spec)
	archive, readsNothing := transform.Archive(ds), compile(t, enginetest.Start(t), spec, "SELECT 1 AS one FROM t")
	beside := linesOf(t, messages(t, ds, neighbour))
	for name, c := range byHand(t) {
		lines := slices.Concat(beside, capnp.AppendLine(nil, c.message), beside)
		got := run(t, archive, lines)
		if c.want[0] == '{' {
			if got.Rows != neighbour+c.want+"\n"+neighbour {
				t.Errorf("%s: got %+v, want %s", name, got, c.want)
			}
		} else if got.Rows != neighbour+neighbour || len(got.Held) != 1 || !strings.HasPrefix(got.Held[0], c.want) {
			t.Errorf("%s: got %+v, want it held: %s", name, got, c.want)
		}
		// As in JSON, a fault of the whole holds a record whatever is read, and a field's only if it is read.
		if held := len(run(t, readsNothing, lines).Held) > 0; held != !strings.Contains(c.want, ":") {
			t.Errorf("%s: held by a query that reads nothing: %v", name, held)
		}
	}
}

// originals writes lines in pieces of a size.
func originals(t testing.TB, lines []byte, size int) []byte {
	var out bytes.Buffer
	w := capnp.Originals{W: &out}
	for piece := range slices.Chunk(lines, size) {
		must(w.Write(piece))(t)
	}
	return out.Bytes()
}

// heldBare reads a stream in bare chunks, and returns the lines of its records as another dataset holds them.
func heldBare(t testing.TB, stream []byte, chunkSize int) (lines []byte) {
	archive := transform.Archive(parse(t, "name: other\nfields: {other: int}"))
	var chunk records.Chunk
	for reader := records.NewReader(bytes.NewReader(stream), records.Config{ChunkSize: chunkSize, Bare: true}); reader.Next(&chunk) == nil; {
		if chunk.Oversize {
			lines = append(lines, chunk.Data...)
			continue
		}
		err := archive.Run(t.Context(), transform.Batch{Records: chunk.Data}, func(out *transform.Output) error {
			for _, held := range out.Held {
				lines = append(append(lines, held.Record...), '\n')
			}
			return nil
		})
		must(lines, err)(t)
	}
	return lines
}

func TestAStreamSurvivesBeingLines(t *testing.T) {
	ds := parse(t, spec)
	small := messages(t, ds, edges)
	huge := frame(slices.Repeat(words{0x0a0d01f7 << 8, 1, 2, 3}, records.MaxSize/32+1))
	for name, c := range map[string]struct {
		stream         []byte
		passed, held   int64
		reason         string
		oneByteAtATime bool
	}{
		"whole":           {small, 5, 0, "", true},
		"cut in a body":   {small[:len(small)-1], 4, 1, capnp.ErrMalformed.Error(), true},
		"cut in a table":  {slices.Concat(small, []byte{2, 0, 0, 0, 1, 0, 0, 0, 1}), 5, 1, capnp.ErrMalformed.Error(), true},
		"oversize":        {slices.Concat(small, huge, small), 10, 1, transform.ReasonTooLarge, false},
		"oversize, cut":   {slices.Concat(small, huge[:len(huge)-8]), 5, 1, transform.ReasonTooLarge, false},
		"a false size":    {slices.Concat(small, []byte{0, 0, 0, 0, 255, 255, 255, 255}, small), 5, 1, capnp.ErrMalformed.Error(), true},
		"JSON after NULs": {[]byte("\x00\x00\x00\x00\x00\x00\x00\x00\n" + edges), 5, 1, "not a valid JSON object", true},
	} {
		input, piece := io.Reader(bytes.NewReader(c.stream)), 100_000
		if c.oneByteAtATime {
			input, piece = iotest.OneByteReader(input), 1
		}
		lines := must(readLines(input, records.Config{ChunkSize: 300, Prompt: c.oneByteAtATime}))(t)
		if !bytes.Equal(originals(t, lines, piece), c.stream) {
			t.Errorf("%s: the lines do not give the stream back", name)
		}
		if got := run(t, transform.Archive(ds), lines); got.Counts.Passed != c.passed || got.Counts.Held != c.held || strings.Join(got.Held, "") != c.reason {
			t.Errorf("%s: got %+v and %q", name, got.Counts, got.Held)
		}
		for _, size := range []int{1, 300, 1 << 20} {
			if !bytes.Equal(heldBare(t, c.stream, size), lines) {
				t.Errorf("%s: in bare chunks of %d, the records differ", name, size)
			}
		}
	}
	for _, junk := range []string{"a line of text\n", string(make([]byte, 64))} {
		lines, err := readLines(bytes.NewReader(append(slices.Clip(small), junk...)), records.Config{})
		if !errors.Is(err, capnp.ErrFraming) || !strings.HasPrefix(err.Error(), "message 6: ") || !bytes.Equal(lines, linesOf(t, small)) {
			t.Errorf("got %d bytes and %v", len(lines), err)
		}
	}
}

func FuzzMessages(f *testing.F) {
	ds := parse(f, spec)
	archive := transform.Archive(ds)
	for record := range strings.Lines(edges) {
		f.Add(messages(f, ds, record))
	}
	for _, c := range byHand(f) {
		f.Add(c.message[:min(len(c.message), 2000)])
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		line := capnp.AppendLine(nil, data)
		if bytes.IndexByte(line, '\n') != len(line)-1 || !bytes.Equal(originals(t, line, 7), data) {
			t.Fatal("the line does not stand for the message")
		}
		lines, err := readLines(bytes.NewReader(data), records.Config{})
		if !capnp.IsLine(lines) {
			lines = nil
		} else if err == nil && !bytes.Equal(originals(t, lines, 7), data) {
			t.Fatal("the lines do not give the stream back")
		} else if !bytes.Equal(heldBare(t, data, 100), lines) {
			t.Fatal("in bare chunks, the records differ")
		}
		// The data also stands for a line's own bytes, as a damaged one might have them.
		lines = slices.Concat(lines, line, []byte(capnp.LinePrefix), bytes.ReplaceAll(data, []byte("\n"), nil), []byte("\n"))
		got := run(t, archive, lines)
		if got.Counts.Read != int64(bytes.Count(lines, []byte("\n"))) || int64(strings.Count(got.Rows, "\n")) != got.Counts.Passed {
			t.Fatalf("got %+v", got)
		}
		for row := range strings.Lines(got.Rows) {
			if !json.Valid([]byte(row)) || !utf8.ValidString(row) {
				t.Fatalf("got %q", row)
			}
		}
	})
}
