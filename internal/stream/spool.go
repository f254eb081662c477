package stream

import (
	"errors"
	"os"
	"path/filepath"
	"strconv"
)

// A Spool is a nameless file for a request too large for memory. It respects
// the disk's reserve, and vanishes with the process.
type Spool struct {
	folder *Folder
	file   file
	size   int64
}

// NewSpool returns an empty spool, which the caller must close.
func (f *Folder) NewSpool() (*Spool, error) {
	path := filepath.Join(f.cfg.Dir, spoolDir, strconv.FormatInt(f.spools.Add(1), 10))
	file, err := f.disk.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_EXCL)
	if err != nil {
		return nil, asFull(err)
	}
	if err := f.disk.Remove(path); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return &Spool{folder: f, file: file}, nil
}

// Write appends p. The error is a *FullError if there is no room.
func (s *Spool) Write(p []byte) (int, error) {
	claim := room{disk: int64(len(p))}
	if err := s.folder.claim(claim); err != nil {
		return 0, err
	}
	defer s.folder.release(claim)
	n, err := s.file.WriteAt(p, s.size)
	s.size += int64(n)
	return n, asFull(err)
}

// ReadAt implements io.ReaderAt.
func (s *Spool) ReadAt(p []byte, offset int64) (int, error) { return s.file.ReadAt(p, offset) }

// Size is the number of bytes written.
func (s *Spool) Size() int64 { return s.size }

// Close frees the spool's space.
func (s *Spool) Close() {
	_ = s.file.Close() // its content is no longer wanted
}
