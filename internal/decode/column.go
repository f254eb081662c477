package decode

import (
	"bytes"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/deliver-logs/deliver/internal/dataset"
	"github.com/deliver-logs/deliver/internal/jsontext"
)

// cells are one column's spans among those of all columns.
type cells struct {
	spans         []span
	first, stride int
}

// A column builds the Arrow buffers of one field.
type column struct {
	field    dataset.Field
	length   int
	nulls    []int32 // rows
	repaired int

	// Nothing is converted while all values are of the kinds in waitsFor.
	waitsFor, seen kinds
	// bounds then has each one's start and end in the text. It must outlast a conversion, since a printer may have it.
	bounds []int32

	offsets []int32 // strings, JSON and arrays
	text    []byte  // strings and JSON
	words   []int64 // integers, timestamps, booleans, and the bits of floats
	items   *column // arrays

	validity, bits []byte
	scratch        []byte
	nested         scanner // for JSON text inside a string
}

func (c *column) reset(field dataset.Field) {
	c.field, c.length, c.repaired, c.waitsFor, c.seen = field, 0, 0, 0, 0
	c.nulls, c.text, c.words = c.nulls[:0], c.text[:0], c.words[:0]
	c.offsets = append(c.offsets[:0], 0)
	if item, isArray := field.Type.Elem(); isArray {
		if c.items == nil {
			c.items = new(column)
		}
		c.items.reset(dataset.Field{Type: item})
	} else {
		c.items = nil
	}
}

func (c *column) replaced() int {
	if c.items != nil {
		return c.items.repaired
	}
	return c.repaired
}

// fill converts the cells that are new since the last call. After a call to reject its buffers are of no use.
func (c *column) fill(s *scanner, in cells, reject func(row int, field dataset.Field, problem mismatch)) {
	if c.waitsFor != 0 {
		c.reset(c.field)
	}
	for i := in.first + c.length*in.stride; i < len(in.spans); i += in.stride {
		if i = c.appendUsual(s, in, i); i >= len(in.spans) {
			break
		}
		row := c.length
		if problem := c.append(s, in.spans[i]); problem != "" {
			reject(row, c.field, problem)
		}
		c.length = row + 1
	}
}

// append converts one value by the rules for records.
func (c *column) append(s *scanner, v span) mismatch {
	k := v.kind()
	if k >= wireText {
		return c.appendWire(s, v)
	}
	c.length++
	isString := k == plainString || k == otherString
	switch {
	case k == absent, k == null, isString && len(s.body(v)) == 0 && c.field.Type != dataset.String:
		c.appendNull()
		return ""
	case c.items != nil:
		problem := c.appendItems(s, v, isString)
		c.offsets = append(c.offsets, int32(c.items.length))
		return problem
	case c.field.Type == dataset.Object, c.field.Type == dataset.String:
		return c.appendText(s, v)
	}

	text := s.bytes(v)
	if k == plainString {
		text = s.body(v)
	} else if isString {
		c.scratch, _ = jsontext.AppendUnescaped(c.scratch[:0], s.body(v))
		text = c.scratch
	}
	word, problem := convertWord(c.field.Type, text)
	c.words = append(c.words, word)
	return problem
}

func (c *column) appendNull() {
	c.nulls = append(c.nulls, int32(c.length-1))
	c.offsets = append(c.offsets, c.offsets[len(c.offsets)-1])
	c.words = append(c.words, 0)
}

func (c *column) appendText(s *scanner, v span) (problem mismatch) {
	var replaced int
	switch k := v.kind(); {
	case c.field.Type == dataset.Object, k == integer, k == otherNumber:
		c.text, replaced = s.appendJSON(c.text, v)
	case k == plainString:
		c.text = jsontext.AppendShort(c.text, s.body(v))
	case k == otherString:
		c.text, replaced = jsontext.AppendUnescaped(c.text, s.body(v))
	default:
		problem = wrongType
	}
	c.repaired += replaced
	c.offsets = append(c.offsets, int32(len(c.text)))
	return problem
}

// appendJSON appends a value as compact JSON in valid UTF-8.
func (s *scanner) appendJSON(dst []byte, v span) (_ []byte, replaced int) {
	if k := v.kind(); k == otherString || k == otherContainer {
		return jsontext.AppendCompact(dst, s.bytes(v))
	}
	return jsontext.AppendShort(dst, s.bytes(v)), 0
}

