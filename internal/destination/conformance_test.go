package destination_test

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/deliver-logs/deliver/internal/destination"
	"github.com/deliver-logs/deliver/internal/destination/conf"
	"github.com/deliver-logs/deliver/internal/destination/destinationtest"
	"github.com/deliver-logs/deliver/internal/egress"
	"github.com/deliver-logs/deliver/internal/upload"
)

// A trial is one part on its way to one target, through the real upload path.
type trial struct {
	*testing.T
	target
	dest     destination.Destination
	uploader *upload.Uploader
	rows     []string
	part     upload.Part
	progress upload.Progress
	// shown is all that an operator could see: errors, reasons, logs and metrics.
	shown bytes.Buffer
}

// run runs a case on each target, and checks that nothing shown holds a secret or a row.
func run(t *testing.T, test func(*trial), sets ...targetSet) {
	for _, set := range sets {
		for name, newTarget := range set {
			t.Run(name, func(t *testing.T) {
				tr := &trial{T: t, target: newTarget(t), rows: destinationtest.Rows(300)}
				registry := prometheus.NewPedanticRegistry()
				logger := slog.New(slog.NewTextHandler(&tr.shown, &slog.HandlerOptions{Level: slog.LevelDebug}))
				tr.uploader = upload.New(upload.Config{Registerer: registry, Logger: logger})
				tr.connect(nil)
				start := time.Date(2030, 1, 3, 0, 59, 50, 0, time.FixedZone("", 3600))
				tr.part = upload.Part{Key: "part", Start: start, End: start.Add(time.Minute), Blocks: destinationtest.Blocks(tr.rows, 70)}

				test(tr)

				metrics, err := registry.Gather()
				must(t, err)
				fmt.Fprintln(&tr.shown, metrics, destination.Mask(tr.conf), tr.dest.Info().Name)
				if shown := tr.shown.String(); strings.Contains(shown, secret) || strings.Contains(shown, destinationtest.Value) {
					t.Errorf("a secret or a row shows in:\n%s", shown)
				}
			})
		}
	}
}

func (tr *trial) connect(client *egress.Client) {
	var err error
	tr.dest, err = conf.Parse(tr.conf, conf.Options{FileRoot: tr.fileRoot, Client: client})
	must(tr.T, err)
}

func (tr *trial) send() (upload.Result, error) {
	slot, err := tr.uploader.Acquire(tr.Context(), tr.dest, 1)
	must(tr.T, err)
	defer slot.Release()
	result, err := slot.Send(tr.Context(), tr.part, &tr.progress)
	fmt.Fprintln(&tr.shown, result, err)
	return result, err
}

func (tr *trial) fails(class destination.Class, mayHaveArrived bool) destination.Error {
	tr.Helper()
	_, err := tr.send()
	failure, ok := errors.AsType[*destination.Error](err)
	if !ok || failure.Class != class || tr.progress.MayHaveArrived() != mayHaveArrived {
		tr.Fatalf("got %#v, may have arrived: %v; want %s, %v", err, tr.progress.MayHaveArrived(), class, mayHaveArrived)
	}
	return *failure
}

// succeeds checks that the service has each row once, but for those refused, and that the receipts match.
func (tr *trial) succeeds(refused ...int) upload.Result {
	tr.Helper()
	result, err := tr.send()
	must(tr.T, err)
	var got []string
	stored := tr.stored()
	for name, body := range stored {
		rows, err := destinationtest.Read(body)
		must(tr.T, err)
		got = append(got, rows...)
		want := destination.Sent{SHA256: fmt.Sprintf("%x", sha256.Sum256(body)), Bytes: int64(len(body))}
		if tr.dest.Info().ExactlyOnce {
			want.Object = name
		}
		if !slices.Contains(result.Sent, want) || len(result.Sent) != len(stored) {
			tr.Errorf("got receipts %v; want %d, with %v", result.Sent, len(stored), want)
		}
	}
	var gotRefused []int
	for _, refusal := range result.Refused {
		got, gotRefused = append(got, tr.rows[refusal.Row]), append(gotRefused, refusal.Row)
	}
	if slices.Sort(got); !slices.Equal(got, tr.rows) || !slices.Equal(gotRefused, refused) {
		tr.Fatalf("%d of %d rows are accounted for; refused %v, want %v", len(got), len(tr.rows), gotRefused, refused)
	}
	return result
}

// reply fails every request, quoting all that it can.
func reply(status int, s3Code string) fault {
	return func(w http.ResponseWriter, _ *http.Request, _ []byte, _ func(http.ResponseWriter)) {
		w.Header().Set("Location", "/"+secret)
		w.Header().Set("X-Amz-Request-Id", destinationtest.Value)
		w.WriteHeader(status)
		fmt.Fprintf(w, "<Error><Code>%s</Code><Message>%s %s</Message></Error>", s3Code, secret, destinationtest.Value)
	}
}

