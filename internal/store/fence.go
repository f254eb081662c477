package store

import (
	"database/sql"
	"errors"
	"time"
)

// Refusals of a slice whose Fence no longer holds.
var (
	ErrJobChanged = errors.New("the job has changed")
	ErrJobPaused  = errors.New("an operator is changing the job's runs")
)

// A Fence is what a process believed when it cut a slice, or took one over. Where processes share
// the store, one may have slept through a change. Zero fields are not checked.
type Fence struct {
	// Revision must be the job's newest, and the job neither disabled nor paused.
	Revision int64
	// LogID must be the log that the run reads.
	LogID string
}

type jobLock struct {
	revision    int64
	state       JobState
	pausedUntil time.Time
}

// lockJob makes writes to a job's progress take turns. It comes before any other lock.
func (g *groupTx) lockJob(id int64) (jobLock, error) {
	query := `SELECT revision, state, paused_until FROM jobs WHERE id = $1`
	if g.shared {
		query += ` FOR NO KEY UPDATE`
	}
	return queryOne(g.ctx, g, func(rows *sql.Rows) (j jobLock, err error) {
		err = rows.Scan(&j.revision, &j.state, (*nanos)(&j.pausedUntil))
		return j, err
	}, query, id)
}

// lockRunFor locks a run, if the fence holds.
func (g *groupTx) lockRunFor(key RunKey, fence Fence) (*lockedRun, error) {
	if g.shared || fence.Revision != 0 {
		switch job, err := g.lockJob(key.JobID); {
		case err != nil:
			return nil, err
		case fence.Revision == 0:
		case job.revision != fence.Revision || job.state == JobDisabled:
			return nil, ErrJobChanged
		case time.Now().Before(job.pausedUntil):
			return nil, ErrJobPaused
		}
	}
	run, err := g.lockRun(key)
	if err != nil || fence.LogID == "" {
		return run, err
	}
	stored, err := queryOne(g.ctx, g, scanRun, selectRuns+whereRun, key.args()...)
	if err == nil && stored.LogID != fence.LogID {
		err = ErrSliceTaken
	}
	return run, err
}

// PauseJob refuses a job's new slices, in all processes, until a time. The zero time ends the
// pause. Either way, every process reloads the job.
func (s *Store) PauseJob(id int64, until time.Time) error {
	return s.writeGrouped(func(g *groupTx) error {
		if _, err := nextID(g.ctx, g.tx, "generation"); err != nil {
			return err
		}
		return g.exec(`UPDATE jobs SET paused_until = $2 WHERE id = $1`, id, nanos(until))
	})
}
