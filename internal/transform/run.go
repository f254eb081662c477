package transform

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/deliver-logs/deliver/internal/capnp"
	"github.com/deliver-logs/deliver/internal/decode"
	"github.com/deliver-logs/deliver/internal/encode"
	"github.com/deliver-logs/deliver/internal/engine"
	"github.com/deliver-logs/deliver/internal/jsontext"
)

const (
	// Output past this size is emitted before the batch is done.
	emitSize = 4 << 20
	emitHeld = 1 << 13 // and so is a list of held records this long

	maxRecordOutput = min(engine.MaxRecordOutput, encode.MaxRow)
	// A batch fails if the engine's binary changes under it more often than this.
	maxReplans = 8
)

// A Batch is records, one a line, with what makes their result repeatable.
type Batch struct {
	// Records is read in place if it has jsontext.Padding bytes of spare capacity. About 1 MiB is best.
	Records []byte
	Now     time.Time
	Seed    uint64
}

// A run is the memory for transforming one batch. Runs are shared by all
// transformers, so that memory grows with the work in hand and not with their number.
type run struct {
	decoder  decode.Decoder
	rows     encode.Rows
	output   Output
	messages messagePrinter

	times    encode.Rows
	timeText []byte
	sampler  sampler

	plan     *plan
	emit     func(*Output) error
	decoded  *decode.Batch
	first    int               // the index of decoded's first record in the batch
	rejected []decode.Rejected // those of decoded that are not yet in the output

	// How many of the batch's records have a fate, and how many have had their
	// keys counted. A pass with a new plan goes on from there.
	settled, counted int
}

var runs = sync.Pool{New: func() any { return new(run) }}

// Run transforms a batch. It calls emit in input order: once, or more often if
// the output is large. An Output is valid only during the call. An error means
// that the transform as a whole failed, and says nothing of any one record.
func (t *Transformer) Run(ctx context.Context, batch Batch, emit func(*Output) error) error {
	r := runs.Get().(*run)
	r.output.Data = jsontext.Grow(r.output.Data, min(len(batch.Records), emitSize))
	r.emit, r.settled, r.counted = emit, 0, 0
	r.sampler = newSampler(batch.Seed, t.config.Options.SampleRate)
	r.messages.reset(t.whole, batch.Records)
	defer func() {
		r.messages.reset(nil, nil)
		r.rows.Release()
		r.times.Release()
		r.output.reset()
		if cap(r.output.Data) > 2*emitSize {
			r.output.Data = nil
		}
		r.plan, r.emit = nil, nil
		runs.Put(r)
	}()

	for replans := 0; ; replans++ {
		r.plan = t.plan.Load()
		err := r.pass(ctx, batch)
		if !errors.Is(err, engine.ErrStalePlan) || replans == maxReplans {
			return err
		}
		if err := t.replan(ctx, r.plan); err != nil {
			return fmt.Errorf("plan the query on the new engine: %w", err)
		}
	}
}

// pass takes the batch's unsettled records through one plan.
func (r *run) pass(ctx context.Context, batch Batch) error {
	// The engine adds the row's index to the seed, so seeds that are close must be set apart.
	seeds := rand.NewPCG(batch.Seed, 0)
	r.decoder.Reset(r.plan.layout, batch.Records)
	for r.first, r.decoded = 0, r.decoder.Next(); r.decoded != nil; r.decoded = r.decoder.Next() {
		done := r.settled - r.first
		r.rejected = r.decoded.Rejected
		for len(r.rejected) > 0 && r.rejected[0].Record < done {
			r.rejected = r.rejected[1:]
		}
		if r.first >= r.counted {
			r.output.Counts.UndeclaredKeys += int64(r.decoded.UndeclaredKeys)
			r.output.Counts.InvalidUTF8 += int64(r.decoded.InvalidUTF8)
			r.counted = r.first + r.decoded.Records
		}
		if r.plan.query == nil {
			if err := r.archive(); err != nil {
				return err
			}
		} else {
			rows := engine.Batch{Rows: r.plan.engineInput(r.decoded), Now: batch.Now, Seed: seeds.Uint64()}
			rows.Skip, _ = slices.BinarySearch(r.decoded.Sources, int32(done))
			if err := r.plan.query.Evaluate(ctx, rows, r.assemble); err != nil {
				return err
			}
		}
		r.holdRejectedBefore(r.decoded.Records)
		r.first += r.decoded.Records
		if r.settled = max(r.settled, r.first); len(r.output.Held) >= emitHeld {
			if err := r.flush(); err != nil {
				return err
			}
		}
	}
	return r.flush()
}

