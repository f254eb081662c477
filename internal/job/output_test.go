package job

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/apache/arrow-go/v18/parquet/file"

	"github.com/deliver-logs/deliver/internal/records"
	"github.com/deliver-logs/deliver/internal/store"
)

func withOptions(options store.OutputOptions) func(*store.Job) {
	return func(j *store.Job) { j.OutputOptions = &options }
}

func maxBytes(n int64) func(*store.Job) { return func(j *store.Job) { j.MaxUploadBytes = n } }

// asArray makes each upload one JSON document, which arrayRows reads.
var asArray = withOptions(store.OutputOptions{BatchPrefix: `{"rows":[`, RecordSuffix: "}", RecordDelimiter: ",\n", BatchSuffix: "]}"})

func inflated(body []byte) []byte {
	return must(io.ReadAll(must(records.Decompress(bytes.NewReader(body)))))
}

func (f *fixture) arrayRows(text []byte) (rows []string) {
	var document struct{ Rows []json.RawMessage }
	if err := json.Unmarshal(text, &document); err != nil {
		f.Errorf("%v in %.200s", err, text)
	}
	for _, row := range document.Rows {
		rows = append(rows, string(row)+"\n")
	}
	return rows
}

// A server keeps the bodies, inflated, that it answers with a 2xx.
type server struct {
	host   string
	mu     sync.Mutex
	bodies []string
}

func (f *fixture) server(status func(text []byte) int) *server {
	s := new(server)
	listener := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		text := inflated(must(io.ReadAll(r.Body)))
		s.mu.Lock()
		defer s.mu.Unlock()
		code := status(text)
		if code < 300 {
			s.bodies = append(s.bodies, string(text))
		}
		w.WriteHeader(code)
	}))
	f.Cleanup(listener.Close)
	s.host = listener.Listener.Addr().String()
	return s
}

func (s *server) accepted() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.bodies)
}

func TestLimitsCountWhatGoesAroundTheRows(t *testing.T) {
	f := newFixture(t)
	// Ten rows of 9 bytes, nine delimiters, the prefix and the suffix.
	const limit = 10*9 + 9*2 + 9 + 2
	exact := f.addJob(f.folder("exact")+"?compression=zstd", selectN, asArray, maxBytes(limit))
	under := f.addJob(f.folder("under"), selectN, asArray, maxBytes(limit-1))
	f.push(events(100, 200))
	for name, job := range map[string]struct{ id, limit, objects int64 }{"exact": {exact, limit, 10}, "under": {under, limit - 1, 12}} {
		ledger := f.awaitLedger(job.id, fates{delivered: 100})
		var rows []string
		var total int64
		for _, path := range f.files("out/" + name) {
			text := inflated(must(os.ReadFile(path)))
			if int64(len(text)) > job.limit {
				t.Errorf("%s: an object has %d bytes", name, len(text))
			}
			rows, total = append(rows, f.arrayRows(text)...), total+int64(len(text))
		}
		f.sameRows(rows, numbers(100, 200))
		f.equal(name, []int64{int64(len(f.files("out/" + name))), ledger.BytesOut}, []int64{job.objects, total})
	}
}

func TestASplitUploadKeepsItsPrefixAndSuffix(t *testing.T) {
	f := newFixture(t)
	s := f.server(func(text []byte) int {
		switch {
		case len(text) > 200:
			return http.StatusRequestEntityTooLarge
		case bytes.Contains(text, []byte(`{"n":42}`)):
			return http.StatusBadRequest
		}
		return http.StatusOK
	})
	id := f.addJob("http://"+s.host, selectN, asArray)
	f.push(events(0, 100))
	f.awaitLedger(id, fates{delivered: 99, held: 1})
	var rows []string
	for _, text := range s.accepted() {
		rows = append(rows, f.arrayRows([]byte(text))...)
	}
	f.sameRows(rows, numbers(0, 42), numbers(43, 100))
}

