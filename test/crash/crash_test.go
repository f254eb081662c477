// Package crash holds the service to its two promises while processes are killed and destinations fail.
//
//	go test ./test/crash -v -seed 7 -length 5m
package crash

import (
	"flag"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/deliver-logs/deliver/internal/engine/enginetest"
	"github.com/deliver-logs/deliver/test/harness"
)

var (
	seed   = flag.Uint64("seed", 1, "decides the records, the faults and their order")
	length = flag.Duration("length", 20*time.Second, "how long to inject faults")
)

// world is a server with three jobs that run the same query, each to another kind of destination.
type world struct {
	t                 *testing.T
	server            *harness.Server
	bucket, collector *harness.Receiver
	transformer       harness.Resource
	version           int
	jobs              []job
	readToken         string
	folderBroken      bool
	// errorsSeen counts the times that a job showed an error.
	errorsSeen, enginesKilled int
}

type job struct {
	harness.Resource
	name string
	rows func() []string
}

func TestNothingIsLostOrLeaked(t *testing.T) {
	t.Parallel()
	testWorld(t, newWorld(t, nil))
}

func TestNothingIsLostOrLeakedThroughEngineHost(t *testing.T) {
	t.Parallel()
	host := enginetest.NewHost(t, enginetest.Path(t))
	host.Start()
	testWorld(t, newWorld(t, host))
	host.Stop()
	if left, _ := filepath.Glob(host.Socket + "-*"); len(left) > 0 {
		t.Errorf("engines' folders were left behind: %v", left)
	}
}

func testWorld(t *testing.T, w *world) {
	t.Logf("seed %d", *seed)
	traffic := &senders{t: t, server: w.server, token: w.server.Token(harness.Object{"name": "sender", "role": "ingest"})}
	stop := traffic.start(3)
	defer stop()
	rounds := w.injectFaults(*length)
	stop()

	// Flow resumes with no help but working destinations.
	w.heal()
	for _, job := range w.jobs {
		w.server.Settled(job.Resource)
	}
	if traffic.push(manner{count: 100}) != acknowledged {
		t.Fatal("the last push was not acknowledged")
	}
	for _, job := range w.jobs {
		w.server.Settled(job.Resource)
	}
	w.observe()
	// The server finishes any request whose sender hung up, so that what it accepted is now fixed.
	w.restart()
	for _, job := range w.jobs {
		w.server.Settled(job.Resource)
	}

	want := w.expect(traffic.requests, withoutVersions(w.jobs[0].rows()))
	for _, job := range w.jobs {
		rows := job.rows()
		if newest := fmt.Sprintf(`"Version":%d}`, w.version); !slices.ContainsFunc(rows, func(row string) bool { return strings.HasSuffix(row, newest) }) {
			t.Errorf("%s: no row was made by the newest SQL", job.name)
		}
		w.mustNotLeak(job.name+"'s rows", strings.Join(rows, "\n"))
		w.compare(job.name+": delivered rows", withoutVersions(rows), want.rows)
		w.compare(job.name+": held records", w.heldRecords(job), want.held)
		if got := w.server.Ledger(job.Resource); got != want.ledger {
			t.Errorf("%s: the ledger is %+v, but the senders count %+v", job.name, got, want.ledger)
		}
	}
	w.observe()
	w.server.Stop()
	w.mustNotLeak("the server's log", w.server.Log())

	t.Logf("%d rounds of faults: %+v", rounds, want.ledger)
	_, repeats := w.bucket.Counts()
	for what, count := range map[string]int{
		"objects uploaded again": repeats, "errors shown on jobs": w.errorsSeen, "engines killed": w.enginesKilled, "records held": len(want.held),
	} {
		t.Logf("%s: %d", what, count)
		if count == 0 {
			t.Errorf("the run proves too little: there were no %s", what)
		}
	}
}

