package e2e

import (
	"slices"
	"strings"
	"testing"

	"github.com/deliver-logs/deliver/test/harness"
)

const audit = harness.Account + "/audit"

// auditTrail is who did what, oldest first.
func auditTrail(s *harness.Server) (lines []string) {
	for _, e := range slices.Backward(harness.Result[[]object](s, "GET", audit, nil)) {
		lines = append(lines, strings.Join([]string{e["token_name"].(string), e["operation"].(string), e["action"].(string), e["object"].(string)}, " "))
	}
	return lines
}

func TestTheAuditTrailHasChangesAndReadsButNoSecret(t *testing.T) {
	receiver := harness.NewReceiver(t)
	s := start(t)
	operator := s.Token(object{"name": "operator", "role": "admin"})
	reader := s.Token(object{"name": "reader", "role": "read"})
	redact := newTransformer(s, "SELECT 'private salt' AS salt FROM http_requests")
	job := s.Create(zoneJobs, jobTo(receiver.URL+"?header_A=private1", object{"transformer_id": redact.ID}))
	s.CallAs(operator, "PUT", job.Path, object{"destination_conf": receiver.URL + "?header_A=private2", "max_upload_records": 7})
	s.CallAs(operator, "PUT", job.Path, object{"max_upload_records": 7})
	s.CallAs(operator, "PUT", job.Path, object{"transformer_id": 99})
	s.Push("http_requests?zone=z1", firstRecord, "private record")
	s.Settled(job)
	s.CallAs(reader, "GET", job.Path+"/held", nil)
	s.CallAs(operator, "GET", job.Path+"/held?content=false", nil)
	s.CallAs(operator, "GET", job.Path+"/held", nil)
	s.CallAs(operator, "GET", job.Path+"/held/1/content", nil)
	s.CallAs(operator, "DELETE", job.Path+"/held", nil)
	s.Call("DELETE", harness.Tokens+"/1", nil)
	s.Call("DELETE", job.Path, nil)
	s.Stop()
	s.Start()

	harness.Equal(t, "the trail", auditTrail(s), []string{
		"admin create-token create token 1",
		"admin create-token create token 2",
		"admin create-transformer create transformer 1",
		"admin create-job create job 1",
		"operator update-job update job 1",
		"operator list-held read job 1",
		"operator download-held read job 1",
		"operator delete-held run job 1",
		"admin revoke-token delete token 1",
		"admin delete-job delete job 1",
	})
	harness.Equal(t, "the update", harness.Result[[]object](s, "GET", audit+"?object=job+1&before=6&limit=1", nil)[0]["differences"], any([]any{
		object{"key": "max_upload_records", "after": 7.0}, object{"key": "destination_conf", "after": "(a new secret)"},
	}))
	if text := s.Call("GET", audit, nil).Body; strings.Contains(text, "private") || strings.Contains(text, operator) {
		t.Errorf("the trail has a secret: %s", text)
	}
}

func TestTheAuditTrailAndReceiptsExpire(t *testing.T) {
	s := start(t)
	job := s.Create(harness.Jobs, jobTo(s.Folder("a"), nil))
	s.Push("http_requests", firstRecord)
	s.Settled(job)
	lengths := func() [2]int {
		return [2]int{len(auditTrail(s)), len(harness.Result[[]object](s, "GET", job.Path+"/receipts", nil))}
	}
	for _, step := range []struct {
		flag string
		left [2]int
	}{{"--audit-retention", [2]int{0, 1}}, {"--history-retention", [2]int{0, 0}}} {
		s.Stop()
		s.Args = []string{step.flag, "1ns"}
		s.Start()
		harness.Eventually(t, step.flag, func() bool { return lengths() == step.left })
	}
	s.Token(object{"name": "later", "role": "read"})
	harness.Equal(t, "the next entry's id", harness.Result[[]struct{ ID int }](s, "GET", audit, nil)[0].ID, 2)
}
