//go:build !purego

package records

import (
	"bytes"

	"golang.org/x/sys/cpu"
)

// PlainLines returns the size and number of the leading lines that are plainly one record each,
// as Lone would find. It may stop early.
func PlainLines(in []byte) (size, count int) {
	if !cpu.X86.HasAVX2 || !cpu.X86.HasBMI1 || len(in) == 0 || in[0] != '{' {
		return 0, 0
	}
	in = in[:min(len(in), MaxSize)]
	checked, count := checkPairs(in)
	return bytes.LastIndexByte(in[:checked], '\n') + 1, count
}

// checkPairs goes through text in blocks until a pair of bytes casts doubt on a line: a '\n' that is not
// between '}' and '{', or a '}' before a blank, a '{' or a byte order mark. It counts the '\n' that it passes.
//
//go:noescape
func checkPairs(text []byte) (checked, newlines int)
