package stream

import (
	"hash/maphash"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// inflatedMemory is what the process keeps of the records of Deflate frames. It must hold
	// the 64 MiB that a job may let gather for a slice, and the requests that come meanwhile.
	inflatedMemory = 96 << 20
	inflatedPage   = 64 << 10
	// inflatedLife is how long records wait there for their first reader, and how long a reader that
	// came too late is remembered. It is twice a job's default interval.
	inflatedLife = time.Minute
	// inflatedPatience is how long a request may wait for jobs that are reading to make room.
	// It is a little more than a job takes to notice records.
	inflatedPatience = 150 * time.Millisecond
)

// inflated serves all logs, local or not, since a frame's body is its key.
var inflated = sync.OnceValue(func() *inflatedCache {
	// On the heap it would let as much garbage pile up again. If there is no memory, the cache takes nothing.
	memory, _ := unix.Mmap(-1, 0, inflatedMemory, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	_ = unix.Madvise(memory, unix.MADV_HUGEPAGE) // only a hint
	return newInflatedCache(memory)
})

// An inflatedCache has the records of recent Deflate frames. Such a frame costs nothing to make, but
// as much to inflate as a MinLZ frame does to make. So it is made only if the cache takes its
// records, which it does only while readers keep up.
type inflatedCache struct {
	seed  maphash.Seed
	freed chan struct{}
	// lastFlow is when an entry last had its first reader, or was added with none waiting before it.
	// lastMiss is when a reader last found none.
	lastFlow, lastMiss atomic.Pointer[time.Time]

	mu      sync.RWMutex
	free    [][]byte
	entries []*inflatedEntry // oldest first
}

type inflatedKey struct {
	hash      uint64
	sum, size uint32
}

type inflatedEntry struct {
	key   inflatedKey
	pages [][]byte
	added time.Time
	read  atomic.Bool
}

func newInflatedCache(memory []byte) *inflatedCache {
	c := &inflatedCache{seed: maphash.MakeSeed(), freed: make(chan struct{}, 1), free: slices.Collect(slices.Chunk(memory, inflatedPage))}
	c.lastFlow.Store(new(time.Time))
	c.lastMiss.Store(new(time.Time))
	return c
}

func (c *inflatedCache) key(h *header, body []byte) inflatedKey {
	return inflatedKey{maphash.Bytes(c.seed, body), h.bodySum, h.size}
}

// put copies data, if there is room. It waits for room only while readers are making some or have
// yet to start, and takes that time from patience.
func (c *inflatedCache) put(key inflatedKey, data []byte, patience *time.Duration) (taken bool) {
	for time.Since(*c.lastMiss.Load()) > inflatedLife {
		if c.tryPut(key, data) {
			return true
		}
		began := time.Now()
		wait := min(*patience, c.lastFlow.Load().Add(inflatedPatience).Sub(began))
		if wait <= 0 {
			break
		}
		select {
		case <-c.freed:
		case <-time.After(wait):
		}
		*patience -= time.Since(began)
	}
	return false
}

func (c *inflatedCache) tryPut(key inflatedKey, data []byte) (taken bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !slices.ContainsFunc(c.entries, func(e *inflatedEntry) bool { return !e.read.Load() }) {
		c.lastFlow.Store(new(time.Now()))
	}
	for len(c.free)*inflatedPage < len(data) {
		i := slices.IndexFunc(c.entries, func(e *inflatedEntry) bool { return e.read.Load() || time.Since(e.added) > inflatedLife })
		if i < 0 {
			return false
		}
		c.free = append(c.free, c.entries[i].pages...)
		c.entries = slices.Delete(c.entries, i, i+1)
	}
	e := &inflatedEntry{key: key, added: time.Now()}
	for part := range slices.Chunk(data, inflatedPage) {
		e.pages, c.free = append(e.pages, append(c.free[0][:0], part...)), c.free[1:]
	}
	c.entries = append(c.entries, e)
	return true
}

// appendData adds a frame's records to dst, if the cache has them.
func (c *inflatedCache) appendData(dst []byte, key inflatedKey) (_ []byte, found bool) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	var pages [][]byte
	for _, e := range c.entries {
		// A sender that retries makes two frames with one key, and each is to be read.
		if e.key != key {
			continue
		}
		if pages = e.pages; !e.read.Swap(true) {
			c.lastFlow.Store(new(time.Now()))
			select {
			case c.freed <- struct{}{}:
			default:
			}
			break
		}
	}
	if pages == nil {
		c.lastMiss.Store(new(time.Now()))
	}
	for _, page := range pages {
		dst = append(dst, page...)
	}
	return dst, pages != nil
}
