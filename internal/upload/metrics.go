package upload

import (
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/deliver-logs/deliver/internal/destination"
)

type metrics struct {
	requests, bytes, splits, refused *prometheus.CounterVec
	duration                         *prometheus.HistogramVec
}

func newMetrics(r prometheus.Registerer, u *Uploader) *metrics {
	if r != nil {
		r.MustRegister(concurrencyCollector{u})
	}
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return promauto.With(r).NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	return &metrics{
		requests: counter("deliver_upload_requests_total", "Requests to destinations, by result.", "scheme", "result"),
		bytes:    counter("deliver_upload_bytes_total", "Bytes that destinations accepted, after compression.", "scheme"),
		splits:   counter("deliver_upload_splits_total", "Batches halved because they were too large or refused.", "scheme"),
		refused:  counter("deliver_upload_refused_rows_total", "Rows that destinations refused for good.", "scheme"),
		duration: promauto.With(r).NewHistogramVec(prometheus.HistogramOpts{
			Name: "deliver_upload_duration_seconds", Help: "Duration of requests to destinations.",
			Buckets: prometheus.ExponentialBuckets(0.005, 3, 11),
		}, []string{"scheme"}),
	}
}

func (m *metrics) observe(scheme string, took time.Duration, sent destination.Sent, failure *destination.Error) {
	result := "accepted"
	if failure != nil {
		result = string(failure.Class)
	}
	m.requests.WithLabelValues(scheme, result).Inc()
	m.bytes.WithLabelValues(scheme).Add(float64(sent.Bytes))
	m.duration.WithLabelValues(scheme).Observe(took.Seconds())
}

var (
	limitDesc   = concurrencyDesc("deliver_upload_concurrency_limit", "Slots that the destination has now.")
	inUseDesc   = concurrencyDesc("deliver_upload_concurrency_in_use", "Slots that jobs hold.")
	waitingDesc = concurrencyDesc("deliver_upload_concurrency_waiting", "Parts that wait for a slot.")
)

func concurrencyDesc(name, help string) *prometheus.Desc {
	return prometheus.NewDesc(name, help, []string{"destination"}, nil)
}

// A concurrencyCollector reads the limiters when scraped, so a series ends with its destination.
type concurrencyCollector struct{ uploader *Uploader }

func (concurrencyCollector) Describe(out chan<- *prometheus.Desc) {
	out <- limitDesc
	out <- inUseDesc
	out <- waitingDesc
}

func (c concurrencyCollector) Collect(out chan<- prometheus.Metric) {
	// Destinations that differ only in their parameters have one name.
	totals := map[string]limiterState{}
	c.uploader.mu.Lock()
	for _, l := range c.uploader.limiters {
		name := strings.ToValidUTF8(l.name, "?")
		total, state := totals[name], l.state()
		totals[name] = limiterState{total.limit + state.limit, total.inUse + state.inUse, total.waiting + state.waiting}
	}
	c.uploader.mu.Unlock()
	for name, total := range totals {
		out <- prometheus.MustNewConstMetric(limitDesc, prometheus.GaugeValue, float64(total.limit), name)
		out <- prometheus.MustNewConstMetric(inUseDesc, prometheus.GaugeValue, float64(total.inUse), name)
		out <- prometheus.MustNewConstMetric(waitingDesc, prometheus.GaugeValue, float64(total.waiting), name)
	}
}
