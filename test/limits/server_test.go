//go:build !race

package limits

import (
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/deliver-logs/deliver/test/harness"
)

type object = harness.Object

const rayOnly = "SELECT RayID FROM http_requests"

// call makes a request under the caps. A refusal must be the caller's fault.
func call(t *testing.T, s *harness.Server, method, path string, body any) (worked bool, said string) {
	text, isText := body.(string)
	if !isText {
		encoded, _ := json.Marshal(body) // strings and numbers cannot fail
		text = string(encoded)
	}
	defer watch(t, s.PID(), maxMemory)()
	reply, err := s.Send(t.Context(), harness.AdminToken, method, path, strings.NewReader(text))
	// A refusal of the headers may be cut short, since the server closes with the rest unread.
	if err != nil && reply.Status != http.StatusRequestHeaderFieldsTooLarge || reply.Status >= http.StatusInternalServerError {
		t.Fatalf("%d %.500s, %v", reply.Status, reply.Body, err)
	}
	return reply.Status == http.StatusOK, http.StatusText(reply.Status) + ": " + reply.Body
}

func TestAPI(t *testing.T) {
	s := harness.Start(t)
	post := func(path string, body func(n int) any) func(*testing.T, int) (bool, string) {
		return func(t *testing.T, n int) (bool, string) { return call(t, s, http.MethodPost, path, body(n)) }
	}
	job := func(key string, value func(n int) any) func(*testing.T, int) (bool, string) {
		return post(harness.Jobs, func(n int) any { return object{"destination_conf": s.Folder("a"), key: value(n)} })
	}
	text := func(n int) any { return padded(n, "#") }
	number := func(n int) any { return n }
	const condition = `{"key":"BotScore","operator":"eq","value":1}`
	aJob := s.Create(harness.Jobs, object{"destination_conf": s.Folder("a")})

	checkLimits(t, []limit{
		{"body", 2 * mebibyte, "too large", post(harness.Transformers+"/validate", func(n int) any {
			body := `{"sql":"` + rayOnly + `"}`
			return body + strings.Repeat(" ", n-len(body))
		})},
		{"apply's body", 16 * mebibyte, "too large", post(harness.Account+"/apply", func(n int) any { return "{}" + strings.Repeat(" ", n-2) })},
		{"apply's jobs", 10_000, "over 10000 entries", post(harness.Account+"/apply", func(n int) any {
			return `{"dry_run":true,"jobs":[` + joined(n, `{"name":"j#","destination_conf":"`+s.Folder("#")+`"}`, ",") + "]}"
		})},
		{"SQL", 250_000, "250000 bytes", post(harness.Transformers, func(n int) any {
			return object{"name": "a", "code": strings.ReplaceAll(padded(n, rayOnly+" -- #"), "x", "\x01")}
		})},
		{"specification", 262_144, "262144", func(t *testing.T, n int) (bool, string) {
			return call(t, s, http.MethodPut, harness.Account+"/logpush/datasets/t", object{"spec": spec + "#" + padded(n-len(spec)-1, "#")})
		}},
		{"an id in a path", 32, "32", func(t *testing.T, n int) (bool, string) {
			return call(t, s, http.MethodGet, "/client/v4/zones/"+padded(n, "#")+"/logpush/jobs", "")
		}},
		{"a page", 1000, "1000", func(t *testing.T, n int) (bool, string) {
			return call(t, s, http.MethodGet, aJob.Path+"/receipts?limit="+strconv.Itoa(n), "")
		}},
		{"a job's name", 512, "512", job("name", text)},
		{"destination", 4096, "4096", job("destination_conf", func(n int) any { return padded(n, "http://127.0.0.1:1/#") })},
		{"max_upload_bytes", 1e9, "max_upload_bytes", job("max_upload_bytes", number)},
		{"max_upload_records", 1e6, "max_upload_records", job("max_upload_records", number)},
		{"max_upload_interval_seconds", 300, "300", job("max_upload_interval_seconds", number)},
		{"a filter's size", 64 << 10, "65536 bytes", job("filter", func(n int) any {
			return padded(n, `{"where":{"key":"RayID","operator":"eq","value":"#"}}`)
		})},
		{"a filter's values", 4096, "4096 values", job("filter", func(n int) any {
			return `{"where":{"key":"BotScore","operator":"!in","value":[` + joined(n, "#", ",") + "]}}"
		})},
		{"a filter's depth", 32, "deeper than 32", job("filter", func(n int) any {
			return `{"where":` + nested(n-1, `{"or":[`+condition+",", strings.Replace(condition, "eq", "!eq", 1), "]}") + "}"
		})},
		{"a template", 64 << 10, "65536", job("output_options", func(n int) any { return object{"record_template": padded(n, "{{.RayID}}#")} })},
		{"records to try", 1000, "1000 records", post(harness.Transformers+"/try", func(n int) any {
			return object{"sql": rayOnly, "records": joined(n, `{"RayID":"#"}`, "\n")}
		})},
		{"bytes to try", 4 * mebibyte, "too large", post(harness.Transformers+"/try", func(n int) any {
			return object{"sql": rayOnly, "records": padded(n, `{"RayID":"#"}`)}
		})},
		{"output of a try", 16 * mebibyte, "too large", post(harness.Transformers+"/try", func(n int) any {
			return object{"sql": "SELECT repeat(RayID, " + strconv.Itoa(n-len(`{"x":""}`+"\n")) + ") AS x FROM http_requests", "records": `{"RayID":"a"}`}
		})},
		{"records of a backtest", 1e6, "max_records", post(harness.Transformers+"/backtest", func(n int) any {
			return object{"sql": rayOnly, "current_sql": rayOnly, "max_records": n}
		})},
	})
}

