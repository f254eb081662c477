//go:build integration

package deploy

import (
	"maps"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/deliver-logs/deliver/test/harness"
)

func TestTheImagesOwnCommand(t *testing.T) {
	t.Parallel()
	instruction := func(name string) []string {
		return fromJSON[[]string](t, firstMatch(t, "Dockerfile", "^"+name+" (.+)"))
	}
	c := container{
		command: append(instruction("ENTRYPOINT"), instruction("CMD")...),
		env:     map[string]string{"DELIVER_TOKEN": harness.AdminToken},
		mounts:  map[string]mount{"/var/lib/deliver": {source: t.TempDir()}, "/tmp": {source: t.TempDir()}},
	}
	receiver := harness.NewReceiver(t)
	c.serve(t, &http.Transport{}).deliversOnShutdown(receiver)
}

type composeService struct {
	Entrypoint, Command, Tmpfs []string
	Environment                map[string]string
	Volumes                    []struct{ Source, Target string }
	NetworkMode                string `json:"network_mode"`
	Healthcheck                struct{ Test []string }
	Ports                      []struct {
		HostIP string `json:"host_ip"`
	}
}

func (s composeService) container(t *testing.T, volumes map[string]string) container {
	c := container{
		command: slices.Concat(s.Entrypoint, s.Command), env: s.Environment,
		mounts: map[string]mount{}, noNetwork: s.NetworkMode == "none",
	}
	owned := strings.Fields(firstMatch(t, "Dockerfile", `install -d -o (.+)`))
	for _, volume := range s.Volumes {
		if !slices.Contains(owned, volume.Target) {
			t.Errorf("the image does not give %s to its user, so the volume would be root's", volume.Target)
		}
		if volume.Source == "" || volumes[volume.Source] == "" {
			volumes[volume.Source] = t.TempDir()
		}
		c.mounts[volume.Target] = mount{source: volumes[volume.Source]}
	}
	for _, path := range s.Tmpfs {
		c.mounts[path] = mount{source: t.TempDir()}
	}
	return c
}

func TestTheComposeFile(t *testing.T) {
	t.Parallel()
	// A copy, away from any files of secrets that lie beside the real one.
	dir := t.TempDir()
	file := writeFile(t, dir, "compose.yaml", readFile(t, "compose.yaml"))
	args := []string{"--file", file, "config", "--format", "json"}
	if text, err := tool(t, "docker-compose", args...).CombinedOutput(); err == nil || !strings.Contains(string(text), "DELIVER_TOKEN") {
		t.Errorf("without a token: %v: %s", err, text)
	}
	writeFile(t, dir, ".env", "DELIVER_TOKEN="+harness.AdminToken)
	output(t, tool(t, "docker-compose", args...))
	writeFile(t, dir, "deliver.env", "A_SECRET=private")
	services := fromJSON[struct{ Services map[string]composeService }](t, output(t, tool(t, "docker-compose", args...))).Services

	volumes := map[string]string{}
	deliver, engine := services["deliver"].container(t, volumes), services["engine"].container(t, volumes)
	harness.Equal(t, "the server's environment", deliver.env, map[string]string{"DELIVER_TOKEN": harness.AdminToken, "A_SECRET": "private"})
	harness.Equal(t, "the published address", services["deliver"].Ports[0].HostIP, "127.0.0.1")
	harness.Equal(t, "the engine has no network", engine.noNetwork, true)
	wantOnlySockets(t, engine)

	receiver := harness.NewReceiver(t)
	sidecar := engine.start(t)
	sidecar.await("the engine's health check", func() bool { return engine.exec(t, services["engine"].Healthcheck.Test[1:]).Run() == nil })
	s := deliver.serve(t, &http.Transport{})
	check := slices.Clone(services["deliver"].Healthcheck.Test[1:])
	check[len(check)-1] = s.url + strings.TrimPrefix(check[len(check)-1], "http://127.0.0.1:8080")
	s.await("the server's health check", func() bool { return deliver.exec(t, check).Run() == nil })

	s.createJob("http_requests", "file:///srv/deliver/logs", 300)
	s.deliversOnShutdown(receiver)
	sidecar.stop()
	objects, err := filepath.Glob(filepath.Join(volumes["out"], "logs", "*.log.gz"))
	harness.Must(t, err)
	harness.Equal(t, "objects in the volume for files", len(objects), 1)
}

func wantOnlySockets(t *testing.T, sidecar container) {
	t.Helper()
	harness.Equal(t, "the sidecar's variables", len(sidecar.env), 0)
	harness.Equal(t, "the sidecar's mounts", slices.Collect(maps.Keys(sidecar.mounts)), []string{"/run/deliver"})
}

func TestTheSystemdUnit(t *testing.T) {
	t.Parallel()
	const unit = "deliver.service"
	here, err := filepath.Abs(".")
	harness.Must(t, err)
	c := container{
		command: strings.Fields(strings.TrimSuffix(firstMatch(t, unit, `^ExecStart=(.+)`), "$DELIVER_FLAGS")),
		env:     map[string]string{"DELIVER_TOKEN": harness.AdminToken},
		mounts: map[string]mount{
			"/var/lib/" + firstMatch(t, unit, `^StateDirectory=(.+)`): {source: t.TempDir()},
			"/tmp": {source: t.TempDir()},
		},
	}
	receiver := harness.NewReceiver(t)
	s := c.serve(t, &http.Transport{})
	harness.Equal(t, "the reload's signal", firstMatch(t, unit, `^ExecReload=/bin/kill -(\w+) \$MAINPID$`), "HUP")
	s.await("the server to be ready", func() bool { return s.answers("/readyz") })
	harness.Must(t, syscall.Kill(s.pid, syscall.SIGHUP))
	s.await("a reload to swap engines", func() bool {
		_, metrics := s.try(http.MethodGet, "/metrics", nil)
		return strings.Contains(metrics, `deliver_engine_swaps_total{outcome="swapped"} 1`)
	})
	s.deliversOnShutdown(receiver)

	c.mounts["/unit"], c.mounts["/run"] = mount{source: here, readOnly: true}, mount{source: t.TempDir()}
	// It runs where the unit's program is installed. An unknown key is only a warning to it.
	verify := []string{"systemd-analyze", "verify", "/unit/" + unit}
	if text, err := c.exec(t, verify).CombinedOutput(); err != nil || len(text) > 0 {
		t.Errorf("systemd-analyze verify: %v: %s", err, text)
	}
}
