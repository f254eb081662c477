package job

import (
	"context"
	"errors"
	"time"

	"github.com/deliver-logs/deliver/internal/upload"
)

// slotPatience is how long output that is past the budget may wait for its destination.
const slotPatience = 50 * time.Millisecond

// errNoSlot ends a step whose output is to be dropped, and made again once the destination has room.
var errNoSlot = errors.New("no room at the destination, and no memory to wait in")

// slotFor waits for room at the destination. Any number of jobs may share one that hangs, so past
// the budget they do not wait with their output.
func (a *attempt) slotFor(ctx context.Context, d *draft) (*upload.Slot, error) {
	if slot := a.slot; slot != nil {
		a.slot = nil
		return slot, nil
	}
	a.mu.Lock()
	alone := a.flying == 0
	a.mu.Unlock()
	// Repeated slices, and those beside others in flight, have waited for their memory.
	if d.repeated || !alone || a.m.resources.output.free() > 0 {
		return a.m.cfg.Uploader.Acquire(ctx, a.dest, a.job.ID)
	}
	brief, cancel := context.WithTimeout(ctx, slotPatience)
	defer cancel()
	slot, err := a.m.cfg.Uploader.Acquire(brief, a.dest, a.job.ID)
	if err != nil && ctx.Err() == nil {
		return nil, errNoSlot
	}
	return slot, err
}

// stepInTurn is step, taken again with a slot in hand if its output could not wait for one.
func (a *attempt) stepInTurn(ctx context.Context) error {
	// Memory comes before a slot, since others wait for slots with memory in hand.
	wanted := a.wanted.Swap(0)
	if wanted > 0 {
		if err := a.m.resources.output.reserve(ctx, wanted); err != nil {
			return err
		}
		defer a.m.resources.output.add(-wanted)
		a.reserved.Store(true)
		defer a.reserved.Store(false)
	}
	err := a.step(ctx)
	for errors.Is(err, errNoSlot) {
		a.charge(-a.memory.Load())
		if a.slot, err = a.m.cfg.Uploader.Acquire(ctx, a.dest, a.job.ID); err != nil {
			return err
		}
		a.reserved.Store(wanted > 0)
		if err = a.step(ctx); a.slot != nil {
			a.slot.Release()
			a.slot = nil
		}
	}
	return err
}
