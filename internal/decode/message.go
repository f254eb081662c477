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

// nextMessage passes a message or its line, and returns where the message lies among the scanner's.
func (d *Decoder) nextMessage() (start, end int) {
	rest := d.input[d.position:]
	if d.bare {
		// The last message may be cut short.
		size, err := capnp.Size(rest)
		if err != nil || size > int64(len(rest)) {
			size = int64(len(rest))
		}
		next := rest[size:]
		capnp.Prefetch(next[:min(len(next), int(size), window)])
		start, d.position, d.scanner.messages = d.position, d.position+int(size), d.input
		return start, d.position
	}
	start, size := len(d.unwrapped), bytes.IndexByte(rest, '\n')
	d.unwrapped = slices.Grow(capnp.AppendMessage(d.unwrapped, rest[:size]), jsontext.Padding)
	d.position, d.scanner.messages = d.position+size+1, d.unwrapped
	return start, len(d.unwrapped)
}

// scanMessage is scanRecord for a Cap'n Proto message. It returns why the record is rejected, if it is.
func (d *Decoder) scanMessage(row []span) (reason string) {
	m, layout := &d.message, d.keys.layout
	start, end := d.nextMessage()
	if end-start > records.MaxSize {
		return ReasonTooLarge
	}
	if err := m.Open(d.scanner.messages[start:end]); err != nil {
		return err.Error()
	}
	wire := layout.wire()
	known := wire.Slots[:wire.Fields(m.Fingerprint())]
	if len(known) == 0 {
		return reasonOtherSchema
	}
	anySet := false
	for column, field := range layout.indexes {
		if field >= len(known) {
			continue
		}
		switch slot := known[field]; m.Tag(slot) {
		case capnp.Absent:
			continue
		case capnp.Value:
			row[column] = d.locate(layout.fields[column].Type, slot.Value, start)
		case capnp.Null:
			row[column] = newSpan(0, 0, null)
		default:
			row[column] = newSpan(0, 0, wireWrong)
		}
		anySet = true
	}
	if !anySet && !slices.ContainsFunc(known, func(slot capnp.Slot) bool { return m.Tag(slot) != capnp.Absent }) {
		return reasonNoDeclared
	}
	return ""
}

// locate finds a value of the open message, which starts at base.
func (d *Decoder) locate(t dataset.Type, place, base int) span {
	s, m := &d.scanner, &d.message
	switch t {
	case dataset.String, dataset.Object:
		return d.locateText(m.Root(), place, base)
	case dataset.Int, dataset.Float, dataset.Timestamp:
		if at, written := m.Data(place); written {
			return counted(base+at, 1, wireWords)
		}
		return counted(0, 0, wireWords)
	case dataset.Bool:
		if at, written := m.Data(place / 8); written {
			return counted(base+at, place%8, wireBits)
		}
		return counted(0, 8, wireBits) // no byte has such a bit set
	}
	switch list := m.Item(m.Root(), place); {
	case (t == dataset.IntArray || t == dataset.FloatArray) && list.Is(capnp.Words):
		return counted(base+list.At, list.Count, wireWords)
	case t == dataset.BoolArray && list.Is(capnp.Bits):
		return counted(base+list.At, list.Count, wireBits)
	case (t == dataset.StringArray || t == dataset.ObjectArray) && list.Is(capnp.Pointers):
		for i := range list.Count {
			s.texts = append(s.texts, d.locateText(&list, i, base))
		}
		return counted(len(s.texts)-list.Count, list.Count, wireTexts)
	}
	return newSpan(0, 0, wireWrong)
}

func (d *Decoder) locateText(pointers *capnp.List, i, base int) span {
	switch at, size, isText := d.message.Text(pointers, i); {
	case !isText:
		return newSpan(0, 0, wireWrong)
	case jsontext.IsASCII(d.scanner.messages[base+at:][:size]):
		return counted(base+at, size, wireASCII)
	default:
		return counted(base+at, size, wireText)
	}
}

func counted(start, count int, k kind) span { return newSpan(start, start+count, k) }

// word returns the first of a span of wireWords.
func (s *scanner) word(v span) int64 {
	if v.size() == 0 {
		return 0
	}
	return int64(binary.LittleEndian.Uint64(s.messages[v.start:]))
}

// item returns one of a list's items.
func (s *scanner) item(list span, i int) span {
	switch start := int(list.start); list.kind() {
	case wireTexts:
		return s.texts[start+i]
	case wireWords:
		return counted(start+8*i, 1, wireWords)
	default:
		return counted(start+i/8, i%8, wireBits)
	}
}

// appendWire is append for a message's value.
func (c *column) appendWire(s *scanner, v span) (problem mismatch) {
	k, start := v.kind(), int(v.start)
	switch {
	case k == wireWrong:
		return wrongType
	case c.items != nil:
		for i := 0; i < v.size() && problem == ""; i++ {
			problem = c.items.appendWire(s, s.item(v, i))
		}
		c.offsets = append(c.offsets, int32(c.items.length))
	case c.field.Type == dataset.Object:
		return c.appendObject(s.messages[start:v.end()])
	case k == wireText, k == wireASCII:
		if text := s.messages[start:v.end()]; utf8.Valid(text) {
			c.text = append(c.text, text...)
		} else {
			c.appendRepaired(text)
		}
		c.offsets = append(c.offsets, int32(len(c.text)))
	case k == wireBits:
		c.words = append(c.words, int64(s.messages[start]>>v.size()&1))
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
