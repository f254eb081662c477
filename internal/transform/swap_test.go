package transform_test

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/deliver-logs/deliver/internal/conformance"
	"github.com/deliver-logs/deliver/internal/engine"
	"github.com/deliver-logs/deliver/internal/engine/enginetest"
	"github.com/deliver-logs/deliver/internal/engine/launch"
	"github.com/deliver-logs/deliver/internal/transform"
)

// A rig is a fleet whose binary a test can replace, with one query.
type rig struct {
	*testing.T
	path        string
	host        *enginetest.Host // nil for child engines
	fleet       *engine.Fleet
	supervisor  *engine.Supervisor
	transformer *transform.Transformer
}

const swapSQL = "SELECT s AS s, n + 1 AS n FROM t"

// otherPlanner computes s, where the real engine leaves it to the host. So it wants another input column, and n is in another reply column.
func otherPlanner(t *testing.T) string { return enginetest.Rewriting(t, "s AS s", "s || '' AS s") }

func inBothModes(t *testing.T, test func(t *testing.T, hosted bool)) {
	t.Parallel()
	for name, hosted := range map[string]bool{"child": false, "engine-host": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, hosted)
		})
	}
}

func newRig(t *testing.T, hosted bool, config engine.Config, sql string) *rig {
	r := &rig{T: t, path: filepath.Join(t.TempDir(), "flight-engine")}
	r.install(enginetest.Path(t))
	config.Path, config.Timeout = r.path, time.Minute
	if hosted {
		r.host = enginetest.NewHost(t, r.path)
		r.host.Start()
		config.Host = r.host.Socket
	}
	r.fleet = engine.NewFleet(config)
	r.supervisor = r.fleet.NewSupervisor("test", nil)
	t.Cleanup(r.fleet.Close)
	t.Cleanup(r.supervisor.Close)
	var err error
	r.transformer, err = transform.Compile(t.Context(), transform.Config{Engine: r.supervisor, Datasets: catalogWith(t, numbersSpec), SQL: sql, Label: "mine"})
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func (r *rig) install(binary string) { enginetest.Install(r, binary, r.path) }

func (r *rig) swap(sha256 string) error {
	return r.fleet.Swap(r.Context(), sha256, func(engine.Trial) error { return nil })
}

// try runs swapSQL, and returns an error for a wrong result too.
func (r *rig) try() error {
	var got conformance.Result
	if err := got.Add(r.Context(), r.transformer, strings.Repeat("{\"s\":\"a\",\"n\":1}\n", 500)); err != nil {
		return err
	}
	if got.String() != strings.Repeat("{\"s\":\"a\",\"n\":2}\n", 500) {
		return fmt.Errorf("wrong result: %.100s", &got)
	}
	return nil
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) mustFail(err error, want string) {
	r.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		r.Fatalf("got %v, want %s", err, want)
	}
}

func (r *rig) waitUntil(what string, condition func() bool) {
	r.Helper()
	for deadline := time.Now().Add(time.Minute); !condition(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			r.Fatalf("gave up waiting until %s", what)
		}
	}
}

func (r *rig) killEngine() {
	r.Helper()
	r.must(r.supervisor.Ready(r.Context()))
	r.must(syscall.Kill(r.supervisor.PID(), syscall.SIGKILL))
	r.waitUntil("the exit is noticed", func() bool { return r.supervisor.PID() == 0 })
}

func isRunning(pid int) bool {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	return err == nil && !strings.Contains(string(stat), ") Z ")
}

func checksum(t *testing.T, path string) string {
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return fmt.Sprintf("%x", sha256.Sum256(text))
}

func TestSwapUnderLoadFailsNoBatch(t *testing.T) {
	inBothModes(t, func(t *testing.T, hosted bool) {
		r := newRig(t, hosted, engine.Config{}, swapSQL)
		second := r.fleet.NewSupervisor("second", nil)
		defer second.Close()
		r.must(second.Ready(t.Context()))

		var workers sync.WaitGroup
		var batches atomic.Int64
		var done atomic.Bool
		defer workers.Wait()
		defer done.Store(true)
		for range 3 {
			workers.Go(func() {
				for ; !done.Load(); batches.Add(1) {
					if err := r.try(); err != nil {
						t.Error(err)
						done.Store(true)
					}
				}
			})
		}
		binaries := []string{otherPlanner(t), enginetest.Path(t)}
		for round := range 6 {
			old := []int{r.supervisor.PID(), second.PID()}
			r.install(binaries[round%2])
			r.must(r.swap(""))
			if isRunning(old[0]) || isRunning(old[1]) || second.PID() == 0 {
				t.Fatalf("engines %v were not both replaced", old)
			}
			before := batches.Load()
			r.waitUntil("batches have run", func() bool { return done.Load() || batches.Load() > before+10 })
		}
		if crashes := r.transformer.EngineCrashes(); crashes > 0 {
			t.Errorf("%d calls were cut off", crashes)
		}
	})
}

