package encode

import (
	"bytes"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/deliver-logs/deliver/internal/dataset"
)

// edgyRows has numbers on both sides of every power of ten, and texts of every short length.
func edgyRows(random *rand.Rand) arrow.RecordBatch {
	var fields []arrow.Field
	for _, t := range []dataset.Type{dataset.Int, dataset.Float, dataset.Bool, dataset.String, dataset.String, dataset.Object} {
		fields = append(fields, dataset.Field{Name: strings.Repeat("k", 15*len(fields)), Type: t}.Arrow())
	}
	b := array.NewRecordBuilder(memory.DefaultAllocator, arrow.NewSchema(fields, nil))
	for range 5000 {
		n := int64(math.Pow10(random.IntN(19)))
		n = []int64{n - 1, n, -n, random.Int64N(n), 1<<53 + n%3}[random.IntN(5)]
		f := []float64{float64(n), float64(n), float64(n) + 0.5, math.Copysign(0, -1), math.NaN(), math.Inf(1), 1e300}[random.IntN(7)]
		text := strings.Repeat("x", random.IntN(100))
		special := []string{"", "", "\"", "\\", "\x1f", "\x00", " ", "\x7f", "é"}[random.IntN(9)]
		valid := func() []bool { return []bool{random.IntN(8) > 0} }
		b.Field(0).(*array.Int64Builder).AppendValues([]int64{n}, valid())
		b.Field(1).(*array.Float64Builder).AppendValues([]float64{f}, valid())
		b.Field(2).(*array.BooleanBuilder).AppendValues([]bool{random.IntN(2) == 0}, valid())
		b.Field(3).(*array.StringBuilder).Append(text)
		b.Field(4).(*array.StringBuilder).AppendValues([]string{text + special + text[:len(text)%3]}, valid())
		b.Field(5).(*array.StringBuilder).AppendValues([]string{`["` + text + `"]`}, valid())
	}
	return b.NewRecordBatch()
}

func TestTheUsualStepsPrintAsTheOthersDo(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	batch := edgyRows(random)
	var keys []Key
	for i, field := range batch.Schema().Fields() {
		keys = append(keys, Key{Name: field.Name, Source: FromReply, Column: i})
	}
	can := canPrintUsual
	defer func() { canPrintUsual = can }()
	for _, format := range []Format{{}, {OmitNulls: true}, {Syntax: CSV}} {
		var rows Rows
		if err := rows.Bind(NewShape(append(keys, Key{Name: "all", Source: FromKeys, Keys: keys}), TimeAuto, format), nil, batch); err != nil {
			t.Fatal(err)
		}
		for row := range int(batch.NumRows()) {
			canPrintUsual = false
			want := rows.Append(nil, row, 0)
			// Nothing may be written past the capacity, wherever in the row that ends.
			room := random.IntN(len(want) + 100)
			memory := bytes.Repeat([]byte{0xaa}, room+200)
			canPrintUsual = can
			if got := rows.Append(memory[:0:room], row, 0); !bytes.Equal(got, want) || bytes.Count(memory[room:], []byte{0xaa}) != 200 {
				t.Fatalf("with room for %d:\ngot  %s\nwant %s", room, got, want)
			}
		}
	}
}
