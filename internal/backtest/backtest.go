// Package backtest runs two versions of a query over the same records, keeps none of their
// output, and reports how they differ.
package backtest

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/deliver-logs/deliver/internal/transform"
)

// A Chunk is some records, or a piece of one that is too large for any query.
type Chunk struct {
	// Lines has one record a line.
	Lines []byte
	// Oversize is the size of such a piece, and More is set on all but the record's last.
	Oversize int
	More     bool
	// Oldest and Newest are arrival times, if the records have any.
	Oldest, Newest time.Time
}

// A Source returns the next chunk, which is valid until the next call, or io.EOF.
// One that gives fewer records than it has at hand, because no more are wanted, may repeat them.
type Source func(ctx context.Context, wanted int64) (Chunk, error)

// Config is one backtest. Both versions must read the same dataset and print NDJSON.
// The tags are those of After's dataset.
type Config struct {
	Before, After *transform.Transformer
	Source        Source
	// Zero means no limit. Bytes and time are checked between chunks.
	MaxRecords, MaxBytes int64
	Deadline             time.Time
}

type test struct {
	Config
	report        Report
	tags          *tags
	before, after *version
}

// Run reads the source to its end, or to a limit.
func Run(ctx context.Context, cfg Config) (_ *Report, err error) {
	const unlimited = 1 << 62
	cfg.MaxRecords, cfg.MaxBytes = cmp.Or(cfg.MaxRecords, unlimited), cmp.Or(cfg.MaxBytes, unlimited)
	ds := cfg.After.Dataset()
	t := &test{Config: cfg, report: Report{Dataset: ds.Name}, tags: newTags(ds)}
	if t.before, err = newVersion(ctx, cfg.Before, t.tags); err != nil {
		return nil, err
	}
	if t.after, err = newVersion(ctx, cfg.After, t.tags); err != nil {
		return nil, err
	}
	for t.report.StoppedBy == "" {
		// A limit counts as reached only if there is more to read.
		chunk, err := cfg.Source(ctx, max(cfg.MaxRecords-t.report.Records, 1))
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		if t.report.StoppedBy = t.limitReached(); t.report.StoppedBy != "" {
			break
		}
		if err := t.add(ctx, chunk); err != nil {
			return nil, err
		}
	}
	t.report.Before, t.report.After = t.before.summary(), t.after.summary()
	t.report.Fields, t.report.Tagged = t.fields(), t.tagged()
	return &t.report, nil
}

func (t *test) limitReached() Limit {
	switch {
	case t.report.Records >= t.MaxRecords:
		return RecordLimit
	case t.report.Bytes >= t.MaxBytes:
		return ByteLimit
	case !t.Deadline.IsZero() && time.Now().After(t.Deadline):
		return TimeLimit
	}
	return ""
}

func (t *test) add(ctx context.Context, chunk Chunk) error {
	r := &t.report
	if r.From.IsZero() || chunk.Oldest.Before(r.From) {
		r.From = chunk.Oldest.UTC()
	}
	if chunk.Newest.After(r.To) {
		r.To = chunk.Newest.UTC()
	}
	if chunk.Oversize > 0 {
		if r.Bytes += int64(chunk.Oversize); !chunk.More {
			r.Records++
			t.before.hold("", transform.ReasonTooLarge)
			t.after.hold("", transform.ReasonTooLarge)
		}
		return nil
	}

	size := 0
	for line := range bytes.Lines(chunk.Lines) {
		if r.Records == t.MaxRecords {
			r.StoppedBy = RecordLimit
			break
		}
		size += len(line)
		r.Records++
	}
	r.Bytes += int64(size)
	var records []record
	for line := range bytes.Lines(transform.Readable(t.After.Dataset(), chunk.Lines[:size])) {
		records = append(records, record{line: line})
	}
	// With one clock and seed, now() and random() are no cause of a difference.
	batch := transform.Batch{Records: chunk.Lines[:size], Now: time.Now(), Seed: rand.Uint64()}
	was, err := t.before.run(ctx, batch, records)
	if err != nil {
		return err
	}
	is, err := t.after.run(ctx, batch, records)
	for i := range is {
		r.Changes.add(was[i], is[i])
	}
	return err
}

func (c *Changes) add(was, is outcome) {
	switch {
	case was == is:
	case was.fate == is.fate:
		c.Rewritten++
	case is.fate == filtered:
		c.NewlyDropped++
	case is.fate == held:
		c.NewlyHeld++
	default:
		c.NewlyPassed++
	}
}

func (t *test) fields() []FieldBytes {
	fields := []FieldBytes{}
	for name, size := range t.after.fieldBytes {
		fields = append(fields, FieldBytes{name, t.before.fieldBytes[name], size})
	}
	for name, size := range t.before.fieldBytes {
		if _, kept := t.after.fieldBytes[name]; !kept {
			fields = append(fields, FieldBytes{Name: name, Before: size})
		}
	}
	slices.SortFunc(fields, func(a, b FieldBytes) int {
		return cmp.Or(cmp.Compare(b.After, a.After), cmp.Compare(b.Before, a.Before), cmp.Compare(a.Name, b.Name))
	})
	return fields
}

func (t *test) tagged() []TaggedField {
	fields := []TaggedField{}
	for i, place := range t.tags.places {
		if place.values > 0 {
			fields = append(fields, TaggedField{place.name, place.tags, place.values, t.before.exposures[i], t.after.exposures[i]})
		}
	}
	slices.SortStableFunc(fields, func(a, b TaggedField) int { return cmp.Compare(b.After.Unchanged, a.After.Unchanged) })
	return fields
}
