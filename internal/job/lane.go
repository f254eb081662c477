package job

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/deliver-logs/deliver/internal/destination"
	"github.com/deliver-logs/deliver/internal/destination/conf"
	"github.com/deliver-logs/deliver/internal/engine"
	"github.com/deliver-logs/deliver/internal/output"
	"github.com/deliver-logs/deliver/internal/store"
	"github.com/deliver-logs/deliver/internal/transform"
	"github.com/deliver-logs/deliver/internal/upload"
)

const (
	// stopGrace is how long a stopped lane's uploads may go on. Cutting one off leaves its outcome unknown.
	stopGrace = time.Second
	// crashWindow is how long an engine crash counts against a run.
	crashWindow = 10 * time.Minute
)

// errRestart ends an attempt that has not failed, but must plan again from the stored position.
var errRestart = errors.New("start over")

// A lane works through one partition of a run, under one revision of its job. A change to the job
// stops the lane and starts another.
type lane struct {
	m   *Manager
	job store.Job
	key store.RunKey
	log *slog.Logger

	// cutting ends when no further slice may be started, and sending when those in flight must stop too.
	cutting, sending         context.Context
	stopCutting, stopSending context.CancelFunc
	autoDisabled             atomic.Bool
	backingOff               atomic.Bool
	revision                 atomic.Int64            // the newest that delivers as job does
	growth                   atomic.Pointer[float64] // the last batch's output in memory, over the size of its records
	wake                     chan struct{}
	done                     chan struct{}

	// What follows belongs to the lane's goroutine.
	failures    int // attempts in a row that committed nothing
	backoff     upload.Backoff
	damaged     damage
	dest        destination.Destination
	transformer *output.Output // for the lane's revision; compiled on first use
	isolated    *engine.Supervisor
	crashes     []time.Time
}

func newLane(m *Manager, job store.Job, key store.RunKey) *lane {
	l := &lane{
		m: m, job: job, key: key,
		log:     m.log.With("job", job.ID, "run", key.ID, "partition", key.Partition),
		wake:    make(chan struct{}, 1),
		done:    make(chan struct{}),
		backoff: upload.Backoff{Max: m.cfg.MaxRetryDelay},
	}
	l.sending, l.stopSending = context.WithCancel(m.alive)
	l.cutting, l.stopCutting = context.WithCancel(l.sending)
	l.autoDisabled.Store(job.State == store.JobAutoDisabled)
	l.revision.Store(job.Revision)
	return l
}

func (l *lane) stop() {
	if !l.stopped() {
		l.stopCutting()
		time.AfterFunc(stopGrace, l.stopSending)
	}
}

func (l *lane) stopped() bool { return l.cutting.Err() != nil }

func (l *lane) setState(state store.JobState) {
	if disabled := state == store.JobAutoDisabled; l.autoDisabled.Swap(disabled) && !disabled {
		signal(l.wake)
	}
}

// run makes attempts until the lane is stopped or drained, or its run is over.
func (l *lane) run() {
	defer func() {
		l.stopSending()
		l.dropTransformer()
		if l.isolated != nil {
			l.m.engines.release(l.isolated)
		}
	}()
	for !l.stopped() {
		a := newAttempt(l)
		err := a.run()
		if a.advanced.Load() {
			l.failures = 0
			l.backoff.Reset()
		}
		if l.keepsCrashing() {
			l.isolate()
		}
		switch {
		case err == nil || l.stopped():
			return
		case errors.Is(err, errRestart):
			continue
		case l.overtaken(err):
			if sleep(l.cutting, yieldTime, nil); l.m.working.Err() != nil {
				return
			}
			continue
		case errors.Is(err, transform.ErrColumnsChanged):
			l.dropTransformer()
		}
		l.failures++
		l.dest = nil // opened anew, since a folder's links may be what gets mended
		wait := l.fail(err)
		ctx, cancel := either(l.cutting, l.m.working)
		l.backingOff.Store(true)
		sleep(ctx, wait, l.wake)
		l.backingOff.Store(false)
		cancel()
		if l.m.working.Err() != nil {
			return
		}
	}
}

