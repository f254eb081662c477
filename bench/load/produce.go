package main

import (
	"bytes"
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

// partitions is as many as deliver gives a topic of its own.
const partitions = 12

// produce makes the topic if need be, and writes the input to it, one record a message.
// It has the client's default batching and compression.
func (s *sender) produce(o order) (answer, error) {
	ctx := context.Background()
	client, err := kgo.NewClient(kgo.SeedBrokers(o.Broker), kgo.DefaultProduceTopic(o.Topic))
	if err != nil {
		return nil, err
	}
	defer client.Close()
	if _, err := kadm.NewClient(client).CreateTopic(ctx, partitions, 1, nil, o.Topic); err != nil && !errors.Is(err, kerr.TopicAlreadyExists) {
		return nil, err
	}
	var written kgo.FirstErrPromise
	for _, line := range s.lines {
		client.Produce(ctx, kgo.SliceRecord(bytes.TrimSpace(line)), written.Promise())
	}
	return answer{}, written.Err()
}
