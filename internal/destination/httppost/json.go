package httppost

import (
	"bytes"
	"strconv"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/deliver-logs/deliver/internal/destination"
)

const (
	newRelicAttributes = 254 // and the timestamp
	newRelicValueBytes = 128_000
)

// A timeKey is where a service looks for an event's time.
type timeKey struct {
	quoted, path string
	// rare is where in quoted the byte is that rows have least often.
	rare int
}

var (
	datadogTime = timeKey{`"timestamp"`, "timestamp", len(`"ti`)}
	bulkTime    = timeKey{`"@timestamp"`, `\@timestamp`, len(`"`)}
)

// in reports whether the key is at the top of a JSON object. A search that began at its quote
// would stop at every string, and cost a third as much as compressing the row.
func (k timeKey) in(object []byte) bool {
	for at := 0; ; at++ {
		n := bytes.IndexByte(object[at:], k.quoted[k.rare])
		if n < 0 {
			return false
		}
		at += n
		if start := at - k.rare; start >= 0 && object[start] == '"' && bytes.HasPrefix(object[start:], []byte(k.quoted)) {
			return gjson.GetBytes(object, k.path).Exists()
		}
	}
}

// appendStamped appends a JSON object with one more key in front, unless it has that key already.
func appendStamped(dst, object []byte, key timeKey, stamp func([]byte) []byte) []byte {
	if key.in(object) {
		return append(dst, object...)
	}
	_, members, _ := bytes.Cut(object, []byte{'{'})
	dst = stamp(append(append(append(dst, '{'), key.quoted...), ':'))
	if !bytes.HasPrefix(bytes.TrimSpace(members), []byte{'}'}) {
		dst = append(dst, ',')
	}
	return append(dst, members...)
}

// validText is for a row that goes in a string. One that no SQL has read can have any bytes.
func validText(row []byte) []byte {
	if utf8.Valid(row) {
		return row
	}
	return bytes.ToValidUTF8(row, []byte("\uFFFD"))
}

func appendMillis(dst []byte, nanos int64) []byte { return strconv.AppendInt(dst, nanos/1e6, 10) }

// closeArray ends a JSON array in which each element was followed by a comma.
func closeArray(dst []byte) []byte { return append(bytes.TrimSuffix(dst, []byte{','}), ']') }

func frameDatadog(dst []byte, spill spiller, b destination.Batch) []byte {
	dst = append(dst, '[')
	for _, row := range b.Lines() {
		dst = appendStamped(spill(dst), row.Text, datadogTime, func(dst []byte) []byte { return appendMillis(dst, row.Time) })
		dst = append(dst, ',')
	}
	return closeArray(dst)
}

// prepareNewRelic drops format=cloudflare, which announces Logpush's body and not the Log API's own.
func prepareNewRelic(e *endpoint) error {
	_, err := destination.Take(&e.url, "format")
	return err
}

func frameNewRelic(dst []byte, spill spiller, b destination.Batch) []byte {
	dst = append(dst, `[{"logs":[`...)
	for _, row := range b.Lines() {
		dst = appendMillis(append(spill(dst), `{"timestamp":`...), row.Time)
		dst = append(append(append(dst, `,"attributes":`...), row.Text...), "},"...)
	}
	return append(closeArray(dst), "}]"...)
}

func screenNewRelic(row []byte) string {
	if len(row) <= newRelicValueBytes && bytes.Count(row, []byte{':'}) <= newRelicAttributes {
		return ""
	}
	switch attributes, longest := flatten(gjson.ParseBytes(row)); {
	case attributes > newRelicAttributes:
		return "it would cut a record of over 255 attributes"
	case longest > newRelicValueBytes:
		return "it would cut a value of over 128 KB"
	}
	return ""
}

// flatten counts the attributes that nested objects become, and measures the longest.
func flatten(value gjson.Result) (attributes, longest int) {
	if !value.IsObject() {
		return 1, len(value.String())
	}
	value.ForEach(func(_, member gjson.Result) bool {
		n, size := flatten(member)
		attributes, longest = attributes+n, max(longest, size)
		return true
	})
	return attributes, longest
}
