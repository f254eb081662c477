package encode

import (
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/deliver-logs/deliver/internal/dataset"
	"github.com/deliver-logs/deliver/internal/jsontext"
)

type valueKind uint8

const (
	noValue valueKind = iota
	undeclaredMembers
	undeclaredObject
	openString // what is printed from here to closeString is JSON, to be turned into a string
	closeString
	plainText // no value in the column needs an escape
	markedText
	jsonText
	excerpts // jsonText with two offsets for each row
	integers
	floats
	booleans
	printed
)

// values is one Arrow array, ready to print.
type values struct {
	kind     valueKind
	validity []byte // nil when there is no NULL
	offsets  []int32
	data     []byte // with jsontext.Padding; for booleans, their bits
	marks    []byte
	integers []int64
	floats   []float64
	instants []arrow.Timestamp
	print    func(dst []byte, row int) []byte
}

func (v *values) isNull(row int) bool {
	return v.validity != nil && bit(v.validity, row) == 0
}

func bit(bitmap []byte, i int) byte { return bitmap[i>>3] >> (i & 7) & 1 }

func (v *values) append(dst []byte, row int) []byte {
	if v.isNull(row) {
		return append(dst, "null"...)
	}
	return v.appendValue(dst, row)
}

func (v *values) appendValue(dst []byte, row int) []byte {
	switch v.kind {
	case plainText, markedText:
		from, to := v.offsets[row], v.offsets[row+1]
		if v.kind == markedText && jsontext.AnyMarked(v.marks, int(from), int(to)) {
			return jsontext.AppendQuoted(dst, v.data[from:to])
		}
		return append(jsontext.AppendShort(append(dst, '"'), v.data[from:to]), '"')
	case jsonText:
		return jsontext.AppendShort(dst, v.data[v.offsets[row]:v.offsets[row+1]])
	case excerpts:
		return jsontext.AppendShort(dst, v.data[v.offsets[2*row]:v.offsets[2*row+1]])
	case integers:
		return strconv.AppendInt(dst, v.integers[row], 10)
	case floats:
		return appendFloat(dst, v.floats[row], 64)
	case booleans:
		return strconv.AppendBool(dst, bit(v.data, row) == 1)
	case printed:
		return v.print(dst, row)
	}
	return dst
}

// A binder makes values, with memory that lasts from batch to batch.
type binder struct {
	times     TimeFormat
	format    Format
	scratch   []byte
	marks     [][]byte
	marksUsed int
}

// bind takes arrays as they come from the decoder or the wire: never slices of others.
func (b *binder) bind(field arrow.Field, column arrow.Array) (v values, err error) {
	v.kind, v.validity = printed, validityOf(column)
	switch column := column.(type) {
	case *array.String:
		b.bindText(&v, column, dataset.IsJSON(field))
	case *array.Int64:
		v.kind, v.integers = integers, column.Int64Values()
	case *array.Uint64:
		v.print = func(dst []byte, row int) []byte { return strconv.AppendUint(dst, column.Value(row), 10) }
	case *array.Float64:
		v.kind, v.floats = floats, column.Float64Values()
	case *array.Float32:
		v.print = func(dst []byte, row int) []byte { return appendFloat(dst, float64(column.Value(row)), 32) }
	case *array.Boolean:
		v.kind, v.data = booleans, bytesOf(column.Data().Buffers()[1])[:(column.Len()+7)/8]
	case *array.Timestamp:
		v.instants = column.TimestampValues()
		printer := timePrinter{format: b.times}
		v.print = func(dst []byte, row int) []byte { return printer.append(dst, int64(column.Value(row))) }
	case *array.Null:
	case *array.List:
		v.print, err = b.bindList(asJSON, column)
	case *array.Struct:
		v.print, err = b.bindStruct(column)
	default:
		err = fmt.Errorf("cannot print values of type %s", column.DataType())
	}
	return v, err
}

func validityOf(column arrow.Array) []byte {
	switch {
	case column.DataType().ID() == arrow.NULL:
		return make([]byte, column.Len()/8+1)
	case column.NullN() > 0 && len(column.NullBitmapBytes()) > 0:
		return column.NullBitmapBytes()[:(column.Len()+7)/8]
	}
	return nil
}

func textOf(column *array.String) (offsets []int32, data []byte) {
	if column.Len() == 0 {
		return nil, nil
	}
	return column.ValueOffsets(), slices.Grow(bytesOf(column.Data().Buffers()[2]), jsontext.Padding)
}

func bytesOf(buffer *memory.Buffer) []byte {
	if buffer == nil {
		return nil
	}
	return buffer.Bytes()
}

func (b *binder) bindText(v *values, column *array.String, isJSON bool) {
	v.kind = jsonText
	if v.offsets, v.data = textOf(column); isJSON || column.Len() == 0 {
		return
	}
	if b.marksUsed == len(b.marks) {
		b.marks = append(b.marks, nil)
	}
	marks := jsontext.Mark(b.marks[b.marksUsed], v.data)
	b.marks[b.marksUsed] = marks
	if v.kind = plainText; jsontext.AnyMarked(marks, 0, len(v.data)) {
		v.kind, v.marks = markedText, marks
		b.marksUsed++
	}
}

func (b *binder) bindList(items style, column *array.List) (func([]byte, int) []byte, error) {
	item, err := b.bindAs(items, column.DataType().(*arrow.ListType).ElemField(), column.ListValues())
	return func(dst []byte, row int) []byte {
		dst = append(dst, '[')
		from, to := column.ValueOffsets(row)
		for i := from; i < to; i++ {
			if i > from {
				dst = append(dst, ',')
			}
			dst = item.append(dst, int(i))
		}
		return append(dst, ']')
	}, err
}

func (b *binder) bindStruct(column *array.Struct) (func([]byte, int) []byte, error) {
	fields := column.DataType().(*arrow.StructType).Fields()
	keys, members := make([][]byte, len(fields)), make([]values, len(fields))
	for i, field := range fields {
		keys[i] = append(jsontext.AppendQuoted(nil, []byte(field.Name)), ':')
		if i > 0 {
			keys[i] = slices.Insert(keys[i], 0, ',')
		}
		var err error
		if members[i], err = b.bind(field, column.Field(i)); err != nil {
			return nil, err
		}
	}
	return func(dst []byte, row int) []byte {
		dst = append(dst, '{')
		for i := range members {
			dst = members[i].append(append(dst, keys[i]...), row)
		}
		return append(dst, '}')
	}, nil
}

// appendFloat prints the fewest digits that read back as f, and null for what JSON cannot say.
func appendFloat(dst []byte, f float64, bits int) []byte {
	size := math.Abs(f)
	switch {
	case size != size || size > math.MaxFloat64:
		return append(dst, "null"...)
	case bits == 64 && 1 <= size && size < 1<<53 && f == float64(int64(f)):
		return strconv.AppendInt(dst, int64(f), 10)
	case size != 0 && (size < 1e-6 || size >= 1e21):
		return strconv.AppendFloat(dst, f, 'e', -1, bits)
	}
	return strconv.AppendFloat(dst, f, 'f', -1, bits)
}
