package kafkalog

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/deliver-logs/deliver/internal/store"
)

const (
	watchEvery  = time.Second
	mirrorEvery = 5 * time.Second
	// complainEvery keeps an outage from filling the service's own log.
	complainEvery = 30 * time.Second
)

// Run follows changes to topics and mirrors positions, until ctx ends. It tells setPeers how many processes there are.
func (c *Cluster) Run(ctx context.Context, setPeers func(int)) {
	var tasks sync.WaitGroup
	defer tasks.Wait()
	repeat := func(task string, every time.Duration, do func(context.Context) error) {
		tasks.Go(func() {
			var complained time.Time
			for more := true; more; more = sleep(ctx, every) {
				once, cancel := context.WithTimeout(ctx, patience)
				if err := do(once); err != nil && ctx.Err() == nil && time.Since(complained) > complainEvery {
					complained = time.Now()
					c.cfg.Logger.Warn("could not "+task, "error", err)
				}
				cancel()
			}
		})
	}
	repeat("reach Kafka", watchEvery, c.checkTopics)
	repeat("open every dataset's log", watchEvery, c.openTopics)
	repeat("count the cluster's processes", 2*watchEvery, func(ctx context.Context) error { return c.countPeers(ctx, setPeers) })
	repeat("trim the index", mirrorEvery, c.trim)
	repeat("mirror positions to Kafka", mirrorEvery, (&mirror{Cluster: c}).update)
}

// checkTopics takes up new leaders and partitions, and closes the logs whose topic is gone.
func (c *Cluster) checkTopics(ctx context.Context) error {
	err := c.client.Ping(ctx)
	c.mu.Lock()
	c.unreachable = err
	c.mu.Unlock()
	if err != nil {
		return err
	}
	for _, l := range c.all() {
		switch topic, failure := c.describe(ctx, l.topic); {
		case l.retired.Load(), errors.Is(failure, kerr.UnknownTopicOrPartition), failure == nil && topic.ID != l.topicID:
			l.logger.Warn("the topic was deleted or replaced")
			c.drop(l)
		case failure == nil:
			err = errors.Join(err, l.update(topic))
		default:
			err = errors.Join(err, failure)
		}
	}
	return err
}

// openTopics joins in the logs that other processes have opened, and those that others fill.
func (c *Cluster) openTopics(ctx context.Context) error {
	opened := c.all()
	topics, err := c.cfg.Store.Topics(ctx)
	if err != nil {
		return err
	}
	datasets := slices.Collect(maps.Keys(c.cfg.Topics))
	for _, topic := range topics {
		if l := opened[topic.Dataset]; l != nil && l.id != topic.LogID {
			l.retired.Store(true)
		}
		datasets = append(datasets, topic.Dataset)
	}
	for _, dataset := range datasets {
		_, failure := c.log(dataset, false)
		err = errors.Join(err, failure)
	}
	return err
}

func (c *Cluster) countPeers(ctx context.Context, setPeers func(int)) error {
	var names []string
	for _, l := range c.all() {
		names = append(names, l.group())
	}
	if len(names) == 0 {
		return nil
	}
	groups, err := c.admin.DescribeGroups(ctx, names...)
	peers := 0
	for _, group := range groups {
		peers = max(peers, len(group.Members))
	}
	if peers > 0 {
		c.metrics.peers.Set(float64(peers))
		setPeers(peers)
	}
	return err
}

func (c *Cluster) trim(ctx context.Context) (err error) {
	for _, l := range c.all() {
		err = errors.Join(err, l.trim(ctx))
	}
	return err
}

// trim drops from the index what Kafka has deleted, and measures how far the index is behind.
func (l *Log) trim(ctx context.Context) error {
	partitions := l.snapshot()
	starts, err := offsets(ctx, l.admin.ListStartOffsets, l.topic, len(partitions))
	if err != nil {
		return err
	}
	for i, p := range partitions {
		if starts[i] > p.trimmed && l.owns(p.key.Partition) {
			if err := l.store.TrimIndex(p.key, starts[i]); err != nil {
				return err
			}
			p.trimmed = starts[i]
		}
	}
	ends, err := offsets(ctx, l.admin.ListEndOffsets, l.topic, len(partitions))
	if err != nil {
		return err
	}
	behind, err := l.behind(ctx, ends)
	if err == nil {
		l.metrics.unindexed.WithLabelValues(l.dataset).Set(float64(sum(behind)))
	}
	return err
}

// A mirror commits jobs' positions to groups that have no members, for Kafka's tools. Nothing reads them back.
type mirror struct {
	*Cluster
	sent map[store.RunKey]int64
}

func (m *mirror) update(ctx context.Context) error {
	jobs, err := m.cfg.Store.Jobs(ctx)
	if err != nil {
		return err
	}
	runs, err := m.cfg.Store.ActiveRuns(ctx)
	if err != nil {
		return err
	}
	byJob := map[int64][]store.Run{}
	for _, run := range runs {
		if run.ID == store.LiveRun {
			byJob[run.JobID] = append(byJob[run.JobID], run)
		}
	}
	sent := map[store.RunKey]int64{}
	for _, job := range jobs {
		if l := m.opened(job.Dataset); l != nil {
			err = errors.Join(err, m.commit(ctx, l, job, byJob[job.ID], sent))
		}
	}
	m.sent = sent
	return err
}

// commit sends the positions that have changed, and notes in sent all that the group then has.
func (m *mirror) commit(ctx context.Context, l *Log, job store.Job, runs []store.Run, sent map[store.RunKey]int64) error {
	var changed kadm.Offsets
	positions := map[store.RunKey]int64{}
	for _, run := range runs {
		if run.LogID != l.id || !l.owns(run.Partition) {
			continue
		}
		at := run.Position
		head, _, err := l.Head(ctx, run.Partition, job.Zone)
		if err != nil {
			return err
		}
		// Markers and other zones' messages are no lag.
		if head.Records == at.Records {
			at.Offset = max(at.Offset, head.Offset)
		}
		positions[run.RunKey] = at.Offset
		if last, ok := m.sent[run.RunKey]; !ok || last != at.Offset {
			changed.AddOffset(l.topic, run.Partition, at.Offset, -1)
		}
	}
	if len(changed) > 0 {
		if err := m.admin.CommitAllOffsets(ctx, fmt.Sprintf("%s.job-%d", m.cfg.Kafka.Name, job.ID), changed); err != nil {
			return err
		}
	}
	maps.Copy(sent, positions)
	return nil
}
