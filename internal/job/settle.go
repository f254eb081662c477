package job

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/deliver-logs/deliver/internal/store"
	"github.com/deliver-logs/deliver/internal/stream"
)

// causeRejected is for records that a destination rejected without saying which.
const causeRejected = "destination"

// settle stores a delivered slice's held records, and then commits it.
//
// A record that may not be held, but whose neighbours have already left, is cut out of the slice.
// The position cannot pass that hole, so the job stops there and nothing is sent twice.
func (a *attempt) settle(d *draft, result delivery) (stream.Position, error) {
	var admitted, late []heldRecord
	for _, c := range d.chunks {
		if d.repeated {
			late = append(late, c.held...)
		} else {
			admitted = append(admitted, c.held...)
		}
	}
	late = inOrder(append(late, result.refused...))
	n, stop := a.admitHeld(a.sending, late)
	admitted = inOrder(append(admitted, late[:n]...))

	var finished []store.Slice
	for _, piece := range around(d.Slice, late[n:]) {
		records := interval{ordinal(piece.Start), ordinal(piece.End)}
		held := admitted[:countBefore(admitted, records.to)]
		admitted = admitted[len(held):]
		piece.Outcome = &store.Outcome{Ledger: d.tally(records, held, result.refused)}
		if a.kind != store.RunRedrive {
			piece.Outcome.Ledger.BytesIn = piece.End.Bytes - piece.Start.Bytes
		}
		if l := piece.Outcome.Ledger; l.Delivered+l.Filtered+l.Held > 0 {
			piece.Outcome.Complete = d.Recipe.LastArrival
		}
		var err error
		if piece.Outcome.Held, err = a.storeHeld(a.sending, held); err != nil {
			return stream.Position{}, errors.Join(err, a.giveUp(d))
		}
		finished = append(finished, piece)
	}
	a.addOutput(finished, d, result)

	committed, err := a.m.store.SettleSlice(a.key, d.Slice, finished...)
	if err != nil {
		return stream.Position{}, fmt.Errorf("commit a slice: %w", err)
	}
	for _, piece := range finished {
		a.observe(piece.Outcome, before(d.Start, committed))
	}
	if d.Recipe != nil && a.kind == store.RunLive {
		a.m.observer.delivered(a.job.ID, d.Recipe.FirstArrival)
	}
	return committed, stop
}

func (a *attempt) observe(outcome *store.Outcome, committed bool) {
	a.m.observer.settled(a.job.ID, outcome.Ledger)
	if l := outcome.Ledger; l.Lost+l.Discarded > 0 {
		a.log.Error("records were lost, or gone before the job read them", "lost", l.Lost, "past_retention", l.Discarded)
	}
	if committed && !outcome.Complete.IsZero() {
		a.advanced.Store(true)
		a.recovered()
	}
}

func inOrder(held []heldRecord) []heldRecord {
	slices.SortFunc(held, func(a, b heldRecord) int { return cmp.Compare(a.record, b.record) })
	return held
}

func countBefore(held []heldRecord, record int64) int {
	n, _ := slices.BinarySearchFunc(held, record, func(h heldRecord, record int64) int { return cmp.Compare(h.record, record) })
	return n
}

// around returns the pieces of a slice that are left when some records are cut out.
func around(whole store.Slice, holes []heldRecord) (pieces []store.Slice) {
	start := whole.Start
	for _, h := range holes {
		if h.record > ordinal(start) {
			pieces = append(pieces, store.Slice{Start: start, End: h.batch.positionBefore(h.record)})
		}
		start = h.batch.positionBefore(h.record + 1)
	}
	if before(start, whole.End) {
		pieces = append(pieces, store.Slice{Start: start, End: whole.End})
	}
	return pieces
}

// tally gives each of some records of a draft its fate. held lists those of them that are held.
func (d *draft) tally(records interval, held, refused []heldRecord) store.Ledger {
	var l store.Ledger
	last := int64(-1)
	for _, c := range d.chunks {
		n := c.records.within(records).count()
		if gap := c.batch.gap(); gap != nil {
			countGap(&l, gap.Cause, n)
			continue
		}
		l.Read += n
		base := c.batch.records().from
		for _, index := range c.sources {
			if record := base + int64(index); record != last && records.has(record) {
				l.Delivered++
				last = record
			}
		}
	}
	l.Delivered -= int64(countBefore(refused, records.to) - countBefore(refused, records.from))
	l.Held = int64(len(held))
	l.Filtered = l.Read - l.Delivered - l.Held - l.Discarded - l.Lost
	return l
}

// countGap accounts for records that the log no longer has. Retention takes only what nobody
// claims, so those are records of a job that an operator left disabled.
func countGap(l *store.Ledger, cause stream.Cause, records int64) {
	if cause == stream.Retention {
		l.Discard(string(cause), records)
	} else {
		l.Lose(string(cause), records)
	}
}

// addOutput gives the first piece of a slice what belongs to the whole: its receipt and its output's size.
func (a *attempt) addOutput(pieces []store.Slice, d *draft, result delivery) {
	if len(pieces) == 0 {
		return
	}
	outcome := pieces[0].Outcome
	l := &outcome.Ledger
	for _, c := range d.chunks {
		l.FilteredByNull += c.notes.FilteredByNull
		l.UndeclaredKeys += c.notes.UndeclaredKeys
		l.InvalidUTF8 += c.notes.InvalidUTF8
	}
	if len(result.sent) == 0 {
		return
	}
	l.Rows, l.BytesOut = d.rows-result.refusedRows-result.droppedRows, d.bytes+int64(len(result.sent))*d.pass.packer.Overhead()
	outcome.Receipt = &store.Receipt{
		Run: a.key.ID, Kind: a.kind, Partition: a.key.Partition,
		Start:       store.Bound{Offset: d.Start.Offset, Index: d.Start.Index, Arrival: d.Recipe.FirstArrival},
		End:         store.Bound{Offset: d.End.Offset, Index: d.End.Index, Arrival: d.Recipe.LastArrival},
		DeliveredAt: time.Now().UTC(),
		Revision:    d.pass.job.Revision, SQLVersionID: d.pass.job.VersionID,
		Destination: a.dest.Info().Name,
		Rows:        l.Rows, Bytes: l.BytesOut,
	}
	dropped := result.droppedRows
	for _, piece := range pieces {
		// Which records those rows came from is unknown, so each counts as one.
		ledger := &piece.Outcome.Ledger
		if n := min(dropped, ledger.Delivered); n > 0 {
			ledger.Read, ledger.Delivered, dropped = ledger.Read-n, ledger.Delivered-n, dropped-n
			ledger.Lose(causeRejected, n)
		}
		outcome.Receipt.Records += ledger.Delivered
	}
	for _, sent := range result.sent {
		outcome.Receipt.Objects = append(outcome.Receipt.Objects, store.ReceiptObject(sent))
	}
}
