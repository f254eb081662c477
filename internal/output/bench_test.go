package output

import (
	"slices"
	"strings"
	"testing"

	"github.com/deliver-logs/deliver/internal/generate"
	"github.com/deliver-logs/deliver/internal/jsontext"
	"github.com/deliver-logs/deliver/internal/transform"
)

// BenchmarkFormats times one upload of 32 MiB of records, from JSON text to the finished body.
func BenchmarkFormats(b *testing.B) {
	const narrow = "ClientIP ClientRequestHost ClientRequestMethod ClientRequestPath ClientRequestUserAgent EdgeResponseStatus EdgeStartTimestamp RayID"
	f := newFixture(b)
	for _, shape := range []struct{ name, fields string }{{"narrow", narrow}, {"full", ""}} {
		records := must(generate.New(must(f.datasets.Lookup("http_requests")), generate.Config{Fields: strings.Fields(shape.fields)}))
		batches := make([][]byte, 32)
		for i := range batches {
			for len(batches[i]) < 1<<20 {
				batches[i] = slices.Grow(records.Append(batches[i]), jsontext.Padding)
			}
		}
		for _, format := range []struct {
			name string
			setting
		}{
			{"gzip", setting{options: "{}"}},
			{"zstd", setting{options: "{}", to: zstdBucket}},
			{"csv", setting{options: `{"output_type":"csv"}`}},
			{"parquet", setting{options: `{"output_type":"parquet"}`}},
		} {
			out := must(f.compile(b, format.setting))
			b.Run(shape.name+"/"+format.name, func(b *testing.B) {
				for b.Loop() {
					r := result{Output: out}
					for _, batch := range batches {
						if err := out.Run(b.Context(), transform.Batch{Records: batch}, r.add); err != nil {
							b.Fatal(err)
						}
					}
					b.ReportMetric(float64(len(r.body(0, int(r.counts.Rows)))), "bytes/upload")
				}
			})
		}
	}
}
