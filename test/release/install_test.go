package release

import (
	"io"
	"io/fs"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/deliver-logs/deliver/internal/version"
	"github.com/deliver-logs/deliver/test/harness"
)

// runMake makes a target from bin/ as it is, which other tests are running.
func runMake(t *testing.T, args ...string) {
	t.Helper()
	output(t, exec.Command("make", append([]string{"-C", checkout, "--old-file", "bin/deliver"}, args...)...))
}

// A user has a folder of their own, and a PATH with nothing of the checkout on it.
type user struct {
	t    *testing.T
	home string
	env  []string
}

func newUser(t *testing.T, bin string) *user {
	return &user{t, t.TempDir(), []string{"PATH=" + bin + ":/usr/bin:/bin"}}
}

func (u *user) command(script string) *exec.Cmd {
	cmd := exec.Command("/bin/sh", "-ec", script)
	cmd.Dir, cmd.Env = u.home, u.env
	return cmd
}

func (u *user) run(script string) string {
	u.t.Helper()
	return output(u.t, u.command(script))
}

// serve starts a server, and points the user's commands at it.
func (u *user) serve() (url string) {
	u.run(": > log")
	server := u.command("exec deliver serve --listen 127.0.0.1:0 --file-root out --engine-timeout 30s 2> log")
	harness.Must(u.t, server.Start())
	u.t.Cleanup(func() {
		_ = server.Process.Signal(syscall.SIGTERM) // Wait shows if it had exited
		harness.Equal(u.t, "the server's end", server.Wait(), nil)
		u.t.Log(readFile(u.t, u.home, "log"))
	})
	harness.Eventually(u.t, "the server to listen", func() bool {
		url = regexp.MustCompile(`http://[\d.:]+\n`).FindString(readFile(u.t, u.home, "log"))
		return url != ""
	})
	url = strings.TrimSpace(url)
	u.env = append(u.env, "DELIVER_URL="+url, "DELIVER_TOKEN="+readFile(u.t, u.home, "deliver-data/admin-token"))
	return url
}

func doesTheMainJob(t *testing.T, bin, manual string) {
	links := t.TempDir()
	harness.Must(t, os.Symlink(filepath.Join(bin, "deliver"), filepath.Join(links, "deliver")))
	for name, path := range map[string]string{"on PATH": bin, "through a link": links} {
		t.Run(name, func(t *testing.T) {
			u := newUser(t, path)
			u.env = append(u.env, "EXAMPLES="+filepath.Join(manual, "examples"))
			engine := "\nflight-engine " + version.Number + " (" + filepath.Join(bin, "flight-engine") + ")\n"
			if got := u.run("deliver version"); !strings.HasPrefix(got, "deliver "+version.Number+" ") || !strings.HasSuffix(got, engine) {
				t.Errorf("the versions are %q", got)
			}

			const masked = `"client_network":"192.0.2.0"`
			got := u.run(`echo '{"ClientIP":"192.0.2.77"}' > logs; deliver transform --engine-timeout 30s -f "$EXAMPLES/redact.sql" logs`)
			harness.Equal(t, "the file is masked", strings.Contains(got, masked), true)

			url := u.serve()
			u.run(`deliver transformers create masked -f "$EXAMPLES/redact.sql"
				deliver jobs create masked --transformer masked --destination "file://$PWD/out" --set max_upload_records=1 --enable
				deliver push --dataset http_requests logs`)
			harness.Eventually(t, "the delivery", func() bool { return strings.Contains(u.run("deliver receipts masked --json"), "sha256") })
			harness.Equal(t, "masked rows delivered", strings.Count(u.run("gzip -dc out/*.log.gz"), masked), 1)

			for page, want := range map[string]string{"/": "studio/main.js", "/studio/main.js": "logpush"} {
				reply, err := http.Get(url + page)
				harness.Must(t, err)
				text, err := io.ReadAll(reply.Body)
				reply.Body.Close()
				harness.Equal(t, page+" is served", err == nil && reply.StatusCode == http.StatusOK && strings.Contains(string(text), want), true)
			}
		})
	}
	output(t, exec.Command(filepath.Join(bin, "engine-host"), "--help"))
	harness.Equal(t, "the licence", readFile(t, manual, "LICENSE"), readFile(t, checkout, "LICENSE"))
	checkLinks(t, manual)
}

func TestTheArchiveDoesTheMainJob(t *testing.T) {
	u := newUser(t, t.TempDir())
	runMake(t, "dist", "DIST="+u.home)
	name := "deliver-" + version.Number + "-linux-" + strings.TrimSpace(u.run("uname -m"))
	u.run("sha256sum -c " + name + ".tar.gz.sha256; tar -xzf " + name + ".tar.gz")
	doesTheMainJob(t, filepath.Join(u.home, name, "bin"), filepath.Join(u.home, name))

	licences := readFile(t, u.home, name+"/THIRD-PARTY-LICENSES")
	for _, library := range []string{"go", "google.golang.org/grpc", "datafusion-common", "preact"} {
		harness.Equal(t, library+" has its licence", regexp.MustCompile(`\n=+ `+library+`(@.*)?\n\s*[^=\s]`).MatchString(licences), true)
	}
}

func TestAnInstallationDoesTheMainJobAndCanBeRemoved(t *testing.T) {
	stage := filepath.Join(t.TempDir(), "a stage")
	where := []string{"DESTDIR=" + stage, "PREFIX=/opt/tools"}
	runMake(t, append(where, "install")...)
	prefix := filepath.Join(stage, "opt/tools")
	doesTheMainJob(t, filepath.Join(prefix, "bin"), filepath.Join(prefix, "share/doc/deliver"))

	harness.Must(t, os.Remove(filepath.Join(prefix, "bin/flight-engine")))
	alone := newUser(t, filepath.Join(prefix, "bin")).command("deliver version")
	if got, _ := alone.CombinedOutput(); alone.ProcessState.ExitCode() != 1 || !regexp.MustCompile(`^deliver \d.*\n.*engine is missing`).Match(got) {
		t.Errorf("without an engine: %v: %s", alone.ProcessState, got)
	}

	runMake(t, append(where, "uninstall")...)
	harness.Must(t, filepath.WalkDir(stage, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			t.Errorf("%s was left", path)
		}
		return err
	}))
}

// Cargo and Helm cannot read the version from a file.
func TestEveryCopyOfTheVersionAgrees(t *testing.T) {
	for file, lines := range map[string][]string{
		"rust/flight-engine/Cargo.toml":  {`version = "%s"`},
		"deploy/helm/deliver/Chart.yaml": {"version: %s", "appVersion: %s"},
		"CHANGELOG.md":                   {"## %s"},
	} {
		for _, line := range lines {
			if line = strings.Replace(line, "%s", version.Number, 1); !strings.Contains(readFile(t, checkout, file), "\n"+line+"\n") {
				t.Errorf("%s has no line %q", file, line)
			}
		}
	}
}