// replyIf fails the requests whose rows match.
func replyIf(status int, match func(rows []string) bool) fault {
	return func(w http.ResponseWriter, r *http.Request, body []byte, pass func(http.ResponseWriter)) {
		if rows, _ := destinationtest.Read(body); match(rows) {
			reply(status, destinationtest.Value)(w, r, body, pass)
		} else {
			pass(w)
		}
	}
}

func TestDeliversOnceUnderAStableName(t *testing.T) {
	name := regexp.MustCompile(`^\w+/20300102/20300102T235950Z_20300103T000050Z_[0-9a-f]{32}\.log\.gz$`)
	run(t, func(tr *trial) {
		first := tr.succeeds()
		tr.progress = upload.Progress{} // a restart before the commit
		if again := tr.succeeds(); len(first.Sent) != 1 || !slices.Equal(first.Sent, again.Sent) {
			tr.Errorf("sent %v, then %v", first.Sent, again.Sent)
		}
		if object := first.Sent[0].Object; tr.dest.Info().ExactlyOnce && !name.MatchString(object) {
			tr.Errorf("the object is %s", object)
		}
		tr.part.Key = "another part with the same rows"
		if _, err := tr.send(); err != nil || len(tr.stored()) != 2 {
			tr.Errorf("got %v and %d bodies, want 2", err, len(tr.stored()))
		}
	}, localTargets, networkTargets)
}

func TestOutageAndRecovery(t *testing.T) {
	run(t, func(tr *trial) {
		mend := tr.outage()
		for range 10 {
			tr.fails(destination.Unavailable, false)
		}
		mend()
		tr.succeeds()
	}, localTargets, networkTargets)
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
			tr.gate.set(reply(status, "InvalidRequest"))
			tr.fails(destination.Setup, false)
		}
		for _, status := range []int{408, 500, 502, 504} {
			tr.progress = upload.Progress{}
			tr.gate.set(reply(status, "InternalError"))
			tr.fails(destination.Unavailable, true)
		}
		tr.gate.set(nil)
		tr.succeeds()
	}, networkTargets)
}

func TestRetryAfter(t *testing.T) {
	run(t, func(tr *trial) {
		tr.gate.set(func(w http.ResponseWriter, _ *http.Request, _ []byte, _ func(http.ResponseWriter)) {
			w.Header().Set("Retry-After", "1")
			w.WriteHeader(http.StatusTooManyRequests)
		})
		began := time.Now()
		failure := tr.fails(destination.Throttled, false)
		tr.gate.set(nil)
		tr.succeeds()
		if took := time.Since(began); failure.RetryAfter != time.Second || took < time.Second {
			tr.Errorf("was asked to wait %v, and waited %v", failure.RetryAfter, took)
		}
	}, networkTargets)
}

func TestTooLarge(t *testing.T) {
	run(t, func(tr *trial) {
		tr.gate.set(replyIf(http.StatusRequestEntityTooLarge, func(rows []string) bool {
			return len(rows) > 40 || slices.Contains(rows, tr.rows[0]) || slices.Contains(rows, tr.rows[140])
		}))
		tr.succeeds(0, 140)
		tr.progress = upload.Progress{} // after a restart the pieces have the same names
		tr.succeeds(0, 140)
	}, networkTargets)
}

func TestBadRows(t *testing.T) {
	run(t, func(tr *trial) {
		tr.gate.set(replyIf(http.StatusBadRequest, func(rows []string) bool { return slices.Contains(rows, tr.rows[7]) }))
		if tr.dest.Info().ExactlyOnce {
			tr.fails(destination.Setup, false) // a store never reads the rows
		} else {
			tr.succeeds(7)
		}
	}, networkTargets)
}

func TestReplyLostAfterTheWrite(t *testing.T) {
	run(t, func(tr *trial) {
		tr.gate.set(func(_ http.ResponseWriter, _ *http.Request, _ []byte, pass func(http.ResponseWriter)) {
			pass(httptest.NewRecorder())
			panic(http.ErrAbortHandler)
		})
		tr.fails(destination.Unavailable, true)
		if len(tr.stored()) != 1 {
			tr.Fatal("the service did not get the first attempt")
		}
		// A later, certain failure does not settle the first attempt.
		tr.gate.set(reply(http.StatusUnauthorized, ""))
		tr.fails(destination.Setup, true)
		tr.gate.set(nil)
		tr.succeeds()
	}, networkTargets)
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
	}, networkTargets)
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
