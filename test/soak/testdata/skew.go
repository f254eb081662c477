package time

import (
	"sync/atomic"
	"syscall"
	"unsafe"
)

// skew is the seconds that Now adds to the wall clock. It is a file's memory, which the test shares.
var skew = func() *atomic.Int64 {
	path, _ := syscall.Getenv("SOAK_CLOCK")
	file, err := syscall.Open(path, syscall.O_RDONLY, 0)
	if err != nil {
		panic(err)
	}
	defer syscall.Close(file)
	shared, err := syscall.Mmap(file, 0, 8, syscall.PROT_READ, syscall.MAP_SHARED)
	if err != nil {
		panic(err)
	}
	return (*atomic.Int64)(unsafe.Pointer(&shared[0]))
}()
