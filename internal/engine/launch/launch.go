// Package launch starts engine processes. deliver uses it for its own children,
// and engine-host for those that deliver asks of it.
package launch

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
)

// What a host and an engine agree on before the handshake.
const (
	ProtocolVersion = 1
	CookieKey       = "DELIVER_ENGINE_COOKIE"
	CookieValue     = "flight-engine"
)

const (
	binaryName = "flight-engine"

	// A socket's path has at most 107 bytes. An engine's adds up to 10 digits
	// to the prefix, then a slash and a name of the engine's choice.
	MaxFolderPrefix = 107 - 10 - 1 - 16
)

// ErrHostLost is the end of an engine whose host went away, which says nothing about the engine's work.
var ErrHostLost = errors.New("lost contact with engine-host")

// A Request is all that a caller may decide about an engine. It has no text that reaches the process.
type Request struct {
	// Staged is the id that Stage returned. If it is empty, the accepted binary runs.
	Staged string `json:"staged,omitempty"`
	// SHA256, in hex, is what the binary must hash to. If it is empty, nothing is hashed.
	SHA256      string `json:"sha256,omitempty"`
	MemoryLimit int64  `json:"memory_limit,omitempty"`
	// Versions are the protocol versions that the caller speaks.
	Versions []int `json:"versions,omitempty"`
	// Refused are checksums that the binary must not have.
	Refused []string `json:"refused,omitempty"`
}

// Staged describes a binary that is ready to be tried.
type Staged struct {
	ID string `json:"staged,omitempty"`
	// SHA256 is empty if the accepted binary has the same bytes.
	SHA256 string `json:"sha256,omitempty"`
}

// Started describes a process, as its launcher sees it.
type Started struct {
	PID int `json:"pid"`
	// Binary is the same for two engines only if they run the same bytes.
	Binary string `json:"binary"`
	Path   string `json:"path"`
	// Folder is the private folder in which the engine must listen.
	Folder string `json:"folder"`
}

// A Process is a started engine, here or in another container.
type Process interface {
	Started() Started
	// Folder is where this program finds Started().Folder.
	Folder() string
	// Handshake waits for the engine's first line. It is empty if the engine ended without one.
	Handshake() string
	// Wait waits for the end, which is an *Exit or ErrHostLost.
	Wait() error
	// Kill makes Handshake and Wait return soon.
	Kill()
}

// An Exit is how a process ended.
type Exit struct {
	Code   int    `json:"code"` // -1 after a signal
	Status string `json:"status"`
	// Complaint is from standard error. Only an engine that made no handshake, and so saw no record, has one.
	Complaint string `json:"complaint,omitempty"`
}

func (e *Exit) Error() string {
	if e.Complaint != "" {
		return e.Status + ": " + e.Complaint
	}
	return e.Status
}

// Find returns the engine's path: the one given, else beside this program, else on PATH.
func Find(given string) (string, error) {
	if given != "" {
		path, err := filepath.Abs(given)
		if err != nil {
			return "", err
		}
		return exec.LookPath(path)
	}
	if self, err := os.Executable(); err == nil {
		if path, err := exec.LookPath(filepath.Join(filepath.Dir(self), binaryName)); err == nil {
			return path, nil
		}
	}
	path, err := exec.LookPath(binaryName)
	if err != nil {
		return "", errors.New(binaryName + " is neither beside this program nor on PATH; put the one from the same release there, or name it with --engine")
	}
	return path, nil
}

// TempPrefix is a folder prefix for engines that share no volume with another container.
func TempPrefix() string {
	const name = "deliver-engine-"
	if prefix, err := filepath.Abs(filepath.Join(os.TempDir(), name)); err == nil && len(prefix) <= MaxFolderPrefix {
		return prefix
	}
	return "/tmp/" + name
}

// A Launcher starts the binary that was at its path when it was made, whatever
// is put there later, until another is staged and accepted.
type Launcher struct {
	path, folderPrefix string

	mu               sync.RWMutex // read-locked while a binary is in use
	accepted, staged *binary
}

// New pins the binary at path. Each engine gets a new folder, whose path starts with folderPrefix.
func New(path, folderPrefix string) (*Launcher, error) {
	accepted, err := pin(path)
	if err != nil {
		return nil, err
	}
	return &Launcher{path: path, folderPrefix: folderPrefix, accepted: accepted}, nil
}

// Start starts an engine.
func (l *Launcher) Start(request Request) (Process, error) {
	l.mu.RLock()
	defer l.mu.RUnlock()
	b, err := l.choose(request.Staged)
	if err == nil {
		err = b.verify(request.SHA256, request.Refused)
	}
	if err != nil {
		return nil, err
	}
	return startChild(b, l.folderPrefix, request)
}

func (l *Launcher) choose(id string) (*binary, error) {
	switch {
	case id == "" || id == l.accepted.id:
		return l.accepted, nil
	case l.staged != nil && id == l.staged.id:
		return l.staged, nil
	}
	return nil, fmt.Errorf("the binary that was staged from %s is no longer held", l.path)
}

// Stage pins what is at the path now, in place of any staged before.
func (l *Launcher) Stage() (Staged, error) {
	b, err := pin(l.path)
	if err != nil {
		return Staged{}, err
	}
	l.mu.Lock()
	l.staged.close()
	l.staged = b
	accepted := l.accepted
	l.mu.Unlock()

	sum, err := b.checksum()
	if known, _ := accepted.checksum(); known == sum { // one that cannot be read differs
		sum = ""
	}
	return Staged{b.id, sum}, err
}

// Accept makes a staged binary the one that Start runs.
func (l *Launcher) Accept(id string) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	b, err := l.choose(id)
	if err == nil && b != l.accepted {
		l.accepted.close()
		l.accepted, l.staged = b, nil
	}
	return err
}

// Close lets go of the binaries. Running engines go on.
func (l *Launcher) Close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.accepted.close()
	l.staged.close()
}
