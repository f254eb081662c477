package job

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/deliver-logs/deliver/internal/bucket"
	"github.com/deliver-logs/deliver/internal/dataset"
	"github.com/deliver-logs/deliver/internal/destination/conf"
	"github.com/deliver-logs/deliver/internal/destination/destinationtest"
	"github.com/deliver-logs/deliver/internal/engine/enginetest"
	"github.com/deliver-logs/deliver/internal/records"
	"github.com/deliver-logs/deliver/internal/store"
	"github.com/deliver-logs/deliver/internal/stream"
	"github.com/deliver-logs/deliver/internal/upload"
	"github.com/deliver-logs/deliver/test/harness"
)

const (
	secret = "planted-secret"
	spec   = `
name: events
time_field: at
fields:
  at: timestamp
  n: int
  text: string
  secret: string
  tags: array<string>
  'odd "name"': string
`
)

// A fixture is a Manager on a real log, store, bucket and engine.
type fixture struct {
	testing.TB
	dir      string
	cfg      Config
	m        *Manager
	logs     *stream.Folder
	stopLogs func()
	logCfg   stream.Config
	registry *prometheus.Registry
	logged   harness.Output
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (f *fixture) check(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func newFixture(t testing.TB, options ...func(*fixture)) *fixture {
	if test, ok := t.(*testing.T); ok {
		test.Parallel()
	}
	f := &fixture{TB: t, dir: t.TempDir()}
	specFile := filepath.Join(f.dir, "events.yaml")
	f.check(os.WriteFile(specFile, []byte(spec), 0o600))
	f.check(os.Mkdir(filepath.Join(f.dir, "out"), 0o700))
	f.logCfg = stream.Config{Dir: filepath.Join(f.dir, "data"), Reserve: 1}
	f.cfg = Config{
		Logs:          func(name string) (stream.Log, error) { return f.logs.Log(name) },
		Datasets:      must(dataset.NewCatalog(specFile)),
		Held:          must(bucket.Open(filepath.Join(f.dir, "bucket"))),
		Destinations:  conf.Options{FileRoot: filepath.Join(f.dir, "out")},
		Engine:        enginetest.Start(t),
		MaxRetryDelay: 40 * time.Millisecond,
		Logger:        slog.New(slog.NewTextHandler(&f.logged, nil)),
	}
	for _, option := range options {
		option(f)
	}
	f.start()
	t.Cleanup(func() {
		f.crash()
		if used := f.m.resources.output.used; used != 0 {
			t.Errorf("%d bytes of the budget were never given back", used)
		}
		if strings.Contains(f.logged.String(), secret) {
			t.Error("the secret was logged")
		}
		if t.Failed() {
			t.Log(f.logged.String())
		}
	})
	return f
}

func (f *fixture) start() {
	f.logCfg.Needs = func(ctx context.Context, name string) ([]stream.Need, error) { return f.m.Needs(ctx, name) }
	f.logs = must(stream.Open(f.logCfg))
	texts := must(bucket.Open(filepath.Join(f.dir, "sql")))
	f.cfg.Store = must(store.Open(f.Context(), store.Config{Dir: f.logCfg.Dir, Bucket: texts}))
	f.registry = prometheus.NewPedanticRegistry()
	f.cfg.Registerer, f.cfg.Uploader = f.registry, upload.New(upload.Config{})
	f.m = New(f.cfg)
	f.check(f.m.Start(f.Context()))

	ctx, cancel := context.WithCancel(context.Background())
	var retention sync.WaitGroup
	retention.Go(func() { f.logs.Run(ctx) })
	f.stopLogs = func() {
		cancel()
		retention.Wait()
	}
}

// crash closes the store first, so that nothing is written about what was in flight.
func (f *fixture) crash() {
	f.stopLogs()
	f.check(f.cfg.Store.Close())
	f.m.abort()
	f.m.running.Wait()
	f.check(f.logs.Close())
}

func (f *fixture) restart() {
	f.crash()
	f.start()
}

// addJob makes an enabled job with an interval of a second. With no SQL it has no transformer.
func (f *fixture) addJob(destination, sql string, edits ...func(*store.Job)) int64 {
	job := store.Job{Dataset: "events", State: store.JobEnabled}
	job.DestinationConf, job.MaxUploadIntervalSeconds = destination, 1
	if sql != "" {
		job.TransformerID = f.saveSQL(nil, sql)
	}
	for _, edit := range edits {
		edit(&job)
	}
	id := f.change(func(e *store.Edit) error {
		_, err := e.CreateJob(job)
		return err
	}).Jobs[0].After.ID
	f.check(f.m.Refresh(f.Context(), id))
	return id
}

func (f *fixture) change(edit func(*store.Edit) error) *store.Plan {
	return must(f.cfg.Store.Change(f.Context(), store.Change{Edit: edit}))
}

func (f *fixture) saveSQL(old *store.Transformer, sql string) (transformerID int64) {
	return f.change(func(e *store.Edit) error {
		_, err := e.SaveTransformer(old, store.TransformerDraft{Name: "t", SQL: sql, Dataset: "events"})
		return err
	}).Transformers[0].After.ID
}

func maxRecords(n int64) func(*store.Job) { return func(j *store.Job) { j.MaxUploadRecords = n } }
func inState(s store.JobState) func(*store.Job) {
	return func(j *store.Job) { j.State = s }
}
func halting(j *store.Job) { j.OnRecordError = store.OnRecordErrorHalt }

func (f *fixture) edit(id int64, edit func(*store.Job)) {
	f.change(func(e *store.Edit) error {
		job, err := e.Job(id)
		edit(&job)
		e.UpdateJob(job)
		return err
	})
	f.check(f.m.Refresh(f.Context(), id))
}

func (f *fixture) job(id int64) store.Job { return must(f.cfg.Store.Job(f.Context(), id)) }

func (f *fixture) setSQL(id int64, sql string) {
	f.saveSQL(new(must(f.cfg.Store.Transformer(f.Context(), f.job(id).TransformerID))), sql)
	f.check(f.m.Reload(f.Context()))
}

// lines formats each number from one up to another.
func lines(format string, from, to int) (all []string) {
	for n := from; n < to; n++ {
		all = append(all, fmt.Sprintf(format, n)+"\n")
	}
	return all
}

func events(from, to int) []string {
	return lines(`{"n":%[1]d,"text":"%[1]d","secret":"`+secret+`"}`, from, to)
}

// badEvents fail in CAST(text AS BIGINT).
func badEvents(from, to int) []string {
	return lines(`{"n":%d,"text":"`+secret+`"}`, from, to)
}

func numbers(from, to int) []string { return lines(`{"n":%d}`, from, to) }

const (
	selectN    = `SELECT n FROM events`
	castingSQL = `SELECT CAST(text AS BIGINT) AS n FROM events`
)

func (f *fixture) push(groups ...[]string) { f.pushTo("", groups...) }

// pushTo appends one request of one frame.
func (f *fixture) pushTo(zone string, groups ...[]string) {
	all := slices.Concat(groups...)
	f.check(must(f.logs.Log("events")).Append(zone, records.Chunk{Data: []byte(strings.Join(all, "")), Count: len(all)}))
}

func (f *fixture) await(what string, done func() bool) {
	f.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			f.Fatalf("gave up waiting for %s", what)
		}
	}
}

