//go:build !amd64 || purego

package records

// PlainLines leaves every line to the slower check.
func PlainLines([]byte) (size, count int) { return 0, 0 }
