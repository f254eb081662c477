package engine

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/flight"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"google.golang.org/protobuf/proto"

	"github.com/deliver-logs/deliver/internal/engine/enginepb"
)

// ErrStalePlan says that the engine is no longer the binary that planned a query.
// Another may want other columns, so the query must be prepared again.
var ErrStalePlan = errors.New("the engine has changed since the query was planned")

// A Source is SQL and the table that it reads.
type Source struct {
	SQL, Table string
	Schema     *arrow.Schema
	// Filter, if any, is a condition that rows must meet before the SQL sees them.
	Filter string
	// Parameters are the filter's $1, $2 and so on: each a string, int64, float64 or bool.
	Parameters []any
	// Label names the query in the engine's list of plans.
	Label string
}

func (s Source) table() (*enginepb.Table, error) {
	table := &enginepb.Table{Name: s.Table, Schema: flight.SerializeSchema(s.Schema, memory.DefaultAllocator), Filter: s.Filter}
	for i, value := range s.Parameters {
		var p enginepb.Parameter
		switch value := value.(type) {
		case string:
			p.Value = &enginepb.Parameter_Text{Text: value}
		case int64:
			p.Value = &enginepb.Parameter_Integer{Integer: value}
		case float64:
			p.Value = &enginepb.Parameter_Real{Real: value}
		case bool:
			p.Value = &enginepb.Parameter_Truth{Truth: value}
		default:
			return nil, fmt.Errorf("parameter $%d is a %T, which SQL cannot take", i+1, value)
		}
		table.Parameters = append(table.Parameters, &p)
	}
	return table, nil
}

// A Query is SQL that an engine has accepted. It holds all that a stream needs,
// so it outlives the engine's process, though not its binary. It is safe for concurrent use.
type Query struct {
	Plan *enginepb.Plan
	// Input is the schema of the batches to evaluate: the plan's input columns.
	Input *arrow.Schema

	supervisor *Supervisor
	binary     string
	sql        string
	options    []byte // a StreamOptions message

	crashes   atomic.Int64
	hasWorked atomic.Bool
}

// Inspect returns the name of the dataset that the SQL reads, and where that name stands.
func (s *Supervisor) Inspect(ctx context.Context, sql string) (name string, at Position, err error) {
	var reply enginepb.InspectResponse
	_, err = s.act(ctx, "inspect", &enginepb.InspectRequest{Sql: sql}, &reply)
	return reply.GetDataset(), position(reply.GetPosition()), err
}

// Prepare checks SQL against a table. A fault in the SQL is an *SQLError.
func (s *Supervisor) Prepare(ctx context.Context, source Source) (*Query, error) {
	table, err := source.table()
	if err != nil {
		return nil, err
	}
	var reply enginepb.PrepareResponse
	binary, err := s.act(ctx, "prepare", &enginepb.PrepareRequest{Sql: source.SQL, Table: table}, &reply)
	if err != nil {
		return nil, err
	}
	if len(reply.GetPlan().GetOutputs()) == 0 {
		return nil, errors.New("the engine's plan has no output")
	}
	var fields []arrow.Field
	for _, name := range reply.GetPlan().GetInputColumns() {
		named, ok := source.Schema.FieldsByName(name)
		if !ok {
			return nil, fmt.Errorf("the engine's plan reads %q, which %s does not have", name, source.Table)
		}
		fields = append(fields, named[0])
	}
	keys, err := s.keysFor(source, reply.GetPlan())
	if err != nil {
		return nil, err
	}
	options, err := proto.Marshal(&enginepb.StreamOptions{Table: table, Keys: keys, Label: source.Label})
	return &Query{
		Plan: reply.GetPlan(), Input: arrow.NewSchema(fields, nil),
		supervisor: s, binary: binary, sql: source.SQL, options: options,
	}, err
}

// Crashes counts the engine processes that ended while evaluating this query.
func (q *Query) Crashes() int64 { return q.crashes.Load() }

// Close ends the query's idle streams.
func (q *Query) Close() {
	if p := q.supervisor.current.Load(); p != nil {
		for e := p.takeIdle(q); e != nil; e = p.takeIdle(q) {
			e.close()
		}
	}
}

type sqlRequest interface {
	proto.Message
	GetSql() string
}

type sqlReply interface {
	proto.Message
	GetDiagnostics() []*enginepb.Diagnostic
}

// act runs an action about some SQL, and returns the binary that answered. If the
// shared engine crashes, a private one tells whether the SQL is to blame.
func (s *Supervisor) act(ctx context.Context, name string, request sqlRequest, reply sqlReply) (binary string, err error) {
	sql := request.GetSql()
	if problem := checkText(sql); problem != nil {
		return "", problem
	}
	body, err := proto.Marshal(request)
	if err != nil {
		return "", err
	}
	action := &flight.Action{Type: name, Body: body}
	p, err := s.acquire(ctx)
	if err != nil {
		return "", err
	}
	err = p.act(action, reply)
	p.release()
	var crash *CrashError
	if errors.As(err, &crash) {
		if p, err = s.start(); err != nil {
			return "", err
		}
		defer p.stop()
		if err = p.act(action, reply); errors.As(err, &crash) && crash.Exhausted {
			return "", &SQLError{SQL: sql, Diagnostics: []Diagnostic{{
				Message: "the query is too costly to plan: " + crash.Error(), Position: Position{1, 1},
			}}}
		}
	}
	if err != nil || len(reply.GetDiagnostics()) == 0 {
		return p.binary(), err
	}
	problem := &SQLError{SQL: sql}
	for _, d := range reply.GetDiagnostics() {
		problem.Diagnostics = append(problem.Diagnostics, Diagnostic{d.GetMessage(), d.GetHint(), position(d.GetPosition())})
	}
	return "", problem
}

func (p *process) act(action *flight.Action, reply proto.Message) error {
	return p.call(func() error {
		ctx, cancel := context.WithCancel(context.Background())
		defer cancel()
		results, err := p.flight.DoAction(ctx, action)
		if err != nil {
			return err
		}
		result, err := results.Recv()
		if err != nil {
			return err
		}
		return proto.Unmarshal(result.GetBody(), reply)
	})
}
