package upload

import (
	"context"
	"errors"
	"math/rand/v2"
	"net/http"
	"slices"
	"time"

	"github.com/deliver-logs/deliver/internal/destination"
)

const (
	// maxTurns is how often in a row a request is repeated before its job hears of the failure.
	maxTurns = 4
	// turnPause is the least wait before the first repeat. It doubles with each.
	turnPause = 25 * time.Millisecond
	// maxTurnWait bounds each wait, during which the job keeps the part in memory.
	maxTurnWait = 5 * time.Second
)

// takeAnotherTurn reports whether a request that was turned away may go again, which is once the
// lowered limit has room for it. Finding a destination's limit takes such refusals, and a job that
// heard of each would stop all its other uploads, transform them anew and show an error.
func (d *delivery) takeAnotherTurn(ctx context.Context, err error) bool {
	failure, ok := errors.AsType[*destination.Error](err)
	if !ok || !d.crowded || !turnedAway(failure) || failure.RetryAfter >= maxTurnWait || d.turns == maxTurns {
		return false
	}
	pause := turnPause << d.turns
	d.turns++
	ctx, cancel := context.WithTimeout(ctx, maxTurnWait)
	defer cancel()
	// The slot is kept during the pause, or the next part would take it and meet the same refusal.
	select {
	case <-ctx.Done():
	case <-time.After(pause + rand.N(pause)):
	}
	d.released = d.limiter.requeue(ctx, d.job) != nil
	return !d.released
}

func turnedAway(failure *destination.Error) bool {
	return failure.Class == destination.Throttled || failure.Status == http.StatusServiceUnavailable ||
		slices.ContainsFunc(failure.Rows, func(row destination.RowError) bool { return row.Class == destination.Throttled })
}
