package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/deliver-logs/deliver/test/harness"
)

func TestHeldRecordsAreSeenRedrivenAndDiscarded(t *testing.T) {
	s := start(t)
	const uncastable, malformed = `{"RayID":"private"}`, "private, and not JSON"
	cast := newTransformer(s, "SELECT CAST(RayID AS BIGINT) AS n FROM http_requests")
	job := s.Create(harness.Jobs, jobTo(s.Folder("a"), object{"transformer_id": cast.ID}))
	s.Push("http_requests", `{"RayID":"1"}`, uncastable, malformed)
	harness.Equal(t, "the ledger", s.Settled(job), harness.Ledger{Read: 3, Delivered: 1, Held: 2})

	type heldRecord struct {
		ID             int64
		Reason, Record string
	}
	held := harness.Result[[]heldRecord](s, "GET", job.Path+"/held", nil)
	if len(held) != 2 || held[0].Record != uncastable || held[1].Record != malformed || held[0].Reason == "" {
		t.Fatalf("held: %+v", held)
	}
	harness.Equal(t, "the second page", harness.Result[[]heldRecord](s, "GET", fmt.Sprintf("%s/held?limit=1&after=%d", job.Path, held[0].ID), nil), held[1:])
	download := s.Call("GET", fmt.Sprintf("%s/held/%d/content", job.Path, held[1].ID), nil)
	harness.Equal(t, "the download", download.Body, malformed)
	wantError(t, s.Call("GET", job.Path+"/held/99/content", nil), 404, "nothing with that id")
	seen := s.CallAs(s.Token(object{"name": "r", "role": "read"}), "GET", job.Path+"/held", nil).Body
	if strings.Contains(seen, "private") || strings.Count(seen, `"reason"`) != 2 {
		t.Errorf("a reader saw %s", seen)
	}

	// An option that would narrow these calls is refused, since ignoring it would widen them.
	wantError(t, s.Call("DELETE", job.Path+"/held?id=1", nil), 400, "query.id")
	wantError(t, s.Call("DELETE", job.Path+"/held", object{"ids": []int{1}}), 400, "ids")
	wantError(t, s.Call("POST", job.Path+"/held/redrive", object{"ids": []int{1}}), 400, "ids")

	harness.Result[object](s, "PUT", cast.Path, object{"name": "cast", "code": "SELECT TRY_CAST(RayID AS BIGINT) AS n FROM http_requests"})
	harness.Result[object](s, "POST", job.Path+"/held/redrive", nil)
	harness.Eventually(t, "the redrive", func() bool {
		runs := harness.Result[[]struct{ Done bool }](s, "GET", job.Path+"/runs", nil)
		return s.Ledger(job) == harness.Ledger{Read: 3, Delivered: 2, Held: 1} && (len(runs) == 0 || runs[0].Done)
	})
	harness.Equal(t, "the rows", s.FolderRows("a"), []string{`{"n":1}`, `{"n":null}`})

	harness.Equal(t, "the deletion", harness.Result[object](s, "DELETE", job.Path+"/held", nil), object{"discarded": 1.0})
	harness.Equal(t, "the last ledger", s.Ledger(job), harness.Ledger{Read: 3, Delivered: 2, Discarded: 1})
}

func TestAHaltedJobSkipsOneRecord(t *testing.T) {
	s := start(t)
	job := s.Create(harness.Jobs, jobTo(s.Folder("a"), object{"on_record_error": "halt"}))
	s.Push("http_requests", firstRecord, "not JSON", secondRecord)
	harness.Eventually(t, "the job to halt", func() bool {
		return s.Ledger(job).Read == 1 && harness.Result[object](s, "GET", job.Path, nil)["error_message"] != nil
	})
	for _, body := range []object{{"records": 0}, {"records": nil}, {"count": 1}, {"to": "yesterday"}} {
		wantError(t, s.Call("POST", job.Path+"/skip", body), 400, "")
	}
	harness.Equal(t, "a skip to long ago", harness.Result[object](s, "POST", job.Path+"/skip", object{"to": "0001-01-01T00:00:00Z"}), object{"discarded": 0.0})
	harness.Equal(t, "the skip", harness.Result[object](s, "POST", job.Path+"/skip", object{"records": 1}), object{"discarded": 1.0})
	harness.Equal(t, "the ledger", s.Settled(job), harness.Ledger{Read: 3, Delivered: 2, Discarded: 1})
	harness.Equal(t, "the rows", s.FolderRows("a"), []string{firstRecord, secondRecord})
}

func TestReplayReceiptsAndHealth(t *testing.T) {
	s := start(t)
	job := s.Create(harness.Jobs, jobTo(s.Folder("a"), nil))
	s.Push("http_requests", firstRecord)
	from := time.Now()
	s.Push("http_requests", secondRecord)
	s.Settled(job)

	sum := func(page, key string) (total float64) {
		for _, entry := range harness.Result[[]object](s, "GET", job.Path+page, nil) {
			total += entry[key].(float64)
		}
		return total
	}
	harness.Equal(t, "records in receipts", sum("/receipts", "records"), 2)
	harness.Eventually(t, "the health history", func() bool { return sum("/health", "delivered") == 2 })
	if harness.Result[object](s, "GET", job.Path, nil)["last_complete"] == nil {
		t.Error("last_complete is not set")
	}

	replay := object{"from": from, "dry_run": true}
	harness.Equal(t, "the dry run", harness.Result[object](s, "POST", job.Path+"/replay", replay)["records"], 1.0)
	harness.Equal(t, "runs after a dry run", len(harness.Result[[]object](s, "GET", job.Path+"/runs", nil)), 0)
	wantError(t, s.Call("POST", job.Path+"/replay", object{"from": time.Now(), "to": from}), 400, "")
	replay["dry_run"] = false
	harness.Result[object](s, "POST", job.Path+"/replay", replay)
	harness.Eventually(t, "the replay", func() bool { return harness.Result[[]object](s, "GET", job.Path+"/runs", nil)[0]["done"] == true })
	harness.Equal(t, "the rows", s.FolderRows("a"), []string{firstRecord, secondRecord, secondRecord})
	harness.Equal(t, "the job's own ledger", s.Ledger(job), harness.Ledger{Read: 2, Delivered: 2})
}

func TestAFailingJobIsDisabledAndComesBackWithNoGap(t *testing.T) {
	receiver := harness.NewReceiver(t)
	receiver.Fail(harness.Forbidden)
	s := start(t, "--disable-after", "1s")
	job := s.Create(harness.Jobs, jobTo(receiver.URL, nil))
	s.Push("http_requests", firstRecord)
	var read object
	harness.Eventually(t, "the job to be disabled", func() bool {
		read = harness.Result[object](s, "GET", job.Path, nil)
		return read["enabled"] == false
	})
	if message, _ := read["error_message"].(string); !strings.Contains(message, "403") || read["last_error"] == nil {
		t.Errorf("the job does not show its error: %v", read)
	}
	harness.Equal(t, "the state after writing back", harness.Result[object](s, "PUT", job.Path, read)["state"], "auto_disabled")

	s.Push("http_requests", secondRecord)
	receiver.Fail(harness.Healthy)
	harness.Result[object](s, "PUT", job.Path, object{"enabled": true})
	s.Settled(job)
	harness.Equal(t, "the rows", receiver.Rows(), []string{firstRecord, secondRecord})
	harness.Eventually(t, "the error to clear", func() bool { return harness.Result[object](s, "GET", job.Path, nil)["error_message"] == nil })
}
