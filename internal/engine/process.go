package engine

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/apache/arrow-go/v18/arrow/flight"
	"github.com/dustin/go-humanize"
	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/go-plugin"
	"github.com/hashicorp/go-plugin/runner"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"
)

const (
	protocolVersion = 1
	exitOutOfMemory = 70

	startTimeout   = 10 * time.Second
	healthInterval = 2 * time.Second
	shutdownGrace  = time.Second

	// A socket's path has at most 107 bytes, of which go-plugin and the engine add about 35.
	maxSocketRoot = 70
)

// A CrashError says that an engine process ended, or was ended, during a call.
type CrashError struct {
	Cause string // completes "the engine ..."
	// Exhausted is set when it ran out of memory or time.
	Exhausted bool
}

func (e *CrashError) Error() string { return "the engine " + e.Cause }

// A process is one run of the engine.
type process struct {
	config  Config
	plugin  *plugin.Client
	runner  runner.Runner
	flight  flight.FlightServiceClient
	started time.Time

	exited   chan struct{}
	exitErr  error // set before exited closes
	timedOut atomic.Bool

	mu   sync.Mutex
	idle []*exchange // oldest first
}

// watchedRunner tells its process of the exit, which go-plugin keeps to itself.
type watchedRunner struct {
	runner.Runner
	process *process
}

func (r watchedRunner) Wait(ctx context.Context) error {
	defer close(r.process.exited)
	r.process.exitErr = r.Runner.Wait(ctx)
	return r.process.exitErr
}

func startProcess(config Config) (*process, error) {
	p := &process{config: config, started: time.Now(), exited: make(chan struct{})}
	socketRoot := os.TempDir()
	if len(socketRoot) > maxSocketRoot {
		socketRoot = "/tmp"
	}
	var socketDir string
	p.plugin = plugin.NewClient(&plugin.ClientConfig{
		HandshakeConfig:  plugin.HandshakeConfig{MagicCookieKey: "DELIVER_ENGINE_COOKIE", MagicCookieValue: "flight-engine"},
		VersionedPlugins: map[int]plugin.PluginSet{protocolVersion: {}},
		AllowedProtocols: []plugin.Protocol{plugin.ProtocolGRPC},
		SkipHostEnv:      true,
		StartTimeout:     startTimeout,
		UnixSocketConfig: &plugin.UnixSocketConfig{TempDir: socketRoot},
		Logger:           hclog.NewNullLogger(),
		RunnerFunc: func(_ hclog.Logger, spec *exec.Cmd, dir string) (runner.Runner, error) {
			socketDir = dir
			p.runner = watchedRunner{newChild(config.Path, config.MemoryLimit, spec.Env), p}
			return p.runner, nil
		},
		// A batch fits each window and buffer, and one stalled stream cannot fill the connection's.
		GRPCDialOptions: []grpc.DialOption{
			grpc.WithInitialWindowSize(16 << 20),
			grpc.WithInitialConnWindowSize(256 << 20),
			grpc.WithReadBufferSize(256 << 10),
			grpc.WithWriteBufferSize(256 << 10),
		},
	})
	client, err := p.plugin.Client()
	if err != nil {
		p.stop()
		os.RemoveAll(socketDir)
		return nil, fmt.Errorf("start %s: %w", config.Path, errors.Join(err, p.exitErr))
	}
	conn := client.(*plugin.GRPCClient).Conn
	p.flight = flight.NewFlightServiceClient(conn)
	go p.watchHealth(grpc_health_v1.NewHealthClient(conn))
	return p, nil
}

// watchHealth ends a frozen engine even when it is idle, and cleans up after any exit.
func (p *process) watchHealth(health grpc_health_v1.HealthClient) {
	defer p.stop()
	ticker := time.NewTicker(healthInterval)
	defer ticker.Stop()
	for {
		select {
		case <-p.exited:
			return
		case <-ticker.C:
		}
		err := p.call(func() error {
			reply, err := health.Check(context.Background(), &grpc_health_v1.HealthCheckRequest{Service: plugin.GRPCServiceName})
			if err == nil && reply.GetStatus() != grpc_health_v1.HealthCheckResponse_SERVING {
				return errors.New("not serving")
			}
			return err
		})
		if err != nil {
			return
		}
	}
}

// call runs one request under the deadline. An engine that fails a request,
// other than by refusing it, is killed: its state is unknown. Calls are not
// cancelled, since the engine could go on computing where no deadline watches it.
func (p *process) call(request func() error) error {
	deadline := time.AfterFunc(p.config.Timeout, func() {
		p.timedOut.Store(true)
		p.kill()
	})
	err := request()
	deadline.Stop()
	switch status.Code(err) {
	case codes.OK:
		return nil
	case codes.InvalidArgument, codes.FailedPrecondition, codes.Unimplemented:
		return fmt.Errorf("the engine refused the request: %s", status.Convert(err).Message())
	}
	p.kill()
	<-p.exited
	return p.crash()
}

// crash says why the process exited.
func (p *process) crash() *CrashError {
	var exit interface{ ExitCode() int }
	switch {
	case p.timedOut.Load():
		return &CrashError{Cause: "gave no answer within " + p.config.Timeout.String(), Exhausted: true}
	case errors.As(p.exitErr, &exit) && exit.ExitCode() == exitOutOfMemory:
		return &CrashError{Cause: "needed more than its " + humanize.IBytes(uint64(p.config.MemoryLimit)) + " of memory", Exhausted: true}
	case p.exitErr == nil:
		return &CrashError{Cause: "exited"}
	}
	return &CrashError{Cause: "crashed (" + p.exitErr.Error() + ")"}
}

func (p *process) hasExited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

func (p *process) kill() {
	if p.runner != nil && p.runner.ID() != "" {
		_ = p.runner.Kill(context.Background()) // if it cannot be signalled it is gone
	}
}

// stop asks the engine to exit and waits for it. go-plugin's request has no
// deadline, so a frozen engine is killed on our own timer.
func (p *process) stop() {
	defer time.AfterFunc(shutdownGrace, p.kill).Stop()
	p.plugin.Kill()
}

func (p *process) pid() int {
	pid, _ := strconv.Atoi(p.runner.ID())
	return pid
}
