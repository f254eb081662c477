// Package swap changes a running server's engine, once the new one has been proved on its jobs.
package swap

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/deliver-logs/deliver/internal/engine"
	"github.com/deliver-logs/deliver/internal/store"
	"github.com/deliver-logs/deliver/internal/transform"
)

// ErrRefused wraps the reason why the old engine stays.
var ErrRefused = errors.New("the swap was refused, and the old engine stays")

// Config is what a Service works on. Every field is required.
type Config struct {
	Fleet *engine.Fleet
	Jobs  func(context.Context) ([]store.Job, error)
	// Compile prepares what a job does to its records, as its runs would.
	Compile    func(context.Context, store.Job, *engine.Supervisor) (*transform.Transformer, error)
	Logger     *slog.Logger
	Registerer prometheus.Registerer
}

// A Service swaps engines and reports on them. It is safe for concurrent use.
type Service struct {
	config           Config
	last             atomic.Pointer[Attempt]
	swapped, refused prometheus.Counter
}

// An Attempt is how a swap went.
type Attempt struct {
	At      time.Time `json:"at"`
	Refusal string    `json:"refusal,omitempty" doc:"Why the old engine stayed"`
	Proofs  []Proof   `json:"proofs,omitempty"`
}

// Status is the engines, and the last swap since the server started.
type Status struct {
	engine.FleetStatus
	LastSwap *Attempt `json:"last_swap,omitempty"`
}

// New registers the service's metrics.
func New(config Config) *Service {
	swaps := promauto.With(config.Registerer).NewCounterVec(prometheus.CounterOpts{
		Name: "deliver_engine_swaps_total", Help: "Attempts to change the engine's binary, by outcome.",
	}, []string{"outcome"})
	return &Service{config: config, swapped: swaps.WithLabelValues("swapped"), refused: swaps.WithLabelValues("refused")}
}

// Status describes the engines.
func (s *Service) Status(ctx context.Context) Status {
	return Status{s.config.Fleet.Status(ctx), s.last.Load()}
}

// Swap moves to the file that is now at the engine's path. A checksum, if given, replaces the one in force.
// Every error is an ErrRefused.
func (s *Service) Swap(ctx context.Context, sha256 string) (Attempt, error) {
	var attempt Attempt
	err := s.config.Fleet.Swap(ctx, sha256, func(trial engine.Trial) (err error) {
		attempt.Proofs, err = s.prove(ctx, trial)
		return err
	})
	attempt.At = time.Now().UTC().Truncate(time.Second)
	if err != nil {
		attempt.Refusal = err.Error()
		s.refused.Inc()
		s.config.Logger.Error(ErrRefused.Error(), "reason", err)
		err = fmt.Errorf("%w: %w", ErrRefused, err)
	} else {
		s.swapped.Inc()
		s.config.Logger.Info("swapped engines", "jobs_tried", len(attempt.Proofs))
	}
	s.last.Store(&attempt)
	return attempt, err
}
