package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/deliver-logs/deliver/test/harness"
)

func TestTransformerVersions(t *testing.T) {
	s := start(t)
	const renamed = "SELECT RayID AS ray FROM http_requests"
	other := newTransformer(s, "SELECT QueryName FROM dns_logs")
	redact := s.Create(harness.Transformers, object{"name": "redact", "description": "first", "code": rayOnly})
	job := s.Create(zoneJobs, jobTo(s.Folder("a"), object{"name": "edge", "transformer_id": redact.ID}))
	s.Push("http_requests?zone=z1", firstRecord)
	s.Settled(job)

	got := harness.Result[object](s, "PUT", redact.Path, object{"name": "redact", "code": renamed})
	harness.Equal(t, "the dataset", got["dataset"], "http_requests")
	harness.Equal(t, "the description", got["description"], "")
	harness.Equal(t, "the jobs", got["associated_jobs"], any([]any{object{"id": 1.0, "name": "edge", "object_tag": "z1", "object_type": "zone"}}))
	s.Push("http_requests?zone=z1", secondRecord)
	s.Settled(job)
	harness.Equal(t, "the rows", s.FolderRows("a"), []string{`{"RayID":"a"}`, `{"ray":"b"}`})

	// Written back without code, it gains no version.
	harness.Result[object](s, "PUT", redact.Path, got)
	type version struct{ ID, Version int64 }
	harness.Equal(t, "the versions", harness.Result[[]version](s, "GET", redact.Path+"/versions", nil), []version{{3, 2}, {2, 1}})
	harness.Equal(t, "one version", harness.Result[[]version](s, "GET", redact.Path+"/versions?limit=1", nil), []version{{3, 2}})
	harness.Equal(t, "the newest SQL", harness.Result[object](s, "GET", redact.Path+"/content", nil), object{"content": renamed})
	harness.Equal(t, "the first SQL", harness.Result[object](s, "GET", redact.Path+"/content?version_id=2", nil), object{"content": rayOnly})
	wantError(t, s.Call("GET", other.Path+"/content?version_id=2", nil), 404, "nothing with that id")

	harness.Result[object](s, "DELETE", other.Path, nil)
	wantError(t, s.Call("GET", other.Path, nil), 404, "nothing with that id")
	harness.Equal(t, "the number left", len(harness.Result[[]object](s, "GET", harness.Transformers, nil)), 1)
}

func TestBadTransformersAreRefusedAndChangeNothing(t *testing.T) {
	s := start(t)
	redact := newTransformer(s, rayOnly)
	s.Create(harness.Jobs, object{"destination_conf": s.Folder("a"), "transformer_id": redact.ID})
	state := func() string {
		return s.Call("GET", harness.Transformers, nil).Body + s.Call("GET", redact.Path+"/versions", nil).Body
	}
	before := state()

	for _, call := range [][2]string{{"POST", harness.Transformers}, {"PUT", redact.Path}} {
		send := func(body object) harness.Reply { return s.Call(call[0], call[1], body) }
		fault := wantError(t, send(object{"name": "x", "code": "SELECT RayID,\n  ClientIPP\nFROM http_requests"}), 400, "line 2, column 3")
		harness.Equal(t, "the position", fmt.Sprint(fault.Source), "{/code 2 3}")
		wantError(t, send(object{"name": "x", "code": "SELECT * FROM http_request"}), 400, "http_requests")
		wantError(t, send(object{"name": "x", "code": "SELECT count(*) FROM http_requests"}), 400, "line 1")
		wantError(t, send(object{"name": "x", "code": ""}), 400, "code")
		wantError(t, send(object{"name": "x", "sql": rayOnly}), 400, "sql: unexpected")
		wantError(t, send(object{"code": rayOnly}), 400, "name")
		wantError(t, send(object{"name": "x", "code": rayOnly + strings.Repeat(" ", 250_000)}), 413, "250000")
	}
	wantError(t, s.Call("POST", harness.Transformers, object{"name": "x"}), 400, "needs SQL")
	wantError(t, s.Call("PUT", redact.Path, object{"name": "x", "code": "SELECT QueryName FROM dns_logs"}), 400, "job 1 would break")
	harness.Equal(t, "the transformers", state(), before)
}

