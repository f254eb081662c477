package destination_test

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/deliver-logs/deliver/internal/destination"
	"github.com/deliver-logs/deliver/internal/destination/conf"
	"github.com/deliver-logs/deliver/internal/destination/destinationtest"
	"github.com/deliver-logs/deliver/internal/egress"
	"github.com/deliver-logs/deliver/internal/upload"
)

const perBlock = 70

// A trial is one part on its way to one target, through the real upload path.
type trial struct {
	*testing.T
	target
	dest     destination.Destination
	uploader *upload.Uploader
	rows     []string
	// times has the rows' event times, and shares its memory with the part.
	times []int64
	// repeated is set once rows that arrived have to be sent again.
	repeated bool
	part     upload.Part
	progress upload.Progress
	// shown is all that an operator could see: errors, reasons, logs and metrics.
	shown bytes.Buffer
}

// run runs a case on each target, and checks that nothing shown holds a secret or a row.
func run(t *testing.T, test func(*trial), sets ...targetSet) {
	var cases sync.WaitGroup // they mostly wait, so more run at once than t.Parallel allows
	defer cases.Wait()
	for _, set := range sets {
		for name, newTarget := range set {
			one := func(t *testing.T) {
				tr := &trial{T: t, target: newTarget(t)}
				registry := prometheus.NewPedanticRegistry()
				logger := slog.New(slog.NewTextHandler(&tr.shown, &slog.HandlerOptions{Level: slog.LevelDebug}))
				tr.uploader = upload.New(upload.Config{Registerer: registry, Logger: logger})
				tr.connect(nil)
				start := time.Date(2030, 1, 3, 0, 59, 50, 0, time.FixedZone("", 3600))
				tr.part = upload.Part{Key: "part", Start: start, End: start.Add(time.Minute), Dataset: "http_requests"}
				tr.fill(300, func(int) string { return destinationtest.Value + " \"é\\ \n" })

				test(tr)

				metrics, err := registry.Gather()
				must(t, err)
				fmt.Fprintln(&tr.shown, metrics, destination.Mask(tr.conf), tr.dest.Info().Name)
				if shown := tr.shown.String(); strings.Contains(shown, secret) || strings.Contains(shown, destinationtest.Value) {
					t.Errorf("a secret or a row shows in:\n%s", shown)
				}
			}
			cases.Go(func() { t.Run(name, one) })
		}
	}
}

func (tr *trial) connect(client *egress.Client) {
	var err error
	tr.dest, err = conf.Parse(tr.conf, conf.Options{FileRoot: tr.fileRoot, Client: client})
	must(tr.T, err)
}

// fill makes the part of n numbered rows.
func (tr *trial) fill(n int, value func(int) string) {
	rows := make([]string, n)
	for i := range rows {
		rows[i] = rowOf(map[string]any{"n": fmt.Sprintf("%06d", i), "v": value(i)})
	}
	tr.use(rows)
}

// use makes the part of rows, whose events are three hours old.
func (tr *trial) use(rows []string) {
	tr.rows, tr.times, tr.part.Blocks = rows, make([]int64, len(rows)), nil
	for i := range rows {
		tr.times[i] = time.Now().Add(-3*time.Hour).UnixNano() + int64(i)*1_001_001
	}
	for first := 0; first < len(rows); first += perBlock {
		end := min(first+perBlock, len(rows))
		block := destination.NewBlock(tr.dest.Info().Encoding, []byte(strings.Join(rows[first:end], "")), end-first)
		block.Times = tr.times[first:end]
		tr.part.Blocks = append(tr.part.Blocks, block)
	}
}

// restart forgets what a crash before the commit would.
func (tr *trial) restart() { tr.progress, tr.repeated = upload.Progress{}, true }

func (tr *trial) unsureOf(status int) bool { return slices.Contains(tr.unsure, status) }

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

