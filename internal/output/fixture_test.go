package output

import (
	"bytes"
	"encoding/json"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/deliver-logs/deliver/internal/dataset"
	"github.com/deliver-logs/deliver/internal/destination"
	"github.com/deliver-logs/deliver/internal/engine"
	"github.com/deliver-logs/deliver/internal/engine/enginetest"
	"github.com/deliver-logs/deliver/internal/records"
	"github.com/deliver-logs/deliver/internal/transform"
)

var (
	roomy      = destination.Limits{DefaultBytes: 100e6, MaxBytes: 4e9}
	bucket     = destination.Info{Scheme: "s3", Limits: roomy}
	zstdBucket = destination.Info{Scheme: "s3", Limits: roomy, Encoding: destination.Zstd}
	lineSink   = destination.Info{Scheme: "sumo", Limits: roomy, Encoding: destination.Plain, Accepts: destination.AnyLines}
	timedSink  = destination.Info{Scheme: "loki", Limits: roomy, Encoding: destination.Plain, Accepts: destination.JSONLines, WantsTimes: true}
)

// A setting is a job on http_requests. The zero value is an archive in a bucket.
type setting struct {
	sql, filter, options, logpull string
	to                            destination.Info
	maxBytes                      int64
}

type fixture struct {
	engine   *engine.Supervisor
	datasets *dataset.Catalog
}

func newFixture(t testing.TB) fixture {
	return fixture{enginetest.Start(t), must(dataset.NewCatalog())}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (f fixture) compile(t testing.TB, s setting) (*Output, error) {
	t.Helper()
	job := Job{
		Query:   transform.Config{Engine: f.engine, Datasets: f.datasets, SQL: s.sql},
		Dataset: must(f.datasets.Lookup("http_requests")), Destination: s.to,
		Filter: s.filter, LogpullOptions: s.logpull, MaxUploadBytes: s.maxBytes,
	}
	if s.to.Scheme == "" {
		job.Destination = bucket
	}
	if s.options != "" {
		decoder := json.NewDecoder(strings.NewReader(s.options))
		decoder.DisallowUnknownFields()
		if err := decoder.Decode(&job.Options); err != nil {
			t.Fatal(err)
		}
	}
	out, err := Compile(t.Context(), job)
	if err == nil {
		t.Cleanup(out.Close)
	}
	return out, err
}

// A result is one upload's worth of rows.
type result struct {
	*Output
	packed []Packed
	counts transform.Counts
	times  []int64
}

// run transforms each input as a batch of its own.
func (f fixture) run(t testing.TB, s setting, inputs ...string) *result {
	t.Helper()
	out, err := f.compile(t, s)
	if err != nil {
		t.Fatal(err)
	}
	return runSeeded(t, out, 1, inputs...)
}

func runSeeded(t testing.TB, out *Output, seed uint64, inputs ...string) *result {
	t.Helper()
	r := &result{Output: out}
	for _, input := range inputs {
		batch := transform.Batch{Records: []byte(input), Now: time.Unix(1, 0), Seed: seed + uint64(r.counts.Read)}
		if err := out.Run(t.Context(), batch, r.add); err != nil {
			t.Fatal(err)
		}
	}
	return r
}

func (r *result) add(out *transform.Output) error {
	if r.counts.Add(out.Counts); len(out.Ends) > 0 {
		rows := r.Pack(out, 0, len(out.Ends))
		r.packed, r.times = append(r.packed, rows), append(r.times, rows.Times...)
	}
	return nil
}

// body is what a destination would get for some of the rows.
func (r *result) body(first, end int) []byte {
	part := r.Part(r.packed)
	batch := destination.Batch{Blocks: part.Blocks}
	if part.File != nil {
		batch.File = must(part.File(first, end))
	}
	return must(io.ReadAll(batch.Body().Reader()))
}

func (r *result) text() string { return r.textOf(0, int(r.counts.Rows)) }

func (r *result) textOf(first, end int) string {
	return string(must(io.ReadAll(must(records.Decompress(bytes.NewReader(r.body(first, end)))))))
}

func lines(each ...string) string { return strings.Join(each, "\n") + "\n" }

func expect[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got:\n%v\nwant:\n%v", got, want)
	}
}

// canonical sorts the keys of each line of NDJSON, and respells its numbers and escapes.
func canonical(ndjson string) (text string) {
	for line := range strings.Lines(ndjson) {
		var value any
		if err := json.Unmarshal([]byte(line), &value); err != nil {
			panic(err)
		}
		text += string(must(json.Marshal(value))) + "\n"
	}
	return text
}
