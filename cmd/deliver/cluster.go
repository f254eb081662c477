package main

import (
	"maps"
	"math"
	"os"
	"regexp"
	"slices"

	"github.com/spf13/pflag"

	"github.com/deliver-logs/deliver/internal/kafkaconf"
	"github.com/deliver-logs/deliver/internal/kafkalog"
	"github.com/deliver-logs/deliver/internal/server"
)

// A dot ends the prefix, so that two installations never claim one topic.
var kafkaPrefix = regexp.MustCompile(`^[\w-]*$`)

func registerClusterFlags(flags *pflag.FlagSet, c *kafkalog.Config) {
	flags.StringToStringVar(&c.Topics, "kafka-topic", nil, "in a cluster, read a dataset from a topic that others fill, as `DATASET=TOPIC`")
	flags.StringSliceVar(&c.Retire, "kafka-retire", nil, "let a dataset move from the topic with this `id`, losing what its jobs have not delivered")
	flags.IntVar(&c.Partitions, "kafka-partitions", kafkalog.DefaultPartitions, "the partitions of a new topic")
	flags.IntVar(&c.Replicas, "kafka-replicas", 0, "the replicas of a new topic (default: the brokers')")
	flags.DurationVar(&c.SessionTimeout, "kafka-session-timeout", kafkalog.DefaultSessionTimeout, "how long a silent server keeps its partitions")
	c.CacheBytes = kafkalog.DefaultCacheBytes
	flags.Var((*byteSize)(&c.CacheBytes), "kafka-cache", "memory for messages that jobs have yet to read")
}

// completeCluster reads the addresses from the environment, since they may hold passwords.
func completeCluster(c *server.Config) (err error) {
	kafka, url := &c.Cluster.Kafka, os.Getenv("DELIVER_KAFKA")
	c.Cluster.Database = os.Getenv("DELIVER_DATABASE")
	topics := slices.Sorted(maps.Values(kafka.Topics))
	switch {
	case url == "" && c.Cluster.Database == "" && len(topics) == 0:
		return nil
	case url == "" || c.Cluster.Database == "" || c.Bucket == "" || c.AdminToken == "":
		return usagef("a cluster's servers need all of DELIVER_KAFKA, DELIVER_DATABASE, DELIVER_BUCKET and DELIVER_TOKEN")
	case kafka.Partitions < 1 || kafka.Partitions > math.MaxInt16 || kafka.Replicas < 0 || kafka.Replicas > math.MaxInt16:
		return usagef("--kafka-partitions and --kafka-replicas must be from 1 to %d", math.MaxInt16)
	case kafka.SessionTimeout <= 0 || kafka.CacheBytes <= 0:
		return usagef("--kafka-session-timeout and --kafka-cache must be more than 0")
	case slices.Contains(topics, "") || len(slices.Compact(topics)) < len(kafka.Topics):
		return usagef("--kafka-topic must give each dataset a topic of its own")
	}
	for name := range kafka.Topics {
		// One that is unknown may be in the store.
		if ds, err := c.Datasets.Lookup(name); err == nil && ds.Name != name {
			return usagef("--kafka-topic: write the dataset as %s", ds.Name)
		}
	}
	switch kafka.Kafka, err = kafkaconf.Parse(url, os.ReadFile); {
	case err != nil:
		return usagef("DELIVER_KAFKA: %v", err)
	case len(kafka.Kafka.Rest) > 0:
		return usagef("DELIVER_KAFKA: its parameters are tls, sasl, tls-ca, tls-cert and tls-key")
	case !kafkaPrefix.MatchString(kafka.Kafka.Name):
		return usagef("DELIVER_KAFKA: the prefix may have only letters, digits, - and _")
	}
	return nil
}
