package upload

import (
	"math/bits"
	"time"
)

const (
	initialLimit = 4
	// Latency has risen when it averages slowRatio times the usual, and is as usual below calmRatio.
	slowRatio = 2
	calmRatio = 1.2
	// slowNoise is added to every latency, so that a few milliseconds more never look like a rise.
	slowNoise = 50 * time.Millisecond
	// firstSamples is how many requests it takes to know what is usual.
	firstSamples = 4
	// probeRarity is how many times longer to stay below a limit that failed than the failure cost.
	probeRarity  = 12
	maxProbeWait = time.Minute
)

// A window decides how many requests a destination may have in flight: from 1 to most.
//
// It grows only while there is demand. It doubles each round trip at first, falls by a quarter on
// overload, and climbs back by one each round trip. It tries the level that failed only now and
// then, and if that level holds it goes back to growing fast.
type window struct {
	limit, most int
	// ceiling is the level that last failed, or 0. It is not tried again before probeAt.
	ceiling int
	probeAt time.Time
	// successes counts since the limit last changed.
	successes int
	// epoch counts decreases. Requests that began in an earlier one met the same overload.
	epoch int

	// usual is the latency by power of two of the request's size, since larger ones take longer.
	usual [65]average
	// slowness is the recent latency, as a multiple of the usual.
	slowness float64
}

type average struct {
	seconds float64
	samples int
}

func newWindow(most int) window {
	most = max(most, 1)
	return window{limit: min(initialLimit, most), most: most, slowness: 1}
}

// A start is the state in which a request began.
type start struct {
	at    time.Time
	epoch int
	// inUse counts the slots, this request's included.
	inUse int
}

// succeeded takes note of an accepted request. demand says whether callers wait for a slot.
func (w *window) succeeded(s start, took time.Duration, size int64, demand bool) {
	if s.epoch != w.epoch {
		return
	}
	if w.latencyRose(s, took, size) {
		w.overloaded(s, took, 0)
		return
	}
	if !demand || w.limit == w.most {
		return
	}
	w.successes++
	switch {
	case w.ceiling == 0:
	case w.successes < w.limit:
		return
	case w.limit+1 == w.ceiling && s.at.Add(took).Before(w.probeAt):
		return
	case w.limit > w.ceiling:
		w.ceiling = 0
	}
	w.limit++
	w.successes = 0
}

// overloaded takes note of a 429, a 5xx, a timeout or a rise in latency.
func (w *window) overloaded(s start, took, retryAfter time.Duration) {
	if s.epoch != w.epoch {
		return
	}
	w.epoch++
	w.ceiling = min(w.limit, s.inUse)
	w.limit = max(w.ceiling*3/4, 1)
	w.successes, w.slowness = 0, min(w.slowness, (1+slowRatio)/2.0)
	cost := max(took+retryAfter, 250*time.Millisecond)
	w.probeAt = s.at.Add(took + min(probeRarity*cost, maxProbeWait))
	if w.ceiling == 1 {
		// What fails on its own is an outage, and says nothing about concurrency.
		w.ceiling = 0
	}
}

func (w *window) latencyRose(s start, took time.Duration, size int64) bool {
	usual, seconds := &w.usual[bits.Len64(uint64(size))], (took + slowNoise).Seconds()
	usual.samples++
	if usual.samples <= firstSamples {
		usual.seconds += (seconds - usual.seconds) / float64(usual.samples)
		return false
	}
	ratio := min(seconds/usual.seconds, 2*slowRatio) // one straggler is no trend
	// Latency that we may be causing must never come to count as usual.
	switch {
	case s.inUse == 1:
		usual.seconds += 0.25 * (seconds - usual.seconds)
	case w.slowness < calmRatio:
		usual.seconds += 0.01 * (seconds - usual.seconds)
	}
	w.slowness += 0.15 * (ratio - w.slowness)
	return w.slowness > slowRatio
}