func newWorld(t *testing.T, host *enginetest.Host) *world {
	w := &world{t: t, bucket: harness.NewReceiver(t), collector: harness.NewReceiver(t)}
	// The log is small, so that it must delete for room while jobs lag, and is sometimes full.
	w.server = harness.New(t, "--dataset", "testdata/numbered.yaml", "--shutdown-timeout", "2s", "--max-log-size", "4MiB")
	w.server.Host = host
	w.server.Start()
	w.makeFolder()
	w.readToken = w.server.Token(harness.Object{"name": "observer", "role": "read"})
	w.transformer = w.server.Create(harness.Transformers, harness.Object{"name": "redact", "code": query(w.version)})
	add := func(name, destination string, maxRecords int, rows func() []string) {
		w.jobs = append(w.jobs, job{name: name, rows: rows, Resource: w.server.Create(harness.Jobs, harness.Object{
			"name": name, "dataset": "numbered", "destination_conf": destination, "transformer_id": w.transformer.ID,
			"enabled": true, "max_upload_interval_seconds": 1, "max_upload_records": maxRecords,
		})})
	}
	add("bucket", w.bucket.S3(secret), 2500, w.bucket.Rows)
	add("collector", w.collector.URL+"/logs?header_Authorization="+secret, 1000, w.collector.Rows)
	add("folder", w.server.Folder(folder+"/{DATE}"), 0, func() []string { return w.server.FolderRows(folder) })
	return w
}

// observe looks at all that a reader can see: the ledgers must balance at every moment, and nothing may show the secret.
func (w *world) observe() {
	w.mustNotLeak("/metrics", w.server.Metrics())
	for _, job := range w.jobs {
		w.server.Ledger(job.Resource)
		for _, page := range []string{"", "/ledger", "/receipts", "/held", "/health"} {
			reply := w.server.CallAs(w.readToken, http.MethodGet, job.Path+page, nil)
			if reply.Status != http.StatusOK {
				w.t.Fatalf("GET %s: %d %s", job.Path+page, reply.Status, reply.Body)
			}
			w.mustNotLeak(job.Path+page, reply.Body)
			if page == "" && !strings.Contains(reply.Body, `"error_message":null`) {
				w.errorsSeen++
			}
		}
	}
}

func (w *world) mustNotLeak(where, text string) {
	w.t.Helper()
	if at := strings.Index(text, secret); at >= 0 {
		w.t.Fatalf("the secret is in %s: %s", where, text[max(0, at-300):at+len(secret)])
	}
}

// expectation is what every job must have done. Rows and records are sorted.
type expectation struct {
	rows, held []string
	ledger     harness.Ledger
}

// expect works out the result from what the senders know. An unanswered request counts
// whole if its first row arrived, and otherwise not at all.
func (w *world) expect(requests []request, arrived []string) (want expectation) {
	var refusals, unansweredKept, unansweredDropped int
	for _, request := range requests {
		records := request.records()
		if request.outcome == refused {
			refusals++
			continue
		}
		if request.outcome == unanswered {
			if _, kept := slices.BinarySearch(arrived, records[0].row); !kept {
				unansweredDropped++
				continue
			}
			unansweredKept++
		}
		for _, record := range records {
			want.ledger.Read++
			switch record.fate {
			case delivered:
				want.ledger.Delivered++
				want.rows = append(want.rows, record.row)
			case filtered:
				want.ledger.Filtered++
			case held:
				want.ledger.Held++
				want.held = append(want.held, record.text)
			}
		}
	}
	w.t.Logf("%d requests, %d refused; of the unanswered, %d were kept and %d dropped", len(requests), refusals, unansweredKept, unansweredDropped)
	slices.Sort(want.rows)
	slices.Sort(want.held)
	return want
}

func (w *world) heldRecords(job job) (texts []string) {
	type heldRecord struct {
		ID     int64
		Record string
	}
	for after := ""; ; {
		page := harness.Result[[]heldRecord](w.server, http.MethodGet, job.Path+"/held?limit=1000"+after, nil)
		if len(page) == 0 {
			slices.Sort(texts)
			return texts
		}
		for _, record := range page {
			texts = append(texts, record.Record)
			after = fmt.Sprintf("&after=%d", record.ID)
		}
	}
}

// compare reports the lines that are missing, repeated, or neither sent nor as they should be.
func (w *world) compare(what string, got, want []string) {
	w.t.Helper()
	counts := make(map[string]int, len(want))
	for _, line := range got {
		counts[line]++
	}
	faults := map[string][]string{}
	for _, line := range want {
		if counts[line] == 0 {
			faults["missing"] = append(faults["missing"], line)
		} else if counts[line] > 1 {
			faults["repeated"] = append(faults["repeated"], line)
		}
		delete(counts, line)
	}
	for line := range counts {
		faults["invented or altered"] = append(faults["invented or altered"], line)
	}
	for fault, lines := range faults {
		w.t.Errorf("%s: %d of %d are %s, such as %s", what, len(lines), len(want), fault, lines[0])
	}
}

func (w *world) must(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}
