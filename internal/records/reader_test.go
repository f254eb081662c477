package records

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
)

type record struct {
	text     string
	line     int64
	oversize bool
}

// readAll reads to the end, checking each chunk against the promises of Chunk.
func readAll(t testing.TB, in io.Reader, cfg Config) ([]record, error) {
	t.Helper()
	var (
		all   []record
		c     Chunk
		large []byte
	)
	for r := NewReader(in, cfg); ; {
		if err := r.Next(&c); errors.Is(err, io.EOF) {
			return all, nil
		} else if err != nil {
			return all, err
		}
		if bytes.Count(c.Data, []byte("\n")) != c.Count || len(c.Data) == 0 || cap(c.Data)-len(c.Data) < spareCapacity {
			t.Fatalf("chunk of %d records is malformed: %.200q", c.Count, c.Data)
		}
		if c.Oversize {
			if large = append(large, c.Data...); !c.More {
				all = append(all, record{string(large[:len(large)-1]), c.Line(0), true})
				large = nil
			}
			continue
		}
		for i, line := range slices.Collect(strings.Lines(string(c.Data))) {
			text, ok := strings.CutSuffix(line, "\n")
			if !ok || strings.Trim(text, " \t\r") != text || text == "" || strings.HasPrefix(text, bom) {
				t.Fatalf("record %.200q is not a clean line", line)
			}
			all = append(all, record{text: text, line: c.Line(i)})
		}
		// The chunk is the caller's: the reader must not depend on what it holds.
		clear(c.Data[:cap(c.Data)])
	}
}

// numbered gives each record as "line:text".
func numbered(records []record) []string {
	var out []string
	for _, r := range records {
		out = append(out, fmt.Sprintf("%d:%s", r.line, r.text))
	}
	return out
}

