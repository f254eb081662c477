package stream

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/prometheus/client_golang/prometheus"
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
	// Reserve is the free disk space that the logs leave to the store. Default 1 GiB.
	Reserve int64
	// Needs lists the claims on a dataset's log: for each enabled or
	// automatically disabled job, and each replay, its committed offset. It is
	// called only when something could be deleted, with no lock held that a
	// reader takes. While it fails, nothing is deleted.
	Needs func(ctx context.Context, dataset string) ([]Need, error)

	Logger     *slog.Logger
	Registerer prometheus.Registerer
}

// Folder holds the logs of one data folder.
type Folder struct{}

// DiskLog is a Log in local files. It has one partition.
type DiskLog struct{ Log }

// Open locks the data folder, so call it before opening anything else there,
// and recovers the logs in it. Nothing is deleted until Run is called.
func Open(cfg Config) (*Folder, error) { return nil, errors.ErrUnsupported }

// Log returns a dataset's log, creating it on first use.
func (f *Folder) Log(dataset string) (*DiskLog, error) { return nil, errors.ErrUnsupported }

// Run applies retention and recovers stopped logs until ctx ends. Start it
// once Config.Needs can answer.
func (f *Folder) Run(ctx context.Context) {}

// Ready returns an error while a log is stopped by a failed sync.
func (f *Folder) Ready() error { return errors.ErrUnsupported }

// Close closes the logs and unlocks the folder.
func (f *Folder) Close() error { return errors.ErrUnsupported }
