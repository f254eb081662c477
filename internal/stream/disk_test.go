package stream

import (
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
)

const sectorSize = 512

// testDisk passes calls on to real files, and keeps beside them what a power
// failure would leave. It can also be small, and fail.
type testDisk struct {
	mu sync.Mutex
	// The files by path: now, and as of the last sync of their folder.
	names, syncedNames map[string]*inode
	capacity           int64
	// hidden is space that Space reports as free and is not, as when a neighbour races for it.
	hidden int64
	// before runs ahead of each change, without mu, and may fail it.
	before func(op, path string) error
}

type inode struct{ content, synced []byte }

func newTestDisk() *testDisk {
	return &testDisk{names: map[string]*inode{}, syncedNames: map[string]*inode{}, capacity: 1 << 40}
}

func (d *testDisk) set(change func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	change()
}

func (d *testDisk) do(op, path string, change func() error) error {
	var before func(op, path string) error
	d.set(func() { before = d.before })
	if before != nil {
		if err := before(op, path); err != nil {
			return &os.PathError{Op: op, Path: path, Err: err}
		}
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	return change()
}

func (d *testDisk) OpenFile(path string, flag int) (file, error) {
	f, err := osDisk{}.OpenFile(path, flag)
	if err != nil || flag == os.O_RDONLY {
		return f, err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.names[path] == nil || flag&os.O_TRUNC != 0 {
		content, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		d.names[path] = &inode{content: content, synced: slices.Clone(content)}
	}
	return &testFile{f, d, path, d.names[path]}, nil
}

func (d *testDisk) Rename(from, to string) error {
	return d.do("rename", to, func() error {
		d.names[to] = d.names[from]
		delete(d.names, from)
		return os.Rename(from, to)
	})
}

func (d *testDisk) Remove(path string) error {
	return d.do("remove", path, func() error {
		delete(d.names, path)
		return os.Remove(path)
	})
}

func (d *testDisk) SyncDir(dir string) error {
	return d.do("syncdir", dir, func() error {
		maps.DeleteFunc(d.syncedNames, func(path string, _ *inode) bool { return filepath.Dir(path) == dir })
		for path, node := range d.names {
			if filepath.Dir(path) == dir {
				d.syncedNames[path] = node
			}
		}
		return nil
	})
}

func (d *testDisk) Space(string) (free, total int64, err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.free() + d.hidden, d.capacity, nil
}

func (d *testDisk) free() int64 {
	free := d.capacity
	for _, node := range d.names {
		free -= int64(len(node.content))
	}
	return free
}

// powerFailure returns a new data folder with what the one at dir might hold
// after a power failure now. Each unsynced name, length and sector survives or not by itself.
func (d *testDisk) powerFailure(t *testing.T, dir string, rng *rand.Rand) string {
	d.mu.Lock()
	defer d.mu.Unlock()
	image := t.TempDir()
	lucky := []float64{0, 0.5, 0.9, 1}[rng.IntN(4)]
	survives := func() bool { return rng.Float64() < lucky }
	paths := slices.AppendSeq(slices.Collect(maps.Keys(d.names)), maps.Keys(d.syncedNames))
	slices.Sort(paths)
	for _, path := range slices.Compact(paths) {
		node := d.syncedNames[path]
		if survives() {
			node = d.names[path]
		}
		if node == nil {
			continue
		}
		size := len(node.synced)
		if survives() {
			size = len(node.content)
		} else if len(node.content) > size && survives() {
			size += rng.IntN(len(node.content) - size)
		}
		content := make([]byte, size)
		copy(content, node.synced)
		for at := 0; at < min(size, len(node.content)); at += sectorSize {
			if survives() {
				copy(content[at:min(at+sectorSize, size)], node.content[at:])
			}
		}
		path = filepath.Join(image, strings.TrimPrefix(path, dir))
		if err := os.MkdirAll(filepath.Dir(path), folderMode); err != nil {
			t.Error(err)
		}
		if err := os.WriteFile(path, content, fileMode); err != nil {
			t.Error(err)
		}
	}
	return image
}

type testFile struct {
	file
	disk *testDisk
	path string
	node *inode
}

func (n *inode) resize(size int64) {
	n.content = append(n.content, make([]byte, max(size-int64(len(n.content)), 0))...)[:size]
}

func (f *testFile) WriteAt(p []byte, offset int64) (n int, err error) {
	err = f.disk.do("write", f.path, func() error {
		size := int64(len(f.node.content))
		fits := p[:min(int64(len(p)), max(size+max(f.disk.free(), 0)-offset, 0))]
		f.node.resize(max(size, offset+int64(len(fits))))
		copy(f.node.content[offset:], fits)
		if n, err = f.file.WriteAt(fits, offset); err == nil && n < len(p) {
			return &os.PathError{Op: "write", Path: f.path, Err: syscall.ENOSPC}
		}
		return err
	})
	return n, err
}

func (f *testFile) Truncate(size int64) error {
	return f.disk.do("truncate", f.path, func() error {
		f.node.resize(size)
		return f.file.Truncate(size)
	})
}

// Sync covers only what was written before it began.
func (f *testFile) Sync() error {
	var content []byte
	f.disk.set(func() { content = slices.Clone(f.node.content) })
	return f.disk.do("sync", f.path, func() error {
		f.node.synced = content
		return nil
	})
}
