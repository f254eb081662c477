package job

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/deliver-logs/deliver/internal/held"
	"github.com/deliver-logs/deliver/internal/store"
)

// maxHeldPerObject bounds an object's list of entries, as batchSize does its records.
const maxHeldPerObject = 8 << 10

// heldRoom is how much more an attempt may hold.
type heldRoom struct {
	halt, unlimited bool

	mu     sync.Mutex
	loaded bool
	left   int64
}

// admitHeld returns how many of some records may be held, and if not all, the error to stop with.
func (a *attempt) admitHeld(ctx context.Context, records []heldRecord) (int, error) {
	room := &a.room
	switch {
	case len(records) == 0 || room.unlimited:
		return len(records), nil
	case room.halt:
		return 0, records[0].stopped(`on_record_error is "halt"`, "fix the SQL or skip the record")
	}
	room.mu.Lock()
	defer room.mu.Unlock()
	used, err := a.m.store.HeldBytes(ctx, a.job.ID)
	if err != nil {
		return 0, err
	}
	// The store knows what the job's other lanes have held, and left what this one has yet to commit.
	stale, free := room.loaded, a.m.cfg.MaxHeldBytes-used
	if !stale || free < room.left {
		room.loaded, room.left = true, free
	}
	for i, h := range records {
		switch {
		case h.size <= room.left:
			room.left -= h.size
		case stale:
			return i, errRestart // records may have been redriven or deleted since
		default:
			return i, h.stopped("the job's space for held records is full", "redrive or delete held records, or skip this one")
		}
	}
	return len(records), nil
}

func (h heldRecord) stopped(why, advice string) error {
	start := h.batch.spanOf(h.record).frame.Start
	if h.batch.oversize() {
		start = h.batch.start()
	}
	fault := strings.TrimPrefix(h.field+": "+h.reason, ": ")
	return fmt.Errorf("stopped at offset %d, record %d (%s), because %s: %s", start.Offset, h.record-start.Records, fault, why, advice)
}

// storeHeld reads records again from the run's input, and writes them durably to the bucket.
func (a *attempt) storeHeld(ctx context.Context, records []heldRecord) (_ []store.HeldObject, err error) {
	var objects []store.HeldObject
	defer func() {
		// The sweep would wait an hour, and the next attempt may need their room.
		for i := 0; err != nil && i < len(objects); i++ {
			_ = a.m.cfg.Held.Delete(ctx, objects[i].Key) // the sweep tries again
		}
	}()
	for len(records) > 0 {
		endTurn, err := a.m.resources.holding.take(ctx, batchSize)
		if err != nil {
			return nil, err
		}
		var object store.HeldObject
		if records[0].batch.oversize() {
			object, err = a.storeOversize(ctx, records[0])
		} else {
			object, err = a.storeSome(ctx, records)
		}
		if endTurn(); err != nil {
			return nil, err
		}
		objects, records = append(objects, object), records[object.Records:]
	}
	return objects, nil
}

// storeSome writes one object, with as many of the first records as fill it.
func (a *attempt) storeSome(ctx context.Context, records []heldRecord) (store.HeldObject, error) {
	frameBuffer, content := borrow(0), borrow(0)
	defer giveBack(frameBuffer)
	defer giveBack(content)
	var entries []held.Entry
	var current *span
	var origin func(int32) held.Entry
	var rest []byte // the current frame, from record next on
	var next int64
	for _, h := range records {
		if h.batch.oversize() || len(*content) >= batchSize || len(entries) == maxHeldPerObject {
			break
		}
		if s := h.batch.spanOf(h.record); s != current {
			var err error
			if rest, err = a.read(ctx, s, *frameBuffer); err != nil {
				return store.HeldObject{}, err
			}
			if origin, err = a.source.origins(ctx, s.frame); err != nil {
				return store.HeldObject{}, a.damaged.note(s.frame, err)
			}
			current, next, *frameBuffer = s, s.frame.Start.Records, rest[:0]
		}
		rest = rest[linesEnd(rest, int(h.record-next)):]
		line := rest[:linesEnd(rest, 1)]
		rest, next = rest[len(line):], h.record+1

		entry := origin(int32(h.record - current.frame.Start.Records))
		entry.Size, entry.Field, entry.Reason = int64(len(line)-1), h.field, h.reason
		entries, *content = append(entries, entry), append(*content, line...)
	}
	object := store.HeldObject{Records: int64(len(entries)), Bytes: int64(len(*content))}
	return a.writeHeld(ctx, object, entries, func(w io.Writer) error {
		_, err := w.Write(*content)
		return err
	})
}

// storeOversize streams a record that lies in many frames, one frame at a time.
func (a *attempt) storeOversize(ctx context.Context, h heldRecord) (store.HeldObject, error) {
	origin, err := a.source.origins(ctx, h.batch.spans[0].frame)
	if err != nil {
		return store.HeldObject{}, err
	}
	entry := origin(0)
	entry.Size, entry.Reason = h.size-1, h.reason
	object := store.HeldObject{Records: 1, Bytes: h.size, Oversize: true}
	return a.writeHeld(ctx, object, []held.Entry{entry}, func(w io.Writer) error {
		var piece []byte
		for i := range h.batch.spans {
			var err error
			if piece, err = a.read(ctx, &h.batch.spans[i], piece[:0]); err != nil {
				return err
			}
			if _, err := w.Write(piece); err != nil {
				return err
			}
		}
		return nil
	})
}

func (a *attempt) writeHeld(ctx context.Context, object store.HeldObject, entries []held.Entry, records func(io.Writer) error) (store.HeldObject, error) {
	object.Key = fmt.Sprintf("held/%d/%s", a.job.ID, rand.Text())
	object.HeldAt = time.Now().UTC()
	if err := a.m.store.ReserveHeldKey(a.job.ID, object.Key); err != nil {
		return object, fmt.Errorf("store held records: %w", err)
	}
	return object, held.Write(ctx, a.m.cfg.Held, object.Key, entries, records)
}
