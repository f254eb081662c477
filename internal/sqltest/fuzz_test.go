package sqltest

import (
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
)

// A test file is refused with its name, or has a case that can fail.
func FuzzLoad(f *testing.F) {
	f.Add("sql: SELECT 1\nnow: 2026-01-02T03:04:05Z\ntimestamp_format: unix\ncases:\n- &c\n  name: a\n  input: '{\"a\":1}'\n  output: |\n    {\"a\": 1}\n  held: 1\n- *c\n")
	f.Add("sql_file: a.test.yaml\ndatasets: []\ncases: [{input_file: a.test.yaml, output: ''}]")
	f.Add("sql: x\ndatasets: [missing.yaml]\ncases: [{input: x, output: '', held: -1}]")
	path := filepath.Join(f.TempDir(), "a.test.yaml")
	f.Fuzz(func(t *testing.T, text string) {
		if strings.ContainsAny(text, `/\`) {
			return // it could name a file that is not the test's
		}
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		switch suite, err := Load(path); {
		case err != nil && !strings.HasPrefix(err.Error(), path+":") && !strings.Contains(text, "datasets"):
			t.Fatalf("the error does not name the file: %v", err)
		case err == nil && (len(suite.cases) == 0 || slices.ContainsFunc(suite.cases, func(c testCase) bool { return c.input == "" })):
			t.Fatalf("the suite tests nothing: %+v", suite)
		}
	})
}

func standardValues(t *testing.T, text string) (values []any) {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	for {
		var value any
		if err := decoder.Decode(&value); errors.Is(err, io.EOF) {
			return values
		} else if err != nil {
			t.Fatalf("%q: %v", text, err)
		}
		values = append(values, value)
	}
}

// Rows keep their meaning, to the digit, and have one normal form.
func FuzzExpectedRows(f *testing.F) {
	f.Add("{\"b\": 9007199254740993, \"a\": [\"\\u0041\\ud83d\\ude00\", 1.50]}\n{}{\"c\":{\"z\":null,\"y\":1e400}}")
	f.Fuzz(func(t *testing.T, text string) {
		rows, err := normalRows(text)
		if err != nil || strings.Contains(text, "-0") {
			return // the normal form has no negative zero
		}
		want := standardValues(t, text)
		if got := standardValues(t, strings.Join(rows, "\n")); !reflect.DeepEqual(got, want) {
			t.Fatalf("got %v, want %v", got, want)
		}
		for i, value := range want {
			respelt, _ := json.MarshalIndent(value, "", " ")
			if again, err := normalRows(string(respelt)); err != nil || !slices.Equal(again, rows[i:i+1]) {
				t.Fatalf("%s is %q, but %s is %q, %v", text, rows[i], respelt, again, err)
			}
		}
	})
}
