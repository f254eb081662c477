package e2e

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/deliver-logs/deliver/test/harness"
)

const (
	appSpec   = "{name: app, fields: {id: int, ip: string, peer: string}, tags: {ip: [ip]}}"
	appRaw    = "SELECT id, ip, peer FROM app"
	appMasked = "SELECT id, mask_ip(ip) AS ip, peer FROM app"
	appRecord = `{"id":1,"ip":"192.0.2.77","peer":"a"}`
)

func TestNoChangeBreaksAJobsProtection(t *testing.T) {
	s := start(t)
	const app = harness.Account + "/logpush/datasets/app"
	harness.Result[object](s, http.MethodPut, app, object{"spec": appSpec})
	raw, transformer := newTransformer(s, appRaw), newTransformer(s, appRaw)
	rawVersion := harness.Result[[]struct{ ID int64 }](s, http.MethodGet, transformer.Path+"/versions", nil)[0].ID

	settings := jobTo(s.Folder("out"), object{"dataset": "app", "transformer_id": transformer.ID, "protect": []string{"ip"}})
	refusal := wantError(t, s.Call(http.MethodPost, harness.Jobs, settings), http.StatusBadRequest, "ip sends ip (ip) raw")
	harness.Equal(t, "the key at fault", refusal.Source.Pointer, "/protect")
	harness.Result[object](s, http.MethodPut, transformer.Path, object{"name": "test", "code": appMasked})
	job := s.Create(harness.Jobs, settings)

	const put, post = http.MethodPut, http.MethodPost
	retagged := strings.Replace(appSpec, "[ip]", "[ip, peer]", 1)
	for name, change := range map[string]struct {
		method, path string
		body         object
		mention      string
	}{
		"new SQL":           {put, transformer.Path, object{"name": "test", "code": "SELECT md5(ip) AS h FROM app"}, "h depends on ip"},
		"rollback":          {post, transformer.Path + "/rollback", object{"version_id": rawVersion}, "raw"},
		"pinning":           {put, job.Path, object{"transformer_version_id": rawVersion}, "raw"},
		"other transformer": {put, job.Path, object{"transformer_id": raw.ID}, "raw"},
		"detaching":         {put, job.Path, object{"transformer_id": nil}, "raw"},
		"field_names":       {put, job.Path, object{"transformer_id": nil, "output_options": object{"field_names": []string{"id", "IP"}}}, "raw"},
		"logpull_options":   {put, job.Path, object{"transformer_id": nil, "logpull_options": "fields=ip"}, "raw"},
		"template":          {put, job.Path, object{"transformer_id": nil, "output_options": object{"record_template": "{{.ip}}"}}, "raw"},
		"filter":            {put, job.Path, object{"filter": `{"where":{"key":"ip","operator":"eq","value":"192.0.2.77"}}`}, "WHERE tests ip"},
		"unknown tag":       {put, job.Path, object{"protect": []string{"ips"}}, `did you mean "ip"`},
		"a new tag":         {put, app, object{"spec": retagged}, "peer sends peer"},
		"no tags":           {put, app, object{"spec": "{name: app, fields: {id: int, ip: string, peer: string}}"}, "no field of app has the tag ip"},
		"apply":             {post, harness.Account + "/apply", object{"datasets": []object{{"spec": retagged}}}, "peer sends peer"},
	} {
		t.Run(name, func(t *testing.T) {
			wantError(t, s.Call(change.method, change.path, change.body), http.StatusBadRequest, change.mention)
		})
	}
	s.Push("app", appRecord)
	s.Settled(job)
	harness.Equal(t, "rows after the refusals", s.FolderRows("out"), []string{`{"id":1,"ip":"192.0.2.0","peer":"a"}`})

	// What keeps the protection is allowed: an accepted output, and then no transformer but a safe list of fields.
	harness.Result[object](s, put, job.Path, object{"accept": []string{"h"}})
	harness.Result[object](s, put, transformer.Path, object{"name": "test", "code": "SELECT id, md5(ip) AS h FROM app"})
	wantError(t, s.Call(put, job.Path, object{"accept": nil}), http.StatusBadRequest, "h depends on ip")
	harness.Result[object](s, put, job.Path, object{"transformer_id": nil, "output_options": object{"field_names": []string{"id"}}})
	wantError(t, s.Call(put, job.Path, object{"output_options": nil}), http.StatusBadRequest, "undeclared keys")
}

