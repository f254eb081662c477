//go:build !integration

package store

import (
	"path/filepath"
	"testing"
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
