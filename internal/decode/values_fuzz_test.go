package decode_test

import (
	"encoding/json"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/deliver-logs/deliver/internal/dataset"
	"github.com/deliver-logs/deliver/internal/decode"
)

// valueAs decodes a value in a field of a type. It returns nil if the record is held.
func valueAs(t *testing.T, typ dataset.Type, value string) arrow.Array {
	layout := decode.NewLayout(&dataset.Dataset{Name: "t", Fields: []dataset.Field{{Name: "v", Type: typ}}})
	if _, err := layout.Read("v"); err != nil {
		t.Fatal(err)
	}
	var d decode.Decoder
	// The second record is read by what was learnt from the first, which is another path.
	d.Reset(layout, []byte(`{"v":0}`+"\n"+`{"v":`+value+"}\n"))
	if b := d.Next(); len(b.Sources) == 2 {
		return array.NewSlice(b.Column(0), 1, 2)
	}
	return nil
}

// Longer exponents would take math/big too long.
var number = regexp.MustCompile(`^-?(0|[1-9]\d*)(\.\d+)?([eE][-+]?\d{1,3})?$`)

// nanosOf gives the instant that a number since 1970 stands for, by the unit that its size implies.
func nanosOf(n *big.Rat) *big.Int {
	unit := int64(1e9)
	for limit := int64(1e11); unit > 1 && new(big.Rat).Abs(n).Cmp(big.NewRat(limit, 1)) >= 0; limit *= 1000 {
		unit /= 1000
	}
	nanos := new(big.Rat).Mul(n, big.NewRat(unit, 1))
	return new(big.Int).Quo(nanos.Num(), nanos.Denom())
}

// Numbers, bare or quoted, are converted as exact arithmetic would convert them.
func FuzzNumbers(f *testing.F) {
	for _, seed := range []string{"12345678", "-9223372036854775808", "9007199254740993", "2000e-1", "1779375600.123456789", "99999999999.5", "4.9e-324", "007"} {
		f.Add(seed, false)
		f.Add(seed, true)
	}
	f.Fuzz(func(t *testing.T, text string, inQuotes bool) {
		value := text
		if inQuotes {
			value = `"` + text + `"`
		}
		if strings.Trim(text, "0123456789+-.eE") != "" || text == "" {
			return
		}
		integer, float, instant := valueAs(t, dataset.Int, value), valueAs(t, dataset.Float, value), valueAs(t, dataset.Timestamp, value)
		if !number.MatchString(text) {
			if !json.Valid([]byte(text)) && (integer != nil || float != nil) {
				t.Fatalf("%s passes for a number", value)
			}
			return
		}
		exact, _ := new(big.Rat).SetString(text)
		if fits := exact.IsInt() && exact.Num().IsInt64(); fits != (integer != nil) || fits && integer.(*array.Int64).Value(0) != exact.Num().Int64() {
			t.Fatalf("%s as an int is %v", value, integer)
		}
		if nanos := nanosOf(exact); nanos.IsInt64() != (instant != nil) || instant != nil && int64(instant.(*array.Timestamp).Value(0)) != nanos.Int64() {
			t.Fatalf("%s as a time is %v, not %v", value, instant, nanos)
		}
		nearest, err := strconv.ParseFloat(text, 64)
		loses := err != nil || nearest == 0 && exact.Sign() != 0 ||
			!strings.ContainsAny(text, ".eE") && strconv.FormatFloat(nearest, 'f', -1, 64) != text
		if float == nil && !loses && !strings.ContainsAny(text, "eE") || float != nil && (loses || float.(*array.Float64).Value(0) != nearest) {
			t.Fatalf("%s as a float is %v", value, float)
		}
	})
}

var dateTime = regexp.MustCompile(`^(\d{4}-\d\d-\d\d)[Tt ](\d\d:\d\d:)(\d\d)([.,]\d+)?(?:[Zz]| ?UTC| ?([-+](?:[01]\d|2[0-3]))(?::?([0-5]\d))?)?$`)

// Every spelling of a date and time is read as package time reads its RFC 3339 form, and nothing else is read.
func FuzzTimes(f *testing.F) {
	for _, seed := range []string{"2024-02-29T23:59:60.1234567891+05:30", "1677-09-21 00:12:43,145224192 UTC", "2262-04-11t23:47:16.854775807z", "2100-02-28 00:00:00 -08"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		got, ok := decode.ParseTime([]byte(text))
		parts := dateTime.FindStringSubmatch(text)
		if parts == nil {
			if ok && !json.Valid([]byte(text)) {
				t.Fatalf("%q passes for a time", text)
			}
			return
		}
		second, leap, zone := parts[3], time.Duration(0), "Z"
		if second == "60" {
			second, leap = "59", time.Second
		}
		if parts[5] != "" {
			zone = parts[5] + ":" + (parts[6] + "00")[:2]
		}
		want, err := time.Parse(time.RFC3339, parts[1]+"T"+parts[2]+second+parts[4]+zone)
		want = want.Add(leap)
		if valid := err == nil && time.Unix(0, want.UnixNano()).Equal(want); ok != valid || ok && got != want.UnixNano() {
			t.Fatalf("%q is %d, %t; want %v, %v", text, got, ok, want, err)
		}
	})
}
