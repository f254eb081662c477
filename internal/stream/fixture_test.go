package stream

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/deliver-logs/deliver/internal/records"
)

const testDataset = "events"

// A fixture is a folder on a testDisk, with a clock that moves only when told.
type fixture struct {
	*testing.T
	cfg      Config
	disk     *testDisk
	clock    atomic.Int64
	needs    atomic.Pointer[map[string][]Need]
	registry *prometheus.Registry
	folder   *Folder
	log      *DiskLog
	sent     int
}

func newFixture(t *testing.T, cfg Config) *fixture {
	f := &fixture{T: t, cfg: cfg, disk: newTestDisk()}
	if cfg.Dir == "" {
		f.cfg.Dir = t.TempDir()
	}
	if cfg.Needs == nil {
		f.cfg.Needs = func(_ context.Context, dataset string) ([]Need, error) { return (*f.needs.Load())[dataset], nil }
	}
	f.need()
	f.clock.Store(time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC).UnixNano())
	f.open()
	return f
}

func (f *fixture) open() {
	f.Helper()
	f.registry = prometheus.NewRegistry()
	f.cfg.Registerer = f.registry
	folder, err := open(f.cfg, f.disk, f.now)
	f.must(err)
	f.Cleanup(func() { _ = folder.Close() })
	f.folder = folder
	f.log, err = folder.Log(testDataset)
	f.must(err)
}

func (f *fixture) reopen() {
	f.Helper()
	f.must(f.folder.Close())
	f.open()
}

// kill abandons the folder as a killed process would. The next open finds all that was written.
func (f *fixture) kill() {
	for _, l := range f.folder.all() {
		l.stop(ErrClosed)
	}
	f.must(f.folder.Close())
	f.disk = newTestDisk()
}

// forgetHeaders sends readers to the files, as a backlog does.
func (f *fixture) forgetHeaders() {
	f.log.mu.Lock()
	defer f.log.mu.Unlock()
	f.log.recent, f.log.recentFrom = nil, f.log.head
}

func (f *fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) now() time.Time       { return time.Unix(0, f.clock.Load()) }
func (f *fixture) pass(d time.Duration) { f.clock.Add(int64(d)) }
func (f *fixture) upkeep()              { f.folder.upkeep(f.Context()) }
func (f *fixture) need(needs ...Need)   { f.needs.Store(&map[string][]Need{testDataset: needs}) }

// line makes a record that names itself and does not compress well.
func line(name string) string {
	return fmt.Sprintf(`{"id":%q,"pad":"%x"}`, name, sha256.Sum256([]byte(name)))
}

func chunk(lines ...string) records.Chunk {
	return records.Chunk{Data: []byte(strings.Join(lines, "\n") + "\n"), Count: len(lines)}
}

func (f *fixture) lines(n int) []string {
	lines := make([]string, n)
	for i := range lines {
		f.sent++
		lines[i] = line(fmt.Sprintf("%06d", f.sent))
	}
	return lines
}

// send appends one frame of n new records, and returns them.
func (f *fixture) send(zone string, n int) []string {
	f.Helper()
	lines := f.lines(n)
	f.must(f.log.Append(zone, chunk(lines...)))
	return lines
}

// write appends a request with a frame for each line, and does not wait for its sync.
func (f *fixture) write(lines ...string) Commit {
	f.Helper()
	var b Batch
	f.must(b.Begin(f.log, ""))
	for _, l := range lines {
		c := chunk(l)
		f.must(b.Add(&c))
	}
	commit, err := b.Write()
	f.must(err)
	return commit
}

func (f *fixture) head(zone string) Position {
	f.Helper()
	head, _, err := f.log.Head(f.Context(), 0, zone)
	f.must(err)
	return head
}

// A reading is all that a job would get from a position to the head.
type reading struct {
	lines  []string
	frames []Frame
	gone   map[Cause]int64
}

// read goes in small pages, and checks on the way that every pending record is accounted for.
func (f *fixture) read(from Position, zone string) reading {
	f.Helper()
	got := reading{gone: map[Cause]int64{}}
	pending, _ := from.Pending(f.head(zone))
	var watermark time.Time
	for page := (Page{Next: from, Frames: make([]Frame, 0, 3)}); !page.AtHead; {
		var err error
		skip := int(page.Next.Index)
		page, err = f.log.Scan(f.Context(), page.Next, zone, page.Frames)
		f.must(err)
		for _, frame := range page.Frames {
			if frame.Arrival.Before(watermark) {
				f.Fatalf("the frame at %d arrived at %v, before %v", frame.Start.Offset, frame.Arrival, watermark)
			}
			watermark = frame.Arrival
			got.frames = append(got.frames, frame)
			data, err := f.log.Read(f.Context(), frame, nil)
			if gap, ok := errors.AsType[*Gap](err); ok {
				got.gone[gap.Cause] += gap.Records
			} else {
				f.must(err)
				got.lines = append(got.lines, strings.Fields(string(data))[skip:]...)
			}
			skip = 0
		}
		watermark = page.Watermark
	}
	if total := int64(len(got.lines)) + got.gone[Damage] + got.gone[Retention]; total != pending {
		f.Fatalf("zone %q: %d records were pending, but %d were read and these are gone: %v", zone, pending, len(got.lines), got.gone)
	}
	return got
}

// expect reads from a position and compares the records, and how many are gone for a cause.
func (f *fixture) expect(from Position, zone string, want []string, cause Cause, gone int64) {
	f.Helper()
	got := f.read(from, zone)
	if !slices.Equal(got.lines, want) {
		f.Fatalf("zone %q: read %d records that are not the %d expected", zone, len(got.lines), len(want))
	}
	if got.gone[cause] != gone || got.gone[Damage]+got.gone[Retention] != gone {
		f.Fatalf("zone %q: gone: %v, want %d by %s", zone, got.gone, gone, cause)
	}
}

func (f *fixture) expectAll(zone string, want []string) {
	f.Helper()
	f.expect(Position{}, zone, want, Damage, 0)
}

// metric adds up the values of a gauge or counter.
func (f *fixture) metric(name string) (sum float64) {
	f.Helper()
	families, err := f.registry.Gather()
	f.must(err)
	for _, family := range families {
		if family.GetName() == name {
			for _, m := range family.GetMetric() {
				sum += m.GetGauge().GetValue() + m.GetCounter().GetValue()
			}
		}
	}
	return sum
}
