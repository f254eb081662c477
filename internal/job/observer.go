package job

import (
	"context"
	"strconv"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/deliver-logs/deliver/internal/destination"
	"github.com/deliver-logs/deliver/internal/store"
)

// jobLabel is not "job", which Prometheus keeps for the scrape's own name.
const jobLabel = "job_id"

// An observer turns what jobs do into metrics and health history.
type observer struct {
	store                               *store.Store
	records, bytes, transforms, uploads *prometheus.CounterVec
	transformTime, delay                prometheus.Histogram

	mu     sync.Mutex
	health map[int64]store.Health // by job, since the last flush
}

func newObserver(m *Manager) *observer {
	metrics := promauto.With(m.cfg.Registerer)
	counter := func(name, help, label string) *prometheus.CounterVec {
		return metrics.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, []string{jobLabel, label})
	}
	histogram := func(name, help string, from, to float64) prometheus.Histogram {
		return metrics.NewHistogram(prometheus.HistogramOpts{Name: name, Help: help, Buckets: prometheus.ExponentialBucketsRange(from, to, 15)})
	}
	metrics.NewGaugeFunc(prometheus.GaugeOpts{Name: "deliver_job_output_memory_bytes", Help: "Compressed output that waits for destinations."},
		func() float64 { return float64(m.resources.output.limit - m.resources.output.free()) })
	metrics.NewGaugeFunc(prometheus.GaugeOpts{Name: "deliver_isolated_engines", Help: "Extra engines for jobs that keep crashing the shared one."},
		func() float64 { return float64(m.engines.count()) })
	if m.cfg.Registerer != nil {
		m.cfg.Registerer.MustRegister(progressCollector{m})
	}
	return &observer{
		store:         m.store,
		records:       counter("deliver_job_records_total", "Input records by fate, replays and redrives included.", "fate"),
		bytes:         counter("deliver_job_bytes_total", "Bytes before the transform (in), after it (out), and compressed (sent).", "stage"),
		transforms:    counter("deliver_job_transforms_total", "Batches transformed, by result.", "result"),
		uploads:       counter("deliver_job_uploads_total", "Attempts to upload a part, by result.", "result"),
		transformTime: histogram("deliver_transform_duration_seconds", "Time to transform and compress a batch.", 0.0005, 8.192),
		delay:         histogram("deliver_delivery_delay_seconds", "Time from the arrival of a slice's first record to its delivery.", 0.25, 4096),
		health:        map[int64]store.Health{},
	}
}

func (o *observer) transformed(ctx context.Context, jobID int64, took time.Duration, err error) {
	switch {
	case err == nil:
		o.transformTime.Observe(took.Seconds())
		o.add(jobID, store.Health{Transforms: 1, TransformNanos: int64(took)})
	case ctx.Err() == nil:
		o.add(jobID, store.Health{TransformsFailed: 1})
	}
}

func (o *observer) uploaded(ctx context.Context, jobID int64, took time.Duration, sent []destination.Sent, err error) {
	switch {
	case err == nil:
		h := store.Health{Uploads: 1, UploadNanos: int64(took)}
		for _, s := range sent {
			h.BytesSent += s.Bytes
		}
		o.add(jobID, h)
	case ctx.Err() == nil:
		o.add(jobID, store.Health{UploadsFailed: 1})
	}
}

func (o *observer) delivered(jobID int64, arrival time.Time) {
	lag := max(0, time.Since(arrival)) // the clock may have been set back
	o.delay.Observe(lag.Seconds())
	o.add(jobID, store.Health{Slices: 1, LagMillis: lag.Milliseconds()})
}

func (o *observer) settled(jobID int64, l store.Ledger) {
	count(o.records, jobID, "discarded", l.Discarded)
	count(o.records, jobID, "lost", l.Lost)
	o.add(jobID, store.Health{Delivered: l.Delivered, Filtered: l.Filtered, Held: l.Held, BytesIn: l.BytesIn, BytesOut: l.BytesOut})
}

func (o *observer) add(jobID int64, h store.Health) {
	count(o.transforms, jobID, "succeeded", h.Transforms)
	count(o.transforms, jobID, "failed", h.TransformsFailed)
	count(o.uploads, jobID, "succeeded", h.Uploads)
	count(o.uploads, jobID, "failed", h.UploadsFailed)
	count(o.records, jobID, "delivered", h.Delivered)
	count(o.records, jobID, "filtered", h.Filtered)
	count(o.records, jobID, "held", h.Held)
	count(o.bytes, jobID, "in", h.BytesIn)
	count(o.bytes, jobID, "out", h.BytesOut)
	count(o.bytes, jobID, "sent", h.BytesSent)
	h.Time = time.Now()
	o.remember(jobID, h)
}