func (f *fixture) ledger(id int64) Ledger { return must(f.m.Ledger(f.Context(), id)) }

// fates is the part of a ledger that counts records.
type fates struct{ delivered, filtered, held, discarded, lost, pending int64 }

func fatesOf(l Ledger) fates {
	if l.Read != l.Delivered+l.Filtered+l.Held+l.Discarded+l.Lost {
		panic(fmt.Sprintf("the ledger does not balance: %+v", l))
	}
	return fates{l.Delivered, l.Filtered, l.Held, l.Discarded, l.Lost, l.Pending}
}

func (f *fixture) awaitLedger(id int64, want fates) Ledger {
	f.Helper()
	var got Ledger
	defer func() {
		if fatesOf(got) != want {
			f.Logf("the ledger is %+v", got)
		}
	}()
	f.await(fmt.Sprintf("the ledger %+v", want), func() bool {
		got = f.ledger(id)
		return fatesOf(got) == want
	})
	return got
}

func (f *fixture) awaitError(id int64, part string) {
	f.Helper()
	var message string
	f.await("an error with "+part, func() bool {
		message = must(f.m.Status(f.Context(), id)).ErrorMessage
		return message != "" && strings.Contains(message, part)
	})
	if strings.Contains(message, secret) {
		f.Errorf("the error shows the secret: %s", message)
	}
}

// awaitRuns waits until a job's replays and redrives are done, and returns the newest.
func (f *fixture) awaitRuns(id int64) Run {
	f.Helper()
	var runs []Run
	f.await("runs to finish", func() bool {
		runs = must(f.m.Runs(f.Context(), id))
		return !slices.ContainsFunc(runs, func(r Run) bool { return !r.Done })
	})
	return runs[0]
}

