package store

import (
	"testing"
	"time"
)

func TestExpiryTakesOnlyOldObjectsAndFreesTheirRoom(t *testing.T) {
	ctx, s, now := t.Context(), openAt(t, t.TempDir()), time.Now()
	key := startedRun(t, s)
	held := []HeldObject{
		{Key: "old", Records: 2, Bytes: 20, HeldAt: now.Add(-time.Hour)},
		{Key: "young", Records: 3, Bytes: 30, HeldAt: now},
	}
	for _, object := range held {
		succeeds(0, s.ReserveHeldKey(key.JobID, object.Key))(t)
	}
	succeeds(s.SettleSlice(key, Slice{}, Slice{Start: recordAt(0), End: recordAt(5), Outcome: &Outcome{Ledger: Ledger{Read: 5, Held: 5}, Held: held}}))(t)

	due := len(succeeds(s.JobsToExpire(ctx, now))(t))
	expired := succeeds(s.ExpireHeld(key.JobID, now))(t)
	dueAfter := len(succeeds(s.JobsToExpire(ctx, now))(t))
	bytes, keys := succeeds(s.HeldBytes(ctx, key.JobID))(t), succeeds(s.ExpiredHeldKeys(ctx, now))(t)
	if due != 1 || expired != 2 || dueAfter != 0 || bytes != 30 || len(keys) != 1 || keys[0] != "old" {
		t.Errorf("%d jobs were due, and then %d; %d records expired, %d bytes stay, and %q are to be deleted", due, dueAfter, expired, bytes, keys)
	}
}
