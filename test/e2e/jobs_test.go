package e2e

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/deliver-logs/deliver/test/harness"
)

func TestJobLifecycle(t *testing.T) {
	s := start(t)
	harness.Equal(t, "an empty list", s.Call("GET", harness.Jobs, nil).Body, `{"success":true,"errors":[],"messages":[],"result":[]}`+"\n")

	job := s.Create(harness.Jobs, object{"destination_conf": s.Folder("a"), "max_upload_records": 5})
	want := object{
		"id": 1.0, "name": nil, "dataset": "http_requests", "zone": nil, "kind": "", "enabled": false, "state": "disabled",
		"destination_conf": s.Folder("a"), "destination_name": s.Folder("a"), "transformer_id": nil, "output_options": nil,
		"max_upload_bytes": 0.0, "max_upload_records": 5.0, "max_upload_interval_seconds": 0.0,
		"transformer_version_id": nil, "filter": nil, "logpull_options": nil, "frequency": "high", "filter_attack_traffic": false,
		"protect": nil, "accept": nil,
		"on_record_error": "hold", "max_backlog": 0.0, "last_complete": nil, "last_error": nil, "error_message": nil,
	}
	harness.Equal(t, "the defaults", harness.Result[object](s, "GET", job.Path, nil), want)

	want["name"], want["max_backlog"] = "renamed", 60.0
	harness.Equal(t, "a change of two keys", harness.Result[object](s, "PUT", job.Path, object{"name": "renamed", "max_backlog": 60}), want)
	s.Stop()
	s.Start()
	harness.Equal(t, "the list after a restart", harness.Result[[]object](s, "GET", harness.Jobs, nil), []object{want})

	harness.Equal(t, "the deletion", harness.Result[object](s, "DELETE", job.Path, nil), object{"id": 1.0})
	for _, method := range []string{"GET", "PUT", "DELETE"} {
		wantError(t, s.Call(method, job.Path, "{}"), 404, "nothing with that id")
	}
	harness.Equal(t, "the next id", s.Create(harness.Jobs, object{"destination_conf": s.Folder("a")}).ID, 2)
}