func (tr *trial) stored() (events []event) {
	if tr.objects == nil {
		return tr.events()
	}
	for name, body := range tr.objects() {
		if strings.HasSuffix(name, ".gz") {
			body = inflate(tr.T, body)
		} else {
			reader, err := zstd.NewReader(nil)
			must(tr.T, err)
			body, err = reader.DecodeAll(body, nil)
			must(tr.T, err)
		}
		events = append(events, linesOf(body)...)
	}
	return events
}

func (tr *trial) checkReceipts(receipts []destination.Sent) {
	tr.Helper()
	if tr.broker != nil {
		whole := []byte(strings.Join(tr.rows, ""))
		want := destination.Sent{SHA256: fmt.Sprintf("%x", sha256.Sum256(whole)), Bytes: int64(len(whole))}
		if len(receipts) == 0 || len(receipts) == 1 && receipts[0] != want {
			tr.Errorf("got receipts %v, want %v", receipts, want)
		}
		return
	}
	if tr.objects == nil {
		tr.gate.mu.Lock()
		defer tr.gate.mu.Unlock()
		for _, sent := range receipts {
			if sent.Bytes == 0 || tr.gate.sums[sent.SHA256] != sent.Bytes {
				tr.Errorf("no request matches %v", sent)
			}
		}
		return
	}
	objects := tr.objects()
	for name, body := range objects {
		want := destination.Sent{Object: name, SHA256: fmt.Sprintf("%x", sha256.Sum256(body)), Bytes: int64(len(body))}
		if !slices.Contains(receipts, want) || len(receipts) != len(objects) {
			tr.Errorf("got receipts %v; want %d, with %v", receipts, len(objects), want)
		}
	}
}

// succeeds checks that the service has each row once and with its own time, but for those refused.
func (tr *trial) succeeds(refused ...int) upload.Result {
	tr.Helper()
	result, err := tr.send()
	must(tr.T, err)
	tr.checkReceipts(result.Sent)
	var got []string
	for _, e := range tr.stored() {
		got = append(got, e.row)
		if i, found := slices.BinarySearch(tr.rows, e.row); found && tr.precision > 0 {
			if want := time.Unix(0, tr.times[i]); e.time.Sub(want).Abs() >= tr.precision {
				tr.Fatalf("row %d has the time %v, want %v", i, e.time, want)
			}
		}
	}
	if slices.Sort(got); tr.repeated && !tr.dropsRepeats {
		got = slices.Compact(got)
	}
	var gotRefused []int
	for _, refusal := range result.Refused {
		got, gotRefused = append(got, tr.rows[refusal.Row]), append(gotRefused, refusal.Row)
	}
	if slices.Sort(got); !slices.Equal(got, slices.Sorted(slices.Values(tr.rows))) || !slices.Equal(gotRefused, refused) {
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

var rowNumber = regexp.MustCompile(`"n":"(\d{6})`)

// rowsIn finds the rows' numbers in a request of any protocol.
func rowsIn(body []byte) (rows []int) {
	var request putRecords
	if json.Unmarshal(body, &request) == nil {
		for _, record := range request.Records {
			rows = append(rows, rowsIn(record.Data)...)
		}
		return rows
	}
	lines, err := destinationtest.Read(body)
	if err != nil {
		text, _ := snappy.Decode(nil, body)
		lines = []string{string(text)}
	}
	for _, found := range rowNumber.FindAllStringSubmatch(strings.Join(lines, ""), -1) {
		n, _ := strconv.Atoi(found[1])
		rows = append(rows, n)
	}
	return rows
}

// replyIf fails the requests whose rows match.
func replyIf(status int, match func(rows []int) bool) fault {
	return func(w http.ResponseWriter, r *http.Request, body []byte, pass func(http.ResponseWriter)) {
		if match(rowsIn(body)) {
			reply(status, destinationtest.Value)(w, r, body, pass)
		} else {
			pass(w)
		}
	}
}
