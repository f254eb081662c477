// Package egress makes HTTP requests to addresses that users give. It follows no redirect, refuses
// link-local and metadata addresses, bounds every wait, and returns errors that are safe to show.
package egress

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptrace"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
)

const (
	// maxDrained is how much of a reply is read so that its connection can be used again.
	maxDrained = 64 << 10
	// maxReply leaves room for a result for each of a request's rows.
	maxReply = 32 << 20
)

var (
	errStalled = errors.New("the request timed out: the server made no progress")
	errTooLong = errors.New("the request timed out: it took too long in all")
)

// Timeouts bound a request. Zero values are defaults.
type Timeouts struct {
	// Connect bounds connecting, and again the TLS handshake (default 5 s).
	Connect time.Duration
	// Stall bounds the time in which no byte moves, the wait for the reply included (default 30 s).
	Stall time.Duration
	// Request bounds the whole, except for reading the reply to a GET (default 5 min).
	Request time.Duration
}

// A Client is safe for concurrent use.
type Client struct {
	http      *http.Client
	transport *http.Transport
	timeouts  Timeouts
	routes    *lru.Cache[Route, *Client]
	// jobsTrust is set if a job, and not the server's operator, chose which certificates to accept.
	jobsTrust bool
}

// Default has the default timeouts. Sharing it shares connections.
var Default = New(Timeouts{})

// New returns a Client with its own connections.
func New(t Timeouts) *Client {
	t = Timeouts{cmp.Or(t.Connect, 5*time.Second), cmp.Or(t.Stall, 30*time.Second), cmp.Or(t.Request, 5*time.Minute)}
	transport := &http.Transport{
		DialContext:            dialer(t.Connect),
		Proxy:                  environmentProxy,
		GetProxyConnectHeader:  checkTunnel,
		OnProxyConnectResponse: checkProxyReply,
		TLSHandshakeTimeout:    t.Connect,
		ForceAttemptHTTP2:      true,
		HTTP2:                  &http.HTTP2Config{SendPingTimeout: 15 * time.Second},
		// Objects are read as they are stored, whatever their Content-Encoding.
		DisableCompression:  true,
		MaxIdleConns:        256,
		MaxIdleConnsPerHost: 64,
		IdleConnTimeout:     10 * time.Second,
	}
	routes, _ := lru.New[Route, *Client](maxRoutes) // fails only on a bad size
	return &Client{transport: transport, timeouts: t, routes: routes, http: &http.Client{
		Transport:     transport,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
}

// NewRequest returns a request whose body can be sent again. Its error does not quote the URL.
func NewRequest(ctx context.Context, method, url string, body *io.SectionReader) (*http.Request, error) {
	req, err := http.NewRequestWithContext(ctx, method, url, body)
	if err != nil {
		return nil, &Error{Reason: "the destination's URL is not valid", Misconfigured: true}
	}
	req.ContentLength = body.Size()
	req.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(io.NewSectionReader(body.Outer())), nil }
	req.Header.Set("User-Agent", "deliver")
	return req, nil
}

// RoundTrip is Do, for a library that wants a transport.
func (c *Client) RoundTrip(req *http.Request) (*http.Response, error) { return c.Do(req) }

// Do makes a request and returns the reply, whatever its status. Every error is an *Error.
func (c *Client) Do(req *http.Request) (*http.Response, error) {
	reply, _, err := c.do(req)
	return reply, err
}

// Deliver makes a request whose reply matters only for its status. It returns nil for a 2xx to
// the whole body, and otherwise an *Error.
func (c *Client) Deliver(req *http.Request) error {
	reply, w, err := c.do(req)
	if err != nil {
		return err
	}
	_, _ = io.CopyN(io.Discard, reply.Body, maxDrained) // the status has already decided the outcome
	_ = reply.Body.Close()
	return w.outcome(req, reply)
}

// A Reply is what a server said. It may quote the request, so it must never be shown.
type Reply struct {
	Header http.Header
	Body   []byte
}

// Exchange is Deliver for a request whose reply has to be read. It returns that of a failure too.
func (c *Client) Exchange(req *http.Request) (Reply, error) {
	reply, w, err := c.do(req)
	if err != nil {
		return Reply{}, err
	}
	defer reply.Body.Close()
	body, readErr := io.ReadAll(io.LimitReader(reply.Body, maxReply))
	if err = w.outcome(req, reply); err == nil && readErr != nil {
		return Reply{}, &Error{Reason: readErr.Error(), Unanswered: true}
	}
	return Reply{reply.Header, body}, err
}

func (w *watch) outcome(req *http.Request, reply *http.Response) error {
	if reply.StatusCode/100 != 2 {
		failure := StatusError(reply)
		failure.Unanswered = w.connections.Load() > 1
		return failure
	}
	if w.sent.Load() < req.ContentLength {
		return &Error{Reason: "the server answered before it had read the whole body", Unanswered: true}
	}
	return nil
}

func (c *Client) do(req *http.Request) (*http.Response, *watch, error) {
	ctx, cancel := context.WithCancelCause(req.Context())
	w := &watch{
		ctx: ctx, cancel: cancel, patience: c.timeouts.Stall,
		stall: time.AfterFunc(c.timeouts.Stall, func() { cancel(errStalled) }),
		whole: time.AfterFunc(c.timeouts.Request, func() { cancel(errTooLong) }),
	}
	req = req.WithContext(httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GotConn: func(httptrace.GotConnInfo) { w.connections.Add(1) },
	}))
	if req.Body != nil && req.Body != http.NoBody {
		req.Body = requestBody{req.Body, w}
	}
	if again := req.GetBody; again != nil {
		req.GetBody = func() (io.ReadCloser, error) {
			w.sent.Store(0)
			body, err := again()
			return requestBody{body, w}, err
		}
	}
	reply, err := c.http.Do(req)
	if err != nil {
		failure := w.explain(err)
		failure.Unanswered = w.connections.Load() > 0
		w.end()
		return nil, nil, failure
	}
	w.stall.Stop()
	if req.Method == http.MethodGet {
		w.whole.Stop() // the caller reads an object at its own pace
	}
	reply.Body = replyBody{reply.Body, w}
	return reply, w, nil
}

// A watch follows one request, and cancels it when a timer runs out.
type watch struct {
	ctx          context.Context
	cancel       context.CancelCauseFunc
	patience     time.Duration
	stall, whole *time.Timer
	// connections is over 1 if net/http sent the request again, as it does when a connection that
	// it reused turns out to be dead.
	connections atomic.Int32
	// sent counts the body's bytes.
	sent atomic.Int64
}

func (w *watch) explain(err error) *Error { return describe(cmp.Or(context.Cause(w.ctx), err)) }

func (w *watch) end() {
	w.stall.Stop()
	w.whole.Stop()
	w.cancel(nil)
}

type requestBody struct {
	io.ReadCloser
	watch *watch
}

func (b requestBody) Read(p []byte) (int, error) {
	b.watch.stall.Reset(b.watch.patience)
	n, err := b.ReadCloser.Read(p)
	b.watch.sent.Add(int64(n))
	return n, err
}

type replyBody struct {
	io.ReadCloser
	watch *watch
}

func (b replyBody) Read(p []byte) (int, error) {
	b.watch.stall.Reset(b.watch.patience)
	defer b.watch.stall.Stop()
	n, err := b.ReadCloser.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		return n, b.watch.explain(err)
	}
	return n, err
}

func (b replyBody) Close() error {
	defer b.watch.end()
	return b.ReadCloser.Close()
}
