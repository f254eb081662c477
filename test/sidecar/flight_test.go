//go:build integration

package sidecar

import (
	"bufio"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/deliver-logs/deliver/internal/engine/enginetest"
)

// runAlone returns the socket of an engine that `engine-host run` keeps until the test ends.
func runAlone(t *testing.T) string {
	cmd := exec.Command(enginetest.HostPath(t), "run")
	out, _ := cmd.StdoutPipe()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	line, err := bufio.NewReader(out).ReadString('\n')
	socket := strings.TrimSpace(line)
	t.Cleanup(func() {
		_ = cmd.Process.Signal(syscall.SIGTERM) // Wait shows if it had already exited
		if err := cmd.Wait(); err != nil {
			t.Errorf("engine-host run: %v", err)
		}
		if _, err := os.Stat(socket); err == nil {
			t.Error("the socket was left behind")
		}
	})
	if err != nil {
		t.Fatal(err)
	}
	return socket
}

func python(t *testing.T, args ...string) string {
	program := os.Getenv("DELIVER_TEST_PYTHON")
	if program == "" {
		t.Fatal("DELIVER_TEST_PYTHON must name a Python that has pyarrow: run `make test-integration`")
	}
	var complaints strings.Builder
	cmd := exec.CommandContext(t.Context(), program, append(args, runAlone(t))...)
	cmd.Stderr = &complaints
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%v\n%s", err, &complaints)
	}
	return string(out)
}

func TestDocumentedClient(t *testing.T) {
	page, err := os.ReadFile("../../docs/sidecar.md")
	if err != nil {
		t.Fatal(err)
	}
	blocks := regexp.MustCompile("(?s)```python\n(.*?)```\\s*```text\n(.*?)```").FindStringSubmatch(string(page))
	if blocks == nil {
		t.Fatal("the page has no Python followed by its output")
	}
	if got := python(t, "-c", blocks[1]); got != blocks[2] {
		t.Errorf("got\n%swant\n%s", got, blocks[2])
	}
}

func TestClientMaySendAnyBatch(t *testing.T) {
	if got := python(t, "testdata/any_batch.py"); got != "ok\n" {
		t.Error(got)
	}
}
