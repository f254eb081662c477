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

	"golang.org/x/sys/unix"
)

// File is for a regular file. One on a network may stall, and the whole program with it, so that stays as it is.
func File(file *os.File) io.ReadWriter {
	var info unix.Statfs_t
	if unix.Fstatfs(int(file.Fd()), &info) == nil {
		switch uint32(info.Type) {
		case unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.TMPFS_MAGIC, unix.OVERLAYFS_SUPER_MAGIC:
			return wrap(file)
		}
	}
	return file
}

func wrap(stream stream) io.ReadWriter {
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
