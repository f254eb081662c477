package e2e

import (
	"strings"
	"testing"

	"github.com/deliver-logs/deliver/test/harness"
)

// The pages themselves are tested in a browser, by web/test.

func TestThePagesAreInTheProgram(t *testing.T) {
	t.Parallel()
	s := harness.Start(t)
	for _, path := range []string{"/", "/studio/main.js", "/studio/main.css", "/studio/icon.svg"} {
		if reply := s.CallAs("", "GET", path, nil); reply.Status != 200 || reply.Header.Get("Content-Security-Policy") == "" {
			t.Errorf("%s: %d %v", path, reply.Status, reply.Header)
		}
	}
}

func TestATokenCanAskForItsRole(t *testing.T) {
	t.Parallel()
	s := harness.Start(t)
	const self = harness.Tokens + "/self"
	reply := s.CallAs(s.Token(object{"name": "viewer", "role": "read"}), "GET", self, nil)
	if !strings.Contains(reply.Body, `"result":{"name":"viewer","role":"read"}`) {
		t.Errorf("%d %s", reply.Status, reply.Body)
	}
	wantError(t, s.CallAs(s.Token(object{"name": "sender", "role": "ingest"}), "GET", self, nil), 403, "role read")
}

func TestDiagnoseAnswersForBadSQL(t *testing.T) {
	t.Parallel()
	s := harness.Start(t)
	type diagnosis struct {
		Faults []harness.Notice
		Report *struct{ Dataset string }
	}
	const diagnose = harness.Transformers + "/diagnose"
	bad := harness.Result[diagnosis](s, "POST", diagnose, object{"sql": "SELECT\n  RayIDD FROM http_requests"})
	if len(bad.Faults) != 1 || bad.Faults[0].Source.Line != 2 || bad.Faults[0].Source.Column != 3 || bad.Report != nil {
		t.Errorf("bad SQL: %+v", bad)
	}
	good := harness.Result[diagnosis](s, "POST", diagnose, object{"sql": "SELECT RayID FROM http_requests"})
	if len(good.Faults) != 0 || good.Report == nil || good.Report.Dataset != "http_requests" {
		t.Errorf("good SQL: %+v", good)
	}
	wantError(t, s.Call("POST", diagnose, object{"sql": "SELECT RayID FROM http_requests", "protect": []string{"ips"}}), 400, "protect")
}
