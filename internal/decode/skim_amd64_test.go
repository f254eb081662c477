//go:build !purego

package decode

import "testing"

func TestSkimFindsLeadsInAnyOrder(t *testing.T) {
	const first = `{"s":1,"i":2,"ss":3, "AFieldWhoseNameIsLongerThanOneLead1": 4,"undeclared":5,"b":6}` + "\n"
	const second = `{"s":1,"undeclared":5, "AFieldWhoseNameIsLongerThanOneLead1": 4,"ss":3,"i":2,"b":6}` + "\n"
	var d Decoder
	d.Reset(layoutOf(t), []byte(first))
	d.Next()
	d.scanner.reset([]byte(second))
	text, marks := d.scanner.pointers()
	if !canSkim {
		if end, keys := d.scanRecord(0, nil); end != len(second)-1 || keys.declared() != 5 {
			t.Errorf("without AVX2, the scan ends at %d with %d keys", end, keys.declared())
		}
	} else if _, end, _ := skim(text, marks, nil, &d.keys.recent, &d.keys.start, 0); second[end:] != "}\n" {
		t.Errorf("skim stopped before %s", second[end:])
	}
}
