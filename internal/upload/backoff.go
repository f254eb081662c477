package upload

import (
	"cmp"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/deliver-logs/deliver/internal/destination"
)

// A Backoff gives the waits between attempts. The zero value is ready, and is for one goroutine.
type Backoff struct {
	// Min is the first step (default 250 ms), and Max the last (default 30 s).
	Min, Max time.Duration
	step     time.Duration
}

// Next returns how long to wait after err, which may be any error: between half and all of a step
// that doubles with each call, and at least what the destination asked for with Retry-After.
func (b *Backoff) Next(err error) time.Duration {
	b.step = min(max(2*b.step, cmp.Or(b.Min, 250*time.Millisecond)), cmp.Or(b.Max, 30*time.Second))
	wait := b.step - rand.N(b.step/2+1)
	if failure, ok := errors.AsType[*destination.Error](err); ok && failure.RetryAfter > 0 {
		// The service knows best when to come back; the jitter only keeps jobs from doing so together.
		return max(wait, failure.RetryAfter+rand.N(failure.RetryAfter/10+1))
	}
	return wait
}

// Reset makes the next wait the shortest again. Call it after a success.
func (b *Backoff) Reset() { b.step = 0 }
