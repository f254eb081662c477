package upload

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/deliver-logs/deliver/internal/destination"
	"github.com/deliver-logs/deliver/internal/destination/destinationtest"
)

type fake struct {
	info destination.Info
	send func(destination.Batch) *destination.Error
}

func newFake(send func(destination.Batch) *destination.Error) *fake {
	limits := destination.Limits{MaxBytes: 1 << 30, MaxRows: 1 << 30, MaxConcurrency: 32}
	return &fake{destination.Info{Scheme: "fake", Name: "fake://", Limits: limits}, send}
}

func (f *fake) Info() destination.Info { return f.info }

func (f *fake) Send(_ context.Context, b destination.Batch) (destination.Sent, error) {
	if failure := f.send(b); failure != nil {
		return destination.Sent{}, failure
	}
	return destination.Sent{Object: b.ID(), Bytes: 10}, nil
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// numberedPart gives each row its number as its event time.
func numberedPart(rows, perBlock int) Part {
	part := Part{Key: "part", Blocks: destinationtest.Blocks(destinationtest.Rows(rows), perBlock)}
	for row := range rows {
		block := &part.Blocks[row/perBlock]
		block.Times = append(block.Times, int64(row))
	}
	return part
}

// numbers returns the numbers in a batch's rows, and checks that the event times went with them.
func numbers(t *testing.T, b destination.Batch) []int {
	var found, times []int
	for _, row := range must(destinationtest.Read(must(io.ReadAll(b.Body().Reader())))) {
		found = append(found, must(strconv.Atoi(strings.Split(row, `"`)[3])))
	}
	for _, block := range b.Blocks {
		for _, at := range block.Times {
			times = append(times, int(at))
		}
	}
	if !slices.Equal(found, times) || len(found) != b.Rows() || len(found) == 0 {
		t.Fatalf("a batch of %d has rows %v and times %v", b.Rows(), found, times)
	}
	return found
}

func send(u *Uploader, dest destination.Destination, part Part, progress *Progress) (Result, error) {
	slot := must(u.Acquire(context.Background(), dest, 1))
	defer slot.Release()
	return slot.Send(context.Background(), part, progress)
}

func reloaded(p *Progress) *Progress {
	stored := new(Progress)
	return must(stored, json.Unmarshal(must(json.Marshal(p)), stored))
}

func refusedRows(r Result) (rows []int) {
	for _, refusal := range r.Refused {
		rows = append(rows, refusal.Row)
	}
	return rows
}

func TestEveryRowIsAcceptedOnceOrRefused(t *testing.T) {
	for seed := range uint64(100) {
		random := rand.New(rand.NewPCG(seed, 0))
		rows, fits, perItem := random.IntN(300), 1+random.IntN(200), seed%2 == 0
		bad := random.Perm(rows)[:min(rows, random.IntN(8))]
		slices.Sort(bad)
		accepted, keys := make([]int, rows), map[string][]int{}
		dest := newFake(nil)
		dest.info.Limits.MaxRows, dest.info.Limits.MaxBytes = 1+random.IntN(400), 100+random.Int64N(20_000)
		dest.send = func(b destination.Batch) *destination.Error {
			got := numbers(t, b)
			if before, ok := keys[b.ID()]; ok && !slices.Equal(before, got) {
				t.Fatalf("seed %d: one key for rows %v and %v", seed, before, got)
			}
			if b.Rows() > dest.info.Limits.MaxRows || b.Size() > dest.info.Limits.MaxBytes {
				t.Fatalf("seed %d: a batch is over the limits", seed)
			}
			keys[b.ID()] = got
			var failed []destination.RowError
			for i, row := range got {
				if slices.Contains(bad, row) {
					failed = append(failed, destination.RowError{Row: i, Class: destination.Refused})
				} else if perItem && random.IntN(5) == 0 {
					failed = append(failed, destination.RowError{Row: i, Class: destination.Throttled})
				}
			}
			switch {
			case random.IntN(4) == 0:
				return &destination.Error{Class: destination.Unavailable}
			case len(got) > fits:
				return &destination.Error{Class: destination.TooLarge}
			case failed != nil && !perItem:
				return &destination.Error{Class: destination.Refused}
			}
			for i, row := range got {
				if !slices.ContainsFunc(failed, func(e destination.RowError) bool { return e.Row == i }) {
					accepted[row]++
				}
			}
			if failed != nil {
				return &destination.Error{Class: destination.Partial, Rows: failed}
			}
			return nil
		}

		u, part, progress := New(Config{}), numberedPart(rows, 1+random.IntN(100)), &Progress{}
		result, err := send(u, dest, part, progress)
		for ; err != nil; result, err = send(u, dest, part, progress) {
			if progress = reloaded(progress); progress.MayHaveArrived() != slices.Contains(accepted, 1) {
				t.Fatalf("seed %d: may have arrived: %v", seed, progress.MayHaveArrived())
			}
		}
		for _, row := range refusedRows(result) {
			accepted[row]++
		}
		if !slices.Equal(refusedRows(result), bad) || slices.ContainsFunc(accepted, func(n int) bool { return n != 1 }) {
			t.Fatalf("seed %d: refused %v, want %v; times settled: %v", seed, refusedRows(result), bad, accepted)
		}
	}
}

// refusing returns a destination that refuses any batch with a bad row, and its count of requests.
func refusing(t *testing.T, bad func(row int) bool) (*fake, *int) {
	requests := new(int)
	return newFake(func(b destination.Batch) *destination.Error {
		if *requests++; slices.ContainsFunc(numbers(t, b), bad) {
			return &destination.Error{Class: destination.Refused, Reason: "HTTP 400"}
		}
		return nil
	}), requests
}

func TestWhoIsToBlameForRefusals(t *testing.T) {
	broken := true
	dest, requests := refusing(t, func(int) bool { return broken })
	if result, err := send(New(Config{}), dest, numberedPart(100, 30), &Progress{}); err != nil || len(result.Refused) != 100 {
		t.Errorf("of 100 rows %d were refused, with error %v", len(result.Refused), err)
	}
	for _, rows := range []int{101, 20_000} {
		broken, *requests = true, 0
		u, part, progress := New(Config{}), numberedPart(rows, 1000), &Progress{}
		_, err := send(u, dest, part, progress)
		const want = "the destination refused over 100 records and accepted none (HTTP 400); nothing is dropped"
		if err == nil || err.Error() != want || progress.MayHaveArrived() || *requests > 250 {
			t.Errorf("%d rows: got %v after %d requests, with progress %+v", rows, err, *requests, progress)
		}
		broken = false
		if result, err := send(u, dest, part, progress); err != nil || len(result.Sent) != 1 || result.Refused != nil {
			t.Errorf("%d rows, once mended: got %+v, %v", rows, result, err)
		}
	}
}

func TestLongRunsOfBadRowsDoNotBlockAGoodOne(t *testing.T) {
	for _, good := range []int{0, 150, 399} {
		dest, _ := refusing(t, func(row int) bool { return row != good })
		u, part, progress := New(Config{}), numberedPart(400, 100), &Progress{}
		result, err := send(u, dest, part, progress)
		for attempt := 0; err != nil && attempt < 200; attempt++ {
			result, err = send(u, dest, part, progress)
		}
		if err != nil || len(result.Refused) != 399 {
			t.Errorf("row %d: %d refused, with error %v", good, len(result.Refused), err)
		}
	}
}

func TestWholePartIsNotCopied(t *testing.T) {
	part := numberedPart(10, 3)
	dest := newFake(func(b destination.Batch) *destination.Error {
		for i, block := range b.Blocks {
			if &block.Data[0] != &part.Blocks[i].Data[0] {
				t.Errorf("block %d was copied", i)
			}
		}
		return nil
	})
	if result := must(send(New(Config{}), dest, part, &Progress{})); len(result.Sent) != 1 {
		t.Errorf("got %+v", result)
	}
}

func TestOtherRowsStartOver(t *testing.T) {
	failure := &destination.Error{Class: destination.Unavailable}
	var got []int
	dest := newFake(func(b destination.Batch) *destination.Error { got = numbers(t, b); return failure })
	u, progress := New(Config{}), &Progress{}
	_, err := send(u, dest, numberedPart(2, 9), progress)
	failure = nil
	must(send(u, dest, numberedPart(3, 9), progress))
	if err == nil || len(got) != 3 {
		t.Errorf("got %v, then rows %v", err, got)
	}
}

func TestSplitObjectsSurviveACrashAndAChangedLimit(t *testing.T) {
	for crashAt := 1; crashAt <= 7; crashAt++ {
		// The whole is there already, from an attempt whose reply was lost.
		objects := map[string][]int{destination.Batch{Key: "part"}.ID(): {0, 1, 2, 3, 4, 5, 6, 7}}
		requests, saved, part := 0, &Progress{}, numberedPart(8, 3)
		part.SaveProgress = func(_ context.Context, p *Progress) error { saved = reloaded(p); return nil }
		dest := newFake(func(b destination.Batch) *destination.Error {
			if requests++; requests < crashAt && b.Rows() > 2 {
				return &destination.Error{Class: destination.TooLarge}
			}
			if objects[b.ID()] = numbers(t, b); requests == crashAt {
				return &destination.Error{Class: destination.Unavailable, MayHaveArrived: true}
			}
			return nil
		})
		dest.info.ExactlyOnce = true
		if _, err := send(New(Config{}), dest, part, &Progress{}); err == nil {
			t.Fatalf("request %d was never made", crashAt)
		}
		must(send(New(Config{}), dest, part, saved))
		var got []int
		for _, rows := range objects {
			got = append(got, rows...)
		}
		if slices.Sort(got); !slices.Equal(got, []int{0, 1, 2, 3, 4, 5, 6, 7}) {
			t.Errorf("crash at request %d: the store has %v", crashAt, got)
		}
	}
}

func TestMetrics(t *testing.T) {
	registry := prometheus.NewPedanticRegistry()
	u := New(Config{Registerer: registry, MaxConcurrency: 3})
	dest, _ := refusing(t, func(row int) bool { return row == 1 })
	must(send(u, dest, numberedPart(2, 2), &Progress{}))
	defer must(u.Acquire(t.Context(), dest, 1)).Release()
	scrape := httptest.NewRecorder()
	promhttp.HandlerFor(registry, promhttp.HandlerOpts{}).ServeHTTP(scrape, httptest.NewRequest(http.MethodGet, "/", nil))
	got := scrape.Body
	for _, want := range []string{
		`requests_total{result="accepted",scheme="fake"} 1`, `requests_total{result="refused",scheme="fake"} 2`,
		`bytes_total{scheme="fake"} 10`, `splits_total{scheme="fake"} 1`, `refused_rows_total{scheme="fake"} 1`,
		`duration_seconds_count{scheme="fake"} 3`, `concurrency_limit{destination="fake://"} 3`,
		`concurrency_in_use{destination="fake://"} 1`, `concurrency_waiting{destination="fake://"} 0`,
	} {
		if !strings.Contains(got.String(), "deliver_upload_"+want+"\n") {
			t.Errorf("no %s in:\n%s", want, got.String())
		}
	}
}

func TestBackoff(t *testing.T) {
	b, failure := Backoff{Min: time.Second, Max: 8 * time.Second}, errors.New("any")
	seen := map[time.Duration]bool{}
	for i := range 100 {
		step, wait := time.Second<<min(i, 3), b.Next(failure)
		if seen[wait] = true; wait < step/2 || wait > step {
			t.Errorf("wait %d is %v, want up to %v", i, wait, step)
		}
	}
	if len(seen) < 50 {
		t.Errorf("only %d different waits", len(seen))
	}
	if wait := b.Next(&destination.Error{RetryAfter: time.Minute}); wait < time.Minute || wait > 66*time.Second {
		t.Errorf("waits %v when asked for a minute", wait)
	}
	if b.Reset(); b.Next(failure) > time.Second {
		t.Error("Reset did not shorten the wait")
	}
}
