// Package encode turns Arrow columns into bytes: rows of JSON, CSV or typed cells, and gzip.
package encode

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/deliver-logs/deliver/internal/jsontext"
)

// MaxRow bounds a row's bytes. Append gives up on a row once it is past this, and the caller must drop it.
const MaxRow = 64 << 20

// Input is the batch that the engine's rows came from.
type Input interface {
	Column(column int) arrow.Array
	Excerpts(column int) (text []byte, bounds []int32, valid []byte, ok bool)
	Has(row, column int) bool
	Unseen(column int) bool
	Undeclared(row int) []byte
}

// A step is a shapeStep bound to one batch.
type step struct {
	values
	text      []byte // with jsontext.Padding
	fromInput bool
	style     style
	absent    absence
	origin    int
}

// Rows prints the rows of one batch at a time. The zero value is ready, and
// reuses its memory. It is not safe for concurrent use.
type Rows struct {
	shape *Shape
	steps []step
	nodes []node // in place of steps, for Cells
	limit int    // for Cells too: the length at which the row is given up
	input Input
	binder
}

// Bind prepares to print rows of the engine's reply, joined to their input.
func (r *Rows) Bind(shape *Shape, input Input, reply arrow.RecordBatch) error {
	r.Release()
	r.shape, r.input, r.times, r.format = shape, input, shape.times, shape.format
	if shape.format.Syntax == Cells {
		return r.bindCells(reply)
	}
	for _, from := range shape.steps {
		next := step{text: from.text, style: from.style, absent: from.absent}
		var err error
		switch key := from.key; {
		case key == nil && from.kind == noValue:
			r.addText(from.text)
			continue
		case key == nil:
			next.kind = from.kind
		case key.Source == FromReply:
			next.origin = key.Origin
			next.values, err = r.bindAs(from.style, reply.Schema().Field(key.Column), reply.Column(key.Column))
		case (from.absent == omit || from.absent == omitIfAbsent && key.Origin == key.Column) && input.Unseen(key.Column):
			continue
		case from.absent != omitIfAbsent && input.Unseen(key.Column):
			// Most of a wide dataset's columns may be NULL throughout, and one step can print a run of them.
			if r.addText(from.text); from.absent == printNull {
				r.addText([]byte("null"))
			}
			continue
		default:
			next.origin, next.fromInput = key.Origin, true
			next.values, err = r.bindInput(from.style, key)
		}
		if err != nil {
			return err
		}
		r.steps = append(r.steps, next)
	}
	return nil
}

func (r *Rows) bindInput(style style, key *Key) (values, error) {
	if style == asJSON {
		if text, bounds, valid, ok := r.input.Excerpts(key.Column); ok {
			return values{kind: excerpts, data: text, offsets: bounds, validity: valid}, nil
		}
	}
	return r.bindAs(style, key.Field, r.input.Column(key.Column))
}

// addText adds a step that prints only text, or lengthens the last. Such a step owns its text.
func (r *Rows) addText(text []byte) {
	if last := len(r.steps) - 1; last < 0 || r.steps[last].kind != noValue {
		r.steps = append(r.steps, step{})
	}
	last := &r.steps[len(r.steps)-1]
	last.text = slices.Grow(append(last.text, text...), jsontext.Padding)
}

// Instant returns the value of a shape of one key, if that is a timestamp and not NULL.
func (r *Rows) Instant(replyRow, inputRow int) (unixNanos int64, ok bool) {
	if len(r.steps) != 1 {
		return 0, false
	}
	s, row := &r.steps[0], replyRow
	if s.fromInput {
		row = inputRow
	}
	if s.instants == nil || s.isNull(row) {
		return 0, false
	}
	return int64(s.instants[row]), true
}

// Release lets go of the batch.
func (r *Rows) Release() {
	clear(r.steps)
	r.steps, r.nodes, r.shape, r.input, r.marksUsed = r.steps[:0], nil, nil, nil, 0
}

// Append appends a row of the reply, which came from a row of the input.
func (r *Rows) Append(dst []byte, replyRow, inputRow int) []byte {
	shape, start := r.shape, len(dst)
	switch {
	case shape.ndjson:
		if dst = r.appendSteps(dst, replyRow, inputRow); len(dst) == start {
			return append(dst, "{}\n"...)
		}
		dst[start] = '{'
		dst = append(dst, '}', '\n')
	case shape.format.Syntax == Cells:
		return r.appendCells(dst, replyRow, inputRow)
	default:
		dst = append(append(dst, shape.RecordDelimiter...), shape.RecordPrefix...)
		first := len(dst)
		if dst = r.appendSteps(dst, replyRow, inputRow); shape.members && len(dst) > first && len(dst)-first <= MaxRow {
			dst = append(dst[:first], dst[first+len(shape.FieldDelimiter):]...)
		}
		dst = append(dst, shape.RecordSuffix...)
	}
	if shape.format.Defuse {
		Defuse(dst[start:])
	}
	return dst
}

func (r *Rows) appendSteps(dst []byte, replyRow, inputRow int) []byte {
	opened, start := 0, len(dst)
	for steps := r.steps; len(steps) > 0 && len(dst)-start <= MaxRow; steps = steps[1:] {
		if canPrintUsual {
			size, left := printUsual(dst, steps, replyRow, inputRow)
			if dst, steps = dst[:size], steps[len(steps)-left:]; left == 0 || size-start > MaxRow {
				break
			}
		}
		// A long row would otherwise grow by quarters, and leave five times its size behind.
		if printed := len(dst) - start; printed > MaxRow/3 {
			dst = jsontext.Grow(dst, MaxRow+MaxRow/4-printed)
		} else if printed > 1<<20 {
			dst = jsontext.Grow(dst, 1<<20)
		}
		s := &steps[0]
		row := replyRow
		if s.fromInput {
			row = inputRow
		}
		if s.isNull(row) {
			if s.absent == printNull || s.absent == omitIfAbsent && r.input.Has(inputRow, s.origin) {
				dst = append(jsontext.AppendShort(dst, s.text), "null"...)
			} else if s.absent == printTextOnly {
				dst = jsontext.AppendShort(dst, s.text)
			}
			continue
		}
		dst = jsontext.AppendShort(dst, s.text)
		switch s.kind {
		case undeclaredMembers:
			dst = appendMembers(dst, r.input.Undeclared(inputRow), r.shape.FieldDelimiter)
		case undeclaredObject:
			if members := r.input.Undeclared(inputRow); len(members) > 0 {
				dst = r.requote(asCSV, appendObject(dst, members), len(dst))
			}
		case openString:
			opened = len(dst)
		case closeString:
			dst = r.requote(s.style, dst, opened)
		default:
			dst = s.appendValue(dst, row)
		}
	}
	return dst
}

// appendObject takes JSON members, each after a comma.
func appendObject(dst, members []byte) []byte {
	return append(append(append(dst, '{'), members[1:]...), '}')
}

// appendMembers puts a delimiter in place of the comma before each of some JSON members.
func appendMembers(dst, members []byte, delimiter string) []byte {
	if delimiter == "," {
		return append(dst, members...)
	}
	depth, inString, escaped := 0, false, false
	for _, c := range members {
		switch {
		case escaped:
			escaped = false
		case inString:
			inString, escaped = c != '"', c == '\\'
		case c == '"':
			inString = true
		case c == '{' || c == '[':
			depth++
		case c == '}' || c == ']':
			depth--
		case c == ',' && depth == 0:
			dst = append(dst, delimiter...)
			continue
		}
		dst = append(dst, c)
	}
	return dst
}
