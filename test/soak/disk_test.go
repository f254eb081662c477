package soak

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/deliver-logs/deliver/test/harness"
)

const (
	diskSize       = 48 * mebibyte
	fullDiskAdvice = "free some space"
)

// canMount is set if the test has namespaces of its own.
var canMount bool

// newDisk returns a folder, which is a small file system if the test can mount one.
func newDisk(t *testing.T) string {
	dir := t.TempDir()
	if canMount {
		harness.Must(t, unix.Mount("soak", dir, "tmpfs", 0, fmt.Sprint("size=", diskSize)))
		t.Cleanup(func() { harness.Must(t, unix.Unmount(dir, unix.MNT_DETACH)) })
	}
	return dir
}

// fillDisk takes every free block, the server's reserve too, and goes on taking any that the server frees.
func (w *world) fillDisk() bool {
	filler, err := os.Create(filepath.Join(w.disk, "filler"))
	harness.Must(w.t, err)
	var filling sync.WaitGroup
	var full, healed atomic.Bool
	filling.Go(func() {
		for zeros := make([]byte, 1<<20); !healed.Load(); {
			if _, err := filler.Write(zeros); err != nil {
				full.Store(errors.Is(err, unix.ENOSPC))
				time.Sleep(5 * time.Millisecond)
			}
		}
	})
	w.cure = func() {
		healed.Store(true)
		filling.Wait()
		harness.Must(w.t, errors.Join(filler.Close(), os.Remove(filler.Name())))
	}
	refusals := w.senders.refusals.Load()
	return soon(func() bool { return full.Load() && w.senders.refusals.Load() > refusals })
}
