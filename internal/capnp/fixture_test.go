package capnp_test

import (
	"bytes"
	"errors"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/deliver-logs/deliver/internal/capnp/build"
	"github.com/deliver-logs/deliver/internal/dataset"
	"github.com/deliver-logs/deliver/internal/engine"
	"github.com/deliver-logs/deliver/internal/generate"
	"github.com/deliver-logs/deliver/internal/records"
	"github.com/deliver-logs/deliver/internal/transform"
)

const spec = `
name: t
time_field: at
fields:
  s: string
  n: int
  ss: array<string>
  o: object
  f: float
  b: bool
  at: timestamp
  ns: array<int>
  fs: array<float>
  bs: array<bool>
  os: array<object>
`

// edges has each type's zero, null, absence and extremes.
const edges = `{"s":"","n":0,"ss":[],"o":{},"f":0,"b":false,"at":"1970-01-01T00:00:00Z","ns":[],"fs":[],"bs":[],"os":[]}
{"s":null,"n":null,"ss":null,"o":null,"f":null,"b":null,"at":null,"ns":null,"fs":null,"bs":null,"os":null}
{"b":true}
{"s":"a\n\"é\\\u0000z","n":-9223372036854775808,"ss":["","x"],"o":{"k":[12345678901234567890123,"\n"]},"f":0.1,"at":"1970-01-01T00:00:01.5Z"}
{"n":9223372036854775807,"o":"text","f":-1e+300,"ns":[-1,0,247],"fs":[1.5,0],"bs":[true,false,false,true,true,false,true,false,true],"os":[{"a":1},2]}
`

var queries = []string{
	"SELECT * FROM t",
	"SELECT * EXCEPT (s) REPLACE (f + 1 AS f) FROM t",
	"SELECT s, n, b, at, o->>'k' AS k, s IS NULL AS unset FROM t WHERE n <> 0 OR b",
	"SELECT UNNEST(ss) AS item, bs, os, ns, fs FROM t",
	"SELECT n + 1 AS next FROM t",
	"SELECT 1 AS one FROM t",
}

func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func parse(t testing.TB, text string) *dataset.Dataset { return must(dataset.Parse([]byte(text)))(t) }

func builtins(t testing.TB) (all []*dataset.Dataset) {
	catalog := must(dataset.NewCatalog())(t)
	for _, name := range catalog.Names() {
		all = append(all, must(catalog.Lookup(name))(t))
	}
	return all
}

func generated(t testing.TB, ds *dataset.Dataset, n int) string {
	generator := must(generate.New(ds, generate.Config{Seed: 1, Start: generate.DefaultStart}))(t)
	var lines []byte
	for range n {
		lines = generator.Append(lines)
	}
	return string(lines)
}

func messages(t testing.TB, ds *dataset.Dataset, json string) []byte {
	return must(build.New(ds).Append(nil, []byte(json)))(t)
}

func readLines(input io.Reader, config records.Config) (lines []byte, err error) {
	var chunk records.Chunk
	for reader := records.NewReader(input, config); ; lines = append(lines, chunk.Data...) {
		if err := reader.Next(&chunk); errors.Is(err, io.EOF) {
			return lines, nil
		} else if err != nil {
			return lines, err
		}
	}
}

func linesOf(t testing.TB, stream []byte) []byte {
	return must(readLines(bytes.NewReader(stream), records.Config{}))(t)
}

type result struct {
	Rows   string
	Held   []string
	Times  []int64
	Counts transform.Counts
}

func run(t testing.TB, transformer *transform.Transformer, lines []byte) (r result) {
	t.Helper()
	err := transformer.Run(t.Context(), transform.Batch{Records: lines, Now: time.Unix(1, 0)}, func(out *transform.Output) error {
		r.Rows, r.Times = r.Rows+string(out.Data), append(r.Times, out.Times...)
		r.Counts.Add(out.Counts)
		for _, held := range out.Held {
			r.Held = append(r.Held, strings.TrimPrefix(held.Field+": "+held.Reason, ": "))
		}
		return nil
	})
	return must(r, err)(t)
}

func compile(t testing.TB, supervisor *engine.Supervisor, spec, sql string) *transform.Transformer {
	catalog := must(dataset.ParseCatalog([]byte(spec)))(t)
	return must(transform.Compile(t.Context(), transform.Config{Engine: supervisor, Datasets: catalog, SQL: sql}))(t)
}
