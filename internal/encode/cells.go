package encode

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/deliver-logs/deliver/internal/dataset"
	"github.com/deliver-logs/deliver/internal/jsontext"
)

// A Cell heads one entry of a Parquet column. A row in the Cells syntax is a run of them, so it
// can be measured, held back or split off as a row of text is. It lives only in memory.
//
// Columns are the schema's leaves, in order. Every field is optional, and a list has Parquet's three
// levels. A cell at its column's highest definition level is followed by its value: for text a
// 32-bit length and the bytes, else 64 bits. A top-level NULL has no cell.
type Cell uint32

// MaxColumns bounds the leaves of a schema of cells.
const MaxColumns = 4096

// UndeclaredColumn has a record's undeclared members, as one JSON object.
const UndeclaredColumn = "_undeclared"

// Column is the leaf's index.
func (c Cell) Column() int { return int(c & 0xffff) }

// Definition is Parquet's definition level.
func (c Cell) Definition() int16 { return int16(c >> 16 & 0xff) }

// Repetition is Parquet's repetition level.
func (c Cell) Repetition() int16 { return int16(c >> 24) }

func appendCell(dst []byte, column int, definition, repetition uint8) []byte {
	return binary.LittleEndian.AppendUint32(dst, uint32(column)|uint32(definition)<<16|uint32(repetition)<<24)
}

// Fields describes the keys as typed columns.
func (s *Shape) Fields() []arrow.Field { return fieldsOf(s.keys) }

func fieldsOf(keys []Key) []arrow.Field {
	fields := make([]arrow.Field, len(keys))
	for i, key := range keys {
		switch key.Source {
		case FromKeys:
			fields[i] = arrow.Field{Name: key.Name, Type: arrow.StructOf(fieldsOf(key.Keys)...)}
		case FromUndeclared:
			name := UndeclaredColumn
			for slices.ContainsFunc(keys, func(other Key) bool { return dataset.Fold(other.Name) == name }) {
				name = "_" + name
			}
			fields[i] = dataset.Field{Name: name, Type: dataset.Object}.Arrow()
		default:
			fields[i] = key.Field
			fields[i].Name = key.Name
		}
	}
	return fields
}

type nodeKind uint8

const (
	wordNode nodeKind = iota
	textNode
	undeclaredNode
	groupNode
	listNode
)

// A node is one field of the schema, at any depth, bound to a batch.
type node struct {
	values                 // validity, and offsets for text and lists
	kind                   nodeKind
	word                   func(row int) uint64
	children               []node
	first, end             int // its leaves
	definition, repetition uint8
	fromInput              bool
}

func (r *Rows) bindCells(reply arrow.RecordBatch) error {
	var root node
	for _, key := range r.shape.keys {
		if key.Source == FromInput && r.input.Unseen(key.Column) {
			root.end++ // a dataset's field is one leaf
			continue
		}
		n, err := r.bindKey(key, reply, root)
		if err != nil {
			return err
		}
		root.adopt(n)
	}
	r.nodes = root.children
	return nil
}

// child begins the node that follows a parent's children so far.
func (n *node) child() node {
	return node{first: n.end, end: n.end, definition: n.definition + 1, repetition: n.repetition, fromInput: n.fromInput}
}

func (n *node) adopt(child node) { n.children, n.end = append(n.children, child), child.end }

func (r *Rows) bindKey(key Key, reply arrow.RecordBatch, parent node) (node, error) {
	n := parent.child()
	switch key.Source {
	case FromUndeclared:
		n.kind, n.end = undeclaredNode, n.first+1
	case FromKeys:
		n.kind = groupNode
		for _, member := range key.Keys {
			child, err := r.bindKey(member, reply, n)
			if err != nil {
				return n, err
			}
			n.adopt(child)
		}
	case FromInput:
		n.fromInput = true
		return n, n.bind(key.Field.Type, r.input.Column(key.Column))
	case FromReply:
		return n, n.bind(key.Field.Type, reply.Column(key.Column))
	}
	return n, nil
}

