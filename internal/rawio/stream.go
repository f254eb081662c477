package rawio

import (
	"context"
	"io"
	"net"
	"syscall"
)

// A stream has a file descriptor.
type stream interface {
	io.ReadWriter
	syscall.Conn
}

// Conn is for a socket of package net, which never waits in the kernel.
func Conn(conn net.Conn) net.Conn {
	if socket, ok := conn.(stream); ok {
		return rawConn{conn, wrap(socket)}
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
