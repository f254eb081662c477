package stream

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"time"
)

// DiskLog is a Log in local files. It has one partition.
//
// Locks are taken in the order writeMu, syncTurn, mu.
type DiskLog struct {
	folder  *Folder
	dataset string
	dir     string
	id      string
	seed    uint32
	logger  *slog.Logger

	// writeMu is held while one request is written, and never while a sender is awaited.
	writeMu sync.Mutex
	tail    int64 // where the next frame goes
	opened  int64 // where the last segment's records begin

	// syncTurn is held, by sending to it, to sync the active file or to touch the mark.
	syncTurn  chan struct{}
	markFile  file
	markDirty bool
	// active is the last segment's file, or nil once that is sealed. Changing it takes both locks above.
	active file

	mu       sync.Mutex
	segments []*segment // replaced, never changed in place
	views    map[string]*view
	head     int64
	deleted  int64 // retention has deleted everything before this offset
	newest   int64 // the arrival time of the last synced frame
	clock    int64 // no later frame arrives before this
	writing  int64 // the arrival time of the request being written, or 0
	unsynced []header
	group    *group // the requests that the next sync will acknowledge
	// recent holds every header from recentFrom to the head. It is only appended to or replaced.
	recent     []header
	recentFrom int64
	newZone    signal
	stopped    error
	damaged    map[int64]bool // the offsets already reported
}

var _ Log = (*DiskLog)(nil)

// A view is one zone of a log or, under the name "", all of it.
type view struct {
	zone            string
	written, synced tally
	grown           signal
	index           zoneIndex
}

// A zoneIndex lists every frame of a zone from an offset on, which spares the
// zone's readers the headers of all other zones.
type zoneIndex struct {
	from    int64
	offsets []int64 // only appended to or replaced
}

// add lists a frame, and keeps at least limit of the latest.
func (x *zoneIndex) add(offset int64, limit int) {
	if x.offsets = append(x.offsets, offset); len(x.offsets) > 2*limit {
		x.offsets = slices.Clone(x.offsets[len(x.offsets)-limit:])
		x.from = x.offsets[0]
	}
}

// next returns the zone's first frame at or after an offset, if that is known.
func (x *zoneIndex) next(offset int64) (_ int64, known bool) {
	if i, _ := slices.BinarySearch(x.offsets, offset); offset >= x.from && i < len(x.offsets) {
		return x.offsets[i], true
	}
	return offset, false
}

// A signal wakes all who wait on it. It is guarded by the log's mu.
type signal struct{ c chan struct{} }

func (s *signal) wait() <-chan struct{} {
	if s.c == nil {
		s.c = make(chan struct{})
	}
	return s.c
}

func (s *signal) fire() {
	if s.c != nil {
		close(s.c)
		s.c = nil
	}
}

// ID implements Log.
func (l *DiskLog) ID() string { return l.id }

// Partitions implements Log.
func (l *DiskLog) Partitions() int { return 1 }

// Head implements Log.
func (l *DiskLog) Head(_ context.Context, _ int32, zone string) (Position, time.Time, error) {
	s := l.snapshot(zone)
	return s.view.at(s.head), time.Unix(0, s.watermark), nil
}

// Wait implements Log.
func (l *DiskLog) Wait(ctx context.Context, from Position, zone string) error {
	for {
		l.mu.Lock()
		changed := &l.newZone
		if v := l.views[zone]; v != nil {
			if v.synced.end > from.Offset {
				l.mu.Unlock()
				return nil
			}
			changed = &v.grown
		}
		woken := changed.wait()
		l.mu.Unlock()
		select {
		case <-woken:
		case <-l.folder.closed:
			return ErrClosed
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// A snapshot is the synced part of a log at one moment, as one zone sees it.
type snapshot struct {
	segments          []*segment
	recent            []header
	recentFrom        int64
	view              tally
	index             zoneIndex
	head, deleted     int64
	newest, watermark int64
}

func (l *DiskLog) snapshot(zone string) snapshot {
	l.mu.Lock()
	defer l.mu.Unlock()
	s := snapshot{
		segments: l.segments, recent: l.recent, recentFrom: l.recentFrom,
		head: l.head, deleted: l.deleted, newest: l.newest,
	}
	if v := l.views[zone]; v != nil {
		s.view, s.index = v.synced, v.index
	}
	switch {
	case len(l.unsynced) > 0:
		s.watermark = l.unsynced[0].arrival
	case l.writing != 0:
		s.watermark = l.writing
	default:
		s.watermark = l.tick()
	}
	return s
}

// tick returns the time, held still while the system's clock is set back. It needs mu.
func (l *DiskLog) tick() int64 {
	l.clock = max(l.clock, l.folder.now().UnixNano())
	return l.clock
}

// view returns a zone's view, adding it if need be. It needs mu.
func (l *DiskLog) view(zone string) *view {
	v := l.views[zone]
	if v == nil {
		v = &view{zone: zone}
		l.views[zone] = v
		l.newZone.fire()
	}
	return v
}

// tallies returns the synced state of every view.
func (l *DiskLog) tallies() checkpoint {
	l.mu.Lock()
	defer l.mu.Unlock()
	c := make(checkpoint, len(l.views))
	for zone, v := range l.views {
		c[zone] = v.synced
	}
	return c
}

// reportDamage names a damaged range in the service's own log and counts it, once.
func (l *DiskLog) reportDamage(from, to int64) {
	l.mu.Lock()
	known := l.damaged[from]
	l.damaged[from] = true
	s := segmentAt(l.segments, from)
	l.mu.Unlock()
	if known {
		return
	}
	where := []any{"from_offset", from, "to_offset", to}
	if s != nil {
		where = append(where, "file", s.path, "byte", from-s.base)
	}
	l.logger.Error("part of the log is damaged and will be skipped", where...)
	l.folder.metrics.damaged.WithLabelValues(l.dataset).Add(float64(to - from))
}

// close ends the log with a checkpoint, which spares the next start from reading a segment.
func (l *DiskLog) close() error {
	defer l.lockFiles()()
	var err error
	if l.err() == nil && l.last().first.Load() != 0 {
		if err := l.roll(); err != nil {
			l.logger.Warn("could not write a closing checkpoint", "error", err)
		}
	}
	if l.err() == nil {
		l.writeMark()
		err = l.syncMark()
	}
	l.stop(ErrClosed)
	l.seal()
	for _, s := range l.snapshot("").segments {
		s.closeReader()
	}
	return errors.Join(err, l.markFile.Close())
}
