package main

import (
	"context"
	"runtime"
	"runtime/debug"
	"testing"
)

func TestTheHeapLimitIsTheTargetUntilMoreIsInUse(t *testing.T) {
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(-1))
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	limitFor := func(target int64) int64 {
		limitHeap(ended, target)
		return debug.SetMemoryLimit(-1)
	}

	t.Setenv("GOMEMLIMIT", "")
	inUse := make([]byte, 32<<20)
	runtime.GC()
	if limit := limitFor(1); limit < 40<<20 {
		t.Errorf("with 32 MiB in use, the limit is %d", limit)
	}
	runtime.KeepAlive(inUse)
	if limit := limitFor(1 << 40); limit != 1<<40 {
		t.Errorf("under the target, the limit is %d", limit)
	}
	t.Setenv("GOMEMLIMIT", "1TiB")
	if limit := limitFor(1); limit != 1<<40 {
		t.Errorf("the operator's limit became %d", limit)
	}
}
