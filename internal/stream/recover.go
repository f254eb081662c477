package stream

import (
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"strings"
)

const markName = "mark"

// openLog recovers a dataset's log, or creates it.
func (f *Folder) openLog(dataset string) (*DiskLog, error) {
	l := &DiskLog{
		folder: f, dataset: dataset, dir: filepath.Join(f.cfg.Dir, logsDir, dataset),
		logger:   f.cfg.Logger.With("dataset", dataset),
		syncTurn: make(chan struct{}, 1), group: newGroup(),
		views: map[string]*view{"": {}}, damaged: map[int64]bool{},
	}
	err := makeDir(f.disk, l.dir)
	if err == nil {
		err = l.findSegments()
	}
	if err == nil {
		l.markFile, err = f.disk.OpenFile(filepath.Join(l.dir, markName), os.O_RDWR|os.O_CREATE)
	}
	if err != nil {
		return nil, fmt.Errorf("open the log of %s: %w", dataset, err)
	}
	if len(l.segments) == 0 {
		err = l.create()
	} else {
		err = l.recover()
	}
	if err == nil {
		l.writeMark()
		// An earlier process may have been killed before it synced these folders.
		err = errors.Join(l.syncMark(), f.disk.SyncDir(l.dir), f.disk.SyncDir(filepath.Dir(l.dir)))
	}
	if err != nil {
		l.stopped = ErrClosed
		return nil, fmt.Errorf("open the log of %s: %w", dataset, errors.Join(err, l.close()))
	}
	return l, nil
}

func (l *DiskLog) setID(id string) {
	l.id, l.seed = id, crc32.Checksum([]byte(id), castagnoli)
}

func (l *DiskLog) create() error {
	var id [16]byte
	_, _ = rand.Read(id[:]) // never fails
	l.setID(hex.EncodeToString(id[:]))
	return l.roll()
}

// findSegments lists the files, whose names sort by offset and give the log's identity.
func (l *DiskLog) findSegments() error {
	entries, err := os.ReadDir(l.dir)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		var base int64
		var id string
		if strings.HasSuffix(entry.Name(), tempSuffix) {
			if err := l.folder.disk.Remove(filepath.Join(l.dir, entry.Name())); err != nil {
				return err
			}
			continue
		}
		if _, err := fmt.Sscanf(entry.Name(), segmentName, &base, &id); err != nil || entry.Name() != fmt.Sprintf(segmentName, base, id) {
			continue
		}
		if l.id != "" && id != l.id {
			return fmt.Errorf("%s holds the files of two logs, %s and %s: move one's away", l.dir, l.id, id)
		}
		l.setID(id)
		info, err := entry.Info()
		if err != nil {
			return err
		}
		s := l.newSegment(base, info.Size())
		if err := l.readTimes(s); err != nil {
			return err
		}
		l.segments = append(l.segments, s)
		l.folder.used.Add(info.Size())
	}
	return nil
}

func (l *DiskLog) readTimes(s *segment) error {
	defer s.closeReader()
	if n := len(l.segments); n > 0 {
		s.prior = max(l.segments[n-1].prior, l.segments[n-1].first.Load())
	}
	opening := true
	return s.walk(s.base, s.end(), func(h *header) bool {
		if opening {
			s.prior, opening = h.arrival, false
		}
		if !h.has(flagCheckpoint) {
			s.first.Store(h.arrival)
		}
		return h.has(flagCheckpoint)
	})
}

// recover rebuilds the tallies and cuts off a torn tail.
func (l *DiskLog) recover() error {
	m, marked, err := l.readMark()
	if err != nil {
		return err
	}
	last := l.last()
	fileEnd := last.end()
	opening, afterOpening, err := last.checkpoint()
	if err != nil {
		return err
	}
	synced := max(m.head, afterOpening)
	if err := l.countUpTo(synced); err != nil {
		return err
	}
	if all := l.views[""]; m.totals.bytes > all.synced.bytes { // the last synced frames are damaged
		all.synced, l.newest = tally{m.totals, m.head}, max(l.newest, m.clock)
	}
	// With nothing to say how much was synced, a flaw may lie before acknowledged requests.
	salvage := !marked || (opening == nil && m.head <= last.base)
	keep, err := l.countTail(last, synced, salvage)
	if err != nil {
		return err
	}
	if keep = min(keep, fileEnd); keep < fileEnd {
		l.logger.Warn("dropped an unfinished write from the end of the log", "file", last.path, "bytes", fileEnd-keep)
	}
	// This also syncs what a killed process left in the kernel's cache.
	if err := cutFile(l.folder.disk, last.path, keep-last.base); err != nil {
		return err
	}
	l.resize(last, keep-last.base)

	// Offsets that were cut off are not used again, in case a reader has been there.
	l.head = max(fileEnd, m.head)
	l.tail, l.opened, l.recentFrom, l.deleted = l.head, afterOpening, l.head, m.deleted
	if !marked {
		l.deleted = l.segments[0].base
	}
	l.newest = max(l.newest, last.prior)
	l.clock = max(m.clock, l.newest)
	for _, v := range l.views {
		v.written, v.index.from = v.synced, v.synced.end
	}
	// Otherwise the first write starts a segment, so a full disk cannot prevent a start.
	if opening != nil && keep == l.head {
		l.active, err = l.folder.disk.OpenFile(last.path, os.O_WRONLY)
	}
	return err
}

func (l *DiskLog) readMark() (_ mark, intact bool, _ error) {
	stored, err := os.ReadFile(filepath.Join(l.dir, markName))
	if err != nil {
		return mark{}, false, err
	}
	m, intact := parseMark(stored, l.seed)
	if intact || len(stored) == 0 || stored[0] <= formatVersion {
		return m, intact, nil
	}
	// One odd version byte is damage. Two that agree are a newer format.
	last := l.last()
	version, err := last.readAt(make([]byte, 1), last.base)
	if len(version) == 1 && version[0] == stored[0] {
		err = fmt.Errorf("its format is version %d, and this program reads version %d", stored[0], formatVersion)
	}
	return m, false, err
}

// countUpTo tallies the log from its newest intact checkpoint to an offset known to be synced.
func (l *DiskLog) countUpTo(synced int64) error {
	var from int64
	for i := len(l.segments) - 1; i >= 0; i-- {
		c, next, err := l.segments[i].checkpoint()
		if err != nil {
			return err
		}
		for zone, t := range c {
			l.view(zone).synced = t
		}
		if from = next; c != nil {
			break
		}
	}
	s := snapshot{segments: l.segments, head: synced, recentFrom: synced}
	return s.walk(from, func(h *header) bool {
		l.advance(h)
		return true
	}, l.reportDamage)
}

// countTail tallies the whole requests from an offset on, and returns where the
// last one ends. It stops at the first flaw unless it is to salvage what it can.
func (l *DiskLog) countTail(s *segment, from int64, salvage bool) (int64, error) {
	var (
		request []header
		data    []byte
		readErr error
	)
	keep, next := from, from
	err := s.walk(from, s.end(), func(h *header) bool {
		if !salvage {
			var intact bool
			data, intact, readErr = s.readFrame(data[:0], h.offset, h.end())
			if !intact || h.offset != next || (len(request) > 0 && request[0].arrival != h.arrival) {
				return false
			}
		}
		request, next = append(request, *h), h.end()
		if h.has(flagLast) {
			for i := range request {
				l.advance(&request[i])
			}
			request, keep = request[:0], next
		}
		return true
	})
	return keep, errors.Join(err, readErr)
}
