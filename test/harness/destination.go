package harness

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"io/fs"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

// Fault is a way for a Receiver to fail.
type Fault int

// The faults. Each error reply quotes the rows and the request's headers, as a careless service may.
const (
	Healthy       Fault = iota
	Unavailable         // 503
	Throttled           // 429, with Retry-After
	Forbidden           // 403
	TooLarge            // 413 for more than smallBatch rows
	Slow                // keeps the rows, and answers after a second
	Hang                // does nothing until the fault is changed, then closes the connection
	HangUp              // closes the connection without keeping the rows
	KeepAndHang         // keeps the rows, then is as Hang
	LoseTheReply        // keeps the rows, then closes the connection
	KeepAndFail         // keeps the rows, then answers 500
	KeepAndBabble       // keeps the rows, then answers with them instead of HTTP
)

const smallBatch = 20

var statuses = map[Fault]int{
	Unavailable: http.StatusServiceUnavailable, Throttled: http.StatusTooManyRequests, Forbidden: http.StatusForbidden,
	TooLarge: http.StatusRequestEntityTooLarge, KeepAndFail: http.StatusInternalServerError,
}

func (f Fault) keeps() bool {
	return slices.Contains([]Fault{Healthy, Slow, KeepAndHang, LoseTheReply, KeepAndFail, KeepAndBabble}, f)
}

// Receiver is an HTTP collector and, for PUT, an S3 bucket. It keeps each batch under its
// idempotency key or object name, and fails the test if a repeat of one has other rows.
type Receiver struct {
	*httptest.Server
	// Inspect, if set before the first request, sees each one, whether or not it is kept.
	Inspect func(request *http.Request, rows string)
	t       testing.TB

	mu              sync.Mutex
	fault           Fault
	changed         chan struct{} // closed when the fault ends
	batches         map[string]string
	header          http.Header
	failed, repeats int
}

// NewReceiver starts a Receiver. Call it before starting the server, so that it is closed after it.
func NewReceiver(t testing.TB) *Receiver {
	r := &Receiver{t: t, batches: map[string]string{}, changed: make(chan struct{})}
	r.Server = httptest.NewServer(http.HandlerFunc(r.receive))
	t.Cleanup(r.Close)
	return r
}

// S3 is a destination_conf for the receiver as a bucket.
func (r *Receiver) S3(secretKey string) string {
	return "s3://logs/{DATE}?access-key-id=test&secret-access-key=" + secretKey + "&endpoint=" + r.URL
}

// Fail sets how the next requests fail.
func (r *Receiver) Fail(fault Fault) {
	r.mu.Lock()
	defer r.mu.Unlock()
	close(r.changed)
	r.fault, r.changed = fault, make(chan struct{})
}

func (r *Receiver) receive(w http.ResponseWriter, request *http.Request) {
	body, err := io.ReadAll(request.Body)
	if err != nil {
		return // the sender was killed
	}
	rows, err := inflate(body)
	if err != nil {
		r.t.Errorf("%s %s: %v", request.Method, request.URL.Path, err)
	}
	if r.Inspect != nil {
		r.Inspect(request, rows)
	}
	fault, changed := r.keep(request, rows)
	quote := request.Header.Get("Authorization") + " " + rows[:min(len(rows), 500)]
	switch fault {
	case Healthy:
	case Slow:
		time.Sleep(time.Second)
	case Hang, KeepAndHang:
		select {
		case <-changed:
		case <-request.Context().Done():
		}
		panic(http.ErrAbortHandler)
	case HangUp, LoseTheReply:
		panic(http.ErrAbortHandler)
	case KeepAndBabble:
		if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
			_, _ = io.WriteString(conn, quote+"\r\n\r\n") // the sender may be gone
			conn.Close()
		}
	case Throttled:
		w.Header().Set("Retry-After", "1")
		fallthrough
	default:
		http.Error(w, quote, statuses[fault])
	}
}

// keep returns the fault that the request meets.
func (r *Receiver) keep(request *http.Request, rows string) (Fault, <-chan struct{}) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.header = request.Header
	fault := r.fault
	if fault == TooLarge && strings.Count(rows, "\n") <= smallBatch {
		fault = Healthy
	}
	if fault != Healthy {
		r.failed++
	}
	if !fault.keeps() {
		return fault, r.changed
	}
	key, isObject := request.Header.Get("Idempotency-Key"), request.Method == http.MethodPut
	if isObject {
		key = request.URL.Path
	}
	if earlier, repeated := r.batches[key]; repeated {
		r.repeats++
		// The first piece of a split object replaces the whole.
		if isPiece := isObject && strings.HasPrefix(earlier, rows); earlier != rows && !isPiece {
			r.t.Errorf("%q came again with other rows", key)
		}
	}
	r.batches[key] = rows
	return fault, r.changed
}

// Rows returns the rows received, counting a repeated batch once.
func (r *Receiver) Rows() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return sortedLines(slices.Collect(maps.Values(r.batches)))
}

// Forget drops the batches received.
func (r *Receiver) Forget() {
	r.mu.Lock()
	defer r.mu.Unlock()
	clear(r.batches)
}

// Header returns the headers of the last request.
func (r *Receiver) Header() http.Header {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.header
}

// Counts returns how many requests were made to fail, and how many repeated a batch that was kept.
func (r *Receiver) Counts() (failed, repeats int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.failed, r.repeats
}

// Folder is a destination_conf for a folder under the file root.
func (s *Server) Folder(name string) string { return "file://" + filepath.Join(s.FileRoot, name) }

// FolderRows returns the rows of the objects in a folder under the file root.
func (s *Server) FolderRows(name string) []string {
	s.t.Helper()
	var objects []string
	err := filepath.WalkDir(filepath.Join(s.FileRoot, name), func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".log.gz") {
			return err
		}
		compressed, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		rows, err := inflate(compressed)
		objects = append(objects, rows)
		return err
	})
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		s.t.Fatal(err)
	}
	return sortedLines(objects)
}

func inflate(compressed []byte) (string, error) {
	reader, err := gzip.NewReader(bytes.NewReader(compressed))
	if err != nil {
		return "", err
	}
	text, err := io.ReadAll(reader)
	return string(text), err
}

func sortedLines(texts []string) []string {
	var lines []string
	for _, text := range texts {
		for line := range strings.Lines(text) {
			lines = append(lines, strings.TrimSuffix(line, "\n"))
		}
	}
	slices.Sort(lines)
	return lines
}
