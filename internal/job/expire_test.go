package job

import (
	"testing"
	"time"

	"github.com/deliver-logs/deliver/internal/store"
)

const heldAge = time.Hour

func withHeldAge(f *fixture) { f.cfg.MaxHeldAge = heldAge }

// expireUpTo keeps house as it will be kept when the limit has passed since a time.
func (f *fixture) expireUpTo(t time.Time) { f.check(f.m.expireHeld(f.Context(), t.Add(heldAge))) }

func TestHeldRecordsStayUnlessThereIsAnAgeLimit(t *testing.T) {
	f := newFixture(t)
	id := f.addJob(f.folder("a"), castingSQL, maxRecords(1))
	f.push(badEvents(0, 3))
	f.awaitLedger(id, fates{held: 3})
	f.expireUpTo(time.Now().AddDate(10, 0, 0))
	f.equal("the ledger", fatesOf(f.ledger(id)), fates{held: 3})
}

func TestOnlyOldHeldRecordsExpire(t *testing.T) {
	f := newFixture(t, withHeldAge)
	id := f.addJob(f.folder("a"), castingSQL, maxRecords(1))
	f.push(badEvents(0, 3))
	f.awaitLedger(id, fates{held: 3})
	between := time.Now()
	f.push(badEvents(3, 5))
	f.awaitLedger(id, fates{held: 5})
	f.edit(id, inState(store.JobDisabled))

	f.expireUpTo(between)
	f.equal("causes", f.awaitLedger(id, fates{held: 2, discarded: 3}).DiscardedBy, map[string]int64{store.CauseExpired: 3})
	f.equal("still held", contents(f.held(id)), badEvents(3, 5))
	f.awaitHeldObjects(1)

	f.edit(id, inState(store.JobEnabled))
	f.setSQL(id, selectN)
	must(f.m.Redrive(f.Context(), id))
	f.awaitLedger(id, fates{delivered: 2, discarded: 3})
	f.sameRows(f.rows("a"), numbers(3, 5))
}

func TestARedriveDelaysExpiryByNoMoreThanTheLimit(t *testing.T) {
	f := newFixture(t, withHeldAge)
	id := f.addJob(f.receiver(forbid).url, castingSQL, maxRecords(1))
	f.push(badEvents(0, 3))
	f.awaitLedger(id, fates{held: 3})
	beforeRedrive := time.Now()
	f.setSQL(id, selectN)
	must(f.m.Redrive(f.Context(), id))

	f.expireUpTo(beforeRedrive)
	f.equal("expired in a race", must(f.cfg.Store.ExpireHeld(id, beforeRedrive)), int64(0))
	f.equal("during the redrive", fatesOf(f.ledger(id)), fates{held: 3})
	f.expireUpTo(time.Now())
	f.awaitLedger(id, fates{discarded: 3})
	f.awaitRuns(id)
	f.awaitHeldObjects(0)
}