// appendItems takes an array, a string that holds one as JSON text, or a lone value.
func (c *column) appendItems(s *scanner, v span, isString bool) mismatch {
	if isString {
		if inner, ok := c.scanNested(s.body(v)); ok {
			s, v = &c.nested, inner
		}
	}
	text, _ := s.pointers()
	if byteAt(text, int(v.start)) != '[' {
		return c.items.append(s, v)
	}
	c.items.reserve(s.bytes(v))
	for i := skipSpace(text, int(v.start)+1); i < v.end()-1; {
		end, k := s.value(i, 0)
		if problem := c.items.append(s, newSpan(i, end, k)); problem != "" {
			return problem
		}
		i = skipSpace(text, skipSpace(text, end)+1)
	}
	return ""
}

// reserve makes room for a long array's items at once: growing by steps takes several times their size.
func (c *column) reserve(list []byte) {
	const long = 64 << 10
	if len(list) < long {
		return
	}
	most := min(bytes.Count(list, []byte{','}), len(list)/2) + 1
	if c.field.Type == dataset.String || c.field.Type == dataset.Object {
		c.offsets, c.text = slices.Grow(c.offsets, most), slices.Grow(c.text, len(list))
	} else {
		c.words = slices.Grow(c.words, most)
	}
}

// scanNested finds an array, or for an array of objects an object, written inside a string.
func (c *column) scanNested(body []byte) (span, bool) {
	var replaced int
	c.scratch, replaced = jsontext.AppendUnescaped(c.scratch[:0], body)
	inner := bytes.Trim(c.scratch, jsonSpace)
	if len(inner) == 0 || inner[0] != '[' && (inner[0] != '{' || c.field.Type != dataset.ObjectArray) {
		return span{}, false
	}
	end, k := c.scanValue(inner)
	if end != len(inner) {
		return span{}, false
	}
	c.items.repaired += replaced
	return newSpan(0, end, k), true
}

const jsonSpace = " \t\r\n"

// scanValue scans, with the nested scanner, the value that opens text. It may change the text's white space.
func (c *column) scanValue(text []byte) (end int, k kind) {
	// To the scanner a line feed ends the text; a carriage return has its place in JSON's grammar.
	for rest := text; ; {
		i := bytes.IndexByte(rest, '\n')
		if i < 0 {
			break
		}
		rest[i], rest = '\r', rest[i+1:]
	}
	c.nested.reset(text)
	return c.nested.value(0, 1)
}

// array wraps the buffers without copying them.
func (c *column) array() arrow.Array {
	dataType := c.field.Arrow().Type
	if c.unseen() {
		return array.MakeArrayOfNull(memory.DefaultAllocator, dataType, c.length)
	}
	buffers := []*memory.Buffer{nil}
	if valid := c.valid(); valid != nil {
		buffers[0] = memory.NewBufferBytes(valid)
	}
	var children []arrow.ArrayData
	offsets := memory.NewBufferBytes(arrow.Int32Traits.CastToBytes(c.offsets))
	switch {
	case c.items != nil:
		buffers, children = append(buffers, offsets), []arrow.ArrayData{c.items.array().Data()}
	case c.field.Type == dataset.String, c.field.Type == dataset.Object:
		buffers = append(buffers, offsets, memory.NewBufferBytes(c.text))
	case c.field.Type == dataset.Bool:
		c.bits = resized(c.bits, c.length, 0)
		for row, word := range c.words {
			c.bits[row/8] |= byte(word) << (row % 8)
		}
		buffers = append(buffers, memory.NewBufferBytes(c.bits))
	default:
		buffers = append(buffers, memory.NewBufferBytes(arrow.Int64Traits.CastToBytes(c.words)))
	}
	return array.MakeFromData(array.NewData(dataType, c.length, buffers, children, len(c.nulls), 0))
}

// valid returns the bitmap of the rows that are not NULL, or nil if that is all.
func (c *column) valid() []byte {
	if len(c.nulls) == 0 {
		return nil
	}
	c.validity = resized(c.validity, c.length, 0xff)
	for _, row := range c.nulls {
		bitutil.ClearBit(c.validity, int(row))
	}
	return c.validity
}

// resized returns a bitmap of n bits with every byte set to fill.
func resized(bitmap []byte, n int, fill byte) []byte {
	size := (n + 7) / 8
	bitmap = slices.Grow(bitmap[:0], size)[:size]
	memory.Set(bitmap, fill)
	return bitmap
}
