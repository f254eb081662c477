package kafkalog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/deliver-logs/deliver/internal/store"
)

func (c *Cluster) findHome(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	// Ping fails at once where the other call would retry.
	if err := c.client.Ping(ctx); err != nil {
		return fmt.Errorf("connect to Kafka: %w", err)
	}
	brokers, err := c.admin.BrokerMetadata(ctx)
	if err != nil {
		return fmt.Errorf("ask Kafka for its cluster's id: %w", err)
	}
	c.home = "Kafka cluster " + brokers.Cluster + ", prefix " + c.cfg.Kafka.Name
	return nil
}

// checkPlaces keeps out a process whose settings disagree with the topics in use.
func (c *Cluster) checkPlaces(ctx context.Context) error {
	topics, err := c.cfg.Store.Topics(ctx)
	for _, topic := range topics {
		err = errors.Join(err, topic.CheckPlace(c.placeOf(topic.Dataset), c.cfg.Retire))
	}
	return err
}

func (c *Cluster) placeOf(dataset string) store.Place {
	return store.Place{Home: c.home, Name: cmp.Or(c.cfg.Topics[dataset], c.cfg.Kafka.Name+"."+dataset)}
}

func (c *Cluster) open(dataset string, create bool) (*Log, error) {
	ctx, cancel := context.WithTimeout(c.ctx, patience)
	defer cancel()
	place := c.placeOf(dataset)
	name, foreign := place.Name, c.cfg.Topics[dataset] != ""
	topic, err := c.describe(ctx, name)
	if errors.Is(err, kerr.UnknownTopicOrPartition) && create && !foreign {
		topic, err = c.create(ctx, name)
	}
	if err != nil {
		return nil, err
	}
	used := store.Topic{LogID: topic.ID.String(), Dataset: dataset, Place: place}
	// What others wrote before a topic was named is not read.
	list := c.admin.ListStartOffsets
	if foreign {
		ds, err := c.cfg.Datasets.Lookup(dataset)
		if err != nil {
			return nil, err
		}
		list, used.RecordsPath = c.admin.ListCommittedOffsets, ds.RecordsPath
	}
	if used.Offsets, err = offsets(ctx, list, name, len(topic.Partitions)); err != nil {
		return nil, err
	}
	if err := c.cfg.Store.UseTopic(&used, c.cfg.Retire...); err != nil {
		return nil, err
	}
	return newLog(c, used, topic)
}

func (c *Cluster) describe(ctx context.Context, name string) (kadm.TopicDetail, error) {
	topics, err := c.admin.ListTopics(ctx, name)
	topic := topics[name]
	switch err = cmp.Or(err, topic.Err); {
	case err != nil:
	case len(topic.Partitions) == 0:
		err = kerr.UnknownTopicOrPartition
	case topic.ID == kadm.TopicID{}:
		err = errors.New("it has no id: Kafka 2.8 or later is needed")
	}
	return topic, err
}

func (c *Cluster) create(ctx context.Context, name string) (kadm.TopicDetail, error) {
	_, err := c.admin.CreateTopic(ctx, int32(c.cfg.Partitions), int16(cmp.Or(c.cfg.Replicas, -1)), map[string]*string{
		"cleanup.policy":                 new("delete"),
		"retention.ms":                   new(strconv.FormatInt(c.cfg.Retention.Milliseconds(), 10)),
		"max.message.bytes":              new(strconv.Itoa(maxBatchBytes)),
		"unclean.leader.election.enable": new("false"),
	}, name)
	if err != nil && !errors.Is(err, kerr.TopicAlreadyExists) {
		return kadm.TopicDetail{}, err
	}
	for {
		if topic, err := c.describe(ctx, name); err == nil || !sleep(ctx, 100*time.Millisecond) {
			return topic, err
		}
	}
}

// offsets returns what one of the admin client's listings says of a topic's first partitions.
func offsets(ctx context.Context, list func(context.Context, ...string) (kadm.ListedOffsets, error), topic string, partitions int) ([]int64, error) {
	listed, err := list(ctx, topic)
	if err != nil {
		return nil, err
	}
	all := make([]int64, partitions)
	for partition := range all {
		o, found := listed.Lookup(topic, int32(partition))
		if !found || o.Err != nil {
			return nil, fmt.Errorf("list the offsets of partition %d: %w", partition, cmp.Or[error](o.Err, kerr.UnknownTopicOrPartition))
		}
		all[partition] = o.Offset
	}
	return all, nil
}
