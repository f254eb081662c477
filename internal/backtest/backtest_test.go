package backtest

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/deliver-logs/deliver/internal/dataset"
	"github.com/deliver-logs/deliver/internal/engine/enginetest"
	"github.com/deliver-logs/deliver/internal/files"
	"github.com/deliver-logs/deliver/internal/preview"
	"github.com/deliver-logs/deliver/internal/records"
	"github.com/deliver-logs/deliver/internal/transform"
)

const spec = `
name: t
fields: {n: int, s: string, ip: string, ips: array<string>, region: string, url: string, j: object, log: string}
tags:
  ip: [ip, ips]
  email: [j.user.mail, log.mail]
  user: [j.user.mail]
  location: [region]
  url: [url]
`

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func equal(t *testing.T, what string, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s:\n got %+v\nwant %+v", what, got, want)
	}
}

func writeFile(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// compiler starts an engine, and compiles queries on it.
func compiler(t *testing.T) func(sql string) *transform.Transformer {
	engine, datasets := enginetest.Start(t), must(dataset.NewCatalog(writeFile(t, spec)))
	return func(sql string) *transform.Transformer {
		return must(transform.Compile(t.Context(), transform.Config{Engine: engine, Datasets: datasets, SQL: sql}))
	}
}

// overText runs a backtest over a file. With no Before, it compares with the records.
func overText(t *testing.T, cfg Config, text string) *Report {
	if cfg.Before == nil {
		cfg.Before = transform.Archive(cfg.After.Dataset())
	}
	cfg.Source = Files(must(files.OpenInputs([]string{writeFile(t, text)})), "")
	return must(Run(t.Context(), cfg))
}

func taggedField(r *Report, name string) (field TaggedField) {
	if i := slices.IndexFunc(r.Tagged, func(f TaggedField) bool { return f.Field == name }); i >= 0 {
		field = r.Tagged[i]
	}
	return field
}

func TestCountsTheIPv6AddressesThatTheReferenceQueryLeaves(t *testing.T) {
	compile := compiler(t)
	reference := compile(string(must(os.ReadFile("../../examples/reference.sql"))))
	lines := must(preview.Generate(reference.Dataset(), 2000, 1))
	var sent, leaked int64
	for _, row := range must(preview.Run(t.Context(), reference, transform.Batch{Records: lines})).Rows() {
		var output struct {
			IP string `json:"redacted_ip"`
		}
		if sent++; json.Unmarshal([]byte(row), &output) == nil && !strings.HasSuffix(output.IP, "XXX") {
			leaked++
		}
	}
	if leaked == 0 || leaked == sent {
		t.Fatalf("%d of %d addresses leak, which tests nothing", leaked, sent)
	}
	masking := compile("SELECT mask_ip(ClientIP) AS redacted_ip FROM http_requests")
	report := overText(t, Config{Before: reference, After: masking}, string(lines))
	equal(t, "records", report.Records, int64(bytes.Count(lines, []byte("\n"))))
	equal(t, "the reference", taggedField(report, "ClientIP").Before, Exposure{leaked, leaked, []string{"redacted_ip"}})
	equal(t, "mask_ip's IPv6", taggedField(report, "ClientIP").After.IPv6, int64(0))
}

func TestEachRecordIsComparedWithItself(t *testing.T) {
	compile := compiler(t)
	report := overText(t, Config{
		Before: compile("SELECT n, s FROM t WHERE n IS DISTINCT FROM 1"),
		After:  compile("SELECT n, upper(s) AS s FROM t WHERE 100 / (n - 3) < 100 AND n <> 2"),
	}, `{"n":1,"s":"newly passed"}
{"n":2,"s":"newly dropped"}
{"s":"dropped by NULL"}
{"n":3,"s":"newly held"}
{"n":5,"s":"rewritten"}
{"n":6,"s":"SAME"}
always held
{"s":"`+strings.Repeat("x", records.MaxSize)+`"}`)
	equal(t, "changes", report.Changes, Changes{NewlyDropped: 2, NewlyHeld: 1, NewlyPassed: 1, Rewritten: 1})
	was, is := report.Before, report.After
	equal(t, "before", []int64{was.Passed, was.Filtered, was.FilteredByNull, was.Held}, []int64{5, 1, 0, 2})
	equal(t, "after", []int64{is.Passed, is.Filtered, is.FilteredByNull, is.Held}, []int64{3, 2, 1, 3})
	equal(t, "records and causes", []any{report.Records, len(is.HeldFor)}, []any{int64(8), 3})
	equal(t, "fields", report.Fields, []FieldBytes{{"s", 13 + 15 + 10 + 9 + 4 + 5*7, 12 + 9 + 4 + 3*7}, {"n", 4*6 + 9, 3 * 6}})
	equal(t, "bytes", is.Bytes, report.Fields[0].After+report.Fields[1].After+is.Rows*int64(len("{\n")))
}

func TestFindsTaggedValuesWhereverTheyComeOut(t *testing.T) {
	compile := compiler(t)
	for _, c := range []struct {
		name, selected, record, field string
		values, unchanged             int64
	}{
		{"in an untagged field", "s", `{"ip":"192.0.2.1","s":"from 192.0.2.1:80"}`, "ip", 1, 1},
		{"not in a longer number", "s", `{"ip":"192.0.2.1","s":"192.0.2.10"}`, "ip", 1, 0},
		{"as a nested key", "j", `{"ip":"192.0.2.1","j":{"192.0.2.1":true}}`, "ip", 1, 1},
		{"under an escaped key in another case", "{a: [ip]} AS x", `{"\u0049P":"192.0.2.\u0031"}`, "ip", 1, 1},
		{"in an undeclared key", "* EXCEPT (ip)", `{"ip":"192.0.2.1","peer":"192.0.2.1"}`, "ip", 1, 1},
		{"in any of a record's rows", "unnest(ips[2:3]) AS x", `{"ips":["192.0.2.1","192.0.2.2","192.0.2.3",""]}`, "ips", 3, 2},
		{"by a path through arrays", "j", `{"j":{"User":[{"MAIL":"a@example.org","id":1}],"user.mail":"b@example.org"}}`, "j.user.mail", 2, 2},
		{"not once scrubbed", "scrub(j) AS j", `{"j":{"user":{"mail":"a@example.org"}}}`, "j.user.mail", 1, 0},
		{"in JSON in a string", "log", `{"log":"{\"mail\":\"a@example.org\"}"}`, "log.mail", 1, 1},
		{"a short one alone", "region", `{"region":"CA"}`, "region", 1, 1},
		{"not a short one by chance", "s", `{"region":"CA","s":"CACHE"}`, "region", 1, 0},
		{"a URL with a query", "url", `{"url":"/a?key=1"}`, "url", 1, 1},
		{"not a bare URL", "url", `{"url":"/checkout"}`, "url", 0, 0},
		{"up to a limit", "ips", `{"ips":[` + strings.Repeat(`"192.0.2.1",`, 100) + `null]}`, "ips", maxValues, maxValues},
	} {
		found := taggedField(overText(t, Config{After: compile("SELECT " + c.selected + " FROM t")}, c.record), c.field)
		equal(t, c.name, []int64{found.Values, found.Before.Unchanged, found.After.Unchanged}, []int64{c.values, c.values, c.unchanged})
	}
}

func TestAReportHasNothingOfARecord(t *testing.T) {
	after := compiler(t)("SELECT *, CAST(s AS INT) AS number FROM t")
	report := overText(t, Config{After: after}, `{"ip":"planted-1","planted-key":"planted-1","j":{"planted":1}}
{"s":"planted"}
{"n":"planted"}
{"planted":1}
planted`)
	if text := must(json.Marshal(report)); bytes.Contains(text, []byte("planted")) {
		t.Errorf("the report is %s", text)
	}
	equal(t, "held", report.After.Held, int64(4))
	equal(t, "the largest field", report.Fields[0].Name, "*")
}

func TestLimitsEndABacktestOnlyIfRecordsAreLeft(t *testing.T) {
	after := compiler(t)("SELECT n, random() AS r, now() AS at FROM t")
	for _, c := range []struct {
		limits  Config
		records int64
		want    Limit
	}{
		{Config{}, 6, ""},
		{Config{MaxRecords: 6}, 6, ""},
		{Config{MaxRecords: 5}, 5, RecordLimit},
		{Config{MaxRecords: 2}, 2, RecordLimit},
		{Config{MaxBytes: 17}, 4, ByteLimit},
		{Config{Deadline: time.Now()}, 0, TimeLimit},
	} {
		cfg, chunks := c.limits, 0
		cfg.Before, cfg.After = after, after
		cfg.Source = func(context.Context, int64) (Chunk, error) {
			if chunks++; chunks > 3 {
				return Chunk{}, io.EOF
			}
			return Chunk{Lines: []byte("{\"n\":1}\n{\"n\":2}\n")}, nil
		}
		report := must(Run(t.Context(), cfg))
		equal(t, fmt.Sprintf("%+v", c.limits), []any{report.Records, report.After.Passed, report.StoppedBy, report.Changes}, []any{c.records, c.records, c.want, Changes{}})
	}
}
