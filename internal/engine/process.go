package engine

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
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

	"github.com/deliver-logs/deliver/internal/engine/launch"
	"github.com/deliver-logs/deliver/internal/rawio"
)

const (
	exitOutOfMemory = 70

	healthInterval = 2 * time.Second
	shutdownGrace  = time.Second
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
	config   Config
	launched launch.Process
	socket   string
	started  time.Time
	plugin   *plugin.Client
	flight   flight.FlightServiceClient
	health   grpc_health_v1.HealthClient
	hangUp   context.CancelFunc

	exited   chan struct{}
	exitErr  error // set before exited closes
	timedOut atomic.Bool
	// A supervisor's callers read-lock this. Once it is locked, it stays so.
	calls sync.RWMutex

	mu   sync.Mutex
	idle []*exchange // oldest first
}

// connect takes a new engine through its handshake. On an error the engine has ended.
func connect(launched launch.Process, config Config) (_ *process, err error) {
	p := &process{config: config, launched: launched, started: time.Now(), exited: make(chan struct{})}
	if p.socket, err = launch.AwaitSocket(launched, config.StartTimeout); err != nil {
		return nil, err
	}
	go func() {
		defer close(p.exited)
		p.exitErr = launched.Wait()
	}()
	var line context.Context
	line, p.hangUp = context.WithCancel(context.Background())
	p.plugin = plugin.NewClient(&plugin.ClientConfig{
		HandshakeConfig:  plugin.HandshakeConfig{MagicCookieKey: launch.CookieKey, MagicCookieValue: launch.CookieValue},
		VersionedPlugins: map[int]plugin.PluginSet{launch.ProtocolVersion: {}},
		AllowedProtocols: []plugin.Protocol{plugin.ProtocolGRPC},
		SkipHostEnv:      true,
		UnixSocketConfig: &plugin.UnixSocketConfig{TempDir: launched.Folder()},
		Logger:           hclog.NewNullLogger(),
		// go-plugin always makes a folder for the socket, but the launcher has made its own.
		RunnerFunc: func(_ hclog.Logger, _ *exec.Cmd, unused string) (runner.Runner, error) {
			return pluginRunner{p}, os.Remove(unused)
		},
		// A batch fits each window and buffer, and one stalled stream cannot fill the connection's.
		GRPCDialOptions: []grpc.DialOption{
			grpc.WithContextDialer(dialUntil(line, p.socket)),
			grpc.WithInitialWindowSize(16 << 20),
			grpc.WithInitialConnWindowSize(256 << 20),
			grpc.WithReadBufferSize(256 << 10),
			grpc.WithWriteBufferSize(256 << 10),
		},
	})
	// Connecting has no deadline of its own.
	deadline := time.AfterFunc(config.StartTimeout, p.kill)
	client, err := p.plugin.Client()
	if err == nil {
		conn := client.(*plugin.GRPCClient).Conn
		p.flight, p.health = flight.NewFlightServiceClient(conn), grpc_health_v1.NewHealthClient(conn)
		// go-plugin succeeds even if nothing listens.
		err = p.checkHealth()
	}
	if !deadline.Stop() {
		err = fmt.Errorf("no answer within %s", config.StartTimeout)
	}
	if err != nil {
		p.stop()
		return nil, fmt.Errorf("connect to %s: %w", launched.Started().Path, err)
	}
	go p.watchHealth()
	return p, nil
}

// dialUntil makes connections that close when line ends.
func dialUntil(line context.Context, socket string) func(context.Context, string) (net.Conn, error) {
	return func(context.Context, string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(line, "unix", socket)
		if err != nil {
			return nil, err
		}
		context.AfterFunc(line, func() { conn.Close() })
		// With less, a batch goes in pieces, and the two processes wake each other for each.
		return rawio.Conn(conn), conn.(*net.UnixConn).SetWriteBuffer(1 << 20)
	}
}

// watchHealth ends a frozen engine even when it is idle, and cleans up after any exit.
func (p *process) watchHealth() {
	defer p.stop()
	ticker := time.NewTicker(healthInterval)
	defer ticker.Stop()
	for {
		select {
		case <-p.exited:
			return
		case <-ticker.C:
		}
		if p.call(p.checkHealth) != nil {
			return
		}
	}
}

func (p *process) checkHealth() error {
	reply, err := p.health.Check(context.Background(), &grpc_health_v1.HealthCheckRequest{Service: plugin.GRPCServiceName})
	if err == nil && reply.GetStatus() != grpc_health_v1.HealthCheckResponse_SERVING {
		return errors.New("not serving")
	}
	return err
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

// crash says why the process exited. It is a *CrashError unless the engine's work cannot be to blame.
func (p *process) crash() error {
	exit, ok := errors.AsType[*launch.Exit](p.exitErr)
	switch {
	case !ok:
		return fmt.Errorf("the engine is unavailable: %w", p.exitErr)
	case p.timedOut.Load():
		return &CrashError{Cause: "gave no answer within " + p.config.Timeout.String(), Exhausted: true}
	case exit.Code == exitOutOfMemory:
		return &CrashError{Cause: "needed more than its " + humanize.IBytes(uint64(p.config.MemoryLimit)) + " of memory", Exhausted: true}
	case exit.Code == 0:
		return &CrashError{Cause: "exited"}
	}
	return &CrashError{Cause: "crashed (" + exit.Status + ")"}
}

func (p *process) hasExited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// kill also cuts the connection: a frozen engine-host cannot kill, and calls must end anyway.
func (p *process) kill() {
	p.launched.Kill()
	p.hangUp()
}

// stop asks the engine to exit and waits for it. go-plugin's request has no
// deadline, so a frozen engine is killed on our own timer.
func (p *process) stop() {
	defer time.AfterFunc(shutdownGrace, p.kill).Stop()
	p.plugin.Kill()
	p.kill()
	<-p.exited
}

// drain turns new calls away, waits for those under way, and stops the engine.
func (p *process) drain() {
	p.calls.Lock() //nolint:staticcheck // stays locked, so that a late caller looks for the next engine
	p.stop()
}

func (p *process) release() { p.calls.RUnlock() }

func (p *process) binary() string { return p.launched.Started().Binary }
