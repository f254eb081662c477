// Package enginetest gives tests the real engine.
package enginetest

import (
	"path/filepath"
	"runtime"
	"testing"
	"time"

	"github.com/deliver-logs/deliver/internal/engine"
)

// Path returns this checkout's engine binary, and fails the test if it is not built.
func Path(t testing.TB) string {
	t.Helper()
	_, source, _, _ := runtime.Caller(0)
	path, err := engine.Find(filepath.Join(filepath.Dir(source), "..", "..", "..", "bin", "flight-engine"))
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
