//go:build !purego

package encode

import "golang.org/x/sys/cpu"

var canPrintUsual = cpu.X86.HasAVX2 && cpu.X86.HasBMI1 && cpu.X86.HasBMI2

// printUsual prints steps into the spare capacity of dst, and returns its new length and how many steps are left.
// It stops before one that takes more than a copy or a whole number below 1e16, or that does not fit.
//
//go:noescape
func printUsual(dst []byte, steps []step, replyRow, inputRow int) (size, left int)
