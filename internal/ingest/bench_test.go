package ingest_test

import (
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/deliver-logs/deliver/internal/dataset"
	"github.com/deliver-logs/deliver/internal/generate"
	"github.com/deliver-logs/deliver/internal/stream"
)

func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		b.Fatal(err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// BenchmarkIntake pushes generated http_requests, with fsync on. Its CPU time includes the client's.
func BenchmarkIntake(b *testing.B) {
	narrow := strings.Fields("ClientIP ClientRequestHost ClientRequestMethod ClientRequestURI ClientRequestUserAgent EdgeResponseStatus EdgeStartTimestamp RayID")
	for _, bench := range []struct {
		name             string
		fields           []string
		records, senders int
	}{
		{"narrow gzip", narrow, 5000, 2},
		{"all fields gzip", nil, 5000, 2},
		{"one record", narrow, 1, 32},
	} {
		b.Run(bench.name, func(b *testing.B) {
			s := start(b, options{log: stream.Config{MaxBytes: 1 << 30}})
			go s.logs.Run(b.Context())
			catalog, err := dataset.NewCatalog()
			s.must(err)
			ds, err := catalog.Lookup("http_requests")
			s.must(err)
			generator, err := generate.New(ds, generate.Config{Fields: bench.fields})
			s.must(err)
			var text []byte
			for range bench.records {
				text = generator.Append(text)
			}
			body := string(text)
			if bench.records > 1 {
				body = gzipped(body)
			}

			b.SetBytes(int64(len(text)))
			b.SetParallelism(bench.senders)
			b.ReportAllocs()
			b.ResetTimer()
			began := cpuTime(b)
			b.RunParallel(func(pb *testing.PB) {
				for pb.Next() {
					if got := s.post(path, body); got.status != 200 {
						b.Error(got.body)
					}
				}
			})
			b.ReportMetric(float64(cpuTime(b)-began)/float64(b.N*bench.records), "cpu-ns/record")
			b.ReportMetric(float64(len(text)/bench.records), "B/record")
		})
	}
}
