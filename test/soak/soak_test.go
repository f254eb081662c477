// Package soak holds the service to its two promises, and to flat use of resources, under every fault that we can cause.
//
// `make test` runs it briefly, and `make soak` for 20 minutes. The full disk needs user namespaces,
// and so comes only with the integration tag.
package soak

import (
	"flag"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"
)

var (
	seed      = flag.Uint64("seed", 1, "decides the records, the faults and their order")
	length    = flag.Duration("length", 10*time.Second, "how long to inject faults")
	minFaults = flag.Int("faults", 0, "how many faults must take effect")
)

// processes is a set of the service's kinds of process.
type processes int

const (
	server processes = 1 << iota
	engineHost
	engines
)

// A setting is how one server is run. A leak shows only in a process that lives long,
// so most settings spare some: they get no fault that would end those.
type setting struct {
	name   string
	hosted bool
	spared processes
}

var settings = []setting{
	{name: "nothing spared"},
	{name: "server spared", spared: server},
	{name: "server and engines spared", spared: server | engines},
	{name: "sidecar, server spared", hosted: true, spared: server},
	{name: "sidecar, engine-host spared", hosted: true, spared: engineHost},
}

func TestSoak(t *testing.T) {
	t.Logf("seed %d", *seed)
	program := buildWithSettableClock(t)
	counts := &tally{counts: map[string]count{}}
	var running sync.WaitGroup
	for n, setting := range settings {
		// Not t.Parallel, which would have them take turns on a small machine.
		running.Go(func() {
			t.Run(setting.name, func(t *testing.T) {
				newWorld(t, setting, program, rand.New(rand.NewPCG(*seed, ^uint64(n))), counts).run()
			})
		})
	}
	running.Wait()
	counts.judge(t, slices.Concat(conditions(), events))
}

const (
	episodesPerAudit = 8
	// overtimeRounds bounds the further tries at kinds that have had no effect when time is up.
	overtimeRounds = 3
)

func (w *world) run() {
	w.warmUp()
	conditions, events := w.newDeck(append(conditions(), calm, calm, calm, calm)), w.newDeck(events)
	for end := time.Now().Add(*length); time.Now().Before(end); w.audit() {
		w.withTraffic(func() {
			for n := 0; n < episodesPerAudit && time.Now().Before(end); n++ {
				w.episode(conditions.draw(), events.draw())
			}
		})
	}
	// A short or slow run must still meet each kind.
	w.withTraffic(func() {
		for range overtimeRounds * max(len(conditions.kinds), len(events.kinds)) {
			w.episode(w.ifLacking(conditions.draw()), w.ifLacking(events.draw()))
		}
	})
	w.audit()
	w.mustBeFlat()
	w.stop()
}

// episode has an event happen while a condition lasts.
func (w *world) episode(condition, event kind) {
	if condition.name == "" && event.name == "" {
		return
	}
	w.inject(condition)
	time.Sleep(time.Duration(w.random.IntN(500)) * time.Millisecond)
	w.inject(event)
	time.Sleep(w.spell(*length / 25))
	w.observe()
	w.heal()
	if w.t.Failed() {
		w.t.Fatalf("after %q and %q", condition.name, event.name)
	}
}

func (w *world) inject(fault kind) {
	if fault.name != "" {
		w.history = append(w.history, fault.name)
		w.tally.add(fault.name, fault.inject(w))
	}
}

func (w *world) ifLacking(fault kind) kind {
	if w.tally.tookEffect(fault.name) {
		return calm
	}
	return fault
}

// spell is how long something lasts: under a second, but now and then up to the longest.
func (w *world) spell(longest time.Duration) time.Duration {
	if w.random.IntN(12) > 0 {
		longest = 700 * time.Millisecond
	}
	return 100*time.Millisecond + time.Duration(w.random.Float64()*float64(longest))
}

// A deck deals each of its kinds once, and is then shuffled again.
type deck struct {
	random *rand.Rand
	kinds  []kind
	order  []int
}

// newDeck has those of the kinds that suit the world's setting.
func (w *world) newDeck(kinds []kind) *deck {
	return &deck{random: w.random, kinds: slices.DeleteFunc(slices.Clone(kinds), func(k kind) bool {
		return k.ends&w.spared != 0 || k.needsHost && !w.hosted
	})}
}

func (d *deck) draw() kind {
	if len(d.order) == 0 {
		d.order = d.random.Perm(len(d.kinds))
	}
	next := d.kinds[d.order[0]]
	d.order = d.order[1:]
	return next
}

func pick[T any](random *rand.Rand, choices []T) T { return choices[random.IntN(len(choices))] }
