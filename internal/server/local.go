package server

import (
	"bytes"
	"io"
	"net/http"
)

// localTransport hands requests to a handler, for calls that must be made before the port is served.
type localTransport struct{ handler http.Handler }

func (t localTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	w := &localReply{header: http.Header{}, status: http.StatusOK}
	t.handler.ServeHTTP(w, r.Clone(r.Context()))
	return &http.Response{StatusCode: w.status, Header: w.header, Body: io.NopCloser(w)}, nil
}

type localReply struct {
	bytes.Buffer
	header http.Header
	status int
}

func (w *localReply) Header() http.Header    { return w.header }
func (w *localReply) WriteHeader(status int) { w.status = status }
