package soak

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/deliver-logs/deliver/internal/engine/enginetest"
	"github.com/deliver-logs/deliver/test/harness"
)

// A world is a server with three jobs that run the same query, each to another kind of destination.
type world struct {
	setting
	t      *testing.T
	random *rand.Rand
	tally  *tally

	server            *harness.Server
	hostLog           harness.Output
	disk              string // the folder with the server's data and its file root
	skew              *atomic.Int64
	engine            engineFiles
	bucket, collector *harness.Receiver
	transformer       harness.Resource
	jobs              []job
	readToken         string
	senders           *senders

	// cure ends the present condition.
	cure func()
	// history is the faults since the last audit.
	history []string
	// ledger is what each job's was at the last audit.
	ledger harness.Ledger
	usage  map[string][]float64
}

type job struct {
	harness.Resource
	name string
	// take returns the destination's rows, sorted, and empties it.
	take func() []string
}

func newWorld(t *testing.T, setting setting, program string, random *rand.Rand, counts *tally) *world {
	w := &world{setting: setting, t: t, random: random, tally: counts, usage: map[string][]float64{}}
	w.bucket, w.collector = newReceiver(t), newReceiver(t)
	w.disk, w.engine = newDisk(t), newEngineFiles(t)
	w.startServer(program)
	t.Cleanup(func() {
		if w.heal(); t.Failed() {
			t.Logf("the faults since the last audit: %q", w.history)
		}
	})

	w.senders = &senders{t: t, server: w.server, token: w.server.Token(harness.Object{"name": "sender", "role": "ingest"})}
	w.readToken = w.server.Token(harness.Object{"name": "observer", "role": "read"})
	w.transformer = w.server.Create(harness.Transformers, harness.Object{"name": "redact", "code": query(w.senders.version.Add(1))})
	w.addJob("bucket", w.bucket.S3(credential), 500, func() []string { return takeRows(w.bucket) })
	w.addJob("collector", w.collector.URL+"/logs?header_Authorization="+credential, 250, w.takeCollectedRows)
	w.addJob("folder", w.server.Folder(folder+"/{DATE}"), 0, w.takeFolderRows)
	return w
}

func newReceiver(t *testing.T) *harness.Receiver {
	receiver := harness.NewReceiver(t)
	receiver.Inspect = func(request *http.Request, rows string) {
		mustNotShow(t, canary, "a request", fmt.Sprint(request.URL, request.Header, rows))
	}
	return receiver
}

func (w *world) startServer(program string) {
	var host *enginetest.Host
	// The log is small, so that it must delete for room while jobs lag.
	// A clock that jumps a day disables a failing job, and only a probe enables it again.
	args := []string{"--dataset", "testdata/numbered.yaml", "--shutdown-timeout", "2s", "--max-log-size", "2MiB", "--probe-every", "1s"}
	if w.spared&engines == 0 {
		args = append(args, "--engine-timeout", engineTimeout.String())
	}
	if w.hosted {
		host = enginetest.NewHost(w.t, w.engine.path)
		host.Log = &w.hostLog
		host.Start()
	} else {
		args = append(args, "--engine", w.engine.path)
	}
	skew, variable := newSkew(w.t)
	s := harness.New(w.t, args...)
	s.Program, s.Host, s.Env = program, host, append(s.Env, variable)
	s.DataDir, s.FileRoot = filepath.Join(w.disk, "data"), filepath.Join(w.disk, "out")
	harness.Must(w.t, os.MkdirAll(filepath.Join(s.FileRoot, folder), 0o700))
	w.server, w.skew = s, skew
	s.Start()
}

func (w *world) addJob(name, destination string, maxRecords int, take func() []string) {
	w.jobs = append(w.jobs, job{name: name, take: take, Resource: w.server.Create(harness.Jobs, harness.Object{
		"name": name, "dataset": "numbered", "destination_conf": destination, "transformer_id": w.transformer.ID,
		"enabled": true, "max_upload_interval_seconds": 1, "max_upload_records": maxRecords,
	})})
}

// warmUp has the server do its largest work, so that the first measure of it is not of a cold process.
func (w *world) warmUp() {
	pushes := 2
	if w.spared&engines != 0 {
		pushes = 12 // an engine keeps the memory of its busiest moment
	}
	for n := range pushes {
		w.mustPush(manner{count: severalFrames, gzip: n%2 == 1})
	}
	w.audit()
}

func (w *world) mustPush(how manner) {
	// A refusal for lack of room is remembered for a moment.
	harness.Eventually(w.t, "a push to be acknowledged", func() bool { return w.senders.push(how) == acknowledged })
}

func (w *world) withTraffic(faults func()) {
	defer w.senders.start(w.random.Uint64())()
	faults()
}

func (w *world) heal() {
	if cure := w.cure; cure != nil {
		w.cure = nil
		cure()
	}
}

// observe looks at all that an operator can see: the ledgers must balance at every moment, and nothing may leak.
func (w *world) observe() {
	metrics := w.server.Metrics()
	mustNotLeak(w.t, "/metrics", metrics)
	for line := range strings.Lines(metrics) {
		if strings.HasPrefix(line, "deliver_") && line[strings.LastIndex(line, " ")+1] == '-' {
			w.t.Errorf("a metric is negative: %s", line)
		}
	}
	look := func(token, path string) {
		reply := w.server.CallAs(token, http.MethodGet, path, nil)
		if reply.Status != http.StatusOK {
			w.t.Fatalf("GET %s: %d %s", path, reply.Status, reply.Body)
		}
		mustNotLeak(w.t, path, reply.Body)
	}
	for _, page := range []string{"/engine", "/audit"} {
		look(harness.AdminToken, harness.Account+page)
	}
	for _, job := range w.jobs {
		w.server.Ledger(job.Resource)
		for _, page := range []string{"", "/ledger", "/receipts", "/held", "/health"} {
			look(w.readToken, job.Path+page)
		}
	}
}

func (w *world) checkLogs() {
	mustNotLeak(w.t, "the server's log", w.server.TakeLog())
	mustNotLeak(w.t, "engine-host's log", w.hostLog.Take())
}

func (w *world) stop() {
	w.server.Stop()
	if host := w.server.Host; host != nil {
		host.Stop()
		if left, _ := filepath.Glob(host.Socket + "-*"); len(left) > 0 {
			w.t.Errorf("engines' folders were left behind: %v", left)
		}
	}
	w.checkLogs()
	_, repeats := w.bucket.Counts()
	w.t.Logf("%d records: %d delivered, %d filtered, %d held; %d pushes refused, %d objects uploaded again",
		w.ledger.Read, w.ledger.Delivered, w.ledger.Filtered, w.ledger.Discarded, w.senders.refusals.Load(), repeats)
}
