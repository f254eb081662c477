package server

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/deliver-logs/deliver/internal/engine"
	"github.com/deliver-logs/deliver/internal/swap"
)

const (
	hostPollInterval = 100 * time.Millisecond
	hostWarnInterval = 10 * time.Second
)

// engines is the server's part that runs SQL.
type engines struct {
	fleet    *engine.Fleet
	forJobs  *engine.Supervisor
	swaps    *swap.Service
	restarts *prometheus.CounterVec
	hangUps  chan os.Signal
	// awaited is set until engine-host has started an engine once.
	awaited atomic.Bool
}

// openEngines comes first, since until then a SIGHUP would end the process.
func (s *service) openEngines(ctx context.Context) error {
	e := &s.engines
	e.hangUps = make(chan os.Signal, 1)
	signal.Notify(e.hangUps, syscall.SIGHUP)
	e.restarts = promauto.With(s.metrics).NewCounterVec(prometheus.CounterOpts{
		Name: "deliver_engine_restarts_total", Help: "Engine processes started in place of one that ended.",
	}, []string{"engine"})
	s.Engine.Logger = s.Logger
	e.fleet = engine.NewFleet(s.Engine)
	s.onClose(func() error { e.fleet.Close(); signal.Stop(e.hangUps); return nil })
	e.forJobs = s.sharedEngine("jobs")
	e.awaited.Store(s.Engine.Host != "")
	if s.Engine.Host == "" && s.Engine.SHA256 != "" {
		// A wrong checksum is best found now, and not when the first record comes.
		return e.forJobs.Ready(context.WithoutCancel(ctx))
	}
	return nil
}

// newEngine returns a supervisor, which the caller closes. The purpose labels its logs and metrics.
func (s *service) newEngine(purpose string) *engine.Supervisor {
	return s.engines.fleet.NewSupervisor(purpose, s.engines.restarts.WithLabelValues(purpose).Inc)
}

// sharedEngine returns a supervisor that lasts as long as the service.
func (s *service) sharedEngine(purpose string) *engine.Supervisor {
	supervisor := s.newEngine(purpose)
	s.onClose(func() error { supervisor.Close(); return nil })
	return supervisor
}

// tendEngines waits for engine-host, and swaps on SIGHUP, in the background.
func (s *service) tendEngines(ctx context.Context) {
	e := &s.engines
	e.swaps = swap.New(swap.Config{Fleet: e.fleet, Jobs: s.store.Jobs, Compile: s.jobs.Compile, Logger: s.Logger, Registerer: s.metrics})
	ctx, stop := context.WithCancel(ctx)
	var tending sync.WaitGroup
	s.onClose(func() error { stop(); tending.Wait(); return nil })
	if s.Prepare != nil {
		s.awaitHost(ctx) // the start cannot go on, since it has SQL to check
	}
	tending.Go(func() { s.awaitHost(ctx) })
	tending.Go(func() {
		for {
			select {
			case <-e.hangUps:
				_, _ = e.swaps.Swap(ctx, "") // it logs the outcome
			case <-ctx.Done():
				return
			}
		}
	})
}

func (s *service) awaitHost(ctx context.Context) {
	var warned time.Time
	for e := &s.engines; e.awaited.Load() && ctx.Err() == nil; {
		err := e.forJobs.Ready(ctx)
		if err == nil {
			e.awaited.Store(false)
			return
		}
		if ctx.Err() == nil && time.Since(warned) > hostWarnInterval {
			warned = time.Now()
			s.Logger.Warn("waiting for an engine", "error", err)
		}
		time.Sleep(hostPollInterval)
	}
}

func (e *engines) ready() error {
	if e.awaited.Load() {
		return errors.New("engine-host has not started one yet")
	}
	return nil
}
