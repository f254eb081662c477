package decode

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/deliver-logs/deliver/internal/dataset"
)

func parse(t *testing.T, text string) (value any) {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	if err := decoder.Decode(&value); err != nil || !utf8.ValidString(text) {
		t.Fatalf("%q is not JSON in UTF-8: %v", text, err)
	}
	return value
}

// standardRecord reads a line with encoding/json alone.
func standardRecord(line []byte) (declared, undeclared map[string]any) {
	decoder := json.NewDecoder(bytes.NewReader(line))
	decoder.UseNumber()
	if open, _ := decoder.Token(); !json.Valid(line) || open != json.Delim('{') {
		return nil, nil
	}
	declared, undeclared = map[string]any{}, map[string]any{}
	for decoder.More() {
		key, _ := decoder.Token()
		var value any
		_ = decoder.Decode(&value) // the line is valid
		if field, ok := testDataset.Field(key.(string)); ok {
			declared[field.Name] = value
		} else {
			undeclared[key.(string)] = value
		}
	}
	return declared, undeclared
}

// checkAgainstStandard compares every line's fate, and its strings and JSON, with encoding/json's.
func checkAgainstStandard(t *testing.T, d *Decoder, layout *Layout, lines []byte) (accepted int) {
	d.Reset(layout, lines)
	for b := d.Next(); b != nil; b = d.Next() {
		if len(b.Sources)+len(b.Rejected) != b.Records {
			t.Fatalf("%d rows and %d rejected of %d records", len(b.Sources), len(b.Rejected), b.Records)
		}
		for _, r := range b.Rejected {
			declared, _ := standardRecord(b.Record(r.Record))
			if wholeRecord := r.Field == ""; wholeRecord != (len(declared) == 0) && r.Reason != reasonTooDeep {
				t.Fatalf("%q was rejected: %v", b.Record(r.Record), r)
			}
		}
		for row, record := range b.Sources {
			line := b.Record(int(record))
			declared, undeclared := standardRecord(line)
			if len(declared) == 0 {
				t.Fatalf("%q was accepted", line)
			}
			if got := parse(t, "{"+strings.TrimPrefix(string(b.Undeclared(row)), ",")+"}"); !reflect.DeepEqual(got, undeclared) {
				t.Fatalf("%q: undeclared keys are %v", line, got)
			}
			for i, field := range layout.fields {
				want, has := declared[field.Name]
				if b.Has(row, i) != has {
					t.Fatalf("%q: Has(%s) is not %t", line, field.Name, has)
				}
				column, isText := b.Column(i).(*array.String)
				var got any
				switch {
				case !isText, want == "" && field.Type == dataset.Object:
					continue
				case column.IsNull(row):
				case field.Type == dataset.Object:
					got = parse(t, column.Value(row))
				default:
					got, want = column.Value(row), fmt.Sprint(want)
				}
				if !reflect.DeepEqual(got, want) {
					t.Fatalf("%q: %s is %v, want %v", line, field.Name, got, want)
				}
			}
		}
		accepted += len(b.Sources)
	}
	return accepted
}

func wholeLayout(t testing.TB) *Layout {
	var names []string
	for _, field := range testDataset.Fields {
		names = append(names, field.Name)
	}
	layout := layoutOf(t, names...)
	layout.CarryUndeclared(nil)
	return layout
}

type jsonMaker struct{ *rand.Rand }

func (m jsonMaker) pick(choices ...string) string { return choices[m.IntN(len(choices))] }
func (m jsonMaker) space() string                 { return m.pick("", "", "", "", "", "", " ", "\t\r ") }

func (m jsonMaker) text() string {
	var text string
	for range m.IntN(4) {
		text += m.pick("a", strings.Repeat("x", m.IntN(130)), `\"`, `\\`, `\n`, `\u00e9`, `\ud83d\ude00`, `\udc00`, "é", "\xff", "}", ",", " ", "[1]")
	}
	return `"` + text + `"`
}

func (m jsonMaker) list(open, closer string, item func() string) string {
	items := make([]string, m.IntN(5))
	for i := range items {
		items[i] = m.space() + item() + m.space()
	}
	return open + strings.Join(items, ",") + m.space() + closer
}

func (m jsonMaker) value(depth int) string {
	switch n := m.IntN(8); {
	case n == 0 && depth > 0:
		return m.object(depth - 1)
	case n == 1 && depth > 0:
		return m.list("[", "]", func() string { return m.value(depth - 1) })
	case n < 5:
		return m.text()
	}
	return m.pick("0", "-0", "7", "12345678", "123456789", "-12345678901234567890123", "1.5", "0.0e+1", "2E-3", "true", "false", "null")
}

func (m jsonMaker) object(depth int) string {
	return m.list("{", "}", func() string {
		key := m.pick(`"s"`, `"S"`, `"o"`, `"o"`, `"\u006f"`, `"ss"`, `"os"`, `"x"`, `"\u0078"`, m.text(),
			`"AFieldWhoseNameIsLongerThanOneLead1"`, `"AFieldWhoseNameIsLongerThanOneLead2"`)
		return key + m.space() + ":" + m.space() + m.value(depth)
	})
}

// damaged changes, adds or removes one byte.
func (m jsonMaker) damaged(line string) string {
	i := m.IntN(len(line))
	return line[:i] + m.pick("", `"`, `\`, ",", ":", "{", "}", "[", "]", "0", "-", ".", "e", " ", "\x00", "\t", "u") + line[i+m.IntN(2):]
}

func TestAgreesWithEncodingJSON(t *testing.T) {
	m := jsonMaker{rand.New(rand.NewPCG(3, 4))}
	var lines []byte
	for range 20_000 {
		// The damaged twin follows its original, when the predictions fit it best.
		line := m.space() + m.object(3) + m.space()
		lines = fmt.Appendf(lines, "%s\n%s\n", line, m.damaged(line))
	}
	if accepted := checkAgainstStandard(t, new(Decoder), wholeLayout(t), lines); accepted < 10_000 {
		t.Errorf("only %d records were accepted", accepted)
	}
}

func FuzzDecode(f *testing.F) {
	m := jsonMaker{rand.New(rand.NewPCG(5, 6))}
	for range 20 {
		f.Add([]byte(m.object(2) + "\n" + m.object(2) + "\n"))
	}
	f.Add([]byte(`{"i":"1e2","f":1.5,"b":"true","t":"2026-05-21T15:00:00.5+01:00","is":"[1, 2]"}`))
	f.Add(bytes.Repeat([]byte(`{"s":"lines with the same keys, for the vector code","i":1234,"x":null,"f":-1.5,"b":true,"ss":["a","b"],"o":{"k":[1]}}`+"\n"), 4))
	d, layout := new(Decoder), wholeLayout(f)
	f.Fuzz(func(t *testing.T, lines []byte) { checkAgainstStandard(t, d, layout, lines) })
}

func TestTimesAgreeWithPackageTime(t *testing.T) {
	random := rand.New(rand.NewPCG(7, 8))
	for range 20_000 {
		want := int64(random.Uint64())
		text := time.Unix(0, want).In(time.FixedZone("", 60*(random.IntN(2879)-1439))).Format(time.RFC3339Nano)
		if got, ok := ParseTime([]byte(text)); !ok || got != want {
			t.Fatalf("%s: got %d, %t; want %d", text, got, ok, want)
		}
	}
}
