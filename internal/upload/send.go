package upload

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/deliver-logs/deliver/internal/destination"
)

const (
	progressVersion = 1
	refusedPrefix   = "refused by the destination: "
	// maxRefusedAlone is how many rows may be refused, with none accepted, before the blame moves
	// from the rows to the destination.
	maxRefusedAlone = 100
)

// Send delivers the rows of part that progress does not yet account for, one request at a time.
// It returns at the first failure that calls for a wait, usually as a *destination.Error; no error
// holds a row's value or a secret. Nothing is dropped then: call it again with the same progress,
// which also says whether rows may have arrived. The Result covers all the calls.
func (s *Slot) Send(ctx context.Context, part Part, progress *Progress) (Result, error) {
	d := delivery{Slot: s, Progress: progress, cutter: newCutter(part), info: s.dest.Info()}
	if content := fingerprint(part); progress.Version != progressVersion || progress.Content != content {
		*progress = Progress{Version: progressVersion, Content: content, Unknown: progress.MayHaveArrived()}
		d.startOver()
	}
	if err := d.screen(); err != nil {
		return Result{}, err
	}
	for len(d.Pending)+len(d.Suspect) > 0 {
		if len(d.Pending) == 0 {
			last := len(d.Suspect) - 1
			d.halve(d.Suspect[last])
			d.Suspect = d.Suspect[:last]
		}
		if err := d.sendNext(ctx); err != nil && !d.takeAnotherTurn(ctx, err) {
			return Result{}, err
		}
		// Pending rows get their turn first: they may be the ones that pass.
		if d.Accepted == 0 && len(d.Pending) == 0 && len(d.Result.Refused)-d.Screened > maxRefusedAlone {
			return Result{}, d.blameDestination()
		}
	}
	slices.SortFunc(d.Result.Refused, func(a, b Refusal) int { return cmp.Compare(a.Row, b.Row) })
	s.uploader.metrics.refused.WithLabelValues(d.info.Scheme).Add(float64(len(d.Result.Refused)))
	return d.Result, nil
}

func fingerprint(part Part) string {
	content := []byte(part.Key)
	for _, block := range part.Blocks {
		content = fmt.Appendf(content, " %d %d %d", block.Rows, block.Size, block.CRC)
	}
	sum := sha256.Sum256(content)
	return fmt.Sprintf("%x", sum[:16])
}

// A delivery is one call of Send.
type delivery struct {
	*Slot
	*Progress
	cutter *cutter
	info   destination.Info
	// crowded is set if the last request had others beside it, and turns counts those repeated for that.
	crowded bool
	turns   int
}

func (d *delivery) startOver() {
	d.Pending, d.Suspect, d.Screened, d.Result = nil, nil, 0, Result{}
	if rows := d.cutter.rows(); rows > 0 {
		d.Pending = []piece{{{0, rows}}}
	}
}

// blameDestination forgets the refusals, so that each row is tried again once the destination is mended.
func (d *delivery) blameDestination() error {
	reason := fmt.Sprintf("the destination refused over %d records and accepted none (%s); nothing is dropped",
		maxRefusedAlone, strings.TrimPrefix(d.Result.Refused[len(d.Result.Refused)-1].Reason, refusedPrefix))
	d.startOver()
	return &destination.Error{Class: destination.Setup, Reason: reason, MayHaveArrived: d.Unknown}
}

// halve queues both halves of a refused piece, to be sent before either is halved again.
func (d *delivery) halve(p piece) {
	first, second := p.halves()
	d.Pending = append(d.Pending, first, second)
	d.uploader.metrics.splits.WithLabelValues(d.info.Scheme).Inc()
}

