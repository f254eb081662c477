package rawio

import (
	"io"
	"net"
	"syscall"
)

// A Stream has a file descriptor.
type Stream interface {
	io.ReadWriter
	syscall.Conn
}

// Conn is New for code that needs the rest of a connection too.
func Conn(conn *net.UnixConn) net.Conn { return rawConn{conn, New(conn)} }

type rawConn struct {
	net.Conn
	raw io.ReadWriter
}

func (c rawConn) Read(p []byte) (int, error)  { return c.raw.Read(p) }
func (c rawConn) Write(p []byte) (int, error) { return c.raw.Write(p) }
