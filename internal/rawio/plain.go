//go:build !linux || race

package rawio

import "io"

// New leaves the stream as it is: the race detector learns the order of events from the usual calls.
func New(stream Stream) io.ReadWriter { return stream }
