package infer_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/deliver-logs/deliver/internal/dataset"
	"github.com/deliver-logs/deliver/internal/infer"
	"github.com/deliver-logs/deliver/internal/records"
)

func tryDraft(in string) (*infer.Draft, error) {
	return infer.Infer(records.NewReader(strings.NewReader(in), records.Config{}).Next, infer.Config{Name: "logs"})
}

func draftOf(t *testing.T, in string) *infer.Draft {
	t.Helper()
	draft, err := tryDraft(in)
	if err != nil {
		t.Fatal(err)
	}
	return draft
}

func TestTypes(t *testing.T) {
	const undeclared = "undeclared"
	for _, tc := range []struct{ key, values, want string }{
		{"a", `"x"|""|null`, "string"},
		{"a", `"200"|"1767225600"`, "string"},
		{"a", `true|false`, "bool"},
		{"a", `1|-9223372036854775808`, "int"},
		{"a", `1|9223372036854775808`, "object"},
		{"a", `9007199254740992|0.5|1e-7|0.10000000000000001`, "float"},
		{"a", `9007199254740993|0.5`, "object"},
		{"a", `9007199254740993.0`, "object"},
		{"a", `0.1234567890123456789`, "object"},
		{"a", `1e999`, "object"},
		{"a", `1e-999`, "object"},
		{"a", `1|"1"`, "object"},
		{"a", `true|"false"`, "object"},
		{"a", `null`, "object"},
		{"a", `{}`, "object"},
		{"a", `1|""`, undeclared},
		{"a", `{}|""`, undeclared},
		{"a", `"2026-01-01T00:00:00.5+0200"|"2026-01-01 00:00:00"`, "timestamp"},
		{"a", `"2026-01-01T00:00:00Z"|"soon"`, "string"},
		{"a", `"2026-01-01T00:00:00Z"|""`, "string"},
		{"a", `"2026-01-01T00:00:00.0000000001Z"`, "string"},
		{"a", `"0001-01-01T00:00:00Z"`, "string"},
		{"a", `1767225600`, "int"},
		{"format", `1767225600`, "int"},
		{"time_total", `1767225600`, "int"},
		{"response_time", `1767225600`, "int"},
		{"ts", `1767225600.123456789|"1767225600123"|"2026-01-01T00:00:00Z"`, "timestamp"},
		{"createdAt", `1767225600123456789`, "timestamp"},
		{"start_time_ms", `1767225600123`, "timestamp"},
		{"ts", `1767225600|0`, "int"},
		{"ts", `1767225600123.1234567`, "object"},
		{"a", `[]|["x",""]`, "array<string>"},
		{"a", `[1]|null`, "array<int>"},
		{"a", `[1]|[0.5]`, "array<float>"},
		{"a", `[true]`, "array<bool>"},
		{"a", `[{}]`, "array<object>"},
		{"a", `[]`, "object"},
		{"a", `[1,"x"]`, "object"},
		{"a", `[1,null]`, "object"},
		{"a", `[[1]]`, "object"},
		{"a", `["x"]|"x"`, "object"},
	} {
		var in strings.Builder
		for value := range strings.SplitSeq(tc.values, "|") {
			fmt.Fprintf(&in, "{\"id\":1,%q:%s}\n", tc.key, value)
		}
		got := undeclared
		if f, ok := draftOf(t, in.String()).Dataset.Field(tc.key); ok {
			got = f.Type.String()
		}
		if got != tc.want {
			t.Errorf("%s with %s is %s, want %s", tc.key, tc.values, got, tc.want)
		}
	}
}

func TestTimeField(t *testing.T) {
	for in, want := range map[string]string{
		`{"a":1}`:                           "",
		`{"expires":T,"@timestamp":T}`:      "@timestamp",
		`{"time":T,"seen":T}{"seen":T}`:     "seen",
		`{"started":T,"ended":T,"other":1}`: "started",
	} {
		if got := draftOf(t, strings.ReplaceAll(in, "T", `"2026-01-01T00:00:00Z"`)).Dataset.TimeField; got != want {
			t.Errorf("%s: got %q, want %q", in, got, want)
		}
	}
}

func TestWrappers(t *testing.T) {
	element := `{"n":1,"text":"` + strings.Repeat("x", 1000) + `"}`
	list := func(n int) string { return "[" + strings.Repeat(element+",", n-1) + element + "]" }
	for i, tc := range []struct {
		in, path string
		records  int64
		note     string
	}{
		{`{"Records":` + list(2) + "}\n" + element, "Records", 3, "is dropped"},
		{`{"Records":[]}{"Records":` + list(1) + "}", "Records", 1, "is dropped"},
		{"{\"Records\": [\n" + element + ",\n" + element + "\n]}", "Records", 2, "is dropped"},
		{`{"owner":"1","logEvents":[{"n":1}],"logGroup":"a long name"}`, "logEvents", 1, "is dropped"},
		{"{\n \"data\": {\n  \"rows\": " + list(2) + "\n }\n}", "data.rows", 2, "is dropped"},
		{`{"kind":"list","items":` + list(17000) + "}", "items", 17000, "is dropped"},
		{`{"order":7,"items":` + list(2) + "}", "", 1, `elements of "items"`},
		{`{"errors":[{"n":1}]}{"errors":[{"n":2}]}`, "errors", 2, "is dropped"},
		{`{"errors":[{"n":1}]}{"errors":[],"user":"kept"}`, "", 2, ""},
		{`{"Records":[1,2]}`, "", 1, ""},
	} {
		draft := draftOf(t, tc.in)
		if notes := strings.Join(draft.Notes, "\n"); draft.Dataset.RecordsPath != tc.path || draft.Records != tc.records || !strings.Contains(notes, tc.note) {
			t.Errorf("case %d: path %q, %d records, notes %q", i, draft.Dataset.RecordsPath, draft.Records, notes)
		}
	}
}

func TestWhatCannotBeDeclaredIsReported(t *testing.T) {
	var manyKeys strings.Builder
	for i := range 2 * infer.MaxFields {
		fmt.Fprintf(&manyKeys, `{"k%d":1}`, i)
	}
	deep := `{"b":` + strings.Repeat("[", records.MaxDepth) + strings.Repeat("]", records.MaxDepth) + "}"
	for _, tc := range []struct {
		in, note string
		fields   int
	}{
		{`{"a":1,"id":1}{"a":1,"ID":2}`, `"id" and "ID" differ only by letter case`, 1},
		{`{"a":1,"":1,"` + "\xff" + `":1}`, "keys that are empty", 1},
		{manyKeys.String(), "only the first 1000 keys", infer.MaxFields},
		{manyKeys.String(), "only undeclared keys will be held", infer.MaxFields},
		{"{\"a\":1}\n{}\n{\"b\":}\n[1]\n" + deep, "4 of the records will be held", 1},
	} {
		draft := draftOf(t, tc.in)
		if notes := strings.Join(draft.Notes, "\n"); len(draft.Dataset.Fields) != tc.fields || !strings.Contains(notes, tc.note) {
			t.Errorf("%.40q: %d fields, notes %q", tc.in, len(draft.Dataset.Fields), notes)
		}
		text, err := draft.Dataset.YAML()
		if err == nil {
			_, err = dataset.Parse(text)
		}
		if err != nil {
			t.Errorf("%.40q: the draft is not a specification: %v", tc.in, err)
		}
	}
}

func TestNothingToDraft(t *testing.T) {
	for in, want := range map[string]string{"": "no JSON object", "text\n": "no JSON object", `{"a":1,"A":2}`: "no key can be declared"} {
		if _, err := tryDraft(in); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v", in, err)
		}
	}
}
