package encode

import (
	"fmt"
	"strconv"
	"time"
)

// TimeFormat is how timestamps print.
type TimeFormat uint8

// The formats. All but TimeAuto are values of Logpush's timestamp_format.
const (
	TimeAuto TimeFormat = iota // RFC 3339 in UTC, with the fraction that the value has
	TimeUnixNano
	TimeUnix
	TimeRFC3339
	TimeRFC3339Milli
	TimeRFC3339Nano
)

var timeFormats = map[string]TimeFormat{
	"unixnano":  TimeUnixNano,
	"unix":      TimeUnix,
	"rfc3339":   TimeRFC3339,
	"rfc3339ms": TimeRFC3339Milli,
	"rfc3339ns": TimeRFC3339Nano,
}

// ParseTimeFormat reads a value of timestamp_format.
func ParseTimeFormat(name string) (TimeFormat, error) {
	format, ok := timeFormats[name]
	if !ok {
		return 0, fmt.Errorf("unknown timestamp format %q: use unixnano, unix, rfc3339, rfc3339ms or rfc3339ns", name)
	}
	return format, nil
}

// timePrinter remembers the last minute it printed, since logs come roughly in order.
type timePrinter struct {
	format TimeFormat
	minute int64
	prefix []byte
}

func (p *timePrinter) append(dst []byte, unixNanos int64) []byte {
	seconds, nanos := floorDivide(unixNanos, 1e9)
	switch p.format {
	case TimeUnixNano:
		return strconv.AppendInt(dst, unixNanos, 10)
	case TimeUnix:
		return strconv.AppendInt(dst, seconds, 10)
	}
	minute, second := floorDivide(seconds, 60)
	if minute != p.minute || p.prefix == nil {
		p.minute = minute
		p.prefix = time.Unix(seconds, 0).UTC().AppendFormat(append(p.prefix[:0], '"'), time.RFC3339)[:len(`"2006-01-02T15:04:`)]
	}
	dst = append(append(dst, p.prefix...), byte('0'+second/10), byte('0'+second%10))
	switch {
	case p.format == TimeRFC3339Milli:
		dst = appendFraction(dst, 1e3+nanos/1e6)
	case p.format == TimeRFC3339Nano:
		dst = appendFraction(dst, 1e9+nanos)
	case p.format == TimeAuto && nanos != 0:
		dst = appendFraction(dst, 1e9+nanos)
		for dst[len(dst)-1] == '0' {
			dst = dst[:len(dst)-1]
		}
	}
	return append(dst, 'Z', '"')
}

// appendFraction prints a number whose leading 1, there to keep the zeros after it, becomes the point.
func appendFraction(dst []byte, padded int64) []byte {
	point := len(dst)
	dst = strconv.AppendInt(dst, padded, 10)
	dst[point] = '.'
	return dst
}

func floorDivide(n, by int64) (quotient, remainder int64) {
	quotient, remainder = n/by, n%by
	if remainder < 0 {
		return quotient - 1, remainder + by
	}
	return quotient, remainder
}
