//go:build !race

// Package limits tries the limits in the manual on the built programs, at the line and just past it,
// and inputs that are small but could be costly. The race detector would multiply the memory that it measures.
package limits

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/prometheus/procfs"
)

const (
	mebibyte = 1 << 20

	// The caps are for deliver. An engine has limits of its own on both. Time is CPU time, which a busy machine does not stretch.
	maxMemory       = 512 * mebibyte
	transformMemory = 256 * mebibyte
	maxCPU          = 10 * time.Second
)

// watch kills a process, and fails the test, if it passes a cap from now until stop is called.
func watch(t *testing.T, pid int, memoryCap uint64) (stop func()) {
	process, err := procfs.NewProc(pid)
	if err != nil {
		t.Fatal(err)
	}
	before, _ := process.Stat()
	stopping, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		var memory uint64
		var cpu time.Duration
		for isLast := false; !isLast; {
			select {
			case <-stopping:
				isLast = true
			case <-time.After(10 * time.Millisecond):
			}
			// Both are zero once the process has ended.
			stat, _ := process.Stat()
			status, _ := process.NewStatus()
			memory, cpu = max(memory, status.VmHWM), max(cpu, time.Duration((stat.CPUTime()-before.CPUTime())*float64(time.Second)))
			if memory > memoryCap || cpu > maxCPU {
				_ = syscall.Kill(pid, syscall.SIGKILL) // it may just have ended
				t.Error("killed for passing a cap")
				break
			}
		}
		t.Logf("%d MiB, %v of CPU", memory/mebibyte, cpu.Round(time.Millisecond))
	}()
	return func() { close(stopping); <-stopped }
}

// A limit is the largest n for which something works.
type limit struct {
	name string
	most int
	// refusal is in what is said of any larger n.
	refusal string
	// try reports whether n worked, and what was said.
	try func(t *testing.T, n int) (worked bool, said string)
}

func checkLimits(t *testing.T, limits []limit) {
	for _, l := range limits {
		t.Run(l.name, func(t *testing.T) {
			if worked, said := l.try(t, l.most); !worked {
				t.Errorf("%d: %.500s", l.most, said)
			}
			if worked, said := l.try(t, l.most+1); worked || !strings.Contains(said, l.refusal) {
				t.Errorf("%d: worked: %t, said %.500q; want a refusal with %q", l.most+1, worked, said, l.refusal)
			}
		})
	}
}

// joined has n items, each with its number in place of "#".
func joined(n int, item, separator string) string {
	items := make([]string, n)
	for i := range items {
		items[i] = strings.ReplaceAll(item, "#", fmt.Sprint(i))
	}
	return strings.Join(items, separator)
}

func nested(n int, opening, inner, closing string) string {
	return strings.Repeat(opening, n) + inner + strings.Repeat(closing, n)
}

// padded is n bytes long, by a run of "x" in place of the "#".
func padded(n int, text string) string {
	return strings.Replace(text, "#", strings.Repeat("x", n-len(text)+1), 1)
}

func gzipped(text string) string {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = io.WriteString(w, text) // to memory
	_ = w.Close()
	return out.String()
}

// bomb inflates to so many MiB of one byte.
func bomb(filler string, mebibytes int) string {
	return strings.Repeat(gzipped(strings.Repeat(filler, mebibyte)), mebibytes)
}
