package stream

import (
	"math"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

type metrics struct {
	capacity, needed, untilFull prometheus.Gauge
	deleted, damaged            *prometheus.CounterVec
	syncSeconds                 prometheus.Histogram
}

func newMetrics() *metrics {
	gauge := func(name, help string) prometheus.Gauge {
		return prometheus.NewGauge(prometheus.GaugeOpts{Name: name, Help: help})
	}
	m := &metrics{
		capacity: gauge("deliver_log_capacity_bytes", "Space that all logs together may use."),
		needed:   gauge("deliver_log_needed_bytes", "Space that cannot be freed because jobs need it."),
		untilFull: gauge("deliver_log_time_until_full_seconds",
			"Time until intake is refused, if the space that jobs need grows as in the last five minutes; +Inf if it is not growing."),
		deleted: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "deliver_log_deleted_bytes_total", Help: "Bytes deleted by retention, for age or for room.",
		}, []string{"dataset", "reason"}),
		damaged: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "deliver_log_damaged_bytes_total", Help: "Bytes of the log found damaged and skipped.",
		}, []string{"dataset"}),
		syncSeconds: prometheus.NewHistogram(prometheus.HistogramOpts{
			Name: "deliver_log_sync_duration_seconds", Help: "Time taken by one fsync of a log.",
			Buckets: prometheus.ExponentialBuckets(0.0005, 4, 8),
		}),
	}
	m.untilFull.Set(math.Inf(1))
	return m
}

var (
	sizeDesc    = perDataset("deliver_log_size_bytes", "Size of the log on disk.")
	oldestDesc  = perDataset("deliver_log_oldest_record_age_seconds", "Time since the oldest raw record in the log arrived; 0 if there is none.")
	stoppedDesc = perDataset("deliver_log_stopped", "1 while the log refuses writes after a disk error.")
)

func perDataset(name, help string) *prometheus.Desc {
	return prometheus.NewDesc(name, help, []string{"dataset"}, nil)
}

// collector reads the logs' state when it is scraped.
type collector struct{ folder *Folder }

func (c collector) parts() []prometheus.Collector {
	m := c.folder.metrics
	return []prometheus.Collector{m.capacity, m.needed, m.untilFull, m.deleted, m.damaged, m.syncSeconds}
}

func (c collector) Describe(out chan<- *prometheus.Desc) {
	for _, part := range c.parts() {
		part.Describe(out)
	}
	out <- sizeDesc
	out <- oldestDesc
	out <- stoppedDesc
}

func (c collector) Collect(out chan<- prometheus.Metric) {
	for _, part := range c.parts() {
		part.Collect(out)
	}
	now := c.folder.now()
	for dataset, l := range c.folder.all() {
		var size, age, stopped float64
		for _, s := range l.snapshot("").segments {
			size += float64(s.size.Load())
			if first := s.first.Load(); first != 0 {
				age = max(age, now.Sub(time.Unix(0, first)).Seconds())
			}
		}
		if l.err() != nil {
			stopped = 1
		}
		out <- prometheus.MustNewConstMetric(sizeDesc, prometheus.GaugeValue, size, dataset)
		out <- prometheus.MustNewConstMetric(oldestDesc, prometheus.GaugeValue, age, dataset)
		out <- prometheus.MustNewConstMetric(stoppedDesc, prometheus.GaugeValue, stopped, dataset)
	}
}
