package job

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/deliver-logs/deliver/internal/store"
	"github.com/deliver-logs/deliver/internal/stream"
)

// Causes in a ledger, beside those of stream.Cause and store.CauseDeleted.
const (
	CauseSkipped     = "skipped"
	CauseMaxBacklog  = "max_backlog"
	CauseLogReplaced = "log_replaced"
)

// Skip says how far to skip. The zero value skips all that is pending.
type Skip struct {
	// To skips the records that arrived before it.
	To time.Time `json:"to,omitzero"`
	// Records skips so many records, such as the one at which a job has halted.
	Records int64 `json:"records,omitempty"`
}

// Skip moves a job ahead without delivering, and returns how many records it discarded.
func (m *Manager) Skip(ctx context.Context, jobID int64, skip Skip) (discarded int64, err error) {
	if skip.Records < 0 || skip.Records > 0 && !skip.To.IsZero() {
		return 0, invalid("skip takes either a time or a positive number of records")
	}
	job, log, err := m.jobAndLog(ctx, jobID)
	if err != nil {
		return 0, err
	}
	if _, err := stream.CatchUp(ctx, log); err != nil {
		return 0, err
	}
	runs, err := m.store.Runs(ctx, jobID)
	if err != nil {
		return 0, err
	}
	err = m.whilePaused(ctx, jobID, func(key store.RunKey) bool { return key.ID == store.LiveRun }, func() error {
		for _, run := range partitionsOf(runs, store.LiveRun) {
			rest := skip
			if skip.Records > 0 {
				if rest.Records -= discarded; rest.Records <= 0 {
					break
				}
			}
			n, err := m.skipPartition(ctx, job, run.RunKey, log, rest)
			if discarded += n; err != nil {
				return err
			}
		}
		return nil
	})
	if discarded > 0 {
		m.log.Warn("an operator skipped records", "job", jobID, "records", discarded)
	}
	return discarded, err
}

func (m *Manager) skipPartition(ctx context.Context, job store.Job, key store.RunKey, log stream.Log, skip Skip) (int64, error) {
	run, recorded, err := m.progress(ctx, job, key, log)
	if err != nil {
		return 0, err
	}
	target, _, err := log.Head(ctx, key.Partition, job.Zone)
	switch {
	case err != nil:
	case skip.Records > 0:
		target, err = positionAfter(ctx, logSource{log, job.Zone}, run.Position, skip.Records, target)
	case !skip.To.IsZero():
		target, err = log.Seek(ctx, key.Partition, job.Zone, skip.To)
	}
	if err != nil {
		return 0, err
	}
	for _, s := range recorded {
		if s.Outcome == nil && before(s.Start, target) && before(target, s.End) {
			return 0, conflict("that would end inside an upload that may have arrived, and can only be skipped whole: skip %d records",
				ordinal(s.End)-ordinal(run.Position))
		}
	}
	n, err := m.writeOff(key, store.Fence{LogID: run.LogID}, run.Position, recorded, target, discardAs(CauseSkipped))
	if err == nil && n > 0 {
		err = m.store.ClearFailure(key)
	}
	return n, err
}

// positionAfter returns the position that lies n records further, or the head. It passes a gap whole.
func positionAfter(ctx context.Context, src source, from stream.Position, n int64, head stream.Position) (stream.Position, error) {
	for s, err := range spans(ctx, src, new(damage), from, head) {
		if err != nil {
			return from, err
		}
		if ordinal(s.end)-ordinal(from) < n {
			continue
		}
		if s.frame.Gap != nil {
			return s.end, nil
		}
		return (&batch{spans: []span{s}}).positionBefore(ordinal(from) + n), nil
	}
	return head, nil
}

// An account enters records that are written off in a ledger.
type account func(l *store.Ledger, records int64)

func discardAs(cause string) account {
	return func(l *store.Ledger, records int64) { l.Discard(cause, records) }
}

// writeOff moves a run from its position towards a target without delivering, and returns how many
// records that cost. Finished slices keep their outcome. It stops before a recorded slice that the target would split.
func (m *Manager) writeOff(key store.RunKey, fence store.Fence, at stream.Position, recorded []store.Slice, target stream.Position, enter account) (total int64, err error) {
	settle := func(s store.Slice) error {
		if !before(s.Start, s.End) {
			return nil
		}
		s.Fence = fence
		outcome := &store.Outcome{}
		enter(&outcome.Ledger, ordinal(s.End)-ordinal(s.Start))
		if _, err := m.store.SettleSlice(key, s, store.Slice{Start: s.Start, End: s.End, Outcome: outcome}); err != nil {
			return fmt.Errorf("move the job's position: %w", err)
		}
		total += outcome.Ledger.Read
		m.observer.settled(key.JobID, outcome.Ledger)
		return nil
	}
	for _, s := range recorded {
		if before(target, s.End) {
			if before(s.Start, target) {
				target = s.Start
			}
			break
		}
		if err := settle(store.Slice{Start: at, End: s.Start}); err != nil {
			return total, err
		}
		if s.Outcome == nil {
			if err := settle(s); err != nil {
				return total, err
			}
		}
		at = s.End
	}
	err = settle(store.Slice{Start: at, End: target})
	return total, err
}

// progress loads a run whose positions are sure to belong to log. If the log was deleted and made
// again, a job starts over at its beginning and a replay ends.
func (m *Manager) progress(ctx context.Context, job store.Job, key store.RunKey, log stream.Log) (store.Run, []store.Slice, error) {
	run, recorded, err := m.store.Progress(ctx, key)
	if err != nil || run.LogID == log.ID() || run.Kind == store.RunRedrive || !run.FinishedAt.IsZero() {
		return run, recorded, err
	}
	// This fails if it is log that is out of date.
	start, err := log.Seek(ctx, key.Partition, job.Zone, time.Time{})
	if err != nil {
		return run, nil, err
	}
	m.log.Error("the log is not the one that the job was reading; what it had not delivered is gone", "job", job.ID, "run", key.ID)
	known := run.End // how far the old log is known to have gone
	if run.Kind == store.RunLive && len(recorded) > 0 {
		known = recorded[len(recorded)-1].End
	}
	switch head, err := m.store.IndexHead(ctx, store.IndexKey{LogID: run.LogID, Partition: key.Partition}, job.Zone); {
	case err == nil && run.Kind == store.RunLive:
		known = head.Position
	case err != nil && !errors.Is(err, store.ErrNotFound):
		return run, nil, err
	}
	_, err = m.writeOff(key, store.Fence{LogID: run.LogID}, run.Position, recorded, known, func(l *store.Ledger, n int64) { l.Lose(CauseLogReplaced, n) })
	if err != nil {
		return run, nil, err
	}
	if run.Kind == store.RunReplay {
		err = m.store.FinishRun(key)
	} else {
		// What the new log has already lost must show as a gap.
		if m.shared() {
			start = stream.Position{Partition: key.Partition}
		}
		err = m.store.MoveToLog(key, run.LogID, log.ID(), start)
	}
	if err != nil {
		return run, nil, err
	}
	// Another process may have moved the run further, to a log that came after this one.
	return m.progress(ctx, job, key, log)
}
