package decode

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/deliver-logs/deliver/internal/dataset"
	"github.com/deliver-logs/deliver/internal/records"
)

var testDataset = &dataset.Dataset{Name: "t", Fields: []dataset.Field{
	{Name: "s", Type: dataset.String},
	{Name: "i", Type: dataset.Int},
	{Name: "f", Type: dataset.Float},
	{Name: "b", Type: dataset.Bool},
	{Name: "t", Type: dataset.Timestamp},
	{Name: "o", Type: dataset.Object},
	{Name: "ss", Type: dataset.StringArray},
	{Name: "is", Type: dataset.IntArray},
	{Name: "os", Type: dataset.ObjectArray},
	{Name: "AFieldWhoseNameIsLongerThanOneLead1", Type: dataset.Object},
	{Name: "AFieldWhoseNameIsLongerThanOneLead2", Type: dataset.Object},
}}

func layoutOf(t testing.TB, names ...string) *Layout {
	layout := NewLayout(testDataset)
	for _, name := range names {
		if _, err := layout.Read(name); err != nil {
			t.Fatal(err)
		}
	}
	return layout
}

// fates gives, for each line, its first column and undeclared members, or why it was rejected.
func fates(layout *Layout, lines string) (fates []string) {
	var d Decoder
	d.Reset(layout, []byte(lines))
	for b := d.Next(); b != nil; b = d.Next() {
		batch := make([]string, b.Records)
		column := b.Column(0)
		for row, record := range b.Sources {
			batch[record] = column.ValueStr(row)
			if layout.carriesUndeclared {
				batch[record] += string(b.Undeclared(row))
			}
		}
		for _, r := range b.Rejected {
			batch[r.Record] += "held: " + r.Reason
		}
		fates = append(fates, batch...)
	}
	return fates
}

func TestConversions(t *testing.T) {
	const none = "(null)"
	held := func(problem mismatch, kind string) string { return fmt.Sprintf("held: %s for type %s", problem, kind) }
	for field, cases := range map[string][][2]string{
		"s": {
			{`"a"`, "a"}, {`""`, ""}, {`null`, none}, {`12.50`, "12.50"}, {`-1e400`, "-1e400"},
			{`"\u00e9\ud83d\ude00\n\/"`, "é😀\n/"}, {"\"a\xffb\"", "a\ufffdb"}, {`"\ud800x"`, "\ufffdx"},
			{`true`, held(wrongType, "string")}, {`{}`, held(wrongType, "string")}, {`["a"]`, held(wrongType, "string")},
		},
		"i": {
			{`200`, "200"}, {`"200"`, "200"}, {`200.0`, "200"}, {`"2e2"`, "200"}, {`2000e-1`, "200"}, {`"\u00320"`, "20"},
			{`-0`, "0"}, {`0e999999999999`, "0"}, {`""`, none},
			{`9223372036854775807`, "9223372036854775807"}, {`-9223372036854775808`, "-9223372036854775808"},
			{`9007199254740993.0`, "9007199254740993"},
			{`9223372036854775808`, held(outOfRange, "int")}, {`-9223372036854775809`, held(outOfRange, "int")},
			{`18446744073709551617`, held(outOfRange, "int")}, {`1e999999999999`, held(outOfRange, "int")},
			{`1.5`, held(inexact, "int")}, {`1e-400`, held(inexact, "int")},
			{`"007"`, held(wrongType, "int")}, {`"1 "`, held(wrongType, "int")}, {`"1e"`, held(wrongType, "int")}, {`true`, held(wrongType, "int")},
		},
		"f": {
			{`0.1`, "0.1"}, {`"1.5"`, "1.5"}, {`3`, "3"}, {`123456789012345680000`, "1.2345678901234568e+20"},
			{`9007199254740993`, held(inexact, "float")}, {`1e999`, held(outOfRange, "float")}, {`1e-999`, held(outOfRange, "float")},
			{`"NaN"`, held(wrongType, "float")}, {`"0x10"`, held(wrongType, "float")},
		},
		"b": {{`true`, "true"}, {`"false"`, "false"}, {`"True"`, "true"}, {`""`, none}, {`1`, held(wrongType, "bool")}},
		"o": {
			{`{ "a" : [ 1 , 18446744073709551617, "x y" ] }`, `{"a":[1,18446744073709551617,"x y"]}`},
			{`"text"`, `"text"`}, {`""`, none}, {"[\"\xff\"]", "[\"\ufffd\"]"},
		},
		"ss": {
			{`["a", 1,null ]`, `["a","1",null]`}, {`[ ]`, `[]`}, {`"a"`, `["a"]`}, {`"[\"a\",\n\"b\"]"`, `["a","b"]`},
			{`"[a]"`, `["[a]"]`}, {`"{}"`, `["{}"]`}, {`""`, none}, {`[["a"]]`, held(wrongType, "array<string>")},
		},
		"is": {{`[1,"2",3.0,""]`, `[1,2,3,null]`}, {`7`, `[7]`}, {`"[7]"`, `[7]`}, {`[1.5]`, held(inexact, "array<int>")}},
		"os": {{`[{"a": 1}]`, `["{\"a\":1}"]`}, {`{}`, `["{}"]`}, {`"{}"`, `["{}"]`}},
	} {
		var lines string
		for _, c := range cases {
			lines += fmt.Sprintf("{%q:%s}\n", field, c[0])
		}
		for i, got := range fates(layoutOf(t, field), lines) {
			if got != cases[i][1] {
				t.Errorf("%s = %s: got %s, want %s", field, cases[i][0], got, cases[i][1])
			}
		}
	}
}

