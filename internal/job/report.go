package job

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/deliver-logs/deliver/internal/store"
	"github.com/deliver-logs/deliver/internal/stream"
)

// The default and the most for the length of a list.
const (
	defaultListLength = 100
	maxListLength     = 1000
)

func listLength(asked int) int { return min(cmp.Or(max(asked, 0), defaultListLength), maxListLength) }

// Ledger is a run's ledger, with what it has yet to read.
type Ledger struct {
	store.Ledger
	Pending      int64 `json:"pending"`
	PendingBytes int64 `json:"pending_bytes"`
}

// Run describes a replay or a redrive.
type Run struct {
	ID   int64         `json:"id"`
	Kind store.RunKind `json:"kind"`
	// From and To are a replay's range of arrival time.
	From      time.Time `json:"from,omitzero"`
	To        time.Time `json:"to,omitzero"`
	CreatedAt time.Time `json:"created_at"`
	// Done is also set on a run that was cancelled, which leaves records pending.
	Done         bool   `json:"done"`
	ErrorMessage string `json:"error_message,omitempty"`
	Ledger       Ledger `json:"ledger"`
}

func (m *Manager) jobAndLog(ctx context.Context, jobID int64) (store.Job, stream.Log, error) {
	job, err := m.store.Job(ctx, jobID)
	if err != nil {
		return job, nil, err
	}
	log, err := m.cfg.Logs(job.Dataset)
	return job, log, err
}

func partitionsOf(runs []store.Run, id int64) []store.Run {
	return slices.DeleteFunc(slices.Clone(runs), func(run store.Run) bool { return run.ID != id })
}

// Ledger returns a job's own ledger. Its replays have theirs in Runs.
func (m *Manager) Ledger(ctx context.Context, jobID int64) (Ledger, error) {
	var ledger Ledger
	job, log, err := m.jobAndLog(ctx, jobID)
	if err != nil {
		return ledger, err
	}
	// A message that the log has yet to see counts as one record. The ledger outlives a broker's outage.
	ledger.Pending, _ = stream.CatchUp(ctx, log)
	runs, err := m.store.Runs(ctx, jobID)
	if err != nil {
		return ledger, err
	}
	for _, run := range partitionsOf(runs, store.LiveRun) {
		waiting, err := backlogOf(ctx, job, run, log)
		if err != nil {
			return ledger, err
		}
		ledger.Add(run.Ledger)
		// A disabled job reads nothing, so what retention took from it is not yet committed.
		if gap := waiting.first.Gap; gap != nil && gap.Cause == stream.Retention && job.State == store.JobDisabled {
			records, bytes := run.Position.Pending(waiting.first.Next)
			countGap(&ledger.Ledger, gap.Cause, records)
			waiting.records, waiting.bytes = waiting.records-records, waiting.bytes-bytes
		}
		ledger.Pending += waiting.records
		ledger.PendingBytes += waiting.bytes
	}
	return ledger, nil
}

// A backlog is what lies between a job's position and the head of the log.
type backlog struct {
	records, bytes int64
	first          stream.Frame // if there are records
}

func backlogOf(ctx context.Context, job store.Job, run store.Run, log stream.Log) (b backlog, err error) {
	at := run.Position
	if run.LogID != log.ID() {
		if at, err = log.Seek(ctx, run.Partition, job.Zone, time.Time{}); err != nil {
			return b, err
		}
	}
	head, _, err := log.Head(ctx, run.Partition, job.Zone)
	if err != nil {
		return b, err
	}
	if b.records, b.bytes = at.Pending(head); b.records > 0 {
		b.first, _, err = firstFrame(ctx, logSource{log, job.Zone}, at)
	}
	return b, err
}

// Runs returns a job's replays and redrives, newest first.
func (m *Manager) Runs(ctx context.Context, jobID int64) ([]Run, error) {
	if _, err := m.store.Job(ctx, jobID); err != nil {
		return nil, err
	}
	partitions, err := m.store.Runs(ctx, jobID)
	runs := []Run{}
	for _, p := range partitions {
		if p.ID == store.LiveRun {
			continue
		}
		if len(runs) == 0 || runs[len(runs)-1].ID != p.ID {
			runs = append(runs, Run{ID: p.ID, Kind: p.Kind, From: p.From, To: p.To, CreatedAt: p.CreatedAt, Done: true})
		}
		run := &runs[len(runs)-1]
		run.Done = run.Done && !p.FinishedAt.IsZero()
		run.ErrorMessage = cmp.Or(run.ErrorMessage, p.ErrorMessage)
		run.Ledger.Add(p.Ledger)
		records, bytes := p.Records-p.Ledger.Read, int64(0)
		if p.Kind == store.RunReplay {
			records, bytes = p.Position.Pending(p.End)
		}
		run.Ledger.Pending += records
		run.Ledger.PendingBytes += bytes
	}
	return runs, err
}

// Status returns a job's last_complete, last_error and error_message.
func (m *Manager) Status(ctx context.Context, jobID int64) (store.Status, error) {
	runs, err := m.store.Runs(ctx, jobID)
	return statusOf(runs), err
}

// Statuses returns the Status of every job that has ever been enabled.
func (m *Manager) Statuses(ctx context.Context) (map[int64]store.Status, error) {
	runs, err := m.activeRuns(ctx)
	statuses := make(map[int64]store.Status, len(runs))
	for jobID, runs := range runs {
		statuses[jobID] = statusOf(runs)
	}
	return statuses, err
}

// statusOf has the latest completion and the latest error of a job's partitions.
func statusOf(runs []store.Run) store.Status {
	var status store.Status
	var complete time.Time
	for _, run := range partitionsOf(runs, store.LiveRun) {
		if run.LastError.After(status.LastError) {
			status = run.Status
		}
		if run.LastComplete.After(complete) {
			complete = run.LastComplete
		}
	}
	status.LastComplete = complete
	return status
}

// Receipts returns a job's receipts, newest first, from the one below the id before, or from the newest if it is 0.
func (m *Manager) Receipts(ctx context.Context, jobID, before int64, limit int) ([]store.Receipt, error) {
	if _, err := m.store.Job(ctx, jobID); err != nil {
		return nil, err
	}
	receipts, err := m.store.Receipts(ctx, jobID, before, listLength(limit))
	return append([]store.Receipt{}, receipts...), err
}

// Health returns what a job did since a time, in steps of whole minutes, oldest first. Idle steps are left out.
func (m *Manager) Health(ctx context.Context, jobID int64, since time.Time, step time.Duration) ([]store.Health, error) {
	if _, err := m.store.Job(ctx, jobID); err != nil {
		return nil, err
	}
	// On a full disk, what is already stored can still be shown.
	m.report("store health history", m.observer.flush())
	history, err := m.store.Health(ctx, jobID, since, step)
	return append([]store.Health{}, history...), err
}
