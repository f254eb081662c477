package encode

import (
	"slices"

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
	Field  arrow.Field // describes the column
	Keys   []Key
	// An optional key is left out when it is NULL and the record did not have input column Origin.
	Optional bool
	Origin   int
}

// A Shape is an output record's keys, flattened into the steps that print them.
type Shape struct {
	steps  []shapeStep
	keys   []Key
	times  TimeFormat
	format Format

	Punctuation
	// members is set if the steps print JSON members, each after a field delimiter.
	members bool
	ndjson  bool

	pending []byte // while the shape is made: text that no step has taken yet
}

type shapeStep struct {
	text   []byte // all that comes before the value
	key    *Key   // nil for the kinds that have no column
	kind   valueKind
	style  style
	absent absence
}

// A style is how one value is written.
type style uint8

const (
	asJSON style = iota
	asStringified
	asCSV
)

// An absence is what a step does with a NULL.
type absence uint8

const (
	printNull absence = iota
	printTextOnly
	omitIfAbsent
	omit
)

// NewShape prepares to print records with these keys. A template's field that is not among them prints null.
func NewShape(keys []Key, times TimeFormat, format Format) *Shape {
	s := &Shape{keys: keys, times: times, format: format, Punctuation: format.Syntax.Punctuation()}
	if format.Punctuation != nil {
		s.Punctuation = *format.Punctuation
	}
	switch {
	case format.Syntax == Cells:
	case format.Template != nil:
		s.addTemplate()
	case format.Syntax == CSV:
		s.addColumns()
	default:
		s.members, s.ndjson = true, s.Punctuation == JSON.Punctuation()
		s.addMembers()
	}
	s.flush()
	return s
}

// addMembers gives every key a delimiter, since any may turn out to be the first.
func (s *Shape) addMembers() {
	for i := range s.keys {
		key := &s.keys[i]
		if key.Source == FromUndeclared {
			s.flush()
			s.add(shapeStep{kind: undeclaredMembers})
			continue
		}
		absent := printNull
		switch {
		case key.Source == FromKeys:
		case s.format.OmitNulls:
			absent = omit
		case key.Optional:
			absent = omitIfAbsent
		}
		if absent != printNull {
			s.flush()
		}
		s.addName(s.FieldDelimiter, key.Name)
		s.addValue(key, s.style(), absent)
	}
}

// addColumns puts the undeclared members last, so that the declared columns are the same with or without them.
func (s *Shape) addColumns() {
	delimiter := ""
	for i := range s.keys {
		if s.keys[i].Source != FromUndeclared {
			s.pending, delimiter = append(s.pending, delimiter...), s.FieldDelimiter
			s.addValue(&s.keys[i], asCSV, printTextOnly)
		}
	}
	if slices.ContainsFunc(s.keys, func(key Key) bool { return key.Source == FromUndeclared }) {
		s.pending = append(s.pending, delimiter...)
		s.add(shapeStep{kind: undeclaredObject})
	}
}

func (s *Shape) addTemplate() {
	absent := printNull
	if s.format.Syntax == CSV {
		absent = printTextOnly
	}
	for _, token := range s.format.Template {
		if token.Field == "" {
			s.pending = append(s.pending, token.Text...)
		} else if i := slices.IndexFunc(s.keys, func(key Key) bool { return key.Name == token.Field }); i >= 0 {
			s.addValue(&s.keys[i], s.style(), absent)
		} else {
			s.pending = append(s.pending, "null"...)
		}
	}
}

func (s *Shape) style() style {
	switch {
	case s.format.Syntax == CSV:
		return asCSV
	case s.format.StringifyObjects:
		return asStringified
	}
	return asJSON
}

func (s *Shape) addName(delimiter, name string) {
	s.pending = append(jsontext.AppendQuoted(append(s.pending, delimiter...), []byte(name)), ':')
}

func (s *Shape) addValue(key *Key, style style, absent absence) {
	if key.Source != FromKeys {
		s.add(shapeStep{key: key, style: style, absent: absent})
		return
	}
	if style != asJSON {
		s.add(shapeStep{kind: openString})
	}
	s.pending = append(s.pending, '{')
	delimiter := ""
	for i := range key.Keys {
		s.addName(delimiter, key.Keys[i].Name)
		s.addValue(&key.Keys[i], asJSON, printNull)
		delimiter = ","
	}
	s.pending = append(s.pending, '}')
	if style != asJSON {
		s.add(shapeStep{kind: closeString, style: style})
	}
}

func (s *Shape) flush() {
	if len(s.pending) > 0 {
		s.add(shapeStep{kind: noValue})
	}
}

func (s *Shape) add(step shapeStep) {
	step.text = append(make([]byte, 0, len(s.pending)+jsontext.Padding), s.pending...)
	s.steps, s.pending = append(s.steps, step), nil
}
