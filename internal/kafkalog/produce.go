package kafkalog

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/deliver-logs/deliver/internal/stream"
)

const (
	// maxBatchBytes has room for the largest message, even if it did not compress.
	maxBatchBytes = stream.MaxMessageSize + 1<<20
	// writeTime bounds a write. It is also how long a process that dies in a transaction
	// keeps readers of that partition waiting.
	writeTime = 10 * time.Second
	// A request has writeTime again for each so many bytes.
	bytesPerWriteTime = 32 << 20
	idleTransactors   = 4
)

// A producer writes a request of one message as it is, and a longer one in a transaction.
type producer struct {
	log   *Log
	plain *kgo.Client
	idle  chan *kgo.Client // transactional clients, each used by one request at a time
}

func newProducer(l *Log) (_ *producer, err error) {
	p := &producer{log: l, idle: make(chan *kgo.Client, idleTransactors)}
	p.plain, err = p.newClient(kgo.RecordPartitioner(kgo.RoundRobinPartitioner()), kgo.MaxBufferedBytes(2*maxBatchBytes))
	return p, err
}

// newClient's clients wait for all replicas in sync, and their retries never write twice.
func (p *producer) newClient(options ...kgo.Opt) (*kgo.Client, error) {
	return p.log.cluster.newClient(p.log.ctx, append(options,
		kgo.DefaultProduceTopic(p.log.topic), kgo.RequiredAcks(kgo.AllISRAcks()), kgo.ProducerLinger(0),
		kgo.ProducerBatchMaxBytes(maxBatchBytes), kgo.ProducerBatchCompression(kgo.NoCompression()))...)
}

func (p *producer) close() {
	p.plain.Close()
	for {
		select {
		case client := <-p.idle:
			client.Close()
		default:
			return
		}
	}
}

// Admit implements stream.Writer.
func (l *Log) Admit() error {
	if l.foreign {
		return stream.ErrReadOnly
	}
	return nil
}

// NewSpool implements stream.Writer.
func (l *Log) NewSpool() (*stream.Spool, error) { return l.cluster.cfg.NewSpool() }

// Write implements stream.Writer.
func (l *Log) Write(b *stream.Batch) (stream.Commit, error) {
	if b.IsOneMessage() {
		for m, err := range b.Messages() {
			if err != nil {
				return stream.Commit{}, err
			}
			return l.producer.send(m), nil
		}
	}
	return stream.Commit{}, explain(l.producer.transact(b))
}

func (p *producer) send(message []byte) stream.Commit {
	ctx, cancel := context.WithTimeout(p.log.ctx, writeTime)
	done := make(chan error, 1)
	p.plain.Produce(ctx, &kgo.Record{Value: message}, func(_ *kgo.Record, err error) { done <- err })
	return stream.CommitBy(func() error {
		defer cancel()
		select {
		case err := <-done:
			return explain(err)
		case <-ctx.Done(): // the client cannot give up a message that may have been written
			return explain(ctx.Err())
		}
	})
}

func explain(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, kerr.MessageTooLarge):
		return stream.ErrRecordTooLarge
	}
	return fmt.Errorf("write to Kafka: %w", err)
}

func (p *producer) transact(b *stream.Batch) error {
	timeout := writeTime * time.Duration(1+b.StoredSize()/bytesPerWriteTime)
	usual := timeout == writeTime
	client, err := p.transactor(timeout)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(p.log.ctx, timeout)
	defer cancel()
	// Closing the client is the one way to end every wait.
	closeOnce := sync.OnceFunc(client.Close)
	keep := context.AfterFunc(ctx, closeOnce)
	err = writeAll(ctx, client, b)
	if keep() && err == nil && usual {
		select {
		case p.idle <- client:
			return nil
		default:
		}
	}
	closeOnce()
	return err
}

func (p *producer) transactor(timeout time.Duration) (*kgo.Client, error) {
	if timeout == writeTime {
		select {
		case client := <-p.idle:
			return client, nil
		default:
		}
	}
	return p.newClient(kgo.TransactionalID(p.log.topic+"."+rand.Text()), kgo.TransactionTimeout(timeout), kgo.MaxBufferedRecords(8))
}

func writeAll(ctx context.Context, client *kgo.Client, b *stream.Batch) error {
	if err := client.BeginTransaction(); err != nil {
		return err
	}
	// One key means one partition, which keeps the request in order.
	key := []byte(rand.Text()[:8])
	var written kgo.FirstErrPromise
	var err error
	for m, failure := range b.Messages() {
		if err = cmp.Or(failure, ctx.Err()); err != nil {
			break
		}
		client.Produce(ctx, &kgo.Record{Key: key, Value: m}, written.Promise())
	}
	err = cmp.Or(err, written.Err())
	return cmp.Or(err, client.EndTransaction(ctx, kgo.TransactionEndTry(err == nil)))
}
