//go:build integration

package deploy

import (
	"bytes"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/deliver-logs/deliver/test/harness"
)

type object = harness.Object

func writeFile(t *testing.T, dir, name, text string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	harness.Must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func toJSON(t *testing.T, value any) string {
	t.Helper()
	text, err := json.Marshal(value)
	harness.Must(t, err)
	return string(text)
}

// tool prepares an outside program. It sees nothing of the user's clusters, daemons or proxies.
func tool(t *testing.T, name string, args ...string) *exec.Cmd {
	t.Helper()
	cmd := exec.Command(name, args...)
	if cmd.Err != nil {
		t.Fatalf("%v; run these tests with `make test-integration`", cmd.Err)
	}
	cmd.Env = []string{"HOME=" + t.TempDir(), "PATH=" + os.Getenv("PATH")}
	return cmd
}

// A process runs until the test ends.
type process struct {
	t       *testing.T
	cmd     *exec.Cmd
	logFile string
	exited  chan struct{}
}

func start(t *testing.T, cmd *exec.Cmd) *process {
	t.Helper()
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	harness.Must(t, err)
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	harness.Must(t, cmd.Start())
	p := &process{t: t, cmd: cmd, logFile: log.Name(), exited: make(chan struct{})}
	go func() {
		_ = cmd.Wait() // the status is in ProcessState
		close(p.exited)
	}()
	t.Cleanup(func() {
		_ = cmd.Process.Kill() // it may have exited
		<-p.exited
		if log := p.log(); t.Failed() {
			t.Logf("the end of the log of %s:\n%s", cmd, log[max(0, len(log)-3000):])
		}
	})
	return p
}

func (p *process) log() string { return readFile(p.t, p.logFile) }

func (p *process) hasExited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// await waits for a condition that needs the process running.
func (p *process) await(what string, condition func() bool) {
	p.t.Helper()
	harness.Eventually(p.t, what, func() bool {
		if p.hasExited() {
			p.t.Fatalf("waiting for %s: %v", what, p.cmd.ProcessState)
		}
		return condition()
	})
}

// freePort is for servers that cannot choose a port and tell of it.
func freePort(t *testing.T) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	harness.Must(t, err)
	defer listener.Close()
	_, port, err := net.SplitHostPort(listener.Addr().String())
	harness.Must(t, err)
	return port
}

// An endpoint is an HTTP server that speaks JSON.
type endpoint struct {
	t          *testing.T
	transport  http.RoundTripper
	url, token string
}

// try returns status 0 if there is no reply. A []byte body is sent as it is, and any other as JSON.
func (e endpoint) try(method, path string, body any) (status int, reply string) {
	e.t.Helper()
	raw, isRaw := body.([]byte)
	if !isRaw && body != nil {
		raw = []byte(toJSON(e.t, body))
	}
	request, err := http.NewRequestWithContext(e.t.Context(), method, e.url+path, bytes.NewReader(raw))
	harness.Must(e.t, err)
	if !isRaw {
		request.Header.Set("Content-Type", "application/json")
	}
	if e.token != "" {
		request.Header.Set("Authorization", "Bearer "+e.token)
	}
	response, err := (&http.Client{Transport: e.transport, Timeout: time.Minute}).Do(request)
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	harness.Must(e.t, err)
	return response.StatusCode, string(text)
}

func (e endpoint) answers(path string) bool {
	status, _ := e.try(http.MethodGet, path, nil)
	return status == http.StatusOK
}

// call makes a request that must succeed.
func (e endpoint) call(method, path string, body any) string {
	e.t.Helper()
	status, reply := e.try(method, path, body)
	if status/100 != 2 {
		e.t.Fatalf("%s %s: %d %s", method, path, status, reply)
	}
	return reply
}

func fromJSON[T any](t *testing.T, text string) (value T) {
	t.Helper()
	harness.Must(t, json.Unmarshal([]byte(text), &value))
	return value
}

func get[T any](e endpoint, path string) T {
	e.t.Helper()
	return fromJSON[T](e.t, e.call(http.MethodGet, path, nil))
}
