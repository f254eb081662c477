package kafkalog

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/deliver-logs/deliver/internal/store"
	"github.com/deliver-logs/deliver/internal/stream"
)

// leaveTime bounds the farewell to the group, without which the others wait out the session.
const leaveTime = 3 * time.Second

// Log is one dataset's topic. It is closed for good if the topic is deleted.
type Log struct {
	cluster *Cluster
	store   *store.Store
	admin   *kadm.Client
	metrics *metrics
	logger  *slog.Logger

	id, dataset, topic string
	topicID            kadm.TopicID
	recordsPath        string
	foreign            bool
	retired            atomic.Bool
	// inflation is how many times its stored size the latest fetch took in memory.
	inflation atomic.Int64

	// member only takes part in the group, and follower reads from where the index ends.
	member, follower *kgo.Client
	producer         *producer

	ctx       context.Context
	cancel    context.CancelFunc
	following sync.WaitGroup

	mu         sync.Mutex
	partitions []*partition // only appended to
	owned      map[int32]bool
	// interrupt ends the follower's wait for messages.
	interrupt context.CancelFunc
}

var (
	_ stream.Log      = (*Log)(nil)
	_ stream.Follower = (*Log)(nil)
	_ stream.Writer   = (*Log)(nil)
)

func newLog(c *Cluster, used store.Topic, topic kadm.TopicDetail) (_ *Log, err error) {
	l := &Log{
		cluster: c, store: c.cfg.Store, admin: c.admin, metrics: c.metrics, logger: c.cfg.Logger.With("topic", used.Name),
		id: used.LogID, dataset: used.Dataset, topic: used.Name, topicID: topic.ID, recordsPath: used.RecordsPath,
		foreign: c.cfg.Topics[used.Dataset] != "", owned: map[int32]bool{}, interrupt: func() {},
	}
	l.ctx, l.cancel = context.WithCancel(c.ctx)
	defer func() {
		if err != nil {
			l.cancel() // which ends its clients
		}
	}()
	l.setPartitions(topic)
	if l.producer, err = newProducer(l); err != nil {
		return nil, err
	}
	l.follower, err = c.newClient(l.ctx,
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords(), kgo.ConsumeResetOffset(kgo.NoResetOffset()),
		kgo.FetchMaxBytes(maxFetchBytes), kgo.FetchMaxPartitionBytes(maxFetchBytes), kgo.FetchMaxWait(time.Second), kgo.MaxConcurrentFetches(4))
	if err != nil {
		return nil, err
	}
	assign := func(owned bool) func(context.Context, *kgo.Client, map[string][]int32) {
		return func(_ context.Context, member *kgo.Client, partitions map[string][]int32) {
			member.PauseFetchTopics(l.topic)
			l.assign(partitions[l.topic], owned)
		}
	}
	l.member, err = c.newClient(l.ctx,
		kgo.ConsumerGroup(l.group()), kgo.ConsumeTopics(l.topic), kgo.DisableAutoCommit(), kgo.ConsumeResetOffset(kgo.NewOffset().AtEnd()),
		kgo.SessionTimeout(c.cfg.SessionTimeout), kgo.RebalanceTimeout(c.cfg.SessionTimeout), kgo.HeartbeatInterval(min(time.Second, c.cfg.SessionTimeout/3)),
		kgo.OnPartitionsAssigned(assign(true)), kgo.OnPartitionsRevoked(assign(false)), kgo.OnPartitionsLost(assign(false)))
	if err != nil {
		return nil, err
	}
	l.following.Go(l.follow)
	l.following.Go(l.watchMembership)
	return l, nil
}

func (l *Log) group() string { return l.cluster.cfg.Kafka.Name + "." + l.dataset }

// watchMembership reports why the group cannot be joined. The member fetches nothing.
func (l *Log) watchMembership() {
	for more := true; more; more = sleep(l.ctx, retryEvery) {
		if err := l.member.PollFetches(l.ctx).Err(); err != nil && l.ctx.Err() == nil {
			l.logger.Warn("not a member of the consumer group for now", "group", l.group(), "error", err)
		}
	}
}

func (l *Log) close() {
	ctx, cancel := context.WithTimeout(l.ctx, leaveTime)
	defer cancel()
	_ = l.member.LeaveGroupContext(ctx) // or the session ends by itself
	l.cancel()
	l.following.Wait()
	l.member.Close()
	l.follower.Close()
	l.producer.close()
}

func (l *Log) assign(partitions []int32, owned bool) {
	if len(partitions) == 0 {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, partition := range partitions {
		if delete(l.owned, partition); owned {
			l.owned[partition] = true
		}
	}
	l.logger.Info("this process's partitions changed", "partitions", len(l.owned))
	l.metrics.owned.WithLabelValues(l.dataset).Set(float64(len(l.owned)))
	l.interrupt()
	signal(l.cluster.reassigned)
}

func (l *Log) owns(partition int32) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.owned[partition]
}

// update takes up a topic's new leaders and partitions.
func (l *Log) update(topic kadm.TopicDetail) error {
	if len(topic.Partitions) <= l.Partitions() {
		l.setPartitions(topic)
		return nil
	}
	grown := store.Topic{LogID: l.id, Dataset: l.dataset, Place: l.cluster.placeOf(l.dataset), Offsets: make([]int64, len(topic.Partitions))}
	if err := l.store.UseTopic(&grown); err != nil {
		return err
	}
	l.setPartitions(topic)
	for _, client := range []*kgo.Client{l.member, l.follower, l.producer.plain} {
		client.ForceMetadataRefresh()
	}
	signal(l.cluster.reassigned)
	return nil
}

func (l *Log) setPartitions(topic kadm.TopicDetail) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for id := range int32(len(topic.Partitions)) {
		if int(id) == len(l.partitions) {
			l.partitions = append(l.partitions, l.newPartition(id))
			l.interrupt()
		}
		l.partitions[id].leader.Store(topic.Partitions[id].Leader)
	}
}

func (l *Log) snapshot() []*partition {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clip(l.partitions)
}

// partition also answers for one that this process does not know the topic to have.
func (l *Log) partition(id int32) *partition {
	if partitions := l.snapshot(); int(id) < len(partitions) {
		return partitions[id]
	}
	return l.newPartition(id)
}

// ID implements stream.Log.
func (l *Log) ID() string { return l.id }

// Partitions implements stream.Log.
func (l *Log) Partitions() int { return len(l.snapshot()) }
