package job

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/deliver-logs/deliver/internal/destination"
	"github.com/deliver-logs/deliver/internal/output"
	"github.com/deliver-logs/deliver/internal/store"
	"github.com/deliver-logs/deliver/internal/stream"
	"github.com/deliver-logs/deliver/internal/upload"
)

// A delivery is what a destination made of a slice.
type delivery struct {
	sent        []destination.Sent
	refused     []heldRecord // in order, each record once
	refusedRows int64
	droppedRows int64 // rejected, but the destination did not say which
}

// dispatch waits for room at the destination, and leaves the slice to be delivered. It is not
// recorded before then, so a slice that only waited takes the newest SQL after a change.
func (a *attempt) dispatch(ctx context.Context, d *draft) (err error) {
	var slot *upload.Slot
	if d.rows > 0 {
		if slot, err = a.slotFor(ctx, d); err != nil {
			return err
		}
	}
	d.Fence = a.fence()
	a.launch(d.End, func() (stream.Position, error) {
		defer a.charge(-d.memory)
		var result delivery
		if slot != nil {
			var err error
			result, err = a.send(slot, d)
			for _, c := range d.chunks {
				c.block.Release()
			}
			if slot.Release(); err != nil {
				return stream.Position{}, err
			}
		}
		return a.settle(d, result)
	})
	return nil
}

// send records a slice and uploads its parts.
func (a *attempt) send(slot *upload.Slot, d *draft) (delivery, error) {
	parts := d.parts()
	if err := d.describeParts(parts); err != nil {
		return delivery{}, err
	}
	record := func(context.Context, *upload.Progress) error { return a.record(d) }
	if err := a.record(d); err != nil {
		return delivery{}, err
	}

	var result delivery
	for i, chunks := range parts {
		rows := make([]output.Packed, len(chunks))
		for i, c := range chunks {
			rows[i] = c.block
		}
		part := d.pass.packer.Part(rows)
		part.Key, part.Start, part.End, part.SaveProgress = a.partKey(d, i), d.Recipe.FirstArrival, d.Recipe.LastArrival, record
		part.Stop = a.cutting.Done()
		began := time.Now()
		sent, err := slot.Send(a.sending, part, &d.progress[i])
		a.m.observer.uploaded(a.sending, a.job.ID, time.Since(began), sent.Sent, err)
		if err != nil {
			return delivery{}, errors.Join(err, a.giveUp(d))
		}
		result.add(chunks, sent)
	}
	return result, nil
}

// describeParts puts the parts in the recipe, and takes over what earlier attempts achieved with each.
func (d *draft) describeParts(parts [][]*chunk) error {
	d.progress = make([]upload.Progress, len(parts))
	described := make([]store.Part, len(parts))
	for i, chunks := range parts {
		for _, c := range chunks {
			described[i].Rows += int64(c.block.Rows)
			described[i].CompressedBytes += int64(c.block.Memory())
		}
		if earlier := d.Recipe.Parts; i < len(earlier) && len(earlier[i].Progress) > 0 {
			if err := json.Unmarshal(earlier[i].Progress, &d.progress[i]); err != nil {
				return fmt.Errorf("read a slice's progress: %w", err)
			}
		}
	}
	d.Recipe.Parts = described
	return nil
}

func (a *attempt) record(d *draft) (err error) {
	for i, progress := range d.progress {
		if progress.Version == 0 {
			continue
		}
		if d.Recipe.Parts[i].Progress, err = json.Marshal(progress); err != nil {
			return err
		}
	}
	if err := a.m.store.RecordSlice(a.key, &d.Slice); err != nil {
		return fmt.Errorf("record a slice: %w", err)
	}
	return nil
}

// giveUp leaves a slice to the next attempt: with its progress if any of it may have arrived, and else not at all.
func (a *attempt) giveUp(d *draft) error {
	if d.progress == nil {
		return nil
	}
	left := slices.ContainsFunc(d.progress, func(p upload.Progress) bool { return p.MayHaveArrived() })
	if d.former != nil && !left {
		// The new destination has none of it, so its next attempt again takes the newest SQL.
		d.Recipe, d.progress = d.former, nil
	}
	if d.repeated || left {
		return a.record(d)
	}
	_, err := a.m.store.SettleSlice(a.key, d.Slice)
	return err
}

// partKey is what an object's name and an idempotency key are hashed from.
func (a *attempt) partKey(d *draft, part int) string {
	return fmt.Sprintf("%s/%d/%d/%d/%d.%d-%d.%d/%d", a.input.ID(), a.key.JobID, a.key.ID, a.key.Partition,
		d.Start.Offset, d.Start.Index, d.End.Offset, d.End.Index, part)
}

// add takes in one part's result, and traces its refused rows to their records.
func (r *delivery) add(chunks []*chunk, result upload.Result) {
	r.sent = append(r.sent, result.Sent...)
	r.refusedRows += int64(len(result.Refused))
	r.droppedRows += int64(result.Dropped)
	firstRow := 0
	for _, refusal := range result.Refused {
		for refusal.Row >= firstRow+chunks[0].block.Rows {
			firstRow += chunks[0].block.Rows
			chunks = chunks[1:]
		}
		b, record := chunks[0].batch, chunks[0].recordOf(refusal.Row-firstRow)
		if n := len(r.refused); n == 0 || r.refused[n-1].record != record {
			// The record is no longer at hand, so its frame's mean size stands for its own.
			frame := b.spanOf(record).frame
			r.refused = append(r.refused, heldRecord{batch: b, record: record, size: int64(frame.Size / frame.Count), reason: refusal.Reason})
		}
	}
}
