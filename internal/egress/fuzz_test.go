package egress

import (
	"strconv"
	"testing"
	"time"
)

func FuzzRetryAfter(f *testing.F) {
	for _, seed := range []string{"120", "1e400", "NaN", "-1", "Fri, 31 Dec 9999 23:59:59 GMT"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, value string) {
		wait := retryAfter(value, time.Unix(1e9, 0))
		seconds, err := strconv.ParseUint(value, 10, 32)
		if wait < 0 || wait > maxRetryAfter || err == nil && wait != min(time.Duration(seconds)*time.Second, maxRetryAfter) {
			t.Fatalf("%q asks for %v", value, wait)
		}
	})
}
