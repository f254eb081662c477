package stream

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
)

// segmentName is filled with the base offset and the log's identity.
const segmentName = "%020d-%32s.seg"

// A segment is one file of a log. The frame at offset o is at byte o-base.
type segment struct {
	disk disk
	path string
	seed uint32
	base int64
	// prior is the arrival time that divides this segment from earlier ones.
	prior int64
	first atomic.Int64 // the arrival time of its first records; 0 while it has none
	size  atomic.Int64

	mu      sync.RWMutex
	reader  file // opened on demand
	wasRead atomic.Bool
}

func (l *DiskLog) newSegment(base, size int64) *segment {
	s := &segment{disk: l.folder.disk, path: filepath.Join(l.dir, fmt.Sprintf(segmentName, base, l.id)), seed: l.seed, base: base}
	s.size.Store(size)
	return s
}

func (s *segment) end() int64 { return s.base + s.size.Load() }

// readAt returns as much of b as the file has at offset: nothing, if the file is gone.
func (s *segment) readAt(b []byte, offset int64) ([]byte, error) {
	s.wasRead.Store(true)
	for {
		s.mu.RLock()
		if s.reader != nil {
			n, err := s.reader.ReadAt(b, offset-s.base)
			s.mu.RUnlock()
			if errors.Is(err, io.EOF) {
				err = nil
			}
			return b[:n], err
		}
		s.mu.RUnlock()
		if err := s.openReader(); errors.Is(err, os.ErrNotExist) {
			return nil, nil
		} else if err != nil {
			return nil, err
		}
	}
}

func (s *segment) openReader() (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.reader == nil {
		s.reader, err = s.disk.OpenFile(s.path, os.O_RDONLY)
	}
	return err
}

func (s *segment) closeReader() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.reader != nil {
		_ = s.reader.Close() // nothing was written through it
		s.reader = nil
	}
}

var scratch = sync.Pool{New: func() any { return new([]byte) }}

// borrow returns a buffer of n bytes, to be put back in scratch.
func borrow(n int) *[]byte {
	b := scratch.Get().(*[]byte)
	*b = slices.Grow((*b)[:0], n)[:n]
	return b
}

// readFrame appends the data of the frame in [offset, end) to dst, if it is intact.
func (s *segment) readFrame(dst []byte, offset, end int64) (_ []byte, intact bool, _ error) {
	buf := borrow(int(end - offset))
	defer scratch.Put(buf)
	b, err := s.readAt(*buf, offset)
	var h header
	if err != nil || !h.parse(b, offset, s.seed) || h.end() != offset+int64(len(b)) {
		return dst, false, err
	}
	dst, intact = h.appendData(dst, b[h.length():])
	return dst, intact, nil
}

// checkpoint returns the tallies as of the segment's start and the offset that
// follows them, or nil if they are damaged.
func (s *segment) checkpoint() (checkpoint, int64, error) {
	b, err := s.readAt(make([]byte, fixedHeaderSize), s.base)
	var h header
	if err != nil || !h.parse(b, s.base, s.seed) || !h.has(flagCheckpoint) {
		return nil, s.base, err
	}
	body, intact, err := s.readFrame(nil, s.base, h.end())
	if !intact {
		return nil, s.base, err
	}
	return parseCheckpoint(body), h.end(), nil
}

const (
	// walkWindow is read at a time where frames are small or being searched for.
	walkWindow = 32 << 10
	// smallFrame is the length from which it is cheaper to skip a body than to read through it.
	smallFrame = 4 << 10
)

// walk calls visit for each intact header in [from, to), until it returns
// false. The range between two of them, if there is one, is damaged. The
// header is valid only during the call.
func (s *segment) walk(from, to int64, visit func(*header) bool) error {
	buf := borrow(walkWindow)
	defer scratch.Put(buf)
	var (
		h      header
		window []byte // the file's bytes from offset on
		atEnd  bool   // the window reaches the end of the range or the file
		want   = maxHeaderSize
	)
	for offset := from; offset < to; {
		if len(window) < maxHeaderSize && !atEnd {
			var err error
			if window, err = s.readAt((*buf)[:min(int64(want), to-offset)], offset); err != nil {
				return err
			}
			atEnd = len(window) < want
		}
		if len(window) < fixedHeaderSize {
			break
		}
		var step int64
		want = walkWindow
		if h.parse(window, offset, s.seed) && h.end() <= to {
			if !visit(&h) {
				break
			}
			if step = h.end() - offset; step >= smallFrame {
				want = maxHeaderSize
			}
		} else if step = 1 + int64(bytes.Index(window[1:], []byte(frameMagic))); step == 0 {
			step = int64(len(window) - len(frameMagic))
		}
		offset += step
		window = window[min(step, int64(len(window))):]
	}
	return nil
}
