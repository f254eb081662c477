package job

import (
	"context"

	"github.com/deliver-logs/deliver/internal/destination/conf"
	"github.com/deliver-logs/deliver/internal/engine"
	"github.com/deliver-logs/deliver/internal/store"
	"github.com/deliver-logs/deliver/internal/transform"
)

// Compile returns the transformer that a job's runs would use, on an engine of the caller's, who closes it.
func (m *Manager) Compile(ctx context.Context, job store.Job, on *engine.Supervisor) (*transform.Transformer, error) {
	dest, err := conf.Parse(job.DestinationConf, m.cfg.Destinations)
	if err != nil {
		return nil, err
	}
	out, err := m.compile(ctx, job, on, dest.Info())
	if err != nil {
		return nil, err
	}
	return out.Transformer, nil
}
