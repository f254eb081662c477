package soak

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/procfs"

	"github.com/deliver-logs/deliver/test/harness"
)

const mebibyte = 1 << 20

// slack is how far each measure may rise without a leak, as pools and caches fill.
// The server has eight more goroutines while it runs the spare engine.
var slack = map[string]float64{"goroutines": 12, "descriptors": 6, "engines": 1, "MiB of heap": 16, "MiB of memory": 32}

// measure notes what the spared processes use, at rest.
func (w *world) measure() {
	// How many connections are kept alive depends on the last fault.
	for _, receiver := range []*harness.Receiver{w.bucket, w.collector} {
		receiver.CloseClientConnections()
	}
	if w.spared&server != 0 {
		w.server.HTTP.CloseIdleConnections()
		// Those of closed connections and stopped lanes take a moment to end.
		goroutines := make([]float64, 8)
		for i := range goroutines {
			time.Sleep(150 * time.Millisecond)
			goroutines[i] = w.server.Metric("go_goroutines")
		}
		heapGoal := w.server.Metric("go_memstats_next_gc_bytes")
		if slices.Min(goroutines) == 0 || heapGoal == 0 {
			w.t.Fatal("the server's metrics lack its goroutines or its heap")
		}
		w.note("the server", "goroutines", slices.Min(goroutines))
		// The collector's goal is twice what was live, whenever it is read.
		w.note("the server", "MiB of heap", heapGoal/2/mebibyte)
		w.noteProcesses("the server", w.process(w.server.PID()))
	}
	if w.spared&engineHost != 0 {
		w.noteProcesses("engine-host", w.process(w.server.Host.PID()))
	}
	if w.spared&engines != 0 {
		w.noteProcesses("the engines", w.server.Engines()...)
	}
	w.note("the service", "engines", float64(len(w.server.Engines())))
}

func (w *world) noteProcesses(who string, processes ...procfs.Proc) {
	var descriptors, memory float64
	for _, process := range processes {
		count, err := process.FileDescriptorsLen()
		harness.Must(w.t, err)
		status, err := process.NewStatus()
		harness.Must(w.t, err)
		descriptors, memory = descriptors+float64(count), memory+float64(status.RssAnon)/mebibyte
	}
	w.note(who, "descriptors", descriptors)
	w.note(who, "MiB of memory", memory)
}

func (w *world) note(who, unit string, value float64) {
	w.usage[who+": "+unit] = append(w.usage[who+": "+unit], value)
}

// mustBeFlat compares the first third of the run with the last.
func (w *world) mustBeFlat() {
	for _, name := range slices.Sorted(maps.Keys(w.usage)) {
		values := w.usage[name]
		third := (len(values) + 2) / 3
		early, late := median(values[:third]), median(values[len(values)-third:])
		w.t.Logf("%s: %.0f early, %.0f late %.0f", name, early, late, values)
		_, unit, _ := strings.Cut(name, ": ")
		allowed := slack[unit]
		if third < 5 { // too few for the median to steady them, or for the first to be warm
			allowed *= 3
		}
		if late > early+allowed {
			w.t.Errorf("%s grew: %.0f", name, values)
		}
	}
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }
