package httppost

import (
	"cmp"
	"context"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/deliver-logs/deliver/internal/destination"
	"github.com/deliver-logs/deliver/internal/egress"
)

// The numbers of the fields in opentelemetry-proto that are used.
const (
	requestResourceLogs    = 1
	resourceLogsResource   = 1
	resourceLogsScopeLogs  = 2
	resourceAttributes     = 1
	attributeKey           = 1
	attributeValue         = 2
	valueString            = 1
	scopeLogsRecords       = 2
	recordTime             = 1
	recordBody             = 5
	recordObservedTime     = 11
	responsePartialSuccess = 1
	partialRejected        = 1
)

func prepareOTLP(e *endpoint) error {
	p, err := destination.Take(&e.url, "service")
	e.frame = func(dst []byte, spill spiller, b destination.Batch) []byte {
		return frameOTLP(dst, spill, b, cmp.Or(p["service"], b.Dataset))
	}
	return err
}

// frameOTLP writes the wire format directly: generated types would copy each row several times.
func frameOTLP(dst []byte, spill spiller, b destination.Batch, service string) []byte {
	attribute := appendField(nil, attributeKey, []byte("service.name"))
	attribute = appendField(attribute, attributeValue, appendField(nil, valueString, []byte(strings.ToValidUTF8(service, "?"))))
	resource := appendField(nil, resourceLogsResource, appendField(nil, resourceAttributes, attribute))

	rows, size := make([]destination.Line, 0, b.Rows()), 0
	for _, row := range b.Lines() {
		row.Text = validText(row.Text)
		rows, size = append(rows, row), size+fieldSize(recordSize(row))
	}
	dst = appendHeader(dst, requestResourceLogs, len(resource)+fieldSize(size))
	dst = appendHeader(append(dst, resource...), resourceLogsScopeLogs, size)
	for _, row := range rows {
		dst = appendHeader(spill(dst), scopeLogsRecords, recordSize(row))
		dst = appendTime(appendTime(dst, recordTime, row.Time), recordObservedTime, b.Start.UnixNano())
		dst = appendField(appendHeader(dst, recordBody, fieldSize(len(row.Text))), valueString, row.Text)
	}
	return dst
}

func recordSize(row destination.Line) int {
	return 2*(1+protowire.SizeFixed64()) + fieldSize(fieldSize(len(row.Text)))
}

// fieldSize holds for field numbers below 16, whose tag is one byte.
func fieldSize(content int) int { return 1 + protowire.SizeBytes(content) }

func appendHeader(dst []byte, field protowire.Number, size int) []byte {
	return protowire.AppendVarint(protowire.AppendTag(dst, field, protowire.BytesType), uint64(size))
}

func appendField(dst []byte, field protowire.Number, content []byte) []byte {
	return append(appendHeader(dst, field, len(content)), content...)
}

func appendTime(dst []byte, field protowire.Number, nanos int64) []byte {
	return protowire.AppendFixed64(protowire.AppendTag(dst, field, protowire.Fixed64Type), uint64(max(nanos, 0)))
}

// findField returns a message from the value of one of its fields on, or nil.
func findField(message []byte, want protowire.Number, kind protowire.Type) []byte {
	for len(message) > 0 {
		field, got, n := protowire.ConsumeField(message)
		if n < 0 {
			return nil
		}
		if field == want && got == kind {
			return message[protowire.SizeTag(field):]
		}
		message = message[n:]
	}
	return nil
}

// judgeOTLP reads a partial success, which counts the rejected records and must not be retried.
func judgeOTLP(_ context.Context, b destination.Batch, reply egress.Reply, failure *destination.Error) *destination.Error {
	if failure != nil {
		return failure
	}
	partial, _ := protowire.ConsumeBytes(findField(reply.Body, responsePartialSuccess, protowire.BytesType))
	rejected, _ := protowire.ConsumeVarint(findField(partial, partialRejected, protowire.VarintType))
	const reason = "the OTLP receiver rejected records"
	switch {
	case rejected == 0:
		return nil
	case rejected < uint64(b.Rows()):
		return &destination.Error{Class: destination.Partial, Reason: reason, Dropped: int(rejected)}
	}
	rows := make([]destination.RowError, b.Rows())
	for i := range rows {
		rows[i] = destination.RowError{Row: i, Class: destination.Refused, Reason: reason}
	}
	return destination.SomeFailed(rows, false)
}
