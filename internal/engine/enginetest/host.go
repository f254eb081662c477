package enginetest

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/deliver-logs/deliver/internal/engine/host"
)

// ShortDir is a temporary folder for sockets, whose paths must be shorter than t.TempDir's can be.
func ShortDir(t testing.TB) string {
	t.Helper()
	dir, err := os.MkdirTemp("/tmp", "deliver-test")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { os.RemoveAll(dir) })
	return dir
}

// HostSocket returns a path for engine-host's socket, in a folder of its own.
func HostSocket(t testing.TB) string { return filepath.Join(ShortDir(t), "host.sock") }

// HostPath returns this checkout's engine-host binary.
func HostPath(t testing.TB) string { return filepath.Join(filepath.Dir(Path(t)), "engine-host") }

// A Host is an engine-host that can be started again and again. It is killed with the test.
type Host struct {
	Socket string
	// Log, if set, gets what it prints.
	Log    io.Writer
	t      testing.TB
	engine string
	cmd    *exec.Cmd
}

// NewHost prepares an engine-host for the binary at a path.
func NewHost(t testing.TB, engine string) *Host {
	h := &Host{Socket: HostSocket(t), t: t, engine: engine}
	t.Cleanup(h.Kill)
	return h
}

// Start starts it, and waits until it serves.
func (h *Host) Start() {
	h.t.Helper()
	h.cmd = exec.Command(HostPath(h.t), "--socket", h.Socket, "--engine", h.engine)
	h.cmd.Stdout, h.cmd.Stderr = h.Log, h.Log
	if err := h.cmd.Start(); err != nil {
		h.t.Fatalf("run `make build` first: %v", err)
	}
	client := host.Client{Socket: h.Socket}
	for deadline := time.Now().Add(time.Minute); client.Ping() != nil; time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			h.t.Fatalf("engine-host does not serve: %v", client.Ping())
		}
	}
}

// PID returns its process id.
func (h *Host) PID() int { return h.cmd.Process.Pid }

// Signal sends it a signal.
func (h *Host) Signal(signal syscall.Signal) {
	h.t.Helper()
	if err := h.cmd.Process.Signal(signal); err != nil {
		h.t.Fatal(err)
	}
}

// Stop sends SIGTERM, after which it must exit with 0.
func (h *Host) Stop() {
	h.t.Helper()
	err := errors.Join(h.cmd.Process.Signal(syscall.SIGTERM), h.cmd.Wait())
	if h.cmd = nil; err != nil {
		h.t.Fatalf("engine-host, after SIGTERM: %v", err)
	}
}

// Kill ends it at once, if it is running.
func (h *Host) Kill() {
	if h.cmd != nil && h.cmd.Process != nil {
		_, _ = h.cmd.Process.Kill(), h.cmd.Wait() // it was killed
	}
	h.cmd = nil
}
