package job

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/deliver-logs/deliver/internal/destination"
	"github.com/deliver-logs/deliver/internal/store"
	"github.com/deliver-logs/deliver/internal/upload"
)

// A draft is a slice with its output in memory.
type draft struct {
	store.Slice
	pass   *pass
	chunks []*chunk
	// progress has an entry for each part, once the slice is being sent.
	progress []upload.Progress
	// repeated is set if an earlier attempt may have sent the slice, so that its bounds are final.
	repeated bool
	// former is the recipe of a repeated slice that now goes to another destination.
	former *store.Recipe

	rows, bytes, memory int64
}

func (d *draft) add(c *chunk) {
	d.chunks = append(d.chunks, c)
	d.rows += int64(c.block.Rows)
	d.bytes += c.block.Weight
	d.memory += c.memory()
}

// parts packs the chunks that have rows into uploads. A new slice has more than one only if
// a single record's rows need them.
func (d *draft) parts() (parts [][]*chunk) {
	var rows, bytes int64
	for _, c := range d.chunks {
		if c.block.Rows == 0 {
			continue
		}
		rows, bytes = rows+int64(c.block.Rows), bytes+c.block.Weight
		if len(parts) == 0 || !d.pass.fits(rows, bytes) {
			parts, rows, bytes = append(parts, nil), int64(c.block.Rows), c.block.Weight
		}
		parts[len(parts)-1] = append(parts[len(parts)-1], c)
	}
	return parts
}

// seal ends a new slice after its last chunk.
func (d *draft) seal() {
	first, last := d.chunks[0], d.chunks[len(d.chunks)-1]
	d.End = last.batch.positionBefore(last.records.to)
	d.Recipe = &store.Recipe{
		Revision: d.pass.job.Revision, Clock: d.pass.clock, Seed: d.pass.seed,
		From: first.batch.start(), To: last.batch.end(),
		MaxRows: d.pass.limits.rows, MaxBytes: d.pass.limits.bytes,
		FirstArrival: first.batch.spanOf(first.records.from).frame.Arrival.UTC(),
		LastArrival:  last.batch.spanOf(last.records.to - 1).frame.Arrival.UTC(),
	}
}

// slice transforms new input, and sends it in as many slices as the limits of an upload and of memory require.
func (a *attempt) slice(ctx context.Context, input []span) error {
	p := &pass{
		batches: batches(input), job: a.job, limits: a.limits, keep: everything,
		clock: time.Now().UTC(), seed: rand.Uint64(),
	}
	d := &draft{Slice: store.Slice{Start: a.cursor}, pass: p}
	// flush sends the draft, if it has come anywhere, and begins the next.
	flush := func() error {
		if len(d.chunks) == 0 {
			return nil
		}
		if d.seal(); !before(d.Start, d.End) {
			return nil
		}
		err := a.dispatch(ctx, d)
		d = &draft{Slice: store.Slice{Start: a.cursor}, pass: p}
		return err
	}

	for c, err := range a.chunks(ctx, p) {
		if err != nil {
			return err
		}
		if a.isFull(d, c) {
			if err := flush(); err != nil {
				return err
			}
			if err := a.admit(ctx); err != nil {
				return err
			}
		}
		refused, stop := a.admitHeld(ctx, c.held)
		if stop != nil {
			if err := c.keepBefore(c.held[refused].record, p.packer); err != nil {
				return err
			}
		}
		if stop == nil || c.records.count() > 0 {
			d.add(c)
		}
		if stop != nil {
			if err := flush(); err != nil {
				return err
			}
			return stop
		}
	}
	return flush()
}

// isFull reports whether a draft should end before the next chunk.
func (a *attempt) isFull(d *draft, next *chunk) bool {
	if len(d.chunks) == 0 || d.chunks[len(d.chunks)-1].continues {
		return false
	}
	return !d.pass.fits(d.rows+int64(next.block.Rows), d.bytes+next.block.Weight) ||
		d.memory+next.memory() > min(maxSliceMemory, max(smallWork, a.m.resources.output.free()/4))
}

// repeat makes a recorded slice again, and sends it under the same names.
func (a *attempt) repeat(ctx context.Context, recorded store.Slice) error {
	recipe := recorded.Recipe
	job, err := a.m.store.JobRevision(ctx, a.job.ID, recipe.Revision)
	if err != nil {
		return fmt.Errorf("load revision %d of the job: %w", recipe.Revision, err)
	}
	var reserved int64
	for _, part := range recipe.Parts {
		reserved += part.CompressedBytes
	}
	var former *store.Recipe
	if !a.isSamePlace(job.DestinationConf) {
		// Nothing of it can have reached the new destination, which must not see the old SQL's output.
		// The bounds and the names stay, in case the new destination is the old one spelt differently.
		job, former = a.job, new(*recipe)
		recipe.Revision, recipe.MaxRows, recipe.MaxBytes, recipe.Parts = job.Revision, a.limits.rows, a.limits.bytes, nil
	}

	// The slices in flight give their memory back without this goroutine, so waiting here is safe.
	if err := a.m.resources.output.reserve(ctx, reserved); err != nil {
		return err
	}
	d, err := a.remake(ctx, recorded, job)
	a.m.resources.output.add(-reserved)
	if err != nil {
		return err
	}
	d.former = former
	return a.dispatch(ctx, d)
}

func (a *attempt) remake(ctx context.Context, recorded store.Slice, job store.Job) (*draft, error) {
	recipe := recorded.Recipe
	var input []span
	for s, err := range spans(ctx, a.source, &a.damaged, recipe.From, recipe.To) {
		if err != nil {
			return nil, fmt.Errorf("read records: %w", err)
		}
		input = append(input, s)
	}
	p := &pass{
		job: job, clock: recipe.Clock, seed: recipe.Seed, limits: limits{recipe.MaxRows, recipe.MaxBytes},
		keep: interval{ordinal(recorded.Start), ordinal(recorded.End)},
	}
	p.batches = slices.DeleteFunc(batches(input), func(b *batch) bool { return b.records().within(p.keep).count() == 0 })
	d := &draft{Slice: recorded, pass: p, repeated: true}
	for c, err := range a.chunks(ctx, p) {
		if err != nil {
			return nil, err
		}
		d.add(c)
	}
	return d, nil
}

// isSamePlace reports whether the job still sends to a destination. New keys or a new encoding do not make
// a bucket another. New keys for a service may, since the key is often what names the account.
func (a *attempt) isSamePlace(conf string) bool {
	current := a.job.DestinationConf
	return conf == current || a.dest.Info().ExactlyOnce && placeOf(conf) == placeOf(current)
}

func placeOf(conf string) string {
	location, query, _ := strings.Cut(destination.Mask(conf), "?")
	parameters := slices.DeleteFunc(strings.Split(query, "&"), func(parameter string) bool {
		name, _, _ := strings.Cut(parameter, "=")
		return name == "" || name == "format" || name == "compression"
	})
	return location + "?" + strings.Join(parameters, "&")
}
