package kafkalog

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/deliver-logs/deliver/internal/store"
	"github.com/deliver-logs/deliver/internal/stream"
)

// A partition remembers its heads while this process follows it, so that waiting jobs ask the store nothing.
type partition struct {
	key      store.IndexKey
	store    *store.Store
	leader   atomic.Int32
	fetching *semaphore.Weighted
	trimmed  int64 // belongs to Log.trim

	mu sync.Mutex
	// heads is nil unless the partition is followed. A zone's totals hold at least up to next.
	heads map[string]stream.Position
	epoch int
	// next is where this process's own writes have brought the index, and seen is how far it is known to be.
	next, seen int64
	watermark  time.Time
	waiting    map[string]chan struct{} // by zone
}

func (l *Log) newPartition(id int32) *partition {
	return &partition{
		key: store.IndexKey{LogID: l.id, Partition: id}, store: l.store,
		fetching: semaphore.NewWeighted(1), waiting: map[string]chan struct{}{},
	}
}

// notFollowed is the offset of a partition that is not followed.
const notFollowed = -1

// followFrom forgets the heads, since others may have moved them.
func (p *partition) followFrom(offset int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.epoch++
	if p.heads = nil; offset == notFollowed {
		return
	}
	p.heads, p.next = map[string]stream.Position{}, offset
	for zone := range p.waiting {
		p.wake(zone)
	}
}

// advance takes note of what this process has added to the index.
func (p *partition) advance(next int64, heads map[string]stream.Position) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.next = next
	for zone, head := range heads {
		p.heads[zone] = head
		p.wake(zone)
	}
}

func (p *partition) wake(zone string) {
	if woken := p.waiting[zone]; woken != nil {
		close(woken)
		delete(p.waiting, zone)
	}
}

// grown is closed when the zone's head may have moved.
func (p *partition) grown(zone string) <-chan struct{} {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.waiting[zone] == nil {
		p.waiting[zone] = make(chan struct{})
	}
	return p.waiting[zone]
}

// learn takes note of what the store has been seen to say.
func (p *partition) learn(offset int64, watermark time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.seen = max(p.seen, offset); watermark.After(p.watermark) {
		p.watermark = watermark
	}
}

func (p *partition) head(ctx context.Context, zone string) (stream.Position, time.Time, error) {
	p.mu.Lock()
	head, known := p.heads[zone]
	head.Offset, known = max(head.Offset, p.next), known && p.next >= p.seen
	epoch, watermark := p.epoch, p.watermark
	p.mu.Unlock()
	if known {
		return head, watermark, nil
	}
	stored, err := p.storedHead(ctx, zone)
	p.mu.Lock()
	defer p.mu.Unlock()
	if _, known := p.heads[zone]; err == nil && !known && p.heads != nil && epoch == p.epoch {
		p.heads[zone] = stored.Position
	}
	return stored.Position, stored.Watermark, err
}

func (p *partition) storedHead(ctx context.Context, zone string) (store.IndexHead, error) {
	head, err := p.store.IndexHead(ctx, p.key, zone)
	if err == nil && head.Retired {
		err = stream.ErrClosed
	}
	p.learn(head.Offset, head.Watermark)
	return head, err
}
