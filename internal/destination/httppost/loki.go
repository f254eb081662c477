package httppost

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/deliver-logs/deliver/internal/destination"
	"github.com/deliver-logs/deliver/internal/egress"
	"github.com/deliver-logs/deliver/internal/jsontext"
)

const (
	labelPrefix = "label_"
	// hourLabel gives each hour of event time a stream of its own, because Loki refuses an entry
	// that is over an hour behind the newest in its stream: any late event, and any replay.
	hourLabel = "event_hour"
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
	e.frame = func(dst []byte, b destination.Batch) []byte { return frameLoki(dst, b, labels) }
	return nil
}

func frameLoki(dst []byte, b destination.Batch, given map[string]string) []byte {
	hours := map[int64][]destination.Line{}
	for _, row := range b.Lines() {
		hour := row.Time / int64(time.Hour)
		hours[hour] = append(hours[hour], row)
	}
	labels := map[string]string{"dataset": b.Dataset}
	maps.Copy(labels, given)
	dst = append(dst, `{"streams":[`...)
	for _, hour := range slices.Sorted(maps.Keys(hours)) {
		labels[hourLabel] = time.Unix(hour*3600, 0).UTC().Format("2006-01-02T15")
		stream, _ := json.Marshal(labels) // strings cannot fail
		dst = append(append(append(dst, `{"stream":`...), stream...), `,"values":[`...)
		for _, row := range hours[hour] {
			dst = strconv.AppendInt(append(dst, `["`...), row.Time, 10)
			dst = append(jsontext.AppendQuoted(append(dst, `",`...), validText(row.Text)), "],"...)
		}
		dst = append(closeArray(dst), "},"...)
	}
	return append(closeArray(dst), '}')
}

// judgeLoki knows that Loki keeps the entries that it can of a push that it fails. It drops them
// as duplicates when they come again.
func judgeLoki(_ context.Context, _ destination.Batch, _ egress.Reply, failure *destination.Error) *destination.Error {
	if failure != nil && (failure.Status == http.StatusBadRequest || failure.Status == http.StatusTooManyRequests) {
		failure.MayHaveArrived = true
	}
	return failure
}