func TestTimestamps(t *testing.T) {
	const second = 1779375600_000_000_000
	for text, want := range map[string]int64{
		"2026-05-21T15:00:00Z": second, "2026-05-21 15:00:00": second, "2026-05-21t15:00:00z": second,
		"2026-05-22T00:30:00+09:30": second, "2026-05-21T09:00:00-0600": second, "2026-05-21 17:00:00 +02": second,
		"2026-05-21T15:00:00.5Z": second + 5e8, "2026-05-21T15:00:00.1234567891Z": second + 123456789,
		"2026-05-21T14:59:60Z": second, "2024-02-29T00:00:00Z": 1709164800e9, "2000-03-01T00:00:00Z": 951868800e9,
		"1969-12-31T23:59:59.5Z": -5e8, "2262-04-11T23:47:16.854775807Z": 1<<63 - 1,
		"1779375600": second, "1779375600000": second, "1779375600000000": second, "1779375600000000000": second,
		"1779375600.000000001": second + 1, "1779375600000.5": second + 5e5, "1.7793756e9": second,
		"0": 0, "-1.5": -15e8, "100000000000": 1e17, "100000000000000": 1e17, "100000000000000000": 1e17,
	} {
		if got, ok := ParseTime([]byte(text)); !ok || got != want {
			t.Errorf("%s: got %d, %t; want %d", text, got, ok, want)
		}
	}
	for _, text := range []string{
		"", "2026-05-21", "2026-02-29T00:00:00Z", "2100-02-29T00:00:00Z", "2026-04-31T00:00:00Z", "2026-13-01T00:00:00Z",
		"2026-05-21T24:00:00Z", "2026-05-21T15:00:00.Z", "2026-05-21T15:00:00+25:00", "2026-05-21T15:00:00 CET",
		"0001-01-01T00:00:00Z", "2262-04-11T23:47:16.854775808Z", "99999999999", "1e30",
	} {
		if got, ok := ParseTime([]byte(text)); ok {
			t.Errorf("%q was read as %d", text, got)
		}
	}
}

