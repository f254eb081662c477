package records

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/deliver-logs/deliver/internal/capnp"
)

type randomReads struct {
	r   io.Reader
	rng *rand.Rand
}

func (r randomReads) Read(p []byte) (int, error) {
	return r.r.Read(p[:min(len(p), r.rng.IntN(40))])
}

// readEveryWay fails unless read sizes, chunk sizes and Prompt all give the same records.
func readEveryWay(t testing.TB, in []byte, path string) []record {
	t.Helper()
	want, wantErr := readAll(t, bytes.NewReader(in), Config{RecordsPath: path})
	ways := []struct {
		r   io.Reader
		cfg Config
	}{
		{iotest.OneByteReader(bytes.NewReader(in)), Config{Prompt: true}},
		{iotest.DataErrReader(bytes.NewReader(in)), Config{ChunkSize: 1}},
		{randomReads{bytes.NewReader(in), rand.New(rand.NewPCG(1, uint64(len(in))))}, Config{ChunkSize: 50}},
	}
	for i, way := range ways {
		way.cfg.RecordsPath = path
		if got, err := readAll(t, way.r, way.cfg); !slices.Equal(got, want) || !errors.Is(err, wantErr) {
			t.Fatalf("%q read in way %d:\ngot  %q, %v\nwant %q, %v", in, i, numbered(got), err, numbered(want), wantErr)
		}
	}
	return want
}

// scanAll finds records with the framer alone.
func scanAll(in []byte, path string) (all []record, last progress) {
	f := NewReader(nil, Config{RecordsPath: path}).framer
	f.in, f.eof = in, true
	var c Chunk
	for last == advanced {
		last = f.step(&c)
	}
	for line := range strings.Lines(string(c.Data)) {
		all = append(all, record{text: line[:len(line)-1], line: c.Line(len(all))})
	}
	return all, last
}

// checkAnyInput holds for all input: the fast path agrees with the scanner, and only
// punctuation between records is dropped.
func checkAnyInput(t testing.TB, in []byte) {
	t.Helper()
	if opens, _ := capnp.Opens(in); opens {
		return
	}
	var got []record
	for _, path := range []string{"R", "a.R", ""} {
		got = readEveryWay(t, in, path)
		scanned, progress := scanAll(in, path)
		if progress == notUTF8 {
			return
		}
		if !slices.Equal(got, scanned) {
			t.Fatalf("%q with the path %q:\nfast    %q\nscanned %q", in, path, numbered(got), numbered(scanned))
		}
	}
	substance := strings.NewReplacer(" ", "", "\t", "", "\r", "", "\n", "", bom, "", "[", "", "]", "", ",", "")
	var out strings.Builder
	for _, r := range got {
		out.WriteString(substance.Replace(r.text))
	}
	// Twice, since dropping blanks can join the bytes of a BOM.
	if substance.Replace(out.String()) != substance.Replace(substance.Replace(string(in))) {
		t.Fatalf("%q lost or gained bytes: %q", in, numbered(got))
	}
}

