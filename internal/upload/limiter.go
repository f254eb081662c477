package upload

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/deliver-logs/deliver/internal/destination"
)

// A limiter shares the slots of one destination among jobs.
type limiter struct {
	name string
	most int // for all processes together
	// wanted is when a job last asked for it. The Uploader's lock guards it.
	wanted time.Time

	mu     sync.Mutex
	window window
	inUse  int
	held   map[int64]int // slots, by job
	// waiting has the jobs that wait, in the order of their turns.
	waiting []*queue
	// No request starts before resumeAt, because of the failure in pause.
	resumeAt time.Time
	pause    destination.Error
}

// A queue is one job's waiting callers. Closing a channel grants a slot.
type queue struct {
	job     int64
	callers []chan struct{}
}

func newLimiter(name string, most int) *limiter {
	return &limiter{name: name, most: most, window: newWindow(most), held: map[int64]int{}}
}

func (l *limiter) share(peers int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.window.most = max(l.most/peers, 1)
	l.window.limit = min(l.window.limit, l.window.most)
}

func (l *limiter) acquire(ctx context.Context, job int64) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	return l.wait(ctx, job, false)
}

// requeue gives up a slot and waits for one again, ahead of the job's other callers.
func (l *limiter) requeue(ctx context.Context, job int64) error { return l.wait(ctx, job, true) }

func (l *limiter) wait(ctx context.Context, job int64, again bool) error {
	granted := make(chan struct{})
	l.mu.Lock()
	i := slices.IndexFunc(l.waiting, func(q *queue) bool { return q.job == job })
	if i < 0 {
		i, l.waiting = len(l.waiting), append(l.waiting, &queue{job: job})
	}
	q := l.waiting[i]
	if again {
		q.callers = slices.Insert(q.callers, 0, granted)
		l.free(job)
	} else {
		q.callers = append(q.callers, granted)
		l.grant()
	}
	l.mu.Unlock()

	select {
	case <-granted:
		return nil
	case <-ctx.Done():
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if i := slices.Index(q.callers, granted); i >= 0 {
		q.callers = slices.Delete(q.callers, i, i+1)
		l.waiting = slices.DeleteFunc(l.waiting, func(q *queue) bool { return len(q.callers) == 0 })
	} else {
		l.free(job) // granted in the same moment
	}
	return ctx.Err()
}

func (l *limiter) release(job int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.free(job)
}

func (l *limiter) free(job int64) {
	l.inUse--
	if l.held[job]--; l.held[job] == 0 {
		delete(l.held, job)
	}
	l.grant()
}

// grant hands out the free slots, each to the job that holds the fewest; equals take turns.
func (l *limiter) grant() {
	for len(l.waiting) > 0 && l.inUse < l.window.limit && !time.Now().Before(l.resumeAt) {
		next := 0
		for i, q := range l.waiting {
			if l.held[l.waiting[next].job] == 0 {
				break
			}
			if l.held[q.job] < l.held[l.waiting[next].job] {
				next = i
			}
		}
		q := l.waiting[next]
		l.inUse++
		l.held[q.job]++
		close(q.callers[0])
		l.waiting = slices.Delete(l.waiting, next, next+1)
		if q.callers = q.callers[1:]; len(q.callers) > 0 {
			l.waiting = append(l.waiting, q)
		}
	}
}

// begin starts a request, unless a Retry-After has come since the slot was granted. The caller
// then gets that failure back, so that it waits without its memory and its slot.
func (l *limiter) begin() (start, *destination.Error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := time.Now()
	if now.Before(l.resumeAt) {
		pause := l.pause
		pause.RetryAfter = l.resumeAt.Sub(now)
		return start{}, &pause
	}
	return start{at: now, epoch: l.window.epoch, inUse: l.inUse}, nil
}

func (l *limiter) observe(s start, took time.Duration, size int64, failure *destination.Error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case failure == nil || failure.Class == destination.Partial && !overloaded(failure):
		l.window.succeeded(s, took, size, len(l.waiting) > 0)
		l.grant()
	case overloaded(failure):
		l.window.overloaded(s, took, failure.RetryAfter)
		if until := time.Now().Add(failure.RetryAfter); failure.RetryAfter > 0 && until.After(l.resumeAt) {
			l.resumeAt = until
			l.pause = destination.Error{Class: destination.Throttled, Reason: failure.Reason, Status: failure.Status}
			time.AfterFunc(failure.RetryAfter, l.resume)
		}
	}
}

func (l *limiter) resume() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.grant()
}

// overloaded reports whether a failure could come from too many requests. A wrong key or a bad row
// is one job's trouble, and must not slow the others.
func overloaded(failure *destination.Error) bool {
	busy := func(c destination.Class) bool { return c == destination.Throttled || c == destination.Unavailable }
	return busy(failure.Class) ||
		slices.ContainsFunc(failure.Rows, func(row destination.RowError) bool { return busy(row.Class) })
}

type limiterState struct{ limit, inUse, waiting int }

func (l *limiter) state() limiterState {
	l.mu.Lock()
	defer l.mu.Unlock()
	state := limiterState{limit: l.window.limit, inUse: l.inUse}
	for _, q := range l.waiting {
		state.waiting += len(q.callers)
	}
	return state
}
