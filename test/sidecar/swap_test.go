// Package sidecar tests the built programs together: deliver, engine-host and the engines that they start and swap.
package sidecar

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/deliver-logs/deliver/internal/engine/enginetest"
	"github.com/deliver-logs/deliver/test/harness"
)

const (
	query   = "SELECT RayID AS RayID, upper(ClientIP) AS ip FROM http_requests"
	swapped = `deliver_engine_swaps_total{outcome="swapped"}`
)

// A pod is a server with one job, and an engine path that a test can put other binaries at.
type pod struct {
	*harness.Server
	t    *testing.T
	path string
	job  harness.Resource
	sent atomic.Int64
}

func newPod(t *testing.T, hosted bool, args ...string) *pod {
	p := &pod{t: t, path: filepath.Join(t.TempDir(), "flight-engine")}
	enginetest.Install(t, enginetest.Path(t), p.path)
	if p.Server = harness.New(t, args...); hosted {
		p.Host = enginetest.NewHost(t, p.path)
	} else {
		p.Args = append(p.Args, "--engine", p.path)
	}
	return p
}

func (p *pod) addJob() {
	transformer := p.Create(harness.Transformers, harness.Object{"name": "test", "code": query})
	p.job = p.Create(harness.Jobs, harness.Object{
		"name": "main", "dataset": "http_requests", "transformer_id": transformer.ID,
		"destination_conf": p.Folder("out"), "enabled": true, "max_upload_interval_seconds": 1,
	})
}

// push sends the next numbered records. Only one goroutine at a time may call it.
func (p *pod) push() {
	var body strings.Builder
	for range 200 {
		fmt.Fprintf(&body, "{\"RayID\":\"%d\",\"ClientIP\":\"2001:db8::a\"}\n", p.sent.Add(1))
	}
	reply, err := p.Send(p.t.Context(), harness.AdminToken, http.MethodPost, "/ingest/http_requests", strings.NewReader(body.String()))
	if err != nil || reply.Status != http.StatusOK {
		p.t.Errorf("push: %v, %v", reply, err)
	}
}

func (p *pod) wantEachRecordOnce() {
	p.t.Helper()
	sent := p.sent.Load()
	if got := p.Settled(p.job); got != (harness.Ledger{Read: sent, Delivered: sent}) {
		p.t.Errorf("sent %d, but the ledger is %+v", sent, got)
	}
	var want []string
	for n := range sent {
		want = append(want, fmt.Sprintf(`{"RayID":"%d","ip":"2001:DB8::A"}`, n+1))
	}
	slices.Sort(want)
	if got := p.FolderRows("out"); !slices.Equal(got, want) {
		p.t.Errorf("the %d rows delivered are not the %d sent", len(got), len(want))
	}
}

// engine runs `deliver engine ...`, which must exit with the status and say each of the texts.
func (p *pod) engine(args string, status int, want ...string) {
	p.t.Helper()
	cmd := exec.Command(p.Command().Path, append([]string{"engine", "--server", p.URL()}, strings.Fields(args)...)...)
	cmd.Env = p.Env
	out, err := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != status || slices.ContainsFunc(want, func(text string) bool { return !strings.Contains(string(out), text) }) {
		p.t.Fatalf("deliver engine %s: %v\n%s\nwant status %d and %q", args, err, out, status, want)
	}
}

func checksum(t *testing.T, path string) string {
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return fmt.Sprintf("%x", sha256.Sum256(text))
}

func TestSwapsUnderLoad(t *testing.T) {
	for name, hosted := range map[string]bool{"child": false, "engine-host": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newPod(t, hosted)
			if hosted {
				p.Host.Start()
			}
			p.Start()
			p.addJob()
			var load sync.WaitGroup
			var done atomic.Bool
			defer load.Wait()
			defer done.Store(true)
			load.Go(func() {
				for !done.Load() {
					p.push()
					time.Sleep(20 * time.Millisecond)
				}
			})
			p.swapInTurn()
			done.Store(true)
			load.Wait()
			p.wantEachRecordOnce()
			if job := p.Call(http.MethodGet, p.job.Path, nil).Body; !strings.Contains(job, `"last_error":null`) {
				t.Errorf("the job met an error: %s", job)
			}
			p.Stop()
		})
	}
}

