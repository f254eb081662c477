package decode

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"
	"unicode/utf8"

	"github.com/deliver-logs/deliver/internal/capnp"
	"github.com/deliver-logs/deliver/internal/dataset"
	"github.com/deliver-logs/deliver/internal/jsontext"
	"github.com/deliver-logs/deliver/internal/records"
)

const reasonOtherSchema = "its fingerprint is not that of the dataset's Cap'n Proto schema, or of an earlier one"

const (
	invalidJSON mismatch = "text that is not JSON"
	nestedDeep  mismatch = "JSON nested deeper than 256"
)

// scanMessage is scanRecord for a Cap'n Proto message's line. It returns why the record is rejected, if it is.
func (d *Decoder) scanMessage(line []byte, row []span) (reason string) {
	m, layout := &d.message, d.keys.layout
	if d.unwrapped = capnp.AppendMessage(d.unwrapped[:0], line); len(d.unwrapped) > records.MaxSize {
		return ReasonTooLarge
	}
	if err := m.Open(d.unwrapped); err != nil {
		return err.Error()
	}
	wire := layout.wire()
	known := wire.Slots[:wire.Fields(m.Fingerprint())]
	if len(known) == 0 {
		return reasonOtherSchema
	}
	if !slices.ContainsFunc(known, func(slot capnp.Slot) bool { return m.Tag(slot) != capnp.Absent }) {
		return reasonNoDeclared
	}
	for column, field := range layout.indexes {
		if field >= len(known) {
			continue
		}
		switch slot := known[field]; m.Tag(slot) {
		case capnp.Absent:
		case capnp.Value:
			row[column] = d.take(layout.fields[column].Type, slot.Value)
		case capnp.Null:
			row[column] = newSpan(0, 0, null)
		default:
			row[column] = newSpan(0, 0, wireWrong)
		}
	}
	return ""
}

// take copies a value out of the open message, while that is in the nearest cache.
func (d *Decoder) take(t dataset.Type, place int) span {
	s, m := &d.scanner, &d.message
	start := len(s.values)
	switch t {
	case dataset.String, dataset.Object:
		return s.takeText(m.Text(m.Root(), place))
	case dataset.Int, dataset.Float, dataset.Timestamp:
		s.values = binary.LittleEndian.AppendUint64(s.values, m.Word(place))
		return counted(start, 1, wireWords)
	case dataset.Bool:
		s.values = append(s.values, byte(m.Word(place/64*8)>>(place%64)))
		return counted(8*start, 1, wireBits)
	}
	switch list := m.Item(m.Root(), place); {
	case (t == dataset.IntArray || t == dataset.FloatArray) && list.Is(capnp.Words):
		s.values = append(s.values, m.Content(list)...)
		return counted(start, list.Count, wireWords)
	case t == dataset.BoolArray && list.Is(capnp.Bits):
		s.values = append(s.values, m.Content(list)...)
		return counted(8*start, list.Count, wireBits)
	case (t == dataset.StringArray || t == dataset.ObjectArray) && list.Is(capnp.Pointers):
		for i := range list.Count {
			s.texts = append(s.texts, s.takeText(m.Text(list, i)))
		}
		return counted(len(s.texts)-list.Count, list.Count, wireTexts)
	}
	return newSpan(0, 0, wireWrong)
}

func (s *scanner) takeText(text []byte, isText bool) span {
	if !isText {
		return newSpan(0, 0, wireWrong)
	}
	s.values = jsontext.AppendShort(s.values, text)
	return counted(len(s.values)-len(text), len(text), wireText)
}

func counted(start, count int, k kind) span { return newSpan(start, start+count, k) }

// word returns the first of a span of wireWords.
func (s *scanner) word(v span) int64 { return int64(binary.LittleEndian.Uint64(s.values[v.start:])) }

// item returns one of a list's items.
func (s *scanner) item(list span, i int) span {
	switch start := int(list.start); list.kind() {
	case wireTexts:
		return s.texts[start+i]
	case wireWords:
		return counted(start+8*i, 1, wireWords)
	default:
		return counted(start+i, 1, wireBits)
	}
}

// appendUsualWire is appendUsual for messages' values.
func (c *column) appendUsualWire(s *scanner, in cells, i int) int {
	switch c.field.Type {
	case dataset.String:
		text, offsets := c.text, c.offsets
		for ; i < len(in.spans) && in.spans[i].kind() == wireText; i += in.stride {
			value := s.values[in.spans[i].start:in.spans[i].end()]
			if !utf8.Valid(value) {
				break
			}
			text = jsontext.AppendShort(text, value)
			offsets = append(offsets, int32(len(text)))
		}
		c.text, c.offsets = text, offsets
	case dataset.Int, dataset.Timestamp:
		for ; i < len(in.spans) && in.spans[i].kind() == wireWords; i += in.stride {
			c.words = append(c.words, s.word(in.spans[i]))
		}
	}
	return i
}

// appendWire is append for a message's value.
func (c *column) appendWire(s *scanner, v span) (problem mismatch) {
	k, start := v.kind(), int(v.start)
	switch {
	case k == wireWrong:
		return wrongType
	case c.items != nil:
		for i := 0; i < v.end()-start && problem == ""; i++ {
			problem = c.items.appendWire(s, s.item(v, i))
		}
		c.offsets = append(c.offsets, int32(c.items.length))
	case c.field.Type == dataset.Object:
		return c.appendObject(s.values[start:v.end()])
	case k == wireText:
		if text := s.values[start:v.end()]; utf8.Valid(text) {
			c.text = append(c.text, text...)
		} else {
			c.appendRepaired(text)
		}
		c.offsets = append(c.offsets, int32(len(c.text)))
	case k == wireBits:
		c.words = append(c.words, int64(s.values[start/8]>>(start%8)&1))
	default:
		word := s.word(v)
		// JSON has no way to write these, so no query's result may depend on one.
		if f := math.Float64frombits(uint64(word)); c.field.Type == dataset.Float && (math.IsNaN(f) || math.IsInf(f, 0)) {
			problem = outOfRange
		}
		c.words = append(c.words, word)
	}
	c.length++
	return problem
}

// appendRepaired treats invalid UTF-8 as it is treated in a JSON string.
func (c *column) appendRepaired(text []byte) {
	var replaced int
	c.text, replaced = jsontext.AppendUnescaped(c.text, bytes.ReplaceAll(text, []byte(`\`), []byte(`\\`)))
	c.repaired += replaced
}

// appendObject validates JSON text, and appends it as if it stood in a record.
func (c *column) appendObject(text []byte) mismatch {
	if c.scratch = bytes.Trim(append(c.scratch[:0], text...), jsonSpace); len(c.scratch) == 0 {
		return c.append(&c.nested, span{})
	}
	switch end, k := c.scanValue(c.scratch); end {
	case len(c.scratch):
		return c.append(&c.nested, newSpan(0, end, k))
	case tooDeep:
		return nestedDeep
	}
	return invalidJSON
}