func TestBadJobsAreRefusedAndChangeNothing(t *testing.T) {
	s := start(t)
	dns := newTransformer(s, "SELECT QueryName FROM dns_logs")
	redact := newTransformer(s, rayOnly)
	job := s.Create(harness.Jobs, object{"destination_conf": s.Folder("a"), "transformer_id": redact.ID})
	before := s.Call("GET", harness.Jobs, nil).Body

	for keys, mention := range map[string]string{
		`"transformer":1`:                                       "transformer: unexpected",
		`"Transformer_ID":null`:                                 "Transformer_ID: unexpected",
		`"output_options":{"fieldnames":["RayID"]}`:             "output_options.fieldnames: unexpected",
		`"output_options":{"Field_Names":["RayID"]}`:            "output_options.Field_Names: unexpected",
		`"transformer_id":0`:                                    "transformer_id",
		`"transformer_id":""`:                                   "transformer_id",
		`"transformer_id":false`:                                "transformer_id",
		`"transformer_id":1.5`:                                  "transformer_id",
		`"transformer_id":99`:                                   "no such transformer",
		fmt.Sprintf(`"transformer_id":%d`, dns.ID):              "reads dns_logs",
		`"enabled":"yes"`:                                       "enabled",
		`"enabled":null`:                                        "enabled",
		`"dataset":"http_request"`:                              "dataset",
		`"zone":"z1"`:                                           "zone",
		`"on_record_error":"drop"`:                              "on_record_error",
		`"max_backlog":-1`:                                      "max_backlog",
		`"max_upload_bytes":10`:                                 "max_upload_bytes",
		`"max_upload_interval_seconds":301`:                     "max_upload_interval_seconds",
		`"destination_conf":null`:                               "needs a destination",
		`"destination_conf":"ftp://localhost/a"`:                "ftp",
		`"destination_conf":"` + s.Folder("../elsewhere") + `"`: "file root",
		`"filter":"{\"where\":{}}"`:                             "filter: ",
		`"filter":{"where":{}}`:                                 "filter: expected string",
		`"logpull_options":"field=RayID"`:                       "logpull_options: unknown key",
		`"kind":"edge"`:                                         "kind: this option is not supported",
		`"frequency":"low"`:                                     "frequency: this option is not supported",
		`"filter_attack_traffic":true`:                          "filter_attack_traffic: this option is not supported",
		`"output_options":{"merge_subrequests":true}`:           "merge_subrequests: not supported",
		`"output_options":{"sample_rate":"half"}`:               "sample_rate",
		`"output_options":{"CVE-2021-44228":"yes"}`:             "CVE-2021-44228",
		`"transformer_version_id":1`:                            "not a version of the job's transformer",
		`"output_options":{"timestamp_format":"iso"}`:           "timestamp_format",
		`"output_options":{"field_names":[]}`:                   "field_names",
		`"output_options":{"field_names":["RayIP"]}`:            "RayID",
		`"output_options":{"field_names":["RayID","rayid"]}`:    "twice",
		`"output_options":{"field_names":["ClientIP"]}`:         "no field \"ClientIP\"",
		`"state":"disabled"`:                                    "read-only",
	} {
		t.Run(keys, func(t *testing.T) {
			wantError(t, s.Call("PUT", job.Path, "{"+keys+"}"), 400, mention)
			whole := object{"destination_conf": s.Folder("b"), "transformer_id": redact.ID}
			harness.Must(t, json.Unmarshal([]byte("{"+keys+"}"), &whole))
			wantError(t, s.Call("POST", harness.Jobs, whole), 400, mention)
		})
	}
	wantError(t, s.Call("PUT", job.Path, object{"dataset": "dns_logs"}), 400, "cannot change")
	wantError(t, s.Call("POST", harness.Jobs, "{}"), 400, "needs a destination")
	wantError(t, s.Call("POST", harness.Jobs, nil), 400, "body")
	for _, malformed := range []string{"[]", "null", `{"name":}`, `{} {}`, " "} {
		wantError(t, s.Call("PUT", job.Path, malformed), 400, "body")
	}
	wantError(t, s.Call("PUT", job.Path, `{"transformer_id":2,"transformer_id":null}`), 400, `duplicate object member name "transformer_id"`)
	wantError(t, s.Call("PUT", job.Path, object{"name": strings.Repeat("x", 2<<20)}), 413, "too large")
	harness.Equal(t, "the jobs", s.Call("GET", harness.Jobs, nil).Body, before)
}

func TestLogpushDefaultsAreAccepted(t *testing.T) {
	s := start(t)
	job := s.Create(harness.Jobs, jobTo(s.Folder("a"), object{
		"filter": "", "logpull_options": nil, "frequency": "high", "kind": "", "ownership_challenge": "", "max_upload_bytes": 0,
		"output_options": object{"output_type": "ndjson", "sample_rate": 1, "record_suffix": "}\n", "field_names": []string{"RayID"}},
	}))
	s.Push("http_requests", firstRecord)
	s.Settled(job)
	harness.Equal(t, "the rows", s.FolderRows("a"), []string{`{"RayID":"a"}`})
}

func TestOutputOfEachKindOfJob(t *testing.T) {
	s := start(t)
	timed := newTransformer(s, "SELECT EdgeStartTimestamp AS at FROM http_requests")
	cases := map[string]struct {
		keys object
		row  string
	}{
		"archive": {nil, firstRecord},
		"fields": {
			object{"output_options": object{"field_names": []string{"edgestarttimestamp", "RayID"}}},
			`{"EdgeStartTimestamp":1767323045500000000,"RayID":"a"}`,
		},
		"format": {
			object{"output_options": object{"field_names": []string{"EdgeStartTimestamp"}, "timestamp_format": "unix"}},
			`{"EdgeStartTimestamp":1767323045}`,
		},
		"transformer": {
			object{"transformer_id": timed.ID, "output_options": object{"timestamp_format": "rfc3339"}},
			`{"at":"2026-01-02T03:04:05Z"}`,
		},
	}
	jobs := map[string]harness.Resource{}
	for name, c := range cases {
		jobs[name] = s.Create(harness.Jobs, jobTo(s.Folder(name), c.keys))
	}
	s.Push("http_requests", firstRecord)
	for name, c := range cases {
		s.Settled(jobs[name])
		harness.Equal(t, name, s.FolderRows(name), []string{c.row})
	}
}

