package upload

import (
	"errors"
	"slices"
	"time"

	"github.com/deliver-logs/deliver/internal/destination"
)

// screen takes the rows that the service would cut or drop out of the pending pieces, and cuts
// those to fit in one request each. It runs on every attempt, since rows grow old while they wait.
func (d *delivery) screen() error {
	screener, ok := d.dest.(destination.Screener)
	if !ok {
		return nil
	}
	whole := destination.Batch{Start: d.cutter.part.Start, Blocks: d.cutter.part.Blocks}
	if d.cutter.part.File != nil || slices.ContainsFunc(whole.Blocks, func(b destination.Block) bool {
		return b.Rows > 0 && b.Encoding != destination.Plain
	}) {
		return errors.New("this destination takes only plain lines")
	}
	lines := make([]destination.Line, 0, d.cutter.rows())
	for _, line := range whole.Lines() {
		lines = append(lines, line)
	}

	now, limits := time.Now(), d.info.Limits
	var fitted []piece
	for _, p := range d.Pending {
		var open piece
		rows, size := 0, int64(0)
		for _, row := range p.rows() {
			reason, cost := screener.Screen(lines[row], now), int64(len(lines[row].Text)+1+limits.RowOverhead)
			if reason == "" && cost > limits.MaxBytes {
				reason = destination.OverLimit().Reason
			}
			if reason != "" {
				d.refuse(row, reason)
				d.Screened++
				continue
			}
			if rows == limits.MaxRows || size+cost > limits.MaxBytes {
				fitted, open, rows, size = append(fitted, open), nil, 0, 0
			}
			open, rows, size = open.with(row), rows+1, size+cost
		}
		if open != nil {
			fitted = append(fitted, open)
		}
	}
	d.Pending = fitted
	return nil
}
