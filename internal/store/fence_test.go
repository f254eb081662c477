package store

import (
	"errors"
	"testing"
	"time"

	"github.com/deliver-logs/deliver/internal/stream"
)

func TestAProcessThatSleptThroughAChangeBeginsNothing(t *testing.T) {
	update := func(change func(*Job)) func(*Store, RunKey) error {
		return func(s *Store, key RunKey) error {
			_, err := s.UpdateJob(t.Context(), key.JobID, func(j *Job) error { change(j); return nil })
			return err
		}
	}
	for name, c := range map[string]struct {
		change func(*Store, RunKey) error
		want   error
	}{
		"nothing":      {update(func(*Job) {}), nil},
		"new settings": {update(func(j *Job) { j.Filter = "new" }), ErrJobChanged},
		"disabled":     {update(func(j *Job) { j.State = JobDisabled }), ErrJobChanged},
		"paused":       {func(s *Store, key RunKey) error { return s.PauseJob(key.JobID, time.Now().Add(time.Hour)) }, ErrJobPaused},
		"another log":  {func(s *Store, key RunKey) error { return s.MoveToLog(key, "log", "other", recordAt(0)) }, ErrSliceTaken},
	} {
		t.Run(name, func(t *testing.T) {
			s := openAt(t, t.TempDir())
			key := startedRun(t, s)
			early, late, filtered := unfinished(0, 5), unfinished(5, 9), Slice{}
			fence := Fence{Revision: 1, LogID: "log"}
			early.Fence, late.Fence, filtered.Fence = fence, fence, fence
			if err := errors.Join(s.RecordSlice(key, &early), c.change(s, key)); err != nil {
				t.Fatal(err)
			}
			if err := s.RecordSlice(key, &late); !errors.Is(err, c.want) {
				t.Errorf("recording a slice gave %v", err)
			}
			if _, err := s.SettleSlice(key, filtered, delivered(9, 12)); !errors.Is(err, c.want) {
				t.Errorf("settling one with no upload gave %v", err)
			}
			if c.want != nil {
				_, stored, err := s.Progress(t.Context(), key)
				if err != nil {
					t.Fatal(err)
				}
				stored[0].Fence = fence
				if err := s.RecordSlice(key, &stored[0]); !errors.Is(err, c.want) {
					t.Errorf("taking one over gave %v", err)
				}
			}
			// What may have arrived must still be finished.
			if at := succeeds(s.SettleSlice(key, early, delivered(0, 5)))(t); at.Offset != 5 {
				t.Errorf("the position is %+v", at)
			}
		})
	}
}

func TestALateProcessMovesNoRunBackToAnEarlierLog(t *testing.T) {
	s := openAt(t, t.TempDir())
	key := startedRun(t, s)
	if err := errors.Join(s.MoveToLog(key, "log", "third", recordAt(7)), s.MoveToLog(key, "log", "second", recordAt(0))); err != nil {
		t.Fatal(err)
	}
	if run, _, err := s.Progress(t.Context(), key); err != nil || run.LogID != "third" || run.Position != recordAt(7) {
		t.Errorf("the run is at %+v of %s, %v", run.Position, run.LogID, err)
	}
}

func TestAReplacedTopicNeverReturns(t *testing.T) {
	s := openAt(t, t.TempDir())
	use := func(id string) error {
		return s.UseTopic(&Topic{LogID: id, Dataset: "d", Place: Place{Name: "t"}, Offsets: []int64{7}})
	}
	if err := errors.Join(use("old"), use("old"), use("new")); err != nil {
		t.Fatal(err)
	}
	if err := use("old"); !errors.Is(err, ErrLogRetired) {
		t.Errorf("got %v", err)
	}
	for id, want := range map[string]IndexHead{"old": {Position: stream.Position{Offset: 7}, Retired: true}, "new": {}} {
		if got := succeeds(s.IndexHead(t.Context(), IndexKey{LogID: id}, ""))(t); got != want {
			t.Errorf("the head of %s is %+v", id, got)
		}
	}
}

func TestMessagesThatNobodySawAreAGapForEveryJob(t *testing.T) {
	s, key := openAt(t, t.TempDir()), IndexKey{LogID: "log"}
	succeeds(s.CreateJob(t.Context(), Job{Dataset: "d", Zone: "z"}))(t)
	if err := s.UseTopic(&Topic{LogID: "log", Dataset: "d", Offsets: []int64{0}}); err != nil {
		t.Fatal(err)
	}
	gap := []stream.Frame{{Next: stream.Position{Offset: 3}, Count: 3, Gap: &stream.Gap{}, Arrival: time.Now()}}
	succeeds(s.AppendIndex(key, 0, 3, gap))(t)
	if _, err := s.AppendIndex(key, 0, 3, gap); !errors.Is(err, ErrIndexMoved) {
		t.Errorf("appending twice gave %v", err)
	}
	for zone, want := range map[string]int64{"": 3, "z": 3, "no job's": 0} {
		if got := succeeds(s.IndexHead(t.Context(), key, zone))(t); got.Records != want {
			t.Errorf("zone %q has %d records", zone, got.Records)
		}
	}
}
