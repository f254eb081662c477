package job

import (
	"context"
	"errors"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/deliver-logs/deliver/internal/bucket"
	"github.com/deliver-logs/deliver/internal/held"
	"github.com/deliver-logs/deliver/internal/records"
	"github.com/deliver-logs/deliver/internal/store"
	"github.com/deliver-logs/deliver/internal/transform"
)

func contents(held []HeldRecord) (lines []string) {
	for _, h := range held {
		lines = append(lines, h.Record+"\n")
	}
	return lines
}

func refuse([]string) (bool, int) { return false, http.StatusBadRequest }

func (f *fixture) awaitHeldObjects(n int) {
	f.Helper()
	f.await("held objects to be deleted", func() bool { return len(f.files("bucket/held")) == n })
}

func TestHeldRecordsAreListedInPagesAndDeleted(t *testing.T) {
	f := newFixture(t)
	id := f.addJob(f.folder("a"), castingSQL, maxRecords(1))
	f.push(badEvents(0, 3), events(3, 4))
	f.push(events(4, 5), badEvents(5, 9))
	f.awaitLedger(id, fates{delivered: 2, held: 7})
	want := slices.Concat(badEvents(0, 3), badEvents(5, 9))

	var listed []HeldRecord
	for after := int64(0); ; after = listed[len(listed)-1].ID {
		page := must(f.m.Held(f.Context(), id, HeldQuery{After: after, Limit: 2, Content: true}))
		if listed = append(listed, page...); len(page) < 2 {
			break
		}
	}
	f.equal("records", contents(listed), want)
	for _, h := range must(f.m.Held(f.Context(), id, HeldQuery{})) {
		if h.Record != "" || !strings.HasPrefix(h.Reason, "invalid cast") || strings.Contains(h.Reason, secret) {
			t.Errorf("listed without content: %+v", h)
		}
	}
	var one strings.Builder
	f.check(f.m.CopyHeld(f.Context(), id, listed[4].ID, &one))
	f.equal("one record", one.String()+"\n", want[4])

	f.equal("deleted", must(f.m.DeleteHeld(f.Context(), id)), int64(7))
	f.equal("causes", f.awaitLedger(id, fates{delivered: 2, discarded: 7}).DiscardedBy, map[string]int64{store.CauseDeleted: 7})
	f.awaitHeldObjects(0)
	if err := f.m.CopyHeld(f.Context(), id, listed[4].ID, io.Discard); !errors.Is(err, store.ErrNotFound) {
		t.Errorf("reading a deleted record: %v", err)
	}
}

func TestRedriveSendsEachHeldRecordOnceThroughACrash(t *testing.T) {
	f := newFixture(t)
	r := f.receiver(having(`{"n":4}`, keepAndHang))
	id := f.addJob(r.url, castingSQL, maxRecords(3))
	f.push(badEvents(0, 10), []string{"not json\n"}, events(10, 12))
	f.awaitLedger(id, fates{delivered: 2, held: 11})
	origin := f.held(id)[10].Entry

	f.setSQL(id, selectN+` WHERE n <> 9`)
	f.equal("records", must(f.m.Redrive(f.Context(), id)).Records, int64(11))
	f.awaitKept(r, 8)
	f.awaitLedger(id, fates{delivered: 5, held: 8})
	f.equal("still held", contents(f.held(id)), append(badEvents(3, 10), "not json\n"))
	if _, err := f.m.Redrive(f.Context(), id); !errors.Is(err, ErrConflict) {
		t.Errorf("a second redrive: %v", err)
	}

	f.crash()
	r.set(accept)
	f.start()
	f.equal("the redrive's ledger", fatesOf(f.awaitRuns(id).Ledger), fates{delivered: 9, filtered: 1, held: 1})
	f.awaitLedger(id, fates{delivered: 11, filtered: 1, held: 1})
	f.sameRows(r.rows(), numbers(0, 9), numbers(10, 12))
	again := f.held(id)
	f.equal("held again", []any{contents(again), again[0].Entry}, []any{[]string{"not json\n"}, origin})
	f.awaitHeldObjects(1)

	f.change(func(e *store.Edit) error { return e.DeleteJob(store.Job{ID: id}) })
	f.awaitHeldObjects(0)
}

func TestAFailedHoldGivesItsRoomBack(t *testing.T) {
	var room atomic.Int64
	room.Store(1) // in objects
	f := newFixture(t, func(f *fixture) {
		f.cfg.Held = held.WithinRoom(f.cfg.Held, func(int64) error {
			if int64(len(f.files("bucket"))) >= room.Load() {
				return errors.New("no room")
			}
			return nil
		})
	})
	id := f.addJob(f.folder("a"), castingSQL)
	f.push(badEvents(0, maxHeldPerObject+1))
	f.awaitError(id, "no room")
	f.awaitHeldObjects(0)

	room.Store(2)
	f.awaitLedger(id, fates{held: maxHeldPerObject + 1})
}

