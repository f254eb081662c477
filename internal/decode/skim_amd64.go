//go:build !purego

package decode

import (
	"unsafe"

	"golang.org/x/sys/cpu"
)

var canSkim = cpu.X86.HasAVX2 && cpu.X86.HasBMI1 && cpu.X86.HasBMI2

// skim reads a record's members from i on, for as long as each has a lead that is predicted or in recent, which may
// be nil, and a plain value: ASCII, without escapes, white space or exponents. It rejects nothing: it stops before
// any other member, which the scanner then judges. It returns the last lead that it passed, and their tally.
//
//go:noescape
func skim(text, marks unsafe.Pointer, row *span, recent *[leadBuckets]*lead, previous *lead, i int) (last *lead, end int, keys tally)
