package main

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// spareHeap is what a busy server's heap has beyond its jobs' budget.
const spareHeap = 64 << 20

// limitHeap keeps garbage from doubling a server's memory: past the target it may be only a quarter
// of what is in use. A fixed limit would have a server that needs more do nothing but collect.
// It returns when ctx ends, or at once if the operator has set a limit.
func limitHeap(ctx context.Context, target int64) {
	if os.Getenv("GOMEMLIMIT") != "" {
		return
	}
	inUse := []metrics.Sample{
		{Name: "/gc/heap/live:bytes"},
		{Name: "/memory/classes/heap/stacks:bytes"},
		{Name: "/memory/classes/metadata/other:bytes"},
	}
	for ticks := time.Tick(250 * time.Millisecond); ; {
		metrics.Read(inUse)
		var total int64
		for _, sample := range inUse {
			total += int64(sample.Value.Uint64())
		}
		debug.SetMemoryLimit(max(target, total+total/4))
		select {
		case <-ticks:
		case <-ctx.Done():
			return
		}
	}
}
