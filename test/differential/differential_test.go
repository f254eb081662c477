//go:build integration

// Package differential compares the engine with stock DataFusion, whose planner it does not use.
package differential

import (
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/deliver-logs/deliver/internal/engine/enginetest"
)

var (
	queries = flag.String("queries", "300", "how many random queries to compare")
	seed    = flag.String("seed", "1", "the first query's seed")
)

func TestAgreesWithDataFusion(t *testing.T) {
	python := os.Getenv("DELIVER_TEST_PYTHON")
	if python == "" {
		t.Fatal("DELIVER_TEST_PYTHON must name a Python that has datafusion: run `make test-integration`")
	}
	deliver := filepath.Join(filepath.Dir(enginetest.Path(t)), "deliver")
	cmd := exec.CommandContext(t.Context(), python, "-B", "compare.py", deliver, "--queries", *queries, "--seed", *seed)
	cmd.Stdout, cmd.Stderr = t.Output(), t.Output()
	if err := cmd.Run(); err != nil {
		t.Fatal(err)
	}
}
