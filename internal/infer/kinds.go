package infer

import (
	"math"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/tidwall/gjson"

	"github.com/deliver-logs/deliver/internal/dataset"
	"github.com/deliver-logs/deliver/internal/decode"
)

// kinds is the set of kinds of value that a key has had. Null is no kind.
type kinds uint32

const (
	text      kinds = 1 << iota
	emptyText       // only a string field keeps it
	timeText
	boolean
	smallInt // exact as a float too
	largeInt
	float
	object
	opaque // kept only as JSON: a number that fits no type, or an array or null inside an array
	array
	// The number kinds again, for values that could be times.
	smallIntTime
	largeIntTime
	floatTime
	opaqueTime

	// The kinds of an array's elements are kept in the upper half.
	elementShift = 16

	anyText = text | emptyText | timeText
	anyInt  = smallInt | largeInt | smallIntTime | largeIntTime
	anyReal = smallInt | float | smallIntTime | floatTime
	anyTime = timeText | smallIntTime | largeIntTime | floatTime | opaqueTime
)

func (k kinds) within(set kinds) bool { return k != 0 && k&^set == 0 }

// fieldType returns the most specific type that changes none of the values.
func (k kinds) fieldType() dataset.Type {
	const elements = ^kinds(1<<elementShift - 1)
	if k.within(anyTime) {
		return dataset.Timestamp
	}
	for _, candidate := range candidates {
		if k.within(candidate.takes) {
			return candidate.one
		}
		if k.within(array|elements) && (k >> elementShift).within(candidate.takes) {
			return candidate.many
		}
	}
	return dataset.Object
}

var candidates = []struct {
	takes     kinds
	one, many dataset.Type
}{
	{anyText, dataset.String, dataset.StringArray},
	{boolean, dataset.Bool, dataset.BoolArray},
	{anyInt, dataset.Int, dataset.IntArray},
	{anyReal, dataset.Float, dataset.FloatArray},
	{object, dataset.Object, dataset.ObjectArray},
}

func kindOf(value gjson.Result, timeLike bool) kinds {
	switch value.Type {
	case gjson.Null:
		return 0
	case gjson.True, gjson.False:
		return boolean
	case gjson.String:
		return kindOfText(value.Str, timeLike)
	case gjson.Number:
		return kindOfNumber(value.Raw, timeLike && isPlausibleEpoch(value.Raw))
	case gjson.JSON:
	}
	if value.IsObject() {
		return object
	}
	var items kinds
	value.ForEach(func(_, item gjson.Result) bool {
		if item.Type == gjson.Null || item.IsArray() {
			items |= opaque
		} else {
			items |= kindOf(item, false)
		}
		return true
	})
	return array | items<<elementShift
}

func kindOfText(s string, timeLike bool) kinds {
	if s == "" {
		return emptyText
	}
	if !strings.Contains(s, ":") { // any quoted number parses as a time
		if timeLike && isPlausibleEpoch(s) {
			return timeText
		}
		return text
	}
	if _, ok := decode.ParseTime([]byte(s)); ok && fractionDigits(s) <= 9 {
		return timeText
	}
	return text
}

// fractionDigits counts the digits after the decimal mark, without trailing zeros.
func fractionDigits(s string) int {
	mark := strings.IndexAny(s, ".,")
	if mark < 0 {
		return 0
	}
	fraction := s[mark+1:]
	fraction = fraction[:len(fraction)-len(strings.TrimLeft(fraction, "0123456789"))]
	return len(strings.TrimRight(fraction, "0"))
}

func kindOfNumber(raw string, isTime bool) kinds {
	plain, asTime := opaque, opaqueTime
	if n, err := strconv.ParseInt(raw, 10, 64); err == nil && raw != "-0" {
		const exactLimit = 1 << 53
		if plain, asTime = largeInt, largeIntTime; -exactLimit <= n && n <= exactLimit {
			plain, asTime = smallInt, smallIntTime
		}
	} else if strings.ContainsAny(raw, ".eE") && isFloat64(raw) {
		plain, asTime = float, floatTime
	}
	if isTime {
		return asTime
	}
	return plain
}

// isFloat64 reports whether raw is how some float64 prints, at its shortest or with up to 17 digits.
func isFloat64(raw string) bool {
	f, err := strconv.ParseFloat(raw, 64)
	if err != nil {
		return false
	}
	digits := significantDigits(raw)
	if digits == significantDigits(strconv.FormatFloat(f, 'e', -1, 64)) {
		return true
	}
	// A whole number must come back with the very same digits.
	const mostDigits = 17
	return f != math.Trunc(f) && len(digits) <= mostDigits && digits == significantDigits(strconv.FormatFloat(f, 'e', len(digits)-1, 64))
}

func significantDigits(number string) string {
	if e := strings.IndexAny(number, "eE"); e >= 0 {
		number = number[:e]
	}
	return strings.Trim(strings.Replace(number, ".", "", 1), "-0")
}

var (
	earliest = time.Date(2000, time.January, 1, 0, 0, 0, 0, time.UTC).UnixNano()
	latest   = time.Date(2100, time.January, 1, 0, 0, 0, 0, time.UTC).UnixNano()
)

// isPlausibleEpoch reports whether a number is a time in this century, no finer than a nanosecond.
func isPlausibleEpoch(number string) bool {
	nanos, ok := decode.ParseTime([]byte(number))
	whole, _, _ := strings.Cut(number, ".")
	return ok && earliest <= nanos && nanos < latest && !strings.ContainsAny(number, "eE") &&
		len(whole)+fractionDigits(number) <= len(strconv.FormatInt(nanos, 10))
}

// Compiled on first use, since every command pays for package initialisation.
var timeNames = sync.OnceValues(func() (is, isNot *regexp.Regexp) {
	const unit = `([_.-]?(unix|epoch|utc))?([_.-]?(s|sec|secs|seconds|ms|msec|millis|us|usec|micros|ns|nano|nanos))?$`
	return regexp.MustCompile(`(?i:timestamp|datetime|epoch|(^|[^a-z])(time|ts|date|at|when|created|updated|modified|expires))(?i:` + unit + `)|[a-z](Time|Ts|TS|Date|At)(?i:` + unit + `)`),
		regexp.MustCompile(`(?i)duration|elapsed|latency|cpu|wall|total|(^|[^a-z])(up|run|wait|response|request|processing)_?time`)
})

// isTimeLike reports whether a key's name suggests an instant, rather than a length of time or an id.
func isTimeLike(name string) bool {
	is, isNot := timeNames()
	return is.MatchString(name) && !isNot.MatchString(name)
}
