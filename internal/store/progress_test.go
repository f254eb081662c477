package store

import (
	"errors"
	"reflect"
	"testing"
	"time"

	"github.com/deliver-logs/deliver/internal/stream"
)

func recordAt(n int64) stream.Position { return stream.Position{Offset: n, Records: n} }

func startedRun(t *testing.T, s *Store) RunKey {
	t.Helper()
	job := succeeds(s.CreateJob(t.Context(), Job{Dataset: "d", State: JobEnabled}))(t)
	if err := s.StartLiveRun(job.ID, "log", recordAt(0)); err != nil {
		t.Fatal(err)
	}
	return RunKey{JobID: job.ID}
}

func unfinished(from, to int64) Slice {
	return Slice{Start: recordAt(from), End: recordAt(to), Recipe: &Recipe{Seed: 1<<64 - 1}}
}

func delivered(from, to int64) Slice {
	return Slice{Start: recordAt(from), End: recordAt(to), Outcome: &Outcome{
		Ledger: Ledger{Read: to - from, Delivered: to - from}, Receipt: &Receipt{Records: to - from, DeliveredAt: time.Now()},
	}}
}

// committed returns a run's position, its ledger's count, and how many receipts and open slices it has.
func committed(t *testing.T, s *Store, key RunKey) [4]int64 {
	t.Helper()
	run, open, err := s.Progress(t.Context(), key)
	receipts := succeeds(s.Receipts(t.Context(), key.JobID, 0, 1000))(t)
	return succeeds([4]int64{run.Position.Offset, run.Ledger.Delivered, int64(len(receipts)), int64(len(open))}, err)(t)
}

func TestSlicesCommitInOrder(t *testing.T) {
	s := openAt(t, t.TempDir())
	key := startedRun(t, s)
	for _, step := range []struct {
		slice Slice
		want  [4]int64
	}{
		{delivered(20, 30), [4]int64{0, 0, 0, 1}},
		{delivered(0, 5), [4]int64{5, 5, 1, 1}},
		{delivered(10, 20), [4]int64{5, 5, 1, 2}},
		{delivered(5, 10), [4]int64{30, 30, 4, 0}},
	} {
		succeeds(s.SettleSlice(key, Slice{}, step.slice))(t)
		if got := committed(t, s, key); got != step.want {
			t.Errorf("after the slice from %d: %v, want %v", step.slice.Start.Offset, got, step.want)
		}
	}
}

func TestAWorkerThatWakesLateIsFenced(t *testing.T) {
	s := openAt(t, t.TempDir())
	key := startedRun(t, s)
	succeeds(s.SettleSlice(key, Slice{}, delivered(0, 10)))(t)
	mine := unfinished(10, 20)
	succeeds(0, s.RecordSlice(key, &mine))(t)
	_, open, err := s.Progress(t.Context(), key)
	theirs := succeeds(open, err)(t)[0]
	if !reflect.DeepEqual(theirs, mine) {
		t.Errorf("read back %+v, want %+v", theirs, mine)
	}
	succeeds(0, s.RecordSlice(key, &theirs))(t)

	settle := func(slice Slice, finished ...Slice) error {
		_, err := s.SettleSlice(key, slice, finished...)
		return err
	}
	for name, err := range map[string]error{
		"withdraw a slice taken over": settle(mine),
		"commit a slice taken over":   settle(mine, delivered(10, 20)),
		"record behind the position":  s.RecordSlice(key, new(unfinished(5, 10))),
		"record an overlap":           s.RecordSlice(key, new(unfinished(19, 25))),
		"commit twice":                settle(Slice{}, delivered(0, 10)),
		"commit over a slice":         settle(Slice{}, delivered(10, 15)),
	} {
		if !errors.Is(err, ErrSliceTaken) {
			t.Errorf("%s: %v", name, err)
		}
	}
	if err := settle(theirs, delivered(10, 20)); err != nil || committed(t, s, key) != [4]int64{20, 20, 2, 0} {
		t.Errorf("the owner's commit: %v, %v", err, committed(t, s, key))
	}
}

func TestOldHistoryIsMergedAndThenDeleted(t *testing.T) {
	s, ctx := openAt(t, t.TempDir()), t.Context()
	key := startedRun(t, s)
	base := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	minute := func(n int) time.Time { return base.Add(time.Duration(n) * time.Minute) }
	for i, n := range []int{5, 60, 61, 61, 119, 130, 131} {
		succeeds(0, s.AddHealth(map[int64]Health{key.JobID: {Time: minute(n), Uploads: 1}, 999: {Time: base, Uploads: 1}}))(t)
		slice := delivered(int64(i), int64(i+1))
		slice.Outcome.Receipt.DeliveredAt = minute(n)
		succeeds(s.SettleSlice(key, Slice{}, slice))(t)
	}
	succeeds(0, s.PruneHistory(key.JobID, minute(60), minute(120)))(t)

	for step, want := range map[time.Duration][]Health{
		time.Minute: {{Time: minute(60), Uploads: 4}, {Time: minute(130), Uploads: 1}, {Time: minute(131), Uploads: 1}},
		time.Hour:   {{Time: minute(60), Uploads: 4}, {Time: minute(120), Uploads: 2}},
	} {
		if got := succeeds(s.Health(ctx, key.JobID, time.Time{}, step))(t); !reflect.DeepEqual(got, want) {
			t.Errorf("by %v: %+v", step, got)
		}
	}
	newest := succeeds(s.Receipts(ctx, key.JobID, 0, 2))(t)
	if rest := succeeds(s.Receipts(ctx, key.JobID, newest[1].ID, 100))(t); len(rest) != 4 || !newest[0].DeliveredAt.Equal(minute(131)) {
		t.Errorf("receipts: %+v, then %+v", newest, rest)
	}
}
