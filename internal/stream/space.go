package stream

import (
	"context"
	"math"
	"time"
)

const (
	// refusalLife is how long a vain search for room answers for later requests.
	refusalLife = 200 * time.Millisecond
	// needsTimeout bounds how long a write waits for Config.Needs.
	needsTimeout = 5 * time.Second
	// admitSize is the room that a request must find before its body is read.
	admitSize = 4 << 10

	forecastInterval = 5 * time.Second
	forecastSamples  = 60
)

// room is an amount of space: on the disk, and under Config.MaxBytes.
type room struct{ disk, log int64 }

type refusal struct {
	err   error
	until time.Time
}

// spare returns the room that is neither used nor reserved.
func (f *Folder) spare() (room, error) {
	free, _, err := f.disk.Space(f.cfg.Dir)
	spare := room{disk: free - f.cfg.Reserve, log: math.MaxInt64}
	if f.cfg.MaxBytes > 0 {
		spare.log = f.cfg.MaxBytes - f.used.Load()
	}
	return spare, err
}

// CheckRoom returns ErrDiskLow unless n bytes of other files fit on the disk. They may take
// half of the reserve, so that a job can still hold records while the log is full. The other
// half is for the store, without which no job could move on, or even be deleted.
func (f *Folder) CheckRoom(n int64) error {
	spare, err := f.spare()
	if err == nil && n > spare.disk+f.cfg.Reserve/2 {
		return ErrDiskLow
	}
	return err
}

// tryClaim sets r aside if it is to be had without deleting anything.
func (f *Folder) tryClaim(r room) (bool, error) {
	f.spaceMu.Lock()
	defer f.spaceMu.Unlock()
	spare, err := f.spare()
	claimed := room{f.claimed.disk + r.disk, f.claimed.log + r.log}
	if err != nil || claimed.disk > spare.disk || claimed.log > spare.log {
		f.hadRoom.Store(false)
		return false, err
	}
	if r.disk > 0 {
		f.hadRoom.Store(true)
	}
	f.claimed = claimed
	return true, nil
}

// claim sets r aside until release, deleting records that no job needs if it must.
func (f *Folder) claim(r room) error {
	if f.cfg.MaxBytes > 0 && r.log > f.cfg.MaxBytes {
		return ErrTooLarge
	}
	if ok, err := f.tryClaim(r); ok || err != nil {
		return err
	}
	f.deleteMu.Lock()
	defer f.deleteMu.Unlock()
	if f.now().Before(f.refusal.until) {
		return f.refusal.err
	}
	ctx, cancel := context.WithTimeout(context.Background(), needsTimeout)
	defer cancel()
	err := f.makeRoom(ctx, r)
	if err != nil {
		f.refusal = refusal{err, f.now().Add(refusalLife)}
	}
	return err
}

func (f *Folder) release(r room) {
	f.spaceMu.Lock()
	defer f.spaceMu.Unlock()
	f.claimed = room{f.claimed.disk - r.disk, f.claimed.log - r.log}
}

// makeRoom claims r, first deleting the oldest segments that no job needs,
// whichever logs they are in. It needs deleteMu.
func (f *Folder) makeRoom(ctx context.Context, r room) error {
	sweeps := map[*DiskLog]*sweep{}
	for {
		if ok, err := f.tryClaim(r); ok || err != nil {
			return err
		}
		if !f.running {
			return &FullError{}
		}
		var oldest *sweep
		full, fullSize := &FullError{}, int64(0)
		for _, l := range f.all() {
			if sweeps[l] == nil {
				s, err := l.newSweep(ctx)
				if err != nil {
					return err
				}
				sweeps[l] = s
			}
			s := sweeps[l]
			if s.done() {
				continue
			}
			holder, err := s.holder()
			if err != nil {
				return err
			}
			if size := s.size(); holder != nil && size > fullSize {
				full, fullSize = &FullError{Job: holder.Job, Dataset: l.dataset}, size
			}
			if holder == nil && (oldest == nil || s.newest() < oldest.newest()) {
				oldest = s
			}
		}
		if oldest == nil {
			return full
		}
		if err := oldest.deleteOldest("room"); err != nil {
			return asFull(err)
		}
	}
}

// Admit returns the error that any write to the log would meet now, so that a
// request can be refused before its body is read.
func (l *DiskLog) Admit() error {
	// Asking the disk is a good part of a small request's cost, and its write asks again.
	if err := l.err(); err != nil || l.folder.hadRoom.Load() {
		return err
	}
	r := room{disk: admitSize, log: min(admitSize, l.folder.segmentSize)}
	if err := l.folder.claim(r); err != nil {
		return err
	}
	l.folder.release(r)
	return nil
}

// A forecast follows the space that jobs hold, since only that can fill the log.
type forecast []spaceSample

type spaceSample struct {
	at      time.Time
	needed  int64 // bytes that cannot be deleted
	written int64 // bytes ever appended
}

// updateForecast needs deleteMu.
func (f *Folder) updateForecast(ctx context.Context) {
	now := spaceSample{at: f.now()}
	if n := len(f.forecast); n > 0 && now.at.Sub(f.forecast[n-1].at) < forecastInterval {
		return
	}
	spare, err := f.spare()
	if err != nil {
		return
	}
	for _, l := range f.all() {
		s, err := l.newSweep(ctx)
		if err != nil {
			return
		}
		now.needed += s.neededBytes()
		now.written += s.head
	}
	f.forecast = append(f.forecast[max(len(f.forecast)-forecastSamples, 0):], now)

	capacity := f.used.Load() + min(spare.disk, spare.log)
	left, then := capacity-now.needed, f.forecast[0]
	// A job that is enabled again needs much more at once, which is no trend.
	growth := min(now.needed-then.needed, now.written-then.written)
	seconds := math.Inf(1)
	if left < admitSize || now.at.Sub(f.refusal.until) < forecastInterval {
		seconds = 0
	} else if growth > 0 {
		seconds = float64(left) / float64(growth) * now.at.Sub(then.at).Seconds()
	}
	f.metrics.capacity.Set(float64(max(capacity, 0)))
	f.metrics.needed.Set(float64(now.needed))
	f.metrics.untilFull.Set(seconds)
}