func TestTokenSoup(t *testing.T) {
	tokens := []string{"{", "{", "}", "}", "[", "]", ",", ":", `"`, `\`, "\n", "\n", "\r\n", " ", "1", "x", bom, bom[:1], `"R":`, `{"R":[`, `{"a":1}`, "{}\n", "\n{", `"r" : [`, `"\u0052":[`, `"a":{`, "]}\n"}
	rng := rand.New(rand.NewPCG(2, 2))
	for range 5000 {
		var in []byte
		for range rng.IntN(25) {
			in = append(in, tokens[rng.IntN(len(tokens))]...)
		}
		checkAnyInput(t, in)
	}
}

// Blocks of plain lines are checked many bytes at a time, so each oddity must be met at every offset.
func TestOneOddLineAmongPlainOnes(t *testing.T) {
	plain := strings.Repeat(`{"a":{"b":[{}]},"c":"}"}`+"\n", 6)
	for _, odd := range []string{"}{", "} {", "}\t{", "}\r{", "}" + bom + "{", bom + "{", "}\r\n{", "}\n\n{", "}\n {", "} \n{", "\n{", "}\n", "}\x00{"} {
		for offset := range 130 {
			checkAnyInput(t, []byte(plain+`{"`+strings.Repeat("k", offset)+`":1`+odd+`"a":2}`+"\n"+plain))
		}
	}
}

func FuzzReader(f *testing.F) {
	for _, tc := range framingCases {
		f.Add([]byte(tc.in))
	}
	f.Add(bytes.Repeat([]byte(`{"a":"enough lines for the vector code","b":{"c":[{},{}]}}`+"\n"), 6))
	f.Fuzz(func(t *testing.T, in []byte) {
		checkAnyInput(t, in)

		// Joining lines must keep a valid record's meaning, and never mend an invalid one.
		var want bytes.Buffer
		valid := json.Compact(&want, in) == nil
		if got := appendOneLine(nil, in); json.Valid(got) != valid || valid && !bytes.Equal(got, want.Bytes()) {
			t.Fatalf("%q became %q", in, got)
		}
	})
}

func randomValue(rng *rand.Rand, depth int) any {
	switch n := rng.IntN(6); {
	case depth > 0 && n == 0:
		return randomObject(rng, depth-1)
	case depth > 0 && n == 1:
		return []any{randomValue(rng, depth-1), randomObject(rng, depth-1), []any{}}
	case n < 4:
		texts := []string{"", "}{", `"}, {"`, `\`, "a b\n", "[", bom + "{", "é"}
		return texts[rng.IntN(len(texts))]
	}
	return rng.IntN(100)
}

func randomObject(rng *rand.Rand, depth int) map[string]any {
	object := map[string]any{}
	for range rng.IntN(4) {
		object[string(rune('a'+rng.IntN(4)))] = randomValue(rng, depth)
	}
	return object
}

func marshal(t *testing.T, value any, indent ...string) string {
	t.Helper()
	text, err := json.Marshal(value)
	if len(indent) > 0 {
		text, err = json.MarshalIndent(value, "", indent[0])
	}
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func texts(records []record) []string {
	var out []string
	for _, r := range records {
		out = append(out, r.text)
	}
	return out
}

func TestEveryFormGivesTheSameRecords(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 3))
	for range 200 {
		objects := []any{map[string]any{"first": true}}
		for range rng.IntN(6) {
			objects = append(objects, randomObject(rng, 3))
		}
		indent := []string{"", "  ", "\t"}[rng.IntN(3)]
		var want, pretty []string
		for _, object := range objects {
			want, pretty = append(want, marshal(t, object)), append(pretty, marshal(t, object, indent))
		}
		wrapper := map[string]any{"A": randomValue(rng, 2), "R": objects, "z": randomValue(rng, 2)}
		for _, in := range []string{
			strings.Join(want, "\n"), strings.Join(want, ""), strings.Join(pretty, "\r\n"), strings.Join(pretty, ""),
			marshal(t, objects), marshal(t, objects, indent), marshal(t, wrapper), marshal(t, wrapper, indent),
		} {
			if got := texts(readEveryWay(t, []byte(in), "R")); !slices.Equal(got, want) {
				t.Fatalf("%q:\ngot  %q\nwant %q", in, got, want)
			}
		}
	}
}

func TestNeighboursSurviveARecordCutAnywhere(t *testing.T) {
	whole := marshal(t, map[string]any{"a": []any{map[string]any{"b": `x"y`}, 1}, "c": map[string]any{"d": nil}}, "  ")
	compact := strings.Join(strings.Fields(whole), "")
	for cut := 1; cut < len(whole); cut++ {
		in := strings.Join([]string{whole, whole[:cut], whole, whole}, "\n")
		got := texts(readEveryWay(t, []byte(in), ""))
		if len(got) != 4 || got[0] != compact || json.Valid([]byte(got[1])) || got[2] != compact || got[3] != compact {
			t.Errorf("cut at %d: %q", cut, got)
		}
	}
}

func TestCutInputNeverLooksClean(t *testing.T) {
	for _, in := range []string{`[{"a":1}, {"b":[2]}]`, "[\n {\n  \"a\": 1\n }\n]", `{"R":[{"a":1},{}],"n":[1]}`} {
		for cut := 1; cut < len(in); cut++ {
			got := texts(readEveryWay(t, []byte(in[:cut]), "R"))
			if !slices.ContainsFunc(got, func(text string) bool { return !json.Valid([]byte(text)) }) {
				t.Errorf("%q gave only valid records: %q", in[:cut], got)
			}
		}
	}
}