func TestOnlyNullDetachesATransformer(t *testing.T) {
	s := start(t)
	redact := newTransformer(s, rayOnly)
	job := s.Create(harness.Jobs, jobTo(s.Folder("a"), object{"transformer_id": redact.ID}))
	harness.Result[object](s, "PUT", job.Path, object{"name": "still redacted", "output_options": nil})
	s.Push("http_requests", firstRecord)
	s.Settled(job)
	wantError(t, s.Call("DELETE", redact.Path, nil), 409, "detach it from job 1")

	harness.Result[object](s, "PUT", job.Path, object{"transformer_id": nil})
	s.Push("http_requests", secondRecord)
	s.Settled(job)
	harness.Equal(t, "the rows", s.FolderRows("a"), []string{`{"RayID":"a"}`, secondRecord})
	harness.Result[object](s, "DELETE", redact.Path, nil)
}

func TestAJobStartsWhenFirstEnabledAndThenHasNoGap(t *testing.T) {
	s := start(t)
	job := s.Create(harness.Jobs, jobTo(s.Folder("a"), object{"enabled": false}))
	for i, enabled := range []bool{true, false, true} {
		s.Push("http_requests", fmt.Sprintf(`{"RayID":"%d"}`, i))
		harness.Result[object](s, "PUT", job.Path, object{"enabled": enabled})
	}
	s.Settled(job)
	harness.Equal(t, "the rows", s.FolderRows("a"), []string{`{"RayID":"1"}`, `{"RayID":"2"}`})
}

func TestZoneScope(t *testing.T) {
	s := start(t)
	account := s.Create(harness.Jobs, jobTo(s.Folder("account"), nil))
	zone := s.Create(zoneJobs, jobTo(s.Folder("zone"), nil))
	s.Push("http_requests?zone=z1", firstRecord)
	s.Push("http_requests?zone=z2", secondRecord)
	s.Settled(account)
	s.Settled(zone)
	harness.Equal(t, "the account's rows", s.FolderRows("account"), []string{firstRecord, secondRecord})
	harness.Equal(t, "the zone's rows", s.FolderRows("zone"), []string{firstRecord})

	type id struct{ ID int64 }
	for path, want := range map[string][]id{
		harness.Jobs:                             {{account.ID}},
		"/client/v4/accounts/other/logpush/jobs": {{account.ID}},
		harness.Jobs + "?include_zones=true":     {{account.ID}, {zone.ID}},
		zoneJobs:                                 {{zone.ID}},
		"/client/v4/zones/z2/logpush/jobs":       {},
	} {
		harness.Equal(t, path, harness.Result[[]id](s, "GET", path, nil), want)
	}
	elsewhere := strings.Replace(zone.Path, "z1", "z2", 1)
	for _, method := range []string{"GET", "PUT", "DELETE"} {
		wantError(t, s.Call(method, elsewhere, "{}"), 404, "nothing with that id")
	}
	wantError(t, s.Call("POST", elsewhere+"/skip", nil), 404, "nothing with that id")
	harness.Result[object](s, "PUT", zone.Path, harness.Result[object](s, "GET", zone.Path, nil))
}

