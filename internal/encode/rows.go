// Package encode turns Arrow columns into bytes: rows of JSON, and gzip.
package encode

import (
	"github.com/apache/arrow-go/v18/arrow"

	"github.com/deliver-logs/deliver/internal/jsontext"
)

// A Source is where a key's value comes from.
type Source uint8

// The sources.
const (
	FromInput      Source = iota // a column of the input, at the row's input index
	FromReply                    // a column that the engine computed
	FromKeys                     // an object of further keys
	FromUndeclared               // the record's undeclared members; the key has no name
)

// A Key is one key of an output record.
type Key struct {
	Name   string
	Source Source
	Column int
	Field  arrow.Field // describes an input column
	Keys   []Key
	// An optional key is left out when it is NULL and the record did not have input column Origin.
	Optional bool
	Origin   int
}

// Input is the batch that the engine's rows came from.
type Input interface {
	Column(column int) arrow.Array
	Has(row, column int) bool
	Unseen(column int) bool
	Undeclared(row int) []byte
}

// A Shape is an output record's keys, flattened into the steps that print them.
type Shape struct {
	steps []shapeStep
	times TimeFormat
}

type shapeStep struct {
	text []byte // all that comes before the value
	key  *Key   // nil when there is only text
}

// NewShape prepares to print records with these keys.
func NewShape(keys []Key, times TimeFormat) *Shape {
	s := &Shape{times: times}
	if rest := s.flatten(keys, nil, true); len(rest) > 0 {
		s.add(rest, nil)
	}
	return s
}

// flatten gives every top-level key a comma, since any may turn out to be the
// first. It returns the text that no step has taken yet.
func (s *Shape) flatten(keys []Key, text []byte, top bool) []byte {
	for i := range keys {
		key := &keys[i]
		if len(text) > 0 && (key.Optional || key.Source == FromUndeclared) {
			s.add(text, nil)
			text = nil
		}
		if key.Source != FromUndeclared {
			if top || i > 0 {
				text = append(text, ',')
			}
			text = append(jsontext.AppendQuoted(text, []byte(key.Name)), ':')
		}
		if key.Source == FromKeys {
			text = append(s.flatten(key.Keys, append(text, '{'), false), '}')
		} else {
			s.add(text, key)
			text = nil
		}
	}
	return text
}

func (s *Shape) add(text []byte, key *Key) {
	padded := append(make([]byte, 0, len(text)+32), text...)
	s.steps = append(s.steps, shapeStep{padded, key})
}

// A step is a shapeStep bound to one batch.
type step struct {
	values
	text      []byte
	fromInput bool
	optional  bool
	origin    int
}

// Rows prints the rows of one batch at a time. The zero value is ready, and
// reuses its memory. It is not safe for concurrent use.
type Rows struct {
	steps []step
	input Input
	binder
}

// Bind prepares to print rows of the engine's reply, joined to their input.
func (r *Rows) Bind(shape *Shape, input Input, reply arrow.RecordBatch) error {
	r.Release()
	r.input, r.times = input, shape.times
	for _, from := range shape.steps {
		next := step{text: from.text}
		var err error
		switch key := from.key; {
		case key == nil:
			next.kind = noValue
		case key.Source == FromUndeclared:
			next.kind, next.fromInput = undeclaredMembers, true
		case key.Source == FromReply:
			next.optional, next.origin = key.Optional, key.Origin
			next.values, err = r.bind(reply.Schema().Field(key.Column), reply.Column(key.Column))
		case key.Optional && key.Origin == key.Column && input.Unseen(key.Column):
			continue
		default:
			next.optional, next.origin, next.fromInput = key.Optional, key.Origin, true
			next.values, err = r.bind(key.Field, input.Column(key.Column))
		}
		if err != nil {
			return err
		}
		r.steps = append(r.steps, next)
	}
	return nil
}

// Release lets go of the batch.
func (r *Rows) Release() {
	clear(r.steps)
	r.steps, r.input, r.marksUsed = r.steps[:0], nil, 0
}

// Append appends a row of the reply, which came from a row of the input, as a line of JSON.
func (r *Rows) Append(dst []byte, replyRow, inputRow int) []byte {
	start := len(dst)
	for i := range r.steps {
		s := &r.steps[i]
		row := replyRow
		if s.fromInput {
			row = inputRow
		}
		if s.isNull(row) {
			if !s.optional || r.input.Has(inputRow, s.origin) {
				dst = append(jsontext.AppendShort(dst, s.text), "null"...)
			}
			continue
		}
		dst = jsontext.AppendShort(dst, s.text)
		switch s.kind {
		case plainText: // the commonest, so it is spared the call
			dst = append(jsontext.AppendShort(append(dst, '"'), s.data[s.offsets[row]:s.offsets[row+1]]), '"')
		case undeclaredMembers:
			dst = append(dst, r.input.Undeclared(row)...)
		default:
			dst = s.appendValue(dst, row)
		}
	}
	if len(dst) == start {
		return append(dst, "{}\n"...)
	}
	dst[start] = '{'
	return append(dst, '}', '\n')
}
