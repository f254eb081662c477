package kafkalog

import (
	"strings"
	"testing"
)

func BenchmarkSingleRecordMessage(b *testing.B) {
	m := message{value: []byte(`{"RayID":"1","ClientRequestPath":"/` + strings.Repeat("a", 300) + `"}`)}
	var d decoder
	b.ReportAllocs()
	for b.Loop() {
		d.describe(m)
	}
}
