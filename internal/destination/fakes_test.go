package destination_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/deliver-logs/deliver/internal/destination/destinationtest"
)

// An event is a row as a service stored it. Its time is zero if the protocol carries none.
type event struct {
	row  string
	time time.Time
}

// A fake is a service that fails the test when a request breaks its documented rules.
type fake struct {
	*testing.T
	mu       sync.Mutex
	events   []event
	seen     map[string]bool
	requests int
	// bad is a row that the service never takes, and busy one that it fails once.
	bad, busy string
}

// A protocol answers one request, whose body has been inflated. The fake is locked.
type protocol func(f *fake, w http.ResponseWriter, r *http.Request, body []byte)

// serve returns the target for a destination_conf in which HOST stands for the fake.
func (p protocol) serve(t *testing.T, conf string, traits traits) target {
	f := &fake{T: t, seen: map[string]bool{}}
	g := newGate(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if r.Header.Get("Content-Encoding") == "gzip" {
			body = inflate(t, body)
		}
		f.mu.Lock()
		defer f.mu.Unlock()
		f.requests++
		f.require(r.Method == http.MethodPost, "the method is %s", r.Method)
		p(f, w, r, body)
	}))
	target := g.target(conf, traits)
	target.fake, target.events = f, func() []event {
		f.mu.Lock()
		defer f.mu.Unlock()
		return slices.Clone(f.events)
	}
	return target
}

func inflate(t *testing.T, body []byte) []byte {
	rows, err := destinationtest.Read(body)
	if err != nil {
		t.Error(err)
	}
	return []byte(strings.Join(rows, ""))
}

func (f *fake) require(ok bool, format string, args ...any) {
	if f.Helper(); !ok {
		f.Errorf(format, args...)
	}
}

func (f *fake) requireRequest(r *http.Request, uri string, headers ...string) {
	f.Helper()
	f.require(r.RequestURI == uri, "got %s, want %s", r.RequestURI, uri)
	for pair := range slices.Chunk(headers, 2) {
		f.require(r.Header.Get(pair[0]) == pair[1], "got %s: %s, want %s", pair[0], r.Header.Get(pair[0]), pair[1])
	}
}

func (f *fake) requireAtMost(what string, got, limit int) {
	f.Helper()
	f.require(got <= limit, "%s: got %d, over the limit of %d", what, got, limit)
}

func (f *fake) decode(text []byte, into any) {
	f.Helper()
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	decoder.UseNumber()
	err := decoder.Decode(into)
	f.require(err == nil && !decoder.More(), "%.200s is not one valid value: %v", text, err)
}

// first reports whether the service has not met the key before.
func (f *fake) first(key string) bool {
	known := f.seen[key]
	f.seen[key] = true
	return !known
}

func (f *fake) isBusy(e event) bool { return e.row == f.busy && f.first("busy") }
func (f *fake) isBad(e event) bool  { return e.row == f.bad }

// storeAll is for a service that takes a request whole or not at all.
func (f *fake) storeAll(w http.ResponseWriter, events []event, success int) {
	switch {
	case slices.ContainsFunc(events, f.isBad):
		http.Error(w, f.bad, http.StatusBadRequest)
	case slices.ContainsFunc(events, f.isBusy):
		http.Error(w, f.busy, http.StatusTooManyRequests)
	default:
		f.events = append(f.events, events...)
		w.WriteHeader(success)
	}
}

func linesOf(body []byte) (events []event) {
	for line := range strings.Lines(string(body)) {
		events = append(events, event{row: line})
	}
	return events
}

// rowOf writes an object as the tests' rows are written.
func rowOf(object map[string]any) string {
	text, _ := json.Marshal(object)
	return string(text) + "\n"
}

// take removes a key from an object.
func take(object map[string]any, key string) string {
	defer delete(object, key)
	return fmt.Sprint(object[key])
}
