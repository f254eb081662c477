package job

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/deliver-logs/deliver/internal/destination/conf"
	"github.com/deliver-logs/deliver/internal/store"
	"github.com/deliver-logs/deliver/internal/stream"
	"github.com/deliver-logs/deliver/internal/upload"
)

const (
	// maxAhead bounds the slices past the committed position, in flight or finished.
	maxAhead = 32
	// recheckEvery is how often a job with traffic looks whether it has a full upload.
	recheckEvery = 100 * time.Millisecond
)

// An attempt works from the stored position until something fails. It then lets go of all its
// memory: the next attempt knows only what the store does.
type attempt struct {
	*lane
	input  stream.Log
	logID  string // the run's, as it was loaded
	source source
	kind   store.RunKind
	limits limits
	room   heldRoom
	slot   *upload.Slot // taken ahead of the next slice

	cursor   stream.Position // where the next slice starts
	stopAt   stream.Position
	recorded []store.Slice // what earlier attempts left past the cursor

	// ctx ends at the first failure. Uploads in flight go on, so that their outcome is known.
	ctx      context.Context
	cancel   context.CancelFunc
	inFlight sync.WaitGroup
	settled  chan struct{}
	advanced atomic.Bool
	failing  bool
	memory   atomic.Int64
	// wanted is the memory that the next step must wait for. reserved is set until a record has used that.
	wanted   atomic.Int64
	reserved atomic.Bool

	mu      sync.Mutex
	failure error
	ahead   []stream.Position // the ends of this attempt's slices that are not committed
	flying  int
}

func newAttempt(l *lane) *attempt {
	a := &attempt{lane: l, settled: make(chan struct{}, 1), failing: l.failures > 0 || l.autoDisabled.Load()}
	a.ctx, a.cancel = context.WithCancel(l.cutting)
	return a
}

// run returns nil when the run is over or drained.
func (a *attempt) run() error {
	defer a.cancel()
	err := a.produce(a.ctx)
	a.inFlight.Wait()
	a.charge(-a.memory.Load())
	// An upload's failure comes first: it is earlier in the input, and may be why produce stopped.
	if err = cmp.Or(a.failure, err); err != nil || a.kind == "" || a.kind == store.RunLive || before(a.cursor, a.stopAt) {
		return err
	}
	a.log.Info("finished a " + string(a.kind))
	defer signal(a.m.sweepSoon)
	return a.m.store.FinishRun(a.key)
}

func (a *attempt) charge(n int64) {
	a.memory.Add(n)
	a.m.resources.output.add(n)
}

// probing reports whether the run has been failing, and has committed nothing since.
func (a *attempt) probing() bool { return a.failing && !a.advanced.Load() }

// load reads the run from the store, and reports whether it has work left.
func (a *attempt) load(ctx context.Context) (active bool, err error) {
	if a.input, err = a.m.cfg.Logs(a.job.Dataset); err != nil {
		return false, err
	}
	run, recorded, err := a.m.progress(ctx, a.job, a.key, a.input)
	if errors.Is(err, store.ErrNotFound) || err == nil && !run.FinishedAt.IsZero() {
		return false, nil
	} else if err != nil {
		return false, err
	}
	a.kind, a.cursor, a.recorded, a.stopAt = run.Kind, run.Position, recorded, run.End
	a.source, a.logID = logSource{a.input, a.job.Zone}, run.LogID
	a.failing = a.failing || run.ErrorMessage != ""
	a.room.halt = a.job.OnRecordError == store.OnRecordErrorHalt
	switch run.Kind {
	case store.RunLive:
		a.stopAt = endless
	case store.RunRedrive:
		// What a redrive holds again takes no more room than it did.
		a.source, a.room.unlimited = heldSource{a.m.store, a.m.cfg.Held, run.Origin}, true
	case store.RunReplay:
	}
	if err := a.dropBacklog(ctx); err != nil {
		return false, err
	}
	if a.dest == nil {
		dest, err := conf.Parse(a.job.DestinationConf, a.m.cfg.Destinations)
		if err != nil {
			return false, fmt.Errorf("destination_conf: %w", err)
		}
		a.dest = dest
	}
	defaults := a.dest.Info().Limits
	a.limits = limits{
		rows:  cmp.Or(a.job.MaxUploadRecords, int64(defaults.DefaultRows)),
		bytes: cmp.Or(a.job.MaxUploadBytes, defaults.DefaultBytes),
	}
	return true, nil
}

