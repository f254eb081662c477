package kafkalog

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

type metrics struct {
	owned, unindexed *prometheus.GaugeVec
	peers            prometheus.Gauge
	refetched        prometheus.Counter
}

func newMetrics(registerer prometheus.Registerer) *metrics {
	with := promauto.With(registerer)
	byDataset := func(name, help string) *prometheus.GaugeVec {
		return with.NewGaugeVec(prometheus.GaugeOpts{Name: name, Help: help}, []string{"dataset"})
	}
	return &metrics{
		owned:     byDataset("deliver_kafka_owned_partitions", "Partitions whose jobs this process runs."),
		unindexed: byDataset("deliver_kafka_unindexed_messages", "Messages in the topic that jobs cannot see yet."),
		peers:     with.NewGauge(prometheus.GaugeOpts{Name: "deliver_cluster_processes", Help: "Processes that share the work."}),
		refetched: with.NewCounter(prometheus.CounterOpts{Name: "deliver_kafka_refetched_bytes_total", Help: "Bytes fetched because they were not in memory."}),
	}
}

func (m *metrics) forget(dataset string) {
	m.owned.DeleteLabelValues(dataset)
	m.unindexed.DeleteLabelValues(dataset)
}
