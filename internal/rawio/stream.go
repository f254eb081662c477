package rawio

import (
	"context"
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
func Conn(conn net.Conn) net.Conn {
	if stream, ok := conn.(Stream); ok {
		return rawConn{conn, New(stream)}
	}
	return conn
}

// A Dialer makes connections, as a method of net.Dialer does.
type Dialer = func(ctx context.Context, network, address string) (net.Conn, error)

// Dial puts each connection through Conn.
func Dial(dial Dialer) Dialer {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		return Conn(conn), err
	}
}

type rawConn struct {
	net.Conn
	raw io.ReadWriter
}

func (c rawConn) Read(p []byte) (int, error)  { return c.raw.Read(p) }
func (c rawConn) Write(p []byte) (int, error) { return c.raw.Write(p) }
