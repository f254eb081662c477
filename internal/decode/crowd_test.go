package decode

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func TestCrowdedRecordsFollowTheRulesForKeys(t *testing.T) {
	var distinct strings.Builder
	for i := range 50_000 {
		fmt.Fprintf(&distinct, `,"k%d":%d`, i, i)
	}
	crowds := map[string]struct{ in, kept string }{
		"distinct keys": {distinct.String(), distinct.String()},
		"one key":       {strings.Repeat(`,"k":0`, 3*maxMembers) + `,"k":1`, `,"k":1`},
	}
	for name, crowd := range crowds {
		layout := layoutOf(t, "i")
		layout.CarryUndeclared([]string{"hidden"})
		record := ` { "x":1,"i":1,"y":[ 1 ]` + crowd.in + `, "\u0078" : 2,"S":"unread","h\u0069dden":1,"I":7 }`
		got := fates(layout, record+"\n"+`{"i":8,"x":3}`)
		if want := []string{`7,"y":[1]` + crowd.kept + `,"x":2`, `8,"x":3`}; !slices.Equal(got, want) {
			t.Errorf("%s: got %.80q", name, got)
		}

		var d Decoder
		d.Reset(layout, []byte(record))
		d.Next()
		if cap(d.members) > 2*maxMembers || len(d.keys.undeclared) > maxKeyCacheBytes/leadOverhead {
			t.Errorf("%s: the decoder kept %d members and %d keys", name, cap(d.members), len(d.keys.undeclared))
		}
	}
}
