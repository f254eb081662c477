package ingest_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/deliver-logs/deliver/internal/ingest"
	"github.com/deliver-logs/deliver/internal/stream"
)

func TestSizeLimit(t *testing.T) {
	body := numbered(20_000)
	s := start(t, options{ingest: ingest.Config{MaxBodyBytes: int64(len(body))}})
	s.expect(answerOn(s.begin(len(body)+1, "")), 413, "smaller")
	s.expect(s.postFrom(path, io.MultiReader(strings.NewReader(body+"\n"))), 413, "smaller")
	s.expect(s.post(path, gzipped(body+"\n")), 413, "inflated")
	s.expect(s.post(path, body), 200, "20000")
	s.expect(s.post(path, gzipped(body)), 200, "20000")
	s.expectStored(body + body)
}

func TestStalledSendersBlockNobody(t *testing.T) {
	const stalled = 60
	s := start(t, options{ingest: ingest.Config{MaxRequests: stalled + 1, StallTimeout: time.Hour}})
	body := numbered(40_000)
	var conns []*net.TCPConn
	stall := func() { conns = append(conns, s.begin(len(body), body[:100_000])) }
	for range stalled {
		stall()
	}
	s.awaitInProgress(stalled)
	s.expect(s.post(path, two), 200, "2")
	s.expect(s.post(path, body), 200, "40000")

	stall()
	s.awaitInProgress(stalled + 1)
	busy := s.post(path, two)
	if s.expect(busy, 429, "in progress"); busy.header.Get("Retry-After") == "" {
		t.Fatal("no Retry-After")
	}

	_, err := io.WriteString(conns[stalled], body[100_000:])
	s.must(err)
	s.expect(answerOn(conns[stalled]), 200, "40000")
	for _, conn := range conns[:stalled] {
		s.must(conn.CloseWrite())
		s.expect(answerOn(conn), 400, "cut short")
	}
	s.expectStored(two + body + body)
}

func TestStalledBodyTimesOut(t *testing.T) {
	for _, http2 := range []bool{false, true} {
		s := start(t, options{http2: http2, ingest: ingest.Config{StallTimeout: 50 * time.Millisecond}})
		never, sender := io.Pipe()
		got := s.postFrom(path, struct {
			io.Reader
			io.Closer
		}{io.MultiReader(strings.NewReader(two), never), sender})
		s.must(sender.Close())
		s.expect(got, 503, "slowly")
		s.expectStored("")
	}
}

func TestFullLogNamesTheJob(t *testing.T) {
	var stuck atomic.Bool
	stuck.Store(true)
	s := start(t, options{log: stream.Config{MaxBytes: 256 << 10, Needs: func(context.Context, string) ([]stream.Need, error) {
		if stuck.Load() {
			return []stream.Need{{Job: "job 7 (siem)"}}, nil
		}
		return nil, nil
	}}})
	go s.logs.Run(t.Context())
	body := numbered(1000)
	var accepted int
	var got answer
	s.await("a refusal that names the job", func() bool {
		if got = s.post(path, body); got.status == 200 {
			accepted++
		}
		return strings.Contains(got.body, "job 7 (siem)")
	})
	if s.expect(got, 503, "full"); got.header.Get("Retry-After") == "" || accepted == 0 {
		t.Fatalf("Retry-After is %q after %d requests", got.header.Get("Retry-After"), accepted)
	}
	s.expectStored(strings.Repeat(body, accepted))
	stuck.Store(false)
	s.await("intake to resume", func() bool { return s.post(path, body).status == 200 })
	s.expect(s.post(path, numbered(50_000)), 413, "whole log")
}

func TestConcurrentRequestsStayWhole(t *testing.T) {
	s := start(t, options{})
	bodies := []string{two, numbered(500), numbered(50_000)}
	var senders sync.WaitGroup
	for i := range 24 {
		senders.Go(func() {
			if got := s.post(fmt.Sprint(path, "?zone=", i), gzipped(bodies[i%3])); got.status != 200 {
				t.Errorf("%d %s", got.status, got.body)
			}
		})
	}
	senders.Wait()
	var order []string
	s.eachFrame("http_requests", "", func(frame stream.Frame, _ []byte) {
		if len(order) == 0 || order[len(order)-1] != frame.Zone {
			order = append(order, frame.Zone)
		}
	})
	if len(order) != 24 {
		t.Fatalf("requests are interleaved or missing: %v", order)
	}
	for i := range 24 {
		if s.stored("http_requests", fmt.Sprint(i)) != bodies[i%3] {
			t.Errorf("request %d was altered", i)
		}
	}
}

func liveHeap() int64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

// heapGrowth returns the most that the live heap was seen to grow while work ran.
func heapGrowth(work func()) (peak int64) {
	runtime.GC() // pools empty over two collections
	before := liveHeap()
	var done atomic.Bool
	go func() {
		defer done.Store(true)
		work()
	}()
	for ; !done.Load(); time.Sleep(20 * time.Millisecond) {
		peak = max(peak, liveHeap()-before)
	}
	return peak
}

func TestManyLongRecordsInBoundedMemory(t *testing.T) {
	s := start(t, options{})
	long := `{"RayID":"` + strings.Repeat("x", 15<<20) + "\"}\n"
	bodies := []string{gzipped(long), zstded(long), long, gzipped(numbered(200_000))}
	peak := heapGrowth(func() {
		var senders sync.WaitGroup
		for i := range 12 {
			senders.Go(func() {
				if got := s.post(path, bodies[i%len(bodies)]); got.status != 200 {
					t.Errorf("%d %s", got.status, got.body)
				}
			})
		}
		senders.Wait()
	})
	// One collection also counts what was allocated and dropped while it ran.
	if peak > 192<<20 {
		t.Errorf("the heap grew by %d MiB", peak>>20)
	}
}

func TestGigabyteBodyInBoundedMemory(t *testing.T) {
	s := start(t, options{})
	const members, perMember = 1000, 1000
	text := strings.ReplaceAll(numbered(perMember), "}", `,"ClientRequestURI":"`+strings.Repeat("/path", 200)+`"}`)
	member := gzipped(text)
	parts := make([]io.Reader, members)
	for i := range parts {
		parts[i] = strings.NewReader(member)
	}

	var got answer
	peak := heapGrowth(func() { got = s.postFrom(path, io.MultiReader(parts...)) })
	s.expect(got, 200, fmt.Sprint(members*perMember))
	if peak > 32<<20 {
		t.Errorf("the heap grew by %d MiB", peak>>20)
	}
	var size int
	s.eachFrame("http_requests", "", func(_ stream.Frame, data []byte) { size += len(data) })
	if size != members*len(text) || size < 1e9 {
		t.Fatalf("the log has %d of %d bytes", size, members*len(text))
	}
}
