//go:build !amd64 || purego

package decode

import "unsafe"

var canSkim = false

func skim(_, _ unsafe.Pointer, _ *span, previous *lead, i int) (last *lead, end int, keys tally) {
	return previous, i, 0
}
