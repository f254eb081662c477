//go:build integration

package cluster

import (
	"regexp"
	"strings"
	"testing"

	"github.com/deliver-logs/deliver/test/harness"
)

func TestAServerWithATypoDoesNotStartAndLosesNothing(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 1)
	s := w.start()
	j := w.newJob(s, harness.Jobs, object{})
	enable(s, j, false)
	s.Push(dataset, rays(0, 10)...)

	other := w.prefix + "-other"
	must(w.admin.CreateTopic(t.Context(), 1, 1, nil, other))(t)
	wrongTopic, wrongPrefix := w.newServer(), w.newServer()
	wrongTopic.Args = append([]string{"--kafka-topic", dataset + "=" + other}, w.args...)
	wrongPrefix.Env = append(wrongPrefix.Env, w.env[0]+"x")
	var refusal string
	for _, wrong := range []*harness.Server{wrongPrefix, wrongTopic} {
		cmd := wrong.Command()
		output, _ := cmd.CombinedOutput()
		if refusal = string(output); cmd.ProcessState.ExitCode() != 1 || !strings.Contains(refusal, "is in topic "+w.topic()) {
			t.Fatalf("%v: %s", cmd.ProcessState, refusal)
		}
	}
	enable(s, j, true)
	reaches(t, s, j, harness.Ledger{Read: 10, Delivered: 10})

	s.Stop()
	moved := wrongTopic
	moved.Args = append(moved.Args, regexp.MustCompile(`--kafka-retire=\S+`).FindString(refusal))
	moved.Start()
	w.sharing(1, moved)
	w.produce(other, 0, rays(10, 15)...)
	reaches(t, moved, j, harness.Ledger{Read: 15, Delivered: 15})
	sameRows(t, "the bucket", j.rows(t), rays(0, 15))
}