func TestACancelledRedriveLeavesTheRestHeld(t *testing.T) {
	f := newFixture(t)
	r := f.receiver(having(`{"n":4}`, forbid))
	id := f.addJob(r.url, castingSQL, maxRecords(4))
	f.push(badEvents(0, 10))
	f.awaitLedger(id, fates{held: 10})
	f.setSQL(id, selectN)
	stuck := must(f.m.Redrive(f.Context(), id)).Runs[0]
	f.awaitLedger(id, fates{delivered: 4, held: 6})
	f.check(f.m.CancelReplay(f.Context(), id, stuck.ID))

	r.set(accept)
	f.equal("records to redrive", must(f.m.Redrive(f.Context(), id)).Records, int64(6))
	f.awaitLedger(id, fates{delivered: 10})
	f.sameRows(r.rows(), numbers(0, 10))
}

func TestDeletingHeldRecordsEndsAStuckRedrive(t *testing.T) {
	f := newFixture(t)
	r := f.receiver(keepAndHang)
	id := f.addJob(r.url, castingSQL)
	f.push(badEvents(0, 3))
	f.awaitLedger(id, fates{held: 3})
	f.setSQL(id, selectN)
	stuck := must(f.m.Redrive(f.Context(), id)).Runs[0]
	f.awaitKept(r, 3)
	if err := f.m.CancelReplay(f.Context(), id, stuck.ID); !errors.Is(err, ErrConflict) {
		t.Errorf("cancelling what may have arrived: %v", err)
	}
	must(f.m.DeleteHeld(f.Context(), id))
	f.awaitRuns(id)
	f.awaitLedger(id, fates{discarded: 3})
}

func TestADamagedHeldObjectBlocksNoOther(t *testing.T) {
	f := newFixture(t)
	id := f.addJob(f.folder("a"), castingSQL, maxRecords(1))
	f.push(badEvents(0, 2))
	f.awaitLedger(id, fates{held: 2})
	f.check(os.Truncate(f.files("bucket/held")[0], 40))
	f.push(badEvents(2, 5))
	f.awaitLedger(id, fates{held: 5})
	f.equal("listed", contents(f.held(id)), append([]string{"\n", "\n"}, badEvents(2, 5)...))

	f.setSQL(id, selectN)
	must(f.m.Redrive(f.Context(), id))
	f.equal("causes", f.awaitLedger(id, fates{delivered: 3, lost: 2}).LostBy, map[string]int64{"damage": 2})
}

func TestARefusedRowHoldsItsRecord(t *testing.T) {
	f := newFixture(t)
	r := f.receiver(having(`{"t":"bad"}`, refuse))
	id := f.addJob(r.url, `SELECT UNNEST(tags) AS t FROM events`)
	input := []string{`{"tags":["a","b"]}` + "\n", `{"tags":[]}` + "\n", `{"tags":["bad","c","bad"]}` + "\n", `{"tags":["d"]}` + "\n"}
	f.push(input)
	f.equal("rows", f.awaitLedger(id, fates{delivered: 2, filtered: 1, held: 1}).Rows, int64(4))
	f.equal("held", contents(f.held(id)), input[2:3])
}

func TestHaltStopsAtTheRecord(t *testing.T) {
	f := newFixture(t)
	id := f.addJob(f.folder("a"), castingSQL, halting)
	f.push(events(0, 4), badEvents(4, 5), events(5, 8), badEvents(8, 9), events(9, 12))
	f.awaitError(id, "record 4 (n: invalid cast")
	f.awaitLedger(id, fates{delivered: 4, pending: 8})
	f.sameRows(f.rows("a"), numbers(0, 4))

	must(f.m.Skip(f.Context(), id, Skip{Records: 1}))
	f.awaitError(id, "record 8")
	f.awaitLedger(id, fates{delivered: 7, discarded: 1, pending: 4})
	f.setSQL(id, selectN)
	f.awaitLedger(id, fates{delivered: 11, discarded: 1})
	f.sameRows(f.rows("a"), numbers(0, 4), numbers(5, 12))
}

func TestHaltAtARefusedRecordSendsItsNeighboursOnce(t *testing.T) {
	f := newFixture(t)
	r := f.receiver(having(`{"n":4}`, refuse))
	id := f.addJob(r.url, selectN, halting)
	f.push(events(0, 10))
	f.awaitError(id, "refused")
	f.awaitLedger(id, fates{delivered: 4, pending: 6})
	r.set(accept)
	f.awaitLedger(id, fates{delivered: 10})
	f.sameRows(r.rows(), numbers(0, 10))
}

