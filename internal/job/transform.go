package job

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"time"

	"github.com/deliver-logs/deliver/internal/jsontext"
	"github.com/deliver-logs/deliver/internal/output"
	"github.com/deliver-logs/deliver/internal/store"
	"github.com/deliver-logs/deliver/internal/transform"
)

// backlogAfter is how long past its interval a record may wait before its job counts as backlogged.
const backlogAfter = 2 * time.Second

// A pass is batches, with everything that decides what comes out of them.
type pass struct {
	batches []*batch
	job     store.Job // at the revision to use
	clock   time.Time
	seed    uint64
	limits  limits
	keep    interval

	// These are set before its first chunk.
	packer *output.Packer
	room   int64
}

// fits reports whether rows of a weight fit in one upload, with all that goes around them.
func (p *pass) fits(rows, weight int64) bool { return rows <= p.limits.rows && weight <= p.room }

// A transformed is a batch's result, once done is closed.
type transformed struct {
	done   chan struct{}
	chunks []*chunk
	memory int64
	// cutShort is set if the output was too much for memory. The pass ends with these chunks.
	cutShort bool
	err      error
}

// chunks transforms a pass's batches in parallel, and yields their chunks in order. They are charged
// to the attempt. Batches are started only while the consumer asks for more, and never wait for it.
func (a *attempt) chunks(ctx context.Context, p *pass) iter.Seq2[*chunk, error] {
	return func(yield func(*chunk, error) bool) {
		t, release, err := a.transformerFor(ctx, p.job)
		if err != nil {
			a.m.observer.transformed(ctx, a.job.ID, 0, err)
			yield(nil, err)
			return
		}
		p.packer, p.room = t.Packer, t.Room(p.limits.bytes)
		crashes := t.EngineCrashes()
		countCrashes := func() {
			total := t.EngineCrashes()
			a.noteCrashes(total - crashes)
			crashes = total
		}
		ctx, cancel := context.WithCancel(ctx)
		var started []*transformed
		defer func() {
			cancel()
			for _, result := range started {
				<-result.done
				a.charge(-result.memory)
			}
			countCrashes()
			release()
		}()

		for waiting := p.batches; len(waiting)+len(started) > 0; {
			for len(waiting) > 0 && len(started) < a.parallel() {
				started = append(started, a.startBatch(ctx, p, t.Transformer, waiting[0]))
				waiting = waiting[1:]
			}
			result := started[0]
			<-result.done
			started[0], started = nil, started[1:]
			if result.err != nil {
				yield(nil, result.err)
				return
			}
			for _, c := range result.chunks {
				if !yield(c, nil) {
					return
				}
			}
			// Past the budget a new pass ends here, so that its output does not wait for another turn.
			if result.cutShort || len(started) == 0 && p.keep == everything && a.m.resources.output.free() <= 0 {
				return
			}
			if countCrashes(); a.keepsCrashing() && len(waiting) > 0 {
				yield(nil, errRestart)
				return
			}
		}
	}
}

func (a *attempt) parallel() int {
	if a.probing() || len(a.crashes) > 0 && time.Since(a.crashes[len(a.crashes)-1]) < time.Minute || a.m.resources.output.scarce() || a.reserved.Load() {
		return 1
	}
	return a.m.resources.parallel
}

// startBatch waits for a turn, and then works on the batch in the background.
func (a *attempt) startBatch(ctx context.Context, p *pass, t *transform.Transformer, b *batch) *transformed {
	result := &transformed{done: make(chan struct{})}
	if b.gap() != nil || b.oversize() {
		result.chunks = []*chunk{untransformed(b, p.keep)}
		result.memory = result.chunks[0].memory()
		a.charge(result.memory)
		close(result.done)
		return result
	}
	pool := a.m.resources.bulk
	late := time.Since(b.spans[0].frame.Arrival) > a.interval()+backlogAfter
	if len(p.batches) == 1 && !late && !a.probing() {
		pool = a.m.resources.prompt
	}
	endTurn, err := pool.take(ctx, b.size)
	if err != nil {
		result.err = err
		close(result.done)
		return result
	}
	go func() {
		defer close(result.done)
		defer endTurn()
		k := &chunker{pass: p, batch: b, next: b.records().from}
		whole := b.records()
		if err := a.transformBatch(ctx, p, t, k); !errors.Is(err, errNoMemory) {
			result.err = err
		}
		result.chunks, result.memory, result.cutShort = k.chunks, k.memory, !k.complete() || b.records() != whole
		a.charge(k.memory)
	}()
	return result
}

// untransformed is the chunk for a gap or an oversize record.
func untransformed(b *batch, keep interval) *chunk {
	c := &chunk{batch: b, records: b.records().within(keep)}
	if b.oversize() && c.records.count() > 0 {
		c.held = []heldRecord{{batch: b, record: c.records.from, size: b.size, reason: transform.ReasonTooLarge}}
	}
	return c
}

func (a *attempt) transformBatch(ctx context.Context, p *pass, t *transform.Transformer, k *chunker) error {
	buffer := borrow(int(k.batch.size) + jsontext.Padding)
	defer giveBack(buffer)
	records, err := a.readBatch(ctx, k.batch, *buffer)
	if err == nil && p.keep == everything {
		records, err = a.shrink(k.batch, records)
	}
	if err != nil {
		return err
	}
	all := k.batch.records()
	began := time.Now()
	err = t.Run(ctx, transform.Batch{Records: records, Now: p.clock, Seed: p.seed + uint64(all.from)}, k.add)
	if errors.Is(err, errEnough) {
		err = nil
	} else if err == nil && k.next != all.to {
		err = fmt.Errorf("it accounted for %d of %d records", k.next-all.from, all.count())
	}
	a.m.observer.transformed(ctx, a.job.ID, time.Since(began), err)
	if err != nil {
		return fmt.Errorf("transform: %w", err)
	}
	if p.keep == everything && k.next > all.from {
		share := float64(k.next-all.from) / float64(all.count())
		a.growth.Store(new(float64(k.memory) / (share * float64(len(records)))))
	}
	return nil
}

// readBatch inflates a batch's frames one after another into dst, and returns the batch's records.
func (a *attempt) readBatch(ctx context.Context, b *batch, dst []byte) (records []byte, err error) {
	for i := range b.spans {
		if dst, err = a.read(ctx, &b.spans[i], dst); err != nil {
			return nil, err
		}
	}
	// Only the first and the last span can be part of a frame.
	if b.end().Index > 0 {
		dst = dst[:linesEnd(dst, int(ordinal(b.end())-b.start().Records))]
	}
	return dst[linesEnd(dst, int(b.start().Index)):], nil
}

// read appends all of a span's frame to dst.
func (a *attempt) read(ctx context.Context, s *span, dst []byte) ([]byte, error) {
	dst, err := a.source.read(ctx, s.frame, dst)
	if err != nil {
		return nil, a.damaged.note(s.frame, fmt.Errorf("read records: %w", err))
	}
	return dst, nil
}
