package ingest

import (
	"math/bits"
	"sync"

	"golang.org/x/sync/semaphore"
)

// Intake's 160 MiB are DefaultMaxRequests buffers of minBuffer, and these three shares.
const (
	receivingMemory = 48 << 20
	quickMemory     = 8 << 20
	bulkMemory      = 88 << 20
)

// What it takes to turn one body into frames.
const (
	// A body that inflates to at most quickBytes has a share of its own, so it never queues behind large ones.
	quickBytes = 256 << 10
	quickCost  = 1 << 20
	// bulkCost covers a chunk and a stream.Batch, as long as no chunk takes more than bulkChunkBytes of input.
	bulkChunkBytes = 3 << 20
	bulkCost       = 11 << 20
	// longRecordCost covers a record of records.MaxSize as read, as a chunk and as a frame.
	longRecordCost = 56 << 20
	// zstdCost is the largest window that records.Decompress allows.
	zstdCost = 32 << 20
)

// Buffers for bodies come in powers of two. A body of up to maxBuffers of them may stay in memory.
const (
	minBufferBits = 14
	maxBufferBits = 20
	minBuffer     = 1 << minBufferBits
	maxBuffer     = 1 << maxBufferBits
	maxBuffers    = 16
)

type memory struct {
	receiving, quick, bulk *semaphore.Weighted
}

func newMemory() memory {
	return memory{semaphore.NewWeighted(receivingMemory), semaphore.NewWeighted(quickMemory), semaphore.NewWeighted(bulkMemory)}
}

var buffers [maxBufferBits + 1]sync.Pool

// takeBuffer returns a buffer of at least size bytes if the share allows it,
// and otherwise a smaller one. It never waits.
func (m memory) takeBuffer(size int64) *[]byte {
	class := bits.Len64(uint64(min(max(size, minBuffer), maxBuffer) - 1))
	for class > minBufferBits && !m.receiving.TryAcquire(1<<class) {
		class--
	}
	if b, ok := buffers[class].Get().(*[]byte); ok {
		return b
	}
	b := make([]byte, 1<<class)
	return &b
}

func (m memory) returnBuffer(b *[]byte) {
	size := len(*b)
	buffers[bits.TrailingZeros(uint(size))].Put(b)
	if size > minBuffer {
		m.receiving.Release(int64(size))
	}
}
