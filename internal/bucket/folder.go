package bucket

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
)

// ErrUnsynced is what a Folder's Put wraps when the object is in place but may not survive a crash.
// After any other error the object is as it was.
var ErrUnsynced = errors.New("the object is written but not durable")

const (
	// unfinishedPrefix begins the name of a file that is still being written.
	unfinishedPrefix = ".deliver-unfinished-"
	// maxPrepared bounds the memory of prepared directories. Forgetting one only repeats work.
	maxPrepared = 256
)

// ownPrefix marks this process's unfinished files, which are never leftovers.
var ownPrefix = unfinishedPrefix + rand.Text() + "-"

// A Folder is a Bucket of files below a directory, which no key or symbolic link can leave.
// Files are 0600, and directories 0700.
type Folder struct {
	dir string

	mu       sync.Mutex
	prepared map[string]bool
}

// NewFolder touches nothing: each directory is made, and cleared of what a crash left, when it is first written to.
func NewFolder(dir string) *Folder { return &Folder{dir: dir, prepared: map[string]bool{}} }

// FilePath returns the path that a file:// URL names.
func FilePath(u *url.URL) (string, error) {
	if u.Host != "" || u.User != nil || !path.IsAbs(u.Path) || strings.ContainsRune(u.Path, 0) {
		return "", errors.New("a file:// URL needs an absolute path and no host, as in file:///var/logs")
	}
	_, err := Parameters(u)
	return u.Path, err
}

func openFolder(dir string) (Bucket, error) {
	if err := makeDurableDir(dir); err != nil {
		return nil, fmt.Errorf("create the bucket's folder: %w", err)
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	err = fs.WalkDir(root.FS(), ".", func(name string, _ fs.DirEntry, err error) error {
		if err == nil {
			removeIfLeftover(root, name)
		}
		return nil // what cannot be listed, such as lost+found, is not ours
	})
	return NewFolder(dir), err
}

// Put implements Bucket.
func (f *Folder) Put(ctx context.Context, key string, body io.Reader) error {
	if err := cmp.Or(checkKey(key), ctx.Err()); err != nil {
		return err
	}
	dir := path.Dir(key)
	root, err := f.prepare(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	unfinished := path.Join(dir, ownPrefix+rand.Text())
	file, err := root.OpenFile(unfinished, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	defer file.Close()
	// The lock tells other processes that the file is no leftover. If one removes it all the same,
	// the rename fails and nothing is lost.
	_ = lock(file)
	if _, err = io.Copy(file, body); err == nil {
		err = cmp.Or(ctx.Err(), file.Sync())
	}
	if err == nil {
		err = root.Rename(unfinished, key)
	}
	if err != nil {
		_ = root.Remove(unfinished)
		return err
	}
	if err := syncDir(root.Open(dir)); err != nil {
		return fmt.Errorf("%w: %w", ErrUnsynced, err)
	}
	return nil
}

// prepare opens the folder, with dir existing in it durably and free of leftovers.
func (f *Folder) prepare(dir string) (*os.Root, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if _, err := os.Stat(filepath.Join(f.dir, dir)); err == nil && f.prepared[dir] {
		return os.OpenRoot(f.dir)
	}
	delete(f.prepared, dir)
	if err := makeDurableDir(f.dir); err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(f.dir)
	if err != nil {
		return nil, err
	}
	err = root.MkdirAll(dir, 0o700)
	// Sync even what existed: whoever made it may not have got that far.
	for child := dir; err == nil && child != "."; child = path.Dir(child) {
		err = syncDir(root.Open(path.Dir(child)))
	}
	if err == nil {
		err = removeLeftovers(root, dir)
	}
	if err != nil {
		return nil, errors.Join(err, root.Close())
	}
	if len(f.prepared) >= maxPrepared {
		clear(f.prepared)
	}
	f.prepared[dir] = true
	return root, nil
}

// Get implements Bucket.
func (f *Folder) Get(ctx context.Context, key string, r Range) (io.ReadCloser, error) {
	if err := cmp.Or(checkKey(key), ctx.Err()); err != nil {
		return nil, err
	}
	file, err := os.OpenInRoot(f.dir, key)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%w: %s", ErrNotFound, key)
	}
	if err != nil {
		return nil, err
	}
	return struct {
		io.Reader
		io.Closer
	}{io.NewSectionReader(file, r.Offset, cmp.Or(r.Length, math.MaxInt64)), file}, nil
}

// Delete implements Bucket.
func (f *Folder) Delete(ctx context.Context, key string) error {
	if err := cmp.Or(checkKey(key), ctx.Err()); err != nil {
		return err
	}
	root, err := os.OpenRoot(f.dir)
	if err == nil {
		defer root.Close()
		err = root.Remove(key)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	return syncDir(root.Open(path.Dir(key)))
}

// removeLeftovers reads dir a little at a time, since it may hold millions of objects.
func removeLeftovers(root *os.Root, dir string) error {
	listing, err := root.Open(dir)
	if err != nil {
		return err
	}
	defer listing.Close()
	for {
		names, err := listing.Readdirnames(1024)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		for _, name := range names {
			removeIfLeftover(root, path.Join(dir, name))
		}
	}
}

// removeIfLeftover removes an unfinished file whose writer is gone. One that stays does no harm.
func removeIfLeftover(root *os.Root, name string) {
	if base := path.Base(name); !strings.HasPrefix(base, unfinishedPrefix) || strings.HasPrefix(base, ownPrefix) {
		return
	}
	file, err := root.OpenFile(name, os.O_WRONLY, 0)
	if err != nil {
		return
	}
	defer file.Close()
	if !errors.Is(lock(file), syscall.EWOULDBLOCK) {
		_ = root.Remove(name)
	}
}

func lock(file *os.File) error { return syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) }

// makeDurableDir makes dir and its missing parents, syncing each into the one above.
func makeDurableDir(dir string) error {
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	parent := filepath.Dir(filepath.Clean(dir))
	if err := makeDurableDir(parent); err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	return syncDir(os.Open(parent))
}

func syncDir(dir *os.File, err error) error {
	if err != nil {
		return err
	}
	defer dir.Close()
	return dir.Sync()
}
