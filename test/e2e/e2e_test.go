// Package e2e tests the built program through its HTTP interface.
package e2e

import (
	"encoding/json"
	"maps"
	"strings"
	"testing"

	"github.com/deliver-logs/deliver/test/harness"
)

type object = harness.Object

const (
	zoneJobs = "/client/v4/zones/z1/logpush/jobs"

	firstRecord  = `{"RayID":"a","ClientIP":"192.0.2.1","EdgeStartTimestamp":"2026-01-02T03:04:05.5Z"}`
	secondRecord = `{"RayID":"b","ClientIP":"192.0.2.2"}`
	rayOnly      = "SELECT RayID FROM http_requests"
)

// start runs a server for one of the parallel tests.
func start(t *testing.T, args ...string) *harness.Server {
	t.Helper()
	t.Parallel()
	return harness.Start(t, args...)
}

// jobTo is an enabled job that delivers promptly, with any more keys.
func jobTo(destination string, more object) object {
	job := object{"destination_conf": destination, "enabled": true, "max_upload_interval_seconds": 1}
	maps.Copy(job, more)
	return job
}

func newTransformer(s *harness.Server, sql string) harness.Resource {
	return s.Create(harness.Transformers, object{"name": "test", "code": sql})
}

// wantError checks that a reply is a failure in the envelope, and returns its first error.
func wantError(t *testing.T, reply harness.Reply, status int, mention string) harness.Notice {
	t.Helper()
	var envelope harness.Envelope
	if err := json.Unmarshal([]byte(reply.Body), &envelope); err != nil || len(envelope.Errors) == 0 {
		t.Fatalf("not an error in the envelope: %d %s", reply.Status, reply.Body)
	}
	first := envelope.Errors[0]
	if envelope.Success || envelope.Messages == nil || string(envelope.Result) != "null" || first.Code < 1000 ||
		reply.Header.Get("Content-Type") != "application/json" {
		t.Errorf("a malformed envelope: %s", reply.Body)
	}
	if reply.Status != status || !strings.Contains(first.Message, mention) {
		t.Errorf("got %d %q, want %d and a mention of %q", reply.Status, first.Message, status, mention)
	}
	return first
}
