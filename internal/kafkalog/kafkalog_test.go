package kafkalog

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/deliver-logs/deliver/internal/kafkaconf"
	"github.com/deliver-logs/deliver/internal/records"
	"github.com/deliver-logs/deliver/internal/store"
	"github.com/deliver-logs/deliver/internal/stream"
	"github.com/deliver-logs/deliver/test/harness"
)

func must[T any](result T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return result
	}
}

// newTestLog returns a log of one partition, which keeps nothing in memory.
func newTestLog(t *testing.T) *Log {
	t.Parallel()
	s := must(store.Open(t.Context(), store.Config{Dir: t.TempDir()}))(t)
	t.Cleanup(func() { s.Close() })
	folder := must(stream.Open(stream.Config{Dir: t.TempDir()}))(t)
	t.Cleanup(func() { folder.Close() })
	c := must(Open(t.Context(), Config{
		Kafka:      must(kafkaconf.Parse("kafka://"+broker(t)+"/t"+rand.Text(), nil))(t),
		Partitions: 1, CacheBytes: 1, Store: s, NewSpool: folder.NewSpool,
	}))(t)
	ctx, stop := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { c.Run(ctx, func(int) {}) })
	t.Cleanup(func() { stop(); running.Wait(); c.Close() })
	return must(c.Log("d"))(t)
}

func lines(text ...string) records.Chunk {
	return records.Chunk{Data: []byte(strings.Join(text, "\n") + "\n"), Count: len(text)}
}

func push(l *Log, zone string, chunks ...records.Chunk) error {
	var b stream.Batch
	err := b.Begin(l, zone)
	for i := range chunks {
		err = errors.Join(err, b.Add(&chunks[i]))
	}
	commit, failure := b.Write()
	return errors.Join(err, failure, commit.Wait())
}

func mustPush(t *testing.T, l *Log, zone string, chunks ...records.Chunk) {
	t.Helper()
	if err := push(l, zone, chunks...); err != nil {
		t.Fatal(err)
	}
}

func catchUp(t *testing.T, l *Log) {
	t.Helper()
	harness.Eventually(t, "the index", func() bool { n, err := l.CatchUp(t.Context()); return err == nil && n == 0 })
}

// content reads all of a zone, a frame at a time, and checks what the frames say of themselves.
func content(t *testing.T, l *Log, zone string) string {
	t.Helper()
	catchUp(t, l)
	var data []byte
	var last stream.Frame
	for page := (stream.Page{}); !page.AtHead; {
		page = must(l.Scan(t.Context(), page.Next, zone, make([]stream.Frame, 0, 1)))(t)
		for _, f := range page.Frames {
			if f.Start.Records != last.Next.Records || f.Start.Offset < last.Next.Offset || f.Arrival.Before(last.Arrival) {
				t.Fatalf("%+v follows %+v", f, last)
			}
			var err error
			data, err = l.Read(t.Context(), f, data)
			if gap, ok := errors.AsType[*stream.Gap](err); ok {
				data = fmt.Appendf(data, "%d %s\n", gap.Records, gap.Cause)
			} else if err != nil {
				t.Fatal(err)
			}
			last = f
		}
	}
	if head, _, err := l.Head(t.Context(), 0, zone); err != nil || head.Records != last.Next.Records || head.Bytes != last.Next.Bytes {
		t.Errorf("the head is %+v, but the last frame ends at %+v: %v", head, last.Next, err)
	}
	return string(data)
}

func wantContent(t *testing.T, l *Log, zone, want string) {
	t.Helper()
	if got := content(t, l, zone); got != want {
		t.Errorf("zone %q has %.200q, want %.200q", zone, got, want)
	}
}

