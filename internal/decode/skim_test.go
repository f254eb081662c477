package decode

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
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
