package kafkalog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/deliver-logs/deliver/internal/stream"
)

const (
	// These bound what a job asks a broker for beyond its frame.
	leastReadAhead, mostReadAhead = 128 << 10, 1 << 20
	// batchOverhead allows for what Kafka wraps a frame's messages in.
	batchOverhead = 4 << 10
	// These are what a run and a message are taken to cost in memory, beside their values.
	runCost, messageCost = 16 << 10, 128
)

var decompressor = kgo.DefaultDecompressor()

// A run is all the committed messages from one offset up to another.
type run struct {
	from, to int64
	messages []message
	size     int
}

func newRun(from int64, records []*kgo.Record) *run {
	r := &run{from: from, to: from, messages: make([]message, 0, len(records))}
	for _, record := range records {
		if record.Offset < r.to {
			continue
		}
		if r.to = record.Offset + 1; !record.Attrs.IsControl() {
			r.messages = append(r.messages, newMessage(record))
			r.size += len(record.Key) + len(record.Value) + messageCost
		}
	}
	return r
}

// between returns the messages from one offset up to another.
func (r *run) between(from, to int64) []message {
	index := func(offset int64) int {
		i, _ := slices.BinarySearchFunc(r.messages, offset, func(m message, offset int64) int { return cmp.Compare(m.offset, offset) })
		return i
	}
	return r.messages[index(from):index(to)]
}

// A cache keeps the newest runs, so that the jobs of a partition share one fetch.
type cache struct {
	size int64

	mu    sync.Mutex
	free  int64
	runs  map[*partition][]*run // oldest first
	order []*partition          // an entry for each run
}

func newCache(size int64) *cache {
	return &cache{size: size, free: size, runs: map[*partition][]*run{}}
}

func (c *cache) add(p *partition, r *run) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.runs[p], c.order = append(c.runs[p], r), append(c.order, p)
	for c.free -= int64(r.size + runCost); c.free < 0; c.order = c.order[1:] {
		oldest := c.order[0]
		runs := c.runs[oldest]
		c.free += int64(runs[0].size + runCost)
		if runs[0], c.runs[oldest] = nil, runs[1:]; len(runs) == 1 {
			delete(c.runs, oldest)
		}
	}
}

func (c *cache) find(p *partition, offset int64) *run {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, r := range slices.Backward(c.runs[p]) {
		if r.from <= offset && offset < r.to {
			return r
		}
	}
	return nil
}

// Read implements stream.Log.
func (l *Log) Read(ctx context.Context, f stream.Frame, dst []byte) ([]byte, error) {
	if f.Gap != nil {
		return dst, f.Gap
	}
	gone := func(cause stream.Cause) error {
		return &stream.Gap{Cause: cause, From: f.Start.Offset, To: f.Next.Offset, Records: int64(f.Count), Bytes: int64(f.Size)}
	}
	p, decoder, data := l.partition(f.Start.Partition), l.newDecoder(), dst
	for at := f.Start.Offset; at < f.Next.Offset; {
		r, err := l.runAt(ctx, p, at, f.Stored)
		if errors.Is(err, kerr.OffsetOutOfRange) {
			if start, err := l.startOf(ctx, p.key.Partition); err == nil && at < start {
				return dst, gone(stream.KafkaRetention)
			}
		}
		if err != nil {
			return dst, fmt.Errorf("read partition %d of %s at offset %d: %w", p.key.Partition, l.topic, at, err)
		}
		for _, m := range r.between(at, f.Next.Offset) {
			var intact bool
			if data, intact = decoder.appendRecords(data, m); !intact {
				return dst, gone(stream.Damage)
			}
		}
		at = r.to
	}
	if len(data)-len(dst) != f.Size { // compaction, or a broker that lost what it had acknowledged
		return dst, gone(stream.Damage)
	}
	return data, nil
}

// runAt returns a run that has the offset.
func (l *Log) runAt(ctx context.Context, p *partition, offset int64, size int) (*run, error) {
	cache := l.cluster.cache
	if r := cache.find(p, offset); r != nil {
		return r, nil
	}
	// Taking turns lets one fetch serve the frames that are being read beside this one.
	if err := p.fetching.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer p.fetching.Release(1)
	if r := cache.find(p, offset); r != nil {
		return r, nil
	}
	// More than a partition's share of the cache would be evicted before it is read.
	readAhead := min(cache.size/int64(2*max(l.Partitions(), 1)), mostReadAhead)
	// The broker counts bytes as they are stored, and a producer may have compressed them.
	size = max(size, int(readAhead)) / int(max(l.inflation.Load(), 1))
	r, err := l.fetch(ctx, p, offset, max(size+batchOverhead, leastReadAhead))
	if err == nil {
		l.metrics.refetched.Add(float64(r.size))
		cache.add(p, r)
	}
	return r, err
}

// fetch asks the leader once. A consumer can be at only one place in a partition, and jobs are at many.
func (l *Log) fetch(ctx context.Context, p *partition, offset int64, size int) (*run, error) {
	const readCommitted = 1
	wanted := kmsg.NewFetchRequestTopicPartition()
	wanted.Partition, wanted.FetchOffset, wanted.PartitionMaxBytes = p.key.Partition, offset, int32(size)
	topic := kmsg.NewFetchRequestTopic()
	topic.Topic, topic.TopicID, topic.Partitions = l.topic, l.topicID, []kmsg.FetchRequestTopicPartition{wanted}
	request := kmsg.NewPtrFetchRequest()
	request.IsolationLevel, request.MaxBytes, request.Topics = readCommitted, int32(size), []kmsg.FetchRequestTopic{topic}

	// A request that is cancelled takes the connection with it, and all jobs share that.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), patience)
	defer cancel()
	leader := p.leader.Load()
	if leader < 0 {
		return nil, kerr.LeaderNotAvailable
	}
	response, err := request.RequestWith(ctx, l.cluster.client.Broker(int(leader)))
	if err != nil {
		return nil, err
	}
	if len(response.Topics) != 1 || len(response.Topics[0].Partitions) != 1 {
		return nil, cmp.Or(kerr.ErrorForCode(response.ErrorCode), errors.New("the broker's answer lacks the partition"))
	}
	stored := &response.Topics[0].Partitions[0]
	fetched, next := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{
		Topic: l.topic, Partition: p.key.Partition, Offset: offset, IsolationLevel: kgo.ReadCommitted(),
	}, stored, decompressor, nil)
	if next <= offset {
		return nil, cmp.Or[error](fetched.Err, kerr.OffsetNotAvailable)
	}
	r := newRun(offset, fetched.Records)
	r.to = next
	l.inflation.Store(int64(r.size / max(len(stored.RecordBatches), 1)))
	return r, nil
}
