//go:build integration

package deploy

import (
	"encoding/json"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"syscall"
	"testing"

	"github.com/deliver-logs/deliver/internal/engine/enginetest"
	"github.com/deliver-logs/deliver/test/harness"
)

// A container is a command as a container engine would run it. Bubblewrap stands in for the engine,
// with bin/ and this machine's /usr for the image. The command is process 1 of its own namespace,
// and can write only to its mounts.
type container struct {
	command   []string
	env       map[string]string
	mounts    map[string]mount // by their paths inside
	noNetwork bool
}

type mount struct {
	source   string
	readOnly bool
}

func (c container) exec(t *testing.T, command []string, options ...string) *exec.Cmd {
	user := firstMatch(t, "Dockerfile", `^USER (\d+)`)
	args := append(options,
		"--unshare-user", "--uid", user, "--gid", user, "--unshare-pid", "--as-pid-1", "--die-with-parent",
		"--ro-bind", "/usr", "/usr", "--ro-bind-try", "/bin", "/bin", "--ro-bind-try", "/lib", "/lib", "--ro-bind-try", "/lib64", "/lib64",
		"--ro-bind", filepath.Dir(enginetest.Path(t)), "/usr/local/bin", "--proc", "/proc", "--dev", "/dev",
		"--clearenv", "--setenv", "PATH", "/usr/local/bin:/usr/bin:/bin", "--chdir", "/",
	)
	if c.noNetwork {
		args = append(args, "--unshare-net")
	}
	for name, value := range c.env {
		args = append(args, "--setenv", name, value)
	}
	for _, path := range slices.Sorted(maps.Keys(c.mounts)) {
		kind := "--bind"
		if c.mounts[path].readOnly {
			kind = "--ro-bind"
		}
		args = append(args, kind, c.mounts[path].source, path)
	}
	return tool(t, "bwrap", slices.Concat(args, []string{"--remount-ro", "/", "--"}, command)...)
}

type runningContainer struct {
	*process
	pid int // of the command, as seen from outside
}

func (c container) start(t *testing.T, moreArgs ...string) runningContainer {
	t.Helper()
	info, bwrapEnd, err := os.Pipe()
	harness.Must(t, err)
	defer info.Close()
	cmd := c.exec(t, slices.Concat(c.command, moreArgs), "--info-fd", "3")
	cmd.ExtraFiles = []*os.File{bwrapEnd}
	p := start(t, cmd)
	bwrapEnd.Close()
	var child struct {
		PID int `json:"child-pid"`
	}
	if err := json.NewDecoder(info).Decode(&child); err != nil || child.PID <= 0 {
		t.Fatalf("bubblewrap, which needs user namespaces, did not start: %v", err)
	}
	return runningContainer{p, child.PID}
}

// signal sends a signal that ends the container, and returns its exit status.
func (c runningContainer) signal(signal syscall.Signal) int {
	c.t.Helper()
	if c.hasExited() {
		c.t.Fatalf("the container had already ended: %v", c.cmd.ProcessState)
	}
	harness.Must(c.t, syscall.Kill(c.pid, signal))
	harness.Eventually(c.t, "the container to end", c.hasExited)
	return c.cmd.ProcessState.ExitCode()
}

func (c runningContainer) stop() {
	c.t.Helper()
	harness.Equal(c.t, "the exit status after SIGTERM", c.signal(syscall.SIGTERM), 0)
}

// A server is a container that runs `deliver serve`.
type server struct {
	runningContainer
	endpoint
}

var listeningPattern = regexp.MustCompile(`listening.*?(https?://127\.0\.0\.1:\d+)`)

// serve starts the container with one change: a last flag moves it to a free port on loopback.
func (c container) serve(t *testing.T, transport http.RoundTripper) server {
	t.Helper()
	running := c.start(t, "--listen=127.0.0.1:0")
	running.await("the server to listen", func() bool { return listeningPattern.MatchString(running.log()) })
	url := listeningPattern.FindStringSubmatch(running.log())[1]
	return server{running, endpoint{t, transport, url, c.env["DELIVER_TOKEN"]}}
}

// createJob makes a job that leaves only the RayID of a dataset's records.
func (s server) createJob(dataset, destination string, intervalSeconds int) {
	sql := s.call(http.MethodPost, harness.Transformers, object{"name": "test", "code": "SELECT RayID FROM " + dataset})
	s.call(http.MethodPost, harness.Jobs, object{
		"dataset": dataset, "transformer_id": fromJSON[struct{ Result struct{ ID int64 } }](s.t, sql).Result.ID,
		"destination_conf": destination, "max_upload_interval_seconds": intervalSeconds, "enabled": true,
	})
}

func (s server) push(dataset, rayID string) {
	s.call(http.MethodPost, "/ingest/"+dataset, object{"RayID": rayID, "ClientIP": "192.0.2.1"})
}

// deliversOnShutdown pushes a record that only the drain can deliver in time, then stops the server.
func (s server) deliversOnShutdown(receiver *harness.Receiver) {
	s.createJob("http_requests", receiver.URL, 300)
	s.push("http_requests", "drained")
	s.stop()
	harness.Equal(s.t, "the rows", receiver.Rows(), []string{`{"RayID":"drained"}`})
}
