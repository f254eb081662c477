package kafkalog

import (
	"bytes"
	"testing"

	"github.com/deliver-logs/deliver/internal/stream"
)

// A message's records are as many and as long as the index was told, whoever wrote it.
func FuzzMessage(f *testing.F) {
	for _, seed := range []string{`{"a":1}`, "{\"R\":[{},\n{}]}\n\nx", "\xff\xfe{\x00", "\x28\xb5\x2f\xfd\x00\x58\x11\x00\x00{}", "\x1f\x8b"} {
		f.Add([]byte(seed), "R")
	}
	f.Add(bytes.Repeat([]byte{0}, 16), "")
	f.Fuzz(func(t *testing.T, value []byte, recordsPath string) {
		d, m := &decoder{recordsPath: recordsPath}, message{value: value}
		frame := d.describe(m)
		data, intact := d.appendRecords([]byte("before\n"), m)
		data, kept := bytes.CutPrefix(data, []byte("before\n"))
		if !intact || !kept || len(data) != frame.Size || bytes.Count(data, []byte("\n")) != frame.Count || frame.Size > 2*stream.MaxMessageSize {
			t.Fatalf("%+v describes %.200q", frame, data)
		}
	})
}
