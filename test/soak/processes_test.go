package soak

import (
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/prometheus/procfs"

	"github.com/deliver-logs/deliver/internal/engine/enginetest"
	"github.com/deliver-logs/deliver/test/harness"
)

const (
	engineTimeout = 3 * time.Second
	// longestFreeze passes the deadlines for an engine and for engine-host.
	longestFreeze = 8 * time.Second
)

func (w *world) killServer() bool {
	engines := w.server.Engines()
	w.server.Kill()
	w.startAgain()
	w.awaitEnd("their server", engines)
	return true
}

func (w *world) restartServer() bool {
	w.server.Stop()
	w.startAgain()
	return true
}

// startAgain allows one reason not to start, which the server must give: a disk with no room to open the store.
func (w *world) startAgain() {
	logged := len(w.server.Log())
	if w.server.TryStart() {
		return
	}
	if said := w.server.Log()[logged:]; !strings.Contains(said, fullDiskAdvice) {
		w.t.Fatalf("the server did not start: %s", said)
	}
	w.heal()
	w.server.Start()
}

func (w *world) killEngines() bool { return w.server.KillEngines() > 0 }

func (w *world) killHost() bool {
	engines := w.server.Engines()
	w.server.Host.Kill()
	w.awaitEnd("engine-host", engines)
	w.server.Host.Start()
	return len(engines) > 0
}

// killSidecar is a container's death, which leaves the engines no time to tidy up.
func (w *world) killSidecar() bool {
	hadEngines := w.killEngines()
	w.killHost()
	return hadEngines
}

func (w *world) awaitEnd(endedBy string, engines []procfs.Proc) {
	harness.Eventually(w.t, "engines to be ended by "+endedBy, func() bool { return !slices.ContainsFunc(engines, harness.Running) })
}

func (w *world) freezeServer() bool { return freeze(w.nap, w.process(w.server.PID())) }

func (w *world) freezeEngines() bool { return freeze(w.nap, w.server.Engines()...) }

func (w *world) freezeEnginesForGood() bool {
	engines := w.server.Engines()
	return freeze(func() { w.awaitEnd("their deadline", engines) }, engines...)
}

// freezeHost sometimes kills the engines too, so that the server needs engine-host meanwhile.
func (w *world) freezeHost() bool {
	return freeze(func() {
		if w.random.IntN(2) == 0 {
			w.killEngines()
		}
		w.nap()
	}, w.process(w.server.Host.PID()))
}

func (w *world) nap() { time.Sleep(w.spell(min(longestFreeze, *length/10))) }

func (w *world) process(pid int) procfs.Proc {
	process, err := procfs.NewProc(pid)
	harness.Must(w.t, err)
	return process
}

// freeze stops processes for as long as a function runs, and reports whether the kernel showed one stopped.
func freeze(meanwhile func(), processes ...procfs.Proc) bool {
	signal := func(signal syscall.Signal) {
		for _, process := range processes {
			if harness.Running(process) {
				_ = syscall.Kill(process.PID, signal) // an engine may just have ended
			}
		}
	}
	signal(syscall.SIGSTOP)
	defer signal(syscall.SIGCONT)
	stopped := len(processes) > 0 && soon(func() bool {
		return slices.ContainsFunc(processes, func(process procfs.Proc) bool {
			stat, err := process.Stat()
			return err == nil && stat.State == "T"
		})
	})
	meanwhile()
	return stopped
}

// engineFiles is the path that the server takes its engine from, and the programs that can be put there.
type engineFiles struct {
	path string
	// spare gives the same rows as accepted from another plan.
	accepted, spare, leaky string
}

func newEngineFiles(t *testing.T) engineFiles {
	files := engineFiles{
		path: filepath.Join(t.TempDir(), "flight-engine"), accepted: enginetest.Path(t),
		spare: enginetest.Rewriting(t, "SELECT Seq,", "SELECT Seq + 0 AS Seq,"), leaky: enginetest.Rewriting(t, "length(Secret)", "Secret"),
	}
	enginetest.Install(t, files.accepted, files.path)
	return files
}

// offer asks for a swap. As an operator must, it puts the old program back if that is refused.
func (w *world) offer(program string) harness.Reply {
	enginetest.Install(w.t, program, w.engine.path)
	reply := w.server.Call(http.MethodPost, harness.Account+"/engine/swap", nil)
	mustNotLeak(w.t, "the reply to a swap", reply.Body)
	if reply.Status != http.StatusOK {
		enginetest.Install(w.t, w.engine.accepted, w.engine.path)
	}
	return reply
}

func (w *world) swapEngines() bool {
	old := w.server.Engines()
	if w.offer(w.engine.spare).Status != http.StatusOK {
		return false
	}
	w.engine.accepted, w.engine.spare = w.engine.spare, w.engine.accepted
	w.awaitEnd("a swap", old)
	return true
}

func (w *world) killEnginesInSwap() bool {
	swaps := func() float64 {
		return w.server.Metric(`deliver_engine_swaps_total{outcome="swapped"}`) + w.server.Metric(`deliver_engine_swaps_total{outcome="refused"}`)
	}
	before, old := swaps(), len(w.server.Engines())
	w.server.Hangup()
	harness.Eventually(w.t, "a swap to begin", func() bool { return len(w.server.Engines()) > old || swaps() > before })
	inTime := swaps() == before && w.killEngines()
	harness.Eventually(w.t, "the swap to end", func() bool { return swaps() > before })
	return inTime
}

func (w *world) offerLeakyEngine() bool {
	reply := w.offer(w.engine.leaky)
	if reply.Status == http.StatusOK {
		w.t.Errorf("an engine that leaks was accepted: %s", reply.Body)
	}
	return strings.Contains(reply.Body, "gives other output")
}
