package engine

import (
	"cmp"
	"log/slog"
	"slices"
	"sync"

	"github.com/deliver-logs/deliver/internal/engine/host"
	"github.com/deliver-logs/deliver/internal/engine/launch"
)

// A launcher is a launch.Launcher, in this process or in engine-host.
type launcher interface {
	Start(launch.Request) (launch.Process, error)
	Stage() (launch.Staged, error)
	Accept(id string) error
	Close()
}

// A build says which binary to start: a staged one, or with no id the accepted one.
type build struct {
	id, sha256 string
	refused    []string
}

// A Fleet is the supervisors of one program. They run the same binary, and change it together.
type Fleet struct {
	config   Config
	launcher launcher
	broken   error // why there is no launcher

	// Read-locked while launching, so that the binary and its checksum change as one.
	accepting sync.RWMutex
	sha256    string
	// refused has the checksums of binaries that were staged and not accepted. An engine-host
	// that restarts finds such a file at its path, and would take it for the accepted one.
	refused []string

	swapping sync.Mutex

	mu          sync.Mutex
	supervisors []*Supervisor
}

// NewFleet pins the binary, so that only a swap brings in a newer file. It starts nothing.
func NewFleet(config Config) *Fleet {
	config.MemoryLimit = cmp.Or(config.MemoryLimit, DefaultMemoryLimit)
	config.Timeout = cmp.Or(config.Timeout, DefaultTimeout)
	config.StartTimeout = cmp.Or(config.StartTimeout, DefaultStartTimeout)
	config.Logger = cmp.Or(config.Logger, slog.New(slog.DiscardHandler))
	if config.Keys == nil {
		config.Keys = LocalKeys("")
	}
	f := &Fleet{config: config, sha256: config.SHA256}
	if config.Host != "" {
		f.launcher = host.Client{Socket: config.Host}
	} else {
		f.launcher, f.broken = launch.New(config.Path, launch.TempPrefix())
	}
	return f
}

// NewSupervisor adds a supervisor, which the caller closes. Its purpose shows in logs
// and status. onRestart, unless nil, is called when an engine that ended is replaced.
func (f *Fleet) NewSupervisor(purpose string, onRestart func()) *Supervisor {
	s := f.outsider(purpose, nil)
	s.onRestart = onRestart
	f.mu.Lock()
	defer f.mu.Unlock()
	f.supervisors = append(f.supervisors, s)
	return s
}

// outsider returns a supervisor that swaps and status leave out.
func (f *Fleet) outsider(purpose string, staged *build) *Supervisor {
	return &Supervisor{fleet: f, purpose: purpose, staged: staged, starting: make(chan struct{}, 1)}
}

func (f *Fleet) forget(s *Supervisor) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.supervisors = slices.DeleteFunc(f.supervisors, func(other *Supervisor) bool { return other == s })
}

func (f *Fleet) members() []*Supervisor {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.supervisors)
}

// Close lets go of the binary. Close the supervisors first.
func (f *Fleet) Close() {
	f.swapping.Lock()
	defer f.swapping.Unlock()
	if f.broken == nil {
		f.launcher.Close()
	}
}

func (f *Fleet) checksum() string {
	f.accepting.RLock()
	defer f.accepting.RUnlock()
	return f.sha256
}

// start starts an engine from a staged binary, or if that is nil from the accepted one.
func (f *Fleet) start(staged *build) (*process, error) {
	if f.broken != nil {
		return nil, f.broken
	}
	f.accepting.RLock()
	b := cmp.Or(staged, &build{sha256: f.sha256, refused: f.refused})
	launched, err := f.launcher.Start(launch.Request{
		Staged: b.id, SHA256: b.sha256, Refused: b.refused,
		MemoryLimit: f.config.MemoryLimit, Versions: []int{launch.ProtocolVersion},
	})
	f.accepting.RUnlock()
	if err != nil {
		return nil, err
	}
	return connect(launched, f.config)
}
