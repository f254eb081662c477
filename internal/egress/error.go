package egress

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// maxRetryAfter keeps one wrong header from stopping a destination for days.
const maxRetryAfter = time.Hour

// An Error is a request that failed. It holds nothing from the URL, the headers or the reply's
// text, and so does not wrap the errors of net/http, which quote them.
type Error struct {
	Reason string
	// Status is the reply's status, or 0 if there was no reply.
	Status     int
	RetryAfter time.Duration
	// Unanswered is set if the request left, at least once, and got no reply.
	Unanswered bool
	// Misconfigured is set if the fault lies in the address, the certificate or the credentials.
	Misconfigured bool
}

func (e *Error) Error() string { return e.Reason }

// StatusError describes a reply that is not a success.
func StatusError(reply *http.Response) *Error {
	status := reply.StatusCode
	reason := strings.TrimSpace(fmt.Sprintf("HTTP %d %s", status, http.StatusText(status)))
	if status/100 == 3 {
		reason += "; redirects are not followed"
	}
	return &Error{Reason: reason, Status: status, RetryAfter: retryAfter(reply.Header.Get("Retry-After"), time.Now())}
}

func retryAfter(value string, now time.Time) time.Duration {
	var seconds float64
	if date, err := http.ParseTime(value); err == nil {
		seconds = date.Sub(now).Seconds()
	} else if n, err := strconv.ParseFloat(value, 64); err == nil && n > 0 {
		seconds = n
	}
	return time.Duration(min(max(seconds, 0), maxRetryAfter.Seconds()) * float64(time.Second))
}

// describe puts a transport's error in fixed words.
func describe(err error) *Error {
	var (
		own         *Error
		operation   *net.OpError
		dns         *net.DNSError
		certificate *tls.CertificateVerificationError
		errno       syscall.Errno
		network     net.Error
	)
	switch {
	case errors.As(err, &own):
		return new(*own)
	case errors.Is(err, errForbidden):
		return &Error{Reason: errForbidden.Error(), Misconfigured: true}
	case errors.Is(err, errStalled), errors.Is(err, errTooLong):
		return &Error{Reason: err.Error()}
	case errors.Is(err, context.Canceled):
		return &Error{Reason: "the request was canceled"}
	case errors.As(err, &dns):
		return &Error{Reason: "the host's name could not be resolved"}
	case errors.As(err, &certificate):
		return &Error{Reason: "the TLS certificate is untrusted, expired or for another host", Misconfigured: true}
	case errors.As(err, &operation) && operation.Op == "remote error":
		return &Error{Reason: "the server refused the TLS handshake; it may want a client certificate", Misconfigured: true}
	case errors.Is(err, http.ErrSchemeMismatch):
		return &Error{Reason: "the server speaks plain HTTP, not HTTPS", Misconfigured: true}
	case errors.As(err, &errno):
		return &Error{Reason: errno.Error()}
	case errors.As(err, &network) && network.Timeout():
		return &Error{Reason: "the connection timed out"}
	default:
		return &Error{Reason: "the connection ended without a valid reply"}
	}
}
