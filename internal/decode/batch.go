package decode

import (
	"bytes"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/deliver-logs/deliver/internal/capnp"
	"github.com/deliver-logs/deliver/internal/dataset"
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
	record := b.d.input[b.d.starts[i]:b.d.starts[i+1]]
	if b.d.bare {
		record = capnp.AppendLine(nil, record)
	}
	return record[:len(record)-1]
}

// Column returns the values of one of the layout's columns.
func (b *Batch) Column(column int) arrow.Array {
	c := b.d.columns[column]
	if c.waitsFor != 0 && !c.unseen() {
		c.fill(&b.d.scanner, b.d.cells(column), nil) // what can wait always fits
	}
	return c.array()
}

// Excerpts returns a copied column as JSON, if its values all print as they were written: each
// row's start and end in a text that has jsontext.Padding, and a bitmap as Arrow has for NULLs, or nil.
func (b *Batch) Excerpts(column int) (text []byte, bounds []int32, valid []byte, ok bool) {
	c := b.d.columns[column]
	if c.waitsFor == 0 || c.seen&^nulls == 0 {
		return nil, nil, nil, false
	}
	return b.d.scanner.text, c.bounds, c.valid(), true
}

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
func (b *Batch) Unseen(column int) bool { return b.d.columns[column].unseen() }

// Undeclared returns the row's undeclared members as JSON, each after a comma.
// The layout must carry them.
func (b *Batch) Undeclared(row int) []byte {
	return b.d.undeclared[b.d.undeclaredStarts[row]:b.d.undeclaredStarts[row+1]]
}
