package egress

import (
	"context"
	"crypto/tls"
	"net"
)

// Dial connects for a protocol other than HTTP, past the same guard and with the route's certificates,
// but never through a proxy. Its error is an *Error.
func (c *Client) Dial(ctx context.Context, address string, secure bool) (conn net.Conn, err error) {
	plain := guardedDialer(c.timeouts.Connect)
	dial := plain.DialContext
	if secure {
		dial = (&tls.Dialer{NetDialer: plain, Config: c.transport.TLSClientConfig}).DialContext
	}
	if conn, err = dial(ctx, "tcp", address); err != nil {
		return nil, describe(err)
	}
	return conn, nil
}

// Timeouts returns the client's, with the defaults filled in.
func (c *Client) Timeouts() Timeouts { return c.timeouts }

// Describe puts the error of a connection from Dial in words that hold nothing from the server.
func Describe(err error) *Error { return describe(err) }
