package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	smallRequest     = 50 // records
	smallPeriod      = 5 * time.Millisecond
	maxSmallRequests = 200 // in flight
	// With this shape a fifth of the zones has four fifths of the records.
	paretoShape = 1.16
)

func (s *sender) backlog() int64 { return s.largestSent.Load() - s.sink.large.Load() }

// topUp sends to the largest zone until it is far enough behind.
func (s *sender) topUp(ctx context.Context, o order) error {
	wholeBodies := len(s.lines) / largeRequest
	for ctx.Err() == nil && s.backlog() < o.Backlog {
		if err := s.post(o, "?zone=zone0", s.bodies(form{})[rand.IntN(wholeBodies)]); err != nil {
			return err
		}
		s.largestSent.Add(largeRequest)
	}
	return nil
}

func (s *sender) buildBacklog(o order) (answer, error) {
	return answer{}, s.topUp(context.Background(), o)
}

// zoneTraffic sends to the small zones on a fixed schedule, and keeps the largest one behind.
func (s *sender) zoneTraffic(o order) (answer, error) {
	if o.Zones < 2 {
		return nil, errors.New("it takes at least two zones")
	}
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	var largest, small errgroup.Group
	for range connections {
		largest.Go(func() (err error) {
			for ; ctx.Err() == nil && err == nil; time.Sleep(10 * time.Millisecond) {
				err = s.topUp(ctx, o)
			}
			return err
		})
	}

	small.SetLimit(maxSmallRequests)
	rng := rand.New(rand.NewPCG(1, 1))
	pickZone := paretoZones(rng, o.Zones)
	active, leastBacklog := map[int]bool{}, s.backlog()
	requests := int(time.Duration(o.Seconds) * time.Second / smallPeriod)
	start, deliveredBefore := time.Now(), s.sink.large.Load()
	for i := range requests {
		// Delay counts from when a request was due, so a stalled intake cannot hide.
		due := start.Add(time.Duration(i) * smallPeriod)
		time.Sleep(time.Until(due))
		zone, first := pickZone(), rng.IntN(len(s.lines)-smallRequest)
		active[zone], leastBacklog = true, min(leastBacklog, s.backlog())
		small.Go(func() error {
			return s.post(o, fmt.Sprintf("?zone=zone%d", zone), stamped(s.lines[first:first+smallRequest], due))
		})
	}
	largestRecords := s.sink.large.Load() - deliveredBefore
	err := small.Wait()
	if err == nil {
		err = await(&s.sink.small, int64(requests*smallRequest))
	}
	stop()
	if err := errors.Join(err, largest.Wait()); err != nil {
		return nil, err
	}

	s.sink.mu.Lock()
	defer s.sink.mu.Unlock()
	delays := slices.Sorted(slices.Values(s.sink.delays))
	percentile := func(p int) float64 { return delays[(len(delays)-1)*p/100].Seconds() }
	return answer{
		"p50": percentile(50), "p99": percentile(99), "max": percentile(100),
		"active_zones": len(active), "small_records": len(delays),
		"largest_records": largestRecords, "least_backlog": max(leastBacklog, 0),
	}, nil
}

// paretoZones returns a function that picks among zones 1 to n-1, each by the volume of its rank.
func paretoZones(rng *rand.Rand, n int) func() int {
	cumulative, total := make([]float64, n-1), 0.0
	for i := range cumulative {
		total += math.Pow(float64(i+2), -1/paretoShape)
		cumulative[i] = total
	}
	return func() int {
		i, _ := slices.BinarySearch(cumulative, rng.Float64()*total)
		return i + 1
	}
}

// stamped returns a gzip body of the lines, with the time in place of their last field, the ray id.
func stamped(lines [][]byte, at time.Time) []byte {
	var body []byte
	for _, line := range lines {
		before, _, _ := bytes.Cut(line, []byte(`"RayID":`))
		body = fmt.Appendf(body, "%s\"RayID\":\"%016x\"}\n", before, at.UnixNano())
	}
	return gzipped(body)
}
