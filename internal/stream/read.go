package stream

import (
	"cmp"
	"context"
	"fmt"
	"sort"
	"time"
)

const defaultPageSize = 256

// segmentIndex returns the last segment that starts at or before offset, or -1.
func segmentIndex(segments []*segment, offset int64) int {
	return sort.Search(len(segments), func(i int) bool { return segments[i].base > offset }) - 1
}

// segmentAt returns the segment that contains offset, if any does.
func segmentAt(segments []*segment, offset int64) *segment {
	if i := segmentIndex(segments, offset); i >= 0 && offset < segments[i].end() {
		return segments[i]
	}
	return nil
}

// walk calls visit for each frame of records from an offset to the head, until
// it returns false, and hole for each range on the way that has no frame.
func (s *snapshot) walk(from int64, visit func(*header) bool, hole func(from, to int64)) error {
	recentFrom := max(s.recentFrom, s.segments[0].base)
	more := true
	for i := max(segmentIndex(s.segments, from), 0); more && i < len(s.segments) && from < recentFrom; i++ {
		seg := s.segments[i]
		err := seg.walk(max(from, seg.base), min(seg.end(), recentFrom), func(h *header) bool {
			if h.offset > from {
				hole(from, h.offset)
			}
			from = h.end()
			more = h.has(flagCheckpoint) || visit(h)
			return more
		})
		if err != nil {
			return fmt.Errorf("read the log's headers: %w", err)
		}
	}
	if more && from < recentFrom {
		hole(from, recentFrom)
		from = recentFrom
	}
	i := sort.Search(len(s.recent), func(i int) bool { return s.recent[i].offset >= from })
	for ; more && i < len(s.recent); i++ {
		more = visit(&s.recent[i])
	}
	return nil
}

// Scan implements Log.
func (l *DiskLog) Scan(ctx context.Context, from Position, zone string, buf []Frame) (Page, error) {
	if cap(buf) == 0 {
		buf = make([]Frame, 0, defaultPageSize)
	}
	for {
		sc := scan{log: l, snapshot: l.snapshot(zone), zone: zone, page: Page{Frames: buf[:0], Next: from}}
		if err := sc.run(ctx); err != nil {
			return Page{}, err
		}
		if !sc.overtaken {
			return sc.page, nil
		}
	}
}

// A scan fills one page.
type scan struct {
	snapshot
	log  *DiskLog
	zone string
	page Page
	// gap is a hole whose losses the zone's next frame, or the head, will tell.
	gap *Gap
	// overtaken is set if retention deleted a file under the scan.
	overtaken bool
}

func (sc *scan) run(ctx context.Context) error {
	from := sc.page.Next.Offset
	if from > sc.head {
		return fmt.Errorf("offset %d is past the end of log %s, at %d", from, sc.log.id, sc.head)
	}
	if from < sc.view.end {
		if err := sc.skipDeleted(); err != nil {
			return err
		}
		if err := sc.list(ctx, max(from, sc.segments[0].base)); err != nil {
			return err
		}
		sc.closeGap(sc.view.totals, sc.newest)
	}
	if !sc.full() || sc.page.Next.Offset >= sc.view.end {
		sc.page.Next, sc.page.AtHead, sc.page.Watermark = sc.view.at(sc.head), true, time.Unix(0, sc.watermark)
	}
	return nil
}

// list adds the zone's frames from an offset on, going straight to those that its index knows.
func (sc *scan) list(ctx context.Context, from int64) error {
	for from < sc.view.end && !sc.full() {
		start, indexed := sc.index.next(from)
		from = sc.head // unless a frame says otherwise
		err := sc.walk(start, func(h *header) bool {
			if sc.zone == "" || h.zone == sc.zone {
				if sc.closeGap(h.before(sc.zone), h.arrival); !sc.full() {
					f := h.frame(sc.zone)
					f.Segment = sc.segments[segmentIndex(sc.segments, h.offset)].base
					sc.add(f)
				}
			}
			if indexed || h.end() >= sc.view.end || sc.full() || ctx.Err() != nil {
				from = h.end()
				return false
			}
			return true
		}, sc.hole)
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
	}
	return nil
}