func TestFullHeldSpaceStopsTheJobUntilThereIsRoom(t *testing.T) {
	f := newFixture(t, func(f *fixture) { f.cfg.MaxHeldBytes = 3 * int64(len(badEvents(0, 1)[0])) })
	id := f.addJob(f.folder("a"), castingSQL)
	f.push(events(0, 2), badEvents(2, 7), events(7, 9))
	f.awaitError(id, "space for held records is full")
	f.awaitLedger(id, fates{delivered: 2, held: 3, pending: 4})
	must(f.m.DeleteHeld(f.Context(), id))
	f.awaitLedger(id, fates{delivered: 4, held: 2, discarded: 3})
	f.sameRows(f.rows("a"), numbers(0, 2), numbers(7, 9))
}

func TestAnOversizeRecordIsHeldWhole(t *testing.T) {
	f := newFixture(t)
	id, halted := f.addJob(f.folder("a"), selectN), f.addJob(f.folder("b"), selectN, halting)
	huge := `{"text":"` + strings.Repeat("0123456789abcdef", records.MaxSize/16) + `"}`
	reader := records.NewReader(strings.NewReader(events(0, 1)[0]+huge+"\n"+events(1, 2)[0]), records.Config{})
	var chunks []records.Chunk
	for chunk := (records.Chunk{}); reader.Next(&chunk) == nil; chunk = (records.Chunk{}) {
		chunks = append(chunks, chunk)
	}
	f.check(must(f.logs.Log("events")).Append("", chunks...))

	f.awaitLedger(id, fates{delivered: 2, held: 1})
	h := f.held(id)[0]
	f.equal("listed", []any{h.Reason, h.Size, h.Record}, []any{transform.ReasonTooLarge, int64(len(huge)), huge[:MaxListedContent]})
	var whole strings.Builder
	f.check(f.m.CopyHeld(f.Context(), id, h.ID, &whole))
	f.equal("it comes back whole", whole.String() == huge, true)
	f.equal("redriven", must(f.m.Redrive(f.Context(), id)).Records, int64(0))

	f.awaitError(halted, transform.ReasonTooLarge)
	must(f.m.Skip(f.Context(), halted, Skip{Records: 1}))
	f.awaitLedger(halted, fates{delivered: 2, discarded: 1})
}

// unsureBucket stores objects, but reports a failure while it is broken.
type unsureBucket struct {
	bucket.Bucket
	broken atomic.Bool
}

func (b *unsureBucket) Put(ctx context.Context, key string, body io.Reader) error {
	if err := b.Bucket.Put(ctx, key, body); err != nil || !b.broken.Load() {
		return err
	}
	return errors.New("the bucket timed out")
}

func TestNothingCommitsBeforeItsHeldRecordsAreDurable(t *testing.T) {
	unsure := &unsureBucket{}
	unsure.broken.Store(true)
	f := newFixture(t, func(f *fixture) { unsure.Bucket, f.cfg.Held = f.cfg.Held, unsure })
	r := f.receiver(accept)
	id := f.addJob(r.url, castingSQL)
	f.push(events(0, 5), badEvents(5, 6))
	f.awaitError(id, "the bucket timed out")
	f.equal("ledger", fatesOf(f.ledger(id)), fates{pending: 6})

	unsure.broken.Store(false)
	f.awaitLedger(id, fates{delivered: 5, held: 1})
	_, accepted, _ := r.counts()
	f.equal("rows sent over all attempts", accepted, 5)
	f.check(f.m.sweep(f.Context(), time.Now().Add(24*time.Hour)))
	f.equal("objects after the sweep", len(f.files("bucket/held")), 1)
	f.equal("held", contents(f.held(id)), badEvents(5, 6))
}

func TestAJobsLanesShareItsHeldSpace(t *testing.T) {
	size := int64(len(badEvents(10, 11)[0]))
	f := newFixture(t, func(f *fixture) { f.cfg.MaxHeldBytes = 25 * size })
	id := f.addJob(f.folder("a"), castingSQL)
	f.push(badEvents(10, 20))
	f.awaitLedger(id, fates{held: 10})
	// A replay stands for another partition.
	must(f.m.Replay(f.Context(), id, Replay{}))
	f.awaitRuns(id)

	f.push(badEvents(20, 30))
	f.await("the job to stop, or hold them all", func() bool {
		return f.ledger(id).Pending == 0 || must(f.m.Status(f.Context(), id)).ErrorMessage != ""
	})
	f.equal("held bytes", must(f.cfg.Store.HeldBytes(f.Context(), id)), 25*size)
}
