package store

import (
	"errors"
	"testing"
	"time"
)

func TestPruningKeepsTheNewerAuditEntries(t *testing.T) {
	s := openAt(t, t.TempDir())
	err := s.Audit(t.Context(), AuditEntry{Operation: "old"})
	expiry := time.Now()
	if err := errors.Join(err, s.Audit(t.Context(), AuditEntry{Operation: "new"}), s.PruneAudit(expiry)); err != nil {
		t.Fatal(err)
	}
	if left := succeeds(s.AuditTrail(t.Context(), AuditQuery{Limit: 10}))(t); len(left) != 1 || left[0].Operation != "new" {
		t.Errorf("left: %+v", left)
	}
}
