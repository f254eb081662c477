// Package files runs a transformer over files and pipes, on all cores and in order.
package files

import (
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"runtime"
	"sync"
	"time"

	"github.com/deliver-logs/deliver/internal/capnp"
	"github.com/deliver-logs/deliver/internal/records"
	"github.com/deliver-logs/deliver/internal/transform"
)

const (
	// A chunk is large enough to pay for its trip to the engine, and small enough to stay in cache.
	chunkSize, maxChunkSize = 1 << 20, 2 << 20
	// A chunk over this size holds a huge record, which takes many times its size to transform.
	hugeChunk = maxChunkSize + 1<<20
	// One worker reads at a time, so more than this would only take memory.
	maxWorkers = 16
)

// A Job is one run over some files.
type Job struct {
	Transformer *transform.Transformer
	Inputs      *Inputs
	Output      *Output
	Held        *Output // may be nil

	reading sync.Mutex
	last    chan struct{} // closed once the chunk read last has been written
	drained bool
	huge    bool // that chunk is huge, so no other is read until it has been written

	writing sync.Mutex // lets Run return while a worker is stuck on input
	stopped bool
	summary Summary
	held    capnp.Originals
}

// Run returns when all input is written or at the first error, with a summary of what was done.
func (j *Job) Run(ctx context.Context) (Summary, error) {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	j.last = make(chan struct{})
	close(j.last)
	j.held.W = j.Held

	// A worker waits for the engine and for its turn, so there are more workers than cores.
	var workers sync.WaitGroup
	for range min(runtime.GOMAXPROCS(0)+2, maxWorkers) {
		workers.Go(func() {
			if err := (&worker{job: j}).work(ctx); err != nil {
				fail(err)
			}
		})
	}
	done := make(chan struct{})
	go func() { workers.Wait(); close(done) }()
	select {
	case <-done:
	case <-ctx.Done():
	}
	j.writing.Lock()
	defer j.writing.Unlock()
	j.stopped = true
	return j.summary, context.Cause(ctx)
}

// A worker takes a chunk all the way from input to output, so the chunk stays in one cache.
type worker struct {
	job   *Job
	chunk records.Chunk
	name  string // of the chunk's file
	piece piece
	// The chunk may be written once turn is closed; then the worker closes done.
	turn, done chan struct{}
}

func (w *worker) work(ctx context.Context) error {
	for {
		err := w.read(ctx)
		runtime.Gosched() // the next reader first, since decompressing cannot be shared
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			// What came before the fault is written first.
			return w.inTurn(ctx, func() error { return err })
		case w.chunk.Oversize:
			err = w.inTurn(ctx, w.holdOversize)
		default:
			err = w.transform(ctx)
		}
		if err != nil {
			return err
		}
		if len(w.chunk.Data) > hugeChunk {
			// Otherwise every worker would come to keep buffers of this size. A sync.Pool empties in two collections.
			w.chunk, w.piece = records.Chunk{}, piece{}
			runtime.GC()
			runtime.GC()
		}
		close(w.done)
	}
}

func (w *worker) read(ctx context.Context) (err error) {
	j := w.job
	j.reading.Lock()
	defer j.reading.Unlock()
	if j.drained {
		return io.EOF
	}
	if j.huge {
		select {
		case <-j.last:
		case <-ctx.Done():
			return io.EOF
		}
	}
	w.turn, w.done = j.last, make(chan struct{})
	j.last = w.done
	w.name, err = j.Inputs.Next(&w.chunk, records.Config{
		RecordsPath: j.Transformer.Dataset().RecordsPath, ChunkSize: chunkSize, MaxChunkSize: maxChunkSize, Bare: true,
	})
	j.drained, j.huge = err != nil, len(w.chunk.Data) > hugeChunk
	return err
}

func (w *worker) inTurn(ctx context.Context, write func() error) error {
	select {
	case <-w.turn:
	case <-ctx.Done():
		return ctx.Err()
	}
	w.job.writing.Lock()
	defer w.job.writing.Unlock()
	if w.job.stopped {
		return ctx.Err()
	}
	return write()
}

func (w *worker) transform(ctx context.Context) error {
	j := w.job
	unreported := int64(len(w.chunk.Data))
	batch := transform.Batch{Records: w.chunk.Data, Now: time.Now(), Seed: rand.Uint64()}
	return j.Transformer.Run(ctx, batch, func(out *transform.Output) error {
		j.Output.pack(&w.piece, out.Data)
		return w.inTurn(ctx, func() error {
			j.summary.Add(out.Counts)
			j.summary.BytesIn += unreported
			j.summary.BytesOut += int64(len(out.Data))
			unreported = 0
			return errors.Join(w.hold(out.Held), j.Output.writePiece(&w.piece))
		})
	})
}

func (w *worker) hold(held []transform.Held) error {
	var lines []byte
	for _, h := range held {
		w.job.summary.noteHeld(w.describe(h.Index, h.Field, h.Reason))
		if w.job.Held != nil {
			lines = append(append(lines, h.Record...), '\n')
		}
	}
	return w.saveHeld(lines)
}

func (w *worker) holdOversize() error {
	summary := &w.job.summary
	summary.BytesIn += int64(len(w.chunk.Data))
	if !w.chunk.More {
		summary.Add(transform.Counts{Read: 1, Held: 1})
		summary.noteHeld(w.describe(0, "", transform.ReasonTooLarge))
	}
	return w.saveHeld(w.chunk.Data)
}

func (w *worker) describe(record int, field, reason string) HeldRecord {
	return HeldRecord{File: w.name, Line: w.chunk.Line(record), IsMessage: w.chunk.Capnp, Field: field, Reason: reason}
}

func (w *worker) saveHeld(lines []byte) (err error) {
	if w.job.Held != nil {
		_, err = w.job.held.Write(lines)
	}
	return err
}
