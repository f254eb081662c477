// Package kafkalog keeps each dataset's log in a Kafka topic. docs/cluster.md describes it.
//
// A consumer group gives each partition to one process, which follows it and lists its frames in
// the store's index. Every process plans from that index, and fetches the frames that it reads.
// The group only spreads work: the index, like a job's position, moves by compare-and-swap.
package kafkalog

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/singleflight"

	"github.com/deliver-logs/deliver/internal/dataset"
	"github.com/deliver-logs/deliver/internal/kafkaconf"
	"github.com/deliver-logs/deliver/internal/store"
	"github.com/deliver-logs/deliver/internal/stream"
)

// Defaults of Config.
const (
	DefaultPrefix         = "deliver"
	DefaultPartitions     = 12
	DefaultSessionTimeout = 15 * time.Second
	DefaultCacheBytes     = 128 << 20
)

// patience bounds a question to the brokers.
const patience = 10 * time.Second

// Config configures a Cluster. Zero limits are defaults.
type Config struct {
	// Kafka's Name is the prefix of topics and groups.
	Kafka kafkaconf.Conf
	// Topics names, by dataset, the topics that others fill.
	Topics map[string]string
	// Retire lists the ids of topics in use that other topics may replace, although they still exist.
	Retire []string
	// Partitions, Replicas and Retention are those of a new topic. Replicas defaults to the brokers'.
	Partitions, Replicas int
	Retention            time.Duration
	// SessionTimeout is how long a silent process keeps its partitions.
	SessionTimeout time.Duration
	// CacheBytes bounds the messages kept in memory, which all jobs share.
	CacheBytes int64

	Store    *store.Store
	Datasets *dataset.Catalog
	// NewSpool gives large requests room.
	NewSpool func() (*stream.Spool, error)

	Logger     *slog.Logger
	Registerer prometheus.Registerer
}

// A Cluster is one process's view of the logs in Kafka. It is safe for concurrent use.
type Cluster struct {
	cfg     Config
	home    string
	client  *kgo.Client
	admin   *kadm.Client
	cache   *cache
	metrics *metrics
	opening singleflight.Group
	// reassigned has room for one.
	reassigned chan struct{}

	ctx    context.Context
	cancel context.CancelFunc

	mu          sync.Mutex
	logs        map[string]*Log // by dataset
	unreachable error
}

// Open connects to the brokers. Logs that nobody asks for are opened by Run.
func Open(ctx context.Context, cfg Config) (*Cluster, error) {
	cfg.Kafka.Name = cmp.Or(cfg.Kafka.Name, DefaultPrefix)
	cfg.Partitions = cmp.Or(cfg.Partitions, DefaultPartitions)
	cfg.Retention = cmp.Or(cfg.Retention, stream.DefaultRetention)
	cfg.SessionTimeout = cmp.Or(cfg.SessionTimeout, DefaultSessionTimeout)
	cfg.Logger = cmp.Or(cfg.Logger, slog.New(slog.DiscardHandler))
	c := &Cluster{
		cfg: cfg, cache: newCache(cmp.Or(cfg.CacheBytes, DefaultCacheBytes)), metrics: newMetrics(cfg.Registerer),
		reassigned: make(chan struct{}, 1), logs: map[string]*Log{},
	}
	c.ctx, c.cancel = context.WithCancel(context.Background())
	var err error
	if c.client, err = c.newClient(c.ctx); err != nil {
		c.cancel()
		return nil, fmt.Errorf("connect to Kafka: %w", err)
	}
	c.admin = kadm.NewClient(c.client)
	if err = c.findHome(ctx); err == nil {
		err = c.checkPlaces(ctx)
	}
	if err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

func (c *Cluster) newClient(ctx context.Context, options ...kgo.Opt) (*kgo.Client, error) {
	return kgo.NewClient(c.cfg.Kafka.Options(append(options, kgo.WithContext(ctx), kgo.MetadataMinAge(250*time.Millisecond))...)...)
}

// Close hands this process's partitions to the others. Run must have returned.
func (c *Cluster) Close() {
	var closing sync.WaitGroup
	for _, l := range c.all() {
		closing.Go(func() { c.drop(l) })
	}
	closing.Wait()
	c.cancel()
	c.client.Close()
}

func (c *Cluster) all() map[string]*Log {
	c.mu.Lock()
	defer c.mu.Unlock()
	return maps.Clone(c.logs)
}

func (c *Cluster) opened(dataset string) *Log {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.logs[dataset]
}

func (c *Cluster) drop(l *Log) {
	c.mu.Lock()
	delete(c.logs, l.dataset)
	c.mu.Unlock()
	l.close()
	c.metrics.forget(l.dataset)
	signal(c.reassigned)
}

// Ready returns an error while the brokers do not answer.
func (c *Cluster) Ready() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.unreachable
}

// Owns reports whether this process is to run the jobs of a partition. One that only an earlier
// topic had goes with one that exists, so that its runs are wound up.
func (c *Cluster) Owns(dataset string, partition int32) bool {
	l := c.opened(dataset)
	return l != nil && l.owns(partition%int32(l.Partitions()))
}

// Reassigned is signalled when the answers of Owns change, or a log's partitions do.
func (c *Cluster) Reassigned() <-chan struct{} { return c.reassigned }

// Log returns a dataset's log, creating its topic on first use.
func (c *Cluster) Log(dataset string) (*Log, error) { return c.log(dataset, true) }

func (c *Cluster) log(dataset string, create bool) (*Log, error) {
	if l := c.opened(dataset); l != nil {
		return l, nil
	}
	result, err, _ := c.opening.Do(dataset, func() (any, error) {
		if l := c.opened(dataset); l != nil {
			return l, nil
		}
		l, err := c.open(dataset, create)
		if err == nil {
			c.mu.Lock()
			c.logs[dataset] = l
			c.mu.Unlock()
			signal(c.reassigned)
		}
		return l, err
	})
	if err != nil {
		return nil, fmt.Errorf("open topic %s: %w", c.placeOf(dataset).Name, err)
	}
	return result.(*Log), nil
}

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// sleep reports whether d passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
