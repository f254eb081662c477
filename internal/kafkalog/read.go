package kafkalog

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/deliver-logs/deliver/internal/store"
	"github.com/deliver-logs/deliver/internal/stream"
)

const (
	defaultPageSize = 256
	// catchUpTime is how long a caller waits for the index, which is normally well under a second behind.
	catchUpTime = 2 * time.Second
	catchUpPoll = 25 * time.Millisecond
)

// Head implements stream.Log.
func (l *Log) Head(ctx context.Context, partition int32, zone string) (stream.Position, time.Time, error) {
	return l.partition(partition).head(ctx, zone)
}

// Wait implements stream.Log, in the process that owns the partition.
func (l *Log) Wait(ctx context.Context, from stream.Position, zone string) error {
	for {
		p := l.partition(from.Partition)
		grown := p.grown(zone)
		if head, _, err := p.head(ctx, zone); err != nil || head.Records > from.Records {
			return err
		}
		var unknown <-chan time.Time
		if p != l.partition(from.Partition) {
			unknown = time.After(watchEvery) // it may be about to be added
		}
		select {
		case <-grown:
		case <-unknown:
		case <-l.ctx.Done():
			return stream.ErrClosed
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// Seek implements stream.Log.
func (l *Log) Seek(ctx context.Context, partition int32, zone string, t time.Time) (stream.Position, error) {
	p := l.partition(partition)
	head, err := p.storedHead(ctx, zone)
	if err == nil && t.After(head.Watermark) && int(partition) < l.Partitions() {
		// Messages from before t may be waiting to be indexed.
		var behind []int64
		if behind, err = l.catchUp(ctx, func(behind []int64) bool { return behind[partition] == 0 }); err != nil {
			return head.Position, err
		} else if n := behind[partition]; n > 0 {
			return head.Position, fmt.Errorf("%w: %d messages of partition %d are not indexed yet", stream.ErrBehind, n, partition)
		}
		head, err = p.storedHead(ctx, zone)
	}
	if err != nil {
		return head.Position, err
	}
	f, err := l.store.IndexedFrameAt(ctx, p.key, zone, t)
	if errors.Is(err, store.ErrNotFound) {
		return head.Position, nil
	}
	return f.Start, err
}

// Scan implements stream.Log.
func (l *Log) Scan(ctx context.Context, from stream.Position, zone string, buf []stream.Frame) (stream.Page, error) {
	if cap(buf) == 0 {
		buf = make([]stream.Frame, 0, defaultPageSize)
	}
	p := l.partition(from.Partition)
	frames, err := l.store.IndexedFrames(ctx, p.key, zone, from.Offset, cap(buf))
	if err != nil {
		return stream.Page{}, err
	}
	// Read second, the head shows if the frames were missing because the log was retired.
	head, err := p.storedHead(ctx, zone)
	if err != nil {
		return stream.Page{}, err
	}
	if len(frames) == 0 && head.Records > from.Records {
		// They came meanwhile, unless they are trimmed.
		if frames, err = l.store.IndexedFrames(ctx, p.key, zone, from.Offset, cap(buf)); err != nil {
			return stream.Page{}, err
		}
	}
	page := stream.Page{Frames: buf[:0], Next: from}
	next, arrival := head.Position, head.Expired
	if len(frames) > 0 {
		// More may have been trimmed since the frames were read.
		next, arrival = frames[0].Start, slices.MinFunc([]time.Time{arrival, frames[0].Arrival}, time.Time.Compare)
	}
	if start := from; next.Records > from.Records {
		start.Index = 0
		frames = append([]stream.Frame{{Start: start, Next: next, Arrival: arrival}}, frames...)
	}
	for _, f := range frames[:min(len(frames), cap(buf))] {
		if f.Zone = zone; f.Encoding == 0 {
			gap := &stream.Gap{Cause: stream.KafkaRetention, From: f.Start.Offset, To: f.Next.Offset}
			gap.Records, gap.Bytes = page.Next.Pending(f.Next)
			f = stream.Frame{Start: f.Start, Next: f.Next, Arrival: f.Arrival, Gap: gap}
		}
		page.Frames, page.Next, page.Watermark = append(page.Frames, f), f.Next, f.Arrival
	}
	if page.Next.Records >= head.Records {
		page.Next, page.AtHead, page.Watermark = head.Position, true, head.Watermark
	}
	return page, nil
}

// Backlogs measures many readers' backlogs at once. Those that have none are left out.
func (l *Log) Backlogs(ctx context.Context, cursors []store.Cursor) (map[store.Cursor]store.Backlog, error) {
	return l.store.IndexedBacklogs(ctx, l.id, cursors)
}

// CatchUp implements stream.Follower.
func (l *Log) CatchUp(ctx context.Context) (unseen int64, err error) {
	behind, err := l.catchUp(ctx, func(behind []int64) bool { return sum(behind) == 0 })
	return sum(behind), err
}

// catchUp waits a little for the index to be near enough to where the topic now ends, and returns
// how far behind each partition is. Those that are not behind get now as their watermark.
func (l *Log) catchUp(ctx context.Context, enough func(behind []int64) bool) ([]int64, error) {
	now, partitions := time.Now(), l.snapshot()
	asking, cancel := context.WithTimeout(ctx, catchUpTime)
	defer cancel()
	ends, err := offsets(asking, l.admin.ListEndOffsets, l.topic, len(partitions))
	if err != nil {
		return nil, fmt.Errorf("ask Kafka for the end of %s: %w", l.topic, err)
	}
	behind, err := l.behind(ctx, ends)
	for err == nil && !enough(behind) && sleep(asking, catchUpPoll) {
		behind, err = l.behind(ctx, ends)
	}
	if err != nil {
		return nil, err
	}
	var current []int32
	for i, n := range behind {
		if n == 0 {
			current = append(current, int32(i))
		}
	}
	indexed, err := l.store.RaiseWatermarks(l.id, current, now)
	for partition, offset := range indexed {
		// A head in memory is then used only once it is as new as the watermark.
		partitions[partition].learn(offset, now)
	}
	return behind, err
}

// behind returns how many offsets each partition's index is short of an end.
func (l *Log) behind(ctx context.Context, ends []int64) ([]int64, error) {
	indexed, err := l.store.IndexedOffsets(ctx, l.id)
	behind := make([]int64, len(ends))
	for i := range min(len(ends), len(indexed)) {
		behind[i] = max(ends[i]-indexed[i], 0)
	}
	return behind, err
}

func sum(numbers []int64) (total int64) {
	for _, n := range numbers {
		total += n
	}
	return total
}
