package host_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/deliver-logs/deliver/internal/engine"
	"github.com/deliver-logs/deliver/internal/engine/enginetest"
	"github.com/deliver-logs/deliver/internal/engine/host"
	"github.com/deliver-logs/deliver/internal/engine/launch"
)

var (
	quiet   = slog.New(slog.DiscardHandler)
	request = launch.Request{MemoryLimit: 1 << 30, Versions: []int{launch.ProtocolVersion}}
)

// serve returns a function that stops the server and waits for it.
func serve(t *testing.T, socket string) (stop func()) {
	t.Helper()
	server, err := host.Listen(socket, enginetest.Path(t), quiet)
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		server.Serve(ctx)
	}()
	stop = func() { cancel(); <-stopped }
	t.Cleanup(stop)
	return stop
}

func namesIn(t *testing.T, dir string) string {
	entries, err := os.ReadDir(dir)
	if err != nil {
		t.Fatal(err)
	}
	var names []string
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return strings.Join(names, " ")
}

func TestVolumeMayBeMountedElsewhere(t *testing.T) {
	socket, mount := enginetest.HostSocket(t), filepath.Join(enginetest.ShortDir(t), "mount")
	serve(t, socket)
	if err := os.Symlink(filepath.Dir(socket), mount); err != nil {
		t.Fatal(err)
	}
	fleet := engine.NewFleet(engine.Config{Host: filepath.Join(mount, filepath.Base(socket))})
	supervisor := fleet.NewSupervisor("test", nil)
	if name, _, err := supervisor.Inspect(t.Context(), "SELECT 1 FROM logs"); name != "logs" {
		t.Fatalf("got %q, %v", name, err)
	}
	if got := fleet.Status(t.Context()).Engines[0].Socket; !strings.HasPrefix(got, mount+"/") {
		t.Errorf("the engine was reached at %s", got)
	}
	supervisor.Close()
	if got := namesIn(t, mount); got != "host.sock host.sock.lock" {
		t.Errorf("left behind: %s", got)
	}
}

func TestStoppingEndsEnginesWithoutBlamingThem(t *testing.T) {
	socket := enginetest.HostSocket(t)
	stop := serve(t, socket)
	process, err := host.Client{Socket: socket}.Start(request)
	if err == nil {
		_, err = launch.AwaitSocket(process, time.Minute)
	}
	if err != nil {
		t.Fatal(err)
	}
	stop()
	if err := process.Wait(); !errors.Is(err, launch.ErrHostLost) {
		t.Errorf("the engine ended with %v", err)
	}
	if err := syscall.Kill(process.Started().PID, 0); !errors.Is(err, syscall.ESRCH) {
		t.Errorf("the engine is still there: %v", err)
	}
	if got := namesIn(t, filepath.Dir(socket)); got != "host.sock.lock" {
		t.Errorf("left behind: %s", got)
	}
}

func TestListenClearsOnlyItsOwnLeftovers(t *testing.T) {
	socket := enginetest.HostSocket(t)
	stale, err := net.ListenUnix("unix", &net.UnixAddr{Name: socket})
	if err != nil {
		t.Fatal(err)
	}
	stale.SetUnlinkOnClose(false)
	stale.Close()
	for _, folder := range []string{"host.sock-e123/inner", "host.sock-extra", "other.sock-e123"} {
		if err := os.MkdirAll(filepath.Join(filepath.Dir(socket), folder), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	serve(t, socket)
	if got := namesIn(t, filepath.Dir(socket)); got != "host.sock host.sock-extra host.sock.lock other.sock-e123" {
		t.Errorf("the folder has %s", got)
	}
	if info, err := os.Stat(socket); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the socket is %v, %v", info, err)
	}

	file := filepath.Join(filepath.Dir(socket), "file")
	if err := os.WriteFile(file, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	for path, want := range map[string]string{
		socket:                            "another engine-host serves",
		file:                              "address already in use",
		socket + strings.Repeat("x", 100): "leave room for the engines' sockets",
	} {
		if _, err := host.Listen(path, enginetest.Path(t), quiet); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	if err := (host.Client{Socket: socket}).Ping(); err != nil {
		t.Errorf("after a second server was refused: %v", err)
	}
}

func TestBadRequestsAreRefused(t *testing.T) {
	socket := enginetest.HostSocket(t)
	serve(t, socket)
	const start = `{"version":1,"op":"start","memory_limit":1000000000,`
	for text, want := range map[string]string{
		`{"version":2,"op":"ping","new":1}`:              "the request has version 2, but this engine-host speaks 1",
		`{"version":1,"op":"run"}`:                       "unknown operation",
		`{"version":1,"op":"start"}`:                     "no memory limit",
		`{"version":1,"op":"accept","staged":"x"}`:       "no longer held",
		start + `"path":"/bin/true"}`:                    `unknown field \"path\"`,
		start + `"staged":"/bin/true"}`:                  "no longer held",
		start + `"versions":["1 A=b"]}`:                  "cannot unmarshal string",
		start + `"sha256":"00"}`:                         "wrong checksum",
		start + `"sha256":"` + strings.Repeat("0", 5000): "unexpected EOF",
		"hello": "read the request",
	} {
		conn, err := net.Dial("unix", socket)
		if err != nil {
			t.Fatal(err)
		}
		fmt.Fprintln(conn, text)
		if got, err := bufio.NewReader(conn).ReadString('\n'); !strings.Contains(got, want) {
			t.Errorf("%.80s: got %q, %v; want %s", text, got, err, want)
		}
		conn.Close()
	}
}