func TestAJobStopsWhenADatasetFileBreaksItsProtection(t *testing.T) {
	file := filepath.Join(t.TempDir(), "app.yaml")
	write := func(spec string) {
		if err := os.WriteFile(file, []byte(spec), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	write(appSpec)
	s := start(t, "--dataset", file)
	transformer := newTransformer(s, appMasked)
	job := s.Create(harness.Jobs, jobTo(s.Folder("out"), object{"dataset": "app", "transformer_id": transformer.ID, "protect": []string{"ip"}}))
	s.Stop()
	write(strings.Replace(appSpec, "[ip]", "[ip, peer]", 1))
	s.Start()

	s.Push("app", appRecord)
	harness.Eventually(t, "the job to show why it stopped", func() bool {
		return strings.Contains(s.Call(http.MethodGet, job.Path, nil).Body, "peer sends peer (ip) raw")
	})
	harness.Equal(t, "delivered records", s.Ledger(job).Delivered, 0)
	harness.Result[object](s, http.MethodPut, transformer.Path, object{"name": "test", "code": "SELECT id FROM app"})
	s.Settled(job)
	harness.Equal(t, "rows after the fix", s.FolderRows("out"), []string{`{"id":1}`})
}

func TestAKeyReachesPreviewsAndJobsAndNothingElse(t *testing.T) {
	t.Parallel()
	// The second test case of RFC 4231.
	const (
		key    = "Jefe"
		record = `{"ClientIP":"what do ya want for nothing?"}`
		row    = `{"who":"5bdcc146bf60754e6a042426089575c75a003f089d2739839dec58b964ec3843"}`
		sql    = "SELECT pseudonym(ClientIP, 'main') AS who FROM http_requests"
	)
	s := harness.New(t)
	s.Env = append(s.Env, "DELIVER_KEY_MAIN="+key)
	s.Start()
	wantError(t, s.Call(http.MethodPost, harness.Transformers, object{"name": "x", "code": strings.Replace(sql, "main", "other", 1)}),
		http.StatusBadRequest, "DELIVER_KEY_OTHER")

	preview := s.Call(http.MethodPost, harness.Transformers+"/preview", `{"sql":"`+sql+`","input":`+record+`}`).Body
	harness.Equal(t, "a preview with the pseudonym", strings.Contains(preview, row), true)
	job := s.Create(harness.Jobs, jobTo(s.Folder("out"), object{"transformer_id": newTransformer(s, sql).ID, "protect": []string{"ip"}}))
	s.Push("http_requests", record)
	s.Settled(job)
	harness.Equal(t, "rows", s.FolderRows("out"), []string{row})

	check := s.CallAs(s.Token(object{"name": "reader", "role": "read"}), http.MethodPost, harness.Transformers+"/check", object{"sql": sql, "protect": []string{"ip"}}).Body
	const lineage = `{"name":"who","status":"protected","sources":[{"field":"ClientIP","tag":"ip","status":"protected","via":"pseudonym(main)"}]}],"problems":[]`
	harness.Equal(t, "the lineage in "+check, strings.Contains(check, lineage), true)
	engines := s.Call(http.MethodGet, harness.Account+"/engine", nil).Body
	harness.Equal(t, "the job's plan in "+engines, strings.Contains(engines, "pseudonym("), true)
	harness.Equal(t, "the key shown", strings.Contains(engines+s.Log()+s.Metrics(), key), false)
}
