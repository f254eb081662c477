package capnp

import (
	"errors"
	"math"
	"math/bits"
)

// Why a message cannot be read.
var (
	ErrMalformed = errors.New("not a valid Cap'n Proto message")
	ErrTraversal = errors.New("the Cap'n Proto message is past its traversal limit")
)

// MaxBools bounds the items of a message's lists of bools, each of which grows from a bit to a word.
const MaxBools = 1 << 21

// The kinds of pointer.
const (
	structPointer = 0
	listPointer   = 1
	farPointer    = 2
)

// An ItemSize is the kind of a list.
type ItemSize uint8

// The kinds that a dataset's schema uses.
const (
	Bits     ItemSize = 1
	Bytes    ItemSize = 2
	Words    ItemSize = 5
	Pointers ItemSize = 6
)

var itemBits = [8]int{Bits: 1, Bytes: 8, Words: 64, Pointers: 64}

// InBits is the size of one item, or 0 for a kind that no schema uses.
func (s ItemSize) InBits() int { return itemBits[s] }

// A segment is a range of a message's bytes.
type segment struct{ start, end int32 }

func (s segment) holds(at, size int) bool { return at >= int(s.start) && at+size <= int(s.end) }

// A List is the items that a pointer leads to. The zero List is what a null pointer gives.
type List struct {
	At, Count int // At is a position in the message
	Size      ItemSize
	in        segment
}

// Is reports whether the list can be read as one of a kind.
func (l List) Is(size ItemSize) bool { return l.Size == size || l.Size == 0 }

// A Message reads the root struct of one message at a time. The zero value is ready for Open.
type Message struct {
	bytes    []byte
	segments []segment
	data     []byte
	dataAt   int
	pointers List
	// What is left of the traversal limits.
	bytesLeft, boolsLeft int
}

// Open checks a message's framing and every pointer that can be reached from its root. Together they
// may lead to no more bytes than the message has, so pointers that share a target cannot multiply it.
func (m *Message) Open(message []byte) error {
	if !IsWhole(message) || len(message) > math.MaxInt32 {
		return ErrMalformed
	}
	count := int(le.Uint32(message)) + 1
	m.bytes, m.segments = message, m.segments[:0]
	for i, at := 0, tableSize(count); i < count; i++ {
		end := at + wordSize*int(le.Uint32(message[4+4*i:]))
		m.segments, at = append(m.segments, segment{int32(at), int32(end)}), end
	}

	pointer, at, in, ok := m.follow(tableSize(count), m.segments[0])
	dataSize, pointers := wordSize*int(uint16(pointer>>32)), int(pointer>>48)
	if !ok || pointer&3 != structPointer || !in.holds(at, dataSize+wordSize*pointers) {
		return ErrMalformed
	}
	m.data, m.dataAt = message[at:at+dataSize], at
	m.pointers = List{At: at + dataSize, Count: pointers, Size: Pointers, in: in}
	m.bytesLeft, m.boolsLeft = len(message), MaxBools
	return m.check(m.pointers, true)
}

// check follows a list of pointers. The schema nests them no deeper than a list of texts in the root.
func (m *Message) check(pointers List, isRoot bool) error {
	const step = 64 * wordSize
	for at, end := pointers.At, pointers.At+wordSize*pointers.Count; at < end; at += step {
		others, total := nearTexts(m.bytes[at:min(at+step, end)], int(pointers.in.end)-at-wordSize)
		for m.bytesLeft -= total; others != 0; others &= others - 1 {
			if err := m.checkOther(at+wordSize*bits.TrailingZeros64(others), pointers.in, isRoot); err != nil {
				return err
			}
		}
	}
	return m.spend(0)
}

