package lategc

import (
	"runtime"
	"runtime/metrics"
	"testing"
	"time"
)

func TestTheUsualPaceReturnsAfterOneCollection(t *testing.T) {
	runtime.GC()
	percent := []metrics.Sample{{Name: "/gc/gogc:percent"}}
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(time.Millisecond) {
		if metrics.Read(percent); percent[0].Value.Uint64() != 1600 {
			return
		}
		if time.Now().After(deadline) {
			t.Fatal("the heap may still grow to 17 times what is live")
		}
	}
}
