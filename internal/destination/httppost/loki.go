package httppost

import (
	"context"
	"errors"
	"hash/crc32"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/deliver-logs/deliver/internal/destination"
	"github.com/deliver-logs/deliver/internal/egress"
)

const (
	labelPrefix = "label_"
	// hourLabel gives each hour of event time a stream of its own, because Loki refuses an entry
	// that is over an hour behind the newest in its stream: any late event, and any replay.
	hourLabel = "event_hour"

	millisecond = int64(time.Millisecond)
)

// The numbers of the fields in Loki's push.proto that are used. Its JSON form costs more, to escape each row.
const (
	pushStreams   = 1
	streamLabels  = 1
	streamEntries = 2
	entryTime     = 1
	entryLine     = 2
	timeSeconds   = 1
	timeNanos     = 2
)

var labelName = regexp.MustCompile(`^[a-zA-Z_][a-zA-Z0-9_]*$`)

func prepareLoki(e *endpoint) error {
	p, err := destination.Take(&e.url, labelPrefix)
	if err != nil {
		return err
	}
	labels := map[string]string{"job": "deliver"}
	for name, value := range p {
		name = strings.TrimPrefix(name, labelPrefix)
		if !labelName.MatchString(name) || len(name) > 1024 || name == hourLabel || value == "" || len(value) > 2048 {
			return errors.New("a label must have the form label_NAME=value, with only letters, digits and _ in its name")
		}
		labels[name] = value
	}
	if len(labels) > 13 {
		return errors.New("at most 12 labels can be added to job, dataset and " + hourLabel)
	}
	e.frame = func(dst []byte, _ spiller, b destination.Batch) []byte { return frameLoki(dst, b, labels) }
	return nil
}

func frameLoki(dst []byte, b destination.Batch, given map[string]string) []byte {
	hours := map[int64][]destination.Line{}
	places, salt := b.Places(), int64(crc32.ChecksumIEEE([]byte(b.Origin)))
	for i, row := range b.Lines() {
		// Loki keeps one of the entries with the same time and text. So a coarse time gets
		// nanoseconds that differ from row to row and part to part, and that a retry repeats.
		if fraction := row.Time % millisecond; fraction == 0 || row.Time == b.Start.UnixNano() {
			row.Time += (salt+int64(places[i]))%millisecond - fraction
		}
		hour := row.Time / int64(time.Hour)
		row.Text = validText(row.Text)
		hours[hour] = append(hours[hour], row)
	}
	labels := map[string]string{"dataset": b.Dataset}
	maps.Copy(labels, given)
	for _, hour := range slices.Sorted(maps.Keys(hours)) {
		labels[hourLabel] = time.Unix(hour*3600, 0).UTC().Format("2006-01-02T15")
		var pairs []string
		for _, name := range slices.Sorted(maps.Keys(labels)) {
			pairs = append(pairs, name+"="+strconv.Quote(labels[name]))
		}
		selector := []byte("{" + strings.Join(pairs, ", ") + "}")
		size := fieldSize(len(selector))
		for _, row := range hours[hour] {
			size += fieldSize(entrySize(row))
		}
		dst = appendField(appendHeader(dst, pushStreams, size), streamLabels, selector)
		for _, row := range hours[hour] {
			seconds, nanos := splitTime(row)
			dst = appendHeader(appendHeader(dst, streamEntries, entrySize(row)), entryTime, timeSize(row))
			dst = protowire.AppendVarint(protowire.AppendTag(dst, timeSeconds, protowire.VarintType), seconds)
			dst = protowire.AppendVarint(protowire.AppendTag(dst, timeNanos, protowire.VarintType), nanos)
			dst = appendField(dst, entryLine, row.Text)
		}
	}
	return dst
}

func splitTime(row destination.Line) (seconds, nanos uint64) {
	at := time.Unix(0, row.Time)
	return uint64(at.Unix()), uint64(at.Nanosecond())
}

func timeSize(row destination.Line) int {
	seconds, nanos := splitTime(row)
	return 2 + protowire.SizeVarint(seconds) + protowire.SizeVarint(nanos)
}

func entrySize(row destination.Line) int { return fieldSize(timeSize(row)) + fieldSize(len(row.Text)) }

// judgeLoki knows that Loki keeps the entries that it can of a push that it fails. It drops them
// as duplicates when they come again.
func judgeLoki(_ context.Context, _ destination.Batch, _ egress.Reply, failure *destination.Error) *destination.Error {
	if failure != nil && (failure.Status == http.StatusBadRequest || failure.Status == http.StatusTooManyRequests) {
		failure.MayHaveArrived = true
	}
	return failure
}