// fail shows an error on the job, disables the job if it has failed for too long, and returns how long to wait.
func (l *lane) fail(cause error) time.Duration {
	wait := l.backoff.Next(cause)
	since, err := l.m.store.ReportFailure(l.key, cause.Error())
	if err == nil && l.key.ID == store.LiveRun && !l.autoDisabled.Load() && time.Since(since) >= l.m.cfg.DisableAfter {
		err = l.disable()
	}
	if !errors.Is(err, store.ErrNotFound) {
		l.m.report("record a job's failure", err)
	}
	if l.autoDisabled.Load() {
		wait = l.m.cfg.ProbeEvery
	}
	l.log.Warn("delivery failed; nothing is dropped", "error", cause, "retry_in", wait.Round(time.Millisecond))
	return wait
}

func (l *lane) disable() error {
	// An operator who enables the job again gives it the whole time anew.
	job, err := l.m.store.Job(l.cutting, l.job.ID)
	if err != nil || time.Since(job.StateSince) < l.m.cfg.DisableAfter {
		return err
	}
	return l.swapState(store.JobEnabled, store.JobAutoDisabled)
}

// recovered is called after each commit of records, from any goroutine.
func (l *lane) recovered() {
	if l.key.ID == store.LiveRun && l.autoDisabled.Load() {
		l.m.report("enable a job again", l.swapState(store.JobAutoDisabled, store.JobEnabled))
	}
}

func (l *lane) swapState(from, to store.JobState) error {
	swapped, err := l.m.store.SwapJobState(l.m.alive, l.job.ID, from, to)
	if err != nil {
		return err
	}
	if swapped {
		l.log.Warn("the job's state changed by itself; it keeps its position", "state", to)
	}
	return l.m.Refresh(l.m.alive, l.job.ID)
}

// transformerFor returns the transformer of a revision, and what to call when done with it.
func (l *lane) transformerFor(ctx context.Context, job store.Job) (t *output.Output, done func(), err error) {
	on := cmp.Or(l.isolated, l.m.cfg.Engine)
	if !deliversAlike(job, l.job) {
		// An object that may exist must be made in the same encoding, or its name would differ.
		then, err := conf.Parse(job.DestinationConf, l.m.cfg.Destinations)
		if err != nil {
			return nil, nil, fmt.Errorf("destination_conf: %w", err)
		}
		if t, err = l.m.compile(ctx, job, on, then.Info()); err != nil {
			return nil, nil, err
		}
		return t, t.Close, nil
	}
	if l.transformer == nil {
		l.transformer, err = l.m.compile(ctx, job, on, l.dest.Info())
	}
	return l.transformer, func() {}, err
}

func (l *lane) dropTransformer() {
	if l.transformer != nil {
		l.transformer.Close()
		l.transformer = nil
	}
}

func (l *lane) noteCrashes(n int64) {
	for range n {
		l.crashes = append(l.crashes, time.Now())
	}
	l.crashes = l.crashes[max(0, len(l.crashes)-crashesToIsolate):]
}

// keepsCrashing reports whether the run should leave the shared engine.
func (l *lane) keepsCrashing() bool {
	return l.isolated == nil && l.m.cfg.NewEngine != nil &&
		len(l.crashes) == crashesToIsolate && time.Since(l.crashes[0]) < crashWindow
}

func (l *lane) isolate() {
	l.dropTransformer()
	l.isolated = l.m.engines.take()
	l.log.Warn("the job keeps crashing the engine, and moves to one of its own")
}

func (l *lane) interval() time.Duration {
	return cmp.Or(time.Duration(l.job.MaxUploadIntervalSeconds)*time.Second, DefaultInterval)
}
