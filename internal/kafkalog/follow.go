package kafkalog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/time/rate"

	"github.com/deliver-logs/deliver/internal/store"
	"github.com/deliver-logs/deliver/internal/stream"
)

const (
	// frameSize is what consecutive messages are merged up to.
	frameSize     = 1 << 20
	maxFetchBytes = 8 << 20
	// gatherTime lets a trickle of messages make fewer frames, and fewer writes to the store.
	gatherTime = 100 * time.Millisecond
	retryEvery = time.Second
)

// A follower indexes the partitions that this process owns.
type follower struct {
	*Log
	decoder    *decoder
	next       map[int32]int64 // where the index ends, for each partition being read
	complaints rate.Sometimes
}

func (l *Log) follow() {
	f := follower{Log: l, decoder: l.newDecoder(), next: map[int32]int64{}, complaints: rate.Sometimes{Interval: complainEvery}}
	for l.ctx.Err() == nil {
		f.poll()
	}
}

func (f *follower) poll() {
	ctx, interrupt := context.WithCancel(f.ctx)
	defer interrupt()
	f.mu.Lock()
	f.interrupt = interrupt
	f.mu.Unlock()
	if err := f.reconcile(); err != nil {
		f.complain(err)
		defer time.AfterFunc(retryEvery, interrupt).Stop()
	}

	fetches := f.follower.PollFetches(ctx)
	pause, size := gatherTime, 0
	fetches.EachTopic(func(topic kgo.FetchTopic) {
		for _, fetched := range topic.Partitions {
			if _, followed := f.next[fetched.Partition]; !followed || topic.Topic != f.topic {
				continue
			}
			err := stream.ErrClosed // the topic was made again, which is about to be noticed
			if topic.TopicID == f.topicID || topic.TopicID == [16]byte{} {
				r := newRun(f.next[fetched.Partition], fetched.Records)
				size += r.size
				err = cmp.Or(f.index(f.partition(fetched.Partition), r), fetched.Err)
			}
			if err != nil {
				f.stop(f.partition(fetched.Partition))
			}
			if err != nil && !errors.Is(err, store.ErrIndexMoved) {
				f.complain(fmt.Errorf("partition %d: %w", fetched.Partition, err))
				pause = retryEvery
			}
		}
	})
	if size < frameSize || pause == retryEvery {
		sleep(ctx, pause)
	}
}

func (f *follower) complain(err error) {
	if f.ctx.Err() == nil {
		f.complaints.Do(func() { f.logger.Warn("could not index the topic, and will try again", "error", err) })
	}
}

// reconcile reads the partitions that are owned, and no others.
func (f *follower) reconcile() (err error) {
	for _, p := range f.snapshot() {
		_, followed := f.next[p.key.Partition]
		if owned := f.owns(p.key.Partition); followed && !owned {
			f.stop(p)
		} else if owned && !followed {
			err = cmp.Or(f.start(p), err)
		}
	}
	return err
}

func (f *follower) stop(p *partition) {
	f.follower.RemoveConsumePartitions(map[string][]int32{f.topic: {p.key.Partition}})
	delete(f.next, p.key.Partition)
	p.followFrom(notFollowed)
}

func (f *follower) start(p *partition) error {
	ctx, cancel := context.WithTimeout(f.ctx, patience)
	defer cancel()
	id := p.key.Partition
	head, err := p.storedHead(ctx, "")
	if err != nil {
		return err
	}
	start, err := f.startOf(ctx, id)
	if err != nil {
		return err
	}
	if n := start - head.Offset; n > 0 {
		// Nobody saw these messages, so each counts as one record.
		gap := stream.Frame{
			Start: stream.Position{Offset: head.Offset}, Next: stream.Position{Offset: start},
			Gap: &stream.Gap{}, Count: int(n), Arrival: time.Now(),
		}
		if _, err := f.store.AppendIndex(p.key, head.Offset, start, []stream.Frame{gap}); err != nil {
			return err
		}
		f.logger.Error("Kafka deleted messages before they were read", "partition", id, "from_offset", head.Offset, "to_offset", start)
	}
	f.next[id] = max(start, head.Offset)
	p.followFrom(f.next[id])
	f.follower.AddConsumePartitions(map[string]map[int32]kgo.Offset{f.topic: {id: kgo.NewOffset().At(f.next[id])}})
	return nil
}

// startOf returns the first offset that Kafka still has.
func (l *Log) startOf(ctx context.Context, partition int32) (int64, error) {
	listed, err := l.admin.ListStartOffsets(ctx, l.topic)
	if start, found := listed.Lookup(l.topic, partition); found {
		return start.Offset, start.Err
	}
	return 0, cmp.Or(err, fmt.Errorf("the topic has no partition %d", partition))
}

func (f *follower) index(p *partition, r *run) error {
	if r.to <= r.from {
		return nil
	}
	heads, err := f.store.AppendIndex(p.key, r.from, r.to, f.frames(r.messages))
	if err != nil {
		return err
	}
	f.next[p.key.Partition] = r.to
	f.cluster.cache.add(p, r)
	p.advance(r.to, heads)
	return nil
}

// frames merges neighbours of one zone. A frame has every message between its offsets.
func (f *follower) frames(messages []message) (frames []stream.Frame) {
	now := time.Now()
	for _, m := range messages {
		next := f.decoder.describe(m)
		if next.Count == 0 {
			continue
		}
		next.Start.Offset, next.Next.Offset, next.Stored = m.offset, m.offset+1, len(m.value)
		// Others' timestamps may be those of events, and long past.
		if next.Arrival = now; !f.foreign && m.time < now.UnixNano() {
			next.Arrival = time.Unix(0, m.time)
		}
		if n := len(frames); n > 0 && merges(&frames[n-1], &next) {
			last := &frames[n-1]
			last.Next, last.Count, last.Size, last.Stored = next.Next, last.Count+next.Count, last.Size+next.Size, last.Stored+next.Stored
			last.Arrival = next.Arrival
		} else {
			frames = append(frames, next)
		}
	}
	return frames
}

// merges keeps apart what came at different times, so that a backlog in Kafka can be sought in.
func merges(a, b *stream.Frame) bool {
	return a.Zone == b.Zone && a.Encoding == b.Encoding && !a.Oversize && !b.Oversize && a.Size+b.Size <= frameSize &&
		a.Arrival.Truncate(gatherTime).Equal(b.Arrival.Truncate(gatherTime))
}
