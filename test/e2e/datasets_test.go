package e2e

import (
	"testing"

	"github.com/deliver-logs/deliver/test/harness"
)

const datasets = harness.Account + "/logpush/datasets"

func putDataset(s *harness.Server, name, spec string) {
	harness.Result[object](s, "PUT", datasets+"/"+name, object{"spec": spec})
}

func TestAStoredDatasetReachesIntakeAndJobsAtOnceAndSurvivesARestart(t *testing.T) {
	s := start(t)
	harness.Equal(t, "a push before", s.Call("POST", "/ingest/child", `{"a":1}`).Status, 404)
	putDataset(s, "parent", "name: parent\nfields: {a: int}")
	putDataset(s, "child", `{"name": "child", "extends": "parent", "fields": {"b": "int"}}`)
	job := s.Create(harness.Jobs, jobTo(s.Folder("a"), object{"dataset": "child", "transformer_id": newTransformer(s, "SELECT a FROM child").ID}))
	s.Push("child", `{"a":1}`)
	s.Settled(job)

	// The running job takes up a change to what its dataset extends.
	putDataset(s, "parent", "name: parent\nfields: {a: string}")
	s.Push("child", `{"a":2}`)
	s.Settled(job)
	s.Stop()
	s.Start()
	s.Push("child", `{"a":3}`)
	s.Settled(job)
	harness.Equal(t, "the rows", s.FolderRows("a"), []string{`{"a":"2"}`, `{"a":"3"}`, `{"a":1}`})
	harness.Equal(t, "the fields", harness.Result[object](s, "GET", datasets+"/CHILD/fields", nil), object{"a": "string", "b": "int"})
}

func TestADatasetChangeThatBreaksSomethingIsRefused(t *testing.T) {
	s := start(t)
	const spec = "name: app\nfields: {a: int, b: int, c: int}"
	putDataset(s, "app", spec)
	putDataset(s, "child", "name: child\nextends: app")
	job := s.Create(harness.Jobs, object{
		"name": "j", "dataset": "app", "destination_conf": s.Folder("a"), "transformer_id": newTransformer(s, "SELECT * EXCEPT (a) FROM app").ID,
		"filter": `{"where":{"key":"b","operator":"gt","value":1}}`,
	})
	for changed, mention := range map[string]string{
		"name: app\nfields: {b: int, c: int}": "job 1 (j) would break: line 1",
		"name: app\nfields: {a: int, c: int}": "job 1 (j) would break: filter",
		"name: app\nfields: {a: integer}":     "line 2: ",
		"name: other\nfields: {a: int}":       "the path has app",
		"name: app\nextends: child":           "extends itself",
	} {
		wantError(t, s.Call("PUT", datasets+"/app", object{"spec": changed}), 400, mention)
	}
	wantError(t, s.Call("PUT", datasets+"/APP", object{"spec": "name: APP\nfields: {a: int}"}), 400, "spell its name app")
	wantError(t, s.Call("DELETE", datasets+"/app", nil), 400, "dataset child would break")
	harness.Result[object](s, "DELETE", datasets+"/child", nil)
	wantError(t, s.Call("DELETE", datasets+"/app", nil), 400, "job 1 (j) would break")
	wantError(t, s.Call("DELETE", datasets+"/http_requests", nil), 409, "built in")
	harness.Equal(t, "the specification", harness.Result[object](s, "GET", datasets+"/app", nil)["spec"], spec)

	harness.Result[object](s, "DELETE", job.Path, nil)
	harness.Result[object](s, "DELETE", datasets+"/app", nil)
	harness.Equal(t, "a push after", s.Call("POST", "/ingest/app", `{"a":1}`).Status, 404)
}

func TestAStoredDatasetLiesOverABuiltInOne(t *testing.T) {
	s := start(t)
	sql := object{"sql": "SELECT Extra FROM dns_logs"}
	putDataset(s, "dns_logs", "name: dns_logs\nextends: dns_logs\nfields: {Extra: int}")
	harness.Equal(t, "the query", harness.Result[object](s, "POST", harness.Transformers+"/validate", sql), object{"dataset": "dns_logs", "outputs": []any{"Extra"}})
	harness.Result[object](s, "DELETE", datasets+"/dns_logs", nil)
	wantError(t, s.Call("POST", harness.Transformers+"/validate", sql), 400, "line 1, column 8")
}
