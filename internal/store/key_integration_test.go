//go:build integration

package store

import (
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/deliver-logs/deliver/internal/seal"
)

func TestProcessesThatShareAStoreMustShareItsKey(t *testing.T) {
	dir := t.TempDir()
	cfg := Config{Dir: dir, Database: databaseFor(t, dir)}
	if _, err := Open(t.Context(), cfg); err == nil || !strings.Contains(err.Error(), "give each the same "+KeyVariable) {
		t.Errorf("without a key: %v", err)
	}
	if _, err := os.Stat(filepath.Join(dir, KeyFile)); err == nil {
		t.Error("a process made a key that the others cannot have")
	}

	var starting sync.WaitGroup
	var started atomic.Int64
	for _, letter := range []string{"a", "b", "c", "d"} {
		own := cfg
		own.Key.Text = strings.Repeat(letter, seal.MinKeyLength)
		starting.Go(func() {
			if s, err := Open(t.Context(), own); err == nil {
				started.Add(1)
				s.Close()
			} else if !strings.Contains(err.Error(), "is not the one") {
				t.Error(err)
			}
		})
	}
	if starting.Wait(); started.Load() != 1 {
		t.Errorf("%d processes started, each with its own key", started.Load())
	}
}
