package client

import (
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/deliver-logs/deliver/internal/files"
)

// An intake answers with each of its statuses in turn, where 0 hangs up, and then accepts.
type intake struct {
	sync.Mutex
	statuses []int
	bodies   []string
}

func (in *intake) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	in.Lock()
	defer in.Unlock()
	if len(in.statuses) > 0 {
		status := in.statuses[0]
		if in.statuses = in.statuses[1:]; status == 0 {
			panic(http.ErrAbortHandler)
		}
		w.Header().Set("Retry-After", "1")
		w.Header().Set("Location", "/elsewhere")
		http.Error(w, `{"error":"not now"}`, status)
		return
	}
	inflated, err := gzip.NewReader(r.Body)
	if err != nil {
		panic(err)
	}
	body, _ := io.ReadAll(inflated)
	in.bodies = append(in.bodies, string(body))
	fmt.Fprintf(w, `{"records":%d}`, strings.Count(string(body), "\n"))
}

// push sends a file for each text.
func push(t *testing.T, in *intake, retryFor time.Duration, texts ...string) (acknowledged int64, waits []time.Duration, err error) {
	t.Helper()
	server := httptest.NewServer(in)
	defer server.Close()
	paths := make([]string, len(texts))
	for i, text := range texts {
		paths[i] = filepath.Join(t.TempDir(), "in.ndjson")
		if err := os.WriteFile(paths[i], []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	inputs, err := files.OpenInputs(paths)
	if err != nil {
		t.Fatal(err)
	}
	c, err := New(server.URL, "token", nil)
	if err != nil {
		t.Fatal(err)
	}
	acknowledged, err = c.Push(t.Context(), inputs, Push{Dataset: "d", RetryFor: retryFor, OnRetry: func(_ error, wait time.Duration) { waits = append(waits, wait) }})
	return acknowledged, waits, err
}

func TestPushRetriesAndKeepsEveryRecordWholeAndInOrder(t *testing.T) {
	var text strings.Builder
	for i := range 200_000 {
		fmt.Fprintf(&text, "{\"n\":%d}\n", i)
	}
	fmt.Fprintf(&text, "{\"huge\":%q}\n{\"n\":-1}\n", strings.Repeat("x", 17<<20))
	in := &intake{statuses: []int{http.StatusServiceUnavailable, 0}}
	acknowledged, waits, err := push(t, in, time.Minute, text.String())
	if err != nil || acknowledged != 200_002 || len(waits) != 2 || waits[0] < time.Second {
		t.Errorf("%d records, after the waits %v: %v", acknowledged, waits, err)
	}
	if strings.Join(in.bodies, "") != text.String() {
		t.Error("the records changed on the way")
	}
	for i, body := range in.bodies {
		if !strings.HasSuffix(body, "}\n") {
			t.Errorf("request %d ends within a record", i)
		}
	}
}

func TestPushStopsAtALastingFailure(t *testing.T) {
	for status, retryFor := range map[int]time.Duration{403: time.Minute, 307: time.Minute, 503: time.Millisecond} {
		in := &intake{statuses: []int{status}}
		acknowledged, waits, err := push(t, in, retryFor, "{}\n")
		if err == nil || !strings.HasSuffix(err.Error(), "in.ndjson, from line 1: not now") || acknowledged != 0 || len(waits)+len(in.bodies) > 0 {
			t.Errorf("%d: %d records, after the waits %v: %v", status, acknowledged, waits, err)
		}
	}
}

func TestAMalformedLineNeverOpensARequest(t *testing.T) {
	in := &intake{}
	_, _, err := push(t, in, 0, "{\"a\":1}\n", "a stack trace\n", "more\n{\"a\":2}\n")
	if want := []string{"{\"a\":1}\n", "{\"a\":2}\na stack trace\nmore\n"}; err != nil || !slices.Equal(in.bodies, want) {
		t.Errorf("sent %q: %v", in.bodies, err)
	}
}
