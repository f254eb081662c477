package destination_test

import (
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/deliver-logs/deliver/internal/destination"
	"github.com/deliver-logs/deliver/internal/destination/destinationtest"
	"github.com/deliver-logs/deliver/internal/egress"
	"github.com/deliver-logs/deliver/internal/upload"
)

func TestDeliversOnceUnderAStableName(t *testing.T) {
	name := regexp.MustCompile(`^\w+/20300102/20300102T235950Z_20300103T000050Z_[0-9a-f]{32}\.log\.gz$`)
	run(t, func(tr *trial) {
		first := tr.succeeds()
		tr.restart()
		if again := tr.succeeds(); len(first.Sent) != 1 || !slices.Equal(first.Sent, again.Sent) {
			tr.Errorf("sent %v, then %v", first.Sent, again.Sent)
		}
		if object := first.Sent[0].Object; tr.dest.Info().ExactlyOnce && !name.MatchString(object) {
			tr.Errorf("the object is %s", object)
		}
		tr.part.Key = "another part with the same rows"
		before := len(tr.stored())
		if _, err := tr.send(); err != nil || len(tr.stored()) != before+len(tr.rows) && !tr.dropsEqualRows {
			tr.Errorf("got %v and %d more rows", err, len(tr.stored())-before)
		}
	}, localTargets, fakeStores, fakeServices, fakeBrokers, realStores, realServices, realBrokers)
}

func TestOutageAndRecovery(t *testing.T) {
	run(t, func(tr *trial) {
		mend := tr.outage()
		for range 10 {
			tr.fails(destination.Unavailable, tr.unsureOf(http.StatusServiceUnavailable))
		}
		mend()
		tr.succeeds()
	}, localTargets, fakeStores, fakeServices, fakeBrokers, realStores, realServices)
}

func TestFailuresOfTheDestinationDropNothing(t *testing.T) {
	run(t, func(tr *trial) {
		for _, status := range []int{301, 302, 307, 308, 401, 403, 404, 405, 415} {
			tr.gate.set(reply(status, destinationtest.Value))
			if failure := tr.fails(destination.Setup, false); failure.Status != status {
				tr.Errorf("got status %d, want %d", failure.Status, status)
			}
		}
		for _, status := range []int{400, 413, 422} {
			tr.progress = upload.Progress{}
			tr.gate.set(reply(status, "InvalidRequest"))
			tr.fails(destination.Setup, tr.unsureOf(status))
		}
		for _, status := range []int{408, 500, 502, 504} {
			tr.progress = upload.Progress{}
			tr.gate.set(reply(status, "InternalError"))
			tr.fails(destination.Unavailable, true)
		}
		tr.gate.set(nil)
		tr.succeeds()
	}, fakeStores, fakeServices, realStores, realServices)
}

func TestRetryAfter(t *testing.T) {
	run(t, func(tr *trial) {
		tr.gate.set(func(w http.ResponseWriter, _ *http.Request, _ []byte, _ func(http.ResponseWriter)) {
			w.Header().Set("Retry-After", "1")
			w.WriteHeader(http.StatusTooManyRequests)
		})
		began := time.Now()
		failure := tr.fails(destination.Throttled, tr.unsureOf(http.StatusTooManyRequests))
		tr.gate.set(nil)
		tr.succeeds()
		if took := time.Since(began); failure.RetryAfter != time.Second || took < time.Second {
			tr.Errorf("was asked to wait %v, and waited %v", failure.RetryAfter, took)
		}
	}, fakeStores, fakeServices, realStores, realServices)
}

func TestTooLarge(t *testing.T) {
	run(t, func(tr *trial) {
		tr.gate.set(replyIf(http.StatusRequestEntityTooLarge, func(rows []int) bool {
			return len(rows) > 40 || slices.Contains(rows, 0) || slices.Contains(rows, 140)
		}))
		tr.succeeds(0, 140)
		tr.restart() // the pieces have the same names
		tr.succeeds(0, 140)
	}, fakeStores, fakeServices, realStores, realServices)
}

func TestBadRows(t *testing.T) {
	run(t, func(tr *trial) {
		tr.gate.set(replyIf(http.StatusBadRequest, func(rows []int) bool { return slices.Contains(rows, 7) }))
		if tr.opaque {
			tr.fails(destination.Setup, false)
		} else {
			tr.succeeds(7)
		}
	}, fakeStores, fakeServices, realStores, realServices)
}

// Each fake fails a row in its service's own way: with the whole request, or inside a success.
func TestPartialSuccess(t *testing.T) {
	run(t, func(tr *trial) {
		tr.fake.busy = tr.rows[200]
		var refused []int
		if !tr.opaque {
			tr.fake.bad, refused = tr.rows[7], []int{7}
		}
		if _, err := tr.send(); err == nil {
			tr.Fatal("a row that was not taken went unnoticed")
		}
		tr.succeeds(refused...)
	}, fakeServices)
}

func TestObjectNamesAndEncodings(t *testing.T) {
	run(t, func(tr *trial) {
		tr.conf = strings.Replace(tr.conf, "{DATE}", "{DATASET}/{DATE}T{HOUR}", 1)
		if !strings.Contains(tr.conf, "?") {
			tr.conf += "?"
		}
		tr.conf += "&compression=zstd"
		tr.connect(nil)
		tr.use(tr.rows)
		if object := tr.succeeds().Sent[0].Object; !regexp.MustCompile(`/http_requests/20300102T23/\w+\.log\.zst$`).MatchString(object) {
			tr.Errorf("the object is %s", object)
		}
	}, localTargets, fakeStores, realStores)
}

func TestReplyLostAfterTheWrite(t *testing.T) {
	run(t, func(tr *trial) {
		tr.gate.set(func(_ http.ResponseWriter, _ *http.Request, _ []byte, pass func(http.ResponseWriter)) {
			pass(httptest.NewRecorder())
			panic(http.ErrAbortHandler)
		})
		tr.fails(destination.Unavailable, true)
		if len(tr.stored()) != len(tr.rows) && !tr.acks {
			tr.Fatal("the service did not get the first attempt")
		}
		tr.repeated = true
		// A later, certain failure does not settle the first attempt.
		tr.gate.set(reply(http.StatusUnauthorized, ""))
		tr.fails(destination.Setup, true)
		tr.gate.set(nil)
		tr.succeeds()
	}, fakeStores, fakeServices, realStores, realServices)
}

func TestHang(t *testing.T) {
	run(t, func(tr *trial) {
		tr.connect(egress.New(egress.Timeouts{Stall: 500 * time.Millisecond}))
		tr.gate.set(func(_ http.ResponseWriter, r *http.Request, _ []byte, _ func(http.ResponseWriter)) {
			<-r.Context().Done()
		})
		tr.fails(destination.Unavailable, true)
		tr.connect(nil)
		tr.gate.set(nil)
		tr.succeeds()
	}, fakeStores, fakeServices, realStores, realServices)
}

func TestS3Codes(t *testing.T) {
	run(t, func(tr *trial) {
		tr.gate.set(reply(http.StatusServiceUnavailable, "SlowDown"))
		tr.fails(destination.Throttled, false)
		tr.gate.set(reply(http.StatusBadRequest, "RequestTimeout"))
		if failure := tr.fails(destination.Unavailable, false); failure.Reason != "HTTP 400 Bad Request (RequestTimeout)" {
			tr.Errorf("got %q", failure.Reason)
		}
		tr.gate.set(reply(http.StatusServiceUnavailable, ""))
		tr.fails(destination.Unavailable, true)
	}, targetSet{"s3": fakeS3Target})
}
