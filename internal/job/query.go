package job

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/deliver-logs/deliver/internal/encode"
	"github.com/deliver-logs/deliver/internal/engine"
	"github.com/deliver-logs/deliver/internal/store"
	"github.com/deliver-logs/deliver/internal/transform"
)

const (
	// crashesToIsolate is how many engine crashes a run may meet, in crashWindow, before it gets its own engine.
	crashesToIsolate = 3
	// maxIsolated bounds the extra engine processes. Past it, isolated runs share them.
	maxIsolated = 4
)

// compile prepares what a revision of a job does to its records. Only a revision with neither
// a transformer nor output options passes them on raw.
func (m *Manager) compile(ctx context.Context, job store.Job, on *engine.Supervisor) (*transform.Transformer, error) {
	ds, err := m.cfg.Datasets.Lookup(job.Dataset)
	if err != nil {
		return nil, err
	}
	hasTransformer := job.TransformerID != 0 || job.VersionID != 0
	if !hasTransformer && job.OutputOptions == nil {
		return transform.Archive(ds), nil
	}
	options := cmp.Or(job.OutputOptions, &store.OutputOptions{})
	config := transform.Config{Engine: on, Datasets: m.cfg.Datasets, SQL: selectFields(ds.Name, options.FieldNames)}
	if config.TimeFormat, err = encode.ParseTimeFormat(cmp.Or(options.TimestampFormat, "unixnano")); err != nil {
		return nil, err
	}
	if hasTransformer {
		if config.SQL, err = m.store.SQL(ctx, job.VersionID); err != nil {
			return nil, fmt.Errorf("load the transformer's SQL: %w", err)
		}
	}
	t, err := transform.Compile(ctx, config)
	if invalid, ok := errors.AsType[*engine.SQLError](err); ok && len(invalid.Diagnostics) > 0 {
		// The whole error quotes a line of the SQL, which may have a salt in it.
		return nil, fmt.Errorf("the job's SQL is no longer valid: %s", invalid.Diagnostics[0].Message)
	} else if err != nil {
		return nil, fmt.Errorf("prepare the job's SQL: %w", err)
	}
	if name := t.Dataset().Name; name != ds.Name {
		t.Close()
		return nil, &store.DatasetMismatchError{JobDataset: ds.Name, TransformerDataset: name}
	}
	return t, nil
}

// selectFields is the query for output_options.field_names. No names means all.
func selectFields(dataset string, names []string) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = quoteName(name)
	}
	return "SELECT " + cmp.Or(strings.Join(quoted, ", "), "*") + " FROM " + quoteName(dataset)
}

func quoteName(name string) string {
	return `"` + strings.ReplaceAll(name, `"`, `""`) + `"`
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
