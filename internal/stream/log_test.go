package stream

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/deliver-logs/deliver/internal/records"
)

func TestZonesReadTheSameFromMemoryAndFromDisk(t *testing.T) {
	f := newFixture(t, Config{})
	f.folder.segmentSize = 100 << 10
	rng := rand.New(rand.NewPCG(1, 1))
	want := map[string][]string{"never-used": nil}
	for range 400 {
		zone := []string{"", "a", "b", strings.Repeat("z", MaxZoneLength)}[rng.IntN(4)]
		lines := f.send(zone, []int{1, 1, 2, 10, 200}[rng.IntN(5)])
		want[""] = append(want[""], lines...)
		if zone != "" {
			want[zone] = append(want[zone], lines...)
		}
		f.pass(time.Millisecond)
	}
	id, inMemory := f.log.ID(), f.read(Position{}, "a").frames
	for _, restart := range []func(){func() {}, f.forgetHeaders, func() { f.kill(); f.open() }, f.reopen} {
		restart()
		for zone, lines := range want {
			f.expectAll(zone, lines)
		}
		if f.log.ID() != id || !slices.Equal(f.read(Position{}, "a").frames, inMemory) {
			t.Fatal("a restart changed the log's identity or its headers")
		}
	}
	if other := newFixture(t, Config{}); other.log.ID() == id {
		t.Fatal("two logs have one identity")
	}
}

func TestHeaderDescribesItsFrame(t *testing.T) {
	f := newFixture(t, Config{})
	piece := records.Chunk{Data: bytes.Repeat([]byte("x"), 1000), Oversize: true, More: true}
	f.must(f.log.Append("a", chunk("{}", "{}"), piece, records.Chunk{Data: []byte("x\n"), Count: 1, Oversize: true}))
	f.reopen()
	page, err := f.log.Scan(t.Context(), Position{}, "", nil)
	f.must(err)
	want := []Frame{{Count: 2, Size: 6}, {Size: 1000, Codec: MinLZ, Oversize: true, More: true}, {Count: 1, Size: 2, Oversize: true}}
	for i := range want {
		want[i].Start, want[i].Next = page.Frames[i].Start, page.Frames[i].Next
		want[i].Zone, want[i].Arrival, want[i].Version, want[i].Encoding = "a", f.now(), 1, NDJSON
	}
	if !slices.Equal(page.Frames, want) {
		t.Fatalf("got %+v\nwant %+v", page.Frames, want)
	}
	if data, err := f.log.Read(t.Context(), page.Frames[1], []byte("kept")); err != nil || string(data) != "kept"+string(piece.Data) {
		t.Fatalf("Read did not append to the buffer: %v", err)
	}
	inside := page.Frames[0].Start
	inside.Index = 1
	if records, bytes := inside.Pending(page.Next); records != 2 || bytes != 1008 {
		t.Fatalf("pending: %d records, %d bytes", records, bytes)
	}
}

func TestAnyBytesComeBackUnchanged(t *testing.T) {
	rng := rand.New(rand.NewPCG(2, 2))
	for range 400 {
		data := make([]byte, 0, 1+rng.IntN(1<<rng.IntN(21)))
		for alphabet := 1 + rng.IntN(256); len(data) < cap(data); {
			if from := rng.IntN(len(data) + 1); rng.IntN(8) == 0 {
				data = append(data, data[from:min(len(data), from+rng.IntN(200), from+cap(data)-len(data))]...)
			} else {
				data = append(data, byte(rng.IntN(alphabet)))
			}
		}
		var h header
		frame := h.appendFrame(nil, data)
		if got, intact := h.appendData(nil, frame[h.length():]); !intact || !bytes.Equal(got, data) {
			t.Fatalf("%d bytes changed under codec %d", len(data), h.codec)
		}
	}
}

func TestMemoryHoldsOnlyRecentHeaders(t *testing.T) {
	f := newFixture(t, Config{})
	var want []string
	for range 40 {
		lines := f.lines(1000)
		chunks := make([]records.Chunk, len(lines))
		for i := range lines {
			chunks[i] = chunk(lines[i])
		}
		f.must(f.log.Append("a", chunks...))
		want = append(want, lines...)
	}
	if n := max(len(f.log.recent), len(f.log.views["a"].index.offsets)); n > 2*recentHeaders || n >= len(want) {
		t.Fatalf("%d of %d frames are listed in memory", n, len(want))
	}
	f.expectAll("a", want)
	f.expectAll("", want)
}

func TestSpooledRequestIsInvisibleUntilWritten(t *testing.T) {
	f := newFixture(t, Config{})
	var b Batch
	f.must(b.Begin(f.log, "a"))
	var staged []string
	for b.spool == nil || len(b.frames) < 1<<20 {
		lines := f.lines(10_000)
		c := chunk(lines...)
		f.must(b.Add(&c))
		staged = append(staged, lines...)
	}
	meanwhile := f.send("a", 1)
	f.expectAll("a", meanwhile)
	commit, err := b.Write()
	f.must(err)
	f.expectAll("a", meanwhile)
	f.must(commit.Wait())
	f.expectAll("a", append(meanwhile, staged...))
}

