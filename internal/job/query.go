package job

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/deliver-logs/deliver/internal/destination"
	"github.com/deliver-logs/deliver/internal/engine"
	"github.com/deliver-logs/deliver/internal/output"
	"github.com/deliver-logs/deliver/internal/store"
	"github.com/deliver-logs/deliver/internal/transform"
)

const (
	// crashesToIsolate is how many engine crashes a run may meet, in crashWindow, before it gets its own engine.
	crashesToIsolate = 3
	// maxIsolated bounds the extra engine processes. Past it, isolated runs share them.
	maxIsolated = 4
)

// compile prepares what a revision of a job does to its records, for a destination.
func (m *Manager) compile(ctx context.Context, job store.Job, on *engine.Supervisor, to destination.Info) (*output.Output, error) {
	endTurn, err := m.resources.planning.take(ctx, 0)
	if err != nil {
		return nil, err
	}
	defer endTurn()
	datasets, err := m.store.DatasetsOf(ctx, job, m.cfg.Datasets)
	if err != nil {
		return nil, err
	}
	ds, err := datasets.Lookup(job.Dataset)
	if err != nil {
		return nil, err
	}
	query := transform.Config{Engine: on, Datasets: datasets, Label: fmt.Sprint("job ", job.ID)}
	if job.TransformerID != 0 || job.VersionID != 0 {
		// No SQL would mean no transformer, and raw records.
		if query.SQL, err = m.store.SQL(ctx, job.VersionID); err != nil || query.SQL == "" {
			return nil, fmt.Errorf("load the transformer's SQL: %w", cmp.Or(err, store.ErrNotFound))
		}
	}
	out, err := output.Compile(ctx, output.Job{
		Query: query, Dataset: ds, Destination: to,
		Filter: job.Filter, Options: job.OutputOptions, LogpullOptions: job.LogpullOptions, MaxUploadBytes: job.MaxUploadBytes,
		Protect: job.Protect, Accept: job.Accept,
	})
	if invalid, ok := errors.AsType[*engine.SQLError](err); ok && len(invalid.Diagnostics) > 0 {
		// The whole error quotes a line of the SQL, which may have a salt in it.
		return nil, fmt.Errorf("the job's SQL is no longer valid: %s", invalid.Diagnostics[0].Message)
	} else if err != nil {
		return nil, fmt.Errorf("prepare the job's output: %w", err)
	}
	if name := out.Dataset().Name; name != ds.Name {
		out.Close()
		return nil, &store.DatasetMismatchError{JobDataset: ds.Name, TransformerDataset: name}
	}
	return out, nil
}

// engines are the extra engine processes, each kept while a run uses it.
type engines struct {
	start func() *engine.Supervisor

	mu    sync.Mutex
	users map[*engine.Supervisor]int
}

func (e *engines) take() *engine.Supervisor {
	e.mu.Lock()
	defer e.mu.Unlock()
	var chosen *engine.Supervisor
	if len(e.users) < maxIsolated {
		chosen = e.start()
	} else {
		for candidate, users := range e.users {
			if chosen == nil || users < e.users[chosen] {
				chosen = candidate
			}
		}
	}
	e.users[chosen]++
	return chosen
}

func (e *engines) release(s *engine.Supervisor) {
	e.mu.Lock()
	e.users[s]--
	unused := e.users[s] == 0
	if unused {
		delete(e.users, s)
	}
	e.mu.Unlock()
	if unused {
		s.Close()
	}
}

func (e *engines) count() int {
	e.mu.Lock()
	defer e.mu.Unlock()
	return len(e.users)
}
