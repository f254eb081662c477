// Package kafka delivers each row as one message of a Kafka topic.
//
// A request is one record batch for one partition, which a broker takes whole or not at all.
// So package upload can split a refused request as it does any other.
package kafka

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/deliver-logs/deliver/internal/destination"
	"github.com/deliver-logs/deliver/internal/egress"
	"github.com/deliver-logs/deliver/internal/kafkaconf"
)

const (
	// A broker's default limit on a record batch is a little over this.
	defaultRequestBytes = 1_000_000
	minRequestBytes     = 1000
	maxRequestBytes     = 64 << 20
	maxRows             = 100_000
	// These bound a message's framing with its header, and a batch's own.
	rowOverhead   = 96
	batchOverhead = 1024

	keyHeader = "Idempotency-Key"
)

var topicName = regexp.MustCompile(`^[A-Za-z0-9._-]+$`)

type topic struct {
	info     destination.Info
	name     string
	settings settings
	options  []kgo.Opt
}

// New returns the destination for a kafka:// URL.
func New(u *url.URL, client *egress.Client) (destination.Destination, error) {
	transport, err := destination.Transport(u)
	if err != nil {
		return nil, err
	}
	p, err := destination.Take(u, "max-request-bytes")
	if err != nil {
		return nil, err
	}
	size := defaultRequestBytes
	if err := destination.Override(p, "max-request-bytes", &size, strconv.Atoi, "a number"); err != nil || size < minRequestBytes || size > maxRequestBytes {
		return nil, errors.New("max-request-bytes must be a number from 1000 to 67108864")
	}
	// TLS is left to the egress client, which has the route's certificates.
	plain := *u
	plain.RawQuery += "&tls=false"
	conf, err := kafkaconf.FromURL(&plain, nil)
	switch {
	case err != nil:
		return nil, err
	case len(conf.Rest) > 0:
		return nil, errors.New("the parameters of kafka:// are sasl, tls, max-request-bytes and those for certificates")
	case len(conf.Name) > 249 || !topicName.MatchString(conf.Name):
		return nil, errors.New("write kafka://HOST:PORT/TOPIC; a topic has up to 249 letters, digits, dots, dashes and underscores")
	}
	for _, broker := range conf.Brokers {
		host, _, _ := net.SplitHostPort(broker)
		if err := egress.CheckHost(host); err != nil {
			return nil, err
		}
	}
	plain.Path = ""
	t := &topic{name: conf.Name, settings: settings{plain.String(), transport == "https", size, client}}
	t.options = conf.Options(t.settings.options()...)
	t.info = destination.Info{
		Scheme: u.Scheme, Name: destination.Name(u), Identity: "kafka:" + u.Host + "/" + t.name,
		Encoding: destination.Plain, Accepts: destination.AnyLines,
		Limits: destination.Limits{
			DefaultBytes: 5_000_000, DefaultRows: maxRows, MaxBytes: int64(size), MaxRows: maxRows,
			RowOverhead: rowOverhead, MaxConcurrency: 16,
		},
	}
	return t, nil
}

func (t *topic) Info() destination.Info { return t.info }

func (t *topic) Send(ctx context.Context, b destination.Batch) (destination.Sent, error) {
	client, err := producers.take(t.settings, t.options)
	if err != nil {
		return destination.Sent{}, &destination.Error{Class: destination.Setup, Reason: "the Kafka client refuses these settings"}
	}
	ctx, cancel := context.WithTimeout(ctx, t.settings.egress.Timeouts().Stall*time.Duration(1+b.Size()>>20))
	defer cancel()
	// Nothing but closing it makes an idempotent producer give up on what it has sent.
	keepOpen := context.AfterFunc(ctx, client.Close)
	failure := t.findTopic(ctx, client)
	if failure == nil {
		failure = t.produce(ctx, client, b)
	}
	if isOpen := keepOpen(); isOpen && failure == nil {
		producers.put(t.settings, client)
	} else if isOpen {
		client.Close()
	}
	if failure != nil {
		return destination.Sent{}, failure
	}
	return b.Body().Sent(""), nil
}

// findTopic meets the faults of an address, a password or a topic's name while it is certain that no row has left.
func (t *topic) findTopic(ctx context.Context, client *kgo.Client) *destination.Error {
	request := kmsg.NewPtrMetadataRequest()
	request.Topics = []kmsg.MetadataRequestTopic{{Topic: &t.name}}
	reply, err := request.RequestWith(ctx, client)
	if err == nil && len(reply.Topics) == 1 {
		err = kerr.ErrorForCode(reply.Topics[0].ErrorCode)
	}
	if err == nil {
		return nil
	}
	failure := classify(ctx, err)
	failure.MayHaveArrived = false
	return failure
}

func (t *topic) produce(ctx context.Context, client *kgo.Client, b destination.Batch) *destination.Error {
	origin, places := cmp.Or(b.Origin, b.ID())+"-", b.Places()
	messages := make([]kgo.Record, len(places))
	results := make(chan error, len(places))
	note := func(_ *kgo.Record, err error) { results <- err }
	for i, line := range b.Lines() {
		key := kgo.RecordHeader{Key: keyHeader, Value: strconv.AppendInt([]byte(origin), int64(places[i]), 10)}
		messages[i] = kgo.Record{Topic: t.name, Value: line.Text, Headers: []kgo.RecordHeader{key}}
		client.Produce(ctx, &messages[i], note)
	}
	_ = client.Flush(ctx) // if the context ends, so does the client, which fails each message
	var failure error
	accepted := false
	for range messages {
		err := <-results
		failure, accepted = cmp.Or(failure, err), accepted || err == nil
	}
	if failure == nil {
		return nil
	}
	e := classify(ctx, failure)
	e.MayHaveArrived = e.MayHaveArrived || accepted
	return e
}

// setupFaults are for an operator to mend.
var setupFaults = []*kerr.Error{
	kerr.UnknownTopicOrPartition, kerr.UnknownTopicID, kerr.InvalidTopicException, kerr.TopicAuthorizationFailed,
	kerr.ClusterAuthorizationFailed, kerr.SaslAuthenticationFailed, kerr.UnsupportedSaslMechanism, kerr.IllegalSaslState,
	kerr.UnsupportedVersion, kerr.PolicyViolation, kerr.InvalidTimestamp,
	// A broker does not read the rows. This is its answer when a compacted topic gets messages without keys.
	kerr.InvalidRecord,
}

// classify passes on only the protocol's name for an error, never a broker's text.
func classify(ctx context.Context, err error) *destination.Error {
	code, fromBroker := errors.AsType[*kerr.Error](err)
	switch {
	case !fromBroker:
		e := destination.Classify(egress.Describe(cmp.Or(ctx.Err(), err)))
		e.MayHaveArrived = true
		return e
	case code == kerr.MessageTooLarge, code == kerr.RecordListTooLarge:
		return &destination.Error{Class: destination.TooLarge, Reason: "Kafka answered " + code.Message}
	case slices.Contains(setupFaults, code):
		return &destination.Error{Class: destination.Setup, Reason: "Kafka answered " + code.Message}
	}
	return &destination.Error{Class: destination.Unavailable, Reason: "Kafka answered " + code.Message, MayHaveArrived: true}
}