var framingCases = []struct {
	name, path, in string
	want           []string
}{
	{"empty", "", "", nil},
	{"only blanks", "", bom + " \r\n\n\t", nil},
	{"lines", "", "{\"a\":1}\n{\"b\": {}}\n", []string{`1:{"a":1}`, `2:{"b": {}}`}},
	{"BOM, CRLF, blanks, no final newline", "", bom + "{\"a\":1}\r\n\r\n {\"b\":2} \r\n{}\r\n{}\r\n{\"c\":3}", []string{`1:{"a":1}`, `3:{"b":2}`, `4:{}`, `5:{}`, `6:{"c":3}`}},
	{"concatenated files with BOMs", "", "{}\n" + bom + `{"a":1}` + bom + `{"b":2}` + bom + "\n", []string{`1:{}`, `2:{"a":1}`, `2:{"b":2}`}},
	{"concatenated objects", "", `{"a":"}{"}{"b":"\"}{\\"} {}` + "\n{}", []string{`1:{"a":"}{"}`, `1:{"b":"\"}{\\"}`, `1:{}`, `2:{}`}},
	{"concatenated and cut off", "", `{"a":1}{"b":`, []string{`1:{"a":1}`, `1:{"b":`}},
	{"trailing text stays", "", "{\"a\":1}}\n{\"a\":1} x {}\n{},{}\n{]{}", []string{`1:{"a":1}}`, `2:{"a":1} x {}`, `3:{},{}`, `4:{]{}`}},
	{"lines never join", "", "{\"a\":\n1}\n{\n}\n[{}]\n", []string{`1:{"a":`, `2:1}`, `3:{`, `4:}`, `5:[{}]`}},
	{"bracketed text", "", "[2026-01-01] starting\n{\"a\":\n{}", []string{`1:[2026-01-01] starting`, `2:{"a":`, `3:{}`}},
	{"array", "", `[{"a":[{}]}, {"b": "]"}]`, []string{`1:{"a":[{}]}`, `1:{"b": "]"}`}},
	{"several arrays", "", "[]\n[{}][ {\"a\":1} ]\r\n[\n]\n{\"b\":2}[{}]", []string{`2:{}`, `2:{"a":1}`, `5:{"b":2}`, `5:{}`}},
	{"elements that are not objects", "", `[{},1,"a,]",[2,{}],null,{}]`, []string{`1:{}`, `1:1`, `1:"a,]"`, `1:[2,{}]`, `1:null`, `1:{}`}},
	{"pretty array", "", "[\r\n  {\r\n    \"a\": \"x y\"\r\n  },\r\n  {\r\n    \"b\": [ 1 ]\r\n  }\r\n]\r\n", []string{`2:{"a":"x y"}`, `5:{"b":[1]}`}},
	{"pretty objects", "", "{\n  \"a\": 1\n}\n{\n  \"b\": 2\n}, {\n}", []string{`1:{"a":1}`, `4:{"b":2}`, `6:{}`}},
	{"pretty without indentation", "", "{\n\"a\": [\n{\n},\n{\n}\n]\n}\n{\n}", []string{`1:{"a":[{},{}]}`, `9:{}`}},
	{"tokens stay apart", "", "{\n \"a\": 1\n2, \"b\": tr ue\n}", []string{`1:{"a":1 2,"b":tr ue}`}},
	{"newline in a string", "", "[{\"a\":\"x\ny\"},{\"b\":\"z\n\"},{}]", []string{"1:{\"a\":\"x\ty\"}", "2:{\"b\":\"z\t\"}", `3:{}`}},
	{"stray quote", "", `[{"a":"x"y"},{"b":"z"}]`, []string{`1:{"a":"x"y"}`, `1:{"b":"z"}`}},
	{"missing brace", "", `[{"a":{"n":1},{"b":2}]`, []string{`1:{"a":{"n":1},`, `1:{"b":2}`}},
	{"cut in a string", "", "{\n \"a\": \"x\n{\n \"b\": 2\n}", []string{`1:{"a":"x`, `3:{"b":2}`}},
	{"cut before a value", "", "{\n \"a\":\n{\n \"b\": 2\n}\n{\n}", []string{`1:{"a":`, `3:{"b":2}`, `6:{}`}},
	{"cut in a nested array", "", "[\n {\"a\":[1,\n {\"b\":2},\n {\"c\":3}\n]", []string{`2:{"a":[1,`, `3:{"b":2}`, `4:{"c":3}`}},
	{"nested objects never escape", "", "{\n \"a\": [\n  {\"x\":1}\n  {\"x\":2}\n ]\n}\n{\n}", []string{`1:{"a":[{"x":1}{"x":2}]}`, `7:{}`}},
	{"closed early by a stray brace", "", "{\n \"a\": \"x\"}\",\n \"b\": [\n\n  {\n   \"c\": 1\n  }\n ]\n}\n{\n}", []string{`1:{"a":"x"}`, "2:\",\t \"b\": [\t\t  {\t   \"c\": 1\t  }\t ]", `9:}`, `10:{}`}},
	{"element closed early", "", "[\n {\n  \"a\": 1},\n  \"b\": 2}, {\"c\": 1},\n  {\"c\": 2}\n {\"d\":3}\n]", []string{`2:{"a":1}`, `4:"b":2},{"c":1},{"c":2}`, `6:{"d":3}`}},
	{"closed on its last key's line", "", "[{\"a\":1,\n  \"b\":2},\n {\"c\":3}]", []string{`1:{"a":1,"b":2}`, `3:{"c":3}`}},
	{"cut without indentation", "", "{\n\"a\": [\n{\n\"x\": 1\n},\n{\n\"x", []string{`1:{"a":[{"x":1},{"x`}},
	{"cut without indentation, then another", "", "{\n\"a\": [\n{\n}\n],\n{\n\"b\": 2\n}", []string{`1:{"a":[{}],`, `6:{"b":2}`}},
	{"array cut between records", "", `[{"a":1},`, []string{`1:{"a":1}`, `1:[`}},
	{"array cut in a record", "", `[{"a":1},{"b"`, []string{`1:{"a":1}`, `1:{"b"`}},
	{"array cut, then another", "", "[{\"a\":1}\n[{\"b\":2}]", []string{`1:{"a":1}`, `1:[`, `2:{"b":2}`}},
	{"wrapper", "Records", `{"n":{"Records":[1]},"Records":[{"Records":[{}]},{}],"next":[{}]}`, []string{`1:{"Records":[{}]}`, `1:{}`}},
	{"wrappers and bare records", "Records", "{\"Records\":[]}{\"records\":[{\"a\":1}]}\n{\"b\":\"Records\"}\n{\"Rec\\u006frds\":[\n{}\n]\n}", []string{`1:{"a":1}`, `2:{"b":"Records"}`, `4:{}`}},
	{"pretty wrapper", "Records", "{\n \"Records\": [\n  {\n   \"a\": 1\n  }\n ],\n \"n\": 1\n}\n", []string{`3:{"a":1}`}},
	{"dotted path", "a.b", `{"b":[1],"x":{"b":[2]},"a":{"c":{"b":[3]},"b":[{}]},"y":{"b":[4]}}`, []string{`1:{}`}},
	{"repeated wrapper key", "R", `{"R":[{"a":1}],"R":[{"b":2}]}`, []string{`1:{"a":1}`, `1:{"b":2}`}},
	{"not an array at the path", "R", `{"R":{"a":1}}`, []string{`1:{"R":{"a":1}}`}},
	{"wrapper cut in its array", "R", "{\"R\":[{\"a\":1}\n{\"R\":[{\"b\":2}]}", []string{`1:{"a":1}`, `1:{"R":[`, `2:{"b":2}`}},
	{"wrapper cut in a record", "R", "{\"R\":[{\"a\":\n{\"R\":[{\"b\":2}]}\n{\"R\":[{}]}", []string{`1:{"a":`, `2:{"b":2}`, `3:{}`}},
	{"wrapper cut after its array", "R", "{\"R\":[{}]\n{\"R\":[{}]}", []string{`1:{}`, `1:{"R":[]`, `2:{}`}},
	{"record astray in a wrapper", "R", `{"R":[{}],{"a":1}}`, []string{`1:{}`, `1:{"R":[],{"a":1}}`}},
}