// sendNext settles the first pending piece, or leaves what remains of it first in line.
func (d *delivery) sendNext(ctx context.Context) error {
	p := d.Pending[0]
	d.crowded = false
	batch, err := d.cutter.batch(p, d.info.ExactlyOnce)
	if err != nil {
		return err
	}
	batch.Origin = d.Content
	if limits := d.info.Limits; batch.Size() > limits.MaxBytes || batch.Rows() > limits.MaxRows {
		d.reject(p, destination.OverLimit())
		return nil
	}
	if save := d.cutter.part.SaveProgress; save != nil && d.info.ExactlyOnce && p.size() < d.cutter.rows() {
		if err := save(ctx, d.Progress); err != nil {
			return fmt.Errorf("save the progress of a split part: %w", err)
		}
	}
	sent, failure := d.request(ctx, batch)
	if failure == nil {
		d.Pending = d.Pending[1:]
		d.accept(batch.Rows(), sent)
		return nil
	}
	d.Unknown = d.Unknown || failure.MayHaveArrived
	switch failure.Class {
	case destination.TooLarge, destination.Refused:
		d.reject(p, failure)
		return nil
	case destination.Partial:
		return d.settleRows(p, sent, failure)
	default:
		return failure
	}
}

func (d *delivery) accept(rows int, sent destination.Sent) {
	if rows > 0 {
		d.Accepted, d.turns = d.Accepted+rows, 0
		d.Result.Sent = append(d.Result.Sent, sent)
	}
}

// reject takes the first pending piece off the queue, as one that can never pass as it is.
func (d *delivery) reject(p piece, failure *destination.Error) {
	d.Pending = d.Pending[1:]
	if p.size() == 1 {
		d.refuse(p[0][0], failure.Reason)
		return
	}
	d.Suspect = append(d.Suspect, p)
	// Until something is accepted, narrow down in a random direction. Otherwise a run of bad rows
	// at one end would look like a broken destination on every attempt, and block the good ones.
	if n := len(d.Suspect); d.Accepted == 0 && n > 1 && len(d.Pending) == 0 && rand.N(2) == 0 {
		if d.Suspect[n-2].size() <= p.size()+1 { // its other half
			d.Suspect[n-2], d.Suspect[n-1] = d.Suspect[n-1], d.Suspect[n-2]
		}
	}
}

func (d *delivery) refuse(row int, reason string) {
	d.Result.Refused = append(d.Result.Refused, Refusal{Row: row, Reason: refusedPrefix + reason})
}

// settleRows applies a reply that speaks of single rows.
func (d *delivery) settleRows(p piece, sent destination.Sent, failure *destination.Error) error {
	failed := make(map[int]destination.RowError, len(failure.Rows))
	for _, row := range failure.Rows {
		failed[row.Row] = row
	}
	var again piece
	accepted := 0
	for i, row := range p.rows() {
		switch e, ok := failed[i]; {
		case !ok:
			accepted++
		case e.Class == destination.Refused, e.Class == destination.TooLarge:
			d.refuse(row, e.Reason)
		default:
			again = again.with(row)
		}
	}
	d.accept(accepted, sent)
	d.Result.Dropped += failure.Dropped
	if again == nil {
		d.Pending = d.Pending[1:]
		return nil
	}
	d.Pending[0] = again
	if again.size() < p.size() && !slices.ContainsFunc(failure.Rows, destination.RowError.MustWait) {
		return nil
	}
	return failure
}

// request makes one request, and tells the limiter and the metrics how it went.
func (d *delivery) request(ctx context.Context, batch destination.Batch) (destination.Sent, *destination.Error) {
	if ctx.Err() != nil || d.cutter.part.stopped() {
		return destination.Sent{}, &destination.Error{Class: destination.Unavailable, Reason: "the upload was canceled"}
	}
	start, pause := d.limiter.begin()
	if pause != nil {
		return destination.Sent{}, pause
	}
	d.crowded = start.inUse > 1
	sent, err := d.dest.Send(ctx, batch)
	took := time.Since(start.at)
	var failure *destination.Error
	if err != nil && !errors.As(err, &failure) {
		failure = destination.Classify(err)
	}
	if ctx.Err() == nil { // being canceled says nothing about the destination
		d.limiter.observe(start, took, batch.Size(), failure)
	}
	d.uploader.metrics.observe(d.info.Scheme, took, sent, failure)
	if failure != nil {
		d.uploader.log.Debug("upload failed", "job", d.job, "destination", d.info.Name,
			"rows", batch.Rows(), "class", failure.Class, "error", failure.Reason)
	}
	return sent, failure
}
