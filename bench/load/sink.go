package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/deliver-logs/deliver/internal/records"
)

// Every output record has this key, and a destination's test upload does not.
const outputRayID = `"ray_id":"`

// sink is the destination. Records sent to /small/ carry their sending time as their ray id.
type sink struct {
	large, small          atomic.Int64 // records
	packedSize, plainSize atomic.Int64
	saved                 atomic.Pointer[os.File]

	mu     sync.Mutex
	delays []time.Duration
}

var chunks = sync.Pool{New: func() any { return new(records.Chunk) }}

func (s *sink) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if err := s.receive(r); err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
	}
}

func (s *sink) receive(r *http.Request) error {
	packed, err := io.ReadAll(r.Body)
	if err != nil {
		return err
	}
	arrived := time.Now()
	s.packedSize.Add(int64(len(packed)))
	plain, err := records.Decompress(bytes.NewReader(packed))
	if err != nil {
		return err
	}
	defer plain.Close()
	chunk, _ := chunks.Get().(*records.Chunk)
	defer chunks.Put(chunk)
	for reader := records.NewReader(plain, records.Config{}); ; {
		if err := reader.Next(chunk); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if !bytes.Contains(chunk.Data, []byte(outputRayID)) {
			continue
		}
		s.plainSize.Add(int64(len(chunk.Data)))
		take := s.takeLarge
		if strings.HasPrefix(r.URL.Path, "/small/") {
			take = func(c *records.Chunk) error { return s.takeSmall(c, arrived) }
		}
		if err := take(chunk); err != nil {
			return err
		}
	}
}

func (s *sink) takeLarge(c *records.Chunk) error {
	if saved := s.saved.Load(); saved != nil {
		if _, err := saved.Write(c.Data); err != nil {
			return err
		}
	}
	s.large.Add(int64(c.Count))
	return nil
}

func (s *sink) takeSmall(c *records.Chunk, arrived time.Time) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for line := range bytes.Lines(c.Data) {
		_, rest, _ := bytes.Cut(line, []byte(outputRayID))
		id, _, _ := bytes.Cut(rest, []byte(`"`))
		sent, err := strconv.ParseInt(string(id), 16, 64)
		if err != nil {
			return err
		}
		s.delays = append(s.delays, arrived.Sub(time.Unix(0, sent)))
	}
	s.small.Add(int64(c.Count))
	return nil
}

// await returns once exactly want records have come, and fails if more do or they stop coming.
func await(count *atomic.Int64, want int64) error {
	const patience = time.Minute
	got, since := count.Load(), time.Now()
	for got < want && time.Since(since) < patience {
		time.Sleep(5 * time.Millisecond)
		if now := count.Load(); now != got {
			got, since = now, time.Now()
		}
	}
	if got != want {
		return fmt.Errorf("the sink got %d records, not %d", got, want)
	}
	return nil
}