func TestFraming(t *testing.T) {
	for _, tc := range framingCases {
		t.Run(tc.name, func(t *testing.T) {
			got := readEveryWay(t, []byte(tc.in), tc.path)
			if !slices.Equal(numbered(got), tc.want) {
				t.Errorf("got  %q\nwant %q", numbered(got), tc.want)
			}
		})
	}
}

func TestUTF16IsNamed(t *testing.T) {
	for _, in := range []string{"\xff\xfe{\x00}\x00", "\xfe\xff\x00{\x00}"} {
		if _, err := readAll(t, iotest.OneByteReader(strings.NewReader(in)), Config{}); !errors.Is(err, ErrUTF16) {
			t.Errorf("%q: got %v", in, err)
		}
	}
}

func TestWholeRecordsComeBeforeAReadError(t *testing.T) {
	broken := errors.New("broken")
	got, err := readAll(t, io.MultiReader(strings.NewReader("{}\n{\"a\""), iotest.ErrReader(broken)), Config{})
	if !errors.Is(err, broken) || !slices.Equal(numbered(got), []string{"1:{}"}) {
		t.Errorf("got %q, %v", numbered(got), err)
	}
}

// stalled stands for a live stream that has nothing more yet.
type stalled struct{ t *testing.T }

func (s stalled) Read([]byte) (int, error) {
	s.t.Error("waited for more input while a record was at hand")
	return 0, io.EOF
}

func TestPromptDoesNotWait(t *testing.T) {
	inputs := []string{
		"{}\n", "{}\n{\"a\":", "{}{", "[{}", "{\n}", `{"R":[{}`,
		string(gzipped("{}\n")), string(zstded("{}\n")), string(flushedGzip("{}\n")),
	}
	for _, in := range inputs {
		for _, path := range []string{"", "R"} {
			if path == "" && strings.Contains(in, `"R"`) {
				continue
			}
			plain, err := Decompress(io.MultiReader(strings.NewReader(in), stalled{t}))
			if err != nil {
				t.Fatal(err)
			}
			var c Chunk
			if err := NewReader(plain, Config{Prompt: true, RecordsPath: path}).Next(&c); err != nil || string(c.Data) != "{}\n" {
				t.Errorf("%q: got %q, %v", in, c.Data, err)
			}
		}
	}
}

