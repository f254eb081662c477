//go:build !integration

package store

import (
	"path/filepath"
	"sync"
	"testing"
	"time"
)

// databaseFor is empty, for SQLite. With the integration tag the same tests run on PostgreSQL.
func databaseFor(*testing.T, string) string { return "" }

func TestWritesAreFullySynced(t *testing.T) {
	s := openAt(t, filepath.Join(t.TempDir(), "odd ?#% name"))
	var mode string
	var synchronous, foreignKeys int
	row := s.writer.QueryRow(`SELECT * FROM pragma_journal_mode, pragma_synchronous, pragma_foreign_keys`)
	if err := row.Scan(&mode, &synchronous, &foreignKeys); err != nil || mode != "wal" || synchronous != 2 || foreignKeys != 1 {
		t.Errorf("journal_mode %s, synchronous %d, foreign_keys %d: %v", mode, synchronous, foreignKeys, err)
	}
}

func TestAFailedWriteLeavesItsGroupUnharmed(t *testing.T) {
	s := openAt(t, t.TempDir())
	keys := make([]RunKey, 20)
	for i := range keys {
		keys[i] = startedRun(t, s)
	}
	// While one write holds the transaction, all the others gather for the next.
	entered, release := make(chan struct{}), make(chan struct{})
	var writers sync.WaitGroup
	writers.Go(func() {
		_ = s.writeGrouped(func(*groupTx) error {
			close(entered)
			<-release
			return nil
		})
	})
	<-entered
	results := make([]error, len(keys))
	for i, key := range keys {
		slice := delivered(0, 10)
		if i == 7 {
			slice.Outcome.Ledger.Read++ // does not balance
		}
		writers.Go(func() { _, results[i] = s.SettleSlice(key, Slice{}, slice) })
	}
	for waiting := 0; waiting < len(keys); time.Sleep(time.Millisecond) {
		s.group.mu.Lock()
		waiting = len(s.group.waiting)
		s.group.mu.Unlock()
	}
	close(release)
	writers.Wait()

	for i, key := range keys {
		want := [4]int64{10, 10, 1, 0}
		if i == 7 {
			want = [4]int64{}
		}
		if got := committed(t, s, key); got != want || (results[i] != nil) != (i == 7) {
			t.Errorf("job %d: %v, %v", i, got, results[i])
		}
	}
}
