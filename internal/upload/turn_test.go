package upload

import (
	"testing"

	"github.com/deliver-logs/deliver/internal/destination"
)

func TestOnlyACrowdedRequestIsRepeatedInPlace(t *testing.T) {
	for name, c := range map[string]struct {
		class               destination.Class
		refusals, requests  int
		crowded, getThrough bool
	}{
		"throttled in a crowd": {destination.Throttled, 1, 2, true, true},
		"throttled alone":      {destination.Throttled, 1, 1, false, false},
		"a wrong key":          {destination.Setup, 1, 1, true, false},
	} {
		requests := 0
		var other *Slot
		dest := newFake(func(destination.Batch) *destination.Error {
			if requests++; other != nil {
				other.Release()
			}
			if requests <= c.refusals {
				return &destination.Error{Class: c.class}
			}
			return nil
		})
		u := New(Config{})
		if c.crowded {
			other = must(u.Acquire(t.Context(), dest, 2))
		}
		_, err := send(u, dest, numberedPart(10, 10), &Progress{})
		if inUse := u.limiterFor(dest.info).state().inUse; (err == nil) != c.getThrough || requests != c.requests || inUse != 0 {
			t.Errorf("%s: got %v after %d requests, with %d slots still in use", name, err, requests, inUse)
		}
	}
}
