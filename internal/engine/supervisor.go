// Package engine runs the SQL sidecar and talks to it over Arrow Flight.
package engine

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/deliver-logs/deliver/internal/engine/launch"
)

// The limits that a zero Config has.
const (
	DefaultMemoryLimit  = 1 << 30
	DefaultTimeout      = 5 * time.Second
	DefaultStartTimeout = 10 * time.Second
)

// The first restart is at once. The wait before each further one doubles, until an engine stays up.
const (
	firstRestartDelay = 10 * time.Millisecond
	maxRestartDelay   = 2 * time.Second
	stableUptime      = time.Second
)

var errClosed = errors.New("the engine has been shut down")

// Config says which engine to run, and within what limits.
type Config struct {
	// Path is the binary to run as a child. It is ignored if Host is set.
	Path string
	// Host is the socket of an engine-host, which starts the engines instead.
	Host string
	// SHA256, if set, is the binary's checksum in hex.
	SHA256       string
	MemoryLimit  int64         // bytes
	Timeout      time.Duration // for each request
	StartTimeout time.Duration // for the handshake
	Keys         Keys          // nil for those in the environment
	Logger       *slog.Logger
	// OnRestart is for NewSupervisor. A fleet's supervisors each have their own.
	OnRestart func()
}

// Find returns the engine's path: the one given, else beside this program, else on PATH.
func Find(given string) (string, error) {
	path, err := launch.Find(given)
	if err != nil && given != "" {
		return "", fmt.Errorf("--engine: %w", err)
	}
	return path, err
}

// A Supervisor keeps one engine process, starting it on first use and again after it ends.
type Supervisor struct {
	fleet     *Fleet
	purpose   string
	onRestart func()
	staged    *build // the binary on trial, if this supervisor runs that instead of the fleet's
	ownsFleet bool
	current   atomic.Pointer[process]

	starting  chan struct{} // a lock that a waiter can give up on; it guards what follows
	closed    bool
	delay     time.Duration
	notBefore time.Time
}

// NewSupervisor returns a supervisor with a fleet of its own. It starts nothing yet.
func NewSupervisor(config Config) *Supervisor {
	s := NewFleet(config).NewSupervisor("", config.OnRestart)
	s.ownsFleet = true
	return s
}

// Ready starts the engine if it is not running.
func (s *Supervisor) Ready(ctx context.Context) error {
	p, err := s.acquire(ctx)
	if err == nil {
		p.release()
	}
	return err
}

// PID returns the running engine's process id, in the container that it runs in, or 0.
func (s *Supervisor) PID() int {
	if p := s.running(); p != nil {
		return p.launched.Started().PID
	}
	return 0
}

func (s *Supervisor) running() *process {
	if p := s.current.Load(); p != nil && !p.hasExited() {
		return p
	}
	return nil
}

// Close stops the engine and waits for it.
func (s *Supervisor) Close() {
	s.starting <- struct{}{}
	defer func() { <-s.starting }()
	s.closed = true
	if p := s.current.Swap(nil); p != nil {
		if s.ownsFleet {
			p.kill() // a command is about to end, and an engine has nothing to save
		}
		p.stop()
	}
	s.fleet.forget(s)
	if s.ownsFleet {
		s.fleet.Close()
	}
}

// acquire returns the engine, which a swap leaves running until it is released.
func (s *Supervisor) acquire(ctx context.Context) (*process, error) {
	for {
		if p, err := s.process(ctx); err != nil || p.calls.TryRLock() {
			return p, err
		}
	}
}

// start starts an engine that no other caller will get.
func (s *Supervisor) start() (*process, error) { return s.fleet.start(s.staged) }

// moveTo retires the engine, unless it runs that binary already. The next engine is
// successor; if that is nil, one is started on demand.
func (s *Supervisor) moveTo(binary string, successor *process) {
	s.starting <- struct{}{}
	retired := successor
	if p := s.current.Load(); !s.closed && (p == nil || p.binary() != binary) {
		retired = s.current.Swap(successor)
		s.delay, s.notBefore = 0, time.Time{}
	}
	<-s.starting
	if retired != nil {
		retired.drain()
	}
}

func (s *Supervisor) process(ctx context.Context) (*process, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if p := s.running(); p != nil {
		return p, nil
	}
	select {
	case s.starting <- struct{}{}:
		defer func() { <-s.starting }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if s.closed {
		return nil, errClosed
	}
	if p := s.current.Load(); p != nil {
		if !p.hasExited() {
			return p, nil
		}
		s.noteExit(p)
	}

	select {
	case <-time.After(time.Until(s.notBefore)):
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	p, err := s.start()
	if err != nil {
		s.backOff()
		return nil, err
	}
	s.current.Store(p)
	return p, nil
}

func (s *Supervisor) noteExit(p *process) {
	s.current.Store(nil)
	p.stop()
	s.fleet.config.Logger.Warn("restarting the engine", "engine", s.purpose, "reason", p.crash().Error())
	if s.onRestart != nil {
		s.onRestart()
	}
	if time.Since(p.started) > stableUptime {
		s.delay = 0
	}
	s.backOff()
}

func (s *Supervisor) backOff() {
	s.notBefore = time.Now().Add(s.delay/2 + rand.N(s.delay/2+1))
	s.delay = min(max(2*s.delay, firstRestartDelay), maxRestartDelay)
}
