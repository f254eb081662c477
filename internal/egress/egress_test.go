package egress

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"syscall"
	"testing"
	"time"
)

// The guard is tested as a predicate: nothing here connects to these addresses.
func TestGuard(t *testing.T) {
	for host, refused := range map[string]bool{
		"169.254.169.254": true, "169.254.170.2": true, "::ffff:169.254.169.254": true, "64:ff9b::a9fe:a9fe": true,
		"fe80::1": true, "fe80::1%eth0": true, "fd00:ec2::254": true, "fd00:ec2::254%eth0": true, "fd20:ce::254": true,
		"100.100.100.200": true, "168.63.129.16": true, "192.0.0.192": true,
		"127.0.0.1": false, "::1": false, "10.0.0.1": false, "fd00::1": false, "192.0.2.1": false, "64:ff9b::c000:201": false,
	} {
		onDial, onParse := checkDial("tcp", net.JoinHostPort(host, "80"), nil), CheckHost(host)
		_, onTunnel := checkTunnel(t.Context(), nil, net.JoinHostPort(host, "443"))
		if (onTunnel != nil) != refused || (onDial != nil) != refused || (onParse != nil) != refused {
			t.Errorf("%s: on dialling %v, on parsing %v, by a proxy %v; want refused: %v", host, onDial, onParse, onTunnel, refused)
		}
	}
	if !describe(&net.OpError{Op: "dial", Err: errForbidden}).Misconfigured {
		t.Error("a refused address is not a set-up error")
	}
}

func TestRetryAfter(t *testing.T) {
	now := time.Date(2030, 1, 2, 3, 4, 5, 0, time.UTC)
	for value, want := range map[string]time.Duration{
		"": 0, "soon": 0, "-3": 0, "NaN": 0, "7": 7 * time.Second, "0.5": time.Second / 2, "99999999999999999999": time.Hour,
		"Wed, 02 Jan 2030 03:04:35 GMT": 30 * time.Second, "Wed, 02 Jan 2030 03:00:00 GMT": 0,
	} {
		if got := retryAfter(value, now); got != want {
			t.Errorf("%q: got %v, want %v", value, got, want)
		}
	}
}

func post(t *testing.T, c *Client, url string, body io.Reader) error {
	t.Helper()
	req, err := http.NewRequestWithContext(t.Context(), http.MethodPost, url+"/?token=secret", body)
	if err != nil {
		t.Fatal(err)
	}
	req.Header.Set("Idempotency-Key", "k")
	return c.Deliver(req)
}

func expect(t *testing.T, err error, want Error) {
	t.Helper()
	if got, ok := errors.AsType[*Error](err); !ok || *got != want {
		t.Errorf("got %#v, want %#v", err, want)
	}
}

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func hangUp(w http.ResponseWriter, lastWords string) {
	conn, _, _ := http.NewResponseController(w).Hijack()
	_, _ = io.WriteString(conn, lastWords)
	_ = conn.Close()
}

func TestNothingListens(t *testing.T) {
	// A socket that is bound and does not listen keeps the port from anyone else.
	socket, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer syscall.Close(socket)
	if err := syscall.Bind(socket, &syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}); err != nil {
		t.Fatal(err)
	}
	address, _ := syscall.Getsockname(socket)
	url := fmt.Sprintf("http://127.0.0.1:%d", address.(*syscall.SockaddrInet4).Port)
	expect(t, post(t, Default, url, nil), Error{Reason: "connection refused"})
}

func TestTLSFailuresSendNothing(t *testing.T) {
	server := httptest.NewTLSServer(http.NotFoundHandler())
	defer server.Close()
	expect(t, post(t, Default, server.URL, nil),
		Error{Reason: "the TLS certificate is untrusted, expired or for another host", Misconfigured: true})
	plain := strings.Replace(serve(t, http.NotFound), "http", "https", 1)
	expect(t, post(t, Default, plain, nil), Error{Reason: "the server speaks plain HTTP, not HTTPS", Misconfigured: true})
}

func TestGarbledReplyIsNotQuoted(t *testing.T) {
	url := serve(t, func(w http.ResponseWriter, _ *http.Request) { hangUp(w, "{\"a\":\"record\"}\r\n\r\n") })
	expect(t, post(t, Default, url, nil), Error{Reason: "the connection ended without a valid reply", Unanswered: true})
}

