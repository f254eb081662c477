// Package capnp is Cap'n Proto as a form of record: a dataset's schema, where its fields lie
// in a message, and how a message travels among records that are lines.
//
// A dataset's schema needs only a struct of numbers and lists, so that is all that is read.
package capnp

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"

	"github.com/deliver-logs/deliver/internal/dataset"
)

var le = binary.LittleEndian

// Each field is a union, whose tag has one of these values.
const (
	Absent = iota
	Value
	Null
	unionMembers
)

// A Slot is where a field lies in the root struct.
type Slot struct {
	Tag int // in bytes from the start of the data
	// Value is a bit of the data for a bool, a byte of it for other numbers, and otherwise a pointer's index.
	Value int
}

// A Layout is the struct that the Cap'n Proto compiler makes of a dataset's schema.
// A field's slot depends only on the fields before it. The first word is the fingerprint.
type Layout struct {
	Slots               []Slot // by field
	DataWords, Pointers int
	// Fingerprint stands for the fields' names and types, in order.
	Fingerprint uint64

	earlier map[uint64]int // the number of fields, by the fingerprint of that many
	holes   [wordLog]int   // by the logarithm of its size in bits, a free place in units of that size
}

// Logarithms of sizes in bits.
const (
	bitLog  = 0
	tagLog  = 4
	wordLog = 6
)

// NewLayout lays out a dataset.
func NewLayout(ds *dataset.Dataset) *Layout {
	l := &Layout{DataWords: 1, earlier: make(map[uint64]int, len(ds.Fields))}
	for i, field := range ds.Fields {
		slot := Slot{Tag: 2 * l.allocate(tagLog)}
		switch field.Type {
		case dataset.Bool:
			slot.Value = l.allocate(bitLog)
		case dataset.Int, dataset.Float, dataset.Timestamp:
			slot.Value = wordSize * l.allocate(wordLog)
		default:
			slot.Value = l.Pointers
			l.Pointers++
		}
		l.Slots = append(l.Slots, slot)
		l.Fingerprint = hash(fmt.Appendf(nil, "%016x %s %s", l.Fingerprint, field.Type, dataset.Fold(field.Name)))
		l.earlier[l.Fingerprint] = i + 1
	}
	return l
}

// hash has its top bit set, as the id of a schema file must.
func hash(text []byte) uint64 {
	sum := sha256.Sum256(text)
	return le.Uint64(sum[:]) | 1<<63
}

// allocate takes a hole of the size, or else half of a place twice as large.
func (l *Layout) allocate(sizeLog int) (place int) {
	if sizeLog == wordLog {
		l.DataWords++
		return l.DataWords - 1
	}
	if place = l.holes[sizeLog]; place != 0 {
		l.holes[sizeLog] = 0
		return place
	}
	place = 2 * l.allocate(sizeLog+1)
	l.holes[sizeLog] = place + 1
	return place
}

// Fields returns how many of the first fields a writer knew, or 0 if its schema is of some other dataset.
func (l *Layout) Fields(fingerprint uint64) int {
	if fingerprint == l.Fingerprint {
		return len(l.Slots)
	}
	return l.earlier[fingerprint]
}
