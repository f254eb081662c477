//go:build !purego

package jsontext

import "golang.org/x/sys/cpu"

// MarkBlocks is Mark for the whole Blocks of text, into marks that have room.
func MarkBlocks(marks, text []byte) {
	if cpu.X86.HasAVX2 {
		markAVX2(marks, text)
	} else {
		markPortable(marks, text[:len(text)&^(Block-1)])
	}
}

//go:noescape
func markAVX2(marks, text []byte)
