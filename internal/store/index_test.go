package store

import (
	"maps"
	"testing"
	"time"

	"github.com/deliver-logs/deliver/internal/stream"
)

func TestOnlyARetiredTopicGivesWayToOneElsewhere(t *testing.T) {
	s := openAt(t, t.TempDir())
	for _, step := range []struct {
		id, dataset string
		place       Place
		retire      string
		inUse       string
	}{
		{"first", "d", Place{"home", "t"}, "", "first"},
		{"other name", "d", Place{"home", "typo"}, "", "first"},
		{"other brokers", "d", Place{"typo", "t"}, "", "first"},
		{"first", "other dataset", Place{"home", "t"}, "", "first"},
		{"moved", "d", Place{"home", "new"}, "first", "moved"},
		{"other name", "d", Place{"home", "typo"}, "first", "moved"},
	} {
		err := s.UseTopic(&Topic{LogID: step.id, Dataset: step.dataset, Place: step.place}, step.retire)
		topics := succeeds(s.Topics(t.Context()))(t)
		if taken := step.id == step.inUse && step.dataset == "d"; (err == nil) != taken || len(topics) != 1 || topics[0].LogID != step.inUse {
			t.Fatalf("%+v: got %v, and %+v", step, err, topics)
		}
	}
}

func TestBacklogsAndExpiryAreEachZonesOwn(t *testing.T) {
	s, key := openAt(t, t.TempDir()), IndexKey{LogID: "log"}
	if err := s.UseTopic(&Topic{LogID: "log", Dataset: "d", Offsets: []int64{0, 0}}); err != nil {
		t.Fatal(err)
	}
	second := func(n int64) time.Time { return time.Unix(100+n, 0).UTC() }
	var frames []stream.Frame
	for i, zone := range []string{"gone", "z", "", "z"} {
		n := int64(i)
		frames = append(frames, stream.Frame{
			Start: stream.Position{Offset: n}, Next: stream.Position{Offset: n + 1}, Zone: zone, Count: 2, Size: 10, Arrival: second(n),
		})
	}
	succeeds(s.AppendIndex(key, 0, 4, frames))(t)
	if err := s.TrimIndex(key, 2); err != nil {
		t.Fatal(err)
	}
	for zone, want := range map[string]time.Time{"": second(1), "z": second(1), "gone": second(0), "unused": {}} {
		if got := succeeds(s.IndexHead(t.Context(), key, zone))(t).Expired; !got.Equal(want) {
			t.Errorf("zone %q has expired up to %v, want %v", zone, got, want)
		}
	}

	at := func(zone string, offset, frames int64, index int32) Cursor {
		return Cursor{zone, stream.Position{Offset: offset, Index: index, Records: 2 * frames, Bytes: 10 * frames}}
	}
	want := map[Cursor]Backlog{
		at("", 0, 0, 0): {8, 40, second(1)}, at("", 2, 2, 1): {3, 20, second(2)},
		at("z", 2, 1, 0): {2, 10, second(3)}, at("gone", 0, 0, 0): {2, 10, second(0)},
	}
	cursors := []Cursor{at("", 4, 4, 0), at("unused", 0, 0, 0)}
	for partition := range int32(300) { // more than one query takes
		cursors = append(cursors, Cursor{Position: stream.Position{Partition: partition + 1}})
	}
	for cursor := range want {
		cursors = append(cursors, cursor)
	}
	if got := succeeds(s.IndexedBacklogs(t.Context(), "log", cursors))(t); !maps.Equal(got, want) {
		t.Errorf("got %+v", got)
	}
}