func (m *Message) checkOther(at int, in segment, isRoot bool) error {
	list, ok := m.list(at, in)
	if !ok || !isRoot && list.Size != Bytes {
		return ErrMalformed
	}
	if list.Size == Bits {
		m.boolsLeft -= list.Count
	}
	if err := m.spend(list.Count * list.Size.InBits() / 8); err != nil || list.Size != Pointers || list.Count == 0 {
		return err
	}
	return m.check(list, false)
}

func (m *Message) spend(size int) error {
	if m.bytesLeft -= size; m.bytesLeft < 0 || m.boolsLeft < 0 {
		return ErrTraversal
	}
	return nil
}

// target is where a struct or list pointer leads, given where it lies.
func target(pointer uint64, at int) int { return at + wordSize*(1+int(int32(pointer)>>2)) }

// follow reads the pointer at a position, through any landing pad. It returns the word that
// describes the object, and where the object starts, which may yet be outside its segment.
func (m *Message) follow(at int, in segment) (pointer uint64, start int, _ segment, ok bool) {
	pointer = le.Uint64(m.bytes[at:])
	if pointer&3 != farPointer {
		return pointer, target(pointer, at), in, true
	}
	padWords := 1 + int(pointer>>2&1)
	if at, in, ok = m.far(pointer); !ok || !in.holds(at, wordSize*padWords) {
		return 0, 0, in, false
	}
	pad := le.Uint64(m.bytes[at:])
	if padWords == 1 {
		return pad, target(pad, at), in, true
	}
	start, in, ok = m.far(pad)
	return le.Uint64(m.bytes[at+wordSize:]), start, in, ok && pad&7 == farPointer
}

func (m *Message) far(pointer uint64) (at int, in segment, ok bool) {
	if pointer>>32 >= uint64(len(m.segments)) {
		return 0, in, false
	}
	in = m.segments[pointer>>32]
	return int(in.start) + wordSize*int(uint32(pointer)>>3), in, true
}

func (m *Message) list(at int, in segment) (List, bool) {
	if le.Uint64(m.bytes[at:]) == 0 {
		return List{}, true
	}
	pointer, at, in, ok := m.follow(at, in)
	list := List{At: at, Count: int(pointer >> 35), Size: ItemSize(pointer >> 32 & 7), in: in}
	width := list.Size.InBits()
	return list, ok && pointer&3 == listPointer && width > 0 && in.holds(at, (list.Count*width+7)/8)
}

// Fingerprint returns the root's first field.
func (m *Message) Fingerprint() uint64 {
	if len(m.data) == 0 {
		return 0
	}
	return le.Uint64(m.data)
}

// Tag says which member of a field's union is set.
func (m *Message) Tag(s Slot) int {
	if s.Tag+2 > len(m.data) {
		return Absent
	}
	return int(le.Uint16(m.data[s.Tag:]))
}

// Data returns the position of a byte of the root's data, unless the writer left it out, as it may do with zeros at the end.
func (m *Message) Data(offset int) (at int, written bool) {
	return m.dataAt + offset, offset < len(m.data)
}

// Root returns the root's pointers.
func (m *Message) Root() *List { return &m.pointers }

// Item returns what one of a list of pointers leads to. Open has checked it.
func (m *Message) Item(pointers *List, i int) List {
	if i >= pointers.Count {
		return List{}
	}
	list, _ := m.list(pointers.At+wordSize*i, pointers.in)
	return list
}

// Text is Item for a text, which ends in a zero byte that does not count.
func (m *Message) Text(pointers *List, i int) (at, size int, isText bool) {
	if i >= pointers.Count {
		return 0, 0, true
	}
	at = pointers.At + wordSize*i
	if pointer := le.Uint64(m.bytes[at:]); pointer&kindAndSize == nearText {
		at, size = target(pointer, at), int(pointer>>35)
	} else if list := m.Item(pointers, i); list.Size == Bytes {
		at, size = list.At, list.Count
	} else {
		return 0, 0, pointer == 0
	}
	return at, size - 1, size > 0 && m.bytes[at+size-1] == 0
}