func TestSeek(t *testing.T) {
	f := newFixture(t, Config{})
	f.folder.segmentSize = 1 << 10
	start := f.now()
	var all []string
	for i := range 40 {
		all = append(all, f.send([]string{"even", "odd"}[i%2], 1)...)
		f.pass(time.Duration(i%4/3) * time.Second) // four frames to a second
	}
	for range 2 {
		cases := map[time.Time]int{{}: 0, start.AddDate(7000, 0, 0): 40}
		for second := range 11 {
			at := start.Add(time.Duration(second) * time.Second)
			cases[at], cases[at.Add(1)] = 4*second, min(4*second+4, 40)
		}
		for at, skipped := range cases {
			from, err := f.log.Seek(t.Context(), 0, "", at)
			f.must(err)
			f.expect(from, "", all[skipped:], Damage, 0)
			from, err = f.log.Seek(t.Context(), 0, "odd", at)
			f.must(err)
			if got := len(f.read(from, "odd").lines); got != (40-skipped)/2 {
				t.Fatalf("%d odd records from %v", got, at)
			}
		}
		f.reopen()
	}
}

func TestNothingArrivesBeforeAWatermark(t *testing.T) {
	f := newFixture(t, Config{})
	commit := f.write(line("unsynced"))
	written := f.now()
	f.pass(time.Minute)
	watermark := func() time.Time {
		_, watermark, err := f.log.Head(t.Context(), 0, "")
		f.must(err)
		return watermark
	}
	if got := watermark(); !got.Equal(written) {
		t.Fatalf("the watermark %v has passed an unsynced frame of %v", got, written)
	}
	f.must(commit.Wait())
	promised := watermark()
	if !promised.Equal(f.now()) {
		t.Fatalf("an idle log's watermark is %v at %v", promised, f.now())
	}
	f.pass(-time.Hour)
	f.reopen()
	f.send("", 1)
	if got := f.read(Position{}, "").frames[1].Arrival; got.Before(promised) {
		t.Fatalf("with the clock set back, a frame arrived at %v, before %v", got, promised)
	}
}

func TestWaitWakesOnlyForItsZone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, Config{})
		f.send("old", 1)
		woken := make(chan string, 4)
		for _, zone := range []string{"", "old", "new", "never"} {
			from := f.head(zone)
			go func() { woken <- fmt.Sprintf("%s:%v", zone, f.log.Wait(t.Context(), from, zone)) }()
		}
		for _, step := range []struct {
			act  func()
			want string
		}{
			{func() { f.send("other", 1) }, ":<nil>"},
			{func() { f.send("new", 1) }, "new:<nil>"},
			{func() { f.send("old", 1) }, "old:<nil>"},
			{f.reopen, "never:" + ErrClosed.Error()},
		} {
			synctest.Wait()
			step.act()
			synctest.Wait()
			if len(woken) != 1 || <-woken != step.want {
				t.Fatalf("want only %q to wake", step.want)
			}
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		if err := f.log.Wait(ctx, f.head(""), ""); !errors.Is(err, context.DeadlineExceeded) {
			t.Fatal(err)
		}
	})
}

func TestWaitingRequestsShareASync(t *testing.T) {
	f := newFixture(t, Config{})
	var syncs atomic.Int32
	f.disk.before = func(op, _ string) error {
		if op == "sync" {
			syncs.Add(1)
		}
		return nil
	}
	lines := f.lines(50)
	var commits []Commit
	for _, l := range lines {
		commits = append(commits, f.write(l))
	}
	var wg sync.WaitGroup
	for _, commit := range commits {
		wg.Go(func() {
			if err := commit.Wait(); err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
	if syncs.Load() != 1 {
		t.Fatalf("%d syncs", syncs.Load())
	}
	f.expectAll("", lines)
}

func TestZoneLimit(t *testing.T) {
	f := newFixture(t, Config{})
	for i := range MaxZones - 1 {
		f.log.view(fmt.Sprint(i))
	}
	want := f.send("last", 1)
	if err := f.log.Append("one-more", chunk("{}")); !errors.Is(err, ErrTooManyZones) {
		t.Fatal(err)
	}
	f.reopen()
	f.expectAll("", slices.Concat(want, f.send("last", 1), f.send("", 1)))
}

func TestFolderIsPrivateAndLocked(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "data")
	first, err := Open(Config{Dir: dir})
	if err != nil {
		t.Fatal(err)
	}
	if _, err := Open(Config{Dir: dir}); !errors.Is(err, ErrLocked) {
		t.Fatalf("second Open: %v", err)
	}
	for _, name := range []string{"", ".", "..", "../x", "a/b"} {
		if _, err := first.Log(name); err == nil {
			t.Errorf("%q names a log", name)
		}
	}
	l, err := first.Log(testDataset)
	if err != nil {
		t.Fatal(err)
	}
	if err := errors.Join(l.Append("", chunk("{}")), first.Close()); err != nil {
		t.Fatal(err)
	}
	if err := l.Append("", chunk("{}")); !errors.Is(err, ErrClosed) {
		t.Fatalf("Append after Close: %v", err)
	}
	err = filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		if err == nil && info.Mode() != 0o600 && info.Mode() != fs.ModeDir|0o700 {
			t.Errorf("%s has mode %v", path, info.Mode())
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	newFixture(t, Config{Dir: dir}).expectAll("", []string{"{}"})
}
