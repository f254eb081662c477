package ingest_test

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/deliver-logs/deliver/internal/dataset"
	"github.com/deliver-logs/deliver/internal/ingest"
	"github.com/deliver-logs/deliver/internal/stream"
)

const (
	path = "/ingest/http_requests"
	// wrappedSpec has a wrapper, and a field that the Logpush probes also have.
	wrappedSpec = "name: wrapped\nrecords_path: Records\nfields:\n  content: string\n"
)

// A server is the handler on loopback, over a real log.
type server struct {
	testing.TB
	http     *httptest.Server
	logs     *stream.Folder
	registry *prometheus.Registry
}

type options struct {
	ingest ingest.Config
	log    stream.Config
	http2  bool
}

func start(t testing.TB, o options) *server {
	s := &server{TB: t, registry: prometheus.NewRegistry()}
	o.log.Dir = t.TempDir()
	spec := filepath.Join(o.log.Dir, "wrapped.yaml")
	s.must(os.WriteFile(spec, []byte(wrappedSpec), 0o600))
	catalog, err := dataset.NewCatalog(spec)
	s.must(err)
	s.logs, err = stream.Open(o.log)
	s.must(err)
	t.Cleanup(func() { s.must(s.logs.Close()) })

	o.ingest.Logs, o.ingest.Datasets, o.ingest.Registerer = s.logs, catalog, s.registry
	if o.ingest.Authorize == nil {
		o.ingest.Authorize = func(*http.Request, string) error { return nil }
	}
	mux := http.NewServeMux()
	mux.Handle(ingest.Pattern, ingest.New(o.ingest))
	s.http = httptest.NewUnstartedServer(mux)
	if s.http.EnableHTTP2 = o.http2; o.http2 {
		s.http.StartTLS()
	} else {
		s.http.Start()
	}
	t.Cleanup(s.http.Close)
	transport, _ := s.http.Client().Transport.(*http.Transport)
	transport.MaxIdleConnsPerHost = ingest.DefaultMaxRequests
	return s
}

func (s *server) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

type answer struct {
	status int
	header http.Header
	body   string
}

func readAnswer(response *http.Response, err error) answer {
	if err != nil {
		return answer{body: err.Error()}
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return answer{body: err.Error()}
	}
	return answer{response.StatusCode, response.Header, string(body)}
}

// postFrom sends a body, with headers given as "Name: value". A failure has the status 0.
func (s *server) postFrom(path string, body io.Reader, headers ...string) answer {
	request, err := http.NewRequestWithContext(s.Context(), http.MethodPost, s.http.URL+path, body)
	if err != nil {
		return answer{body: err.Error()}
	}
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		request.Header.Add(name, value)
	}
	return readAnswer(s.http.Client().Do(request)) //nolint:bodyclose // readAnswer closes it
}

func (s *server) post(path, body string, headers ...string) answer {
	return s.postFrom(path, strings.NewReader(body), headers...)
}

// begin sends the headers of a body of some length, and only its start.
func (s *server) begin(length int, sent string) *net.TCPConn {
	s.Helper()
	addr, _ := s.http.Listener.Addr().(*net.TCPAddr)
	conn, err := net.DialTCP("tcp", nil, addr)
	s.must(err)
	s.Cleanup(func() { _ = conn.Close() })
	_, err = fmt.Fprintf(conn, "POST %s HTTP/1.1\r\nHost: test\r\nContent-Length: %d\r\n\r\n%s", path, length, sent)
	s.must(err)
	return conn
}

func answerOn(conn net.Conn) answer {
	defer conn.Close()
	return readAnswer(http.ReadResponse(bufio.NewReader(conn), nil)) //nolint:bodyclose // readAnswer closes it
}

func (s *server) expect(got answer, status int, text string) {
	s.Helper()
	if got.status != status || !strings.Contains(got.body, text) {
		s.Fatalf("got %d %s, want %d with %q", got.status, got.body, status, text)
	}
}

// eachFrame visits a zone's frames with their data.
func (s *server) eachFrame(dataset, zone string, visit func(stream.Frame, []byte)) {
	s.Helper()
	log, err := s.logs.Log(dataset)
	s.must(err)
	var data []byte
	for page := (stream.Page{}); !page.AtHead; {
		page, err = log.Scan(s.Context(), page.Next, zone, page.Frames)
		s.must(err)
		for _, frame := range page.Frames {
			data, err = log.Read(s.Context(), frame, data[:0])
			s.must(err)
			visit(frame, data)
		}
	}
}

func (s *server) stored(dataset, zone string) string {
	s.Helper()
	var all strings.Builder
	s.eachFrame(dataset, zone, func(_ stream.Frame, data []byte) { all.Write(data) })
	return all.String()
}

func (s *server) expectStored(want string) {
	s.Helper()
	if got := s.stored("http_requests", ""); got != want {
		s.Fatalf("the log has %d bytes, %.100q; want %d, %.100q", len(got), got, len(want), want)
	}
}

// metric returns the gauge or counter whose labels have these values, in the order of their names.
func (s *server) metric(name string, labels ...string) float64 {
	s.Helper()
	families, err := s.registry.Gather()
	s.must(err)
	for _, family := range families {
		for _, m := range family.GetMetric() {
			key := []string{family.GetName()}
			for _, label := range m.GetLabel() {
				key = append(key, label.GetValue())
			}
			if strings.Join(key, " ") == strings.Join(append([]string{name}, labels...), " ") {
				return m.GetGauge().GetValue() + m.GetCounter().GetValue()
			}
		}
	}
	return 0
}

func (s *server) await(what string, condition func() bool) {
	s.Helper()
	for deadline := time.Now().Add(time.Minute); !condition(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			s.Fatalf("gave up waiting for %s", what)
		}
	}
}

func (s *server) awaitInProgress(n float64) {
	s.Helper()
	s.await(fmt.Sprint(n, " requests in progress"), func() bool { return s.metric("deliver_ingest_requests_in_progress") == n })
}

func gzipped(text string) string {
	var out bytes.Buffer
	w, _ := gzip.NewWriterLevel(&out, gzip.BestSpeed)
	_, _ = io.WriteString(w, text)
	_ = w.Close()
	return out.String()
}

func zstded(text string) string {
	w, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1))
	return string(w.EncodeAll([]byte(text), nil))
}

// numbered returns n records that differ.
func numbered(n int) string {
	var out []byte
	for i := range uint64(n) {
		out = fmt.Appendf(out, `{"RayID":"%016x","EdgeResponseBytes":%d}`+"\n", i*0x9e3779b97f4a7c15, i)
	}
	return string(out)
}