// produce starts slices in order until the run's end, a drain or a failure.
func (a *attempt) produce(ctx context.Context) error {
	if active, err := a.load(ctx); !active {
		return err
	}
	if a.failing {
		if err := a.forgetPassedFailure(ctx); err != nil {
			return err
		}
		// Sit out a Retry-After before spending memory.
		slot, err := a.m.cfg.Uploader.Acquire(ctx, a.dest, a.job.ID)
		if err != nil {
			return err
		}
		slot.Release()
	}
	for before(a.cursor, a.stopAt) {
		if more, err := a.checkDrain(ctx); !more {
			return err
		}
		if a.keepsCrashing() {
			return errRestart
		}
		if err := a.admit(ctx); err != nil {
			return err
		}
		if err := a.stepInTurn(ctx); err != nil {
			return err
		}
	}
	return nil
}

// checkDrain reports whether to go on. In a drain, a job that has nearly caught up gets an end.
func (a *attempt) checkDrain(ctx context.Context) (bool, error) {
	if a.m.working.Err() == nil {
		return true, nil
	}
	if a.kind != store.RunLive || a.stopAt != endless {
		return a.kind == store.RunLive, nil
	}
	head, _, err := a.input.Head(ctx, a.key.Partition, a.job.Zone)
	if err != nil {
		return false, err
	}
	a.stopAt = head
	records, bytes := a.cursor.Pending(head)
	return records > 0 && bytes <= maxPassBytes, nil
}

// step deals with what lies at the cursor: a recorded slice, or input up to the next one.
func (a *attempt) step(ctx context.Context) error {
	bound := a.stopAt
	if len(a.recorded) > 0 {
		next := a.recorded[0]
		if !before(a.cursor, next.Start) {
			a.recorded = a.recorded[1:]
			if next.Outcome != nil {
				a.cursor = next.End
				return nil
			}
			return a.repeat(ctx, next)
		}
		bound = next.Start
	}

	c := cut{interval: a.interval(), maxBytes: maxPassBytes, upload: a.limits}
	if bound == endless && a.slot == nil {
		due, err := a.awaitInput(ctx)
		if err != nil || a.m.working.Err() != nil {
			return err
		}
		c.early = !due
	}
	if a.failures > 1 && a.probing() || a.m.resources.output.free() <= 0 {
		c.maxBytes = smallWork
	}
	if a.kind == store.RunRedrive {
		c.interval = KeepHistory // held records are few and far between
	}
	taken, err := c.choose(spans(ctx, a.source, &a.damaged, a.cursor, bound))
	switch {
	case err != nil:
		return fmt.Errorf("read records: %w", err)
	case len(taken) > 0:
		if cutoff, ok := a.backlogCutoff(); ok && taken[0].frame.Arrival.Before(cutoff) && a.advanced.Load() {
			return errRestart
		}
		return a.slice(ctx, taken)
	case bound != endless:
		// Only other zones' frames are left.
		return a.dispatch(ctx, &draft{Slice: store.Slice{Start: a.cursor, End: bound}})
	}
	return nil
}

// awaitInput returns when the oldest waiting record is due, when a full upload waits, or in a drain.
// A job with no records sleeps until the log wakes it.
func (a *attempt) awaitInput(attempt context.Context) (due bool, err error) {
	ctx, cancel := either(attempt, a.m.working)
	defer cancel()
	due, err = a.untilDue(ctx)
	if ctx.Err() != nil {
		return false, attempt.Err()
	}
	return due, err
}