func TestKeys(t *testing.T) {
	layout := layoutOf(t, "i")
	layout.CarryUndeclared([]string{"hidden"})
	cases := [][2]string{
		{`{"I":1}`, "1"},
		{`{"\u0069":2}`, "2"},
		{`{"i":"bad","I":3}`, "3"},
		{`{"i":4,"i":null}`, "(null)"},
		{`{"i":"bad","x":0}`, "held: wrong kind of value for type int"},
		{`{"x":1,"i":5,"y":{ },"\u0078":2,"hidden":1}`, `5,"y":{},"x":2`},
		{`{"i":6,"s":{"an unread field":"may be anything"}}`, "6"},
		{`{"x":1}`, "held: " + reasonNoDeclared},
		{`{}`, "held: " + reasonNoDeclared},
		{`[{"i":1}]`, "held: " + reasonMalformed},
	}
	var lines, want []string
	for _, c := range cases {
		lines, want = append(lines, c[0]), append(want, c[1])
	}
	if got := fates(layout, strings.Join(lines, "\n")); !slices.Equal(got, want) {
		t.Errorf("got %q\nwant %q", got, want)
	}
}

func TestLimits(t *testing.T) {
	nested := func(depth int) string {
		return `{"i":1,"o":` + strings.Repeat("[", depth-1) + strings.Repeat("]", depth-1) + "}\n"
	}
	sized := func(size int) string { return `{"i":2,"s":"` + strings.Repeat("x", size-14) + "\"}\n" }
	var manyKeys strings.Builder
	for i := range 100_000 {
		fmt.Fprintf(&manyKeys, `"k%d":0,`, i)
	}
	got := fates(layoutOf(t, "i"), nested(256)+nested(257)+nested(1e6)+
		sized(records.MaxSize)+sized(records.MaxSize+1)+"{"+manyKeys.String()+"\"i\":3}\n"+nested(2))
	want := []string{"1", "held: " + reasonTooDeep, "held: " + reasonTooDeep, "2", "held: " + ReasonTooLarge, "3", "1"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q\nwant %q", got, want)
	}
}

func TestManyShortRecordsSpanBatches(t *testing.T) {
	var lines strings.Builder
	var want []string
	for i := range 3 * maxRecords {
		fmt.Fprintf(&lines, "{\"i\":%d}\n", i)
		want = append(want, fmt.Sprint(i))
	}
	if !slices.Equal(fates(layoutOf(t, "i"), lines.String()), want) {
		t.Error("the records did not come out once each, in order")
	}
}

func TestInvalidUTF8IsCounted(t *testing.T) {
	var d Decoder
	d.Reset(layoutOf(t, "s", "ss", "o"), []byte("{\"s\":\"\xff\xfe\",\"ss\":[\"\\udc00\"],\"o\":{\"\xc3\":\"é\"}}\n"))
	if got := d.Next().InvalidUTF8; got != 4 {
		t.Errorf("counted %d, want 4", got)
	}
}

func TestADecoderKeepsNoKeysFromAnotherLayout(t *testing.T) {
	carrying := func(shadowed ...string) *Layout {
		layout := layoutOf(t, "s")
		layout.CarryUndeclared(shadowed)
		return layout
	}
	var d Decoder
	for _, c := range []struct {
		layout *Layout
		want   string
	}{
		{layoutOf(t, "i", "s"), "1"}, {layoutOf(t, "s", "i"), "a"}, {layoutOf(t, "s"), "a"},
		{carrying(), `a,"x":2`}, {carrying(), `a,"x":2`}, {carrying("x"), "a"}, {carrying(), `a,"x":2`},
	} {
		d.Reset(c.layout, []byte(`{"s":"a","i":1,"x":2}`))
		batch := d.Next()
		got := batch.Column(0).ValueStr(0)
		if c.layout.carriesUndeclared {
			got += string(batch.Undeclared(0))
		}
		if got != c.want {
			t.Errorf("got %s, want %s", got, c.want)
		}
	}
}
