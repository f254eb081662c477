// Package upload delivers a job's parts to destinations: it splits what is too large, narrows
// refusals down to rows, and adapts the concurrency of each destination, shared by its jobs.
//
// It waits to retry only briefly, when its own requests crowd each other. For each part a job
// keeps one Progress and one Backoff, and repeats:
//
//	slot, err := uploader.Acquire(ctx, dest, job) // before it spends memory
//	part := ...                                   // transform, the same way if an attempt may have arrived
//	result, err := slot.Send(ctx, part, &progress)
//	slot.Release()
//	// On an error: drop the part, and sleep for backoff.Next(err).
package upload

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/deliver-logs/deliver/internal/destination"
)

// forgetAfter is how long a destination that no job uses keeps what was learnt about it.
const forgetAfter = 2 * time.Hour

// Config configures an Uploader. Zero values are defaults.
type Config struct {
	// MaxConcurrency, if positive, lowers every destination's limit of requests in flight.
	MaxConcurrency int
	Registerer     prometheus.Registerer
	Logger         *slog.Logger
}

// An Uploader serves all the jobs of a process. It is safe for concurrent use and needs no closing.
type Uploader struct {
	maxConcurrency int
	log            *slog.Logger
	metrics        *metrics

	mu       sync.Mutex
	limiters map[string]*limiter // by Info.Identity
	pruned   time.Time
	peers    int
}

// New returns an Uploader, and registers its metrics.
func New(cfg Config) *Uploader {
	u := &Uploader{maxConcurrency: cfg.MaxConcurrency, log: cfg.Logger, limiters: map[string]*limiter{}, peers: 1}
	if u.log == nil {
		u.log = slog.New(slog.DiscardHandler)
	}
	u.metrics = newMetrics(cfg.Registerer, u)
	return u
}

// SetPeers divides every destination's limit among so many processes. Each may always have one request.
func (u *Uploader) SetPeers(n int) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.peers = max(n, 1)
	for _, l := range u.limiters {
		l.share(u.peers)
	}
}

// A Slot is the right to have one request in flight to a destination. It is for one goroutine.
type Slot struct {
	uploader *Uploader
	dest     destination.Destination
	limiter  *limiter
	job      int64
	released bool
}

// Acquire waits until dest has room for another request and any Retry-After has passed. Its only
// error is the context's. The job that holds the fewest slots goes first. Waiting callers are what
// makes the limit grow, so a job that lags should ask for a slot for each part that it could send.
func (u *Uploader) Acquire(ctx context.Context, dest destination.Destination, job int64) (*Slot, error) {
	l := u.limiterFor(dest.Info())
	if err := l.acquire(ctx, job); err != nil {
		return nil, err
	}
	return &Slot{uploader: u, dest: dest, limiter: l, job: job}, nil
}

// Release gives the slot back. Calling it again does nothing.
func (s *Slot) Release() {
	if !s.released {
		s.released = true
		s.limiter.release(s.job)
	}
}

func (u *Uploader) limiterFor(info destination.Info) *limiter {
	u.mu.Lock()
	defer u.mu.Unlock()
	now := time.Now()
	if now.Sub(u.pruned) > forgetAfter {
		u.pruned = now
		for identity, l := range u.limiters {
			if state := l.state(); now.Sub(l.wanted) > forgetAfter && state.inUse+state.waiting == 0 {
				delete(u.limiters, identity)
			}
		}
	}
	l := u.limiters[info.Identity]
	if l == nil {
		most := info.Limits.MaxConcurrency
		if u.maxConcurrency > 0 {
			most = min(most, u.maxConcurrency)
		}
		l = newLimiter(info.Name, most)
		l.share(u.peers)
		u.limiters[info.Identity] = l
	}
	l.wanted = now
	return l
}