func TestSizeLimitIsPerRecord(t *testing.T) {
	sized := func(n int) string { return `{"a":"` + strings.Repeat("x", n-len(`{"a":""}`)) + `"}` }
	largest, over := sized(MaxSize), sized(MaxSize+1)
	huge := sized(MaxSize + 3*oversizePiece/2)
	forms := map[string]struct{ open, between, shut string }{
		"lines": {"", "\r\n", ""}, "concatenated": {}, "array": {"[", ",", "]"},
	}
	for name, form := range forms {
		want := []string{"{}", largest, over, huge, "{}"}
		in := form.open + strings.Join(want, form.between) + form.shut
		got, err := readAll(t, strings.NewReader(in), Config{})
		if err != nil || len(got) != len(want) {
			t.Fatalf("%s: got %d records, %v", name, len(got), err)
		}
		for i, r := range got {
			line := int64(1 + i*strings.Count(form.between, "\n"))
			if r.text != want[i] || r.oversize != (len(want[i]) > MaxSize) || r.line != line {
				t.Errorf("%s: record %d has %d bytes, line %d, oversize %t", name, i, len(r.text), r.line, r.oversize)
			}
		}
	}
}

func TestNeighboursSurviveAnOversizeRecordThatSpansLines(t *testing.T) {
	huge := "{\n  \"a\": [\n" + strings.Repeat("    {\"b\": \"\\\"\"},\n", MaxSize/15)
	for name, text := range map[string]string{"whole": huge + "    {}\n  ]\n}", "cut short": huge + `    "x`} {
		in := "{\n}\n" + text + "\n{\n}"
		want := []record{{"{}", 1, false}, {strings.ReplaceAll(text, "\n", "\t"), 3, true}, {"{}", int64(strings.Count(in, "\n")), false}}
		for _, r := range []io.Reader{strings.NewReader(in), randomReads{strings.NewReader(in), rand.New(rand.NewPCG(4, 4))}} {
			if got, err := readAll(t, r, Config{}); err != nil || !slices.Equal(got, want) {
				t.Errorf("%s: got %.40q, %v", name, numbered(got), err)
			}
		}
	}
}

// repeated is an endless stream of one text.
type repeated struct {
	text string
	at   int
}

func (r *repeated) Read(p []byte) (int, error) {
	n := copy(p, r.text[r.at:])
	r.at = (r.at + n) % len(r.text)
	return n, nil
}

func TestEndlessInputStreamsInBoundedMemory(t *testing.T) {
	one := `{"a":"` + strings.Repeat("x", 100) + `"}`
	for _, tc := range []struct{ open, unit string }{
		{"", one}, {"[", one + ","}, {`{"R":[`, one + ","}, {`{"a":"`, "x"}, {"{\n\"a\":", "["}, {"", "text "},
	} {
		r := NewReader(io.MultiReader(strings.NewReader(tc.open), &repeated{text: strings.Repeat(tc.unit, 10000)}), Config{RecordsPath: "R"})
		var c Chunk
		for total := 0; total < 2*MaxSize; total += len(c.Data) {
			if err := r.Next(&c); err != nil {
				t.Fatal(err)
			}
			if cap(c.Data) > 2*defaultChunkSize || cap(r.buf) > 3*MaxSize/2 {
				t.Fatalf("%q: a chunk of %d bytes, a buffer of %d", tc.open, cap(c.Data), cap(r.buf))
			}
		}
	}
}

const typicalRecord = `{"ClientIP":"203.0.113.42","ClientRequestHost":"www.example.com","ClientRequestMethod":"GET","ClientRequestPath":"/api/v1/orders/123456","ClientRequestUserAgent":"Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/141.0.0.0 Safari/537.36","EdgeResponseStatus":200,"EdgeStartTimestamp":"2026-05-21T15:00:00Z","RayID":"8e2a1c60ef9e1c9a"}`

func TestLinesCostNoAllocation(t *testing.T) {
	r := NewReader(&repeated{text: strings.Repeat(typicalRecord+"\n", 1000)}, Config{})
	var c Chunk
	allocations := testing.AllocsPerRun(20, func() {
		if err := r.Next(&c); err != nil {
			t.Fatal(err)
		}
	})
	if allocations > 0 {
		t.Errorf("%v allocations a chunk", allocations)
	}
}

func BenchmarkReader(b *testing.B) {
	for _, form := range []struct{ name, open, between string }{{"lines", "", "\n"}, {"crlf", "", "\r\n"}, {"array", "[", ","}} {
		b.Run(form.name, func(b *testing.B) {
			r := NewReader(io.MultiReader(strings.NewReader(form.open), &repeated{text: strings.Repeat(typicalRecord+form.between, 1000)}), Config{})
			var c Chunk
			b.SetBytes(defaultChunkSize)
			for b.Loop() {
				if err := r.Next(&c); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
