package ingest

import (
	"net/http"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

type metrics struct {
	requests, records, sentBytes, bytes *prometheus.CounterVec
	inProgress                          prometheus.Gauge
	seconds                             prometheus.Histogram
}

func newMetrics(registerer prometheus.Registerer) *metrics {
	factory := promauto.With(registerer)
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return factory.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	return &metrics{
		requests:  counter("deliver_ingest_requests_total", "Intake requests, by the status of the reply.", "dataset", "code"),
		records:   counter("deliver_ingest_records_total", "Records acknowledged.", "dataset"),
		sentBytes: counter("deliver_ingest_received_bytes_total", "Bytes of acknowledged bodies, as sent.", "dataset"),
		bytes:     counter("deliver_ingest_record_bytes_total", "Bytes of acknowledged records, uncompressed.", "dataset"),
		inProgress: factory.NewGauge(prometheus.GaugeOpts{
			Name: "deliver_ingest_requests_in_progress", Help: "Intake requests being received, written or synced.",
		}),
		seconds: factory.NewHistogram(prometheus.HistogramOpts{
			Name: "deliver_ingest_duration_seconds", Help: "Time from a request's headers to its acknowledgement.",
			Buckets: prometheus.ExponentialBuckets(0.001, 4, 9),
		}),
	}
}

func (m *metrics) observe(r *request, status int, took time.Duration) {
	name := r.datasetName()
	m.requests.WithLabelValues(name, strconv.Itoa(status)).Inc()
	if status == http.StatusOK {
		m.records.WithLabelValues(name).Add(float64(r.records))
		m.sentBytes.WithLabelValues(name).Add(float64(r.sentBytes))
		m.bytes.WithLabelValues(name).Add(float64(r.bytes))
		m.seconds.Observe(took.Seconds())
	}
}