func (sc *scan) full() bool { return len(sc.page.Frames) == cap(sc.page.Frames) }

func (sc *scan) add(f Frame) {
	sc.page.Frames = append(sc.page.Frames, f)
	sc.page.Next, sc.page.Watermark = f.Next, f.Arrival
}

// skipDeleted accounts for what lies before the oldest segment.
func (sc *scan) skipDeleted() error {
	oldest, from := sc.segments[0], sc.page.Next.Offset
	if from >= oldest.base {
		return nil
	}
	sc.gap = &Gap{Cause: Damage, From: from, To: oldest.base}
	if oldest.base <= sc.deleted {
		sc.gap.Cause = Retention
	}
	c, _, err := oldest.checkpoint()
	if c != nil {
		sc.closeGap(c[sc.zone].totals, oldest.prior)
	}
	return err
}

func (sc *scan) hole(from, to int64) {
	if sc.log.snapshot("").deleted > max(from, sc.deleted) {
		sc.overtaken = true
	}
	if sc.full() {
		return
	}
	if sc.gap == nil {
		sc.gap = &Gap{Cause: Damage, From: from}
	}
	sc.gap.To = to
}

// closeGap lists the open gap, unless the zone's totals after it show that it lost nothing.
func (sc *scan) closeGap(after totals, arrival int64) {
	gap, start := sc.gap, sc.page.Next
	if sc.gap = nil; gap == nil || sc.overtaken {
		return
	}
	next := after.at(gap.To)
	if gap.Records, gap.Bytes = start.Pending(next); gap.Records == 0 && gap.Bytes == 0 {
		return
	}
	if gap.Cause == Damage {
		sc.log.reportDamage(gap.From, gap.To)
	}
	start.Offset, start.Index = gap.From, 0
	sc.add(Frame{Start: start, Next: next, Gap: gap, Arrival: time.Unix(0, arrival)})
}

// Seek implements Log.
func (l *DiskLog) Seek(ctx context.Context, _ int32, zone string, t time.Time) (Position, error) {
	s := l.snapshot(zone)
	// Sub saturates, where UnixNano would wrap for a year such as 1 or 9999.
	arrival := int64(t.Sub(time.Unix(0, 0)))
	i := sort.Search(len(s.segments), func(i int) bool { return s.segments[i].prior >= arrival })
	from := s.segments[max(i-1, 0)].base
	if len(s.recent) > 0 && s.recent[0].arrival < arrival {
		from = max(from, s.recentFrom)
	}
	found := s.view.at(s.head)
	if arrival > s.newest {
		return found, nil
	}
	err := s.walk(from, func(h *header) bool {
		if h.arrival >= arrival && (zone == "" || h.zone == zone) {
			found = h.before(zone).at(h.offset)
			return false
		}
		return h.end() < s.view.end && ctx.Err() == nil
	}, func(int64, int64) {})
	if err != nil {
		return Position{}, err
	}
	return found, ctx.Err()
}

// Read implements Log.
func (l *DiskLog) Read(_ context.Context, f Frame, dst []byte) ([]byte, error) {
	if f.Gap != nil {
		return dst, f.Gap
	}
	from, to := f.Start.Offset, f.Next.Offset
	if s := segmentAt(l.snapshot("").segments, from); s != nil {
		data, intact, err := s.readFrame(dst, from, to)
		if err != nil {
			return dst, fmt.Errorf("read the log: %w", err)
		} else if intact {
			return data, nil
		}
	}
	gap := &Gap{Cause: Retention, From: from, To: to, Records: int64(f.Count), Bytes: int64(f.Size)}
	if from >= l.snapshot("").deleted {
		gap.Cause = Damage
		l.reportDamage(from, to)
	}
	return dst, gap
}
