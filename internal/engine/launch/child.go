package launch

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	maxLine = 512
	// How long something that an engine left behind may keep its output open.
	outputGrace = time.Second
)

// A Child is an engine that this process started.
type Child struct {
	started        Started
	cmd            *exec.Cmd
	stdout, stderr *firstLine
	// The engine exits when this pipe closes, which happens however its parent dies.
	lifeline *os.File

	mu     sync.Mutex
	reaped bool // from then on the process id may be another's

	ended chan struct{}
	exit  Exit
}

// startChild runs the binary by its path if it can, since a process is named after that.
func startChild(b *binary, folderPrefix string, request Request) (Process, error) {
	if b.isAtPath() {
		c, err := startAs(b.file.Name(), b, folderPrefix, request)
		if b.isAtPath() {
			return c, err
		}
		// The file was replaced just then, so there is no telling which one ran.
		if err == nil {
			c.Kill()
		}
	}
	return startAs("/proc/self/fd/4", b, folderPrefix, request)
}

func startAs(program string, b *binary, folderPrefix string, request Request) (Process, error) {
	engineEnd, lifeline, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer engineEnd.Close()
	folder, err := os.MkdirTemp(filepath.Split(folderPrefix))
	if err != nil {
		lifeline.Close()
		return nil, err
	}
	versions := make([]string, len(request.Versions))
	for i, version := range request.Versions {
		versions[i] = strconv.Itoa(version)
	}

	c := &Child{stdout: newFirstLine(), stderr: newFirstLine(), lifeline: lifeline, ended: make(chan struct{})}
	c.cmd = &exec.Cmd{
		Path: program,
		Args: []string{b.file.Name(), "--memory-limit", strconv.FormatInt(request.MemoryLimit, 10), "--lifeline-fd", "3"},
		Env: []string{
			CookieKey + "=" + CookieValue,
			"PLUGIN_PROTOCOL_VERSIONS=" + strings.Join(versions, ","),
			"PLUGIN_UNIX_SOCKET_DIR=" + folder,
		},
		Dir:        "/",
		Stdout:     c.stdout,
		Stderr:     c.stderr,
		ExtraFiles: []*os.File{engineEnd},
		WaitDelay:  outputGrace,
		// In a group of its own it is spared the terminal's signals, so that the host can drain.
		// If it is stopped when its parent dies, SIGCONT lets it notice the lifeline.
		SysProcAttr: &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGCONT},
	}
	if program != b.file.Name() {
		c.cmd.ExtraFiles = append(c.cmd.ExtraFiles, b.file)
	}
	if err := c.cmd.Start(); err != nil {
		lifeline.Close()
		os.RemoveAll(folder)
		return nil, fmt.Errorf("run %s: %w", b.file.Name(), errors.Unwrap(err))
	}
	c.started = Started{PID: c.cmd.Process.Pid, Binary: b.id, Path: b.file.Name(), Folder: folder}
	go c.reap()
	return c, nil
}

// reap waits for the engine, and then clears away all that it left.
func (c *Child) reap() {
	defer close(c.ended)
	pid := c.started.PID
	// Until it is reaped its id stays reserved, so the group can be killed safely.
	for errors.Is(unix.Waitid(unix.P_PID, pid, new(unix.Siginfo), unix.WEXITED|unix.WNOWAIT, nil), unix.EINTR) {
	}
	c.Kill()
	c.mu.Lock()
	c.reaped = true
	c.mu.Unlock()
	_ = c.cmd.Wait() // the outcome is in ProcessState

	// As process 1 of a container, we inherit what a wrapper script started.
	for os.Getpid() == 1 {
		if _, err := unix.Wait4(-pid, nil, 0, nil); err != nil && !errors.Is(err, unix.EINTR) {
			break
		}
	}
	c.lifeline.Close()
	os.RemoveAll(c.started.Folder)
	c.exit = Exit{Code: c.cmd.ProcessState.ExitCode(), Status: c.cmd.ProcessState.String()}
	if !c.stdout.isWhole() {
		c.exit.Complaint = c.stderr.String()
	}
}

// Started describes the process.
func (c *Child) Started() Started { return c.started }

// Folder is the folder of the engine's socket.
func (c *Child) Folder() string { return c.started.Folder }

// Handshake waits for the first line of standard output.
func (c *Child) Handshake() string {
	select {
	case <-c.stdout.whole:
	case <-c.ended:
	}
	return c.stdout.String()
}

// Wait returns the *Exit.
func (c *Child) Wait() error {
	<-c.ended
	return &c.exit
}

// Kill kills the engine's process group.
func (c *Child) Kill() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.reaped {
		_ = unix.Kill(-c.started.PID, unix.SIGKILL) // if it cannot be signalled it is gone
	}
}

// CutLifeline does to the engine what this process's death would.
func (c *Child) CutLifeline() { c.lifeline.Close() }

// A firstLine keeps the start of an output, and discards the rest.
type firstLine struct {
	text  []byte
	whole chan struct{} // closed when text will not change
}

func newFirstLine() *firstLine { return &firstLine{whole: make(chan struct{})} }

func (l *firstLine) Write(p []byte) (int, error) {
	if !l.isWhole() {
		line, _, ended := bytes.Cut(p, []byte("\n"))
		l.text = append(l.text, line[:min(len(line), maxLine-len(l.text))]...)
		if ended && l.String() != "" || len(l.text) == maxLine {
			close(l.whole)
		}
	}
	return len(p), nil
}

func (l *firstLine) isWhole() bool {
	select {
	case <-l.whole:
		return true
	default:
		return false
	}
}

func (l *firstLine) String() string { return strings.TrimSpace(string(l.text)) }
