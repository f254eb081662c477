// Package build writes records as Cap'n Proto messages, for made-up records and tests.
package build

import (
	"encoding/binary"
	"fmt"
	"math"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/deliver-logs/deliver/internal/capnp"
	"github.com/deliver-logs/deliver/internal/dataset"
	"github.com/deliver-logs/deliver/internal/decode"
)

var le = binary.LittleEndian

// A Builder makes messages of one segment. It is not safe for concurrent use.
type Builder struct {
	wire    *capnp.Layout
	layout  *decode.Layout
	decoder decode.Decoder
	segment []byte
}

// New returns a Builder for a dataset.
func New(ds *dataset.Dataset) *Builder {
	return &Builder{wire: capnp.NewLayout(ds), layout: decode.WholeLayout(ds)}
}

// Append appends a message for each line of JSON. Undeclared keys are left out,
// and a null in an array becomes the type's zero.
func (b *Builder) Append(dst, lines []byte) ([]byte, error) {
	b.decoder.Reset(b.layout, lines)
	columns := make([]arrow.Array, len(b.wire.Slots))
	for batch := b.decoder.Next(); batch != nil; batch = b.decoder.Next() {
		if len(batch.Rejected) > 0 {
			return nil, fmt.Errorf("a record does not fit its dataset: %s", batch.Rejected[0].Reason)
		}
		for i := range columns {
			columns[i] = batch.Column(i)
		}
		for row := range batch.Sources {
			b.build(batch, columns, row)
			dst = append(le.AppendUint32(le.AppendUint32(dst, 0), uint32(len(b.segment)/8)), b.segment...)
		}
	}
	return dst, nil
}

func (b *Builder) build(batch *decode.Batch, columns []arrow.Array, row int) {
	b.segment = le.AppendUint64(b.segment[:0], uint64(b.wire.DataWords)<<32|uint64(b.wire.Pointers)<<48)
	data, pointers := b.allocate(64*b.wire.DataWords), b.allocate(64*b.wire.Pointers)
	le.PutUint64(b.segment[data:], b.wire.Fingerprint)
	for i, slot := range b.wire.Slots {
		if !batch.Has(row, i) {
			continue
		}
		if b.segment[data+slot.Tag] = capnp.Value; columns[i].IsNull(row) {
			b.segment[data+slot.Tag] = capnp.Null
			continue
		}
		switch itemSize(columns[i]) {
		case capnp.Bits:
			b.put(8*data+slot.Value, columns[i], row)
		case capnp.Words:
			b.put(8*(data+slot.Value), columns[i], row)
		default:
			b.put(8*pointers+64*slot.Value, columns[i], row)
		}
	}
}

func itemSize(values arrow.Array) capnp.ItemSize {
	switch values.(type) {
	case *array.Boolean:
		return capnp.Bits
	case *array.String, *array.List:
		return capnp.Pointers
	}
	return capnp.Words
}

// put writes a value, or a pointer to it, at a bit of the segment.
func (b *Builder) put(bit int, values arrow.Array, i int) {
	at := bit / 8
	switch values := values.(type) {
	case *array.Boolean:
		if values.Value(i) {
			b.segment[at] |= 1 << (bit % 8)
		}
	case *array.Int64:
		le.PutUint64(b.segment[at:], uint64(values.Value(i)))
	case *array.Timestamp:
		le.PutUint64(b.segment[at:], uint64(values.Value(i)))
	case *array.Float64:
		le.PutUint64(b.segment[at:], math.Float64bits(values.Value(i)))
	case *array.String:
		start := b.list(at, capnp.Bytes, len(values.Value(i))+1)
		copy(b.segment[start:], values.Value(i))
	case *array.List:
		from, to := values.ValueOffsets(i)
		size := itemSize(values.ListValues())
		start := b.list(at, size, int(to-from))
		for item := range int(to - from) {
			b.put(8*start+item*size.InBits(), values.ListValues(), int(from)+item)
		}
	}
}

// list makes room for a list, and points to it.
func (b *Builder) list(pointer int, size capnp.ItemSize, count int) (start int) {
	start = b.allocate(count * size.InBits())
	le.PutUint64(b.segment[pointer:], 1|uint64((start-pointer)/8-1)<<2|uint64(size)<<32|uint64(count)<<35)
	return start
}

func (b *Builder) allocate(bits int) (start int) {
	start = len(b.segment)
	b.segment = append(b.segment, make([]byte, (bits+63)/64*8)...)
	return start
}
