// Package enginetest gives tests the real engine.
package enginetest

import (
	"cmp"
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"time"

	"github.com/deliver-logs/deliver/internal/engine"
)

// Path returns the engine in this checkout's bin, or in $DELIVER_TEST_BIN, and fails the test if it is not built.
// The other programs are beside it.
func Path(t testing.TB) string {
	t.Helper()
	_, source, _, _ := runtime.Caller(0)
	bin := cmp.Or(os.Getenv("DELIVER_TEST_BIN"), filepath.Join(filepath.Dir(source), "..", "..", "..", "bin"))
	path, err := engine.Find(filepath.Join(bin, "flight-engine"))
	if err != nil {
		t.Fatalf("run `make build` first: %v", err)
	}
	return path
}

// Start returns a supervisor that is closed with the test. Its deadline allows for a busy machine.
func Start(t testing.TB) *engine.Supervisor {
	t.Helper()
	supervisor := engine.NewSupervisor(engine.Config{Path: Path(t), Timeout: 30 * time.Second})
	t.Cleanup(supervisor.Close)
	return supervisor
}
