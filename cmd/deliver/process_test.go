package main

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/deliver-logs/deliver/internal/engine/enginetest"
	"github.com/deliver-logs/deliver/test/harness"
)

// A liveRun is `deliver transform` on a pipe that stays open.
type liveRun struct {
	*exec.Cmd
	in      io.WriteCloser
	out     *bufio.Reader
	sockets string
}

func startLive(t *testing.T, args ...string) *liveRun {
	sockets, err := os.MkdirTemp("", "sockets")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { os.RemoveAll(sockets) })
	args = append([]string{"transform", "--engine", enginetest.Path(t), "-q", "SELECT upper(RayID) AS id FROM http_requests"}, args...)
	run := &liveRun{Cmd: exec.CommandContext(t.Context(), "deliver", args...), sockets: sockets}
	run.Env = append(os.Environ(), "TMPDIR="+sockets)
	run.in, _ = run.StdinPipe()
	out, _ := run.StdoutPipe()
	run.out = bufio.NewReader(out)
	if err := run.Start(); err != nil {
		t.Fatal(err)
	}
	return run
}

func (r *liveRun) echo(t *testing.T, id string) {
	t.Helper()
	fmt.Fprintf(r.in, "{\"RayID\":%q}\n", id)
	if got, err := r.out.ReadString('\n'); got != fmt.Sprintf("{\"id\":%q}\n", strings.ToUpper(id)) {
		t.Fatalf("got %q, %v", got, err)
	}
}

func filesIn(dir string) int {
	entries, _ := os.ReadDir(dir)
	return len(entries)
}

func TestLiveInputIsAnsweredLineByLine(t *testing.T) {
	run := startLive(t)
	run.echo(t, "a")
	run.echo(t, "b")
	run.in.Close()
	if err := run.Wait(); err != nil || filesIn(run.sockets) != 0 {
		t.Fatalf("%v, with %d socket folders left", err, filesIn(run.sockets))
	}
}

func TestSIGKILLLeavesNoEngine(t *testing.T) {
	run := startLive(t)
	run.echo(t, "a")
	engines := func() (n int) {
		paths, _ := filepath.Glob("/proc/[0-9]*/environ")
		for _, path := range paths {
			if environment, _ := os.ReadFile(path); strings.Contains(string(environment), "PLUGIN_UNIX_SOCKET_DIR="+run.sockets) {
				n++
			}
		}
		return n
	}
	if engines() != 1 {
		t.Fatalf("%d engines are running", engines())
	}
	if err := run.Process.Kill(); err != nil {
		t.Fatal(err)
	}
	harness.Eventually(t, "the engine and its socket to go", func() bool { return engines() == 0 && filesIn(run.sockets) == 0 })
	_ = run.Wait() // it was killed
}

func TestInterruptLeavesNoOutputFile(t *testing.T) {
	dir := t.TempDir()
	run := startLive(t, "-o", filepath.Join(dir, "out.gz"))
	fmt.Fprintln(run.in, `{"RayID":"a"}`)
	harness.Eventually(t, "the output to be begun", func() bool { return filesIn(dir) == 1 })
	if err := run.Process.Signal(syscall.SIGINT); err != nil {
		t.Fatal(err)
	}
	if _ = run.Wait(); run.ProcessState.ExitCode() != exitFailed || filesIn(dir) != 0 {
		t.Errorf("%v, with %d files left", run.ProcessState, filesIn(dir))
	}
}
