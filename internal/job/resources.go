package job

import (
	"context"
	"runtime"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
)

const (
	// lease is how long a turn keeps others waiting. Slower work goes on, beside the next turn.
	lease = 250 * time.Millisecond
	// workingFactor is a batch's memory while it is transformed, over its size: records, columns, reply and rows.
	workingFactor = 4
	// smallWork is the size of passes and slices when memory is short.
	smallWork = 128 << 10
	// leastAllowance is the output that a job may always have in memory, however many others are stuck.
	leastAllowance = 16 << 10
	// maxSliceMemory bounds one slice's compressed output.
	maxSliceMemory = 16 << 20
	maxParallel    = 8
)

// resources divides the process's processors and memory among jobs. Nothing that holds a turn waits
// for another, and output memory is never waited for while a job holds some, so there is no deadlock.
type resources struct {
	// prompt serves passes of one batch, so that they do not queue behind those of jobs that are
	// large, behind or failing, which take bulk. holding serves the writing of held records.
	prompt, bulk, holding *pool
	// planning keeps jobs that wake together from all being planned at once.
	planning *pool
	output   *budget
	// parallel is how many batches one job may have in hand. The engine works beside this process.
	parallel int
}

func newResources(memory int64) *resources {
	turns := runtime.GOMAXPROCS(0) + 1
	return &resources{
		prompt:   newPool(turns, memory/8),
		bulk:     newPool(turns, memory/4),
		holding:  newPool(turns, memory/8),
		planning: newPool(turns, memory),
		// With its allowance, output has the other half.
		output:   &budget{limit: memory * 2 / 5, freed: make(chan struct{})},
		parallel: min(turns, maxParallel),
	}
}

// A pool gives out turns in the order they were asked for. A job asks for one at a time, so jobs alternate.
type pool struct {
	turns  *semaphore.Weighted
	memory *semaphore.Weighted
	size   int64
}

func newPool(turns int, memory int64) *pool {
	return &pool{turns: semaphore.NewWeighted(int64(turns)), memory: semaphore.NewWeighted(memory), size: memory}
}

// take waits for a turn to work on so many bytes of records.
func (p *pool) take(ctx context.Context, bytes int64) (done func(), err error) {
	if err := p.turns.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	memory := min(workingFactor*max(bytes, 16<<10), p.size)
	if err := p.memory.Acquire(ctx, memory); err != nil {
		p.turns.Release(1)
		return nil, err
	}
	overdue := time.AfterFunc(lease, func() { p.turns.Release(1) })
	return func() {
		p.memory.Release(memory)
		if overdue.Stop() {
			p.turns.Release(1)
		}
	}, nil
}

// A budget counts the output that jobs keep between transforming and committing it. A job may have
// only a fraction of what is free, so slices shrink when destinations hang, instead of waiting.
type budget struct {
	limit int64

	mu      sync.Mutex
	used    int64
	freed   chan struct{} // closed and replaced when memory comes back, if it is awaited
	awaited bool
}

func (b *budget) free() int64 {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.limit - b.used
}

func (b *budget) scarce() bool { return b.free() < b.limit/4 }

// allowance is the most output that one more batch may have. It runs a quarter past the limit, where
// only jobs with nothing in flight go, so that the first to hang do not slow the rest to a crawl.
func (b *budget) allowance() int64 { return b.allowanceAt(b.limit - b.free()) }

func (b *budget) allowanceAt(used int64) int64 { return max(leastAllowance, (b.limit*5/4-used)/32) }

// add never waits. A negative n gives memory back.
func (b *budget) add(n int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.used += n
	if n < 0 && b.awaited {
		close(b.freed)
		b.freed, b.awaited = make(chan struct{}), false
	}
}

// reserve waits to add n, for what cannot shrink: a recorded slice, or one record.
func (b *budget) reserve(ctx context.Context, n int64) error {
	for {
		b.mu.Lock()
		if n <= b.allowanceAt(b.used) || min(n, b.limit/8) <= (b.limit-b.used)/2 {
			b.used += n
			b.mu.Unlock()
			return nil
		}
		freed := b.freed
		b.awaited = true
		b.mu.Unlock()
		if err := receive(ctx, freed); err != nil {
			return err
		}
	}
}

// buffers holds memory for records and for compressing. Pointers, so that Put does not allocate.
var buffers = sync.Pool{New: func() any { return new([]byte) }}

// borrow returns an empty buffer with room for size bytes.
func borrow(size int) *[]byte {
	buffer := buffers.Get().(*[]byte)
	if cap(*buffer) < size {
		*buffer = make([]byte, 0, max(size, batchSize+batchSize/4))
	}
	return buffer
}

func giveBack(buffer *[]byte) {
	if cap(*buffer) <= 4*batchSize {
		*buffer = (*buffer)[:0]
		buffers.Put(buffer)
	}
}
