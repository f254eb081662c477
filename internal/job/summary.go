package job

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/deliver-logs/deliver/internal/store"
	"github.com/deliver-logs/deliver/internal/stream"
)

// A Summary is how a job is doing.
type Summary struct {
	Job    store.Job
	Status store.Status
	// Started is false, and all below zero, for a job that was never enabled.
	Started                     bool
	Pending, PendingBytes, Held int64
	// Lag is the age of the oldest pending record, and Failing how long the job has been failing.
	Lag, Failing time.Duration
}

// Summaries describes every job, in order of id, with few queries and no reading of records.
func (m *Manager) Summaries(ctx context.Context) ([]Summary, error) {
	jobs, err := m.store.Jobs(ctx)
	if err != nil {
		return nil, err
	}
	runs, err := m.activeRuns(ctx)
	if err != nil {
		return nil, err
	}
	summaries := make([]Summary, len(jobs))
	byDataset := map[string][]jobPartition{}
	for i, job := range jobs {
		summaries[i] = Summary{Job: job, Status: statusOf(runs[job.ID])}
		for _, run := range partitionsOf(runs[job.ID], store.LiveRun) {
			byDataset[job.Dataset] = append(byDataset[job.Dataset], jobPartition{&summaries[i], run})
		}
	}
	for dataset, partitions := range byDataset {
		log, err := m.cfg.Logs(dataset)
		if err == nil {
			err = measure(ctx, log, partitions)
		}
		// One unreadable log must not hide the other jobs.
		m.report("measure the backlogs of "+dataset, err)
	}
	return summaries, ctx.Err()
}

// A jobPartition is one partition of a job's own run.
type jobPartition struct {
	summary *Summary
	run     store.Run
}

func (p jobPartition) cursor() store.Cursor {
	return store.Cursor{Zone: p.summary.Job.Zone, Position: p.run.Position}
}

// A surveyor is a log for which each question is a round trip, and which so answers many at once.
type surveyor interface {
	Backlogs(context.Context, []store.Cursor) (map[store.Cursor]store.Backlog, error)
}

// measure adds each partition to its job's summary.
func measure(ctx context.Context, log stream.Log, partitions []jobPartition) (err error) {
	var surveyed map[store.Cursor]store.Backlog
	if s, ok := log.(surveyor); ok {
		cursors := map[store.Cursor]bool{}
		for _, p := range partitions {
			cursors[p.cursor()] = true
		}
		if surveyed, err = s.Backlogs(ctx, slices.Collect(maps.Keys(cursors))); err != nil {
			return err
		}
	}
	for _, p := range partitions {
		s, waiting := p.summary, surveyed[p.cursor()]
		if surveyed == nil || p.run.LogID != log.ID() {
			b, failure := backlogOf(ctx, s.Job, p.run, log)
			if failure != nil {
				err = failure
				continue
			}
			waiting = store.Backlog{Records: b.records, Bytes: b.bytes, Oldest: b.first.Arrival}
		}
		s.Started = true
		s.Pending += waiting.Records
		s.PendingBytes += waiting.Bytes
		s.Held += p.run.Ledger.Held
		s.Lag, s.Failing = max(s.Lag, age(waiting.Oldest)), max(s.Failing, age(p.run.FailingSince))
	}
	return err
}

// age is 0 for the zero time.
func age(t time.Time) time.Duration {
	if t.IsZero() {
		return 0
	}
	return time.Since(t)
}
