package upload

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/deliver-logs/deliver/internal/destination"
)

// These tests run on synctest's clock, so their minutes take no real time.

const roundTrip = 200 * time.Millisecond

// A simulation is a destination whose behaviour a test changes while jobs send to it.
type simulation struct {
	uploader *Uploader
	dest     *fake
	ctx      context.Context

	mu             sync.Mutex
	behave         behaviour
	inFlight, peak int
	accepted       map[string]int // by part key
}

// A behaviour gives a request's latency and result from the number in flight, itself included.
type behaviour func(inFlight int, size int64) (time.Duration, *destination.Error)

func healthy(int, int64) (time.Duration, *destination.Error) { return roundTrip, nil }

func failsAbove(most int, failure destination.Error) behaviour {
	return func(inFlight int, _ int64) (time.Duration, *destination.Error) {
		if inFlight > most {
			return roundTrip / 20, &failure
		}
		return roundTrip, nil
	}
}

func simulate(t *testing.T, test func(*testing.T, *simulation)) {
	synctest.Test(t, func(t *testing.T) {
		s := &simulation{uploader: New(Config{}), ctx: t.Context(), behave: healthy, accepted: map[string]int{}}
		s.dest = newFake(s.serve)
		t.Cleanup(func() { time.Sleep(time.Hour) }) // for the workers to end
		test(t, s)
	})
}

func (s *simulation) serve(b destination.Batch) *destination.Error {
	s.mu.Lock()
	defer s.mu.Unlock()
	latency, failure := s.behave(s.inFlight+1, b.Size())
	load := 0
	if failure == nil {
		load = 1
	}
	s.inFlight += load
	s.peak = max(s.peak, s.inFlight)
	s.mu.Unlock()
	time.Sleep(latency)
	s.mu.Lock()
	s.inFlight -= load
	s.accepted[b.Key] += load
	return failure
}

// backlog starts a job that always has this many parts to send.
func (s *simulation) backlog(job int64, key string, parts, rows int) {
	part := numberedPart(rows, rows)
	part.Key = key
	for range parts {
		go func() {
			var backoff Backoff
			for {
				slot, err := s.uploader.Acquire(s.ctx, s.dest, job)
				if err != nil {
					return
				}
				_, err = slot.Send(s.ctx, part, &Progress{})
				slot.Release()
				if err == nil {
					backoff.Reset()
				} else {
					time.Sleep(backoff.Next(err))
				}
			}
		}()
	}
}

// measure returns the parts accepted in each round trip, by key, and the most requests in flight.
func (s *simulation) measure(behave behaviour, period time.Duration) (map[string]float64, int) {
	s.mu.Lock()
	s.behave, s.peak = behave, 0
	clear(s.accepted)
	s.mu.Unlock()
	time.Sleep(period)
	s.mu.Lock()
	defer s.mu.Unlock()
	rates := map[string]float64{}
	for key, n := range s.accepted {
		rates[key] = float64(n) * float64(roundTrip) / float64(period)
	}
	return rates, s.peak
}

func (s *simulation) state() limiterState { return s.uploader.limiterFor(s.dest.Info()).state() }

func TestGrowsWithDemandUpToTheLimit(t *testing.T) {
	simulate(t, func(t *testing.T, s *simulation) {
		s.backlog(1, "a", 2, 1)
		if s.measure(healthy, time.Minute); s.state().limit != initialLimit {
			t.Errorf("grew to %d without demand", s.state().limit)
		}
		s.backlog(2, "b", 50, 1)
		s.backlog(3, "c", 50, 1)
		for _, period := range []time.Duration{5 * roundTrip, time.Minute} {
			if _, peak := s.measure(healthy, period); peak != 32 {
				t.Errorf("%d in flight within %v, want 32", peak, period)
			}
		}
	})
}

func TestFindsAHiddenLimitAsItChanges(t *testing.T) {
	for name, failure := range map[string]destination.Error{
		"429":                  {Class: destination.Throttled},
		"429 with Retry-After": {Class: destination.Throttled, RetryAfter: time.Second},
		"503":                  {Class: destination.Unavailable},
	} {
		simulate(t, func(t *testing.T, s *simulation) {
			s.backlog(1, "a", 64, 1)
			for _, hidden := range []int{10, 24, 3, 1, 16} {
				s.measure(failsAbove(hidden, failure), 20*time.Second)
				rates, _ := s.measure(failsAbove(hidden, failure), time.Minute)
				share := rates["a"] / float64(hidden)
				t.Logf("%s above %d: %.0f%% of the best throughput", name, hidden, 100*share)
				if share < 0.85 {
					t.Fail()
				}
			}
		})
	}
}

func TestOutageLeavesOneSlotAndEnds(t *testing.T) {
	simulate(t, func(t *testing.T, s *simulation) {
		s.backlog(1, "a", 64, 1)
		s.measure(healthy, 10*time.Second)
		if s.measure(failsAbove(0, destination.Error{Class: destination.Unavailable}), 5*time.Minute); s.state().limit != 1 {
			t.Errorf("the limit is %d in an outage", s.state().limit)
		}
		if _, peak := s.measure(healthy, 30*time.Second); peak != 32 {
			t.Errorf("%d in flight after the outage", peak)
		}
		if s.measure(failsAbove(0, destination.Error{Class: destination.Setup}), time.Minute); s.state().limit != 32 {
			t.Errorf("a wrong key lowered the limit to %d", s.state().limit)
		}
	})
}

