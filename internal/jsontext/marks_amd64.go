//go:build !purego

package jsontext

import "golang.org/x/sys/cpu"

func markBlocks(marks, text []byte) {
	if cpu.X86.HasAVX2 {
		markAVX2(marks, text)
	} else {
		markPortable(marks, text)
	}
}

//go:noescape
func markAVX2(marks, text []byte)
