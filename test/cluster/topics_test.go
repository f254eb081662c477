//go:build integration

package cluster

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/deliver-logs/deliver/test/harness"
)

func (w *world) produce(topic string, partition int32, values ...string) {
	w.t.Helper()
	var messages []*kgo.Record
	for _, value := range values {
		// An event's time, long before the job was enabled.
		messages = append(messages, &kgo.Record{Topic: topic, Partition: partition, Value: []byte(value), Timestamp: time.Now().Add(-time.Hour)})
	}
	if err := w.kafka.ProduceSync(w.t.Context(), messages...).FirstErr(); err != nil {
		w.t.Fatal(err)
	}
}

// expire deletes all of a topic's messages, as retention would.
func (w *world) expire(topic string) {
	w.t.Helper()
	ends := must(w.admin.ListEndOffsets(w.t.Context(), topic))(w.t)
	if err := must(w.admin.DeleteRecords(w.t.Context(), ends.Offsets()))(w.t).Error(); err != nil {
		w.t.Fatal(err)
	}
}

func enable(s *harness.Server, j job, enabled bool) {
	harness.Result[object](s, "PUT", j.Path, object{"enabled": enabled})
}

func lostBy(t *testing.T, s *harness.Server, j job, want map[string]int) {
	t.Helper()
	type ledger struct {
		LostBy map[string]int `json:"lost_by"`
	}
	if got := harness.Result[ledger](s, "GET", j.Path+"/ledger", nil).LostBy; !maps.Equal(got, want) {
		t.Errorf("lost_by is %v, want %v", got, want)
	}
}

func gzipped(lines []string) string {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	fmt.Fprint(w, strings.Join(lines, "\n"))
	w.Close()
	return out.String()
}

func TestATopicThatOthersFill(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 1)
	topic := w.prefix + "-theirs"
	must(w.admin.CreateTopic(t.Context(), 2, 1, nil, topic))(t)
	w.produce(topic, 0, `{"RayID":"too early"}`)
	w.args = append(w.args, "--kafka-topic", dataset+"="+topic)
	s := w.start()
	j := w.newJob(s, harness.Jobs, object{})
	if reply := s.Call("POST", "/ingest/"+dataset, `{"RayID":"1"}`); reply.Status != http.StatusConflict {
		t.Errorf("a push got %d %s", reply.Status, reply.Body)
	}

	cut := gzipped(rays(0, 50))[:40]
	w.produce(topic, 0, rays(0, 500)...)
	w.produce(topic, 1, gzipped(rays(500, 900)), "", cut, "["+strings.Join(rays(900, 910), ",")+"]")
	reaches(t, s, j, harness.Ledger{Read: 911, Delivered: 910, Held: 1})
	if got := s.Call("GET", j.Path+"/held/1/content", nil).Body; got != base64.StdEncoding.EncodeToString([]byte(cut)) {
		t.Errorf("the truncated message is held as %q", got)
	}
	harness.Eventually(t, "Kafka's own tools to show no lag", func() bool {
		group := fmt.Sprintf("%s.job-%d", w.prefix, j.ID)
		lag := must(w.admin.Lag(t.Context(), group))(t)[group].Lag
		return len(lag[topic]) == 2 && lag.Total() == 0
	})

	// Messages that go while no server runs can only be counted as messages.
	s.Stop()
	w.produce(topic, 0, rays(0, 7)...)
	w.expire(topic)
	w.produce(topic, 0, rays(910, 920)...)
	s.Start()
	reaches(t, s, j, harness.Ledger{Read: 928, Delivered: 920, Held: 1, Lost: 7})
	lostBy(t, s, j, map[string]int{"kafka_retention": 7})
	sameRows(t, "the bucket", j.rows(t), rays(0, 920))
}

func TestRetentionIsCountedAsLost(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 2)
	s := w.start()
	j := w.newJob(s, harness.Jobs, object{})
	enable(s, j, false)
	s.Push(dataset, rays(0, 100)...)
	s.Push(dataset, rays(100, 130)...)
	reaches(t, s, j, harness.Ledger{Pending: 130})
	s.Stop() // or the records would still be in memory
	w.expire(w.topic())
	s.Start()
	s.Push(dataset, rays(130, 140)...)
	enable(s, j, true)
	reaches(t, s, j, harness.Ledger{Read: 140, Delivered: 10, Lost: 130})
	lostBy(t, s, j, map[string]int{"kafka_retention": 130})
	sameRows(t, "the bucket", j.rows(t), rays(130, 140))
}

func TestAReplayMayStartAfterWhatHasExpired(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 2)
	began := time.Now()
	s := w.start()
	j := w.newJob(s, harness.Jobs, object{})
	s.Push(dataset, rays(0, 1)...)
	s.Push(dataset, rays(1, 2)...)
	reaches(t, s, j, harness.Ledger{Read: 2, Delivered: 2})
	w.expire(w.topic())
	afterExpiry := time.Now()
	replay := func(from time.Time) string {
		return s.Call("POST", j.Path+"/replay", object{"from": from, "dry_run": true}).Body
	}
	harness.Eventually(t, "a replay of expired records to be refused", func() bool {
		return strings.Contains(replay(began), "no longer has all of that range")
	})

	// One partition stays quiet.
	enable(s, j, false)
	s.Push(dataset, rays(2, 5)...)
	if got := replay(afterExpiry); !strings.Contains(got, `"records":3,`) {
		t.Errorf("a replay of 3 later records got %s", got)
	}
	gauge := func(name string) float64 { return s.Metric(fmt.Sprintf(`deliver_job_%s{job_id="%d"}`, name, j.ID)) }
	if pending, lag := gauge("pending_records"), gauge("lag_seconds"); pending != 3 || lag <= 0 || lag > time.Since(afterExpiry).Seconds() {
		t.Errorf("the gauges show %v records pending, for %v s", pending, lag)
	}
}