func TestIntake(t *testing.T) {
	s := harness.Start(t)
	job := s.Create(harness.Jobs, object{"destination_conf": s.Folder("a"), "enabled": true, "max_upload_interval_seconds": 1})
	const intake, record = "/ingest/http_requests", `{"RayID":"a"}`
	checkLimits(t, []limit{
		{"zone", 64, "64 bytes", func(t *testing.T, n int) (bool, string) {
			return call(t, s, http.MethodPost, intake+"?zone="+padded(n, "#"), record)
		}},
		{"zstd window", 25, "window over 32 MiB", func(t *testing.T, n int) (bool, string) {
			// One frame that declares a window of 2^n bytes, and has one raw block.
			header := []byte{0x28, 0xb5, 0x2f, 0xfd, 0, byte(n-10) << 3, byte(len(record)<<3 | 1), 0, 0}
			return call(t, s, http.MethodPost, intake, string(header)+record)
		}},
		// net/http allows a few KiB more.
		{"headers, in steps of 16 KiB", 4, "Too Large", func(t *testing.T, n int) (bool, string) {
			return call(t, s, http.MethodPost, intake+"?other="+padded(n*16<<10, "#"), record)
		}},
	})
	t.Run("a body that inflates past 2 GiB", func(t *testing.T) {
		if worked, said := call(t, s, http.MethodPost, intake, gzipped(record+"\n{\"s\":\"")+bomb("x", 2048)); worked || !strings.Contains(said, "inflated") {
			t.Error(said)
		}
	})
	if ledger := s.Settled(job); ledger.Read != 3 || !slices.Equal(s.FolderRows("a"), []string{record, record, record}) {
		t.Errorf("the refused requests left something: %+v", ledger)
	}
}

func TestCostlyJobs(t *testing.T) {
	const record = `{"RayID":"a"}` + "\n"
	long := padded(mebibyte, `{"RayID":"#"}`)
	for _, c := range []struct {
		name, body      string
		keys            object
		delivered, held int64
	}{
		{"records at the size limit", padded(16*mebibyte, `{"RayID":"#"}`) + "\n" + padded(16*mebibyte+1, `{"RayID":"#"}`), object{"output_options": object{}}, 1, 1},
		{"an endless line", gzipped(`{"RayID":"`) + bomb("x", 600) + gzipped("\n"+record), nil, 1, 1},
		{"tiny bad records", record + strings.Repeat("x\n", 500_000), nil, 1, 500_000},
		{"a long template for short records", strings.Repeat(record, 10_000), object{"output_options": object{"record_template": padded(64<<10, "{{.RayID}}#")}}, 10_000, 0},
		{"a template that repeats a long field", record + long, object{"output_options": object{"record_template": strings.Repeat("{{.RayID}}", 6000)}}, 1, 1},
		{"Parquet that repeats a long field", record + long, object{"output_options": object{"output_type": "parquet"}, "sql": "SELECT " + joined(2000, "RayID AS x#", ",") + " FROM http_requests"}, 1, 1},
		{"short records as wide Parquet", strings.Repeat(record, 200_000), object{"output_options": object{"output_type": "parquet"}}, 200_000, 0},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := harness.Start(t)
			defer watch(t, s.PID(), maxMemory)()
			keys := object{"destination_conf": s.Folder("a"), "enabled": true, "max_upload_interval_seconds": 1}
			maps.Copy(keys, c.keys)
			if sql, has := keys["sql"]; has {
				keys["transformer_id"] = s.Create(harness.Transformers, object{"name": "a", "code": sql}).ID
				delete(keys, "sql")
			}
			job := s.Create(harness.Jobs, keys)
			s.Push("http_requests", c.body)
			if ledger := s.Settled(job); ledger.Delivered != c.delivered || ledger.Held != c.held {
				t.Errorf("%+v", ledger)
			}
		})
	}
}