func TestRepeatByTheTransportCountsAsUnanswered(t *testing.T) {
	replies := make(chan int, 3)
	replies <- http.StatusOK
	replies <- 0
	replies <- http.StatusTooManyRequests
	url := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		if status := <-replies; status == 0 {
			hangUp(w, "")
		} else {
			w.WriteHeader(status)
		}
	})
	if err := post(t, Default, url, nil); err != nil {
		t.Fatal(err)
	}
	expect(t, post(t, Default, url, nil), Error{Reason: "HTTP 429 Too Many Requests", Status: 429, Unanswered: true})
}

// A trickle is a body that never ends and never stalls.
type trickle struct{}

func (trickle) Read(p []byte) (int, error) {
	time.Sleep(time.Millisecond)
	return copy(p, "x"), nil
}

func TestTimeouts(t *testing.T) {
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet {
			_ = http.NewResponseController(w).Flush()
		}
		_, _ = io.Copy(io.Discard, r.Body)
		<-r.Context().Done()
	})
	client := New(Timeouts{Stall: 500 * time.Millisecond, Request: 1500 * time.Millisecond})
	t.Run("no reply", func(t *testing.T) {
		t.Parallel()
		expect(t, post(t, client, url, nil), Error{Reason: errStalled.Error(), Unanswered: true})
	})
	t.Run("progress puts off the stall, not the end", func(t *testing.T) {
		t.Parallel()
		expect(t, post(t, client, url, trickle{}), Error{Reason: errTooLong.Error(), Unanswered: true})
	})
	t.Run("a reply that stops", func(t *testing.T) {
		t.Parallel()
		reply, err := client.Do(must(http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)))
		if err == nil {
			defer reply.Body.Close()
			_, err = io.ReadAll(reply.Body)
		}
		if err == nil || err.Error() != errStalled.Error() {
			t.Errorf("got %v", err)
		}
	})
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// A server may refuse a large body from its length alone, and hang up while it is still being sent.
// Taking that for a network failure would retry the same size for ever.
func TestReplyBeforeTheBodyEnds(t *testing.T) {
	body := strings.Repeat("x", 16<<20)
	for _, newServer := range []func(http.Handler) *httptest.Server{httptest.NewServer, httptest.NewTLSServer} {
		server := newServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			hangUp(w, "HTTP/1.1 413 Too Large\r\nContent-Length: 0\r\n\r\n")
		}))
		client := trusting(server)
		for range 5 {
			err := post(t, client, server.URL, strings.NewReader(body))
			expect(t, err, Error{Reason: "HTTP 413 Request Entity Too Large", Status: 413})
		}
		server.Close()
	}
}

func TestSuccessBeforeTheBodyEndsIsNoDelivery(t *testing.T) {
	url := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		hangUp(w, "HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n")
	})
	err := post(t, Default, url, strings.NewReader(strings.Repeat("x", 64<<20)))
	expect(t, err, Error{Reason: "the server answered before it had read the whole body", Unanswered: true})
}

func TestHTTP2(t *testing.T) {
	const size = 4 << 20
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.ContentLength > size {
			w.WriteHeader(http.StatusRequestEntityTooLarge)
		} else if n, _ := io.Copy(io.Discard, r.Body); n != size || r.ProtoMajor != 2 {
			t.Errorf("got %d bytes over %s", n, r.Proto)
		}
	}))
	server.EnableHTTP2 = true
	server.StartTLS()
	defer server.Close()
	client := trusting(server)
	err := post(t, client, server.URL, strings.NewReader(strings.Repeat("x", 2*size)))
	expect(t, err, Error{Reason: "HTTP 413 Request Entity Too Large", Status: 413})
	if err := post(t, client, server.URL, strings.NewReader(strings.Repeat("x", size))); err != nil {
		t.Error(err)
	}
}

func trusting(server *httptest.Server) *Client {
	client := New(Timeouts{})
	client.http.Transport.(*http.Transport).TLSClientConfig = server.Client().Transport.(*http.Transport).TLSClientConfig
	return client
}
