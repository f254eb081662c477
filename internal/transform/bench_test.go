package transform

import (
	"errors"
	"io"
	"math"
	"os"
	"testing"
	"time"

	"github.com/deliver-logs/deliver/internal/dataset"
	"github.com/deliver-logs/deliver/internal/decode"
	"github.com/deliver-logs/deliver/internal/engine"
	"github.com/deliver-logs/deliver/internal/engine/enginetest"
	"github.com/deliver-logs/deliver/internal/records"
)

// benchSetup compiles the reference query, and opens the file named by DELIVER_BENCH_INPUT.
func benchSetup(b *testing.B) (*Transformer, *os.File) {
	input, err := os.Open(os.Getenv("DELIVER_BENCH_INPUT"))
	if err != nil {
		b.Fatalf("set DELIVER_BENCH_INPUT to a file of http_requests: %v", err)
	}
	b.Cleanup(func() { input.Close() })
	sql, err := os.ReadFile("../../examples/reference.sql")
	if err != nil {
		b.Fatal(err)
	}
	catalog, err := dataset.NewCatalog()
	if err != nil {
		b.Fatal(err)
	}
	t, err := Compile(b.Context(), Config{Engine: enginetest.Start(b), Datasets: catalog, SQL: string(sql)})
	if err != nil {
		b.Fatal(err)
	}
	return t, input
}

// BenchmarkInput times one goroutine that takes the whole file, as deliver transform reads it, to the columns of the query.
func BenchmarkInput(b *testing.B) {
	t, file := benchSetup(b)
	plan := t.plan.Load()
	var chunk records.Chunk
	var decoder decode.Decoder
	for b.Loop() {
		input, err := records.Decompress(io.NewSectionReader(file, 0, math.MaxInt64))
		if err != nil {
			b.Fatal(err)
		}
		reader := records.NewReader(input, records.Config{MaxChunkSize: 2 << 20, Bare: true})
		for err = reader.Next(&chunk); err == nil; err = reader.Next(&chunk) {
			decoder.Reset(plan.layout, chunk.Data)
			for batch := decoder.Next(); batch != nil; batch = decoder.Next() {
				if plan.engineInput(batch).NumRows() != int64(batch.Records) {
					b.Fatal("records were held")
				}
			}
		}
		if input.Close(); !errors.Is(err, io.EOF) {
			b.Fatal(err)
		}
	}
}

// BenchmarkEngineBatch times 5,000 rows from Arrow to Arrow. Columns that the
// query only copies stay on this side, as indexes into the input.
func BenchmarkEngineBatch(b *testing.B) {
	t, file := benchSetup(b)
	lines, err := io.ReadAll(file)
	if err != nil {
		b.Fatal(err)
	}
	var decoder decode.Decoder
	decoder.Reset(t.plan.Load().layout, lines)
	batch := engine.Batch{Rows: t.plan.Load().engineInput(decoder.Next()), Now: time.Now()}
	if batch.Rows.NumRows() != 5000 {
		b.Fatalf("the batch has %d rows", batch.Rows.NumRows())
	}
	for b.Loop() {
		if err := t.plan.Load().query.Evaluate(b.Context(), batch, func(*engine.Reply) error { return nil }); err != nil {
			b.Fatal(err)
		}
	}
}