func TestAHaltEndsAFramedUploadCleanly(t *testing.T) {
	f := newFixture(t)
	id := f.addJob(f.folder("a"), castingSQL, asArray, halting)
	f.push(events(0, 5), badEvents(5, 6), events(6, 9))
	f.awaitLedger(id, fates{delivered: 5, pending: 4})
	f.sameRows(f.arrayRows(inflated(must(os.ReadFile(f.files("out/a")[0])))), numbers(0, 5))
}

func TestASampleIsTheSameAfterACrash(t *testing.T) {
	f := newFixture(t)
	r := f.receiver(keepAndHang)
	id := f.addJob(r.url, selectN, withOptions(store.OutputOptions{SampleRate: 0.5}), func(j *store.Job) {
		j.Filter = `{"where":{"key":"n","operator":"lt","value":500}}`
	})
	f.push(events(0, 1000))
	f.awaitKept(r, 1)
	first := r.rows()
	r.set(accept)
	f.restart()
	f.awaitLedger(id, fates{delivered: int64(len(first)), filtered: int64(1000 - len(first))})
	f.sameRows(r.rows(), first)
	if len(first) < 150 || len(first) > 350 {
		t.Errorf("%d of 500 records were sampled", len(first))
	}
}

func TestParquetObjectsHaveEveryRow(t *testing.T) {
	f := newFixture(t)
	const limit = 20_000
	byConf := f.addJob(f.folder("conf")+"?format=parquet", "", maxBytes(limit))
	byType := f.addJob(f.folder("type"), "", maxBytes(limit), withOptions(store.OutputOptions{OutputType: "parquet"}))
	f.push(events(0, 1000))
	for name, id := range map[string]int64{"conf": byConf, "type": byType} {
		f.awaitLedger(id, fates{delivered: 1000})
		var rows int64
		for _, path := range f.files("out/" + name) {
			object := must(os.ReadFile(path))
			if filepath.Ext(path) != ".parquet" || len(object) > limit {
				t.Errorf("%s has %d bytes", path, len(object))
			}
			rows += must(file.NewParquetReader(bytes.NewReader(object))).NumRows()
		}
		f.equal(name, rows, int64(1000))
	}
}

func TestAnObjectInDoubtKeepsItsEncoding(t *testing.T) {
	f := newFixture(t)
	var names sync.Map
	var mended atomic.Bool
	s3 := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		must(io.ReadAll(r.Body))
		if names.Store(r.URL.Path, true); !mended.Load() {
			w.WriteHeader(http.StatusInternalServerError)
		}
	}))
	f.Cleanup(s3.Close)
	id := f.addJob("s3://logs/a?region=r&access-key-id=k&secret-access-key=s&endpoint="+s3.URL, selectN)
	f.push(events(0, 10))
	f.awaitError(id, "500")
	f.edit(id, func(j *store.Job) { j.DestinationConf += "&format=parquet" })
	f.restart()
	mended.Store(true)
	f.awaitLedger(id, fates{delivered: 10})
	f.push(events(10, 20))
	f.awaitLedger(id, fates{delivered: 20})

	var kinds []string
	for name := range names.Range {
		kinds = append(kinds, filepath.Ext(name.(string)))
	}
	f.sameRows(kinds, []string{".gz", ".parquet"})
}

func TestAServiceGetsTheOutputsTime(t *testing.T) {
	f := newFixture(t)
	s := f.server(func([]byte) int { return http.StatusNoContent })
	id := f.addJob("splunk://"+s.host+"?tls=false", `SELECT n, to_unixtime(date_trunc('hour', at)) AS unix_ts FROM events`)
	f.push([]string{`{"n":1,"at":"2026-01-02T03:04:05Z"}` + "\n"})
	f.awaitLedger(id, fates{delivered: 1})
	if body, want := fmt.Sprint(s.accepted()), `{"time":1767322800.000000,`; !strings.Contains(body, want) {
		t.Errorf("no %s in %s", want, body)
	}
}
