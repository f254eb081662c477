package main

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/klauspost/compress/gzip"
	"golang.org/x/sync/errgroup"
)

const (
	largeRequest = 5000 // records
	connections  = 4
)

// A form is how the input is sent. The zero value is large gzip requests on a few connections.
type form struct {
	Records, Connections int
	Plain                bool
}

type sender struct {
	lines  [][]byte
	client http.Client
	sink   sink

	mu       sync.Mutex
	prepared map[form][][]byte

	largestSent atomic.Int64 // acknowledged records of the largest zone
}

func newSender(lines [][]byte) *sender {
	s := &sender{lines: lines, prepared: map[form][][]byte{}}
	// Benthos would spend most of its time on a small request in compressing its empty reply.
	transport := &http.Transport{MaxIdleConnsPerHost: maxSmallRequests, DisableCompression: true}
	s.client = http.Client{Timeout: 2 * time.Minute, Transport: transport}
	return s
}

// bodies returns the input as requests, which it makes only once.
func (s *sender) bodies(f form) [][]byte {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.prepared[f] == nil {
		for group := range slices.Chunk(s.lines, cmp.Or(f.Records, largeRequest)) {
			// Benthos would take a final newline for an empty record.
			body := bytes.TrimSpace(slices.Concat(group...))
			if !f.Plain {
				body = gzipped(body)
			}
			s.prepared[f] = append(s.prepared[f], body)
		}
	}
	return s.prepared[f]
}

var gzipWriters = sync.Pool{New: func() any { return gzip.NewWriter(nil) }}

func gzipped(text []byte) []byte {
	var out bytes.Buffer
	w, _ := gzipWriters.Get().(*gzip.Writer)
	defer gzipWriters.Put(w)
	w.Reset(&out)
	// Writing to memory cannot fail.
	_, _ = w.Write(text)
	_ = w.Close()
	return out.Bytes()
}

// post sends a body, again and again for a while if the server is busy.
func (s *sender) post(o order, query string, body []byte) error {
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(100 * time.Millisecond) {
		request, err := http.NewRequest(http.MethodPost, o.URL+query, bytes.NewReader(body))
		if err != nil {
			return err
		}
		request.Header.Set("Authorization", "Bearer "+o.Token)
		if !o.Form.Plain {
			request.Header.Set("Content-Encoding", "gzip")
		}
		response, err := s.client.Do(request)
		if err != nil {
			return err
		}
		reply, err := io.ReadAll(response.Body)
		response.Body.Close()
		if err != nil || response.StatusCode/100 == 2 {
			return err
		}
		busy := response.StatusCode == http.StatusTooManyRequests || response.StatusCode == http.StatusServiceUnavailable
		if !busy || time.Now().After(deadline) {
			return fmt.Errorf("the server answered %s: %s", response.Status, reply)
		}
	}
}

// push sends the whole input as fast as the server takes it, and waits for all of its output.
func (s *sender) push(o order) (answer, error) {
	bodies := slices.Repeat(s.bodies(o.Form), max(o.Times, 1))
	start := time.Now()
	var group errgroup.Group
	group.SetLimit(cmp.Or(o.Form.Connections, connections))
	for _, body := range bodies {
		group.Go(func() error { return s.post(o, "", body) })
	}
	if err := group.Wait(); err != nil || o.Expect == 0 {
		return answer{}, err
	}
	err := await(&s.sink.large, o.Expect)
	if saved := s.sink.saved.Swap(nil); saved != nil {
		err = cmp.Or(err, saved.Close())
	}
	return answer{
		"seconds":    time.Since(start).Seconds(),
		"gzip_ratio": float64(s.sink.plainSize.Load()) / float64(max(s.sink.packedSize.Load(), 1)),
	}, err
}