func TestATopicGrowsAndIsMadeAgain(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 2)
	a, b := w.start(), w.start()
	j := w.newJob(a, harness.Jobs, object{})
	a.Push(dataset, rays(0, 10)...)
	must(w.admin.CreatePartitions(t.Context(), 2, w.topic()))(t)
	w.sharing(4, a, b)
	for n := 10; n < 50; n += 5 {
		b.Push(dataset, rays(n, n+5)...)
	}
	reaches(t, a, j, harness.Ledger{Read: 50, Delivered: 50})
	ends := must(w.admin.ListEndOffsets(t.Context(), w.topic()))(t)
	ends.Each(func(end kadm.ListedOffset) {
		if end.Offset == 0 {
			t.Errorf("partition %d got nothing", end.Partition)
		}
	})

	enable(a, j, false)
	for n := range 4 {
		b.Push(dataset, rays(1000+n, 1001+n)...)
	}
	reaches(t, a, j, harness.Ledger{Read: 50, Delivered: 50, Pending: 4})
	must(w.admin.DeleteTopic(t.Context(), w.topic()))(t)
	harness.Eventually(t, "the servers to notice", func() bool {
		return strings.Contains(a.Log(), "deleted or replaced") && strings.Contains(b.Log(), "deleted or replaced")
	})
	a.Push(dataset, rays(50, 60)...)
	b.Push(dataset, rays(60, 70)...)
	enable(b, j, true)
	reaches(t, a, j, harness.Ledger{Read: 74, Delivered: 70, Lost: 4})
	lostBy(t, a, j, map[string]int{"log_replaced": 4})
	sameRows(t, "the bucket", j.rows(t), rays(0, 70))
}

func TestAServerWithNoPartitionOperatesJobs(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 1)
	began := time.Now()
	owner := w.start()
	cast := owner.Create(harness.Transformers, object{"name": "cast", "code": "SELECT CAST(RayID AS BIGINT) AS n FROM http_requests"})
	holding := w.newJob(owner, harness.Jobs, object{"transformer_id": cast.ID})
	halting := w.newJob(owner, harness.Jobs, object{"transformer_id": cast.ID, "on_record_error": "halt"})
	w.sharing(1, owner)
	s := w.start()
	harness.Eventually(t, "both servers to be counted", func() bool { return owner.Metric("deliver_cluster_processes") == 2 })

	s.Push(dataset, `{"RayID":"1"}`, `{"RayID":"x"}`, `{"RayID":"2"}`)
	tail := harness.Result[struct{ Rows []string }](s, "GET", holding.Path+"/tail?since="+url.QueryEscape(began.Format(time.RFC3339Nano)), nil)
	if strings.Join(tail.Rows, "") != "{\"n\":1}\n{\"n\":2}\n" {
		t.Errorf("the tail is %q", tail.Rows)
	}
	reaches(t, s, holding, harness.Ledger{Read: 3, Delivered: 2, Held: 1})
	reaches(t, s, halting, harness.Ledger{Read: 1, Delivered: 1, Pending: 2})
	harness.Result[object](s, "POST", halting.Path+"/skip", object{"records": 1})
	reaches(t, s, halting, harness.Ledger{Read: 3, Delivered: 2, Discarded: 1})
	sameRows(t, "the job that skipped", halting.rows(t), []string{`{"n":1}`, `{"n":2}`})

	harness.Result[object](s, "PUT", cast.Path, object{"name": "cast", "code": "SELECT RayID FROM http_requests"})
	harness.Result[object](s, "POST", holding.Path+"/held/redrive", nil)
	reaches(t, s, holding, harness.Ledger{Read: 3, Delivered: 3})
	harness.Result[object](s, "POST", holding.Path+"/replay", object{"from": began})
	harness.Eventually(t, "the replay", func() bool { return harness.Result[[]struct{ Done bool }](s, "GET", holding.Path+"/runs", nil)[0].Done })
	sameRows(t, "the job that replayed", holding.rows(t), append(rays(1, 3), `{"n":1}`, `{"n":2}`, `{"RayID":"x"}`, `{"RayID":"x"}`))
	if s.Metric(`deliver_kafka_owned_partitions{dataset="`+dataset+`"}`) != 0 {
		t.Error("the second server took the partition")
	}

	harness.Result[object](s, "PUT", harness.Account+"/logpush/datasets/app", object{"spec": "name: app\ntime_field: at\nfields: {at: timestamp}"})
	harness.Eventually(t, "a new dataset to reach the other server", func() bool {
		return owner.Call("POST", "/ingest/app", `{"at":1}`).Status == http.StatusOK
	})
}
