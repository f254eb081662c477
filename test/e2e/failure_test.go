package e2e

import (
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/deliver-logs/deliver/test/harness"
)

// wantStuck checks that a job fails, and has neither read nor sent the one record that waits for it.
func wantStuck(t *testing.T, s *harness.Server, job harness.Resource, mention string) {
	t.Helper()
	harness.Eventually(t, "an error about "+mention, func() bool {
		message, _ := harness.Result[object](s, "GET", job.Path, nil)["error_message"].(string)
		return strings.Contains(message, mention)
	})
	harness.Equal(t, "the ledger", s.Ledger(job), harness.Ledger{Pending: 1})
	harness.Equal(t, "the rows sent", len(s.FolderRows("a")), 0)
}

func TestWithoutAnEngineRecordsAreKeptAndNotSent(t *testing.T) {
	s := start(t)
	job := s.Create(harness.Jobs, jobTo(s.Folder("a"), object{"transformer_id": newTransformer(s, rayOnly).ID}))
	s.Stop()
	broken := filepath.Join(t.TempDir(), "engine")
	harness.Must(t, os.WriteFile(broken, []byte("#!/bin/sh\nexit 1\n"), 0o700))
	s.Args = []string{"--engine", broken}
	s.Start()
	s.Push("http_requests", firstRecord)
	wantStuck(t, s, job, "engine")
	harness.Equal(t, "readiness", s.Call("GET", "/readyz", nil).Status, 200)
	wantError(t, s.Call("POST", harness.Transformers, object{"name": "x", "code": rayOnly}), 503, "engine is unavailable")

	s.Stop()
	s.Args = nil
	s.Start()
	s.Settled(job)
	harness.Equal(t, "the rows", s.FolderRows("a"), []string{`{"RayID":"a"}`})
}

func TestWithoutItsSQLAJobSendsNothing(t *testing.T) {
	bucket := t.TempDir()
	s := start(t, "--bucket", bucket)
	job := s.Create(harness.Jobs, jobTo(s.Folder("a"), object{"transformer_id": newTransformer(s, rayOnly).ID}))
	s.Stop()
	harness.Must(t, os.Rename(filepath.Join(bucket, "sql"), filepath.Join(bucket, "away")))
	harness.Must(t, os.RemoveAll(filepath.Join(s.DataDir, "cache")))
	s.Start()
	s.Push("http_requests", firstRecord)
	wantStuck(t, s, job, "SQL")

	harness.Must(t, os.Rename(filepath.Join(bucket, "away"), filepath.Join(bucket, "sql")))
	s.Settled(job)
	harness.Equal(t, "the rows", s.FolderRows("a"), []string{`{"RayID":"a"}`})
}

func TestAFullLogNamesItsJobAndLosesNothing(t *testing.T) {
	receiver := harness.NewReceiver(t)
	receiver.Fail(harness.Unavailable)
	s := start(t, "--max-log-size", "2MiB")
	job := s.Create(harness.Jobs, jobTo(receiver.URL, nil))

	const recordsAPush = 2000
	push := func() harness.Reply {
		var body strings.Builder
		for range recordsAPush {
			fmt.Fprintf(&body, "{\"RayID\":%q}\n", rand.Text())
		}
		return s.Call("POST", "/ingest/http_requests", body.String())
	}
	accepted, reply := 0, push()
	for ; reply.Status == 200 && accepted < 1000*recordsAPush; reply = push() {
		accepted += recordsAPush
	}
	if reply.Status != 503 || reply.Header.Get("Retry-After") == "" || !strings.Contains(reply.Body, "job 1") {
		t.Fatalf("after %d records: %+v", accepted, reply)
	}

	receiver.Fail(harness.Healthy)
	harness.Eventually(t, "room in the log", func() bool { return push().Status == 200 })
	s.Settled(job)
	harness.Equal(t, "the rows", len(receiver.Rows()), accepted+recordsAPush)
}
