package objectstore

import (
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/deliver-logs/deliver/internal/bucket"
	"github.com/deliver-logs/deliver/internal/destination"
)

// NewFile returns the destination for a file:// URL, whose path must lie under root.
// A symbolic link made later cannot lead out of root either: every write checks again.
func NewFile(u *url.URL, root string) (destination.Destination, error) {
	if root == "" {
		return nil, errors.New("file:// destinations are off; start the server with --file-root")
	}
	s, err := newStore(u, 8)
	if err != nil {
		return nil, err
	}
	dir, err := bucket.FilePath(u)
	if err != nil {
		return nil, err
	}
	if slices.Contains(strings.Split(dir, "/"), "..") {
		return nil, errors.New(`a file:// path cannot have ".." in it`)
	}
	if root, err = resolve(root); err != nil {
		return nil, fmt.Errorf("find the file root: %w", err)
	}
	if dir, err = resolve(dir); err != nil {
		return nil, fmt.Errorf("find the destination's folder: %w", err)
	}
	folder, err := filepath.Rel(root, dir)
	if err != nil || !filepath.IsLocal(folder) {
		return nil, fmt.Errorf("a file:// destination must lie under the file root, %s", root)
	}
	s.info.Identity, s.folder, s.put, s.classify = "file://"+dir, folder, putIn(bucket.NewFolder(root)), classifyFile
	return s, nil
}

// resolve returns the absolute path without symbolic links. Its end need not exist yet.
func resolve(name string) (string, error) {
	name, err := filepath.Abs(name)
	if err != nil {
		return "", err
	}
	if _, err := os.Lstat(name); err == nil {
		return filepath.EvalSymlinks(name)
	}
	parent, err := resolve(filepath.Dir(name))
	return filepath.Join(parent, filepath.Base(name)), err
}

func classifyFile(err error) *destination.Error {
	e := &destination.Error{
		Class: destination.Unavailable, Reason: err.Error(), MayHaveArrived: errors.Is(err, bucket.ErrUnsynced),
	}
	if errors.Is(err, fs.ErrPermission) {
		e.Class = destination.Setup
	}
	return e
}
