package job

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/deliver-logs/deliver/internal/store"
)

func TestARepeatIsExactAfterRetentionTookWhatWasCommitted(t *testing.T) {
	// Each request gets a segment of its own, which goes as soon as the job is past it.
	f := newFixture(t, func(f *fixture) { f.logCfg.MaxBytes, f.logCfg.Retention = 8<<10, 10*time.Millisecond })
	r := f.receiver(forbid)
	id := f.addJob(r.url, unrepeatableSQL, maxRecords(100))
	f.push(events(0, 100))
	f.push(events(100, 200))
	f.awaitError(id, "403")
	r.set(func(rows []string) (bool, int) {
		if strings.HasPrefix(rows[0], `{"n":100,`) {
			return keepAndFail(rows)
		}
		return accept(rows)
	})
	f.edit(id, func(j *store.Job) { j.MaxUploadIntervalSeconds = 2 })
	f.awaitKept(r, 200)
	f.await("the first segment to go", func() bool {
		return must(must(f.logs.Log("events")).Seek(f.Context(), 0, "", time.Time{})).Records == 100
	})

	r.set(accept)
	f.restart()
	f.awaitLedger(id, fates{delivered: 200})
	_, _, changed := r.counts()
	f.equal("repeats with other rows", changed, 0)
}

func TestANewDestinationThatKeptNothingGetsALaterFix(t *testing.T) {
	f := newFixture(t)
	old, next := f.receiver(keepAndFail), f.receiver(forbid)
	id := f.addJob(old.url, `SELECT n, secret FROM events`)
	f.push(events(0, 10))
	f.awaitError(id, "500")
	f.edit(id, func(j *store.Job) { j.DestinationConf = next.url })
	f.awaitError(id, "403")

	f.setSQL(id, selectN)
	next.set(having(`{"n":0,"secret":"`+secret+`"}`, forbid))
	f.awaitLedger(id, fates{delivered: 10})
	f.sameRows(next.rows(), numbers(0, 10))
}

func TestAFixDuringTheSearchForRefusedRowsCoversThemAll(t *testing.T) {
	f := newFixture(t)
	fixed := make(chan struct{})
	var stale atomic.Int64
	r := f.receiver(func(rows []string) (bool, int) {
		switch {
		case !strings.Contains(rows[0], secret):
			return accept(rows)
		case stale.Add(1) == 1:
			<-fixed
		}
		return false, http.StatusBadRequest
	})
	id := f.addJob(r.url, `SELECT n, secret FROM events`)
	f.push(events(0, 500))
	f.await("the first request", func() bool { return stale.Load() > 0 })
	// As a change does, but with no deadline for the request in flight.
	f.m.mu.Lock()
	f.m.lanes[id][store.RunKey{JobID: id}].stopCutting()
	f.m.mu.Unlock()
	close(fixed)
	f.setSQL(id, selectN)

	f.awaitLedger(id, fates{delivered: 500})
	f.sameRows(r.rows(), numbers(0, 500))
	f.equal("requests with the old SQL", stale.Load(), int64(1))
}

func TestJobsWaitingForOneDestinationKeepNoOutputPastTheBudget(t *testing.T) {
	const jobs, records, budget = 40, 5000, 64 << 10
	f := newFixture(t, func(f *fixture) { f.cfg.MemoryBudget = budget })
	resume := make(chan struct{})
	r := f.receiver(func(rows []string) (bool, int) {
		select {
		case <-resume:
		case <-t.Context().Done():
		}
		return accept(rows)
	})
	var ids []int64
	for range jobs {
		ids = append(ids, f.addJob(r.url, ""))
	}
	f.push(events(0, records))
	f.await("every job to transform", func() bool { return f.metric("deliver_job_transforms_total", "succeeded") >= jobs })
	// A job's output is some 50 KiB. Only the few uploads in flight keep theirs.
	f.await("waiting jobs to let go", func() bool { return f.metric("deliver_job_output_memory_bytes") < 8*budget })

	close(resume)
	for _, id := range ids {
		f.awaitLedger(id, fates{delivered: records})
	}
	_, accepted, _ := r.counts()
	f.equal("rows accepted", accepted, jobs*records)
}
