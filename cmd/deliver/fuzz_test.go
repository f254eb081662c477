package main

import (
	"fmt"
	"testing"
	"time"
)

// A size never wraps, and a whole number of a unit is exact.
func FuzzSizeFlag(f *testing.F) {
	f.Add("1.5 GiB", uint32(512))
	f.Add("16EiB", uint32(0))
	f.Fuzz(func(t *testing.T, text string, count uint32) {
		var size byteSize
		if size.Set(text) == nil && size < 0 {
			t.Fatalf("%q is %d", text, size)
		}
		for unit, bytes := range map[string]byteSize{"": 1, "kB": 1e3, "MiB": 1 << 20, "GB": 1e9} {
			if err := size.Set(fmt.Sprint(count, unit)); err != nil || size != byteSize(count)*bytes {
				t.Fatalf("%d%s is %d, %v", count, unit, size, err)
			}
		}
	})
}

// A time that is accepted is never taken for none, and an age is never in the future.
func FuzzTimeFlag(f *testing.F) {
	for _, seed := range []string{"90m", "-1h", "2026-01-02", "2026-01-02T15:04:05.5+02:00", "0001-01-01"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var m, again moment
		if m.Set(text) != nil {
			return
		}
		_, notAnAge := time.ParseDuration(text)
		if m.IsZero() || notAnAge == nil && m.After(time.Now()) {
			t.Fatalf("%q is %v", text, m.Time)
		}
		if again.Set(m.String()) == nil && again.Unix() != m.Unix() {
			t.Fatalf("%q prints as %s, which is %v", text, m.String(), again.Time)
		}
	})
}
