package job

import (
	"encoding/hex"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
)

// noisyEvents have so many bytes each that do not compress.
func noisyEvents(from, to, size int) (all []string) {
	random, noise := rand.NewChaCha8([32]byte{byte(from)}), make([]byte, size)
	for n := from; n < to; n++ {
		_, _ = random.Read(noise)
		all = append(all, fmt.Sprintf(`{"n":%d,"text":"%s"}`+"\n", n, hex.EncodeToString(noise)))
	}
	return all
}

// hangingJobs each have a destination of their own, so none waits for another's request.
func (f *fixture) hangingJobs(n int) (receivers []*receiver, ids []int64) {
	for range n {
		r := f.receiver(keepAndHang)
		receivers, ids = append(receivers, r), append(ids, f.addJob(r.url, ""))
	}
	return receivers, ids
}

func (f *fixture) checkOutputMemory(jobs int) {
	f.Helper()
	budget := f.m.resources.output
	if used, most := budget.limit-budget.free(), budget.limit*5/4+int64(jobs)*leastAllowance; used > most {
		f.Errorf("%d jobs keep %d bytes of output, which is over %d", jobs, used, most)
	}
}

func TestHangingJobsStayWithinTheBudgetAndStopNoOther(t *testing.T) {
	const jobs = 40
	f := newFixture(t, func(f *fixture) { f.cfg.MemoryBudget = 512 << 10 })
	hanging, ids := f.hangingJobs(jobs)
	healthy := f.addJob(f.folder("a"), selectN)
	events := noisyEvents(0, 1000, 150) // 10 times an allowance, compressed
	f.push(events)
	for _, r := range hanging {
		f.awaitKept(r, 1)
	}
	if free := f.m.resources.output.free(); free > 0 {
		t.Fatalf("%d bytes are still free", free)
	}
	f.awaitLedger(healthy, fates{delivered: 1000})
	f.sameRows(f.rows("a"), numbers(0, 1000))
	f.checkOutputMemory(jobs)

	// Slices that were cut down are made again as they were.
	for _, r := range hanging {
		r.set(accept)
	}
	f.cfg.MemoryBudget = DefaultMemoryBudget
	f.restart()
	for i, r := range hanging {
		f.awaitLedger(ids[i], fates{delivered: 1000})
		f.sameRows(r.rows(), events)
		_, _, changed := r.counts()
		f.equal("keys that came again with other rows", changed, 0)
	}
}

func TestARecordOverTheAllowanceWaitsForMemory(t *testing.T) {
	const jobs = 20
	f := newFixture(t, func(f *fixture) { f.cfg.MemoryBudget = 1 << 20 })
	hanging, ids := f.hangingJobs(jobs)
	events := noisyEvents(0, 3, 100<<10)
	f.push(events)
	// Its records arrive after the others', so it is served after them.
	witness := f.addJob(f.folder("a"), selectN)
	f.push(numbers(3, 4))
	f.awaitLedger(witness, fates{delivered: 1})
	f.await("a large record to be sent", func() bool {
		return slices.ContainsFunc(hanging, func(r *receiver) bool { return len(r.rows()) > 0 })
	})
	f.checkOutputMemory(jobs)

	for _, r := range hanging {
		r.set(accept)
	}
	f.restart()
	for i, r := range hanging {
		f.awaitLedger(ids[i], fates{delivered: 4})
		f.sameRows(r.rows(), events, numbers(3, 4))
	}
}
