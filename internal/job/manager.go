// Package job runs jobs: it cuts the log into slices, transforms and uploads them, and commits them
// to the store in order. docs/delivery.md has the guarantees.
//
// Each partition of a run has a lane, which makes attempts. An attempt takes passes over the input:
// frames chosen by their headers, and transformed in batches under one clock and seed. The batches'
// output is compressed into chunks, and chunks are packed into slices up to the size of an upload.
package job

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"reflect"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/deliver-logs/deliver/internal/bucket"
	"github.com/deliver-logs/deliver/internal/dataset"
	"github.com/deliver-logs/deliver/internal/destination/conf"
	"github.com/deliver-logs/deliver/internal/engine"
	"github.com/deliver-logs/deliver/internal/store"
	"github.com/deliver-logs/deliver/internal/stream"
	"github.com/deliver-logs/deliver/internal/upload"
)

// The values that a zero Config has.
const (
	DefaultMemoryBudget  = 192 << 20
	DefaultMaxHeldBytes  = 1 << 30
	DefaultDisableAfter  = 24 * time.Hour
	DefaultProbeEvery    = 15 * time.Minute
	DefaultMaxRetryDelay = 30 * time.Second
)

// DefaultInterval is max_upload_interval_seconds for a job that does not set it.
const DefaultInterval = 30 * time.Second

// Config is what a Manager works with. Limits that are zero take their defaults.
type Config struct {
	Store        *store.Store
	Logs         func(dataset string) (stream.Log, error)
	Datasets     *dataset.Catalog
	Held         bucket.Bucket
	Uploader     *upload.Uploader
	Destinations conf.Options

	// Owns is set if processes share the store, and says whether this one is to run a partition.
	// Call Reassign when its answers change.
	Owns func(dataset string, partition int32) bool

	// Engine runs the jobs' SQL. NewEngine makes another, for a job that keeps crashing it.
	Engine    *engine.Supervisor
	NewEngine func() *engine.Supervisor

	// MemoryBudget is shared by all jobs, for batches being transformed and output being uploaded.
	MemoryBudget int64
	// MaxHeldBytes is each job's room for held records, uncompressed. A job stops when it is full.
	MaxHeldBytes int64
	// MaxHeldAge, unless zero, is how long a record may be held before it is discarded.
	MaxHeldAge time.Duration
	// HistoryRetention is how long receipts and health are kept.
	HistoryRetention time.Duration
	// DisableAfter is how long a job may fail before it is disabled, and tried only once each ProbeEvery.
	DisableAfter, ProbeEvery time.Duration
	// MaxRetryDelay is where the wait between attempts stops growing.
	MaxRetryDelay time.Duration

	Logger     *slog.Logger
	Registerer prometheus.Registerer
}

// A Manager runs the jobs of a store. It is safe for concurrent use.
type Manager struct {
	cfg       Config
	store     *store.Store
	log       *slog.Logger
	resources *resources
	engines   *engines
	observer  *observer

	// alive ends when work must stop at once, and working earlier, when a drain begins.
	alive, working context.Context
	abort, drain   context.CancelFunc
	running        sync.WaitGroup
	sweepSoon      chan struct{}

	// reloading makes reloads take turns, so that none applies what is older than the last one's.
	reloading  sync.Mutex
	generation int64
	stale      atomic.Bool // the next reload is due whatever the generation
	reloadSoon chan struct{}

	mu     sync.Mutex
	lanes  map[int64]map[store.RunKey]*lane // by job
	paused map[int64]pause
}

// New returns a Manager that runs nothing until Start, and registers its metrics.
func New(cfg Config) *Manager {
	cfg.MemoryBudget = cmp.Or(cfg.MemoryBudget, DefaultMemoryBudget)
	cfg.MaxHeldBytes = cmp.Or(cfg.MaxHeldBytes, DefaultMaxHeldBytes)
	cfg.HistoryRetention = cmp.Or(cfg.HistoryRetention, KeepHistory)
	cfg.DisableAfter = cmp.Or(cfg.DisableAfter, DefaultDisableAfter)
	cfg.ProbeEvery = cmp.Or(cfg.ProbeEvery, DefaultProbeEvery)
	cfg.MaxRetryDelay = cmp.Or(cfg.MaxRetryDelay, DefaultMaxRetryDelay)
	m := &Manager{
		cfg:        cfg,
		store:      cfg.Store,
		log:        cmp.Or(cfg.Logger, slog.New(slog.DiscardHandler)),
		resources:  newResources(cfg.MemoryBudget),
		engines:    &engines{start: cfg.NewEngine, users: map[*engine.Supervisor]int{}},
		sweepSoon:  make(chan struct{}, 1),
		reloadSoon: make(chan struct{}, 1),
		lanes:      map[int64]map[store.RunKey]*lane{},
		paused:     map[int64]pause{},
	}
	m.observer = newObserver(m)
	m.alive, m.abort = context.WithCancel(context.Background())
	m.working, m.drain = context.WithCancel(m.alive)
	return m
}

