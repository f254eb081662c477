package soak

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/deliver-logs/deliver/test/harness"
)

// A kind is one way to trouble the service.
type kind struct {
	name string
	// inject reports whether the fault was seen to take effect.
	inject    func(*world) bool
	ends      processes
	needsHost bool
}

// calm is no fault.
var calm kind

const refusesLargeBatches = "destinations answer 413 to large batches"

// conditions are the faults that last until the world is healed. Each begins in a healthy world.
func conditions() []kind {
	kinds := []kind{
		{name: "destinations are slow", inject: failing(harness.Slow)},
		{name: "destinations hang", inject: failing(harness.Hang)},
		{name: "destinations cut the connection", inject: failing(harness.HangUp)},
		{name: "destinations answer 403", inject: failing(harness.Forbidden)},
		{name: refusesLargeBatches, inject: failing(harness.TooLarge)},
		{name: "destinations answer 429", inject: failing(harness.Throttled)},
		{name: "destinations answer 503", inject: failing(harness.Unavailable)},
		{name: "destinations store, then hang", inject: failing(harness.KeepAndHang)},
		{name: "destinations store, then cut the connection", inject: failing(harness.LoseTheReply)},
		{name: "destinations store, then answer 500", inject: failing(harness.KeepAndFail)},
		{name: "destinations store, then answer nonsense", inject: failing(harness.KeepAndBabble)},
		{name: "the destination's folder is gone", inject: (*world).breakFolder},
		{name: "new SQL and a kill, with uploads in doubt", inject: (*world).crashWithUploadsInDoubt, ends: server | engines},
	}
	if canMount {
		kinds = append(kinds, kind{name: "the disk is full", inject: (*world).fillDisk})
	}
	return kinds
}

// events are the faults that are over when inject returns. Each may come under any condition.
var events = []kind{
	{name: "kill the server", inject: (*world).killServer, ends: server | engines},
	{name: "stop and start the server", inject: (*world).restartServer, ends: server | engines},
	{name: "kill the engines", inject: (*world).killEngines, ends: engines},
	{name: "kill engine-host", inject: (*world).killHost, ends: engineHost | engines, needsHost: true},
	{name: "kill the whole sidecar", inject: (*world).killSidecar, ends: engineHost | engines, needsHost: true},
	{name: "freeze the server", inject: (*world).freezeServer},
	{name: "freeze the engines", inject: (*world).freezeEngines},
	{name: "freeze the engines past their deadline", inject: (*world).freezeEnginesForGood, ends: engines},
	{name: "freeze engine-host", inject: (*world).freezeHost, ends: engines, needsHost: true},
	{name: "set the clock forward", inject: (*world).setClockForward},
	{name: "set the clock back", inject: (*world).setClockBack},
	{name: "change the SQL", inject: (*world).changeSQL},
	{name: "swap engines", inject: (*world).swapEngines, ends: engines},
	{name: "kill the engines during a swap", inject: (*world).killEnginesInSwap, ends: engines},
	{name: "offer an engine that leaks", inject: (*world).offerLeakyEngine},
}

// failing makes the bucket and the collector fail, and waits until each has failed an upload.
func failing(fault harness.Fault) func(*world) bool {
	return func(w *world) bool {
		receivers := []*harness.Receiver{w.bucket, w.collector}
		w.cure = func() {
			for _, receiver := range receivers {
				receiver.Fail(harness.Healthy)
			}
		}
		before := make([]int, len(receivers))
		for i, receiver := range receivers {
			before[i], _ = receiver.Counts()
			receiver.Fail(fault)
		}
		return soon(func() bool {
			for i, receiver := range receivers {
				if failed, _ := receiver.Counts(); failed == before[i] {
					return false
				}
			}
			return true
		})
	}
}

// soon reports whether a sign of a fault's effect shows in time. It need not: a job that has filled the log
// leaves the others nothing to do.
func soon(shows func() bool) bool { return harness.Within(15*time.Second, shows) }

// crashWithUploadsInDoubt is the hardest case for exactly-once delivery: a batch is kept
// without the server knowing, and both the process and the SQL change before it tries again.
func (w *world) crashWithUploadsInDoubt() bool {
	return failing(pick(w.random, []harness.Fault{harness.KeepAndHang, harness.LoseTheReply, harness.KeepAndFail}))(w) &&
		w.changeSQL() && w.killServer()
}

// changeSQL may fail: the disk may be full, or the engine that checks SQL just killed.
func (w *world) changeSQL() bool {
	version := w.senders.version.Load() + 1
	reply := w.server.Call(http.MethodPut, w.transformer.Path, harness.Object{"name": "redact", "code": query(version)})
	mustNotLeak(w.t, "the reply to new SQL", reply.Body)
	if reply.Status != http.StatusOK {
		return false
	}
	w.senders.version.Store(version)
	return true
}

const folder = "objects"

// breakFolder puts a plain file in the folder's place: in one step, or the server would make a new folder in between.
func (w *world) breakFolder() bool {
	placeholder := filepath.Join(w.server.FileRoot, "placeholder")
	harness.Must(w.t, os.WriteFile(placeholder, nil, 0o600))
	exchange := func() {
		harness.Must(w.t, unix.Renameat2(unix.AT_FDCWD, filepath.Join(w.server.FileRoot, folder), unix.AT_FDCWD, placeholder, unix.RENAME_EXCHANGE))
	}
	exchange()
	w.cure = exchange
	return soon(func() bool {
		return strings.Contains(w.server.Call(http.MethodGet, harness.Jobs, nil).Body, "not a directory")
	})
}
