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

// zeros open a scanner's messages. They are the value of a field that a writer left out.
var zeros [8]byte

// scanMessage is scanRecord for a Cap'n Proto message's line. It returns why the record is rejected, if it is.
func (d *Decoder) scanMessage(line []byte, row []span) (reason string) {
	s, m, layout := &d.scanner, &d.message, d.keys.layout
	base := len(s.messages)
	if s.messages = capnp.AppendMessage(s.messages, line); len(s.messages)-base > records.MaxSize {
		return ReasonTooLarge
	}
	if err := m.Open(s.messages[base:]); err != nil {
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
			row[column] = d.locate(layout.fields[column].Type, slot.Value, base)
		case capnp.Null:
			row[column] = newSpan(0, 0, null)
		default:
			row[column] = newSpan(0, 0, wireWrong)
		}
	}
	return ""
}

// locate finds a value in the open message, which starts at base.
func (d *Decoder) locate(t dataset.Type, place, base int) span {
	m := &d.message
	var list capnp.List
	switch t {
	case dataset.String, dataset.Object:
		return d.locateText(m.Field(place), base)
	case dataset.Int, dataset.Float, dataset.Timestamp:
		if at, ok := m.Data(place); ok {
			return counted(base+at, 1, wireWords)
		}
		return counted(0, 1, wireWords)
	case dataset.Bool:
		if at, ok := m.Data(place / 8); ok {
			return counted(8*(base+at)+place%8, 1, wireBits)
		}
		return counted(0, 1, wireBits)
	default:
		list = m.Field(place)
	}
	switch {
	case (t == dataset.IntArray || t == dataset.FloatArray) && list.Is(capnp.Words):
		return counted(base+list.At, list.Count, wireWords)
	case t == dataset.BoolArray && list.Is(capnp.Bits):
		return counted(8*(base+list.At), list.Count, wireBits)
	case (t == dataset.StringArray || t == dataset.ObjectArray) && list.Is(capnp.Pointers):
		s := &d.scanner
		for i := range list.Count {
			s.texts = append(s.texts, d.locateText(m.Item(list, i), base))
		}
		return counted(len(s.texts)-list.Count, list.Count, wireTexts)
	}
	return newSpan(0, 0, wireWrong)
}

func (d *Decoder) locateText(list capnp.List, base int) span {
	if size, isText := d.message.TextSize(list); isText {
		return counted(base+list.At, size, wireText)
	}
	return newSpan(0, 0, wireWrong)
}

func counted(start, count int, k kind) span { return newSpan(start, start+count, k) }

// word returns the first of a span of wireWords.
func (s *scanner) word(v span) int64 { return int64(binary.LittleEndian.Uint64(s.messages[v.start:])) }

// appendWire is append for a message's value.
func (c *column) appendWire(s *scanner, v span) (problem mismatch) {
	k, start := v.kind(), int(v.start)
	switch {
	case k == wireWrong:
		return wrongType
	case c.items != nil:
		for i := 0; i < v.end()-start && problem == ""; i++ {
			item := counted(start+i, 1, k)
			if k == wireWords {
				item = counted(start+8*i, 1, k)
			} else if k == wireTexts {
				item = s.texts[start+i]
			}
			problem = c.items.appendWire(s, item)
		}
		c.offsets = append(c.offsets, int32(c.items.length))
	case c.field.Type == dataset.Object:
		return c.appendObject(s.messages[start:v.end()])
	case k == wireText:
		if text := s.messages[start:v.end()]; utf8.Valid(text) {
			c.text = append(c.text, text...)
		} else {
			c.appendRepaired(text)
		}
		c.offsets = append(c.offsets, int32(len(c.text)))
	case k == wireBits:
		c.words = append(c.words, int64(s.messages[start/8]>>(start%8)&1))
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
