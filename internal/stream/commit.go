package stream

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"time"
)

const (
	// MaxZones is how many zones one log can tell apart.
	MaxZones = 50_000
	// recentHeaders is how many headers stay in memory: between this and twice as many.
	recentHeaders = 16 << 10
	// indexedFrames is how many offsets the zones' indexes share, likewise.
	indexedFrames = 1 << 20
)

// A group is the requests that one sync acknowledges.
type group struct {
	done chan struct{}
	err  error
}

func newGroup() *group { return &group{done: make(chan struct{})} }

func (g *group) finish(err error) {
	g.err = err
	close(g.done)
}

// A Commit is a request that is written and not yet known to be synced.
type Commit struct {
	log   *DiskLog
	group *group
	wait  func() error // for a log that is not on this disk
}

// Wait returns nil once the request is synced and visible to readers. Requests
// that wait together share one sync.
func (c Commit) Wait() error {
	if c.wait != nil {
		return c.wait()
	}
	if c.group == nil {
		return nil
	}
	select {
	case <-c.group.done:
	case c.log.syncTurn <- struct{}{}:
		select {
		case <-c.group.done:
		default:
			_ = c.log.sync() // the group has the error
		}
		<-c.log.syncTurn
	}
	return c.group.err
}

// write puts the batch at the log's tail.
func (l *DiskLog) write(b *Batch) (Commit, error) {
	l.writeMu.Lock()
	defer l.writeMu.Unlock()
	if l.active == nil || l.tail-l.opened >= l.folder.segmentSize {
		l.syncTurn <- struct{}{}
		err := l.roll()
		<-l.syncTurn
		if err != nil {
			return Commit{}, err
		}
	}
	if err := l.stamp(b.headers); err != nil {
		return Commit{}, err
	}
	s := l.last()
	err := b.writeTo(l.active, s.base, l.seed)
	if err != nil {
		if err := l.active.Truncate(l.tail - s.base); err != nil {
			l.stop(err)
		}
	}

	l.mu.Lock()
	defer l.mu.Unlock()
	l.writing = 0
	if err := errors.Join(err, l.stopped); err != nil {
		return Commit{}, err
	}
	last := &b.headers[len(b.headers)-1]
	l.views[""].written, l.views[last.zone].written = last.after(""), last.after(last.zone)
	l.unsynced = append(l.unsynced, b.headers...)
	l.tail = last.end()
	l.resize(s, l.tail-s.base)
	s.first.CompareAndSwap(0, last.arrival)
	return Commit{log: l, group: l.group}, nil
}

// stamp gives a request's headers their place in the log. It needs writeMu.
func (l *DiskLog) stamp(headers []header) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.stopped != nil {
		return l.stopped
	}
	zone := headers[0].zone
	if l.views[zone] == nil && len(l.views) > MaxZones {
		return ErrTooManyZones
	}
	v := l.view(zone)
	l.writing = l.tick()
	offset, inLog, inZone := l.tail, l.views[""].written.totals, v.written.totals
	for i := range headers {
		h := &headers[i]
		h.offset, h.arrival, h.zone, h.logBefore, h.zoneBefore = offset, l.writing, v.zone, inLog, inZone
		offset, inLog, inZone = h.end(), h.after("").totals, h.after(zone).totals
	}
	return nil
}

// sync makes what is written durable, and then visible. It needs syncTurn.
func (l *DiskLog) sync() error {
	l.mu.Lock()
	g, n, err := l.group, len(l.unsynced), l.stopped
	l.group = newGroup()
	l.mu.Unlock()

	if err == nil && l.active != nil {
		began := time.Now()
		err = l.active.Sync()
		l.folder.metrics.syncSeconds.Observe(time.Since(began).Seconds())
		// The kernel may have dropped the unwritten pages, so a second sync would prove nothing.
		if err != nil {
			l.stop(err)
		}
		err = l.err()
	}
	if err == nil && n > 0 {
		l.publish(n)
		l.writeMark()
	}
	g.finish(err)
	return err
}

// publish shows the first n unsynced frames to readers.
func (l *DiskLog) publish(n int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for i := range l.unsynced[:n] {
		h := &l.unsynced[i]
		l.advance(h)
		if h.zone != "" {
			l.views[h.zone].index.add(h.offset, min(indexedFrames/len(l.views), recentHeaders))
		}
	}
	l.recent = append(l.recent, l.unsynced[:n]...)
	if len(l.recent) > 2*recentHeaders {
		l.recent = slices.Clone(l.recent[len(l.recent)-recentHeaders:])
		l.recentFrom = l.recent[0].offset
	}
	l.unsynced = slices.Delete(l.unsynced, 0, n)
}

