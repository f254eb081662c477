package engine

import (
	"context"

	"github.com/apache/arrow-go/v18/arrow/flight"

	"github.com/deliver-logs/deliver/internal/engine/enginepb"
)

// Trace returns what each output field of the SQL depends on. A fault in the SQL is an *SQLError.
func (s *Supervisor) Trace(ctx context.Context, source Source) (*enginepb.TraceResponse, error) {
	table, err := source.table()
	if err != nil {
		return nil, err
	}
	var reply enginepb.TraceResponse
	_, err = s.act(ctx, "trace", &enginepb.PrepareRequest{Sql: source.SQL, Table: table}, &reply)
	return &reply, err
}

// Functions returns the names of the SQL functions, without their aliases.
func (s *Supervisor) Functions(ctx context.Context) ([]string, error) {
	p, err := s.acquire(ctx)
	if err != nil {
		return nil, err
	}
	defer p.release()
	var reply enginepb.FunctionsResponse
	err = p.act(&flight.Action{Type: "functions"}, &reply)
	return reply.GetNames(), err
}
