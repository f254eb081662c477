package kafka

import (
	"context"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/deliver-logs/deliver/internal/egress"
)

// idleTime outlasts a job's usual interval, since a broker remembers each new producer for a day.
const idleTime = 2 * time.Minute

// settings are equal for destinations that can use the same producer.
type settings struct {
	url          string // without the topic
	secure       bool
	requestBytes int
	egress       *egress.Client
}

func (s settings) options() []kgo.Opt {
	return []kgo.Opt{
		kgo.Dialer(func(ctx context.Context, _, address string) (net.Conn, error) {
			return s.egress.Dial(ctx, address, s.secure)
		}),
		// Together these make one record batch of a request.
		kgo.ManualFlushing(),
		kgo.RecordPartitioner(kgo.StickyPartitioner()),
		kgo.ProducerBatchMaxBytes(int32(s.requestBytes + batchOverhead)),
		kgo.MaxBufferedRecords(maxRows),
		// Enough to follow a partition to its new leader. Waiting out an outage is for package upload.
		kgo.RecordRetries(3),
		kgo.RequestRetries(1),
		kgo.MetadataMinAge(100 * time.Millisecond),
	}
}

// A pool keeps producers between requests, as an HTTP client keeps connections. One request
// has a producer to itself, so that ending it fails no other.
type pool struct {
	mu   sync.Mutex
	idle map[settings][]*idleProducer
}

type idleProducer struct {
	client *kgo.Client
	expiry *time.Timer
}

var producers = pool{idle: map[settings][]*idleProducer{}}

func (p *pool) take(s settings, options []kgo.Opt) (*kgo.Client, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, idle := range slices.Backward(p.idle[s]) {
		if idle.expiry.Stop() {
			p.remove(s, idle)
			return idle.client, nil
		}
	}
	return kgo.NewClient(options...)
}

func (p *pool) put(s settings, client *kgo.Client) {
	p.mu.Lock()
	defer p.mu.Unlock()
	idle := &idleProducer{client: client}
	idle.expiry = time.AfterFunc(idleTime, func() {
		client.Close()
		p.mu.Lock()
		defer p.mu.Unlock()
		p.remove(s, idle)
	})
	p.idle[s] = append(p.idle[s], idle)
}

func (p *pool) remove(s settings, idle *idleProducer) {
	p.idle[s] = slices.DeleteFunc(p.idle[s], func(other *idleProducer) bool { return other == idle })
	if len(p.idle[s]) == 0 {
		delete(p.idle, s)
	}
}