func (n *node) bind(promised arrow.DataType, column arrow.Array) error {
	nested, _ := promised.(arrow.NestedType)
	if actual, _ := column.DataType().(arrow.NestedType); column.DataType().ID() != promised.ID() ||
		nested != nil && nested.NumFields() != actual.NumFields() {
		return fmt.Errorf("a column of type %s has values of type %s", promised, column.DataType())
	}
	n.validity = validityOf(column)
	switch column := column.(type) {
	case *array.String:
		n.kind = textNode
		n.offsets, n.data = textOf(column)
	case *array.Int64:
		n.word = func(row int) uint64 { return uint64(column.Value(row)) }
	case *array.Uint64:
		n.word = column.Value
	case *array.Timestamp:
		n.word = func(row int) uint64 { return uint64(column.Value(row)) }
	case *array.Float64:
		n.word = func(row int) uint64 { return math.Float64bits(column.Value(row)) }
	case *array.Float32:
		n.word = func(row int) uint64 { return math.Float64bits(float64(column.Value(row))) }
	case *array.Boolean:
		n.word = func(row int) (bit uint64) {
			if column.Value(row) {
				bit = 1
			}
			return bit
		}
	case *array.Null:
	case *array.List:
		n.kind, n.offsets = listNode, column.Offsets()
		item := n.child()
		item.definition++
		item.repetition++
		err := item.bind(nested.Fields()[0].Type, column.ListValues())
		n.adopt(item)
		return err
	case *array.Struct:
		n.kind = groupNode
		for i, field := range nested.Fields() {
			member := n.child()
			if err := member.bind(field.Type, column.Field(i)); err != nil {
				return err
			}
			n.adopt(member)
		}
		return nil
	default:
		return fmt.Errorf("cannot store values of type %s", column.DataType())
	}
	n.end++
	return nil
}

func (r *Rows) appendCells(dst []byte, replyRow, inputRow int) []byte {
	r.limit = len(dst) + MaxRow
	for i := range r.nodes {
		dst = r.appendNode(dst, &r.nodes[i], replyRow, inputRow, 0)
	}
	return dst
}

func (r *Rows) appendNode(dst []byte, n *node, replyRow, inputRow int, repetition uint8) []byte {
	if len(dst) > r.limit {
		return dst
	}
	row := replyRow
	if n.fromInput {
		row = inputRow
	}
	if n.isNull(row) {
		if n.definition == 1 {
			return dst
		}
		return n.appendEmpty(dst, n.definition-1, repetition)
	}
	switch n.kind {
	case wordNode:
		return binary.LittleEndian.AppendUint64(appendCell(dst, n.first, n.definition, repetition), n.word(row))
	case textNode:
		return r.appendTextCell(dst, n, repetition, n.data[n.offsets[row]:n.offsets[row+1]])
	case undeclaredNode:
		if members := r.input.Undeclared(inputRow); len(members) > 0 {
			r.scratch = appendObject(r.scratch[:0], members)
			dst = r.appendTextCell(dst, n, 0, r.scratch)
		}
	case groupNode:
		for i := range n.children {
			dst = r.appendNode(dst, &n.children[i], replyRow, inputRow, repetition)
		}
	case listNode:
		from, to, item := int(n.offsets[row]), int(n.offsets[row+1]), &n.children[0]
		if from == to {
			return n.appendEmpty(dst, n.definition, repetition)
		}
		for i := from; i < to; i++ {
			dst, repetition = r.appendNode(dst, item, i, i, repetition), item.repetition
		}
	}
	return dst
}

func (r *Rows) appendTextCell(dst []byte, n *node, repetition uint8, text []byte) []byte {
	dst = binary.LittleEndian.AppendUint32(appendCell(dst, n.first, n.definition, repetition), uint32(len(text)))
	dst = jsontext.AppendShort(dst, text)
	if r.format.Defuse {
		Defuse(dst[len(dst)-len(text):])
	}
	return dst
}

func (n *node) appendEmpty(dst []byte, definition, repetition uint8) []byte {
	for column := n.first; column < n.end; column++ {
		dst = appendCell(dst, column, definition, repetition)
	}
	return dst
}
