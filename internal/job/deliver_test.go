package job

import (
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/deliver-logs/deliver/internal/store"
)

func TestLedgerReceiptsAndHealthDescribeADelivery(t *testing.T) {
	f := newFixture(t)
	f.push(events(100, 110)) // before the job's time
	id := f.addJob(f.folder("a"), castingSQL+` WHERE n >= 3`)
	input := strings.Join(events(0, 10), "") + "not json\n" + badEvents(10, 11)[0] + `{"text":"7"}` + "\n"
	f.push(events(0, 10), []string{"not json\n"}, badEvents(10, 11), []string{`{"text":"7"}` + "\n"})

	ledger := f.awaitLedger(id, fates{delivered: 7, filtered: 4, held: 2})
	f.equal("objects", f.objects("a"), [][]string{numbers(3, 10)})
	size := int64(len(strings.Join(numbers(3, 10), "")))
	f.equal("sizes", []int64{ledger.BytesIn, ledger.BytesOut, ledger.Rows, ledger.FilteredByNull}, []int64{int64(len(input)), size, 7, 1})

	receipts := must(f.m.Receipts(f.Context(), id, 0, 0))
	if len(receipts) != 1 {
		t.Fatalf("receipts: %+v", receipts)
	}
	receipt := receipts[0]
	object := must(os.ReadFile(filepath.Join(f.dir, "out", receipt.Objects[0].Object)))
	f.equal("checksum", receipt.Objects[0].SHA256, fmt.Sprintf("%x", sha256.Sum256(object)))
	f.equal("receipt", []int64{receipt.Records, receipt.Bytes, receipt.SQLVersionID}, []int64{7, size, f.job(id).VersionID})
	f.equal("last_complete", must(f.m.Status(f.Context(), id)).LastComplete, receipt.End.Arrival)

	var health store.Health
	f.await("health", func() bool {
		health = store.Health{}
		for _, step := range must(f.m.Health(f.Context(), id, time.Time{}, time.Hour)) {
			health.Add(step)
		}
		return health.Delivered > 0
	})
	f.equal("health", []int64{health.Uploads, health.Transforms, health.Delivered, health.Held, health.BytesSent}, []int64{1, 1, 7, 2, int64(len(object))})
	f.equal("metrics", []float64{f.metric("deliver_job_records_total", "delivered"), f.metric("deliver_job_held_records")}, []float64{7, 2})
}

func TestOutputFollowsTheJobsOptions(t *testing.T) {
	f := newFixture(t)
	const record = `{ "at": "2026-01-02T03:04:05Z", "odd \"name\"": "x", "n": 1 }` + "\n"
	cases := []struct {
		sql     string
		options *store.OutputOptions
		want    string
	}{
		{"", nil, record},
		{"", &store.OutputOptions{FieldNames: []string{`odd "name"`, "at"}}, `{"odd \"name\"":"x","at":1767323045000000000}` + "\n"},
		{"", &store.OutputOptions{TimestampFormat: "unix"}, `{"at":1767323045,"n":1,"odd \"name\"":"x"}` + "\n"},
		{"SELECT at FROM events", nil, `{"at":1767323045000000000}` + "\n"},
		{"SELECT at FROM events", &store.OutputOptions{TimestampFormat: "rfc3339"}, `{"at":"2026-01-02T03:04:05Z"}` + "\n"},
	}
	var ids []int64
	for i, c := range cases {
		ids = append(ids, f.addJob(f.folder(fmt.Sprint(i)), c.sql, func(j *store.Job) { j.OutputOptions = c.options }))
	}
	f.push([]string{record, "[1]\n"})
	for i, c := range cases {
		f.awaitLedger(ids[i], fates{delivered: 1, held: 1})
		f.sameRows(f.rows(fmt.Sprint(i)), []string{c.want})
	}
}

func TestNoUploadPassesItsLimits(t *testing.T) {
	f := newFixture(t)
	const unnest = `SELECT UNNEST(tags) AS t FROM events`
	byRows := f.addJob(f.folder("rows"), unnest, maxRecords(7))
	byBytes := f.addJob(f.folder("bytes"), unnest, func(j *store.Job) { j.MaxUploadBytes = 100 })
	var input, want []string
	for n := range 20 { // some records have more rows than an upload takes
		var tags []string
		for i := range n {
			tags = append(tags, fmt.Sprintf(`"%d.%d"`, n, i))
			want = append(want, `{"t":`+tags[i]+"}\n")
		}
		input = append(input, `{"tags":[`+strings.Join(tags, ",")+"]}\n")
	}
	long := strings.Repeat("x", 100)
	f.push(input[:12], []string{`{"tags":["short","` + long + `"]}` + "\n"}, input[12:])

	f.awaitLedger(byRows, fates{delivered: 20, filtered: 1})
	f.sameRows(f.rows("rows"), want, []string{`{"t":"short"}` + "\n", `{"t":"` + long + `"}` + "\n"})
	for _, object := range f.objects("rows") {
		if len(object) > 7 {
			t.Errorf("an object has %d rows", len(object))
		}
	}
	f.awaitLedger(byBytes, fates{delivered: 19, filtered: 1, held: 1})
	f.sameRows(f.rows("bytes"), want)
	f.equal("reason", f.held(byBytes)[0].Reason, reasonRowTooLarge)
	for _, object := range f.objects("bytes") {
		if size := len(strings.Join(object, "")); size > 100 {
			t.Errorf("an object has %d bytes", size)
		}
	}
}

