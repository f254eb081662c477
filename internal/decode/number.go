package decode

import (
	"bytes"
	"math"
	"strconv"

	"github.com/deliver-logs/deliver/internal/dataset"
)

// A mismatch says why a value does not fit its field. Empty means that it does.
type mismatch string

const (
	wrongType  mismatch = "wrong kind of value"
	outOfRange mismatch = "value out of range"
	inexact    mismatch = "number would be rounded"
)

// convertWord converts a scalar's text, which may have come from inside quotes, to 64 bits.
func convertWord(t dataset.Type, text []byte) (int64, mismatch) {
	switch t {
	case dataset.Int:
		return parseInt(text)
	case dataset.Float:
		f, problem := parseFloat(text)
		return int64(math.Float64bits(f)), problem
	case dataset.Timestamp:
		return parseTime(text)
	}
	switch {
	case string(text) == "false":
		return 0, ""
	case string(text) == "true", bytes.EqualFold(text, []byte("true")):
		return 1, ""
	case bytes.EqualFold(text, []byte("false")):
		return 0, ""
	}
	return 0, wrongType
}

// A decimal is a number in JSON's grammar, taken apart so that no digit is lost.
type decimal struct {
	negative        bool
	whole, fraction []byte
	exponent        int
}

func cutDigits(text []byte) (digits, rest []byte) {
	n := 0
	for n < len(text) && isDigit(text[n]) {
		n++
	}
	return text[:n], text[n:]
}

func parseDecimal(text []byte) (d decimal, ok bool) {
	text, d.negative = bytes.CutPrefix(text, []byte("-"))
	if d.whole, text = cutDigits(text); len(d.whole) == 0 || len(d.whole) > 1 && d.whole[0] == '0' {
		return d, false
	}
	if len(text) > 0 && text[0] == '.' {
		if d.fraction, text = cutDigits(text[1:]); len(d.fraction) == 0 {
			return d, false
		}
	}
	if len(text) > 1 && text[0]|0x20 == 'e' {
		sign := text[1]
		if text = text[1:]; sign == '+' || sign == '-' {
			text = text[1:]
		}
		var digits []byte
		if digits, text = cutDigits(text); len(digits) == 0 {
			return d, false
		}
		for _, c := range digits {
			d.exponent = min(d.exponent*10+int(c-'0'), 1<<27) // far past any record's digits
		}
		if sign == '-' {
			d.exponent = -d.exponent
		}
	}
	return d, len(text) == 0
}

// scaled returns the number times 10^shift, cut toward zero, and whether nothing was cut.
func (d decimal) scaled(shift int) (n int64, exact, fits bool) {
	var magnitude uint64
	const limit = 1 << 63
	places := len(d.whole) + d.exponent + shift // digits before the point
	exact = true
	for _, digits := range [2][]byte{d.whole, d.fraction} {
		for _, c := range digits {
			if places--; places < 0 {
				exact = exact && c == '0'
			} else if magnitude > limit/10 {
				return 0, false, false
			} else {
				magnitude = magnitude*10 + uint64(c-'0')
			}
		}
	}
	for ; places > 0 && magnitude != 0; places-- {
		if magnitude > limit/10 {
			return 0, false, false
		}
		magnitude *= 10
	}
	if d.negative {
		return -int64(magnitude), exact, magnitude <= limit
	}
	return int64(magnitude), exact, magnitude < limit
}

func parseInt(text []byte) (int64, mismatch) {
	d, ok := parseDecimal(text)
	if !ok {
		return 0, wrongType
	}
	n, exact, fits := d.scaled(0)
	switch {
	case !fits:
		return 0, outOfRange
	case !exact:
		return 0, inexact
	}
	return n, ""
}

func parseFloat(text []byte) (float64, mismatch) {
	d, ok := parseDecimal(text)
	if !ok {
		return 0, wrongType
	}
	f, err := strconv.ParseFloat(string(text), 64)
	if err != nil {
		return 0, outOfRange
	}
	if f == 0 {
		if _, exact, _ := d.scaled(0); !exact {
			return 0, outOfRange
		}
	}
	// An integer keeps every digit: it must be what its float prints as.
	if isInteger := d.fraction == nil && d.exponent == 0; isInteger && len(d.whole) > 15 {
		if !bytes.Equal(strconv.AppendFloat(nil, math.Abs(f), 'f', -1, 64), d.whole) {
			return 0, inexact
		}
	}
	return f, ""
}
