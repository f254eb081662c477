package output

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
)

const asParquet = `{"output_type":"parquet"}`

// nestedSQL has NULL and emptiness at every level, from the input and from the engine.
const nestedSQL = `SELECT RayID, BotScore, EdgeResponseCompressionRatio AS ratio, CacheTieredFill AS fill, BotTags,
	named_struct('ray', RayID, 'inner', named_struct('next', BotScore + 1, 'ids', BotDetectionIDs)) AS object,
	CASE WHEN BotScore > 0 THEN [named_struct('tags', BotTags, 'n', BotScore), NULL] END AS structs,
	[BotDetectionIDs, BotDetectionIDs] AS lists, CAST(BotScore AS REAL) AS small, NULL AS nothing
FROM http_requests`

var nestedRecords = []string{
	lines(`{"RayID":"é\"","BotScore":9007199254740,"EdgeResponseCompressionRatio":0.25,"CacheTieredFill":true,"BotTags":["a",null,""],"BotDetectionIDs":[1,2]}`,
		`{"ClientIP":"only"}`),
	lines(`{"ClientIP":"a batch without any of the columns"}`),
	lines(`{"RayID":"","BotScore":1,"CacheTieredFill":false,"BotTags":[],"BotDetectionIDs":[]}`, `{"BotScore":2}`),
}

// readParquet prints a file as NDJSON, with the keys of a row sorted.
func readParquet(t *testing.T, data []byte) string {
	table := must(pqarrow.ReadTable(t.Context(), bytes.NewReader(data), nil, pqarrow.ArrowReadProperties{}, memory.DefaultAllocator))
	var text strings.Builder
	for rows := array.NewTableReader(table, 0); rows.Next(); {
		if err := array.RecordToJSON(rows.RecordBatch(), &text); err != nil {
			t.Fatal(err)
		}
	}
	return text.String()
}

func TestParquetHasWhatNDJSONHas(t *testing.T) {
	f := newFixture(t)
	want := strings.SplitAfter(f.run(t, setting{sql: nestedSQL}, nestedRecords...).text(), "\n")
	r := f.run(t, setting{sql: nestedSQL, options: asParquet}, nestedRecords...)
	expect(t, r.counts.Rows, 5)
	for first := range 5 {
		for end := first + 1; end <= 5; end++ {
			expect(t, canonical(readParquet(t, r.body(first, end))), canonical(strings.Join(want[first:end], "")))
		}
	}
}

func TestParquetTimesAndDefusing(t *testing.T) {
	f := newFixture(t)
	for format, want := range map[string]string{"unixnano": "00.123456789", "rfc3339ms": "00.123", "unix": "00"} {
		options := fmt.Sprintf(`{"output_type":"parquet","field_names":["EdgeStartTimestamp","RayID"],"timestamp_format":%q,"CVE-2021-44228":true}`, format)
		r := f.run(t, setting{options: options}, lines(`{"EdgeStartTimestamp":1779375600123456789,"RayID":"${a}"}`))
		expect(t, canonical(readParquet(t, r.body(0, 1))), lines(`{"EdgeStartTimestamp":"2026-05-21T15:00:`+want+`Z","RayID":"x{a}"}`))
	}
}

func TestParquetTakesAHugeValue(t *testing.T) {
	record := rayRecord(strings.Repeat("x", 9<<20))
	r := newFixture(t).run(t, setting{options: `{"output_type":"parquet","field_names":["RayID"]}`}, rayRecord("a"), record, rayRecord("b"))
	if readParquet(t, r.body(0, 3)) != rayRecord("a")+record+rayRecord("b") {
		t.Error("the file has other rows")
	}
}

// The values look repetitive at first and then do not compress, which is the worst case for both promises.
func TestParquetRepeatsAndFits(t *testing.T) {
	random, value := rand.NewChaCha8([32]byte{}), make([]byte, 900)
	batches := make([]string, 16)
	for i := range batches {
		var batch strings.Builder
		for range 1000 {
			if i > 2 {
				_, _ = random.Read(value) // never fails
			}
			batch.WriteString(rayRecord(base64.StdEncoding.EncodeToString(value)))
		}
		batches[i] = batch.String()
	}
	r := newFixture(t).run(t, setting{options: asParquet}, batches...)
	whole := r.body(0, 16_000)
	reader := must(file.NewParquetReader(bytes.NewReader(whole)))
	expect(t, reader.NumRows(), 16_000)
	expect(t, reader.NumRowGroups(), 2)
	for range 4 {
		if !bytes.Equal(r.body(0, 16_000), whole) {
			t.Fatal("the same rows made another file")
		}
	}
	for _, rows := range []int{1, 100, 1000} {
		size, weight := int64(len(r.body(3000, 3000+rows))), must(r.Cut(r.packed[3], 0, rows)).Weight
		if r.Room(size) >= weight {
			t.Errorf("%d rows make %d bytes, yet would be let into a smaller file", rows, size)
		}
	}
}
