package soak

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/deliver-logs/deliver/test/harness"
)

// buildWithSettableClock builds deliver from its unchanged source, over a standard library whose time.Now
// adds a skew to the wall clock. As when a system's clock is set, the monotonic clock goes on as it was.
func buildWithSettableClock(t *testing.T) (program string) {
	dir := t.TempDir()
	found, err := exec.Command("go", "env", "GOROOT").Output()
	harness.Must(t, err)
	// Go refuses to overlay files in the module cache, where a toolchain that it downloaded lies.
	root := filepath.Join(dir, "go")
	harness.Must(t, os.Symlink(strings.TrimSpace(string(found)), root))

	original, patched := filepath.Join(root, "src/time/time.go"), filepath.Join(dir, "time.go")
	source, err := os.ReadFile(original)
	harness.Must(t, err)
	const reading = "sec, nsec, mono := runtimeNow()"
	if strings.Count(string(source), reading) != 1 {
		t.Fatalf("time.Now no longer has %q", reading)
	}
	harness.Must(t, os.WriteFile(patched, []byte(strings.Replace(string(source), reading, reading+"; sec += skew.Load()", 1)), 0o600))
	overlay, err := json.Marshal(map[string]map[string]string{
		"Replace": {original: patched, filepath.Join(root, "src/time/skew.go"): "testdata/skew.go"},
	})
	harness.Must(t, err)
	overlayPath := filepath.Join(dir, "overlay.json")
	harness.Must(t, os.WriteFile(overlayPath, overlay, 0o600))

	program = filepath.Join(dir, "deliver")
	build := exec.Command(filepath.Join(root, "bin/go"), "build", "-overlay", overlayPath, "-pgo=off", "-ldflags=-w",
		fmt.Sprint("-race=", detectsRaces()), "-o", program, "../../cmd/deliver")
	if build.Env = append(os.Environ(), "GOROOT="+root); !detectsRaces() {
		build.Env = append(build.Env, "CGO_ENABLED=0")
	}
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("go build: %v\n%s", err, out)
	}
	return program
}

// detectsRaces reports whether the test was built with the race detector.
func detectsRaces() bool {
	info, _ := debug.ReadBuildInfo()
	return slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

// newSkew returns the seconds by which a server's clock is ahead, and the variable to start that server with.
func newSkew(t *testing.T) (skew *atomic.Int64, variable string) {
	file, err := os.Create(filepath.Join(t.TempDir(), "skew"))
	harness.Must(t, err)
	defer file.Close()
	harness.Must(t, file.Truncate(8))
	shared, err := unix.Mmap(int(file.Fd()), 0, 8, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	harness.Must(t, err)
	t.Cleanup(func() { harness.Must(t, unix.Munmap(shared)) })
	return (*atomic.Int64)(unsafe.Pointer(&shared[0])), "SOAK_CLOCK=" + file.Name()
}

// jumps pass the server's limits in turn: a held object's hour, --disable-after, --retention, and the age of history.
var jumps = []time.Duration{time.Minute, 2 * time.Hour, 25 * time.Hour, 80 * time.Hour, 40 * 24 * time.Hour}

func (w *world) setClockForward() bool { return w.moveClock(pick(w.random, jumps)) }
func (w *world) setClockBack() bool    { return w.moveClock(-pick(w.random, jumps)) }

// moveClock reports whether the Date of the server's replies moved too.
func (w *world) moveClock(by time.Duration) bool {
	date := func() time.Time {
		date, err := http.ParseTime(w.server.CallAs("", http.MethodGet, "/healthz", nil).Header.Get("Date"))
		harness.Must(w.t, err)
		return date
	}
	before := date()
	w.skew.Add(int64(by.Seconds()))
	return (date().Sub(before) - by).Abs() < by.Abs()/2
}
