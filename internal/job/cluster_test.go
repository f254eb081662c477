package job

import (
	"testing"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/deliver-logs/deliver/internal/store"
	"github.com/deliver-logs/deliver/internal/upload"
)

func TestAProcessThatSleptThroughAChangeTakesOverNoSlice(t *testing.T) {
	f := newFixture(t, func(f *fixture) { f.cfg.Owns = func(string, int32) bool { return true } })
	old, next := f.receiver(forbid), f.receiver(keepAndFail)
	id := f.addJob(old.url, `SELECT n, secret FROM events`)
	f.push(events(0, 10))
	f.awaitError(id, "403")

	var requests int
	func() {
		f.m.reloading.Lock() // its lane goes on, but it learns of no change
		defer f.m.reloading.Unlock()
		redacting := f.saveSQL(new(must(f.cfg.Store.Transformer(f.Context(), f.job(id).TransformerID))), selectN)
		f.change(func(e *store.Edit) error {
			job, err := e.Job(id)
			job.TransformerID, job.DestinationConf = redacting, next.url
			e.UpdateJob(job)
			return err
		})
		f.await("a new slice to be refused", f.m.stale.Load)
		requests, _, _ = old.counts()

		// Another process leaves a slice whose outcome is unknown.
		cfg := f.cfg
		cfg.Registerer, cfg.Uploader = prometheus.NewRegistry(), upload.New(upload.Config{})
		other := New(cfg)
		f.check(other.Start(f.Context()))
		f.awaitKept(next, 10)
		other.abort()
		other.running.Wait()

		transforms := func() float64 { return f.metric("deliver_job_transforms_total", "succeeded") }
		since := transforms()
		f.await("the late process to try it", func() bool { return transforms() >= since+3 })
	}()

	next.set(accept)
	f.awaitLedger(id, fates{delivered: 10})
	f.sameRows(next.rows(), numbers(0, 10))
	after, _, _ := old.counts()
	f.equal("requests to the old destination, with the old SQL", after-requests, 0)
}