func TestABatchWithHugeOutputIsTakenInPieces(t *testing.T) {
	f := newFixture(t)
	id := f.addJob(f.folder("a"), `SELECT UNNEST(tags) AS t, text FROM events`, func(j *store.Job) { j.MaxUploadBytes = 1 << 30 })
	random := rand.NewChaCha8([32]byte{})
	var input, want []string
	for range 8 { // rows too far apart to compress against each other
		noise := make([]byte, 30<<10)
		must(random.Read(noise))
		text, tags := fmt.Sprintf(`"text":"%x"}`+"\n", noise), ""
		for tag := range 30 {
			tags += fmt.Sprintf(`,"%d"`, tag)
			want = append(want, fmt.Sprintf(`{"t":"%d",%s`, tag, text))
		}
		input = append(input, `{"tags":[`+tags[1:]+"],"+text)
	}
	f.push(input)
	f.awaitLedger(id, fates{delivered: 8})
	f.sameRows(f.rows("a"), want)
	if n := f.metric("deliver_job_transforms_total"); n < 2 {
		t.Errorf("all of the output was made in %v transform", n)
	}
}

func hourly(j *store.Job) { j.MaxUploadIntervalSeconds = 3600 }

func TestAFullUploadGoesEarlyAndTheRestInADrain(t *testing.T) {
	f := newFixture(t)
	id := f.addJob(f.folder("a"), selectN, hourly, maxRecords(10))
	for n := 0; n < 25; n += 5 {
		f.push(events(n, n+5))
	}
	f.awaitLedger(id, fates{delivered: 20, pending: 5})
	f.equal("objects", len(f.objects("a")), 2)
	f.equal("pending metric", f.metric("deliver_job_pending_records"), 5.0)
	if f.metric("deliver_job_lag_seconds") <= 0 {
		t.Error("records wait, but there is no lag")
	}

	f.check(f.m.Close(f.Context()))
	f.equal("after the drain", fatesOf(f.ledger(id)), fates{delivered: 25})
	f.sameRows(f.rows("a"), numbers(0, 25))
}

func TestZoneJobsReadOnlyTheirZone(t *testing.T) {
	f := newFixture(t)
	zone := func(name string) func(*store.Job) { return func(j *store.Job) { j.Zone = name } }
	all, a, idle := f.addJob(f.folder("all"), selectN), f.addJob(f.folder("a"), selectN, zone("a")), f.addJob(f.folder("idle"), selectN, zone("idle"))
	f.pushTo("a", events(0, 3))
	f.pushTo("b", events(3, 6))
	f.pushTo("a", events(6, 9))
	f.push(events(9, 10))
	f.awaitLedger(all, fates{delivered: 10})
	f.awaitLedger(a, fates{delivered: 6})
	f.sameRows(f.rows("a"), numbers(0, 3), numbers(6, 9))
	f.equal("the idle zone", fatesOf(f.ledger(idle)), fates{})
}

func TestAJobStartsWhenFirstEnabledEvenIfNobodyWasTold(t *testing.T) {
	f := newFixture(t)
	id := f.addJob(f.folder("a"), selectN, inState(store.JobDisabled))
	f.push(events(0, 5))
	f.check(f.m.Close(f.Context()))
	must(f.cfg.Store.SwapJobState(f.Context(), id, store.JobDisabled, store.JobEnabled))
	f.push(events(5, 10))
	f.restart()
	f.awaitLedger(id, fates{delivered: 5})

	f.edit(id, inState(store.JobDisabled))
	f.push(events(10, 15))
	f.awaitLedger(id, fates{delivered: 5, pending: 5})
	// The poll finds a change that Refresh is not called for.
	must(f.cfg.Store.SwapJobState(f.Context(), id, store.JobDisabled, store.JobEnabled))
	f.awaitLedger(id, fates{delivered: 10})
	f.sameRows(f.rows("a"), numbers(5, 15))
}

func TestNothingIsSentWithoutTheSQL(t *testing.T) {
	f := newFixture(t)
	id := f.addJob(f.folder("a"), selectN)
	f.crash()
	texts := filepath.Join(f.dir, "sql")
	f.check(os.Rename(texts, texts+".away"))
	f.check(os.RemoveAll(filepath.Join(f.logCfg.Dir, "cache")))
	f.start()
	f.push(events(0, 5))
	f.awaitError(id, "SQL")
	f.equal("objects", len(f.objects("a")), 0)

	f.check(os.RemoveAll(texts))
	f.check(os.Rename(texts+".away", texts))
	f.awaitLedger(id, fates{delivered: 5})
	f.equal("error", must(f.m.Status(f.Context(), id)).ErrorMessage, "")
}
