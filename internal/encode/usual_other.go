//go:build !amd64 || purego

package encode

var canPrintUsual = false

func printUsual(dst []byte, steps []step, _, _ int) (size, left int) { return len(dst), len(steps) }
