package e2e

import (
	"encoding/json"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/deliver-logs/deliver/test/harness"
)

func TestTheJobOnTheOptionsPage(t *testing.T) {
	s := start(t)
	page, err := os.ReadFile("../../docs/job-options.md")
	if err != nil {
		t.Fatal(err)
	}
	var example object
	if err := json.Unmarshal(regexp.MustCompile("(?s)```json\n(.*?)```").FindSubmatch(page)[1], &example); err != nil {
		t.Fatal(err)
	}
	delete(example, "destination_conf")
	job := s.Create(harness.Jobs, jobTo(s.Folder("out"), example))
	s.Push("http_requests", firstRecord, `{"RayID":"=c","EdgeResponseStatus":503,"EdgeStartTimestamp":1767323045}`)
	harness.Equal(t, "ledger", s.Settled(job), harness.Ledger{Read: 2, Delivered: 1, Filtered: 1})
	harness.Equal(t, "lines", s.FolderRows("out"), []string{`"'=c","2026-01-02T03:04:05Z",503`, "ray,time,status"})
}

func TestOptionsAreCheckedAgainstTheSQLAndTheDestination(t *testing.T) {
	s := start(t)
	transformer := newTransformer(s, rayOnly)
	with := func(destination string, options object) object {
		return object{"destination_conf": destination, "transformer_id": transformer.ID, "output_options": options}
	}

	reply := s.Call(http.MethodPost, harness.Jobs, with(s.Folder("out"), object{"field_names": []string{"ClientIP"}}))
	harness.Equal(t, "pointer", wantError(t, reply, http.StatusBadRequest, `no field "ClientIP"`).Source.Pointer, "/output_options/field_names")

	// The job is never enabled, so nothing is sent.
	const loki = "loki://127.0.0.1:3100?tls=false"
	wantError(t, s.Call(http.MethodPost, harness.Jobs, with(loki, object{"batch_prefix": "["})), http.StatusBadRequest, "batch_prefix")
	reply = s.Call(http.MethodPost, harness.Jobs, with(loki, object{"field_names": []string{"RayID"}, "CVE-2021-44228": "true"}))
	if reply.Status != http.StatusOK || !strings.Contains(reply.Body, "the output has no time field") || !strings.Contains(reply.Body, `"CVE-2021-44228":true`) {
		t.Errorf("saving a job without a time: %d %s", reply.Status, reply.Body)
	}
	const sumo = "sumo://127.0.0.1:1/receiver?tls=false"
	if reply = s.Call(http.MethodPost, harness.Jobs, with(sumo, nil)); !strings.Contains(reply.Body, "no time field") {
		t.Errorf("saving a job without a time for a service that looks for one: %d %s", reply.Status, reply.Body)
	}
	if reply = s.Call(http.MethodPost, harness.Jobs, object{"destination_conf": sumo}); reply.Status != http.StatusOK || strings.Contains(reply.Body, "no time field") {
		t.Errorf("saving a job with a time: %d %s", reply.Status, reply.Body)
	}

	reply = s.Call(http.MethodPut, transformer.Path, object{"name": "test", "code": "SELECT ClientIP FROM http_requests"})
	if reply.Status/100 != 4 || !strings.Contains(reply.Body, "field_names") {
		t.Errorf("SQL that breaks a job's field_names: %d %s", reply.Status, reply.Body)
	}
}

func TestAnOmissionDoesNotSendEveryField(t *testing.T) {
	s := start(t)
	listed, older := object{"output_options": object{"field_names": []string{"RayID"}}}, object{"logpull_options": "fields=RayID"}
	for _, c := range []struct {
		job, change object
		status      int
	}{
		{listed, object{"output_options": object{"timestamp_format": "unix"}}, http.StatusBadRequest},
		{older, object{"output_options": object{"timestamp_format": "unix"}}, http.StatusBadRequest},
		{older, object{"logpull_options": "timestamps=unix"}, http.StatusBadRequest},
		{listed, object{"output_options": object{"field_names": nil}}, http.StatusOK},
		{listed, object{"output_options": nil}, http.StatusOK},
		{listed, object{"output_options": object{}, "transformer_id": newTransformer(s, rayOnly).ID}, http.StatusOK},
		{older, object{"logpull_options": nil}, http.StatusOK},
		{older, listed, http.StatusOK},
	} {
		job := s.Create(harness.Jobs, jobTo(s.Folder("out"), c.job))
		if reply := s.Call(http.MethodPut, job.Path, c.change); reply.Status != c.status {
			t.Errorf("%v after %v: %d %s", c.change, c.job, reply.Status, reply.Body)
		}
	}
}

func TestNullLogpullOptionsAreValid(t *testing.T) {
	verdict := harness.Result[object](start(t), http.MethodPost, "/client/v4/zones/z1/logpush/validate/origin", object{"logpull_options": nil})
	harness.Equal(t, "verdict", verdict, object{"valid": true, "message": ""})
}

func TestAcceptWithoutProtectGetsANote(t *testing.T) {
	s := start(t)
	reply := s.Call(http.MethodPost, harness.Jobs, jobTo(s.Folder("out"), object{"accept": []string{"ClientIP"}}))
	if reply.Status != http.StatusOK || !strings.Contains(reply.Body, "accept: has no effect") {
		t.Errorf("%d %s", reply.Status, reply.Body)
	}
}
