package job

import (
	"bytes"
	"errors"
)

// leastGrowth keeps a batch that gave few rows from vouching too much for the next.
const leastGrowth = 1.0 / 16

// errNoMemory ends a pass at a record that must wait for memory.
var errNoMemory = errors.New("no memory for a record's output")

// shrink cuts a new batch down to the records whose output, going by the last batch's, is within the
// budget's allowance. The cut comes before the transform, so the slice's recipe repeats it.
// If the first record is too much by itself, the next step waits for its memory.
func (a *attempt) shrink(b *batch, records []byte) (kept []byte, err error) {
	growth := 1.0
	if last := a.growth.Load(); last != nil {
		growth = max(*last, leastGrowth)
	}
	room := int(float64(a.m.resources.output.allowance()) / growth)
	if len(records) <= room {
		return records, nil
	}
	end := bytes.LastIndexByte(records[:room], '\n') + 1
	if end == 0 {
		end = linesEnd(records, 1)
		if !a.reserved.Swap(false) {
			a.wanted.Store(int64(float64(end) * growth))
			return nil, errNoMemory
		}
	}
	b.keepBefore(b.records().from + int64(bytes.Count(records[:end], []byte("\n"))))
	return records[:end], nil
}
