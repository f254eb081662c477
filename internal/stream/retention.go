package stream

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"time"
)

// A segment goes when its newest record is old enough, so the span of time
// that it covers is how late its oldest record can be.
const (
	maxSegmentSpan    = 10 * time.Minute
	spansPerRetention = 16
)

// A sweep deletes a log's segments, oldest first. It is used under the folder's deleteMu.
type sweep struct {
	log *DiskLog
	// The segments, the head and the tallies are from before the needs were asked
	// for, so a job that starts at the head meanwhile loses nothing.
	segments []*segment
	head     int64
	arrival  int64 // of the last frame
	tallies  checkpoint
	needs    []Need // by offset
}

func (l *DiskLog) newSweep(ctx context.Context) (*sweep, error) {
	now := l.snapshot("")
	s := &sweep{log: l, segments: now.segments, head: now.head, arrival: now.newest, tallies: l.tallies()}
	if ask := l.folder.cfg.Needs; ask != nil {
		needs, err := ask(ctx, l.dataset)
		if err != nil {
			return nil, fmt.Errorf("find what jobs need of %s: %w", l.dataset, err)
		}
		s.needs = slices.SortedFunc(slices.Values(needs), func(a, b Need) int { return cmp.Compare(a.Offset, b.Offset) })
	}
	return s, nil
}

// done reports that only an empty segment, or none, is left.
func (s *sweep) done() bool {
	return len(s.segments) == 0 || (len(s.segments) == 1 && s.segments[0].first.Load() == 0)
}

func (s *sweep) size() int64 { return s.head - s.segments[0].base }

// newest returns the last arrival time in the oldest segment.
func (s *sweep) newest() int64 {
	if len(s.segments) > 1 {
		return s.segments[1].prior
	}
	return s.arrival
}

// holder returns the need that keeps the oldest segment, if one does.
func (s *sweep) holder() (*Need, error) {
	tallies := s.tallies
	if len(s.segments) > 1 {
		if len(s.needs) == 0 || s.needs[0].Offset >= s.segments[1].base {
			return nil, nil
		}
		atEnd, _, err := s.segments[1].checkpoint()
		if err != nil {
			return nil, err
		}
		if atEnd != nil {
			tallies = atEnd
		}
	}
	return s.firstNeed(tallies), nil
}

// firstNeed returns the oldest need whose zone has kept frames ahead of it.
func (s *sweep) firstNeed(tallies checkpoint) *Need {
	for i, need := range s.needs {
		if tallies[need.Zone].end > max(need.Offset, s.segments[0].base) {
			return &s.needs[i]
		}
	}
	return nil
}

func (s *sweep) neededBytes() int64 {
	if need := s.firstNeed(s.tallies); need != nil {
		return min(s.head-need.Offset, s.size())
	}
	return 0
}

// deleteOldest deletes the oldest segment. The last one is first given a
// successor, to carry the tallies on.
func (s *sweep) deleteOldest(reason string) error {
	l, oldest, wasLast := s.log, s.segments[0], len(s.segments) == 1
	s.segments = s.segments[1:]
	if wasLast {
		if err := l.rollPast(oldest); err != nil || oldest.end() > s.head {
			return err // it may have gained records that a job needs
		}
	}

	if err := l.dropOldest(); err != nil {
		return err
	}
	size := oldest.size.Load()
	l.folder.used.Add(-size)
	l.folder.metrics.deleted.WithLabelValues(l.dataset, reason).Add(float64(size))
	return nil
}

// dropOldest tells readers and the mark before it removes the file, which
// would otherwise look like damage, now or after a crash.
func (l *DiskLog) dropOldest() error {
	l.syncTurn <- struct{}{}
	l.mu.Lock()
	oldest := l.segments[0]
	l.segments = slices.Clone(l.segments[1:])
	l.deleted = l.segments[0].base
	maps.DeleteFunc(l.damaged, func(offset int64, _ bool) bool { return offset < l.deleted })
	l.mu.Unlock()
	l.writeMark()
	if err := l.syncMark(); err != nil {
		l.logger.Warn("could not sync the log's mark", "error", err)
	}
	<-l.syncTurn

	if err := l.folder.disk.Remove(oldest.path); err != nil && !errors.Is(err, os.ErrNotExist) {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.segments, l.deleted = slices.Concat([]*segment{oldest}, l.segments), oldest.base
		return err
	}
	oldest.closeReader()
	return nil
}

// rollPast makes sure that s is not the last segment.
func (l *DiskLog) rollPast(s *segment) error {
	defer l.lockFiles()()
	if l.last() != s {
		return nil
	}
	return l.roll()
}

// expire deletes the segments that are past the retention age and that no job needs.
func (l *DiskLog) expire(ctx context.Context) error {
	now, retention := l.folder.now(), l.folder.cfg.Retention
	span := min(retention/spansPerRetention, maxSegmentSpan)
	last := l.last()
	if first := last.first.Load(); first != 0 && first <= now.Add(-span).UnixNano() && l.err() == nil {
		if err := l.rollPast(last); err != nil {
			return err
		}
	}

	cutoff := now.Add(-retention).UnixNano()
	if segments := l.snapshot("").segments; len(segments) == 1 || segments[1].prior > cutoff {
		return nil
	}
	s, err := l.newSweep(ctx)
	if err != nil {
		return err
	}
	for len(s.segments) > 1 && s.newest() <= cutoff {
		if holder, err := s.holder(); holder != nil || err != nil {
			return err
		}
		if err := s.deleteOldest("age"); err != nil {
			return err
		}
	}
	return nil
}

// tidy restarts the log if it is stopped or has lost its file, syncs its mark,
// and closes the files that nobody has read since the last call.
func (l *DiskLog) tidy() error {
	for _, s := range l.snapshot("").segments {
		if !s.wasRead.Swap(false) {
			s.closeReader()
		}
	}
	if l.err() != nil {
		return l.restart()
	}
	// Writes to a file that someone has removed would succeed, and be lost.
	last := l.last()
	if _, err := os.Stat(last.path); errors.Is(err, os.ErrNotExist) {
		return l.rollPast(last)
	}
	l.syncTurn <- struct{}{}
	defer func() { <-l.syncTurn }()
	return l.syncMark()
}
