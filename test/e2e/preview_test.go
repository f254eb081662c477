package e2e

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/deliver-logs/deliver/internal/preview"
	"github.com/deliver-logs/deliver/test/harness"
)

const (
	try       = harness.Transformers + "/try"
	highScore = "SELECT BotScore FROM http_requests WHERE BotScore > 1"
)

func scores(from, to int) (records []string) {
	for score := from; score < to; score++ {
		records = append(records, fmt.Sprintf(`{"BotScore":%d}`, score))
	}
	return records
}

func TestPreviewOfOneRecord(t *testing.T) {
	s := start(t)
	send := func(sql, input string) harness.Reply {
		return s.Call("POST", harness.Transformers+"/preview", fmt.Sprintf(`{"sql":%q,"input":%s}`, sql, input))
	}
	result := func(reply harness.Reply) string {
		var envelope harness.Envelope
		harness.Must(t, json.Unmarshal([]byte(reply.Body), &envelope))
		return string(envelope.Result)
	}
	harness.Equal(t, "every digit", result(send(highScore, "{\n\"BotScore\": 9007199254740993\n}")), `[{"BotScore":9007199254740993}]`)
	harness.Equal(t, "a filtered record", result(send(highScore, `{"BotScore":0}`)), `[]`)
	harness.Equal(t, "several rows", result(send("SELECT UNNEST(BotTags) AS t FROM http_requests", `{"BotTags":["a","b"]}`)), `[{"t":"a"},{"t":"b"}]`)
	wantError(t, send(highScore, `{"BotScore":"x"}`), 400, "would hold this record: BotScore")
	for _, input := range []string{`[{}]`, `null`, `"{}"`} {
		wantError(t, send(highScore, input), 400, "input")
	}
	fault := wantError(t, send("SELECT\n Nope FROM http_requests", `{}`), 400, "line 2, column 2")
	harness.Equal(t, "the position", fmt.Sprint(fault.Source), "{/sql 2 2}")
	harness.Equal(t, "the audit trail", len(auditTrail(s)), 0)
}

func TestTryGivesEachRecordsFate(t *testing.T) {
	s := start(t)
	got := harness.Result[preview.Result](s, "POST", try, object{"sql": highScore, "records": "{\"BotScore\":2,\"RayID\":\"a\"}\r\n\n{\"BotScore\":1}\nnot JSON"})
	harness.Equal(t, "the totals", got.Totals, preview.Totals{Read: 3, Passed: 1, Filtered: 1, Held: 1, Rows: 1, BytesIn: 51, BytesOut: 15})
	harness.Equal(t, "the first two", got.Records[:2], []preview.Record{
		{Input: `{"BotScore":2,"RayID":"a"}`, Fate: "passed", Output: []string{"{\"BotScore\":2}\n"}, BytesIn: 27, BytesOut: 15},
		{Input: `{"BotScore":1}`, Fate: "filtered", Output: []string{}, BytesIn: 15},
	})
	if held := got.Records[2]; held.Fate != "held" || held.Reason == "" {
		t.Errorf("the third: %+v", held)
	}
	harness.Equal(t, "generated rows", harness.Result[preview.Result](s, "POST", try, object{"sql": rayOnly, "generate": 1000}).Totals.Rows, 1000)
	wantError(t, s.Call("POST", try, object{"sql": rayOnly}), 400, "one of")
	wantError(t, s.Call("POST", try, object{"sql": rayOnly, "generate": 1, "recent": 1}), 400, "one of")
	wantError(t, s.Call("POST", try, object{"sql": rayOnly, "records": strings.Join(scores(0, 1001), "\n")}), 413, "1000 records")
	wantError(t, s.Call("POST", try, object{"sql": "SELECT repeat('x', 100000) AS x FROM http_requests", "generate": 200}), 413, "the output")

	functions := harness.Result[[]string](s, "GET", harness.Account+"/logpush/functions", nil)
	if !slices.Contains(functions, "regexp_replace") || slices.Contains(functions, "count") {
		t.Errorf("the functions: %v", functions)
	}
}

