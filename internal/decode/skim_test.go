package decode

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/array"
)

// plainValue is mostly of the kinds that skim passes.
func (m jsonMaker) plainValue(depth int) string {
	items := make([]string, m.IntN(4))
	switch n := m.IntN(12); {
	case n == 0 && depth > 0:
		for i := range items {
			items[i] = `"k":` + m.plainValue(depth-1)
		}
		return "{" + strings.Join(items, ",") + "}"
	case n == 1 && depth > 0:
		for i := range items {
			items[i] = m.plainValue(depth - 1)
		}
		return "[" + strings.Join(items, ",") + "]"
	case n == 2:
		nesting := []int{1, 62, 63, 64, 65, 255, 256}[m.IntN(7)]
		return strings.Repeat("[", nesting) + strings.Repeat("]", nesting)
	case n < 5:
		return m.value(1)
	case n < 9:
		return `"` + strings.Repeat("x", m.IntN(130)) + `"`
	}
	return m.pick("-", "") + "1234567890123456789"[:1+m.IntN(19)] + m.pick("", "", ".0", ".123456789")
}

// orderly returns records whose keys are nearly always the same, each followed by a damaged twin.
func (m jsonMaker) orderly(count int) (lines []byte) {
	keys := []string{"o", "x", strings.Repeat("k", 28), strings.Repeat("k", 29), strings.Repeat("k", 60), strings.Repeat("k", 61), "os", "O"}
	for range count {
		var members []string
		for _, key := range keys {
			if m.IntN(20) > 0 {
				members = append(members, `"`+key+`":`+m.plainValue(2))
			}
		}
		if m.IntN(10) == 0 {
			m.Shuffle(len(members), func(i, j int) { members[i], members[j] = members[j], members[i] })
		}
		line := "{" + strings.Join(members, ",") + "}"
		lines = fmt.Appendf(lines, "%s\n%s\n", line, m.damaged(line))
	}
	return lines
}

func TestSkimmingChangesNothing(t *testing.T) {
	lines := jsonMaker{rand.New(rand.NewPCG(9, 10))}.orderly(4000)
	checkAgainstStandard(t, new(Decoder), wholeLayout(t), lines)

	defer func(can bool) { canSkim = can }(canSkim)
	var decoders [2]Decoder
	var batches [2]*Batch
	layout, ways := layoutOf(t, "o", "os"), [2]bool{canSkim, false}
	for i := range decoders {
		canSkim = ways[i]
		decoders[i].Reset(layout, lines)
		batches[i] = decoders[i].Next()
	}
	got, want := batches[0], batches[1]
	if len(want.Sources) < 2000 || len(want.Rejected) < 2000 {
		t.Fatalf("%d rows and %d rejected", len(want.Sources), len(want.Rejected))
	}
	if !slices.Equal(got.Rejected, want.Rejected) || !slices.Equal(got.d.spans, want.d.spans) || got.UndeclaredKeys != want.UndeclaredKeys {
		t.Error("skimming and scanning disagree")
	}
}

func TestIntegersOfEveryLength(t *testing.T) {
	var lines, want string
	for size := 1; size <= 19; size++ {
		for _, n := range []string{"9123456789012345678"[:size], "1000000000000000000"[:size], "-" + "9090909090909090909"[:size]} {
			lines, want = lines+`{"i":`+n+"}\n", want+" "+n
		}
	}
	var d Decoder
	d.Reset(layoutOf(t, "i"), []byte(lines))
	if got := d.Next().Column(0).String(); got != "["+want[1:]+"]" {
		t.Errorf("got %s", got)
	}
}

func TestExcerptsAreWhatConvertingWouldPrint(t *testing.T) {
	for _, c := range []struct {
		field, usual, odd string
		staysAnExcerpt    bool
	}{
		{"s", `"a"`, `""`, true},
		{"s", `"a"`, `null`, true},
		{"s", `"a"`, `"\u0061"`, false},
		{"s", `"a"`, `1`, false},
		{"i", `7`, `-12345678901234567`, true},
		{"i", `7`, `-0`, false},
		{"i", `7`, `7.0`, false},
		{"i", `7`, `9223372036854775807`, false},
		{"b", `true`, `false`, true},
		{"b", `true`, `"true"`, false},
		{"o", `{"a":[1.0]}`, `[]`, true},
		{"o", `{}`, `{ }`, false},
		{"o", `{}`, `""`, false},
	} {
		// The key first appears, and the odd value comes, in later windows.
		record := func(value string) string { return fmt.Sprintf(`{"t":"%0999d",%q:%s}`+"\n", 0, c.field, value) }
		lines := strings.Repeat(`{"t":"`+strings.Repeat("0", 999)+`"}`+"\n", 50) + strings.Repeat(record(c.usual), 50) + record(c.odd)
		var copying, reading Decoder
		layout := NewLayout(testDataset)
		if _, err := layout.Copy(c.field); err != nil {
			t.Fatal(err)
		}
		copying.Reset(layout, []byte(lines))
		reading.Reset(layoutOf(t, c.field), []byte(lines))
		got, want := copying.Next(), reading.Next().Column(0)
		text, bounds, valid, ok := got.Excerpts(0)
		if ok != c.staysAnExcerpt {
			t.Errorf("%s in %s: an excerpt is %t", c.odd, c.field, ok)
		}
		// A query may print the field in two styles, and converting it must leave the excerpts as they are.
		if !array.Equal(got.Column(0), want) {
			t.Errorf("%s in %s: got %v, want %v", c.odd, c.field, got.Column(0), want)
		}
		for row := 0; ok && row < want.Len(); row++ {
			excerpt, isNull := string(text[bounds[2*row]:bounds[2*row+1]]), valid[row/8]>>(row%8)&1 == 0
			if isNull != want.IsNull(row) || !isNull && strings.Trim(excerpt, `"`) != want.ValueStr(row) {
				t.Errorf("%s in %s: row %d is %s, and not %s", c.odd, c.field, row, excerpt, want.ValueStr(row))
			}
		}
	}
}
