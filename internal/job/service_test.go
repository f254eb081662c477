package job

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/deliver-logs/deliver/internal/destination/destinationtest"
)

// service answers each request with reply, and passes on its lines.
func (f *fixture) service(reply string) (host string, requests <-chan []string) {
	got := make(chan []string, 10)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		got <- must(destinationtest.Read(must(io.ReadAll(r.Body))))
		_, _ = io.WriteString(w, reply)
	}))
	f.Cleanup(server.Close)
	return server.Listener.Addr().String(), got
}

func TestAServiceGetsEventTimesAndNothingThatItWouldCut(t *testing.T) {
	f := newFixture(t)
	host, requests := f.service(`{"code":0}`)
	id := f.addJob("splunk://"+host+"?tls=false", `SELECT at, text FROM events`)
	long := `{"text":"` + strings.Repeat("x", 10_000) + `"}` + "\n"
	f.push([]string{`{"at":"2020-01-02T03:04:05.25Z","text":"a"}` + "\n", long})
	f.awaitLedger(id, fates{delivered: 1, held: 1})
	f.equal("events", <-requests, []string{`{"time":1577934245.250000,"event":{"at":"2020-01-02T03:04:05Z","text":"a"}}` + "\n"})
	f.equal("held", contents(f.held(id)), []string{long})
}

func TestRowsRejectedUnnamedAreLost(t *testing.T) {
	f := newFixture(t)
	host, _ := f.service("\x0a\x02\x08\x03") // OTLP's partial success, with 3 rejected
	id := f.addJob("otlp://"+host+"?tls=false", selectN)
	f.push(events(0, 10))
	f.equal("causes", f.awaitLedger(id, fates{delivered: 7, lost: 3}).LostBy, map[string]int64{causeRejected: 3})
}
