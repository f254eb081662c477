// Package decode turns lines, each JSON or a Cap'n Proto message, into Arrow columns.
//
// It works in two passes. The first validates every line whole and notes where
// the wanted values lie; the second converts them, a column at a time.
package decode

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"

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

// A Rejected record has no row.
type Rejected struct {
	Record int    // its index among the batch's records
	Field  string // empty if the record as a whole is at fault
	Reason string // never holds a value
}

// A Batch is a run of records, decoded. It is valid until its decoder's next call.
type Batch struct {
	Records  int        // lines read
	Sources  []int32    // for each row, the index of its record
	Rejected []Rejected // in order

	UndeclaredKeys int
	InvalidUTF8    int // replacements made in the values that were decoded

	d *Decoder
}

// Record returns a record's line, without the '\n'.
func (b *Batch) Record(i int) []byte {
	return b.d.scanner.text[b.d.lineStarts[i] : b.d.lineStarts[i+1]-1]
}

// Column returns the values of one of the layout's columns.
func (b *Batch) Column(column int) arrow.Array { return b.d.columns[column].array() }

// Has reports whether the row's record had the column's key, even if as null.
func (b *Batch) Has(row, column int) bool {
	return b.d.spans[row*len(b.d.keys.layout.fields)+column].kind() != absent
}

// Time reads a column's value in the row's record as a timestamp, whether or not the column is decoded.
func (b *Batch) Time(row, column int) (unixNanos int64, ok bool) {
	s, layout := &b.d.scanner, b.d.keys.layout
	switch value := b.d.spans[row*len(layout.fields)+column]; {
	case value.kind() < wireText:
		return ParseTime(bytes.Trim(s.bytes(value), `"`))
	case value.kind() != wireWords:
		return 0, false
	case layout.fields[column].Type == dataset.Timestamp:
		return s.word(value), true
	default:
		return ParseTime(strconv.AppendInt(nil, s.word(value), 10))
	}
}

// Unseen reports whether no row's record had the column's key.
func (b *Batch) Unseen(column int) bool { return b.d.columns[column].unseen }

// Undeclared returns the row's undeclared members as JSON, each after a comma.
// The layout must carry them.
func (b *Batch) Undeclared(row int) []byte {
	return b.d.undeclared[b.d.undeclaredStarts[row]:b.d.undeclaredStarts[row+1]]
}

// A Decoder owns the memory that decoding needs, and reuses it across batches
// and layouts. The zero value is ready. It is not safe for concurrent use.
type Decoder struct {
	scanner      scanner
	message      capnp.Message
	unwrapped    []byte // that message's bytes
	keys         keyCache
	position     int
	recordSerial int

	batch      Batch
	lineStarts []int32
	spans      []span // a row of the layout's columns for each row
	columns    []*column

	members          []member // of the record being scanned
	undeclared       []byte
	undeclaredStarts []int32
}

// Reset starts on lines, each a record that ends in '\n'.
func (d *Decoder) Reset(layout *Layout, lines []byte) {
	if d.keys.layout != layout {
		d.keys.reset(layout)
	}
	d.scanner.load(lines)
	if d.position = 0; len(lines) == 0 {
		d.position = len(d.scanner.text)
	}
}

// Next decodes the next records, or returns nil when none is left.
func (d *Decoder) Next() *Batch {
	if d.position == len(d.scanner.text) {
		d.scanner.text = nil // the caller's memory
		return nil
	}
	d.batch = Batch{d: d, Sources: d.batch.Sources[:0], Rejected: d.batch.Rejected[:0]}
	d.scanRecords()
	scanned := len(d.batch.Rejected)
	d.convert()
	if mismatched := d.batch.Rejected[scanned:]; len(mismatched) > 0 {
		// Mismatches are rare, so the columns are built again rather than repaired.
		d.dropRows(mismatched)
		d.convert()
		slices.SortFunc(d.batch.Rejected, func(a, b Rejected) int { return a.Record - b.Record })
	}
	for _, c := range d.columns[:len(d.keys.layout.fields)] {
		d.batch.InvalidUTF8 += c.replaced()
	}
	return &d.batch
}

func (d *Decoder) scanRecords() {
	b, text, layout := &d.batch, d.scanner.text, d.keys.layout
	width := len(layout.fields)
	d.spans, d.lineStarts = d.spans[:0], d.lineStarts[:0]
	d.undeclared, d.undeclaredStarts = d.undeclared[:0], append(d.undeclaredStarts[:0], 0)
	d.scanner.values, d.scanner.texts = d.scanner.values[:0], d.scanner.texts[:0]

	for limit := max(1, min(maxRecords, maxCells/(width+1))); d.position < len(text) && b.Records < limit; b.Records++ {
		if d.keys.full() {
			d.keys.reset(layout)
		}
		start, used := d.position, len(d.spans)
		d.lineStarts = append(d.lineStarts, int32(start))
		d.spans = append(d.spans, make([]span, width)...)
		d.members = d.members[:0]

		end, undeclared, reason := d.scanLine(start, d.spans[used:])
		if d.position = end + 1; reason != "" {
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
	d.lineStarts = append(d.lineStarts, int32(d.position))
}

// scanLine returns where the line's '\n' is, and why its record is rejected, if it is.
func (d *Decoder) scanLine(start int, row []span) (end, undeclared int, reason string) {
	rest := d.scanner.text[start:]
	if capnp.IsLine(rest) {
		size := bytes.IndexByte(rest, '\n')
		return start + size, 0, d.scanMessage(rest[:size], row)
	}
	d.scanner.mark()
	end, declared, undeclared := d.scanRecord(start, row)
	if end < 0 || declared == 0 || end-start > records.MaxSize {
		size := bytes.IndexByte(rest, '\n')
		return start + size, 0, rejection(end, size)
	}
	return end, undeclared, ""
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

// convert builds every column from the spans, and rejects the records that do not fit.
func (d *Decoder) convert() {
	fields := d.keys.layout.fields
	for len(d.columns) < len(fields) {
		d.columns = append(d.columns, new(column))
	}
	var rejected map[int]bool
	for i, field := range fields {
		if !d.keys.layout.decoded[i] {
			d.columns[i].reset(field)
			continue
		}
		cells := cells{spans: d.spans, first: i, stride: len(fields)}
		d.columns[i].fill(field, &d.scanner, cells, func(row int, problem mismatch) {
			if rejected[row] {
				return
			}
			if rejected == nil {
				rejected = map[int]bool{}
			}
			rejected[row] = true
			reason := fmt.Sprintf("%s for type %s", problem, field.Type)
			d.batch.Rejected = append(d.batch.Rejected, Rejected{int(d.batch.Sources[row]), field.Name, reason})
		})
	}
}

// dropRows removes the rows of rejected records from all that the first pass made.
func (d *Decoder) dropRows(rejected []Rejected) {
	b, layout := &d.batch, d.keys.layout
	dropped := make([]bool, b.Records)
	for _, r := range rejected {
		dropped[r.Record] = true
	}
	width, kept := len(layout.fields), 0
	var undeclared []byte
	starts := []int32{0}
	for row, record := range b.Sources {
		if dropped[record] {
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
}
