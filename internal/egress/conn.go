package egress

import (
	"context"
	"net"
	"time"
)

// replyGrace is the longest that a failed write waits for a reply to be read.
const replyGrace = time.Second

func guardedDialer(timeout time.Duration) *net.Dialer {
	return &net.Dialer{Timeout: timeout, Control: checkDial}
}

func dialer(timeout time.Duration) func(context.Context, string, string) (net.Conn, error) {
	d := guardedDialer(timeout)
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := d.DialContext(ctx, network, address)
		if err != nil {
			return nil, err
		}
		open, closed := context.WithCancel(context.Background())
		return &patientConn{Conn: conn, done: open.Done(), closed: closed}, nil
	}
}

// A patientConn holds back a write's error until net/http has read what the server said and closed
// the connection. A server may answer 413 and hang up while the body is still being sent; net/http
// would report only the broken write, and the same batch would be retried for ever.
type patientConn struct {
	net.Conn
	done   <-chan struct{}
	closed func()
}

func (c *patientConn) Write(p []byte) (int, error) {
	n, err := c.Conn.Write(p)
	if err != nil {
		select {
		case <-c.done:
		case <-time.After(replyGrace):
		}
	}
	return n, err
}

func (c *patientConn) Close() error {
	c.closed()
	return c.Conn.Close()
}
