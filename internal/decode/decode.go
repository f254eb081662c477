// Package decode turns lines, each JSON or a Cap'n Proto message, into Arrow columns.
//
// It works in two passes, over as much at a time as stays in cache. The first validates every
// record whole and notes where the wanted values lie; the second converts them, a column at a time.
package decode

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/deliver-logs/deliver/internal/capnp"
	"github.com/deliver-logs/deliver/internal/dataset"
	"github.com/deliver-logs/deliver/internal/jsontext"
	"github.com/deliver-logs/deliver/internal/records"
)

// Why a whole record is rejected.
const (
	ReasonTooLarge   = "record is over 16 MiB"
	reasonTooDeep    = "record is nested deeper than 256"
	reasonMalformed  = "not a valid JSON object"
	reasonNoDeclared = "no field of the dataset"
)

// A batch ends at either bound, so that short lines and wide layouts cannot multiply into much memory.
const (
	maxRecords = 8192
	maxCells   = 1 << 18
)

// Both passes go over about this many bytes before they go on.
const window = 32 << 10

// A Decoder owns the memory that decoding needs, and reuses it across batches
// and layouts. The zero value is ready. It is not safe for concurrent use.
type Decoder struct {
	input    []byte
	bare     bool // input is messages as they came, and not lines
	position int

	scanner      scanner
	message      capnp.Message
	unwrapped    []byte // the messages of the batch's lines
	keys         keyCache
	recordSerial int

	batch      Batch
	starts     []int32 // of its records
	spans      []span  // a row of the layout's columns for each row
	columns    []*column
	mismatched map[int]Rejected // by row

	members          []member // of the record being scanned
	undeclared       []byte
	undeclaredStarts []int32
}

// Reset starts on the Data of a records.Chunk.
func (d *Decoder) Reset(layout *Layout, data []byte) {
	if !layout.treatsKeysAs(d.keys.layout) {
		d.keys.reset(layout)
	}
	d.keys.layout, d.position = layout, 0
	if d.input, d.bare = bytes.CutPrefix(data, []byte(capnp.BarePrefix)); !d.bare && len(data) > 0 {
		d.scanner.load(data)
		d.input = d.scanner.text
	} else if d.bare {
		d.input = slices.Grow(d.input, jsontext.Padding)
	}
}

// Next decodes the next records, or returns nil when none is left.
func (d *Decoder) Next() *Batch {
	if d.position == len(d.input) {
		d.input, d.scanner.text, d.scanner.messages, d.message, d.position = nil, nil, nil, capnp.Message{}, 0 // the caller's memory
		return nil
	}
	d.startBatch()
	b, width := &d.batch, len(d.keys.layout.fields)
	for limit := max(1, min(maxRecords, maxCells/(width+1))); d.position < len(d.input) && b.Records < limit; {
		d.scanWindow(limit)
		d.convert()
	}
	d.starts = append(d.starts, int32(d.position))
	if len(d.mismatched) > 0 {
		// Mismatches are rare, so the columns are built again rather than repaired.
		d.dropMismatched()
		d.resetColumns()
		d.convert()
	}
	for _, c := range d.columns[:width] {
		b.InvalidUTF8 += c.replaced()
	}
	return b
}

func (d *Decoder) startBatch() {
	d.batch = Batch{d: d, Sources: d.batch.Sources[:0], Rejected: d.batch.Rejected[:0]}
	d.spans, d.starts, d.mismatched = d.spans[:0], d.starts[:0], nil
	d.undeclared, d.undeclaredStarts = d.undeclared[:0], append(d.undeclaredStarts[:0], 0)
	d.unwrapped, d.scanner.texts = d.unwrapped[:0], d.scanner.texts[:0]
	d.resetColumns()
}

// scanWindow adds records to the batch, up to a limit on their number.
func (d *Decoder) scanWindow(limit int) {
	b, layout := &d.batch, d.keys.layout
	for stop := min(d.position+window, len(d.input)); d.position < stop && b.Records < limit; b.Records++ {
		start, used := d.position, len(d.spans)
		d.starts = append(d.starts, int32(start))
		d.spans = append(d.spans, make([]span, len(layout.fields))...)

		undeclared, reason := d.scanNext(d.spans[used:])
		if reason != "" {
			b.Rejected = append(b.Rejected, Rejected{Record: b.Records, Reason: reason})
			d.spans = d.spans[:used]
			continue
		}
		b.Sources = append(b.Sources, int32(b.Records))
		b.UndeclaredKeys += undeclared
		if layout.carriesUndeclared {
			d.keepMembers(start, undeclared)
		}
	}
}

