package job

import (
	"context"
	"errors"
	"time"

	"github.com/deliver-logs/deliver/internal/store"
	"github.com/deliver-logs/deliver/internal/stream"
)

// Where several processes share a store, each runs the partitions that it is given. Nothing rests on
// their agreeing: two that work on one partition meet at the store's compare-and-swap.

const (
	// yieldTime is how long a lane that lost to another process waits.
	yieldTime = 250 * time.Millisecond
	// pauseLimit ends the pause of a process that died before it could.
	pauseLimit = 15 * time.Second
)

func (m *Manager) shared() bool { return m.cfg.Owns != nil }

// Reassign has the Manager ask Config.Owns again, soon. It never waits.
func (m *Manager) Reassign() {
	m.stale.Store(true)
	signal(m.reloadSoon)
}

// fence is what the store checks before the attempt may begin, take over or discard a slice.
func (a *attempt) fence() store.Fence {
	if !a.m.shared() {
		return store.Fence{}
	}
	return store.Fence{Revision: a.revision.Load(), LogID: a.logID}
}

// overtaken reports whether an attempt ended by another process's doing, which is no failure of the job.
func (l *lane) overtaken(err error) bool {
	switch {
	case !l.m.shared():
		return false
	case !l.m.cfg.Owns(l.job.Dataset, l.key.Partition):
		return true
	case errors.Is(err, store.ErrJobChanged):
		l.m.Reassign()
		return true
	case errors.Is(err, store.ErrNotFound):
		run, _, err := l.m.store.Progress(l.cutting, l.key)
		return errors.Is(err, store.ErrNotFound) || !run.FinishedAt.IsZero()
	}
	return errors.Is(err, store.ErrSliceTaken) || errors.Is(err, store.ErrJobPaused) || errors.Is(err, stream.ErrClosed)
}

// forgetPassedFailure clears the error of a run that has nothing left to commit, as when a
// commit's answer was lost, or another process finished the slice.
func (a *attempt) forgetPassedFailure(ctx context.Context) error {
	if !a.m.shared() || a.kind != store.RunLive {
		return nil
	}
	head, _, err := a.input.Head(ctx, a.key.Partition, a.job.Zone)
	if records, _ := a.cursor.Pending(head); err != nil || records > 0 {
		return err
	}
	return a.m.store.ClearFailure(a.key)
}

// whileOthersPause calls change while no process may begin a slice of the job, and again if one
// that was already in flight gets in its way.
func (m *Manager) whileOthersPause(ctx context.Context, jobID int64, change func() error) (err error) {
	until := time.Now().Add(pauseLimit)
	if err := m.store.PauseJob(jobID, until); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, m.store.PauseJob(jobID, time.Time{})) }()
	for sleep(ctx, stopGrace, nil); ctx.Err() == nil; sleep(ctx, yieldTime, nil) {
		if err := change(); !errors.Is(err, store.ErrSliceTaken) {
			return err
		}
		if time.Now().After(until) {
			return conflict("the job's uploads did not come to rest: try again")
		}
	}
	return ctx.Err()
}

// wakeMended ends the wait to retry of each lane whose error an operator has cleared elsewhere.
func (m *Manager) wakeMended(runs []store.Run) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, run := range runs {
		if l := m.lanes[run.JobID][run.RunKey]; l != nil && run.ErrorMessage == "" && l.backingOff.Load() {
			signal(l.wake)
		}
	}
}
