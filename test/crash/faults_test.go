package crash

import (
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"github.com/deliver-logs/deliver/test/harness"
)

// injectFaults goes through every fault in a random order, again and again, until time is up.
// It always finishes a round, so that a short or slow run still meets each one.
func (w *world) injectFaults(length time.Duration) (rounds int) {
	random := rand.New(rand.NewPCG(*seed, 0))
	failInTurn := func(receiver *harness.Receiver) func() {
		return func() { receiver.Fail(harness.Fault(1 + random.IntN(int(harness.FaultCount)-1))) }
	}
	faults := []func(){
		w.crash, w.restart,
		w.killEngines, w.killEngines, w.killEngines,
		failInTurn(w.bucket), failInTurn(w.collector), w.breakFolder,
		func() { w.crashWithUploadsInDoubt(w.bucket, harness.LoseTheReply) },
		func() { w.crashWithUploadsInDoubt(w.collector, harness.KeepAndFail) },
		w.heal, w.changeSQL, w.server.Hangup,
	}
	if w.server.Host != nil {
		faults = append(faults, w.crashHost, w.crashHost, w.crashWholeSidecar)
	}
	for end := time.Now().Add(length); rounds == 0 || time.Now().Before(end); rounds++ {
		for _, i := range random.Perm(len(faults)) {
			time.Sleep(time.Duration(50+random.IntN(600)) * time.Millisecond)
			w.observe()
			faults[i]()
		}
	}
	return rounds
}

func (w *world) crash() {
	engines := w.server.Engines()
	w.server.Kill()
	w.server.Start()
	for _, engine := range engines {
		harness.Eventually(w.t, "an engine to end with its server", func() bool { return !harness.Running(engine) })
	}
}

// crashHost kills engine-host alone. Its engines must follow by themselves.
func (w *world) crashHost() {
	engines := w.server.Engines()
	w.server.Host.Kill()
	for _, engine := range engines {
		harness.Eventually(w.t, "an engine to end with engine-host", func() bool { return !harness.Running(engine) })
	}
	w.server.Host.Start()
}

// crashWholeSidecar is a container's death, which leaves the engines no time to tidy up.
func (w *world) crashWholeSidecar() {
	w.killEngines()
	w.crashHost()
}

func (w *world) restart() {
	w.server.Stop()
	w.server.Start()
}

func (w *world) killEngines() { w.enginesKilled += w.server.KillEngines() }

// crashWithUploadsInDoubt is the hardest case for exactly-once delivery: a batch is kept
// without the server knowing, and both the process and the SQL change before it tries again.
func (w *world) crashWithUploadsInDoubt(receiver *harness.Receiver, fault harness.Fault) {
	w.heal() // or a full log could leave nothing to upload
	receiver.Fail(fault)
	before, _ := receiver.Counts()
	harness.Eventually(w.t, "an upload to be left in doubt", func() bool {
		failed, _ := receiver.Counts()
		return failed > before
	})
	w.changeSQL()
	w.crash()
}

func (w *world) changeSQL() {
	w.version++
	body := harness.Object{"name": "redact", "code": query(w.version)}
	harness.Eventually(w.t, "the SQL to be saved", func() bool {
		// The engine that checks SQL may just have been killed.
		return w.server.Call(http.MethodPut, w.transformer.Path, body).Status == http.StatusOK
	})
}

// The folder destination breaks when a plain file takes its place.
const (
	folder      = "objects"
	placeholder = "placeholder"
)

func (w *world) makeFolder() {
	w.must(os.MkdirAll(filepath.Join(w.server.FileRoot, folder), 0o700))
	w.must(os.WriteFile(filepath.Join(w.server.FileRoot, placeholder), nil, 0o600))
}

func (w *world) breakFolder() { w.setFolderBroken(true) }

func (w *world) setFolderBroken(broken bool) {
	if broken != w.folderBroken {
		w.folderBroken = broken
		// In one step, or the server would make a new folder in between.
		w.must(unix.Renameat2(unix.AT_FDCWD, filepath.Join(w.server.FileRoot, folder),
			unix.AT_FDCWD, filepath.Join(w.server.FileRoot, placeholder), unix.RENAME_EXCHANGE))
	}
}

func (w *world) heal() {
	w.bucket.Fail(harness.Healthy)
	w.collector.Fail(harness.Healthy)
	w.setFolderBroken(false)
}
