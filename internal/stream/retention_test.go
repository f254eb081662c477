package stream

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"
)

func (f *fixture) sizeOnDisk() (size int64) {
	paths, err := filepath.Glob(filepath.Join(f.cfg.Dir, logsDir, "*", "*.seg"))
	f.must(err)
	for _, path := range paths {
		info, err := os.Stat(path)
		f.must(err)
		size += info.Size()
	}
	return size
}

// fill sends until the log refuses for lack of space, and returns what it took.
func (f *fixture) fill(zone string) ([]string, *FullError) {
	f.Helper()
	var taken []string
	for range 10_000 {
		lines := f.lines(20)
		err := f.log.Append(zone, chunk(lines[:10]...), chunk(lines[10:]...))
		if full, ok := errors.AsType[*FullError](err); ok {
			return taken, full
		}
		f.must(err)
		taken = append(taken, lines...)
	}
	f.Fatal("the log never filled")
	return nil, nil
}

func TestIdleLogEmptiesAtTheRetentionAge(t *testing.T) {
	f := newFixture(t, Config{})
	old := slices.Concat(f.send("a", 3), f.send("b", 4))
	f.pass(time.Hour)
	f.upkeep()
	newer := f.send("a", 5)
	frames := f.read(Position{}, "").frames

	f.pass(71*time.Hour - time.Second)
	f.upkeep()
	f.expectAll("", slices.Concat(old, newer))
	if age := f.metric("deliver_log_oldest_record_age_seconds"); age != 72*3600-1 {
		t.Fatalf("the oldest record is %v s old", age)
	}
	f.pass(time.Second)
	f.upkeep()
	f.expect(Position{}, "", newer, Retention, 7)
	f.expect(Position{}, "a", newer, Retention, 3)
	_, err := f.log.Read(t.Context(), frames[1], nil)
	if gap, ok := errors.AsType[*Gap](err); !ok || gap.Cause != Retention || gap.Records != 4 {
		t.Fatalf("reading a deleted frame: %v", err)
	}

	f.pass(time.Hour)
	f.upkeep()
	f = newFixture(t, Config{Dir: f.disk.powerFailure(t, f.cfg.Dir, rand.New(rand.NewPCG(1, 0)))})
	f.expect(Position{}, "", nil, Retention, 12)
	f.expect(Position{}, "b", nil, Retention, 4)
	f.expectAll("c", nil)
	if age := f.metric("deliver_log_oldest_record_age_seconds"); age != 0 || f.sizeOnDisk() > 200 {
		t.Fatalf("an empty log has %d bytes and a record %v s old", f.sizeOnDisk(), age)
	}
}

func TestNeededRecordsOutliveTheRetentionAge(t *testing.T) {
	f := newFixture(t, Config{})
	f.folder.segmentSize = 1
	f.send("busy", 1)
	needed := slices.Concat(f.send("slow", 2), f.send("busy", 3))
	f.need(Need{Job: "idle", Zone: "idle"}, Need{Job: "slow", Zone: "slow"}, Need{Job: "caught up", Offset: f.head("").Offset})
	f.pass(1000 * time.Hour)
	f.upkeep()
	f.expect(Position{}, "", needed, Retention, 1)

	f.need(Need{Job: "idle", Zone: "idle"}, Need{Job: "slow", Zone: "slow", Offset: f.read(Position{}, "slow").frames[0].Next.Offset})
	f.upkeep()
	f.expect(Position{}, "", nil, Retention, 6)
}

func TestFailedDeletionIsTriedAgain(t *testing.T) {
	f := newFixture(t, Config{})
	want := f.send("", 5)
	f.pass(DefaultRetention)
	f.disk.before = func(op, _ string) error { return map[string]error{"remove": os.ErrPermission}[op] }
	f.upkeep()
	f.expectAll("", want)
	f.disk.before = nil
	f.upkeep()
	f.expect(Position{}, "", nil, Retention, 5)
}

func TestNothingIsDeletedWhileNeedsAreUnknown(t *testing.T) {
	storeDown := errors.New("the store is down")
	f := newFixture(t, Config{MaxBytes: 64 << 10, Needs: func(context.Context, string) ([]Need, error) { return nil, storeDown }})
	want, _ := f.fill("") // before Run
	f.pass(1000 * time.Hour)
	f.upkeep()
	if err := f.log.Append("", chunk(f.lines(100)...)); !errors.Is(err, storeDown) {
		t.Fatal(err)
	}
	f.expectAll("", want)
}

