package job

import (
	"context"
	"iter"
	"math"
	"sort"
	"time"

	"github.com/deliver-logs/deliver/internal/store"
	"github.com/deliver-logs/deliver/internal/stream"
)

const (
	// batchSize is what small frames are merged up to. Changing it changes what a recorded slice repeats.
	batchSize = 1 << 20
	// A pass has one clock and keeps its frames' headers, so it is bounded both ways.
	maxPassBytes  = 64 << 20
	maxPassFrames = 16 << 10
)

// endless is the bound of a run that follows the log.
var endless = stream.Position{Offset: math.MaxInt64}

func before(a, b stream.Position) bool { return store.ComparePositions(a, b) < 0 }

// ordinal numbers the record that follows a position.
func ordinal(p stream.Position) int64 { return p.Records + int64(p.Index) }

// A span is a frame or a gap, or the part of it from start up to end.
type span struct {
	frame      stream.Frame
	start, end stream.Position
}

func (s *span) count() int64 { return ordinal(s.end) - ordinal(s.start) }

// spans lists the input between two positions, by its headers. It stops early at the head.
func spans(ctx context.Context, src source, damaged *damage, from, to stream.Position) iter.Seq2[span, error] {
	return func(yield func(span, error) bool) {
		// Most passes of most jobs have only a few frames.
		buf := make([]stream.Frame, 0, 8)
		for at := from; before(at, to); {
			page, err := src.scan(ctx, at, buf)
			if err != nil {
				yield(span{}, err)
				return
			}
			damaged.mark(page.Frames)
			for _, f := range page.Frames {
				s := span{frame: f, start: f.Start, end: f.Next}
				if before(s.start, from) {
					s.start = from
				}
				if before(to, s.end) {
					s.end = to
				}
				if !before(s.start, s.end) || !yield(s, nil) {
					return
				}
			}
			if page.AtHead {
				return
			}
			if at = page.Next; cap(buf) < 256 {
				buf = make([]stream.Frame, 0, 256)
			}
		}
	}
}

// limits bound one upload, before compression.
type limits struct{ rows, bytes int64 }

func (l limits) allow(rows, bytes int64) bool { return rows <= l.rows && bytes <= l.bytes }

// A cut says how far a pass may go.
type cut struct {
	interval time.Duration
	maxBytes int64
	upload   limits
	// early is set if the interval has not passed: what would not fill an upload then waits for more.
	early bool
}

// choose takes the spans of one pass: at least one, and never part of an oversize record.
func (c cut) choose(input iter.Seq2[span, error]) ([]span, error) {
	var taken []span
	var total, rows, bytes int64
	filled := 0 // how many spans make up full uploads
	for s, err := range input {
		if err != nil {
			return nil, err
		}
		size := int64(s.frame.Size)
		if n := len(taken); n > 0 && !taken[n-1].frame.More {
			if total+size > c.maxBytes || n >= maxPassFrames || s.frame.Arrival.Sub(taken[0].frame.Arrival) >= c.interval {
				return taken, nil
			}
			if !c.upload.allow(rows+s.count(), bytes+size) {
				filled, rows, bytes = n, 0, 0
			}
		}
		taken = append(taken, s)
		total, rows, bytes = total+size, rows+s.count(), bytes+size
	}
	if c.early && filled > 0 && c.upload.allow(rows+1, bytes+1) {
		taken = taken[:filled]
	}
	return taken, nil
}

// A batch is consecutive records that are transformed together, or one gap, or one oversize record.
type batch struct {
	spans []span
	size  int64
}

// batches merges spans. Starting again from any batch's start gives the same batches.
func batches(all []span) []*batch {
	var merged []*batch
	var last *batch
	for i := range all {
		if last == nil || !last.takes(&all[i]) {
			last = &batch{spans: all[i:i]}
			merged = append(merged, last)
		}
		last.spans = last.spans[:len(last.spans)+1]
		last.size += int64(all[i].frame.Size)
	}
	return merged
}

func (b *batch) takes(next *span) bool {
	last := &b.spans[len(b.spans)-1]
	switch {
	case last.frame.Gap != nil || next.frame.Gap != nil:
		return false
	case last.frame.Oversize || next.frame.Oversize:
		return last.frame.More && next.frame.Oversize
	case last.frame.Segment != next.frame.Segment:
		// A slice is repeated from its batch's start, which retention must not delete before the slice's own.
		return false
	}
	return b.size+int64(next.frame.Size) <= batchSize && ordinal(last.end) == ordinal(next.start)
}

func (b *batch) start() stream.Position { return b.spans[0].start }
func (b *batch) end() stream.Position   { return b.spans[len(b.spans)-1].end }
func (b *batch) records() interval      { return interval{ordinal(b.start()), ordinal(b.end())} }
func (b *batch) gap() *stream.Gap       { return b.spans[0].frame.Gap }
func (b *batch) oversize() bool         { return b.spans[0].frame.Oversize }

// spanOf returns the span that has a record, or the last one.
func (b *batch) spanOf(record int64) *span {
	return &b.spans[sort.Search(len(b.spans)-1, func(i int) bool { return ordinal(b.spans[i].end) > record })]
}

// positionBefore returns the position after the batch's records that precede this one.
func (b *batch) positionBefore(record int64) stream.Position {
	switch records := b.records(); {
	case record >= records.to:
		return b.end()
	case record <= records.from:
		return b.start()
	}
	s := b.spanOf(record - 1)
	if ordinal(s.end) == record {
		return s.end
	}
	at := s.frame.Start
	at.Index = int32(record - at.Records)
	return at
}

// keepBefore drops a record and all that follow it. At least one must stay.
func (b *batch) keepBefore(record int64) {
	end := b.positionBefore(record)
	for len(b.spans) > 1 && !before(b.spans[len(b.spans)-1].start, end) {
		b.spans = b.spans[:len(b.spans)-1]
	}
	b.spans[len(b.spans)-1].end = end
}

// An interval is the records from one ordinal up to another.
type interval struct{ from, to int64 }

var everything = interval{0, math.MaxInt64}

func (i interval) has(record int64) bool { return i.from <= record && record < i.to }
func (i interval) count() int64          { return max(0, i.to-i.from) }

func (i interval) within(other interval) interval {
	return interval{max(i.from, other.from), min(i.to, other.to)}
}