func (a *attempt) untilDue(ctx context.Context) (due bool, err error) {
	if err := a.input.Wait(ctx, a.cursor, a.job.Zone); err != nil {
		return false, err
	}
	first, found, err := firstFrame(ctx, a.source, a.cursor)
	if err != nil || found && first.Gap != nil {
		return true, err
	}
	// The clock may have been set back since the record arrived.
	wait := a.interval()
	if found {
		wait = min(wait, time.Until(first.Arrival.Add(wait)))
	}
	deadline, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	for deadline.Err() == nil {
		head, _, err := a.input.Head(ctx, a.key.Partition, a.job.Zone)
		if err != nil {
			return false, err
		}
		if records, bytes := a.cursor.Pending(head); !a.limits.allow(records+1, bytes+1) || bytes >= maxPassBytes {
			return false, nil
		}
		if err := a.input.Wait(deadline, head, a.job.Zone); err != nil && deadline.Err() == nil {
			return false, err
		}
		sleep(deadline, recheckEvery, nil)
	}
	return true, nil
}

// firstFrame returns the first frame or gap at or after a position.
func firstFrame(ctx context.Context, src source, from stream.Position) (f stream.Frame, found bool, err error) {
	for buf := make([]stream.Frame, 0, 1); ; {
		page, err := src.scan(ctx, from, buf)
		if err == nil && len(page.Frames) > 0 {
			return page.Frames[0], true, nil
		}
		if err != nil || page.AtHead {
			return f, false, err
		}
		from = page.Next
	}
}

// admit waits until another slice may be started. A job with nothing in flight never waits.
func (a *attempt) admit(ctx context.Context) error {
	for {
		window := maxAhead
		// A redrive commits before it goes on, so that deleting held records never meets a finished slice.
		if a.probing() || a.kind == store.RunRedrive {
			window = 1
		}
		a.mu.Lock()
		flying, ahead := a.flying, len(a.ahead)
		a.mu.Unlock()
		if flying == 0 || ahead < window && a.memory.Load() < a.m.resources.output.free()/2 {
			return ctx.Err()
		}
		if err := receive(ctx, a.settled); err != nil {
			return err
		}
	}
}

// launch delivers and settles a slice in the background.
func (a *attempt) launch(end stream.Position, deliver func() (committed stream.Position, err error)) {
	a.cursor = end
	a.mu.Lock()
	a.flying++
	a.ahead = append(a.ahead, end)
	a.mu.Unlock()
	a.inFlight.Go(func() {
		committed, err := deliver()
		a.mu.Lock()
		defer a.mu.Unlock()
		if err != nil {
			a.failure = cmp.Or(a.failure, err)
			a.cancel()
		}
		a.flying--
		a.ahead = slices.DeleteFunc(a.ahead, func(end stream.Position) bool { return !before(committed, end) })
		signal(a.settled)
	})
}

// backlogCutoff returns the arrival time before which max_backlog discards records.
// Waiting for the interval is no backlog.
func (a *attempt) backlogCutoff() (time.Time, bool) {
	return time.Now().Add(-max(a.job.MaxBacklog, 2*a.interval())), a.job.MaxBacklog > 0 && a.kind == store.RunLive
}

func (a *attempt) dropBacklog(ctx context.Context) error {
	cutoff, ok := a.backlogCutoff()
	if !ok {
		return nil
	}
	target, err := a.input.Seek(ctx, a.key.Partition, a.job.Zone, cutoff)
	if records, _ := a.cursor.Pending(target); err != nil || records <= 0 {
		return err
	}
	n, err := a.m.writeOff(a.key, a.fence(), a.cursor, a.recorded, target, discardAs(CauseMaxBacklog))
	if err != nil {
		return err
	}
	if n > 0 {
		a.log.Warn("discarded records older than max_backlog", "records", n)
	}
	run, recorded, err := a.m.store.Progress(ctx, a.key)
	a.cursor, a.recorded = run.Position, recorded
	return err
}