func TestSecretsAreMaskedAndSurviveWritingBack(t *testing.T) {
	const secret = "hunter2-of-the-collector"
	receiver := harness.NewReceiver(t)
	s := start(t)
	destination := receiver.URL + "/logs?header_Authorization=" + secret
	shown := s.Call("POST", harness.Jobs, jobTo(destination, nil)).Body
	job := harness.Resource{ID: 1, Path: harness.Jobs + "/1"}

	read := harness.Result[object](s, "GET", job.Path, nil)
	harness.Equal(t, "destination_conf", read["destination_conf"], any(receiver.URL+"/logs?header_Authorization=REDACTED"))
	harness.Equal(t, "the job written back", harness.Result[object](s, "PUT", job.Path, read), read)
	s.Push("http_requests", firstRecord)
	s.Settled(job)
	harness.Equal(t, "the header", receiver.Header().Get("Authorization"), secret)

	// A masked secret cannot follow the job to another address.
	wantError(t, s.Call("PUT", job.Path, object{"destination_conf": receiver.URL + "/other?header_Authorization=REDACTED"}), 400, "REDACTED")
	for _, body := range []any{
		object{"destination_conf": destination + "&header_Bad%20Name=1"},
		object{"destination_conf": destination + strings.Repeat("x", 5000)},
		object{"destination_conf": destination, "typo": 1},
		`{"destination_conf":"` + destination + `"`,
	} {
		reply := s.Call("PUT", job.Path, body)
		wantError(t, reply, 400, "")
		shown += reply.Body
	}
	shown += s.Call("GET", harness.Jobs, nil).Body + s.Call("GET", job.Path+"/receipts", nil).Body + s.Metrics() + s.Log()
	if strings.Contains(shown, secret) || strings.Contains(shown, harness.AdminToken) {
		t.Errorf("a secret was shown:\n%s", shown)
	}
}

func TestAWordInAnHTTPPathIsASecret(t *testing.T) {
	receiver := harness.NewReceiver(t)
	s := start(t)
	reader := s.Token(object{"name": "reader", "role": "read"})
	job := s.Create(harness.Jobs, jobTo(receiver.URL+"/v1/sesame", nil))
	s.Push("http_requests", firstRecord)
	harness.Equal(t, "delivered", s.Settled(job).Delivered, 1)
	shown := s.Metrics() + s.Log() + s.Call("GET", audit, nil).Body
	for _, path := range []string{job.Path, job.Path + "/receipts", harness.Account + "/logpush/overview"} {
		reply := s.CallAs(reader, "GET", path, nil).Body
		harness.Equal(t, "the masked path in "+path, strings.Contains(reply, "/v1/REDACTED"), true)
		shown += reply
	}
	if strings.Contains(shown, "sesame") {
		t.Errorf("the secret was shown:\n%s", shown)
	}

	exists := func(token, guess string) bool {
		reply := s.CallAs(token, "POST", harness.Account+"/logpush/validate/destination/exists", object{"destination_conf": receiver.URL + "/v1/" + guess})
		return strings.Contains(reply.Body, `"exists":true`)
	}
	harness.Equal(t, "a reader's right and wrong guess", []bool{exists(reader, "sesame"), exists(reader, "barley")}, []bool{true, true})
	harness.Equal(t, "an admin's", []bool{exists(harness.AdminToken, "sesame"), exists(harness.AdminToken, "barley")}, []bool{true, false})
}

func TestUnknownPathsAndMethodsGetTheEnvelope(t *testing.T) {
	s := start(t)
	wantError(t, s.Call("GET", harness.Account+"/nothing", nil), 404, "nothing at this path")
	wantError(t, s.Call("GET", "/client/v4/zones/z1/logpush/transformers", nil), 404, "nothing at this path")
	reply := s.Call("PATCH", harness.Jobs, nil)
	wantError(t, reply, 405, "POST")
	harness.Equal(t, "Allow", reply.Header.Get("Allow"), "GET, HEAD, POST")
	wantError(t, s.Call("GET", harness.Jobs+"/abc", nil), 400, "path.id")
	wantError(t, s.Call("GET", "/client/v4/zones/"+strings.Repeat("z", 33)+"/logpush/jobs", nil), 400, "32")
}
