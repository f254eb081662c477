package transform

import (
	"bytes"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/deliver-logs/deliver/internal/dataset"
	"github.com/deliver-logs/deliver/internal/decode"
	"github.com/deliver-logs/deliver/internal/engine"
	"github.com/deliver-logs/deliver/internal/engine/enginetest"
	"github.com/deliver-logs/deliver/internal/jsontext"
)

// benchSetup compiles the reference query, and reads the first records of the file named by DELIVER_BENCH_INPUT.
func benchSetup(b *testing.B, records int) (*Transformer, []byte) {
	input, err := os.ReadFile(os.Getenv("DELIVER_BENCH_INPUT"))
	if err != nil {
		b.Fatalf("set DELIVER_BENCH_INPUT to a file of http_requests: %v", err)
	}
	lines := bytes.SplitAfterN(input, []byte("\n"), records+1)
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
	return t, slices.Grow(bytes.Join(lines[:records], nil), jsontext.Padding)
}

// BenchmarkEngineBatch times 5,000 rows from Arrow to Arrow. Columns that the
// query only copies stay on this side, as indexes into the input.
func BenchmarkEngineBatch(b *testing.B) {
	t, lines := benchSetup(b, 5000)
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
