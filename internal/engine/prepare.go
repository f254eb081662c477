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

// A Query is SQL that an engine has accepted. It holds all that a stream needs,
// so it outlives any engine process. It is safe for concurrent use.
type Query struct {
	Plan *enginepb.Plan
	// Input is the schema of the batches to evaluate: the plan's input columns.
	Input *arrow.Schema

	supervisor *Supervisor
	sql        string
	options    []byte // a StreamOptions message

	crashes   atomic.Int64
	hasWorked atomic.Bool
}

// Inspect returns the name of the dataset that the SQL reads, and where that name stands.
func (s *Supervisor) Inspect(ctx context.Context, sql string) (name string, at Position, err error) {
	var reply enginepb.InspectResponse
	err = s.act(ctx, "inspect", &enginepb.InspectRequest{Sql: sql}, &reply)
	return reply.GetDataset(), position(reply.GetPosition()), err
}

// Prepare checks SQL against a table. A fault in the SQL is an *SQLError.
func (s *Supervisor) Prepare(ctx context.Context, sql, tableName string, schema *arrow.Schema) (*Query, error) {
	table := &enginepb.Table{Name: tableName, Schema: flight.SerializeSchema(schema, memory.DefaultAllocator)}
	var reply enginepb.PrepareResponse
	if err := s.act(ctx, "prepare", &enginepb.PrepareRequest{Sql: sql, Table: table}, &reply); err != nil {
		return nil, err
	}
	if len(reply.GetPlan().GetOutputs()) == 0 {
		return nil, errors.New("the engine's plan has no output")
	}
	var fields []arrow.Field
	for _, name := range reply.GetPlan().GetInputColumns() {
		named, ok := schema.FieldsByName(name)
		if !ok {
			return nil, fmt.Errorf("the engine's plan reads %q, which %s does not have", name, tableName)
		}
		fields = append(fields, named[0])
	}
	options, err := proto.Marshal(&enginepb.StreamOptions{Table: table})
	return &Query{Plan: reply.GetPlan(), Input: arrow.NewSchema(fields, nil), supervisor: s, sql: sql, options: options}, err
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

// act runs an action about some SQL. If the shared engine crashes, a private one
// tells whether the SQL is to blame.
func (s *Supervisor) act(ctx context.Context, name string, request sqlRequest, reply sqlReply) error {
	sql := request.GetSql()
	if problem := checkText(sql); problem != nil {
		return problem
	}
	body, err := proto.Marshal(request)
	if err != nil {
		return err
	}
	action := &flight.Action{Type: name, Body: body}
	p, err := s.process(ctx)
	if err != nil {
		return err
	}
	var crash *CrashError
	if err = p.act(action, reply); errors.As(err, &crash) {
		if p, err = startProcess(s.config); err != nil {
			return err
		}
		defer p.stop()
		if err = p.act(action, reply); errors.As(err, &crash) && crash.Exhausted {
			return &SQLError{SQL: sql, Diagnostics: []Diagnostic{{
				Message: "the query is too costly to plan: " + crash.Error(), Position: Position{1, 1},
			}}}
		}
	}
	if err != nil || len(reply.GetDiagnostics()) == 0 {
		return err
	}
	problem := &SQLError{SQL: sql}
	for _, d := range reply.GetDiagnostics() {
		problem.Diagnostics = append(problem.Diagnostics, Diagnostic{d.GetMessage(), d.GetHint(), position(d.GetPosition())})
	}
	return problem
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