func TestSwapInTheMiddleOfABatch(t *testing.T) {
	t.Parallel()
	// The hungry record has the batch answered in pieces, and the long ones have it emitted in pieces.
	sql := strings.Replace(hungrySQL, "SELECT n,", "SELECT s AS s,", 1)
	r := newRig(t, false, engine.Config{MemoryLimit: 32 << 20}, sql)
	long := fmt.Sprintf("{\"s\":%q,\"n\":1,\"x\":0}\nbad\n", strings.Repeat("x", 1<<20))
	input := strings.Repeat(long, 5) + "{\"n\":15000000}\n" + strings.Repeat(long, 2) + numbered(0, 20_000)
	var want conformance.Result
	r.must(want.Add(t.Context(), r.transformer, input))

	var rows string
	var counts transform.Counts
	var sources []int32
	r.install(otherPlanner(t))
	r.must(r.transformer.Run(t.Context(), transform.Batch{Records: []byte(input)}, func(out *transform.Output) (err error) {
		if rows == "" {
			err = r.swap("")
		}
		rows, sources = rows+string(out.Data), append(sources, out.Sources...)
		counts.Add(out.Counts)
		return err
	}))
	if rows != want.Rows || counts != want.Counts || counts.Held != 8 || sources[len(sources)-1] != 20_014 {
		t.Errorf("got %+v, want %+v", counts, want.Counts)
	}
}

func TestRefusedSwapKeepsTheOldBinary(t *testing.T) {
	inBothModes(t, func(t *testing.T, hosted bool) {
		r := newRig(t, hosted, engine.Config{StartTimeout: 3 * time.Second}, swapSQL)
		script := func(commands string) string { return enginetest.Script(t, commands) }
		for want, binary := range map[string]string{
			`speaks protocol version "2", but this program speaks 1`:         script(`echo "1|2|unix|$PLUGIN_UNIX_SOCKET_DIR/s|grpc"; sleep 600`),
			"ended before its handshake: exit status 2: flight-engine: this": script("PLUGIN_PROTOCOL_VERSIONS=7 exec " + enginetest.Path(t)),
			"made no handshake within 3s":                                    script("sleep 600"),
			"not on a socket in PLUGIN_UNIX_SOCKET_DIR":                      script(`echo "1|1|unix|$PLUGIN_UNIX_SOCKET_DIR/../s|grpc"; sleep 600`),
			"connect to":                script(`echo "1|1|unix|$PLUGIN_UNIX_SOCKET_DIR/s|grpc"; sleep 600`),
			"is not an executable file": t.TempDir(),
			"no such file":              filepath.Join(t.TempDir(), "missing"),
		} {
			pid := r.supervisor.PID()
			r.install(binary)
			r.mustFail(r.swap(""), want)
			if r.supervisor.PID() != pid {
				t.Fatalf("%s: the old engine was stopped", want)
			}
			r.killEngine()
			r.must(r.try())
		}

		r.install(enginetest.Rewriting(t, "n + 1", "n + 2"))
		r.mustFail(r.fleet.Swap(t.Context(), "", func(engine.Trial) error {
			r.mustFail(r.swap(""), "another swap is under way")
			return errors.New("not proved")
		}), "not proved")
		r.killEngine()
		r.must(r.try())
	})
}

func TestChecksumFollowsSwaps(t *testing.T) {
	inBothModes(t, func(t *testing.T, hosted bool) {
		r := newRig(t, hosted, engine.Config{SHA256: strings.ToUpper(checksum(t, enginetest.Path(t)))}, swapSQL)
		ran := filepath.Join(t.TempDir(), "ran")
		next := enginetest.Script(t, fmt.Sprintf(`: >%s; exec %s "$@"`, ran, enginetest.Path(t)))
		r.install(next)
		r.mustFail(r.swap(""), "has SHA-256 "+checksum(t, next))
		r.killEngine()
		r.must(r.try())
		if _, err := os.Stat(ran); err == nil {
			t.Fatal("a binary with the wrong checksum was run")
		}

		r.must(r.swap(checksum(t, next)))
		r.killEngine()
		r.must(r.try())

		// A script can be written to while it runs, and then no copy of the accepted bytes is left.
		r.must(os.WriteFile(next, fmt.Appendf(nil, "#!/bin/sh\nexec %s \"$@\"\n", enginetest.Path(t)), 0o700))
		r.killEngine()
		r.mustFail(r.try(), "was changed in place")
		r.must(r.swap(checksum(t, next)))
		r.must(r.try())
	})
}

