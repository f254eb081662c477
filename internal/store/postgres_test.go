//go:build integration

package store

import (
	"database/sql"
	"strings"
	"sync"
	"testing"

	"github.com/deliver-logs/deliver/internal/store/pgtest"
)

var databases = map[string]string{} // by folder

// databaseFor gives each folder a database in PostgreSQL.
func databaseFor(t *testing.T, dir string) string {
	if databases[dir] == "" {
		databases[dir] = pgtest.NewDatabase(t)
	}
	return databases[dir]
}

func TestProcessesMayStartTogether(t *testing.T) {
	cfg := configAt(t, t.TempDir())
	var starting sync.WaitGroup
	for range 4 {
		starting.Go(func() {
			if s, err := Open(t.Context(), cfg); err != nil {
				t.Error(err)
			} else {
				s.Close()
			}
		})
	}
	starting.Wait()
}

func TestAProcessPausedInATransactionLosesItsLocks(t *testing.T) {
	dir := t.TempDir()
	paused, other := openAt(t, dir), openAt(t, dir)
	key := startedRun(t, other)
	err := paused.write(t.Context(), func(tx *sql.Tx) error {
		succeeds(tx.Exec(`UPDATE runs SET at_offset = 99`))(t)
		succeeds(other.SettleSlice(key, Slice{}, delivered(0, 5)))(t)
		return nil
	})
	if got := committed(t, other, key); err == nil || got != [4]int64{5, 5, 1, 0} {
		t.Errorf("the late commit gave %v, and the run is at %v", err, got)
	}
}

func TestErrorsNeverQuoteThePassword(t *testing.T) {
	cfg := configAt(t, t.TempDir())
	valid := strings.Replace(cfg.Database, "@", ":secret@", 1)
	for _, cfg.Database = range []string{valid + "_missing", valid + "?sslmode=maybe", strings.Replace(valid, "secret", "secret%zz", 1)} {
		if _, err := Open(t.Context(), cfg); err == nil || strings.Contains(err.Error(), "secret") {
			t.Errorf("got %v", err)
		}
	}
}