func TestFullLogNamesTheJobAndResumes(t *testing.T) {
	const limit = 128 << 10
	f := newFixture(t, Config{MaxBytes: limit})
	f.upkeep()
	unneeded, err := f.folder.Log("unneeded")
	f.must(err)
	f.must(unneeded.Append("", chunk(f.lines(500)...)))
	f.pass(time.Second)
	first := f.send("", 1)
	f.need(Need{Job: "fast", Offset: f.head("").Offset}, Need{Job: "stuck"})

	taken, full := f.fill("")
	if *full != (FullError{Job: "stuck", Dataset: testDataset}) {
		t.Fatal(full)
	}
	if size := f.sizeOnDisk(); size > limit || size < limit*9/10 || float64(size) != f.metric("deliver_log_size_bytes") {
		t.Fatalf("a full log has %d bytes", size)
	}
	f.expectAll("", slices.Concat(first, taken))
	if page, err := unneeded.Scan(t.Context(), Position{}, "", nil); err != nil || page.Frames[0].Gap == nil {
		t.Fatalf("another dataset's unneeded records did not make way: %v", err)
	}
	if err := unneeded.Admit(); err == nil || err.Error() != full.Error() {
		t.Fatalf("the limit is not shared: %v", err)
	}

	from := f.head("")
	f.need(Need{Job: "stuck", Offset: from.Offset})
	f.pass(refusalLife)
	f.expect(from, "", f.send("", 200), Retention, 0)
	if got := f.read(Position{}, ""); len(got.lines) < len(taken)/2 || got.gone[Retention] == 0 {
		t.Fatalf("making room for 200 records left %d of %d", len(got.lines), len(taken))
	}
	if err := f.log.Append("", chunk(f.lines(10_000)...)); !errors.Is(err, ErrTooLarge) {
		t.Fatal(err)
	}
}

func TestReserveIsLeftFree(t *testing.T) {
	const reserve = 50 << 10
	f := newFixture(t, Config{Reserve: reserve})
	f.disk.capacity = 200 << 10
	f.reopen()
	f.need(Need{Job: "stuck"})
	f.upkeep()
	want, full := f.fill("")
	spool, err := f.folder.NewSpool()
	f.must(err)
	defer spool.Close()
	if _, err := spool.Write(make([]byte, 4<<10)); full.Job != "stuck" || !errors.As(err, &full) {
		t.Fatalf("log: %v; spool: %v", full, err)
	}
	if free := f.disk.free(); free < reserve-sectorSize || free > reserve+4<<10 {
		t.Fatalf("%d bytes are free", free)
	}
	f.expectAll("", want)

	f.must(f.folder.CheckRoom(reserve/2 - sectorSize))
	if err := f.folder.CheckRoom(reserve/2 + 5<<10); !errors.Is(err, ErrDiskLow) {
		t.Fatalf("other files may take the store's half of the reserve: %v", err)
	}

	// The store grows into the reserve, and the job catches up.
	f.disk.capacity -= 40 << 10
	f.need()
	f.upkeep()
	if free := f.disk.free(); free < reserve {
		t.Fatalf("upkeep left %d bytes free", free)
	}
}

func TestDiskThatFillsUnannouncedLosesNothing(t *testing.T) {
	for capacity := int64(4000); capacity < 9000; capacity += 61 {
		f := newFixture(t, Config{})
		f.folder.segmentSize = 3000
		f.disk.capacity, f.disk.hidden = capacity, 1<<40
		want, _ := f.fill("a")
		f.must(f.folder.Ready())
		f.expectAll("a", want)
		if capacity%2 == 0 {
			f.disk.capacity = 0
			f.reopen()
			f.expectAll("a", want)
		}
		f.disk.capacity = 1 << 40
		want = append(want, f.send("a", 1)...)
		f.kill()
		f.open()
		f.expectAll("a", want)
	}
}

func TestTimeUntilFull(t *testing.T) {
	const name = "deliver_log_time_until_full_seconds"
	f := newFixture(t, Config{MaxBytes: 1 << 20})
	second := func() {
		f.send("", 20)
		f.pass(time.Second)
		f.upkeep()
	}
	for range 30 {
		second()
	}
	if got := f.metric(name); !math.IsInf(got, 1) {
		t.Fatalf("with no backlog: %v", got)
	}
	f.need(Need{Job: "stuck", Offset: f.head("").Offset})
	for range 320 {
		second()
	}
	forecast := f.metric(name)
	var actual float64
	for f.log.Append("", chunk(f.lines(20)...)) == nil {
		actual++
	}
	if forecast < actual*0.85 || forecast > actual*1.15 {
		t.Fatalf("%v s were forecast, and the log took %v s more of records", forecast, actual)
	}
	f.pass(forecastInterval)
	f.upkeep()
	if got := f.metric(name); got != 0 {
		t.Fatalf("when full: %v", got)
	}
}

func TestDeletionUnderAReaderIsNeverDamage(t *testing.T) {
	f := newFixture(t, Config{MaxBytes: 32 << 10})
	f.upkeep()
	const total = 5000
	var writer sync.WaitGroup
	defer writer.Wait()
	writer.Go(func() {
		for range total / 10 {
			if err := f.log.Append("a", chunk(f.lines(10)...)); err != nil {
				t.Error(err)
			}
			f.forgetHeaders()
		}
	})
	for seen := int64(0); seen < total && !t.Failed(); {
		page, err := f.log.Scan(t.Context(), Position{}, "a", nil)
		f.must(err)
		seen = 0
		for _, frame := range page.Frames {
			_, err := f.log.Read(t.Context(), frame, nil)
			if gap, ok := errors.AsType[*Gap](err); ok && gap.Cause == Retention {
				seen += gap.Records
			} else {
				f.must(err)
				seen += int64(frame.Count)
			}
		}
		if seen != page.Next.Records {
			t.Fatalf("%d of %d records are accounted for", seen, page.Next.Records)
		}
	}
}
