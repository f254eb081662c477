package stream

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

// Defaults of Config.
const (
	DefaultRetention = 72 * time.Hour
	DefaultReserve   = 1 << 30
)

const (
	logsDir  = "log"
	spoolDir = "spool"

	maxSegmentSize = 64 << 20
	// Space is freed a segment at a time, so a small log has small segments.
	segmentsPerLimit = 16
	upkeepInterval   = time.Second
)

// Config configures a Folder. Zero values are defaults.
type Config struct {
	// Dir is the data folder. Open creates and locks it, and keeps the logs
	// under Dir/log.
	Dir string
	// Retention is the age at which records that no job needs go. Default 72 h.
	Retention time.Duration
	// MaxBytes bounds all logs together, on disk. By default only the disk does.
	MaxBytes int64
	// Reserve is the free disk space that the logs leave to the store. The
	// default is 1 GiB, or a tenth of a disk under 10 GiB.
	Reserve int64
	// Needs lists the claims on a dataset's log: for each enabled or
	// automatically disabled job, and each replay, its committed offset. It is
	// called every few seconds and before a deletion, with no lock held that a
	// reader takes. While it fails, nothing is deleted.
	Needs func(ctx context.Context, dataset string) ([]Need, error)

	Logger     *slog.Logger
	Registerer prometheus.Registerer
}

// Folder holds the logs of one data folder, which share its space.
type Folder struct {
	cfg         Config
	disk        disk
	now         func() time.Time
	segmentSize int64
	lock        io.Closer
	metrics     *metrics
	closed      chan struct{}
	spools      atomic.Int64

	// logs is replaced, under openMu, and never changed in place.
	logs   atomic.Pointer[map[string]*DiskLog]
	openMu sync.Mutex

	used    atomic.Int64 // the size of all segments
	hadRoom atomic.Bool  // whether the last write found room
	spaceMu sync.Mutex
	claimed room // promised to writes in progress

	// deleteMu is held to delete segments, and guards the fields below.
	deleteMu sync.Mutex
	running  bool
	refusal  refusal
	forecast forecast
}

// Open locks the data folder, so call it before opening anything else there,
// and recovers the logs in it. Nothing is deleted until Run is called.
func Open(cfg Config) (*Folder, error) { return open(cfg, osDisk{}, time.Now) }

func open(cfg Config, d disk, now func() time.Time) (*Folder, error) {
	if cfg.Retention < 0 || cfg.MaxBytes < 0 || cfg.Reserve < 0 {
		return nil, errors.New("the log's retention, size and reserve cannot be negative")
	}
	cfg.Dir = filepath.Clean(cfg.Dir)
	cfg.Retention = cmp.Or(cfg.Retention, DefaultRetention)
	cfg.Logger = cmp.Or(cfg.Logger, slog.New(slog.DiscardHandler))
	f := &Folder{cfg: cfg, disk: d, now: now, closed: make(chan struct{}), metrics: newMetrics()}
	f.logs.Store(&map[string]*DiskLog{})

	err := makeDir(d, cfg.Dir)
	if err == nil {
		f.lock, err = lockDir(cfg.Dir)
	}
	if err != nil {
		return nil, fmt.Errorf("open the data folder %s: %w", cfg.Dir, err)
	}
	if err := f.load(); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}

func (f *Folder) load() error {
	_, total, err := f.disk.Space(f.cfg.Dir)
	if err != nil {
		return err
	}
	f.cfg.Reserve = cmp.Or(f.cfg.Reserve, min(DefaultReserve, total/10))
	f.segmentSize = min(maxSegmentSize, cmp.Or(f.cfg.MaxBytes, total)/segmentsPerLimit)

	logs, spools := filepath.Join(f.cfg.Dir, logsDir), filepath.Join(f.cfg.Dir, spoolDir)
	if err := errors.Join(os.RemoveAll(spools), makeDir(f.disk, spools), makeDir(f.disk, logs)); err != nil {
		return err
	}
	entries, err := os.ReadDir(logs)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if entry.IsDir() {
			if _, err := f.Log(entry.Name()); err != nil {
				return err
			}
		}
	}
	if f.cfg.Registerer == nil {
		return nil
	}
	return f.cfg.Registerer.Register(collector{f})
}

// Log returns a dataset's log, creating it on first use.
func (f *Folder) Log(dataset string) (*DiskLog, error) {
	if l := f.all()[dataset]; l != nil {
		return l, nil
	}
	if !filepath.IsLocal(dataset) || filepath.Base(dataset) != dataset || dataset == "." {
		return nil, fmt.Errorf("%q cannot name a dataset's log", dataset)
	}
	f.openMu.Lock()
	defer f.openMu.Unlock()
	if f.isClosed() {
		return nil, ErrClosed
	}
	logs := maps.Clone(f.all())
	if logs[dataset] == nil {
		l, err := f.openLog(dataset)
		if err != nil {
			return nil, err
		}
		logs[dataset] = l
		f.logs.Store(&logs)
	}
	return logs[dataset], nil
}

func (f *Folder) all() map[string]*DiskLog { return *f.logs.Load() }

// Run applies retention and recovers stopped logs until ctx ends or the folder
// is closed. Start it once Config.Needs can answer.
func (f *Folder) Run(ctx context.Context) {
	ticker := time.NewTicker(upkeepInterval)
	defer ticker.Stop()
	for {
		f.upkeep(ctx)
		select {
		case <-ticker.C:
		case <-f.closed:
			return
		case <-ctx.Done():
			return
		}
	}
}

func (f *Folder) upkeep(ctx context.Context) {
	f.deleteMu.Lock()
	defer f.deleteMu.Unlock()
	if f.isClosed() {
		return
	}
	f.running = true
	for _, l := range f.all() {
		if err := errors.Join(l.tidy(), l.expire(ctx)); err != nil && ctx.Err() == nil {
			l.logger.Error("the log's upkeep failed and will be tried again", "error", err)
		}
	}
	// Something else may be filling the disk; a failure shows when a write is refused.
	_ = f.makeRoom(ctx, room{})
	f.updateForecast(ctx)
}

// Ready returns an error while a log is stopped by a failed sync.
func (f *Folder) Ready() error {
	logs := f.all()
	for _, dataset := range slices.Sorted(maps.Keys(logs)) {
		if err := logs[dataset].err(); err != nil {
			return fmt.Errorf("%s: %w", dataset, err)
		}
	}
	return nil
}

// Close closes the logs and unlocks the folder. Later calls do nothing.
func (f *Folder) Close() error {
	f.deleteMu.Lock()
	defer f.deleteMu.Unlock()
	f.openMu.Lock()
	defer f.openMu.Unlock()
	if f.isClosed() {
		return nil
	}
	close(f.closed)
	f.running = false
	var errs []error
	for _, l := range f.all() {
		errs = append(errs, l.close())
	}
	return errors.Join(append(errs, f.lock.Close())...)
}

func (f *Folder) isClosed() bool {
	select {
	case <-f.closed:
		return true
	default:
		return false
	}
}