// Start sets the jobs going and returns. A job that cannot start is logged and tried again.
func (m *Manager) Start(ctx context.Context) error {
	if err := m.store.Ping(ctx); err != nil {
		return fmt.Errorf("start jobs: %w", err)
	}
	m.report("load jobs", m.Reload(ctx))
	m.running.Go(m.watchStore)
	m.running.Go(m.keepHouse)
	return nil
}

// Close sends what only waits for its interval, and lets uploads finish until ctx ends.
// Whatever is left is taken up by the next start.
func (m *Manager) Close(ctx context.Context) error {
	m.mu.Lock()
	m.drain()
	m.mu.Unlock()
	defer m.abort()
	defer context.AfterFunc(ctx, m.abort)()
	m.running.Wait()
	return m.observer.flush()
}

// Needs lists what a dataset's log must keep. It suits stream.Config.Needs.
func (m *Manager) Needs(ctx context.Context, dataset string) ([]stream.Need, error) {
	claims, err := m.store.Claims(ctx, dataset)
	needs := make([]stream.Need, len(claims))
	for i, claim := range claims {
		needs[i] = stream.Need{Job: fmt.Sprintf("job %d", claim.JobID), Zone: claim.Zone, Offset: claim.Offset}
		if claim.Run != store.LiveRun {
			needs[i].Job += fmt.Sprintf(" (replay %d)", claim.Run)
		}
	}
	return needs, err
}

// Refresh applies a change to one job, or its deletion. Once it returns, an enabled job has its
// position, and no further slice is cut under the job's old settings.
func (m *Manager) Refresh(ctx context.Context, jobID int64) error {
	m.reloading.Lock()
	defer m.reloading.Unlock()
	job, err := m.store.Job(ctx, jobID)
	if errors.Is(err, store.ErrNotFound) {
		m.forget(jobID)
		return nil
	} else if err != nil {
		return err
	}
	runs, err := m.store.Runs(ctx, jobID)
	if err != nil {
		return err
	}
	return m.apply(ctx, job, runs)
}

// Reload is Refresh for every job.
func (m *Manager) Reload(ctx context.Context) error {
	m.reloading.Lock()
	defer m.reloading.Unlock()
	if m.stale.Swap(false) {
		m.generation = 0
	}
	generation, err := m.store.Generation(ctx)
	if err != nil || generation == m.generation {
		return err
	}
	jobs, err := m.store.Jobs(ctx)
	if err != nil {
		return err
	}
	runs, err := m.activeRuns(ctx)
	if err != nil {
		return err
	}
	gone := m.jobsWithLanes()
	var failures []error
	for _, job := range jobs {
		delete(gone, job.ID)
		failures = append(failures, m.apply(ctx, job, runs[job.ID]))
	}
	for jobID := range gone {
		m.forget(jobID)
	}
	if err := errors.Join(failures...); err != nil {
		return err
	}
	m.generation = generation
	return nil
}

func (m *Manager) activeRuns(ctx context.Context) (map[int64][]store.Run, error) {
	runs, err := m.store.ActiveRuns(ctx)
	byJob := map[int64][]store.Run{}
	for _, run := range runs {
		byJob[run.JobID] = append(byJob[run.JobID], run)
	}
	return byJob, err
}

func (m *Manager) jobsWithLanes() map[int64]bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	jobs := make(map[int64]bool, len(m.lanes))
	for jobID := range m.lanes {
		jobs[jobID] = true
	}
	return jobs
}

// apply gives a job the lanes that its state and its runs call for.
func (m *Manager) apply(ctx context.Context, job store.Job, runs []store.Run) error {
	active := map[store.RunKey]bool{}
	for _, run := range runs {
		if run.FinishedAt.IsZero() {
			active[run.RunKey] = true
		}
	}
	var err error
	if !job.FirstEnabledAt.IsZero() {
		if err = m.startLiveRun(ctx, job, active); err != nil {
			err = fmt.Errorf("start job %d: %w", job.ID, err)
		}
	}
	if job.State == store.JobDisabled {
		clear(active)
	}
	if m.shared() {
		maps.DeleteFunc(active, func(key store.RunKey, _ bool) bool { return !m.cfg.Owns(job.Dataset, key.Partition) })
		m.wakeMended(runs)
	}
	m.setLanes(job, active)
	return err
}