func TestHostComesBackWithAnotherBinary(t *testing.T) {
	t.Parallel()
	r := newRig(t, true, engine.Config{}, swapSQL)
	r.must(r.try())
	pid := r.supervisor.PID()
	r.must(syscall.Kill(pid, syscall.SIGSTOP))
	r.host.Kill()
	r.waitUntil("even a stopped engine has gone with its host", func() bool { return !isRunning(pid) })
	r.mustFail(r.try(), "unavailable")

	r.install(otherPlanner(t))
	r.host.Start()
	r.must(r.try())
	if crashes := r.transformer.EngineCrashes(); crashes > 0 {
		t.Errorf("the host's death counted as %d crashes", crashes)
	}
}

func TestLossOfTheHostDuringACallIsNoCrash(t *testing.T) {
	t.Parallel()
	r := newRig(t, true, engine.Config{}, swapSQL)
	for _, end := range []func(){r.host.Kill, r.host.Stop} {
		r.must(r.try())
		r.must(syscall.Kill(r.supervisor.PID(), syscall.SIGSTOP))
		outcome := make(chan error)
		go func() { outcome <- r.try() }()
		time.Sleep(50 * time.Millisecond) // the call is most likely waiting, and the test holds either way
		end()
		if err := <-outcome; err != nil {
			r.mustFail(err, "unavailable")
		}
		r.host.Start()
	}
	if crashes := r.transformer.EngineCrashes(); crashes > 0 {
		t.Errorf("the host's end counted as %d crashes", crashes)
	}
}

func TestFrozenHostHangsNothing(t *testing.T) {
	t.Parallel()
	r := newRig(t, true, engine.Config{}, swapSQL)
	pid := r.supervisor.PID()
	r.host.Signal(syscall.SIGSTOP)
	r.must(r.try()) // data does not pass through the host

	var waits sync.WaitGroup
	waits.Go(func() {
		if err := r.swap(""); err == nil || !strings.Contains(err.Error(), "engine-host is unavailable") {
			t.Errorf("swap: %v", err)
		}
	})
	r.must(syscall.Kill(pid, syscall.SIGKILL))
	if err := r.try(); !errors.Is(err, launch.ErrHostLost) {
		t.Errorf("got %v", err)
	}
	waits.Wait()
	r.host.Signal(syscall.SIGCONT)
	r.must(r.try())
}

func TestHostedEngineHoldsOnlyTheRecordThatExhaustsIt(t *testing.T) {
	t.Parallel()
	r := newRig(t, true, engine.Config{MemoryLimit: 32 << 20}, hungrySQL)
	var got conformance.Result
	r.must(got.Add(t.Context(), r.transformer, "{\"n\":1}\n{\"n\":15000000}\n"))
	if want := "{\"n\":1,\"size\":4}\nheld 2: the engine needed more than its 32 MiB of memory\n"; got.String() != want {
		t.Errorf("got %s", &got)
	}
}

func TestStatusShowsPlansButNoConstants(t *testing.T) {
	t.Parallel()
	r := newRig(t, false, engine.Config{}, "SELECT s, md5('pepper' || s) AS id, {a: 100 / n} AS o FROM t WHERE n < 12345 AND s NOT LIKE 'hidden%'")
	var got conformance.Result
	r.must(got.Add(t.Context(), r.transformer, "{\"s\":\"private\",\"n\":1}\n{\"s\":\"\",\"n\":0}\n{\"n\":99999}\n"))
	want := engine.RunningPlan{Label: "mine", Streams: 1, Batches: 1, RowsIn: 3, RowsOut: 1, RowsFailed: 1, Explain: `Read n, s
Filter ((n < ?) AND NOT LIKE(s, ?))
Compute $3 = md5((? || s))
Compute $4 = (? / n)
Compute #1 = $3
Compute #2 = $4
Output s, id: #1, o: {a: #2}`}
	if status := r.fleet.Status(t.Context()).Engines[0]; len(status.Plans) != 1 || status.Plans[0] != want {
		t.Errorf("got %+v", status)
	}
	r.transformer.Close()
	r.waitUntil("the plan is no longer listed", func() bool { return len(r.fleet.Status(t.Context()).Engines[0].Plans) == 0 })
}
