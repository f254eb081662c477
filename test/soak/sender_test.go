package soak

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptrace"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/deliver-logs/deliver/test/harness"
)

// senders push numbered records. They never send a request twice, so a duplicate is the server's.
type senders struct {
	t      *testing.T
	server *harness.Server
	token  string
	next   atomic.Int64
	// version is that of the newest SQL that is known to be saved.
	version  atomic.Int64
	refusals atomic.Int64

	mu       sync.Mutex
	requests []request
}

// start runs two senders until the returned function is called.
func (s *senders) start(seed uint64) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	for n := range uint64(2) {
		random := rand.New(rand.NewPCG(seed, n))
		running.Go(func() {
			for ctx.Err() == nil {
				s.pushAny(random)
				time.Sleep(time.Duration(random.IntN(300)) * time.Millisecond)
			}
		})
	}
	return func() { cancel(); running.Wait() }
}

// take returns the requests since the last call.
func (s *senders) take() (requests []request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	requests, s.requests = s.requests, nil
	return requests
}

// severalFrames is how many records fill more than one frame of the log.
const severalFrames = 8000

// manner is how a request is sent.
type manner struct {
	count int64
	gzip  bool
	// slow stretches the body out, so that crashes fall in the middle of it.
	slow bool
	// hangUpAfter, if set, is how long after its last byte the sender stops waiting for the reply.
	hangUpAfter time.Duration
}

func (s *senders) pushAny(random *rand.Rand) {
	how := manner{count: 1 + random.Int64N(100), gzip: random.IntN(2) == 0, slow: random.IntN(10) == 0}
	if random.IntN(200) == 0 {
		how.count = 1 + random.Int64N(severalFrames)
	}
	if random.IntN(10) == 0 {
		how.hangUpAfter = time.Duration(1+random.IntN(3000)) * time.Microsecond
	}
	s.push(how)
}

func (s *senders) push(how manner) outcome {
	sent := request{first: s.next.Add(how.count) - how.count, count: how.count, version: s.version.Load()}
	ctx, hangUp := context.WithCancel(context.Background())
	defer hangUp()
	if how.hangUpAfter > 0 {
		ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
			WroteRequest: func(httptrace.WroteRequestInfo) { time.AfterFunc(how.hangUpAfter, hangUp) },
		})
	}
	reply, err := s.server.Send(ctx, s.token, http.MethodPost, "/ingest/numbered", body(sent, how))
	mustNotLeak(s.t, "the reply to a push", reply.Body)
	switch {
	case errors.Is(err, harness.ErrDown):
		return refused
	case err != nil:
		sent.outcome = unanswered
	case reply.Status == http.StatusOK:
		sent.outcome = acknowledged
	case reply.Status == http.StatusServiceUnavailable:
		s.refusals.Add(1)
		// After a disk error the records may be stored all the same.
		if sent.outcome = unanswered; strings.Contains(reply.Body, "the log is full") {
			sent.outcome = refused
		}
	default:
		s.t.Errorf("a valid push got %d %s", reply.Status, reply.Body)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.requests = append(s.requests, sent)
	return sent.outcome
}

func body(r request, how manner) io.Reader {
	text := new(bytes.Buffer)
	for _, record := range r.records() {
		text.WriteString(record.text + "\n")
	}
	if how.gzip {
		compressed := new(bytes.Buffer)
		writer, _ := gzip.NewWriterLevel(compressed, gzip.BestSpeed)
		_, _ = text.WriteTo(writer) // a buffer cannot fail
		_ = writer.Close()
		text = compressed
	}
	if how.slow {
		return &slowReader{text: text, step: text.Len()/5 + 1}
	}
	return text
}

// slowReader pauses after each step of bytes.
type slowReader struct {
	text       io.Reader
	step, left int
}

func (r *slowReader) Read(p []byte) (int, error) {
	if r.left == 0 {
		time.Sleep(30 * time.Millisecond)
		r.left = r.step
	}
	n, err := r.text.Read(p[:min(len(p), r.left)])
	r.left -= n
	return n, err
}
