// Package jsontext holds what reading and writing JSON text have in common:
// finding, quickly, the bytes that cannot stand as they are in a string.
package jsontext

import (
	"encoding/binary"
	"slices"
)

// Padding is how far past a value the fast paths read or write. Buffers that
// have this much spare capacity are used in place.
const Padding = 64

// Block is how many bytes are marked at a time.
const Block = 64

// Mark returns a bit for each byte of text, set for quotes, backslashes,
// control characters and non-ASCII bytes. Bit i is marks[i/8]>>(i%8). At least
// eight zero bytes follow, so that a word can be loaded at any bit. It reuses
// the memory of marks.
func Mark(marks, text []byte) []byte {
	whole := len(text) &^ 63
	marks = slices.Grow(marks[:0], whole/8+16)[:whole/8+16]
	MarkBlocks(marks, text[:whole])

	var tail [64]byte
	n := copy(tail[:], text[whole:])
	MarkBlocks(marks[whole/8:], tail[:])
	last := binary.LittleEndian.Uint64(marks[whole/8:])
	binary.LittleEndian.PutUint64(marks[whole/8:], last&(1<<n-1))
	clear(marks[whole/8+8:])
	return marks
}

// markPortable marks a whole number of 64-byte blocks, eight bytes at a time.
func markPortable(marks, text []byte) {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	for i := range len(text) / 8 {
		word := binary.LittleEndian.Uint64(text[i*8:])
		low := word &^ highs
		// Each sum sets a byte's high bit unless the byte is the kind it looks for.
		plain := (low + 0x60*ones) & (low ^ '"'*ones + 0x7f*ones) & (low ^ '\\'*ones + 0x7f*ones)
		marks[i] = byte((word | ^plain) & highs * 0x0002040810204081 >> 56)
	}
}

// AnyMarked reports whether a bit in [from, to) is set.
func AnyMarked(marks []byte, from, to int) bool {
	for ; to-from > 56; from += 56 {
		if binary.LittleEndian.Uint64(marks[from/8:])>>(from%8)<<8 != 0 {
			return true
		}
	}
	return binary.LittleEndian.Uint64(marks[from/8:])>>(from%8)&(1<<(to-from)-1) != 0
}
