package job

import (
	"context"
	"slices"
	"time"

	"github.com/deliver-logs/deliver/internal/store"
	"github.com/deliver-logs/deliver/internal/stream"
)

// Replay asks for the records that arrived from one time up to another to be delivered again.
type Replay struct {
	// From, if zero, is the oldest that the log has, and To is now.
	From   time.Time `json:"from,omitzero"`
	To     time.Time `json:"to,omitzero"`
	DryRun bool      `json:"dry_run,omitempty"`
}

// ReplayPlan says how much a replay reads.
type ReplayPlan struct {
	Records int64 `json:"records"`
	Bytes   int64 `json:"bytes"`
	// Oldest is the arrival time of the job's oldest record in the log.
	Oldest time.Time `json:"oldest,omitzero"`
	// Run is nil after a dry run.
	Run *Run `json:"run,omitempty"`

	// goneUntil is the arrival time of the newest record that the log has deleted, in any partition.
	goneUntil time.Time
}

// Replay starts a run over a range of the log, through the job's current SQL and under new names.
func (m *Manager) Replay(ctx context.Context, jobID int64, replay Replay) (ReplayPlan, error) {
	var plan ReplayPlan
	if replay.To.IsZero() {
		replay.To = time.Now().UTC()
	}
	if !replay.From.Before(replay.To) {
		return plan, invalid("a replay's range must start before it ends")
	}
	job, log, err := m.jobAndLog(ctx, jobID)
	if err != nil {
		return plan, err
	}
	partitions := make([]store.Run, log.Partitions())
	for i := range partitions {
		if partitions[i], err = plan.add(ctx, logSource{log, job.Zone}, int32(i), replay); err != nil {
			return plan, err
		}
	}
	if !replay.From.IsZero() && !replay.From.After(plan.goneUntil) {
		return plan, invalid("the log no longer has all of that range: start after %s", plan.goneUntil.UTC().Format(time.RFC3339Nano))
	}
	if replay.DryRun {
		return plan, nil
	}
	if job.State == store.JobDisabled {
		return plan, errDisabled
	}
	id, err := m.store.StartReplay(jobID, partitions)
	if err != nil {
		return plan, err
	}
	runs, err := m.started(ctx, jobID, id)
	if len(runs) > 0 {
		plan.Run = &runs[0]
	}
	return plan, err
}

var errDisabled = conflict("the job is disabled, and sends nothing: enable it first")

// add finds a replay's range in one partition.
func (plan *ReplayPlan) add(ctx context.Context, src logSource, partition int32, replay Replay) (store.Run, error) {
	run := store.Run{Scope: store.Scope{LogID: src.log.ID(), From: replay.From, To: replay.To}}
	var kept stream.Position
	for at, t := range map[*stream.Position]time.Time{&kept: {}, &run.Position: replay.From, &run.End: replay.To} {
		var err error
		if *at, err = src.log.Seek(ctx, partition, src.zone, t); err != nil {
			return run, err
		}
	}
	oldest, found, err := firstFrame(ctx, src, kept)
	if err != nil {
		return run, err
	}
	if found && (plan.Oldest.IsZero() || oldest.Arrival.Before(plan.Oldest)) {
		plan.Oldest = oldest.Arrival.UTC()
	}
	if kept.Records > 0 && !replay.From.IsZero() {
		// The gap before the oldest record has the arrival time of the newest that is gone.
		gone, _, err := firstFrame(ctx, src, stream.Position{Partition: partition})
		if err != nil {
			return run, err
		}
		if gone.Arrival.After(plan.goneUntil) {
			plan.goneUntil = gone.Arrival
		}
	}
	if before(run.End, run.Position) { // the head moved between the two seeks
		run.End = run.Position
	}
	records, bytes := run.Position.Pending(run.End)
	plan.Records += records
	plan.Bytes += bytes
	return run, nil
}

// started gives new runs their lanes, and describes them.
func (m *Manager) started(ctx context.Context, jobID int64, ids ...int64) ([]Run, error) {
	runs, err := m.Runs(ctx, jobID)
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(runs, func(run Run) bool { return !slices.Contains(ids, run.ID) }), m.Refresh(ctx, jobID)
}

// CancelReplay ends a replay where it stands, and releases its claim on the log. It also ends
// a redrive, whose remaining records stay held.
func (m *Manager) CancelReplay(ctx context.Context, jobID, runID int64) error {
	runs, err := m.store.Runs(ctx, jobID)
	if err != nil {
		return err
	}
	partitions := partitionsOf(runs, runID)
	if len(partitions) == 0 || partitions[0].Kind == store.RunLive {
		return store.ErrNotFound
	}
	return m.whilePaused(ctx, jobID, func(key store.RunKey) bool { return key.ID == runID }, func() error {
		for _, p := range partitions {
			run, recorded, err := m.store.Progress(ctx, p.RunKey)
			if err != nil {
				return err
			}
			if run.Kind == store.RunRedrive && len(recorded) > 0 {
				return conflict("an upload of this redrive may have arrived, and another redrive would send it twice: let it finish, or delete the held records")
			}
			// Finished slices must be committed, or the ledger would miss what they delivered.
			if n := len(recorded); n > 0 {
				if _, err := m.writeOff(p.RunKey, store.Fence{LogID: run.LogID}, run.Position, recorded, recorded[n-1].End, discardAs(CauseSkipped)); err != nil {
					return err
				}
			}
			if err := m.store.FinishRun(p.RunKey); err != nil {
				return err
			}
		}
		return nil
	})
}