// scanNext passes one record, and says why it is rejected, if it is.
func (d *Decoder) scanNext(row []span) (undeclared int, reason string) {
	start, rest := d.position, d.input[d.position:]
	d.members = d.members[:0]
	if d.bare || capnp.IsLine(rest) {
		return 0, d.scanMessage(row)
	}
	if start >= d.scanner.marked {
		d.scanner.mark(start, window)
	}
	if d.keys.full() {
		d.keys.reset(d.keys.layout)
	}
	end, keys := d.scanRecord(start, row)
	if end < 0 || keys.declared() == 0 || end-start > records.MaxSize {
		size := bytes.IndexByte(rest, '\n')
		d.position += size + 1
		return 0, rejection(end, size)
	}
	d.position = end + 1
	return keys.undeclared(), ""
}

func rejection(end, size int) string {
	switch {
	case size > records.MaxSize:
		return ReasonTooLarge
	case end == tooDeep:
		return reasonTooDeep
	case end == malformed:
		return reasonMalformed
	}
	return reasonNoDeclared
}

func (d *Decoder) keepMembers(start, count int) {
	if count > 0 && d.crowded() {
		d.members = d.members[:0]
		d.keepCrowd(start, count)
	}
	for _, m := range d.members {
		if m.key != nil {
			var replaced int
			d.undeclared, replaced = d.scanner.appendJSON(jsontext.AppendShort(d.undeclared, m.key.text), m.value)
			d.batch.InvalidUTF8 += replaced
		}
	}
	d.undeclaredStarts = append(d.undeclaredStarts, int32(len(d.undeclared)))
}

func (d *Decoder) resetColumns() {
	for i, field := range d.keys.layout.fields {
		if i == len(d.columns) {
			d.columns = append(d.columns, new(column))
		}
		d.columns[i].reset(field)
		d.columns[i].postpone(d.keys.layout.uses[i])
	}
}

// convert adds to every column the rows that it lacks, and notes those that do not fit.
func (d *Decoder) convert() {
	layout := d.keys.layout
	for i, c := range d.columns[:len(layout.fields)] {
		if in := d.cells(i); layout.uses[i] != watched && !c.canWait(&d.scanner, in) {
			c.fill(&d.scanner, in, d.mismatch)
		}
	}
}

func (d *Decoder) cells(column int) cells {
	return cells{spans: d.spans, first: column, stride: len(d.keys.layout.fields)}
}

func (d *Decoder) mismatch(row int, field dataset.Field, problem mismatch) {
	if d.mismatched == nil {
		d.mismatched = map[int]Rejected{}
	}
	if _, noted := d.mismatched[row]; !noted {
		d.mismatched[row] = Rejected{int(d.batch.Sources[row]), field.Name, fmt.Sprintf("%s for type %s", problem, field.Type)}
	}
}

// dropMismatched rejects those rows' records, and removes them from all that the first pass made.
func (d *Decoder) dropMismatched() {
	b, layout := &d.batch, d.keys.layout
	width, kept := len(layout.fields), 0
	var undeclared []byte
	starts := []int32{0}
	for row, record := range b.Sources {
		if rejected, dropped := d.mismatched[row]; dropped {
			b.Rejected = append(b.Rejected, rejected)
			continue
		}
		if layout.carriesUndeclared {
			undeclared = append(undeclared, b.Undeclared(row)...)
			starts = append(starts, int32(len(undeclared)))
		}
		copy(d.spans[kept*width:], d.spans[row*width:][:width])
		b.Sources[kept] = record
		kept++
	}
	b.Sources, d.spans = b.Sources[:kept], d.spans[:kept*width]
	d.undeclared, d.undeclaredStarts = undeclared, starts
	slices.SortFunc(b.Rejected, func(a, b Rejected) int { return a.Record - b.Record })
}
