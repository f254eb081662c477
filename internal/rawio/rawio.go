//go:build linux && !race

// Package rawio reads and writes without telling Go's scheduler. It is for large copies to and from the
// kernel that seldom wait. The scheduler takes each of those for a blocked call: it moves the
// goroutine to another thread, and its monitor wakes every 20 µs for as long as that goes on.
package rawio

import (
	"io"
	"os"
	"syscall"
	"unsafe"
)

// New is for a regular file, or a socket of package net.
func New(stream Stream) io.ReadWriter {
	conn, err := stream.SyscallConn()
	if err != nil {
		return stream // which gives the error again
	}
	return raw{conn}
}

type raw struct{ conn syscall.RawConn }

func (r raw) Read(p []byte) (int, error) {
	n, err := call(r.conn.Read, syscall.SYS_READ, "read", p)
	if n == 0 && len(p) > 0 && err == nil {
		return 0, io.EOF
	}
	return n, err
}

func (r raw) Write(p []byte) (written int, err error) {
	for n := 0; written < len(p) && err == nil; written += n {
		n, err = call(r.conn.Write, syscall.SYS_WRITE, "write", p[written:])
	}
	return written, err
}

func call(whenReady func(func(fd uintptr) bool) error, trap uintptr, name string, p []byte) (int, error) {
	var n uintptr
	var errno syscall.Errno
	err := whenReady(func(fd uintptr) bool {
		for errno = syscall.EINTR; errno == syscall.EINTR; {
			n, _, errno = syscall.RawSyscall(trap, fd, uintptr(unsafe.Pointer(unsafe.SliceData(p))), uintptr(len(p)))
		}
		return errno != syscall.EAGAIN
	})
	if err == nil && errno != 0 {
		err = os.NewSyscallError(name, errno)
	}
	if err != nil {
		return 0, err
	}
	return int(n), nil
}
