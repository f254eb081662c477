package decode

import (
	"bytes"
	"math"
	"time"
)

// ParseTime reads a timestamp in any form that a record may use, without its
// quotes, as nanoseconds since 1970.
func ParseTime(text []byte) (unixNanos int64, ok bool) {
	unixNanos, problem := parseTime(text)
	return unixNanos, problem == ""
}

func parseTime(text []byte) (int64, mismatch) {
	if len(text) >= len("2006-01-02T15:04:05") && text[4] == '-' && text[7] == '-' {
		return parseDateTime(text)
	}
	d, ok := parseDecimal(text)
	if !ok {
		return 0, wrongType
	}
	// The size of the number gives its unit.
	whole, _, fits := d.scaled(0)
	shift := 0
	switch size := uint64(max(whole, -whole)); {
	case !fits:
		return 0, outOfRange
	case size < 1e11:
		shift = 9
	case size < 1e14:
		shift = 6
	case size < 1e17:
		shift = 3
	default:
		return whole, ""
	}
	nanos, _, fits := d.scaled(shift)
	if !fits {
		return 0, outOfRange
	}
	return nanos, ""
}

// twoDigits returns 255 for anything else, which no part of a time can be.
func twoDigits(text []byte) int {
	if tens, ones := text[0]-'0', text[1]-'0'; tens < 10 && ones < 10 {
		return int(tens*10 + ones)
	}
	return 255
}

// The days before each month, and in all, of a year that is not a leap year.
var daysBefore = [13]int{0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365}

func parseDateTime(text []byte) (int64, mismatch) {
	century, year := twoDigits(text), twoDigits(text[2:])
	month, day := twoDigits(text[5:]), twoDigits(text[8:])
	hour, minute, second := twoDigits(text[11:]), twoDigits(text[14:]), twoDigits(text[17:])
	if century > 99 || year > 99 || month < 1 || month > 12 || hour > 23 || minute > 59 || second > 60 ||
		text[10]|0x20 != 't' && text[10] != ' ' || text[13] != ':' || text[16] != ':' {
		return 0, wrongType
	}
	year += 100 * century
	before, through := daysBefore[month-1], daysBefore[month]
	if year%4 == 0 && (year%100 != 0 || year%400 == 0) && month >= 2 {
		if through++; month > 2 {
			before++
		}
	}
	if day < 1 || before+day > through {
		return 0, wrongType
	}

	nanos, rest := int64(0), text[19:]
	if len(rest) > 1 && (rest[0] == '.' || rest[0] == ',') && isDigit(rest[1]) {
		var digits []byte
		digits, rest = cutDigits(rest[1:])
		for i := range 9 {
			if nanos *= 10; i < len(digits) {
				nanos += int64(digits[i] - '0')
			}
		}
	}
	offset, ok := parseZone(rest)
	if !ok {
		return 0, wrongType
	}
	const daysBefore1970 = 719162
	past := year - 1
	days := 365*past + past/4 - past/100 + past/400 + before + day - 1 - daysBefore1970
	seconds := int64(days)*86400 + int64(hour*3600+minute*60+second-offset)
	if seconds <= math.MinInt64/int64(time.Second) || seconds >= math.MaxInt64/int64(time.Second) {
		if t := time.Unix(seconds, nanos); !time.Unix(0, t.UnixNano()).Equal(t) {
			return 0, outOfRange
		}
	}
	return seconds*1e9 + nanos, ""
}

// parseZone reads nothing, Z, UTC, ±hh, ±hhmm or ±hh:mm as seconds east of UTC.
func parseZone(zone []byte) (offset int, ok bool) {
	if len(zone) == 0 || len(zone) == 1 && zone[0]|0x20 == 'z' {
		return 0, true
	}
	if zone = bytes.TrimPrefix(zone, []byte(" ")); string(zone) == "UTC" {
		return 0, true
	}
	if len(zone) < 3 || zone[0] != '+' && zone[0] != '-' {
		return 0, false
	}
	hours, minutes := twoDigits(zone[1:]), 0
	switch {
	case len(zone) == 5, len(zone) == 6 && zone[3] == ':':
		minutes = twoDigits(zone[len(zone)-2:])
	case len(zone) != 3:
		return 0, false
	}
	if offset = hours*3600 + minutes*60; zone[0] == '-' {
		offset = -offset
	}
	return offset, hours <= 23 && minutes <= 59
}
