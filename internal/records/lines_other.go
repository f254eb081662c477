//go:build !amd64 || purego

package records

// plainLines leaves every line to isOneRecord.
func plainLines([]byte) (size, count int) { return 0, 0 }