func TestZonesSeeTheirOwnRecords(t *testing.T) {
	l := newTestLog(t)
	const odd = "\x00\xff"
	mustPush(t, l, "", lines("a"))
	mustPush(t, l, odd, lines("b", "c"), lines("d"))
	catchUp(t, l)
	between := time.Now()
	time.Sleep(time.Millisecond) // Kafka's timestamps are no finer
	mustPush(t, l, "z", lines("e"))
	mustPush(t, l, odd, lines("f"))
	wantContent(t, l, "", "a\nb\nc\nd\ne\nf\n")
	wantContent(t, l, odd, "b\nc\nd\nf\n")
	wantContent(t, l, "unused", "")
	for zone, want := range map[string]int64{"": 4, odd: 3, "z": 0} {
		if at := must(l.Seek(t.Context(), 0, zone, between))(t); at.Records != want {
			t.Errorf("zone %q has %d records before the time, want %d", zone, at.Records, want)
		}
	}
}

// oversize cuts one record of so many MiB as a records.Reader does.
func oversize(mebibytes int) (chunks []records.Chunk, text string) {
	for range mebibytes {
		piece := make([]byte, 1<<20)
		rand.Read(piece)
		chunks, text = append(chunks, records.Chunk{Data: piece, Oversize: true, More: true}), text+string(piece)
	}
	chunks[mebibytes-1].More, chunks[mebibytes-1].Count = false, 1
	return chunks, text
}

func TestARequestThatFailsPartwayLeavesNothing(t *testing.T) {
	l := newTestLog(t)
	huge, _ := oversize(stream.MaxMessageSize>>20 + 1)
	if err := push(l, "", append([]records.Chunk{lines("never"), lines("nor this")}, huge...)...); !errors.Is(err, stream.ErrRecordTooLarge) {
		t.Fatalf("got %v", err)
	}
	large, text := oversize(17)
	mustPush(t, l, "", append([]records.Chunk{lines("a")}, large...)...)
	wantContent(t, l, "", "a\n"+text)
	frames := must(l.Scan(t.Context(), stream.Position{}, "", nil))(t).Frames
	if len(frames) != 2 || frames[0].Start.Offset < 3 || !frames[1].Oversize || frames[1].Count != 1 {
		t.Errorf("want two frames after the aborted messages, the second oversize: %+v", frames)
	}
}

func TestArrivalNeverDecreases(t *testing.T) {
	l := newTestLog(t)
	for i, skew := range []time.Duration{0, -time.Hour, time.Hour, -time.Minute} {
		record := &kgo.Record{Value: fmt.Appendf(nil, `{"n":%d}`, i), Timestamp: time.Now().Add(skew)}
		must(l.producer.plain.ProduceSync(t.Context(), record).First())(t)
	}
	wantContent(t, l, "", "{\"n\":0}\n{\"n\":1}\n{\"n\":2}\n{\"n\":3}\n")
	if at := must(l.Seek(t.Context(), 0, "", time.Now()))(t); at.Records != 4 {
		t.Errorf("only %d records have arrived by now", at.Records)
	}
}

func TestWhatKafkaDeletedIsAGap(t *testing.T) {
	l := newTestLog(t)
	mustPush(t, l, "z", lines("a", "b"))
	catchUp(t, l)
	ends := must(l.admin.ListEndOffsets(t.Context(), l.topic))(t)
	must(l.admin.DeleteRecords(t.Context(), ends.Offsets()))(t)
	mustPush(t, l, "", lines("c"))
	check := func() {
		wantContent(t, l, "", "2 kafka_retention\nc\n")
		wantContent(t, l, "z", "2 kafka_retention\n")
	}
	check()
	harness.Eventually(t, "the index to be trimmed", func() bool { return must(l.Seek(t.Context(), 0, "", time.Time{}))(t).Records == 2 })
	check()
}

func TestAFollowerYieldsToOneThatCameFirst(t *testing.T) {
	l := newTestLog(t)
	mustPush(t, l, "", lines("a"))
	wantContent(t, l, "", "a\n")
	// As a process would that had not heard of the rebalance.
	frame := stream.Frame{Start: stream.Position{Offset: 1}, Next: stream.Position{Offset: 2}, Count: 1, Size: 2, Encoding: stream.NDJSON, Arrival: time.Now()}
	must(l.store.AppendIndex(l.partition(0).key, 1, 2, []stream.Frame{frame}))(t)
	mustPush(t, l, "", lines("b"))
	mustPush(t, l, "", lines("c"))
	wantContent(t, l, "", "a\nb\nc\n")
}
