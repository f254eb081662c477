package conformance

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/flight"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/deliver-logs/deliver/internal/dataset"
	"github.com/deliver-logs/deliver/internal/engine"
	"github.com/deliver-logs/deliver/internal/engine/enginepb"
	"github.com/deliver-logs/deliver/internal/transform"
)

// checkReplies sends the batches that a stock Flight encoder would drop or split, on a stream that was never prepared.
func checkReplies(ctx context.Context, s subject) error {
	schema := arrow.NewSchema([]arrow.Field{{Name: "n", Type: arrow.PrimitiveTypes.Int64, Nullable: true}}, nil)
	options, err := proto.Marshal(&enginepb.StreamOptions{
		Table: &enginepb.Table{Name: "t", Schema: flight.SerializeSchema(schema, memory.DefaultAllocator)},
	})
	if err != nil {
		return err
	}
	stream, err := flight.NewFlightServiceClient(s.conn).DoExchange(ctx, grpc.MaxCallRecvMsgSize(engine.MaxRecordOutput))
	if err != nil {
		return err
	}
	header := ipc.GetSchemaPayload(schema, memory.DefaultAllocator)
	if err := stream.Send(&flight.FlightData{
		FlightDescriptor: &flight.FlightDescriptor{Type: flight.DescriptorCMD, Cmd: []byte("SELECT n * 2 AS m FROM t WHERE n > 0")},
		DataHeader:       header.Meta().Bytes(),
		AppMetadata:      options,
	}); err != nil {
		return err
	}

	var replies *flight.Reader
	for _, batch := range []struct {
		name   string
		values []int64
	}{
		{"some rows filtered", []int64{1, 0, 3}},
		{"all rows filtered", []int64{0, 0}},
		{"no rows", nil},
		{"a reply of 6 MB", slices.Repeat([]int64{7}, 500_000)},
		{"one row", []int64{5}},
	} {
		err := sendNumbers(stream, schema, batch.values)
		if err == nil && replies == nil {
			replies, err = flight.NewRecordReader(stream)
		}
		if err == nil {
			err = checkSources(replies, batch.values)
		}
		if err != nil {
			return fmt.Errorf("a batch with %s: %w", batch.name, err)
		}
	}
	if err := stream.CloseSend(); err != nil {
		return err
	}
	if replies.Next() {
		return errors.New("there are more replies than batches")
	}
	return replies.Err()
}

func sendNumbers(stream flight.FlightService_DoExchangeClient, schema *arrow.Schema, values []int64) error {
	column := array.NewInt64Builder(memory.DefaultAllocator)
	column.AppendValues(values, nil)
	payload, err := ipc.GetRecordBatchPayload(array.NewRecordBatch(schema, []arrow.Array{column.NewArray()}, int64(len(values))))
	if err != nil {
		return err
	}
	var body strings.Builder
	if err := payload.SerializeBody(&body); err != nil {
		return err
	}
	// EOF means that the engine ended the stream; the next receive says why.
	if err := stream.Send(&flight.FlightData{DataHeader: payload.Meta().Bytes(), DataBody: []byte(body.String())}); !errors.Is(err, io.EOF) {
		return err
	}
	return nil
}

func checkSources(replies *flight.Reader, values []int64) error {
	if !replies.Next() {
		return errors.Join(errors.New("no reply"), replies.Err())
	}
	var want []uint32
	for row, n := range values {
		if n > 0 {
			want = append(want, uint32(row))
		}
	}
	if columns := replies.RecordBatch().Columns(); len(columns) > 0 {
		if sources, ok := columns[0].(*array.Uint32); ok && slices.Equal(sources.Uint32Values(), want) {
			return nil
		}
	}
	return fmt.Errorf("column 0 of the reply does not give, as UInt32, the %d input rows that pass", len(want))
}

// checkMemory asks for a result that cannot fit the limit.
func checkMemory(ctx context.Context, binary string) error {
	supervisor := engine.NewSupervisor(engine.Config{Path: binary, MemoryLimit: 32 << 20, Timeout: patience})
	defer supervisor.Close()
	datasets, err := dataset.ParseCatalog([]byte("name: t\nfields: {n: int}\n"))
	if err != nil {
		return err
	}
	const sql = "SELECT repeat('a', n) AS a, repeat('b', n) AS b, repeat('c', n) AS c FROM t"
	transformer, err := transform.Compile(ctx, transform.Config{Engine: supervisor, Datasets: datasets, SQL: sql})
	if err != nil {
		return err
	}
	var got Result
	if err := got.Add(ctx, transformer, "{\"n\":15000000}\n"); err != nil {
		return err
	}
	if !strings.Contains(got.Held, "needed more than its 32 MiB") {
		return fmt.Errorf("it should exit with 70, but gave %d bytes of rows and %q", len(got.Rows), got.Held)
	}
	return nil
}
