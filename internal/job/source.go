package job

import (
	"bytes"
	"context"
	"errors"
	"io"
	"slices"
	"sync"

	"github.com/deliver-logs/deliver/internal/bucket"
	"github.com/deliver-logs/deliver/internal/held"
	"github.com/deliver-logs/deliver/internal/store"
	"github.com/deliver-logs/deliver/internal/stream"
)

// A source is a run's input: the log, or for a redrive the held records, one object to a frame.
type source interface {
	scan(ctx context.Context, from stream.Position, buf []stream.Frame) (stream.Page, error)
	// read appends a frame's records to dst. Its error is a *stream.Gap if they are gone.
	read(ctx context.Context, f stream.Frame, dst []byte) ([]byte, error)
	// origins returns a function that says where in the log a record of the frame came from.
	origins(ctx context.Context, f stream.Frame) (func(index int32) held.Entry, error)
}

type logSource struct {
	log  stream.Log
	zone string
}

func (s logSource) scan(ctx context.Context, from stream.Position, buf []stream.Frame) (stream.Page, error) {
	return s.log.Scan(ctx, from, s.zone, buf)
}

func (s logSource) read(ctx context.Context, f stream.Frame, dst []byte) ([]byte, error) {
	return s.log.Read(ctx, f, dst)
}

func (logSource) origins(_ context.Context, f stream.Frame) (func(int32) held.Entry, error) {
	return func(index int32) held.Entry {
		return held.Entry{Partition: f.Start.Partition, Offset: f.Start.Offset, Index: index, Arrival: f.Arrival}
	}, nil
}

// heldSource reads the records that one run's ledger counts as held, except oversize ones.
type heldSource struct {
	store  *store.Store
	bucket bucket.Bucket
	holder store.RunKey
}

func (s heldSource) scan(ctx context.Context, from stream.Position, buf []stream.Frame) (stream.Page, error) {
	limit := max(cap(buf), 1)
	objects, err := s.store.HeldObjects(ctx, s.holder.JobID, from.Offset, limit)
	page := stream.Page{Frames: buf[:0], Next: from, AtHead: len(objects) < limit}
	for _, o := range objects {
		page.Next = store.HeldPosition(o.FirstID + o.Records)
		if o.Holder == s.holder && !o.Oversize {
			page.Frames = append(page.Frames, stream.Frame{
				Start: store.HeldPosition(o.FirstID), Next: page.Next,
				Arrival: o.HeldAt, Count: int(o.Records), Size: int(o.Bytes),
			})
		}
	}
	return page, err
}

func (s heldSource) open(ctx context.Context, f stream.Frame) (*held.Reader, error) {
	objects, err := s.store.HeldObjects(ctx, s.holder.JobID, f.Start.Offset, 1)
	if err != nil {
		return nil, err
	}
	if len(objects) == 0 || objects[0].FirstID != f.Start.Offset {
		return nil, errors.New("the records are no longer held")
	}
	return held.Open(ctx, s.bucket, objects[0].Key)
}

func (s heldSource) read(ctx context.Context, f stream.Frame, dst []byte) ([]byte, error) {
	r, err := s.open(ctx, f)
	if err != nil {
		return nil, asGap(err)
	}
	defer r.Close()
	records := bytes.NewBuffer(slices.Grow(dst, f.Size+bytes.MinRead))
	_, err = io.Copy(records, r)
	return records.Bytes(), asGap(err)
}

func (s heldSource) origins(ctx context.Context, f stream.Frame) (func(int32) held.Entry, error) {
	r, err := s.open(ctx, f)
	if err != nil {
		return nil, asGap(err)
	}
	return func(index int32) held.Entry { return r.Entries[index] }, r.Close()
}

func asGap(err error) error {
	if errors.Is(err, held.ErrDamaged) {
		return &stream.Gap{Cause: stream.Damage}
	}
	return err
}

// damage remembers frames whose headers look sound but whose records could not be read,
// so that the next attempt plans them as gaps.
type damage struct {
	mu   sync.Mutex
	gaps map[int64]*stream.Gap // by offset
}

// note turns a gap met in reading a frame into errRestart, and passes any other error on.
func (d *damage) note(f stream.Frame, err error) error {
	gap, ok := errors.AsType[*stream.Gap](err)
	if !ok {
		return err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.gaps == nil {
		d.gaps = map[int64]*stream.Gap{}
	}
	d.gaps[f.Start.Offset] = gap
	return errRestart
}

func (d *damage) mark(frames []stream.Frame) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if len(d.gaps) == 0 {
		return
	}
	for i, f := range frames {
		if gap := d.gaps[f.Start.Offset]; gap != nil {
			frames[i] = stream.Frame{Start: f.Start, Next: f.Next, Arrival: f.Arrival, Gap: gap}
		}
	}
}