func TestTryOnRecentTraffic(t *testing.T) {
	s := start(t)
	recent := func(n int, zone string) (inputs []string) {
		for _, r := range harness.Result[preview.Result](s, "POST", try, object{"sql": highScore, "recent": n, "zone": zone}).Records {
			inputs = append(inputs, r.Input)
		}
		return inputs
	}
	harness.Equal(t, "an empty log", recent(5, ""), nil)
	s.Push("http_requests?zone=z1", scores(0, 4)...)
	s.Push("http_requests?zone=z2", scores(4, 6)...)
	harness.Equal(t, "the last three", recent(3, ""), scores(3, 6))
	harness.Equal(t, "one zone's", recent(100, "z1"), scores(0, 4))
	harness.Equal(t, "the audit trail", auditTrail(s), []string{"admin try-transformer read dataset http_requests"})
}

func TestTailShowsEachRowOnceAndOnlyOutput(t *testing.T) {
	s := start(t)
	job := s.Create(zoneJobs, object{
		"destination_conf": s.Folder("a"), "transformer_id": newTransformer(s, highScore).ID,
		"filter": `{"where":{"key":"BotScore","operator":"lt","value":4}}`, "output_options": object{"output_type": "csv"},
	})
	type page struct {
		Rows    []string
		Skipped int
		Next    time.Time
	}
	after := func(p page) string { return job.Path + "/tail?since=" + p.Next.Format(time.RFC3339Nano) }
	s.Push("http_requests?zone=z1", `{"BotScore":2}`)
	first := harness.Result[page](s, "GET", job.Path+"/tail", nil)
	harness.Equal(t, "the rows from before", first.Rows, []string{})

	s.Push("http_requests?zone=z2", `{"BotScore":2}`)
	s.Push("http_requests?zone=z1", append(scores(0, 6), `{"BotScore":"private"}`, `{"BotScore":3,"RayID":"private"}`)...)
	if reply := s.Call("GET", after(first), nil); strings.Contains(reply.Body, "private") {
		t.Errorf("a raw value was shown: %s", reply.Body)
	}
	second := harness.Result[page](s, "GET", after(first), nil)
	harness.Equal(t, "the new rows", second.Rows, []string{"2\n", "3\n", "3\n"})
	harness.Equal(t, "the rows after those", harness.Result[page](s, "GET", after(second), nil).Rows, []string{})

	const flood = 100
	s.Push("http_requests?zone=z1", slices.Repeat([]string{`{"BotScore":2,"RayID":"` + strings.Repeat("x", 100_000) + `"}`}, flood)...)
	if third := harness.Result[page](s, "GET", after(second), nil); third.Skipped == 0 || third.Skipped+len(third.Rows) != flood {
		t.Errorf("of a flood, %d rows were shown and %d skipped", len(third.Rows), third.Skipped)
	}
}

func TestOverviewHasEveryScopesLagAndError(t *testing.T) {
	receiver := harness.NewReceiver(t)
	receiver.Fail(harness.Forbidden)
	s := start(t)
	s.Create(harness.Jobs, object{"destination_conf": s.Folder("a")})
	s.Create(zoneJobs, jobTo(receiver.URL, nil))
	s.Push("http_requests?zone=z1", firstRecord, secondRecord)
	var jobs []object
	harness.Eventually(t, "the failure to show", func() bool {
		jobs = harness.Result[[]object](s, "GET", harness.Account+"/logpush/overview", nil)
		return jobs[1]["error_message"] != nil
	})
	harness.Equal(t, "the idle job", []any{jobs[0]["state"], jobs[0]["lag_seconds"]}, []any{"disabled", 0.0})
	harness.Equal(t, "the failing job", []any{jobs[1]["zone"], jobs[1]["pending"], jobs[1]["lag_seconds"].(float64) > 0}, []any{"z1", 2.0, true})
}
