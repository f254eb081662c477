// Package engine runs the SQL sidecar and talks to it over Arrow Flight.
package engine

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"sync/atomic"
	"time"
)

// The limits that a zero Config has.
const (
	DefaultMemoryLimit = 1 << 30
	DefaultTimeout     = 5 * time.Second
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
	Path        string
	MemoryLimit int64         // bytes
	Timeout     time.Duration // for each request
	Logger      *slog.Logger
	OnRestart   func()
}

// A Supervisor keeps one engine process, starting it on first use and again after it ends.
type Supervisor struct {
	config  Config
	current atomic.Pointer[process]

	starting  chan struct{} // a lock that a waiter can give up on; it guards what follows
	closed    bool
	delay     time.Duration
	notBefore time.Time
}

// NewSupervisor starts nothing yet.
func NewSupervisor(config Config) *Supervisor {
	config.MemoryLimit = cmp.Or(config.MemoryLimit, DefaultMemoryLimit)
	config.Timeout = cmp.Or(config.Timeout, DefaultTimeout)
	config.Logger = cmp.Or(config.Logger, slog.New(slog.DiscardHandler))
	return &Supervisor{config: config, starting: make(chan struct{}, 1)}
}

// Ready starts the engine if it is not running.
func (s *Supervisor) Ready(ctx context.Context) error {
	_, err := s.process(ctx)
	return err
}

// PID returns the running engine's process id, or 0.
func (s *Supervisor) PID() int {
	if p := s.current.Load(); p != nil && !p.hasExited() {
		return p.pid()
	}
	return 0
}

// Close stops the engine and waits for it.
func (s *Supervisor) Close() {
	s.starting <- struct{}{}
	defer func() { <-s.starting }()
	s.closed = true
	if p := s.current.Swap(nil); p != nil {
		p.stop()
	}
}

func (s *Supervisor) process(ctx context.Context) (*process, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if p := s.current.Load(); p != nil && !p.hasExited() {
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
	p, err := startProcess(s.config)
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
	s.config.Logger.Warn("restarting the engine", "reason", p.crash().Error())
	if s.config.OnRestart != nil {
		s.config.OnRestart()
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
