package stream

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/deliver-logs/deliver/internal/records"
)

// A crashRun has several senders write while the disk fails now and then, and
// copies the folder as a power failure would leave it at random moments.
type crashRun struct {
	*fixture
	mu       sync.Mutex
	rng      *rand.Rand
	requests map[string][]string // by their first record
	acked    map[string]bool
	images   []crashImage
}

type crashImage struct {
	dir   string
	acked map[string]bool
	seen  Position // the head that a reader may have seen
}

func (r *crashRun) beforeChange(op, _ string) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.rng.IntN(12) == 0 {
		image := crashImage{acked: maps.Clone(r.acked), seen: r.head("")}
		image.dir = r.disk.powerFailure(r.T, r.cfg.Dir, r.rng)
		r.images = append(r.images, image)
	}
	if r.rng.IntN(40) == 0 && op != "remove" {
		return syscall.EIO
	}
	return nil
}

func (r *crashRun) sendAll(sender int) {
	for request := range 20 {
		var lines []string
		var chunks []records.Chunk
		for frame := range 1 + request%3 {
			from := len(lines)
			for record := range 1 + request%4*5 {
				lines = append(lines, line(fmt.Sprintf("%d.%d.%d.%d", sender, request, frame, record)))
			}
			chunks = append(chunks, chunk(lines[from:]...))
		}
		err := r.log.Append(fmt.Sprint("zone", sender), chunks...)
		r.mu.Lock()
		r.requests[lines[0]] = lines
		if err == nil {
			r.acked[lines[0]] = true
		}
		r.mu.Unlock()
		if err != nil {
			r.upkeep()
		}
	}
}

func (r *crashRun) check(f *fixture, image crashImage) {
	got := f.read(Position{}, "")
	if len(got.gone) > 0 {
		f.Fatalf("a torn write shows as a gap: %v", got.gone)
	}
	found := map[string]bool{}
	for rest := got.lines; len(rest) > 0; {
		request := r.requests[rest[0]]
		if request == nil || found[rest[0]] || !slices.Equal(rest[:min(len(request), len(rest))], request) {
			f.Fatalf("the request at %s is partial, repeated or invented", rest[0])
		}
		found[rest[0]], rest = true, rest[len(request):]
	}
	for first := range image.acked {
		if !found[first] {
			f.Fatalf("the acknowledged request %s is lost", first)
		}
	}
	inZone := slices.DeleteFunc(slices.Clone(got.lines), func(l string) bool { return !strings.HasPrefix(l, `{"id":"1.`) })
	f.expectAll("zone1", inZone)
	f.expect(image.seen, "", slices.Concat(got.lines[image.seen.Records:], f.send("", 1)), Damage, 0)
}

func TestPowerFailureKeepsWholeAcknowledgedRequests(t *testing.T) {
	for seed := range uint64(8) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			r := &crashRun{
				fixture: newFixture(t, Config{}), rng: rand.New(rand.NewPCG(seed, 0)),
				requests: map[string][]string{}, acked: map[string]bool{},
			}
			r.folder.segmentSize = 16 << 10
			r.disk.before = r.beforeChange
			var senders sync.WaitGroup
			for sender := range 4 {
				senders.Go(func() { r.sendAll(sender) })
			}
			senders.Wait()
			r.disk.before = nil
			if len(r.images) == 0 || len(r.acked) == 0 {
				t.Fatalf("%d power failures and %d acknowledged requests prove nothing", len(r.images), len(r.acked))
			}
			r.upkeep()
			r.check(r.fixture, crashImage{acked: r.acked})
			for _, image := range r.images {
				f := newFixture(t, Config{Dir: image.dir})
				r.check(f, image)
				f.must(f.folder.Close())
			}
		})
	}
}

func TestTornWriteAtEveryLength(t *testing.T) {
	for cut, torn := int64(1), true; torn; cut += 7 {
		f := newFixture(t, Config{})
		acked := f.send("", 2)
		last, synced := f.log.last(), f.log.last().size.Load()
		f.write(f.lines(3)...)
		f.kill()
		f.must(os.Truncate(last.path, max(last.size.Load()-cut, synced)))
		torn = last.size.Load()-cut > synced

		f.open()
		want := slices.Concat(acked, f.send("", 1))
		f.expectAll("", want)
		f.reopen()
		f.expectAll("", want)
		if damaged := f.metric("deliver_log_damaged_bytes_total"); damaged != 0 {
			t.Fatalf("a torn write counts as %v damaged bytes", damaged)
		}
	}
}

func TestFailedSyncStopsOnlyThatLogUntilItRecovers(t *testing.T) {
	f := newFixture(t, Config{})
	other, err := f.folder.Log("other")
	f.must(err)
	want := f.send("a", 2)
	failSyncs := func(op, path string) error {
		if op == "sync" && strings.HasPrefix(path, f.log.dir) {
			return syscall.EIO
		}
		return nil
	}
	f.disk.before = failSyncs
	first, second := f.write(line("first")), f.write(line("second"))
	errs := []error{first.Wait()}
	// A sync that succeeds now says nothing about the pages that the failed one dropped.
	f.disk.before = nil
	errs = append(errs, second.Wait(), f.log.Append("a", chunk("{}")), f.log.Admit())
	f.disk.before = failSyncs
	f.upkeep()
	for i, err := range append(errs, f.folder.Ready()) {
		if !errors.Is(err, ErrStopped) {
			t.Fatalf("call %d: %v", i, err)
		}
	}
	if f.metric("deliver_log_stopped") != 1 {
		t.Fatal("the metric does not show the stop")
	}
	f.must(other.Append("", chunk("{}")))
	f.expectAll("", want)

	f.disk.before = nil
	f.upkeep()
	f.must(f.folder.Ready())
	want = append(want, f.send("a", 1)...)
	f.expectAll("a", want)
	f.reopen()
	f.expectAll("", want)
}
