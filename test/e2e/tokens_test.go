package e2e

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/deliver-logs/deliver/test/harness"
)

func TestIngestTokens(t *testing.T) {
	s := start(t)
	job := s.Create(harness.Jobs, jobTo(s.Folder("a"), nil))
	anywhere := s.Token(object{"name": "any", "role": "ingest"})
	limited := s.Token(object{"name": "dns", "role": "ingest", "dataset": "DNS_logs"})
	reader := s.Token(object{"name": "r", "role": "read"})
	push := func(token, dataset string) int {
		return s.CallAs(token, "POST", "/ingest/"+dataset, firstRecord).Status
	}
	harness.Equal(t, "no token", push("", "http_requests"), 401)
	harness.Equal(t, "a reader", push(reader, "http_requests"), 403)
	harness.Equal(t, "another dataset", push(limited, "http_requests"), 403)
	harness.Equal(t, "its own dataset", push(limited, "dns_logs"), 200)
	harness.Equal(t, "any dataset", push(anywhere, "http_requests"), 200)

	if listed := s.Call("GET", harness.Tokens, nil).Body; strings.Contains(listed, limited) || !strings.Contains(listed, `"dataset":"dns_logs"`) {
		t.Errorf("the list of tokens: %s", listed)
	}
	harness.Result[object](s, "DELETE", harness.Tokens+"/1", nil)
	harness.Equal(t, "a revoked token", push(anywhere, "http_requests"), 401)
	harness.Equal(t, "the ledger", s.Settled(job), harness.Ledger{Read: 1, Delivered: 1})

	wantError(t, s.Call("POST", harness.Tokens, object{"name": "x", "role": "root"}), 400, "role")
	wantError(t, s.Call("POST", harness.Tokens, object{"name": "x", "role": "read", "dataset": "dns_logs"}), 400, "only an ingest token")
	wantError(t, s.Call("POST", harness.Tokens, object{"name": "x", "role": "ingest", "dataset": ""}), 400, "dataset")
}

func TestTheFirstStartMakesATokenAndAllDataIsPrivate(t *testing.T) {
	t.Parallel()
	s := harness.New(t)
	s.Env = slices.DeleteFunc(s.Env, func(variable string) bool { return strings.HasPrefix(variable, "DELIVER_TOKEN=") })
	s.Start()
	text, err := os.ReadFile(filepath.Join(s.DataDir, "admin-token"))
	if err != nil {
		t.Fatal(err)
	}
	token := strings.TrimSpace(string(text))
	s.Stop()
	s.Start()
	harness.Equal(t, "the stored token", s.CallAs(token, "GET", harness.Tokens, nil).Status, 200)
	wantError(t, s.CallAs("", "GET", harness.Tokens, nil), 401, "token")
	s.Stop()

	s.Env = append(s.Env, "DELIVER_TOKEN="+harness.AdminToken)
	s.Start()
	wantError(t, s.CallAs(token, "GET", harness.Tokens, nil), 401, "token")
	made := s.Token(object{"name": "r", "role": "read"})
	job := s.Create(harness.Jobs, jobTo(s.Folder("a"), object{"transformer_id": newTransformer(s, rayOnly).ID}))
	s.Push("http_requests", firstRecord, "not JSON")
	s.Settled(job)
	if strings.Contains(s.Log(), token) || strings.Contains(s.Log(), made) {
		t.Error("a token is in the log")
	}

	err = filepath.Walk(s.DataDir, func(path string, info fs.FileInfo, err error) error {
		if err != nil {
			return err
		}
		if info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s has the mode %v", path, info.Mode())
		}
		if content, _ := os.ReadFile(path); strings.Contains(string(content), made) {
			t.Errorf("%s holds a token's secret", path)
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}