func (p *pod) swapInTurn() {
	t := p.t
	awaitDelivery := func() {
		sent := p.sent.Load()
		harness.Eventually(t, "delivery to go on", func() bool { return p.Ledger(p.job).Delivered > sent })
	}
	awaitDelivery()
	p.engine("status", 0, "jobs: "+p.path, "socket /", "job 1: streams", "upper(ClientIP)", "validation: ")

	// This one plans the query with other input and reply columns.
	enginetest.Install(t, enginetest.Rewriting(t, "RayID AS", "RayID || '' AS"), p.path)
	p.Hangup()
	harness.Eventually(t, "the swap", func() bool { return p.Metric(swapped) == 1 })
	awaitDelivery()

	for _, bad := range []struct{ binary, args, reason string }{
		{enginetest.Script(t, `echo "1|2|unix|$PLUGIN_UNIX_SOCKET_DIR/s|grpc"; sleep 600`), "swap", `speaks protocol version "2", but this program speaks 1`},
		{enginetest.Script(t, "sleep 600"), "swap", "made no handshake within 10s"},
		{enginetest.Path(t), "swap --sha256 " + strings.Repeat("0", 64), "wrong checksum"},
		{enginetest.Rewriting(t, "upper(ClientIP)", "lower(ClientIP) || ' '"), "swap", `job 1 ("main"): the new engine gives other output`},
		{enginetest.Rewriting(t, "http_requests", "http_requests WHERE ClientIP IS NOT NULL"), "swap", "filters a generated record that the old one passes"},
		{enginetest.Rewriting(t, "upper", "uper"), "swap", `job 1 ("main"): it fails on the new engine`},
	} {
		enginetest.Install(t, bad.binary, p.path)
		p.engine(bad.args, 1, "the old engine stays", bad.reason)
		p.engine("status", 0, "refused at", bad.reason)
	}
	awaitDelivery()

	enginetest.Install(t, enginetest.Path(t), p.path)
	sum := checksum(t, p.path)
	p.engine("swap --sha256 "+sum, 0, "job 1: the same on 500 generated records, of which 500 gave output", "Swapped")
	p.engine("status", 0, "checksum:   "+sum, "done at")
	awaitDelivery()
}

func TestEitherContainerMayStartFirstOrRestart(t *testing.T) {
	t.Parallel()
	p := newPod(t, true)
	isReady := func() bool { return p.CallAs("", http.MethodGet, "/readyz", nil).Status == http.StatusOK }
	p.Start()
	if isReady() {
		t.Error("ready with no engine")
	}
	p.Host.Start()
	harness.Eventually(t, "the server to be ready", isReady)
	p.addJob()

	p.Host.Stop()
	p.push()
	harness.Eventually(t, "the job to show why it waits", func() bool {
		return strings.Contains(p.Call(http.MethodGet, p.job.Path, nil).Body, "engine-host is unavailable")
	})
	if !isReady() {
		t.Error("a server that can take in records is not ready")
	}
	p.Host.Start()
	p.Host.Signal(syscall.SIGHUP)
	p.wantEachRecordOnce()

	p.Kill()
	harness.Eventually(t, "the engines and their folders to go", func() bool {
		folders, _ := filepath.Glob(p.Host.Socket + "-e*")
		return len(folders) == 0
	})
	p.Start()
	p.push()
	p.wantEachRecordOnce()
	p.Host.Stop()
}