func (p *plan) engineInput(decoded *decode.Batch) arrow.RecordBatch {
	columns := make([]arrow.Array, len(p.inputColumns))
	for i, column := range p.inputColumns {
		columns[i] = decoded.Column(column)
	}
	return array.NewRecordBatch(p.query.Input, columns, int64(len(decoded.Sources)))
}

func (r *run) archive() error {
	for row, record := range r.decoded.Sources {
		r.holdRejectedBefore(int(record))
		if err := r.print(int(record), row, 0, 1); err != nil {
			return err
		}
	}
	return nil
}

func (r *run) bind(reply arrow.RecordBatch) (err error) {
	if r.plan.shape != nil {
		err = r.rows.Bind(r.plan.shape, r.decoded, reply)
	}
	if err == nil && r.plan.time.shape != nil {
		err = r.times.Bind(r.plan.time.shape, r.decoded, reply)
	}
	return err
}

// assemble joins a reply to its input, and gives each record that it covers one fate.
func (r *run) assemble(reply *engine.Reply) error {
	out := &r.output
	if len(reply.Sources) > 0 {
		if err := r.bind(reply.Columns); err != nil {
			return err
		}
	}
	out.Counts.FilteredByNull += int64(reply.FilteredByNull)
	next, failures := 0, reply.Failures
	for row := reply.From; row < reply.To; row++ {
		record := int(r.decoded.Sources[row])
		if len(r.rejected) > 0 {
			r.holdRejectedBefore(record)
		}
		first := next
		for next < len(reply.Sources) && int(reply.Sources[next]) == row-reply.From {
			next++
		}
		switch {
		case next > first && r.sampler.keeps(r.first+record):
			if err := r.print(record, row, first, next); err != nil {
				return err
			}
		case len(failures) > 0 && failures[0].Row == row:
			r.hold(record, failures[0].Clause, failures[0].Reason)
			failures = failures[1:]
		default:
			out.Counts.Filtered++
		}
		r.settled = r.first + record + 1
		if len(out.Data) >= emitSize {
			if err := r.flush(); err != nil {
				return err
			}
		}
	}
	return nil
}

// print appends one record's rows, which are the reply's from up to to.
func (r *run) print(record, inputRow, from, to int) error {
	out := &r.output
	size, rows, hasRoom := len(out.Data), len(out.Ends), false
	for replyRow := from; replyRow < to; replyRow++ {
		if r.plan.shape != nil {
			out.Data = r.rows.Append(out.Data, replyRow, inputRow)
		} else if printed, err := r.printVerbatim(record); !printed {
			return err
		}
		switch printed := len(out.Data) - size; {
		case printed > maxRecordOutput:
			out.keepRows(rows, size)
			r.hold(record, "", engine.ReasonOutputTooLarge)
			return nil
		case printed > emitSize && !hasRoom && replyRow+1 < to:
			// Emitting first lets the caller hold this run back until its turn, while it is still
			// small. The record then starts again, in a buffer that need not grow.
			out.keepRows(rows, size)
			if err := r.flush(); err != nil {
				return err
			}
			rowSize := printed/(replyRow+1-from) + 1
			out.Data = slices.Grow(out.Data, min(rowSize*(to-from), maxRecordOutput)+rowSize)
			size, rows, hasRoom, replyRow = 0, 0, true, from-1
			continue
		}
		out.Ends, out.Sources = append(out.Ends, int32(len(out.Data))), append(out.Sources, int32(r.first+record))
		if r.plan.time.wanted {
			r.noteTime(replyRow, inputRow)
		}
	}
	out.Counts.Passed++
	return nil
}

// printVerbatim holds a message that has no JSON form.
func (r *run) printVerbatim(record int) (printed bool, err error) {
	out, line := &r.output, r.decoded.Record(record)
	if !capnp.IsLine(line) {
		out.Data = append(append(out.Data, line...), '\n')
		return true, nil
	}
	var rejected *decode.Rejected
	if out.Data, rejected, err = r.messages.append(out.Data, r.first+record); rejected != nil {
		r.hold(record, rejected.Field, rejected.Reason)
	}
	return rejected == nil && err == nil, err
}

func (r *run) holdRejectedBefore(record int) {
	for ; len(r.rejected) > 0 && r.rejected[0].Record < record; r.rejected = r.rejected[1:] {
		r.hold(r.rejected[0].Record, r.rejected[0].Field, r.rejected[0].Reason)
	}
}

func (r *run) hold(record int, field, reason string) {
	r.output.Held = append(r.output.Held, Held{r.first + record, r.decoded.Record(record), field, reason})
}

func (r *run) flush() error {
	counts := &r.output.Counts
	counts.Held, counts.Rows = int64(len(r.output.Held)), int64(len(r.output.Ends))
	counts.Read = counts.Passed + counts.Filtered + counts.Held
	defer r.output.reset()
	return r.emit(&r.output)
}
