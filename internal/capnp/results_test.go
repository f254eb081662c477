package capnp_test

import (
	"bytes"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/deliver-logs/deliver/internal/capnp"
	"github.com/deliver-logs/deliver/internal/engine/enginetest"
	"github.com/deliver-logs/deliver/internal/transform"
)

func sameResults(t *testing.T, transformer *transform.Transformer, json string, lines []byte) {
	t.Helper()
	got, want := run(t, transformer, lines), run(t, transformer, []byte(json))
	if !reflect.DeepEqual(got, want) || want.Counts.Passed == 0 {
		t.Errorf("got  %.2000v\nwant %.2000v", got, want)
	}
}

func TestQueriesGiveWhatTheyGiveForJSON(t *testing.T) {
	supervisor, ds := enginetest.Start(t), parse(t, spec)
	json := edges + generated(t, ds, 9000) // more than is decoded at a time
	lines := linesOf(t, messages(t, ds, json))
	// A log may have both kinds in one batch.
	var mixed []byte
	asJSON := strings.SplitAfter(json, "\n")
	for i, line := range slices.Collect(bytes.Lines(lines)) {
		if i%3 == 1 {
			line = []byte(asJSON[i])
		}
		mixed = append(mixed, line...)
	}
	for _, sql := range queries {
		transformer := compile(t, supervisor, spec, sql)
		sameResults(t, transformer, json, lines)
		sameResults(t, transformer, json, mixed)
		sameResults(t, transformer, json, append([]byte(capnp.BarePrefix), messages(t, ds, json)...))
	}
	whole := run(t, compile(t, supervisor, spec, queries[0]), []byte(json))
	if got := run(t, transform.Archive(ds), lines); !reflect.DeepEqual(got, whole) {
		t.Errorf("an archive has %.2000v, want %.2000v", got, whole)
	}
}

func TestEveryBuiltinDataset(t *testing.T) {
	supervisor := enginetest.Start(t)
	for _, ds := range builtins(t) {
		json := generated(t, ds, 20)
		lines := linesOf(t, messages(t, ds, json))
		sameResults(t, compile(t, supervisor, spec, "SELECT * FROM "+ds.Name), json, lines)
		archive := must(transform.TimedArchive(ds))(t)
		if got, want := run(t, archive, lines).Times, run(t, archive, []byte(json)).Times; !slices.Equal(got, want) {
			t.Errorf("%s: got times %v, want %v", ds.Name, got, want)
		}
	}
}

func TestTextIsRepairedAndObjectsAreChecked(t *testing.T) {
	ds := parse(t, spec)
	const blank = `"..................."`
	for _, c := range []struct{ field, text, want string }{
		{"s", "\\n\"\xff\xe2\x82 \xc3\xa9\n", "\\\\n\\\"\xff\xe2\x82 \xc3\xa9\\n"},
		{"o", "{\n \"k\" : [1,\t\"\xff\"]}", "{\"k\":[1,\"\xff\"]}"},
		{"o", "null", "null"},
		{"o", "", "null"},
		{"o", `""`, "null"},
		{"o", `1,"s":"private"`, ""},
		{"o", "\"a\nb\"", ""},
		{"o", "{} {}", ""},
	} {
		old, padding := blank, strings.Repeat(" ", len(blank)-len(c.text))
		if c.field == "s" {
			old, padding = blank[1:len(blank)-1], padding[2:]
			c.want = `"` + c.want + padding + `"`
		}
		message := bytes.Replace(messages(t, ds, fmt.Sprintf(`{%q:%s}`, c.field, blank)), []byte(old), []byte(c.text+padding), 1)
		want := result{Held: []string{"o: text that is not JSON for type object"}}
		if c.want != "" {
			want.Rows = string(transform.Readable(ds, linesOf(t, messages(t, ds, fmt.Sprintf(`{%q:%s}`, c.field, c.want)))))
			want.Held = nil
		}
		if got := run(t, transform.Archive(ds), linesOf(t, message)); got.Rows != want.Rows || !slices.Equal(got.Held, want.Held) {
			t.Errorf("%q: got %q and %q, want %q and %q", c.text, got.Rows, got.Held, want.Rows, want.Held)
		}
	}
}

func TestADatasetGrowsAtItsEnd(t *testing.T) {
	const record = `{"s":"x","n":1,"b":true}` + "\n"
	old, grown := parse(t, spec), parse(t, spec+"  later: bool\n  last: string\n")
	before, after := must(capnp.Schema(old))(t), must(capnp.Schema(grown))(t)
	for line := range bytes.Lines(before) {
		if !bytes.HasPrefix(line, []byte("const ")) && !bytes.Contains(after, line) {
			t.Errorf("the schema lost %s", line)
		}
	}
	if got := run(t, transform.Archive(grown), linesOf(t, messages(t, old, record))); got.Rows != record {
		t.Errorf("an older writer's record is %+v", got)
	}
	// Read by position, these would put a value under another field's name.
	for _, other := range []string{
		spec + "  later: bool\n",
		strings.Replace(spec, "  s: string", "  first: string\n  s: string", 1),
		strings.Replace(spec, "  n: int", "  n: float", 1),
	} {
		got := run(t, transform.Archive(old), linesOf(t, messages(t, parse(t, other), record)))
		if len(got.Held) != 1 || !strings.Contains(got.Held[0], "fingerprint") {
			t.Errorf("got %+v from a writer of\n%s", got, other)
		}
	}
}

// Writers have these schemas compiled in. A new field goes at the end of its specification; the file needs no change.
func TestBuiltinFieldsKeepTheirNumbers(t *testing.T) {
	published := string(must(os.ReadFile("testdata/fingerprints.txt"))(t))
	for _, ds := range builtins(t) {
		var fingerprint uint64
		var fields int
		_, entry, _ := strings.Cut("\n"+published, "\n"+ds.Name+" ")
		_, _ = fmt.Sscan(entry, &fields, &fingerprint) // a missing entry fails below
		if layout := capnp.NewLayout(ds); fields == 0 || layout.Fields(fingerprint) != fields {
			t.Errorf("its fields have moved, or the file lacks: %s %d %d", ds.Name, len(ds.Fields), layout.Fingerprint)
		}
	}
}
