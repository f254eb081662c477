//go:build !amd64 || purego

package jsontext

// MarkBlocks is Mark for the whole Blocks of text, into marks that have room.
func MarkBlocks(marks, text []byte) { markPortable(marks, text[:len(text)&^(Block-1)]) }