func TestARestartedHostDoesNotRunARefusedBinary(t *testing.T) {
	t.Parallel()
	p := newPod(t, true)
	p.Host.Start()
	p.Start()
	p.addJob()
	// Refusing the accepted binary's own bytes must not ban them.
	p.engine("swap --sha256 "+strings.Repeat("0", 64), 1, "wrong checksum")
	enginetest.Install(t, enginetest.Rewriting(t, "upper(ClientIP)", "lower(ClientIP)"), p.path)
	p.engine("swap", 1, "gives other output")

	p.Host.Kill()
	p.Host.Start()
	p.push()
	harness.Eventually(t, "the job to show why it waits", func() bool {
		return strings.Contains(p.Call(http.MethodGet, p.job.Path, nil).Body, "a swap refused")
	})
	p.Host.Kill()
	enginetest.Install(t, enginetest.Path(t), p.path)
	p.Host.Start()
	p.wantEachRecordOnce()
}

func TestSwapCuresAnImageThatRefusesTheJob(t *testing.T) {
	t.Parallel()
	p := newPod(t, true)
	p.Host.Start()
	p.Start()
	p.addJob()
	p.push()
	p.wantEachRecordOnce()

	p.Host.Kill()
	enginetest.Install(t, enginetest.Rewriting(t, "upper", "uper"), p.path)
	p.Host.Start()
	p.push()
	harness.Eventually(t, "the job to show why it waits", func() bool {
		return strings.Contains(p.Call(http.MethodGet, p.job.Path, nil).Body, "uper")
	})
	p.engine("swap", 0, "job 1: it fails on both engines")
	enginetest.Install(t, enginetest.Path(t), p.path)
	p.engine("swap", 0, "job 1: it runs on the new engine, but not on the old")
	p.wantEachRecordOnce()
}

func TestOnlyAnAdminSwapsAndNoneNamesAFile(t *testing.T) {
	t.Parallel()
	p := newPod(t, false)
	p.Start()
	reader := p.Token(harness.Object{"name": "reader", "role": "read"})
	for _, c := range []struct {
		token, method, path string
		body                any
		status              int
	}{
		{reader, http.MethodGet, "/engine", nil, http.StatusForbidden},
		{reader, http.MethodPost, "/engine/swap", nil, http.StatusForbidden},
		{harness.AdminToken, http.MethodPost, "/engine/swap", harness.Object{"path": p.path}, http.StatusBadRequest},
		{harness.AdminToken, http.MethodPost, "/engine/swap", harness.Object{"sha256": "abc"}, http.StatusBadRequest},
		{harness.AdminToken, http.MethodPost, "/engine/swap", nil, http.StatusOK},
	} {
		if reply := p.CallAs(c.token, c.method, harness.Account+c.path, c.body); reply.Status != c.status {
			t.Errorf("%s %s %v: %d %s", c.method, c.path, c.body, reply.Status, reply.Body)
		}
	}
}

func TestWrongChecksumStopsTheStart(t *testing.T) {
	t.Parallel()
	p := newPod(t, false, "--engine-sha256", strings.Repeat("0", 64))
	if out, err := p.Command().CombinedOutput(); err == nil || !strings.Contains(string(out), "has SHA-256 "+checksum(t, p.path)) {
		t.Errorf("%v: %s", err, out)
	}
}

func TestEngineHostCommands(t *testing.T) {
	t.Parallel()
	host := enginetest.NewHost(t, enginetest.Path(t))
	host.Start()
	for _, c := range []struct {
		args   []string
		status int
		want   string
	}{
		{nil, 2, "give the socket's path with --socket"},
		{[]string{"ping", "--socket", host.Socket}, 0, ""},
		{[]string{"ping", "--socket", host.Socket + "x"}, 1, "engine-host is unavailable"},
		{[]string{"--socket", host.Socket}, 1, "another engine-host serves"},
		{[]string{"check", enginetest.Path(t)}, 0, "passed all"},
		{[]string{"check", enginetest.Script(t, "echo hello")}, 1, "is not an engine"},
	} {
		cmd := exec.Command(enginetest.HostPath(t), c.args...)
		if out, err := cmd.CombinedOutput(); cmd.ProcessState.ExitCode() != c.status || !strings.Contains(string(out), c.want) {
			t.Errorf("%v: %v\n%s", c.args, err, out)
		}
	}
}
