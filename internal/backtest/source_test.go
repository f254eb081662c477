package backtest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"sort"
	"strings"
	"testing"
	"time"

	"github.com/deliver-logs/deliver/internal/stream"
)

// pastLog has frames that arrived over days, which a real log could not be given. Each record is its arrival time.
type pastLog struct {
	stream.Log
	frames [][]stream.Frame
}

func (l pastLog) Partitions() int { return len(l.frames) }

func (l pastLog) Seek(_ context.Context, partition int32, _ string, t time.Time) (stream.Position, error) {
	frames := l.frames[partition]
	offset := sort.Search(len(frames), func(i int) bool { return !frames[i].Arrival.Before(t) })
	return stream.Position{Partition: partition, Offset: int64(offset)}, nil
}

func (l pastLog) Scan(_ context.Context, from stream.Position, _ string, _ []stream.Frame) (stream.Page, error) {
	const pageSize = 256
	rest := l.frames[from.Partition][from.Offset:]
	if len(rest) <= pageSize {
		return stream.Page{Frames: rest, AtHead: true}, nil
	}
	from.Offset += pageSize
	return stream.Page{Frames: rest[:pageSize], Next: from, Watermark: rest[pageSize].Arrival}, nil
}

func (l pastLog) Read(_ context.Context, f stream.Frame, dst []byte) ([]byte, error) {
	if f.Segment == deletedSegment {
		return nil, &stream.Gap{Cause: stream.Retention}
	}
	return append(dst, strings.Repeat(fmt.Sprintln(f.Arrival.UnixNano()), f.Count)...), nil
}

const deletedSegment = 1

func TestRetainedGivesEachRecordOfARangeOnceNewestFirst(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	log := pastLog{frames: make([][]stream.Frame, 3)}
	var arrivals []time.Time
	// Bursts of every density lie between hours of silence.
	at := time.Now().Add(-100 * time.Hour)
	for _, step := range []time.Duration{time.Second, 0, time.Microsecond, 10 * time.Millisecond, time.Minute} {
		at = at.Add(5 * time.Hour)
		for range 3 * maxFrames {
			at = at.Add(step)
			frame, partition := stream.Frame{Arrival: at, Count: 1 + random.IntN(2), Segment: random.Int64N(50)}, random.IntN(3)
			if log.frames[partition] = append(log.frames[partition], frame); frame.Segment != deletedSegment {
				arrivals = append(arrivals, slices.Repeat([]time.Time{at}, frame.Count)...)
			}
		}
	}
	for _, within := range []Range{{}, {From: arrivals[9000]}, {From: arrivals[100], To: arrivals[15000]}, {From: time.Now().Add(time.Hour)}} {
		var got, want strings.Builder
		for _, arrival := range slices.Backward(arrivals) {
			if !arrival.Before(within.From) && (within.To.IsZero() || arrival.Before(within.To)) {
				fmt.Fprintln(&want, arrival.UnixNano())
			}
		}
		for next := Retained(log, within); ; {
			chunk, err := next(t.Context(), 1<<30)
			if errors.Is(err, io.EOF) {
				break
			}
			got.Write(must(chunk, err).Lines)
		}
		if got.String() != want.String() {
			t.Errorf("%v: got %d bytes, which are not the %d wanted", within, got.Len(), want.Len())
		}
	}
}