func count(counters *prometheus.CounterVec, jobID int64, label string, n int64) {
	if n > 0 {
		counters.WithLabelValues(strconv.FormatInt(jobID, 10), label).Add(float64(n))
	}
}

func (o *observer) remember(jobID int64, h store.Health) {
	o.mu.Lock()
	defer o.mu.Unlock()
	h.Add(o.health[jobID])
	o.health[jobID] = h
}

// flush stores the health of the jobs that did anything, in one write.
func (o *observer) flush() error {
	o.mu.Lock()
	health := o.health
	o.health = map[int64]store.Health{}
	o.mu.Unlock()
	if len(health) == 0 {
		return nil
	}
	err := o.store.AddHealth(health)
	if err != nil {
		for jobID, h := range health {
			o.remember(jobID, h)
		}
	}
	return err
}

// track starts a job's counters at 0, since rate() cannot see a counter's first value.
func (o *observer) track(jobID int64) {
	id := strconv.FormatInt(jobID, 10)
	for _, fate := range []string{"delivered", "filtered", "held", "discarded", "lost"} {
		o.records.WithLabelValues(id, fate)
	}
	o.transforms.WithLabelValues(id, "failed")
	o.uploads.WithLabelValues(id, "failed")
}

func (o *observer) forget(jobID int64) {
	for _, counters := range []*prometheus.CounterVec{o.records, o.bytes, o.transforms, o.uploads} {
		counters.DeletePartialMatch(prometheus.Labels{jobLabel: strconv.FormatInt(jobID, 10)})
	}
}

func jobGauge(name, help string) *prometheus.Desc {
	return prometheus.NewDesc(name, help, []string{jobLabel}, nil)
}

var (
	pendingRecordsGauge = jobGauge("deliver_job_pending_records", "Records in the log past the job's position.")
	pendingBytesGauge   = jobGauge("deliver_job_pending_bytes", "Uncompressed bytes in the log past the job's position.")
	lagGauge            = jobGauge("deliver_job_lag_seconds", "Age of the job's oldest pending record.")
	heldGauge           = jobGauge("deliver_job_held_records", "Records that the job's ledger counts as held.")
	failingGauge        = jobGauge("deliver_job_failing_seconds", "How long the job has been failing, or 0.")
	enabledGauge        = jobGauge("deliver_job_enabled", "1 if the job is enabled.")
	autoDisabledGauge   = jobGauge("deliver_job_auto_disabled", "1 if the job was disabled for failing.")
)

// A progressCollector reads the store and the log when it is scraped, so that idle jobs have nothing to update.
type progressCollector struct{ m *Manager }

func (progressCollector) Describe(descriptions chan<- *prometheus.Desc) {
	for _, d := range []*prometheus.Desc{pendingRecordsGauge, pendingBytesGauge, lagGauge, heldGauge, failingGauge, enabledGauge, autoDisabledGauge} {
		descriptions <- d
	}
}

func (c progressCollector) Collect(metrics chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(c.m.alive, 5*time.Second)
	defer cancel()
	c.m.report("collect the jobs' metrics", c.collect(ctx, metrics))
}

func (c progressCollector) collect(ctx context.Context, metrics chan<- prometheus.Metric) error {
	summaries, err := c.m.Summaries(ctx)
	for _, s := range summaries {
		if !s.Started {
			continue
		}
		state := map[store.JobState]float64{s.Job.State: 1}
		for gauge, value := range map[*prometheus.Desc]float64{
			enabledGauge: state[store.JobEnabled], autoDisabledGauge: state[store.JobAutoDisabled],
			pendingRecordsGauge: float64(s.Pending), pendingBytesGauge: float64(s.PendingBytes), heldGauge: float64(s.Held),
			lagGauge: s.Lag.Seconds(), failingGauge: s.Failing.Seconds(),
		} {
			metrics <- prometheus.MustNewConstMetric(gauge, prometheus.GaugeValue, value, strconv.FormatInt(s.Job.ID, 10))
		}
	}
	return err
}
