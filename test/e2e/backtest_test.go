package e2e

import (
	"strings"
	"testing"
	"time"

	"github.com/deliver-logs/deliver/examples/recipes"
	"github.com/deliver-logs/deliver/internal/backtest"
	"github.com/deliver-logs/deliver/internal/preview"
	"github.com/deliver-logs/deliver/internal/records"
	"github.com/deliver-logs/deliver/test/harness"
)

const backtestPath = harness.Transformers + "/backtest"

func TestBacktestTakesTheNewestRetainedRecords(t *testing.T) {
	s := start(t)
	run := func(body object) []any {
		body["sql"] = "SELECT BotScore FROM http_requests WHERE BotScore >= 8"
		r := harness.Result[backtest.Report](s, "POST", backtestPath, body)
		return []any{int(r.Records), int(r.After.Passed), string(r.StoppedBy)}
	}
	harness.Equal(t, "an empty log", run(object{}), []any{0, 0, ""})
	s.Push("http_requests?zone=z1", scores(0, 4)...)
	between := time.Now()
	s.Push("http_requests?zone=z2", scores(4, 10)...)
	harness.Equal(t, "all", run(object{"max_records": 10}), []any{10, 2, ""})
	harness.Equal(t, "the end of a request", run(object{"max_records": 3}), []any{3, 2, "records"})
	harness.Equal(t, "a zone", run(object{"zone": "z1"}), []any{4, 0, ""})
	harness.Equal(t, "from", run(object{"from": between}), []any{6, 2, ""})
	harness.Equal(t, "to", run(object{"to": between}), []any{4, 0, ""})
	s.Push("http_requests", `{"RayID":"`+strings.Repeat("x", records.MaxSize)+`"}`, `{"BotScore":9}`)
	harness.Equal(t, "an oversize record", run(object{}), []any{12, 3, ""})
	harness.Equal(t, "the audit trail", auditTrail(s), []string{"admin backtest-transformer read dataset http_requests"})
}

func TestBacktestOfAJobCountsALeakAndSendsNothing(t *testing.T) {
	s := start(t)
	masking := newTransformer(s, "SELECT mask_ip(ClientIP) AS ip, RayID FROM http_requests")
	s.Push("http_requests?zone=other", `{"ClientIP":"192.0.2.1"}`)
	job := s.Create(harness.Jobs, object{
		"destination_conf": s.Folder("a"), "transformer_id": masking.ID, "protect": []string{"ip"}, "enabled": true,
		"output_options": object{"output_type": "csv", "field_names": []string{"ip"}},
	})
	body := object{"sql": "SELECT ClientIP AS ip, RayID FROM http_requests", "job_id": job.ID}
	report := harness.Result[backtest.Report](s, "POST", backtestPath, body)
	harness.Equal(t, "the fields", report.Fields, []backtest.FieldBytes{{Name: "ip", Before: 17, After: 17}})
	harness.Equal(t, "unchanged", []int64{report.Tagged[0].Before.Unchanged, report.Tagged[0].After.Unchanged}, []int64{0, 1})
	harness.Equal(t, "the ledger", s.Ledger(job), harness.Ledger{})
	harness.Equal(t, "the destination", len(s.FolderRows("a")), 0)

	wantError(t, s.CallAs(s.Token(object{"name": "r", "role": "read"}), "POST", backtestPath, body), 403, "admin")
	for part, body := range map[string]object{
		"at most one":    {"sql": rayOnly, "job_id": job.ID, "transformer_id": masking.ID},
		"reads dns_logs": {"sql": "SELECT * FROM dns_logs", "job_id": job.ID},
		"line 1":         {"sql": rayOnly, "current_sql": "SELECT Nope FROM http_requests"},
		"max_records":    {"sql": rayOnly, "max_records": 1_000_001},
		"later than":     {"sql": rayOnly, "from": time.Now(), "to": time.Now().Add(-time.Hour)},
	} {
		wantError(t, s.Call("POST", backtestPath, body), 400, part)
	}
	wantError(t, s.Call("POST", backtestPath, object{"sql": rayOnly, "job_id": 99}), 404, "")
}

func TestEachRecipeRunsThroughTheAPIAlone(t *testing.T) {
	s := start(t)
	all := harness.Result[[]recipes.Recipe](s, "GET", harness.Account+"/logpush/recipes", nil)
	harness.Equal(t, "recipes", len(all), 6)
	for _, r := range all {
		if r.Spec != "" {
			harness.Result[any](s, "POST", harness.Account+"/apply", object{"datasets": []object{{"spec": r.Spec}}})
		}
		if totals := harness.Result[preview.Result](s, "POST", try, object{"sql": r.SQL, "records": r.Sample}).Totals; totals.Passed == 0 || totals.Held > 0 {
			t.Errorf("%s: %+v", r.ID, totals)
		}
	}
}
