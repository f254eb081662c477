package conformance

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"syscall"
	"time"

	"github.com/hashicorp/go-plugin"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/deliver-logs/deliver/internal/engine"
	"github.com/deliver-logs/deliver/internal/engine/launch"
)

// futureVersion is a protocol version that no engine speaks.
const futureVersion = 9999

// A subject is a running engine, with no supervisor to make up for its faults.
type subject struct {
	*launch.Child
	conn *grpc.ClientConn
}

func start(binary string, versions ...int) (*launch.Child, error) {
	launcher, err := launch.New(binary, launch.TempPrefix())
	if err != nil {
		return nil, err
	}
	defer launcher.Close()
	process, err := launcher.Start(launch.Request{MemoryLimit: engine.DefaultMemoryLimit, Versions: versions})
	if err != nil {
		return nil, err
	}
	return process.(*launch.Child), nil
}

func end(child *launch.Child) {
	child.Kill()
	_ = child.Wait() // it was killed
}

// onEngine gives a check an engine of its own.
func onEngine(check func(context.Context, subject) error) func(context.Context, string) error {
	return func(ctx context.Context, binary string) error {
		child, err := start(binary, launch.ProtocolVersion)
		if err != nil {
			return err
		}
		defer end(child)
		defer context.AfterFunc(ctx, child.Kill)()
		socket, err := launch.AwaitSocket(child, engine.DefaultStartTimeout)
		if err != nil {
			return err
		}
		conn, err := grpc.NewClient("unix:"+socket, grpc.WithTransportCredentials(insecure.NewCredentials()))
		if err != nil {
			return err
		}
		defer conn.Close()
		ctx, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		return check(ctx, subject{child, conn})
	}
}

func checkHealth(ctx context.Context, s subject) error {
	reply, err := grpc_health_v1.NewHealthClient(s.conn).Check(ctx, &grpc_health_v1.HealthCheckRequest{Service: plugin.GRPCServiceName})
	if err == nil && reply.GetStatus() != grpc_health_v1.HealthCheckResponse_SERVING {
		return fmt.Errorf("its health is %s", reply.GetStatus())
	}
	return err
}

func checkCookie(ctx context.Context, binary string) error {
	ctx, cancel := context.WithTimeout(ctx, engine.DefaultStartTimeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, binary)
	cmd.Env = []string{}
	if err := cmd.Run(); cmd.ProcessState == nil {
		return err
	}
	if cmd.ProcessState.ExitCode() <= 0 {
		return fmt.Errorf("it should exit with an error, but ended with %s", cmd.ProcessState)
	}
	return nil
}

func checkVersions(_ context.Context, binary string) error {
	child, err := start(binary, futureVersion, launch.ProtocolVersion)
	if err != nil {
		return err
	}
	defer end(child)
	if _, err := launch.AwaitSocket(child, engine.DefaultStartTimeout); err != nil {
		return fmt.Errorf("offered versions %d and %d: %w", futureVersion, launch.ProtocolVersion, err)
	}
	return nil
}

func checkInterrupt(ctx context.Context, s subject) error {
	if err := syscall.Kill(s.Started().PID, syscall.SIGINT); err != nil {
		return err
	}
	// A handler that exits would take a moment.
	time.Sleep(100 * time.Millisecond)
	return checkHealth(ctx, s)
}

func checkShutdown(ctx context.Context, s subject) error {
	err := s.conn.Invoke(ctx, "/plugin.GRPCController/Shutdown", new(emptypb.Empty), new(emptypb.Empty))
	// It may be gone before it has replied.
	if code := status.Code(err); code != codes.OK && code != codes.Unavailable {
		return err
	}
	return s.awaitExit()
}

func checkLifeline(_ context.Context, s subject) error {
	s.CutLifeline()
	return s.awaitExit()
}

func (s subject) awaitExit() error {
	deadline := time.AfterFunc(engine.DefaultTimeout, s.Kill)
	exit, _ := errors.AsType[*launch.Exit](s.Wait())
	if !deadline.Stop() {
		return fmt.Errorf("it was still running after %s", engine.DefaultTimeout)
	} else if exit.Code != 0 {
		return fmt.Errorf("it ended with %w", exit)
	}
	return nil
}
