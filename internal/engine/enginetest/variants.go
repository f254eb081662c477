package enginetest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/flight"
	"github.com/hashicorp/go-plugin"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/proto"

	"github.com/deliver-logs/deliver/internal/engine"
	"github.com/deliver-logs/deliver/internal/engine/enginepb"
	"github.com/deliver-logs/deliver/internal/engine/launch"
)

// Script returns a program that runs shell commands.
func Script(t testing.TB, commands string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "engine")
	// A child forked meanwhile would hold the file open for writing, and it could not be run.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	if err := os.WriteFile(path, []byte("#!/bin/sh\n"+commands+"\n"), 0o700); err != nil {
		t.Fatal(err)
	}
	return path
}

// Install points path at a binary in one step, as an upgrade would.
func Install(t testing.TB, binary, path string) {
	t.Helper()
	if err := errors.Join(os.Symlink(binary, path+".new"), os.Rename(path+".new", path)); err != nil {
		t.Fatal(err)
	}
}

// Rewriting returns another engine: the real one, behind a proxy that replaces text in each
// query. That can make it plan a query differently, or get it wrong.
func Rewriting(t testing.TB, old, replacement string) string {
	t.Helper()
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	quote := func(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }
	return Script(t, fmt.Sprintf(`exec %s %s %s %s %s "$2"`, quote(self), proxyArgument, quote(Path(t)), quote(old), quote(replacement)))
}

// Given this argument, any test program that imports the package becomes the proxy.
const proxyArgument = "-be-engine-proxy"

func init() {
	if len(os.Args) == 6 && os.Args[1] == proxyArgument {
		if err := serveProxy(os.Args[2], strings.NewReplacer(os.Args[3], os.Args[4]), os.Args[5]); err != nil {
			log.Fatal(err)
		}
		os.Exit(0)
	}
}

func serveProxy(path string, rewrite *strings.Replacer, memoryLimit string) error {
	limit, parseErr := strconv.ParseInt(memoryLimit, 10, 64)
	launcher, err := launch.New(path, launch.TempPrefix())
	if err = cmp.Or(parseErr, err); err != nil {
		return err
	}
	inner, err := launcher.Start(launch.Request{MemoryLimit: limit, Versions: []int{launch.ProtocolVersion}})
	if err != nil {
		return err
	}
	socket, err := launch.AwaitSocket(inner, engine.DefaultStartTimeout)
	if err != nil {
		return err
	}
	conn, err := grpc.NewClient("unix:"+socket, grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(math.MaxInt32)))
	if err != nil {
		return err
	}
	go func() {
		_, _ = io.Copy(io.Discard, os.NewFile(3, "lifeline"))
		os.Exit(0)
	}()
	go func() {
		exit, _ := errors.AsType[*launch.Exit](inner.Wait())
		os.Exit(exit.Code)
	}()
	plugin.Serve(&plugin.ServeConfig{
		HandshakeConfig:  plugin.HandshakeConfig{MagicCookieKey: launch.CookieKey, MagicCookieValue: launch.CookieValue},
		VersionedPlugins: map[int]plugin.PluginSet{launch.ProtocolVersion: {"flight": &proxy{inner: flight.NewFlightServiceClient(conn), rewrite: rewrite}}},
		GRPCServer: func(options []grpc.ServerOption) *grpc.Server {
			return grpc.NewServer(append(options, grpc.MaxRecvMsgSize(math.MaxInt32))...)
		},
	})
	return nil
}

type proxy struct {
	plugin.NetRPCUnsupportedPlugin
	flight.BaseFlightServer
	inner   flight.FlightServiceClient
	rewrite *strings.Replacer
}

func (p *proxy) GRPCServer(_ *plugin.GRPCBroker, server *grpc.Server) error {
	flight.RegisterFlightServiceServer(server, p)
	return nil
}

func (*proxy) GRPCClient(context.Context, *plugin.GRPCBroker, *grpc.ClientConn) (any, error) {
	return nil, errors.ErrUnsupported
}

func (p *proxy) DoAction(action *flight.Action, out flight.FlightService_DoActionServer) (err error) {
	// Both actions have their SQL in field 1.
	var request enginepb.PrepareRequest
	if err := proto.Unmarshal(action.Body, &request); err != nil {
		return err
	}
	request.Sql = p.rewrite.Replace(request.Sql)
	if action.Body, err = proto.Marshal(&request); err != nil {
		return err
	}
	results, err := p.inner.DoAction(out.Context(), action)
	if err != nil {
		return err
	}
	return relay(results.Recv, out.Send)
}

func (p *proxy) DoExchange(outer flight.FlightService_DoExchangeServer) error {
	inner, err := p.inner.DoExchange(outer.Context())
	if err != nil {
		return err
	}
	go func() {
		// Whatever goes wrong shows in the replies.
		_ = relay(outer.Recv, func(message *flight.FlightData) error {
			if descriptor := message.FlightDescriptor; descriptor != nil {
				descriptor.Cmd = []byte(p.rewrite.Replace(string(descriptor.Cmd)))
			}
			return inner.Send(message)
		})
		_ = inner.CloseSend()
	}()
	return relay(inner.Recv, outer.Send)
}

func relay[T any](receive func() (T, error), send func(T) error) error {
	for {
		message, err := receive()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err == nil {
			err = send(message)
		}
		if err != nil {
			return err
		}
	}
}
