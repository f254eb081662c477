// Package harness runs the built deliver program, and destinations for it, on loopback.
package harness

import (
	"encoding/json"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/prometheus/procfs"

	"github.com/deliver-logs/deliver/internal/engine/enginetest"
)

// AdminToken is the DELIVER_TOKEN of a server, unless a test changes its Env.
const AdminToken = "admin-token-of-the-tests"

// patience is how long to wait for anything that should happen. It allows for a busy machine.
const patience = 90 * time.Second

// Eventually waits for a condition, and fails the test if it never holds.
func Eventually(t testing.TB, what string, condition func() bool) {
	t.Helper()
	if !Within(patience, condition) {
		t.Fatalf("timed out waiting for %s", what)
	}
}

// Within waits for a condition, and reports whether it held in time.
func Within(limit time.Duration, condition func() bool) bool {
	for deadline := time.Now().Add(limit); !condition(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			return false
		}
	}
	return true
}

// Server is `deliver serve` on one data folder, through any number of starts.
// Start, Stop, Kill and the methods that can fail the test belong to the test's goroutine.
type Server struct {
	// Program is the built deliver, unless a test changes it.
	Program           string
	DataDir, FileRoot string
	Args, Env         []string
	HTTP              *http.Client
	// Host, if set before Start, runs the server's engines.
	Host *enginetest.Host

	t       testing.TB
	process *exec.Cmd
	exited  chan struct{}

	log Output

	mu  sync.Mutex
	url string
}

// New prepares a server, with extra flags. It is killed when the test ends.
func New(t testing.TB, args ...string) *Server {
	dir := t.TempDir()
	s := &Server{
		Program: filepath.Join(filepath.Dir(enginetest.Path(t)), "deliver"),
		DataDir: filepath.Join(dir, "data"), FileRoot: filepath.Join(dir, "out"), Args: args,
		Env:  []string{"DELIVER_TOKEN=" + AdminToken, "AWS_EC2_METADATA_DISABLED=true", "TMPDIR=" + enginetest.ShortDir(t)},
		HTTP: &http.Client{Transport: &http.Transport{}, Timeout: patience},
		t:    t,
	}
	t.Cleanup(func() {
		s.Kill()
		if t.Failed() {
			log := s.Log()
			t.Logf("the end of the server's log:\n%s", log[max(0, len(log)-16<<10):])
		}
	})
	return s
}

// Start is New, then Start.
func Start(t testing.TB, args ...string) *Server {
	t.Helper()
	s := New(t, args...)
	s.Start()
	return s
}

// Command is the command that Start runs.
func (s *Server) Command() *exec.Cmd {
	args := []string{
		"serve", "--data", s.DataDir, "--file-root", s.FileRoot, "--listen", "127.0.0.1:0",
		"--log-format", "json", "--log-level", "debug", "--engine-timeout", "30s", "--max-retry-delay", "1s",
	}
	if s.Host != nil {
		args = append(args, "--engine-host", s.Host.Socket)
	}
	cmd := exec.Command(s.Program, append(args, s.Args...)...)
	cmd.Env = append([]string{"GORACE=" + os.Getenv("GORACE")}, s.Env...)
	return cmd
}

// Start starts the server, on a new port, and waits until it listens.
func (s *Server) Start() {
	s.t.Helper()
	if !s.TryStart() {
		s.t.Fatal("the server exited at its start")
	}
}

// TryStart is Start for a server that may exit instead.
func (s *Server) TryStart() (listens bool) {
	s.t.Helper()
	logged := len(s.Log())
	process, exited := s.Command(), make(chan struct{})
	process.Stdout, process.Stderr = &s.log, &s.log
	if err := process.Start(); err != nil {
		s.t.Fatalf("run `make build` first: %v", err)
	}
	s.process, s.exited = process, exited
	go func() {
		_ = process.Wait() // the status is in ProcessState
		close(exited)
	}()
	Eventually(s.t, "the server to listen", func() bool {
		select {
		case <-exited:
			s.process = nil
			return true
		default:
		}
		for line := range strings.Lines(s.Log()[logged:]) {
			var entry struct{ Msg, URL string }
			if json.Unmarshal([]byte(line), &entry) == nil && entry.Msg == "listening" {
				s.setURL(entry.URL)
				return true
			}
		}
		return false
	})
	return s.process != nil
}

// Signal sends a signal that ends the server. Requests already made go on.
func (s *Server) Signal(signal os.Signal) {
	// Once the port is free, something else may take it.
	s.setURL("")
	_ = s.process.Process.Signal(signal) // Wait shows if it had already exited
}

// Hangup sends SIGHUP, which has the server swap engines.
func (s *Server) Hangup() {
	s.t.Helper()
	if err := s.process.Process.Signal(syscall.SIGHUP); err != nil {
		s.t.Fatal(err)
	}
}

// Pause freezes the server, and returns what wakes it.
func (s *Server) Pause() (wake func()) {
	process := s.process.Process
	_ = process.Signal(syscall.SIGSTOP) // Kill shows if it had exited
	return func() { _ = process.Signal(syscall.SIGCONT) }
}

// Wait waits for the server to exit, and returns its exit status: -1 if a signal killed it.
func (s *Server) Wait() int {
	s.t.Helper()
	select {
	case <-s.exited:
	case <-time.After(patience):
		s.t.Fatal("the server did not exit")
	}
	status := s.process.ProcessState.ExitCode()
	s.process = nil
	s.HTTP.CloseIdleConnections()
	return status
}

// Stop shuts the server down in good order.
func (s *Server) Stop() {
	s.t.Helper()
	s.Signal(syscall.SIGTERM)
	if status := s.Wait(); status != 0 {
		s.t.Fatalf("exit status %d after SIGTERM", status)
	}
}

// Kill ends the server at once, if it is running. It fails the test if the server had ended by itself.
func (s *Server) Kill() {
	s.t.Helper()
	if s.process == nil {
		return
	}
	s.Signal(syscall.SIGKILL)
	if status := s.Wait(); status != -1 {
		s.t.Errorf("the server had already exited, with status %d", status)
	}
}

// PID returns the running server's process id.
func (s *Server) PID() int { return s.process.Process.Pid }

// Engines returns the child processes of the server, or of its engine-host.
func (s *Server) Engines() []procfs.Proc {
	s.t.Helper()
	all, err := procfs.AllProcs()
	if err != nil {
		s.t.Fatal(err)
	}
	parent := s.PID()
	if s.Host != nil {
		parent = s.Host.PID()
	}
	var children []procfs.Proc
	for _, process := range all {
		if stat, err := process.Stat(); err == nil && stat.PPID == parent && Running(process) {
			children = append(children, process)
		}
	}
	return children
}

// Running reports whether a process has not ended.
func Running(process procfs.Proc) bool {
	stat, err := process.Stat()
	return err == nil && stat.State != "Z"
}

// KillEngines kills the server's engines, and returns how many it had.
func (s *Server) KillEngines() int {
	s.t.Helper()
	engines := s.Engines()
	for _, engine := range engines {
		_ = syscall.Kill(engine.PID, syscall.SIGKILL) // it may just have ended
	}
	return len(engines)
}

// URL is where the server listens, or "" while it is down.
func (s *Server) URL() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.url
}

func (s *Server) setURL(url string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.url = url
}

// Log is all that the server has printed, over all its starts.
func (s *Server) Log() string { return s.log.String() }

// TakeLog is Log, and then forgets it.
func (s *Server) TakeLog() string { return s.log.Take() }
