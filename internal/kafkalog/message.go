package kafkalog

import (
	"bytes"
	"encoding/base64"
	"errors"
	"io"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/deliver-logs/deliver/internal/records"
	"github.com/deliver-logs/deliver/internal/stream"
)

// zoneHeader gives the zone of a message that intake did not write.
const zoneHeader = "zone"

type message struct {
	offset, time int64
	value, zone  []byte
}

func newMessage(record *kgo.Record) message {
	m := message{offset: record.Offset, time: record.Timestamp.UnixNano(), value: record.Value}
	for _, header := range record.Headers {
		if header.Key == zoneHeader && len(header.Value) <= stream.MaxZoneLength {
			m.zone = header.Value
		}
	}
	return m
}

// A decoder turns messages into records, the same way each time. It is for one goroutine.
type decoder struct {
	framed      bool // the topic has intake's messages
	recordsPath string
	chunk       records.Chunk
	scratch     []byte
}

func (l *Log) newDecoder() *decoder { return &decoder{framed: !l.foreign, recordsPath: l.recordsPath} }

// describe returns a message's frame, without a position or a time.
func (d *decoder) describe(m message) stream.Frame {
	if d.framed {
		if f, ok := stream.DescribeMessage(m.value); ok {
			return f
		}
	}
	var f stream.Frame
	d.scratch, f = d.foreign(d.scratch[:0], m)
	f.Zone = string(m.zone)
	return f
}

func (d *decoder) appendRecords(dst []byte, m message) (_ []byte, intact bool) {
	if d.framed {
		if _, ok := stream.DescribeMessage(m.value); ok {
			return stream.AppendMessage(dst, m.value)
		}
	}
	dst, _ = d.foreign(dst, m)
	return dst, true
}

// foreign appends the records of a message that others wrote, which is read as a request's body is.
// One that cannot be read becomes a single line of base64, which every job holds.
func (d *decoder) foreign(dst []byte, m message) ([]byte, stream.Frame) {
	f := stream.Frame{Encoding: stream.NDJSON}
	data, count, err := d.split(dst, m.value)
	if err != nil {
		data, count = append(base64.StdEncoding.AppendEncode(dst, m.value), '\n'), 1
		f.Oversize = len(data)-len(dst) > records.MaxSize
	}
	f.Count, f.Size = count, len(data)-len(dst)
	return data, f
}

func (d *decoder) split(dst, value []byte) (_ []byte, count int, err error) {
	if record, ok := records.Lone(value); ok && d.recordsPath == "" {
		return append(append(dst, record...), '\n'), 1, nil
	}
	inflated, err := records.Decompress(bytes.NewReader(value))
	if err != nil {
		return nil, 0, err
	}
	defer inflated.Close()
	// Blank lines make no records, so it is the input that is bounded.
	input := &io.LimitedReader{R: inflated, N: stream.MaxMessageSize + 1}
	reader := records.NewReader(input, records.Config{RecordsPath: d.recordsPath})
	for {
		switch err := reader.Next(&d.chunk); {
		case input.N == 0 || d.chunk.Oversize:
			return nil, 0, stream.ErrRecordTooLarge
		case errors.Is(err, io.EOF):
			return dst, count, nil
		case err != nil:
			return nil, 0, err
		}
		dst, count = append(dst, d.chunk.Data...), count+d.chunk.Count
	}
}
