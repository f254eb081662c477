//go:build !linux || race

package rawio

import (
	"io"
	"os"
)

// File leaves the file as it is: the race detector learns the order of events from the usual calls.
func File(file *os.File) io.ReadWriter { return wrap(file) }

func wrap(stream stream) io.ReadWriter { return stream }
