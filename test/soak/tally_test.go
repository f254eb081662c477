package soak

import (
	"fmt"
	"sync"
	"testing"
)

// A tally counts the faults of all worlds, by kind.
type tally struct {
	mu     sync.Mutex
	counts map[string]count
}

type count struct{ injected, effective int }

func (t *tally) add(name string, tookEffect bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	c := t.counts[name]
	if c.injected++; tookEffect {
		c.effective++
	}
	t.counts[name] = c
}

func (t *tally) tookEffect(name string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.counts[name].effective > 0
}

// judge prints the counts, and fails a run that proves too little.
func (t *tally) judge(test *testing.T, kinds []kind) {
	const row = "\n%8v %11v  %s"
	table := fmt.Sprintf(row, "injected", "took effect", "kind")
	var all count
	for _, kind := range kinds {
		c := t.counts[kind.name]
		all = count{all.injected + c.injected, all.effective + c.effective}
		table += fmt.Sprintf(row, c.injected, c.effective, kind.name)
		if c.effective == 0 {
			test.Errorf("%q never took effect", kind.name)
		}
	}
	test.Log(table + fmt.Sprintf(row, all.injected, all.effective, "all"))
	if all.effective < *minFaults {
		test.Errorf("only %d faults took effect, and %d must", all.effective, *minFaults)
	}
}
