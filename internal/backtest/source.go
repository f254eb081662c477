package backtest

import (
	"bytes"
	"context"
	"errors"
	"io"
	"slices"
	"time"

	"github.com/deliver-logs/deliver/internal/files"
	"github.com/deliver-logs/deliver/internal/records"
	"github.com/deliver-logs/deliver/internal/stream"
)

// Files reads inputs in order.
func Files(inputs *files.Inputs, recordsPath string) Source {
	var chunk records.Chunk
	return func(context.Context, int64) (Chunk, error) {
		if _, err := inputs.Next(&chunk, records.Config{RecordsPath: recordsPath}); err != nil {
			return Chunk{}, err
		}
		if chunk.Oversize {
			return Chunk{Oversize: len(chunk.Data), More: chunk.More}, nil
		}
		return Chunk{Lines: chunk.Data}, nil
	}
}

// A Range selects retained records.
type Range struct {
	Zone string // empty for all
	// From and To bound the arrival time, with To excluded. Zero is no bound.
	From, To time.Time
}

// Retained reads a log, newest records first.
func Retained(log stream.Log, within Range) Source {
	r := &retained{log: log, Range: within, span: time.Second}
	if r.From.IsZero() {
		r.From = time.Unix(0, 0)
	}
	return r.next
}

const (
	chunkSize = 1 << 20
	// maxFrames bounds the headers in hand.
	maxFrames = 1024
)

// retained steps back through a log, which can only be read forwards, a span of time at a time.
// Its To moves back as it goes.
type retained struct {
	log stream.Log
	Range
	span   time.Duration
	frames []stream.Frame // those at or after To that are still to be read, oldest first
	lines  []byte
}

func (r *retained) next(ctx context.Context, wanted int64) (chunk Chunk, err error) {
	for r.lines = r.lines[:0]; len(r.lines) < chunkSize && wanted > 0; {
		if len(r.frames) == 0 {
			if len(r.lines) > 0 {
				break
			}
			if err := r.stepBack(ctx); err != nil {
				return chunk, err
			}
			continue
		}
		f := &r.frames[len(r.frames)-1]
		if f.Oversize && len(r.lines) > 0 {
			break
		}
		if chunk.Oldest = f.Arrival; len(r.lines) == 0 {
			chunk.Newest = f.Arrival
		}
		if f.Oversize {
			chunk.Oversize, chunk.More = f.Size, f.More
			r.frames = r.frames[:len(r.frames)-1]
			return chunk, nil
		}
		taken := min(int64(f.Count), wanted)
		lines, err := r.log.Read(ctx, *f, r.lines)
		switch {
		case errors.As(err, new(*stream.Gap)):
			r.frames = r.frames[:len(r.frames)-1]
			continue
		case err != nil:
			return chunk, err
		case taken == int64(f.Count):
			r.frames = r.frames[:len(r.frames)-1]
		default:
			// The frame stays, so that the next call shows that records were left.
			lines = append(lines[:len(r.lines)], skipLines(lines[len(r.lines):], int64(f.Count)-taken)...)
		}
		r.lines, wanted = lines, wanted-taken
	}
	chunk.Lines = r.lines
	return chunk, nil
}

func skipLines(lines []byte, n int64) []byte {
	for range n {
		_, lines, _ = bytes.Cut(lines, []byte{'\n'})
	}
	return lines
}

// stepBack lists the frames of the span before To, or else shortens a span that has too many.
func (r *retained) stepBack(ctx context.Context) error {
	const (
		factor   = 4
		longest  = 10 * 365 * 24 * time.Hour
		shortest = time.Millisecond
	)
	end := r.To
	if end.IsZero() {
		end = time.Now()
	} else if !end.After(r.From) {
		return io.EOF
	}
	start := slices.MaxFunc([]time.Time{end.Add(-r.span), r.From}, time.Time.Compare)
	var frames []stream.Frame
	for partition := range int32(r.log.Partitions()) {
		at, err := r.log.Seek(ctx, partition, r.Zone, start)
		for more := err == nil; more; {
			var page stream.Page
			if page, err = r.log.Scan(ctx, at, r.Zone, nil); err != nil {
				break
			}
			for _, f := range page.Frames {
				if f.Gap == nil && r.precedesEnd(f.Arrival) {
					frames = append(frames, f)
				}
			}
			if len(frames) > maxFrames && r.span > shortest {
				r.span /= factor
				return nil
			}
			at, more = page.Next, !page.AtHead && r.precedesEnd(page.Watermark)
		}
		if err != nil {
			return err
		}
	}
	slices.SortStableFunc(frames, func(a, b stream.Frame) int { return a.Arrival.Compare(b.Arrival) })
	if len(frames) < maxFrames/factor {
		r.span = min(r.span*factor, longest)
	}
	r.frames, r.To = frames, start
	return ctx.Err()
}

func (r *retained) precedesEnd(t time.Time) bool { return r.To.IsZero() || t.Before(r.To) }