// advance moves the head past a synced frame of records. It needs mu.
func (l *DiskLog) advance(h *header) {
	for _, zone := range [...]string{"", h.zone} {
		v := l.view(zone)
		v.synced = h.after(zone)
		v.grown.fire()
	}
	l.head, l.newest = h.end(), h.arrival
}

// writeMark records the head. Any earlier mark is also true, so this need not
// be synced, or even succeed. It needs syncTurn.
func (l *DiskLog) writeMark() {
	l.mu.Lock()
	m := mark{head: l.head, totals: l.views[""].synced.totals, clock: l.clock, deleted: l.deleted}
	l.mu.Unlock()
	if _, err := l.markFile.WriteAt(m.marshal(l.seed), 0); err != nil {
		l.logger.Warn("could not update the log's mark", "error", err)
	}
	l.markDirty = true
}

// syncMark needs syncTurn.
func (l *DiskLog) syncMark() error {
	if !l.markDirty {
		return nil
	}
	l.markDirty = false
	return l.markFile.Sync()
}

// lockFiles keeps writers and syncs out until the result is called.
func (l *DiskLog) lockFiles() (unlock func()) {
	l.writeMu.Lock()
	l.syncTurn <- struct{}{}
	return func() {
		<-l.syncTurn
		l.writeMu.Unlock()
	}
}

// roll syncs and seals the last segment and starts another. It needs lockFiles.
func (l *DiskLog) roll() error {
	if err := l.sync(); err != nil {
		return err
	}
	// Sealed first: if the new file appears in spite of an error, the old one must not grow into its offsets.
	l.seal()

	now := l.snapshot("")
	h := header{offset: l.tail, arrival: now.newest, logBefore: now.view.totals, flags: flagCheckpoint}
	frame := h.appendFrame(nil, l.tallies().marshal())
	h.put(frame, l.seed)
	s := l.newSegment(l.tail, 0)
	s.prior = h.arrival
	err := createFile(l.folder.disk, s.path, frame)
	if err == nil {
		l.active, err = l.folder.disk.OpenFile(s.path, os.O_WRONLY)
	}
	if err != nil {
		return fmt.Errorf("start a segment: %w", err)
	}

	l.mu.Lock()
	// An empty file at the same offset has just been replaced.
	earlier := slices.DeleteFunc(slices.Clone(l.segments), func(old *segment) bool { return old.base == s.base })
	l.segments = append(earlier, s)
	l.tail, l.opened, l.head = h.end(), h.end(), h.end()
	l.resize(s, int64(len(frame)))
	l.mu.Unlock()
	l.writeMark()
	return nil
}

// seal ends writing to the last segment. It needs lockFiles.
func (l *DiskLog) seal() {
	if l.active != nil {
		_ = l.active.Close() // whatever counts has been synced
		l.active = nil
	}
}

func (l *DiskLog) last() *segment {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.segments[len(l.segments)-1]
}

func (l *DiskLog) resize(s *segment, size int64) {
	l.folder.used.Add(size - s.size.Swap(size))
}

// stop refuses writes, including those that wait for a sync, until restart.
func (l *DiskLog) stop(cause error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if errors.Is(cause, ErrClosed) {
		l.stopped = cause
	} else if l.stopped == nil {
		l.stopped = fmt.Errorf("%w: %w", ErrStopped, cause)
		l.logger.Error("the log is stopped until its disk works again", "error", cause)
	}
}

func (l *DiskLog) err() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.stopped
}

// restart takes a stopped log back to its last good sync. No reader has seen
// what it cuts off, and no sender was told that it was safe.
func (l *DiskLog) restart() error {
	defer l.lockFiles()()
	_ = l.sync() // fails the requests that still wait
	l.seal()
	s, head := l.last(), l.snapshot("").head
	size := min(head, s.end()) - s.base
	if err := cutFile(l.folder.disk, s.path, size); err != nil {
		return err
	}
	l.resize(s, size)

	l.mu.Lock()
	defer l.mu.Unlock()
	for _, v := range l.views {
		v.written = v.synced
	}
	l.tail, l.unsynced, l.stopped = head, nil, nil
	l.logger.Info("the log is taking records again")
	return nil
}