func TestBacksOffWhenRequestsQueue(t *testing.T) {
	queueing := func(inFlight int, _ int64) (time.Duration, *destination.Error) {
		return roundTrip * time.Duration(max(inFlight, 4)) / 4, nil
	}
	simulate(t, func(t *testing.T, s *simulation) {
		s.backlog(1, "a", 64, 1)
		s.measure(queueing, 30*time.Second)
		for _, period := range []time.Duration{time.Minute, 20 * time.Minute} {
			if rates, peak := s.measure(queueing, period); peak > 20 || rates["a"] < 3.4 {
				t.Errorf("over %v: %d in flight and %.1f accepted a round trip, of 4", period, peak, rates["a"])
			}
		}
	})
}

func TestLatencyThatIsNotOverload(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for name, latency := range map[string]func(size int64) time.Duration{
		"noisy":           func(int64) time.Duration { return time.Duration(float64(roundTrip) * math.Exp(random.NormFloat64()/2)) },
		"slower for good": func(int64) time.Duration { return 5 * roundTrip },
		"by size":         func(size int64) time.Duration { return roundTrip + time.Duration(size)*50*time.Microsecond },
	} {
		simulate(t, func(t *testing.T, s *simulation) {
			behave := func(_ int, size int64) (time.Duration, *destination.Error) { return latency(size), nil }
			s.backlog(1, "small", 64, 1)
			s.measure(healthy, 10*time.Second)
			s.measure(behave, time.Minute)
			s.backlog(2, "large", 64, 1000)
			s.measure(behave, time.Minute)
			total := 0
			for range 60 {
				time.Sleep(time.Second)
				total += s.state().limit
			}
			if total/60 < 28 {
				t.Errorf("%s: the limit averages %d of 32", name, total/60)
			}
		})
	}
}

func TestJobsShareFairly(t *testing.T) {
	for _, most := range []int{1, 9} {
		simulate(t, func(t *testing.T, s *simulation) {
			s.dest.info.Limits.MaxConcurrency = most
			s.backlog(1, "huge", 200, 1)
			s.backlog(2, "large", 10, 1)
			if rates, _ := s.measure(healthy, time.Minute); math.Abs(rates["huge"]/rates["large"]-1) > 0.3 {
				t.Errorf("limit %d: got %v", most, rates)
			}
			began := time.Now()
			must(s.uploader.Acquire(s.ctx, s.dest, 3)).Release()
			if waited := time.Since(began); waited > 3*roundTrip {
				t.Errorf("limit %d: a small job waited %v", most, waited)
			}
		})
	}
}

func TestRetryAfterPausesEveryJobOfOneDestination(t *testing.T) {
	simulate(t, func(t *testing.T, s *simulation) {
		early := must(s.uploader.Acquire(s.ctx, s.dest, 2))
		s.behave = failsAbove(0, destination.Error{Class: destination.Throttled, RetryAfter: time.Minute})
		_, first := send(s.uploader, s.dest, numberedPart(1, 1), &Progress{})
		s.behave = healthy
		began := time.Now()

		_, err := early.Send(s.ctx, numberedPart(1, 1), &Progress{})
		early.Release()
		if failure, ok := errors.AsType[*destination.Error](err); first == nil || !ok || failure.RetryAfter != time.Minute {
			t.Errorf("a slot granted before the pause got %#v", err)
		}
		other := newFake(nil)
		other.info.Identity = "other"
		if must(s.uploader.Acquire(s.ctx, other, 3)).Release(); time.Since(began) != 0 {
			t.Error("waited with a slot, or for another destination")
		}
		if must(s.uploader.Acquire(s.ctx, s.dest, 3)).Release(); time.Since(began) != time.Minute {
			t.Errorf("waited %v", time.Since(began))
		}
	})
}

func TestGivingUpLeaksNoSlot(t *testing.T) {
	simulate(t, func(t *testing.T, s *simulation) {
		var callers sync.WaitGroup
		for i := range 500 {
			callers.Go(func() {
				// Deadlines fall on the moments of release, so that they race with grants.
				ctx, cancel := context.WithTimeout(s.ctx, time.Duration(i%20)*time.Second)
				defer cancel()
				if slot, err := s.uploader.Acquire(ctx, s.dest, int64(i%7)); err == nil {
					time.Sleep(time.Second)
					slot.Release()
					slot.Release()
				}
			})
		}
		if callers.Wait(); s.state() != (limiterState{limit: initialLimit}) {
			t.Errorf("got %+v", s.state())
		}
		time.Sleep(2 * forgetAfter)
		if s.uploader.limiterFor(destination.Info{Identity: "other"}); len(s.uploader.limiters) != 1 {
			t.Error("an unused destination is still remembered")
		}
	})
}

func TestProcessesDivideTheLimit(t *testing.T) {
	simulate(t, func(t *testing.T, s *simulation) {
		s.backlog(1, "job", 200, 1)
		for _, step := range []struct{ peers, want int }{{4, 8}, {100, 1}, {1, 32}} {
			s.uploader.SetPeers(step.peers)
			s.measure(healthy, time.Minute)
			if _, peak := s.measure(healthy, time.Minute); peak != step.want {
				t.Errorf("one of %d processes had %d requests in flight, want %d", step.peers, peak, step.want)
			}
		}
	})
}