func TestSQLIsCheckedOnAnEngineOfItsOwn(t *testing.T) {
	s := start(t)
	redact := newTransformer(s, rayOnly)
	harness.Equal(t, "engines after a check", len(s.Engines()), 1)
	job := s.Create(harness.Jobs, jobTo(s.Folder("a"), object{"transformer_id": redact.ID}))
	s.Push("http_requests", firstRecord)
	s.Settled(job)
	harness.Equal(t, "engines after a delivery", s.KillEngines(), 2)

	harness.Eventually(t, "the engines to end", func() bool { return len(s.Engines()) == 0 })
	s.Push("http_requests", secondRecord)
	harness.Equal(t, "the ledger", s.Settled(job), harness.Ledger{Read: 2, Delivered: 2})
	newTransformer(s, rayOnly)
	harness.Equal(t, "restarts for checks", s.Metric(`deliver_engine_restarts_total{engine="validation"}`), 1)
	if s.Metric(`deliver_engine_restarts_total{engine="jobs"}`) == 0 {
		t.Error("the restart of the jobs' engine was not counted")
	}
}

func TestPinsAndRollback(t *testing.T) {
	s := start(t)
	redact := newTransformer(s, "SELECT RayID AS v1 FROM http_requests")
	pinned := s.Create(harness.Jobs, jobTo(s.Folder("pinned"), object{"transformer_id": redact.ID, "transformer_version_id": 1}))
	following := s.Create(harness.Jobs, jobTo(s.Folder("following"), object{"transformer_id": redact.ID}))
	push := func(record string) {
		s.Push("http_requests", record)
		s.Settled(pinned)
		s.Settled(following)
	}
	for version := 2; version <= 12; version++ {
		harness.Result[object](s, "PUT", redact.Path, object{"name": "t", "code": fmt.Sprintf("SELECT RayID AS v%d FROM http_requests", version)})
	}
	harness.Equal(t, "the versions listed", len(harness.Result[[]object](s, "GET", redact.Path+"/versions", nil)), 12)
	push(firstRecord)

	harness.Equal(t, "the version after a rollback", harness.Result[object](s, "POST", redact.Path+"/rollback", object{"version_id": 3})["version"], 13.0)
	push(secondRecord)
	harness.Equal(t, "the pinned job's rows", s.FolderRows("pinned"), []string{`{"v1":"a"}`, `{"v1":"b"}`})
	harness.Equal(t, "the other job's rows", s.FolderRows("following"), []string{`{"v12":"a"}`, `{"v3":"b"}`})

	wantError(t, s.Call("POST", redact.Path+"/rollback", object{"version_id": 13}), 409, "already the newest")
	if reply := s.Call("PUT", redact.Path, object{"name": "t", "code": rayOnly}); !strings.Contains(reply.Body, "job 1 is pinned") {
		t.Errorf("no word of the pin: %s", reply.Body)
	}
	other := newTransformer(s, rayOnly)
	wantError(t, s.Call("POST", other.Path+"/rollback", object{"version_id": 3}), 404, "nothing with that id")
	harness.Equal(t, "the pin after a change of transformer", harness.Result[object](s, "PUT", pinned.Path, object{"transformer_id": other.ID})["transformer_version_id"], nil)
}

// Each of the two changes is valid alone, and they are not valid together.
func TestOfTwoRacingChangesThatConflictOnlyOneIsMade(t *testing.T) {
	s := start(t)
	for range 10 {
		wide := newTransformer(s, "SELECT RayID, ClientASN FROM http_requests")
		job := s.Create(harness.Jobs, object{"destination_conf": s.Folder("a"), "transformer_id": wide.ID})
		statuses := make(chan int)
		for path, body := range map[string]string{
			job.Path:  `{"output_options":{"field_names":["ClientASN"]}}`,
			wide.Path: `{"name":"narrow","code":"` + rayOnly + `"}`,
		} {
			go func() {
				reply, _ := s.Send(t.Context(), harness.AdminToken, "PUT", path, strings.NewReader(body))
				statuses <- reply.Status
			}()
		}
		first, second := <-statuses, <-statuses
		harness.Equal(t, "the statuses", [2]int{min(first, second), max(first, second)}, [2]int{200, 400})
	}
}
