package bucket

import (
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestFolder(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new", "bucket")
	testContract(t, open(t, "file://"+dir))
	must(t, filepath.WalkDir(dir, func(name string, entry fs.DirEntry, err error) error {
		must(t, err)
		info, err := entry.Info()
		must(t, err)
		if info.Mode().Perm()&0o077 != 0 || strings.HasPrefix(entry.Name(), unfinishedPrefix) {
			t.Errorf("found %s with mode %v", name, info.Mode())
		}
		return nil
	}))
}

func TestObjectAppearsOnlyWhenWhole(t *testing.T) {
	dir := t.TempDir()
	source, sink := io.Pipe()
	done := make(chan error)
	go func() { done <- NewFolder(dir).Put(t.Context(), "x.log.gz", source) }()
	_, err := sink.Write([]byte("half"))
	must(t, err)

	b := open(t, dir) // its cleaning must spare the write in progress
	if names, _ := filepath.Glob(filepath.Join(dir, "*.gz")); len(names) > 0 {
		t.Errorf("found %v", names)
	}
	must(t, sink.Close())
	must(t, <-done)
	if got := get(t, b, "x.log.gz", Range{}); got != "half" {
		t.Errorf("got %q", got)
	}
}

func TestLeftoversOfOtherProcesses(t *testing.T) {
	for name, clean := range map[string]func(dir string){
		"on opening":     func(dir string) { open(t, dir) },
		"on first write": func(dir string) { must(t, NewFolder(dir).Put(t.Context(), "day/x", strings.NewReader("x"))) },
	} {
		dir := t.TempDir()
		must(t, os.Mkdir(filepath.Join(dir, "day"), 0o700))
		stays := map[string]bool{unfinishedPrefix + "dead": false, unfinishedPrefix + "live": true, ".other": true}
		for base := range stays {
			must(t, os.WriteFile(filepath.Join(dir, "day", base), nil, 0o600))
		}
		live, err := os.Open(filepath.Join(dir, "day", unfinishedPrefix+"live"))
		must(t, err)
		must(t, lock(live))
		clean(dir)
		must(t, live.Close())
		for base, want := range stays {
			if _, err := os.Stat(filepath.Join(dir, "day", base)); (err == nil) != want {
				t.Errorf("%s: %s: got %v, want it to stay: %v", name, base, err, want)
			}
		}
	}
}

func TestFolderRemovedBetweenWrites(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "bucket")
	b := NewFolder(dir)
	for range 2 {
		must(t, b.Put(t.Context(), "day/x", strings.NewReader("x")))
		must(t, os.RemoveAll(dir))
	}
}

func TestLinksCannotLeaveTheFolder(t *testing.T) {
	dir, outside := t.TempDir(), t.TempDir()
	b := NewFolder(dir)
	must(t, b.Put(t.Context(), "day/x", strings.NewReader("x")))
	must(t, os.RemoveAll(filepath.Join(dir, "day")))
	must(t, os.Symlink(outside, filepath.Join(dir, "day")))
	must(t, os.WriteFile(filepath.Join(outside, "x"), []byte("outside"), 0o600))

	_, getErr := b.Get(t.Context(), "day/x", Range{})
	putErr, deleteErr := b.Put(t.Context(), "day/x", strings.NewReader("x")), b.Delete(t.Context(), "day/x")
	content, _ := os.ReadFile(filepath.Join(outside, "x"))
	if getErr == nil || putErr == nil || deleteErr == nil || string(content) != "outside" {
		t.Errorf("get: %v; put: %v; delete: %v; the file holds %q", getErr, putErr, deleteErr, content)
	}
}
