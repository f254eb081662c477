package transform

import (
	"bytes"
	"encoding/base64"
	"slices"

	"github.com/deliver-logs/deliver/internal/capnp"
	"github.com/deliver-logs/deliver/internal/dataset"
	"github.com/deliver-logs/deliver/internal/decode"
	"github.com/deliver-logs/deliver/internal/encode"
)

// A wholeRecord is how to print all of a record, as `SELECT *` would.
type wholeRecord struct {
	layout *decode.Layout
	shape  *encode.Shape
}

func newWholeRecord(ds *dataset.Dataset) wholeRecord {
	keys := make([]encode.Key, len(ds.Fields))
	for i, field := range ds.Fields {
		keys[i] = encode.Key{Name: field.Name, Source: encode.FromInput, Column: i, Field: field.Arrow(), Optional: true, Origin: i}
	}
	return wholeRecord{decode.WholeLayout(ds), encode.NewShape(keys, encode.TimeAuto, encode.Format{})}
}

// A messagePrinter stands in for "as it was received" where that is Cap'n Proto, and JSON is wanted.
// It decodes nothing until it is asked for a record.
type messagePrinter struct {
	whole   func() wholeRecord
	lines   []byte
	decoder decode.Decoder
	rows    encode.Rows
	decoded *decode.Batch
	first   int // the index of decoded's first record in lines
}

func (p *messagePrinter) reset(whole func() wholeRecord, lines []byte) {
	if p.decoded != nil {
		p.rows.Release()
		p.decoder.Reset(p.whole().layout, nil)
	}
	p.whole, p.lines, p.decoded, p.first = whole, lines, nil, 0
}

// append appends a record as a line of JSON, or says why it cannot. Records must be asked for in order.
func (p *messagePrinter) append(dst []byte, record int) ([]byte, *decode.Rejected, error) {
	for p.decoded == nil || record >= p.first+p.decoded.Records {
		if p.decoded == nil {
			p.decoder.Reset(p.whole().layout, p.lines)
		} else {
			p.first += p.decoded.Records
		}
		p.decoded = p.decoder.Next()
		if err := p.rows.Bind(p.whole().shape, p.decoded, nil); err != nil {
			return dst, nil, err
		}
	}
	record -= p.first
	row, decoded := slices.BinarySearch(p.decoded.Sources, int32(record))
	if !decoded {
		return dst, &p.decoded.Rejected[record-row], nil
	}
	return p.rows.Append(dst, 0, row), nil, nil
}

// Readable returns lines for a person: each Cap'n Proto message as JSON, or in base64
// if it cannot be read as a record of ds, which may be nil. Other lines stay as they are.
func Readable(ds *dataset.Dataset, lines []byte) (text []byte) {
	if !capnp.HasLine(lines) {
		return lines
	}
	var printer messagePrinter
	if ds != nil {
		whole := newWholeRecord(ds)
		printer.reset(func() wholeRecord { return whole }, lines)
	}
	record := -1
	for line := range bytes.Lines(lines) {
		if record++; !capnp.IsLine(line) {
			text = append(text, line...)
			continue
		}
		size := len(text)
		if ds != nil {
			text, _, _ = printer.append(text, record) // on any failure it appends nothing
		}
		if len(text) == size {
			message := capnp.AppendMessage(nil, bytes.TrimSuffix(line, []byte{'\n'}))
			text = append(base64.StdEncoding.AppendEncode(text, message), '\n')
		}
	}
	return text
}