// startLiveRun gives the job a position in each partition that lacks one, and adds it to active.
func (m *Manager) startLiveRun(ctx context.Context, job store.Job, active map[store.RunKey]bool) error {
	log, err := m.cfg.Logs(job.Dataset)
	if err != nil {
		return err
	}
	for partition := range int32(log.Partitions()) {
		key := store.RunKey{JobID: job.ID, ID: store.LiveRun, Partition: partition}
		if active[key] {
			continue
		}
		// By time and not from the head, so that a crash after the job was enabled skips nothing.
		at, err := log.Seek(ctx, partition, job.Zone, job.FirstEnabledAt)
		if err != nil {
			return err
		}
		if err := m.store.StartLiveRun(job.ID, log.ID(), at); err != nil {
			return err
		}
		active[key] = true
	}
	return nil
}

func (m *Manager) setLanes(job store.Job, wanted map[store.RunKey]bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	lanes := m.lanes[job.ID]
	if lanes == nil {
		lanes = map[store.RunKey]*lane{}
		m.lanes[job.ID] = lanes
		m.observer.track(job.ID)
	}
	for key, l := range lanes {
		if !wanted[key] || !deliversAlike(l.job, job) {
			l.stop()
		}
	}
	for key := range wanted {
		switch previous := lanes[key]; {
		case previous != nil && !previous.stopped():
			previous.setState(job.State)
			previous.revision.Store(job.Revision)
		case m.working.Err() == nil && !m.paused[job.ID].covers(key):
			lanes[key] = m.startLane(job, key, previous)
		}
	}
}

// deliversAlike reports whether two revisions differ by no more than the job's name.
func deliversAlike(a, b store.Job) bool {
	a.Name = b.Name
	return a.Revision == b.Revision || a.VersionID == b.VersionID && a.DatasetVersion == b.DatasetVersion && reflect.DeepEqual(a.JobSettings, b.JobSettings)
}

func (m *Manager) startLane(job store.Job, key store.RunKey, previous *lane) *lane {
	l := newLane(m, job, key)
	m.running.Go(func() {
		defer close(l.done)
		if previous != nil {
			<-previous.done
		}
		l.run()
		m.mu.Lock()
		defer m.mu.Unlock()
		if lanes := m.lanes[job.ID]; lanes[key] == l {
			delete(lanes, key)
		}
	})
	return l
}

// forget stops a deleted job.
func (m *Manager) forget(jobID int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, l := range m.lanes[jobID] {
		l.stop()
	}
	delete(m.lanes, jobID)
	m.observer.forget(jobID)
	signal(m.sweepSoon)
}

// A pause keeps some of a job's runs from having lanes, while an operator changes them.
type pause struct {
	match func(store.RunKey) bool
	over  chan struct{}
}

func (p pause) covers(key store.RunKey) bool { return p.match != nil && p.match(key) }

// whilePaused calls change while nothing of the matching runs is in flight.
func (m *Manager) whilePaused(ctx context.Context, jobID int64, match func(store.RunKey) bool, change func() error) (err error) {
	m.mu.Lock()
	for m.paused[jobID].over != nil {
		over := m.paused[jobID].over
		m.mu.Unlock()
		if err := receive(ctx, over); err != nil {
			return err
		}
		m.mu.Lock()
	}
	p := pause{match: match, over: make(chan struct{})}
	m.paused[jobID] = p
	var stopping []*lane
	for key, l := range m.lanes[jobID] {
		if match(key) {
			l.stop()
			stopping = append(stopping, l)
		}
	}
	m.mu.Unlock()

	defer func() {
		m.mu.Lock()
		delete(m.paused, jobID)
		close(p.over)
		m.mu.Unlock()
		err = errors.Join(err, m.resume(jobID))
	}()
	for _, l := range stopping {
		if err := receive(ctx, l.done); err != nil {
			return err
		}
	}
	if m.shared() {
		return m.whileOthersPause(ctx, jobID, change)
	}
	return change()
}

// resume restarts a job's lanes, and cuts short any wait to retry.
func (m *Manager) resume(jobID int64) error {
	err := m.Refresh(m.alive, jobID)
	if err != nil {
		m.stale.Store(true) // so that the next poll tries again
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, l := range m.lanes[jobID] {
		signal(l.wake)
	}
	return err
}