func (f *fixture) held(id int64) []HeldRecord {
	return must(f.m.Held(f.Context(), id, HeldQuery{Limit: maxListLength, Content: true}))
}

func (f *fixture) equal(what string, got, want any) {
	f.Helper()
	if !reflect.DeepEqual(got, want) {
		f.Errorf("%s:\n got %.2000s\nwant %.2000s", what, fmt.Sprintf("%+v", got), fmt.Sprintf("%+v", want))
	}
}

// sameRows compares rows in any order, repeats included.
func (f *fixture) sameRows(got []string, want ...[]string) {
	f.Helper()
	f.equal("rows", slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(slices.Concat(want...))))
}

func (f *fixture) folder(name string) string { return "file://" + filepath.Join(f.dir, "out", name) }

// files lists the files below a folder of the fixture, but for those being written.
func (f *fixture) files(folder string) (paths []string) {
	_ = filepath.WalkDir(filepath.Join(f.dir, folder), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && !strings.HasPrefix(entry.Name(), ".") {
			paths = append(paths, path)
		}
		return nil
	})
	return paths
}

func (f *fixture) objects(name string) (objects [][]string) {
	for _, path := range f.files("out/" + name) {
		objects = append(objects, must(destinationtest.Read(must(os.ReadFile(path)))))
	}
	return objects
}

func (f *fixture) rows(name string) []string { return slices.Concat(f.objects(name)...) }

// A receiver is an HTTP destination that, like an object store, keeps one body for each key.
type receiver struct {
	url string

	mu       sync.Mutex
	answer   answer
	kept     map[string][]string
	requests int
	accepted []string // every row that got a 200
	changed  int      // how often a kept key came again with other rows
}

// An answer decides whether a request's rows are kept, and its status. A status of 0 hangs.
type answer func(rows []string) (keep bool, status int)

func accept([]string) (bool, int)      { return true, http.StatusOK }
func forbid([]string) (bool, int)      { return false, http.StatusForbidden }
func keepAndFail([]string) (bool, int) { return true, http.StatusInternalServerError }
func keepAndHang([]string) (bool, int) { return true, 0 }

// having answers one way to requests with a row, and accepts the others.
func having(row string, then answer) answer {
	return func(rows []string) (bool, int) {
		if slices.Contains(rows, row+"\n") {
			return then(rows)
		}
		return accept(rows)
	}
}

func (f *fixture) receiver(first answer) *receiver {
	r := &receiver{answer: first, kept: map[string][]string{}}
	server := httptest.NewServer(r)
	f.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	r.url = server.URL + "/logs?header_Authorization=" + secret
	return r
}

func (r *receiver) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	body, err := io.ReadAll(request.Body)
	if err != nil {
		return
	}
	rows, key := must(destinationtest.Read(body)), request.Header.Get("Idempotency-Key")
	r.mu.Lock()
	r.requests++
	keep, status := r.answer(rows)
	if earlier := r.kept[key]; earlier != nil && !slices.Equal(earlier, rows) {
		r.changed++
	}
	if keep {
		r.kept[key] = rows
	}
	if status == http.StatusOK {
		r.accepted = append(r.accepted, rows...)
	}
	r.mu.Unlock()
	if status == 0 {
		<-request.Context().Done()
		panic(http.ErrAbortHandler)
	}
	w.WriteHeader(status)
}

func (r *receiver) set(next answer) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.answer = next
}

func (r *receiver) rows() (rows []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, kept := range r.kept {
		rows = append(rows, kept...)
	}
	return rows
}

func (r *receiver) counts() (requests, accepted, changed int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.requests, len(r.accepted), r.changed
}

func (f *fixture) awaitKept(r *receiver, rows int) {
	f.Helper()
	f.await(fmt.Sprint(rows, " rows at the receiver"), func() bool { return len(r.rows()) >= rows })
}

// metric sums a counter's or a gauge's series that have all the label values.
func (f *fixture) metric(name string, values ...string) (sum float64) {
	for _, family := range must(f.registry.Gather()) {
		for _, series := range family.GetMetric() {
			missing := slices.Clone(values)
			for _, label := range series.GetLabel() {
				missing = slices.DeleteFunc(missing, func(v string) bool { return v == label.GetValue() })
			}
			if family.GetName() == name && len(missing) == 0 {
				sum += series.GetCounter().GetValue() + series.GetGauge().GetValue()
			}
		}
	}
	return sum
}
