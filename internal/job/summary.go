package job

import (
	"context"
	"time"

	"github.com/deliver-logs/deliver/internal/store"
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

// Summaries describes every job, in order of id, with two queries and no reading of records.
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
	for i, job := range jobs {
		summaries[i] = Summary{Job: job, Status: statusOf(runs[job.ID])}
		// One unreadable log must not hide the other jobs.
		m.report("measure a job's backlog", m.measure(ctx, &summaries[i], partitionsOf(runs[job.ID], store.LiveRun)))
	}
	return summaries, ctx.Err()
}

func (m *Manager) measure(ctx context.Context, s *Summary, partitions []store.Run) error {
	if len(partitions) == 0 {
		return nil
	}
	log, err := m.cfg.Logs(s.Job.Dataset)
	if err != nil {
		return err
	}
	for _, run := range partitions {
		waiting, err := backlogOf(ctx, s.Job, run, log)
		if err != nil {
			return err
		}
		s.Pending += waiting.records
		s.PendingBytes += waiting.bytes
		s.Held += run.Ledger.Held
		s.Lag, s.Failing = max(s.Lag, age(waiting.first.Arrival)), max(s.Failing, age(run.FailingSince))
	}
	s.Started = true
	return nil
}

// age is 0 for the zero time.
func age(t time.Time) time.Duration {
	if t.IsZero() {
		return 0
	}
	return time.Since(t)
}
