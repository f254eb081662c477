package preview

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/deliver-logs/deliver/internal/stream"
)

// A Window is the newest records that arrived in a range of time.
type Window struct {
	// Lines has one record a line, oldest first.
	Lines []byte
	// Skipped counts the range's other records: those that did not fit, and any over the size limit.
	Skipped int64
	// End is where the range ends, and the next may start.
	End time.Time
}

// Since returns the newest of a zone's records that arrived at or after a time: at most maxRecords
// of them, and about MaxInputBytes.
func Since(ctx context.Context, log stream.Log, zone string, start time.Time, maxRecords int) (Window, error) {
	end, err := watermark(ctx, log, zone)
	if err != nil || !start.Before(end) {
		return Window{End: start}, err
	}
	return newest(ctx, log, zone, start, end, maxRecords)
}

// Recent returns a zone's last n records, or as many as fit.
func Recent(ctx context.Context, log stream.Log, zone string, n int) (Window, error) {
	const (
		growth = 8
		ever   = 20 * 365 * 24 * time.Hour
	)
	end, err := watermark(ctx, log, zone)
	if err != nil {
		return Window{}, err
	}
	// The log can only be read forwards, so look back further and further.
	for span := time.Second; ; span *= growth {
		w, err := newest(ctx, log, zone, end.Add(-span), end, n)
		if err != nil || w.Skipped > 0 || bytes.Count(w.Lines, newline) == n || span > ever {
			return w, err
		}
	}
}

var newline = []byte{'\n'}

// watermark is a time before which nothing more will arrive.
func watermark(ctx context.Context, log stream.Log, zone string) (time.Time, error) {
	if _, err := stream.CatchUp(ctx, log); err != nil {
		return time.Time{}, err
	}
	marks := make([]time.Time, log.Partitions())
	for partition := range marks {
		var err error
		if _, marks[partition], err = log.Head(ctx, int32(partition), zone); err != nil {
			return time.Time{}, err
		}
	}
	return slices.MinFunc(marks, time.Time.Compare), nil
}

func newest(ctx context.Context, log stream.Log, zone string, start, end time.Time, maxRecords int) (Window, error) {
	w := Window{End: end}
	var frames []stream.Frame
	for partition := range int32(log.Partitions()) {
		at, err := log.Seek(ctx, partition, zone, start)
		for more := err == nil; more; {
			var page stream.Page
			if page, err = log.Scan(ctx, at, zone, nil); err != nil {
				break
			}
			for _, f := range page.Frames {
				if f.Gap == nil && f.Arrival.Before(end) {
					w.Skipped += int64(f.Count)
					frames = append(frames, f)
				}
			}
			frames = lastFrames(frames, maxRecords)
			at, more = page.Next, !page.AtHead && page.Watermark.Before(end)
		}
		if err != nil {
			return w, err
		}
	}
	for _, f := range frames {
		lines, err := log.Read(ctx, f, w.Lines)
		if errors.As(err, new(*stream.Gap)) {
			continue
		} else if err != nil {
			return w, err
		}
		w.Lines = lines
	}
	count := bytes.Count(w.Lines, newline)
	for ; count > maxRecords || len(w.Lines) > MaxInputBytes; count-- {
		_, w.Lines, _ = bytes.Cut(w.Lines, newline)
	}
	w.Skipped -= int64(count)
	return w, nil
}

// lastFrames keeps the newest frames that are enough to fill a window.
func lastFrames(frames []stream.Frame, maxRecords int) []stream.Frame {
	frames = slices.DeleteFunc(frames, func(f stream.Frame) bool { return f.Oversize || f.Size > MaxInputBytes })
	slices.SortStableFunc(frames, func(a, b stream.Frame) int { return a.Arrival.Compare(b.Arrival) })
	first, count, size := len(frames), 0, 0
	for first > 0 && count < maxRecords && size < MaxInputBytes {
		first--
		count, size = count+frames[first].Count, size+frames[first].Size
	}
	return slices.Delete(frames, 0, first)
}
