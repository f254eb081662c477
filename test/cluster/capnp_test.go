//go:build integration

package cluster

import (
	"strings"
	"testing"

	"github.com/deliver-logs/deliver/internal/capnp/build"
	datasets "github.com/deliver-logs/deliver/internal/dataset"
	"github.com/deliver-logs/deliver/test/harness"
)

func TestCapnProtoThroughKafka(t *testing.T) {
	t.Parallel()
	builder := build.New(must(must(datasets.NewCatalog())(t).Lookup(dataset))(t))
	messages := func(from, to int) string {
		return string(must(builder.Append(nil, []byte(strings.Join(rays(from, to), "\n"))))(t))
	}
	single, cut := messages(0, 1), messages(0, 1)[:100]

	pushed := newWorld(t, 1)
	s := pushed.start()
	j := pushed.newJob(s, harness.Jobs, object{})
	s.Call("POST", "/ingest/"+dataset, messages(0, 2000)+cut)
	reaches(t, s, j, harness.Ledger{Read: 2001, Delivered: 2000, Held: 1})
	sameRows(t, "what was pushed", j.rows(t), rays(0, 2000))

	filled := newWorld(t, 1)
	topic := filled.prefix + "-theirs"
	must(filled.admin.CreateTopic(t.Context(), 1, 1, nil, topic))(t)
	filled.args = append(filled.args, "--kafka-topic", dataset+"="+topic)
	s = filled.start()
	j = filled.newJob(s, harness.Jobs, object{})
	filled.produce(topic, 0, single, rays(1, 2)[0], cut, gzipped([]string{messages(2, 500)}))
	reaches(t, s, j, harness.Ledger{Read: 501, Delivered: 500, Held: 1})
	sameRows(t, "what others produced", j.rows(t), rays(0, 500))
	if got := s.Call("GET", j.Path+"/held/1/content", nil).Body; got != cut {
		t.Errorf("the message that was cut short is held as %q", got)
	}
}
