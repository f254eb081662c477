package soak

import (
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/deliver-logs/deliver/test/harness"
)

// audit lets the server come to rest, with no help but working destinations, and accounts for every record
// since the last audit. It then drops them all, so that a run of any length needs the same memory and disk.
// A row that comes again later is one that the next audit does not expect.
func (w *world) audit() {
	// A request whose sender hung up may yet be stored. The one connection left is the one that asks.
	harness.Eventually(w.t, "the senders' connections to close", func() bool {
		w.server.HTTP.CloseIdleConnections()
		return w.server.Metric("deliver_http_connections") == 1
	})
	w.settle()
	// A change also brings jobs back from engines of their own, so that the server is measured in the same state each time.
	harness.Eventually(w.t, "the SQL to be saved", w.changeSQL)
	w.mustPush(manner{count: 100})
	w.settle()
	w.observe()

	var want expectation
	for n, job := range w.jobs {
		rows := job.take()
		if n == 0 {
			want = expect(w.senders.take(), rows, w.ledger)
		}
		w.checkRows(job, rows, want)
		w.compare(job.name+": held records", w.heldRecords(job), want.held)
		if got := w.server.Ledger(job.Resource); got != want.ledger {
			w.t.Errorf("%s: the ledger is %+v, but the senders count %+v", job.name, got, want.ledger)
		}
		harness.Result[any](w.server, http.MethodDelete, job.Path+"/held", nil)
	}
	w.ledger = want.ledger
	w.ledger.Held, w.ledger.Discarded = 0, want.ledger.Discarded+want.ledger.Held
	if !w.t.Failed() { // or the log is kept, to be shown
		w.checkLogs()
	}
	if w.t.Failed() {
		w.t.FailNow()
	}
	w.history = nil
	w.measure()
}

func (w *world) settle() {
	for _, job := range w.jobs {
		w.server.Settled(job.Resource)
	}
}

// expectation is what every job must have done.
type expectation struct {
	rows, held []string
	// oldestSQL is the first version that may have made each row.
	oldestSQL map[string]int64
	ledger    harness.Ledger
}

// expect works out the result from what the senders know. An unanswered request counts
// whole if its first row arrived, and otherwise not at all.
func expect(requests []request, arrived []string, before harness.Ledger) expectation {
	want := expectation{oldestSQL: map[string]int64{}, ledger: before}
	hasArrived := make(map[string]bool, len(arrived))
	for _, row := range arrived {
		plain, _ := unmark(row)
		hasArrived[plain] = true
	}
	for _, request := range requests {
		records := request.records()
		if request.outcome == refused || request.outcome == unanswered && !hasArrived[records[0].row] {
			continue
		}
		for _, record := range records {
			want.ledger.Read++
			switch record.fate {
			case delivered:
				want.ledger.Delivered++
				want.rows = append(want.rows, record.row)
				want.oldestSQL[record.row] = request.version
			case filtered:
				want.ledger.Filtered++
			case held:
				want.ledger.Held++
				want.held = append(want.held, record.text)
			}
		}
	}
	return want
}

func (w *world) checkRows(job job, rows []string, want expectation) {
	plain := make([]string, len(rows))
	var stale, leaking []string
	for i, row := range rows {
		var version int64
		if plain[i], version = unmark(row); version < want.oldestSQL[plain[i]] {
			stale = append(stale, row)
		}
		if strings.Contains(row, canary) {
			leaking = append(leaking, row)
		}
	}
	w.report(job.name+": rows", "made by SQL that was replaced before their records came", stale)
	w.report(job.name+": rows", "showing the canary", leaking)
	w.compare(job.name+": rows", plain, want.rows)
}

// compare reports the lines that are missing, repeated, or neither sent nor as they should be.
func (w *world) compare(what string, got, want []string) {
	counts := make(map[string]int, len(want))
	for _, line := range got {
		counts[line]++
	}
	var missing, repeated []string
	for _, line := range want {
		if counts[line] == 0 {
			missing = append(missing, line)
		} else if counts[line] > 1 {
			repeated = append(repeated, line)
		}
		delete(counts, line)
	}
	w.report(what, "missing", missing)
	w.report(what, "repeated", repeated)
	w.report(what, "invented, altered or from before the last audit", slices.Sorted(maps.Keys(counts)))
}

func (w *world) report(what, fault string, lines []string) {
	if len(lines) > 0 {
		w.t.Errorf("%s: %d are %s, such as %s", what, len(lines), fault, lines[0])
	}
}

func (w *world) heldRecords(job job) (texts []string) {
	type heldRecord struct {
		ID     int64
		Record string
	}
	for after := ""; ; {
		page := harness.Result[[]heldRecord](w.server, http.MethodGet, job.Path+"/held?limit=1000"+after, nil)
		if len(page) == 0 {
			return texts
		}
		for _, record := range page {
			texts = append(texts, record.Record)
			after = fmt.Sprintf("&after=%d", record.ID)
		}
	}
}

func takeRows(receiver *harness.Receiver) []string {
	defer receiver.Forget()
	return receiver.Rows()
}

// takeCollectedRows drops the repeats that "at least once" allows: those under one idempotency key,
// and, since the halves of a split batch have keys of their own, any exact repeat after a 413.
func (w *world) takeCollectedRows() []string {
	rows := takeRows(w.collector)
	if slices.Contains(w.history, refusesLargeBatches) {
		return slices.Compact(rows)
	}
	return rows
}

func (w *world) takeFolderRows() []string {
	rows := w.server.FolderRows(folder)
	days, err := filepath.Glob(filepath.Join(w.server.FileRoot, folder, "*"))
	harness.Must(w.t, err)
	for _, day := range days {
		harness.Must(w.t, os.RemoveAll(day))
	}
	return rows
}
