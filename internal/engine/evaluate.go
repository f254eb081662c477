package engine

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/deliver-logs/deliver/internal/engine/enginepb"
)

const (
	// How many pieces a batch is cut into when it crashes the engine or yields too much.
	narrowingPieces = 16
	// A query that has never worked, and that this many rows in turn have crashed, is itself at fault.
	maxCrashedRowsUnproven = 3

	// ReasonOutputTooLarge is for a record whose rows together pass MaxRecordOutput.
	ReasonOutputTooLarge = "output is over 64 MiB"
	// MaxRecordOutput bounds the bytes that one record can turn into.
	MaxRecordOutput = 64 << 20
)

// A Batch is rows in a query's Input schema, with what makes their result repeatable.
type Batch struct {
	Rows arrow.RecordBatch
	Now  time.Time
	Seed uint64
	// Skip is how many rows at the start are settled already.
	Skip int
}

// A Reply settles the batch's rows From up to To. Those that are neither among
// its sources nor its failures were filtered.
type Reply struct {
	From, To       int
	Columns        arrow.RecordBatch // nil if there is no output
	Sources        []uint32          // for each output row its input row, counted from From
	Failures       []Failure         // in order
	FilteredByNull int
}

// A Failure is a row that the query cannot be evaluated on.
type Failure struct {
	Row    int
	Clause string // an output's name or "WHERE", where known
	Reason string // never holds a value
}

var failureReasons = map[enginepb.FailureClass]string{
	enginepb.FailureClass_FAILURE_CLASS_INVALID_CAST:      "invalid cast",
	enginepb.FailureClass_FAILURE_CLASS_OVERFLOW:          "overflow",
	enginepb.FailureClass_FAILURE_CLASS_DIVISION_BY_ZERO:  "division by zero",
	enginepb.FailureClass_FAILURE_CLASS_INVALID_TIMESTAMP: "invalid timestamp",
	enginepb.FailureClass_FAILURE_CLASS_INVALID_REGEX:     "invalid regular expression",
	enginepb.FailureClass_FAILURE_CLASS_INVALID_ARGUMENT:  "invalid argument",
	enginepb.FailureClass_FAILURE_CLASS_VALUE_TOO_LARGE:   "value too large",
}

func describe(f *enginepb.RowFailure) string {
	reason, ok := failureReasons[f.GetClass()]
	if !ok {
		reason = "evaluation failed"
	}
	if at := position(f.GetPosition()); at.Line > 0 {
		return fmt.Sprintf("%s (SQL line %d, column %d)", reason, at.Line, at.Column)
	}
	return reason
}

var incomingPool = sync.Pool{New: func() any { return new(incoming) }}

// Evaluate runs the query on a batch and calls visit with replies that cover
// its rows once, in order: usually just one. A reply is valid during the call.
//
// After a crash the work moves to private engines, where it harms no other
// query, and is narrowed down to the rows to blame. ErrStalePlan may come after some replies.
func (q *Query) Evaluate(ctx context.Context, batch Batch, visit func(*Reply) error) error {
	e := evaluation{query: q, batch: batch, visit: visit, memory: incomingPool.Get().(*incoming)}
	defer incomingPool.Put(e.memory)
	defer func() {
		if e.private != nil {
			e.private.stop()
		}
	}()
	return e.settle(ctx, batch.Skip, int(batch.Rows.NumRows()))
}

type evaluation struct {
	query  *Query
	batch  Batch
	visit  func(*Reply) error
	memory *incoming

	private     *process
	isolated    bool // once set, only private engines are used
	crashedRows int
}

// settle evaluates rows from up to to, and narrows down as far as it must.
func (e *evaluation) settle(ctx context.Context, from, to int) error {
	for freshCrashes := 0; from < to; {
		wasIsolated := e.isolated
		fresh := wasIsolated && (e.private == nil || e.private.hasExited())
		reply, err := e.attempt(ctx, from, to)
		var crash *CrashError
		switch {
		case err == nil && !reply.report.GetTooLarge():
			e.query.hasWorked.Store(true)
			return e.visit(reply.covering(from, to))
		case err == nil && to-from == 1:
			return e.fail(from, ReasonOutputTooLarge)
		case err == nil:
			return e.split(ctx, from, to)
		case !errors.As(err, &crash):
			return err
		}

		e.query.crashes.Add(1)
		e.isolated = true
		if fresh {
			freshCrashes++
		}
		if wasIsolated && to-from > 1 {
			return e.narrow(ctx, from, to)
		}
		if freshCrashes == 2 {
			if e.crashedRows++; e.crashedRows >= maxCrashedRowsUnproven && !e.query.hasWorked.Load() {
				return fmt.Errorf("the query failed on every record tried: %w", crash)
			}
			return e.fail(from, crash.Error())
		}
	}
	return nil
}

// narrow starts with single rows, which is the quickest way to find that every row crashes.
func (e *evaluation) narrow(ctx context.Context, from, to int) error {
	for ; from < to && !e.query.hasWorked.Load(); from++ {
		if err := e.settle(ctx, from, from+1); err != nil {
			return err
		}
	}
	return e.split(ctx, from, to)
}

func (e *evaluation) split(ctx context.Context, from, to int) error {
	size := (to - from + narrowingPieces - 1) / narrowingPieces
	for ; from < to; from += size {
		if err := e.settle(ctx, from, min(from+size, to)); err != nil {
			return err
		}
	}
	return nil
}

func (e *evaluation) fail(row int, reason string) error {
	return e.visit(&Reply{From: row, To: row + 1, Failures: []Failure{{Row: row, Reason: reason}}})
}

func (e *evaluation) attempt(ctx context.Context, from, to int) (*answer, error) {
	p, err := e.process(ctx)
	if err != nil {
		return nil, err
	}
	if p != e.private {
		defer p.release()
	}
	if p.binary() != e.query.binary {
		return nil, ErrStalePlan
	}
	rows := e.batch.Rows
	if int64(to-from) < rows.NumRows() {
		rows = rows.NewSlice(int64(from), int64(to))
	}
	// A row's random values depend on the seed plus its index, so narrowing does not change them.
	run := &enginepb.BatchContext{NowUnixNanos: e.batch.Now.UnixNano(), Seed: e.batch.Seed + uint64(from)}
	return p.roundTrip(e.query, rows, run, e.memory)
}

func (e *evaluation) process(ctx context.Context) (p *process, err error) {
	if !e.isolated {
		return e.query.supervisor.acquire(ctx)
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if e.private != nil && e.private.hasExited() {
		e.private.stop()
		e.private = nil
	}
	if e.private == nil {
		e.private, err = e.query.supervisor.start()
	}
	return e.private, err
}

func (a *answer) covering(from, to int) *Reply {
	reply := &Reply{From: from, To: to, Columns: a.batch, Sources: a.sources, FilteredByNull: int(a.report.GetFilteredByNull())}
	for _, f := range a.report.GetFailures() {
		reply.Failures = append(reply.Failures, Failure{from + int(f.GetRow()), f.GetClause(), describe(f)})
	}
	return reply
}
