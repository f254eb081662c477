//go:build !amd64 || purego

package decode

import "unsafe"

var canSkim = false

func skim(_, _ unsafe.Pointer, _ *span, _ *[leadBuckets]*lead, previous *lead, i int) (last *lead, end int, keys tally) {
	return previous, i, 0
}
