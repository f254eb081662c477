package ingest_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/deliver-logs/deliver/internal/ingest"
)

// A body is stored as its reply counts it, or is refused, unquoted, and leaves nothing.
func FuzzBody(f *testing.F) {
	for _, seed := range []string{two, `{"RayID":"a"} `, gzipped(two), zstded(two), `{"Records":[{"a":"Hunter2"},1]}`, "a,Hunter2\n", "test", "\xff\xfe{\x00"} {
		f.Add(seed, "zone=a")
	}
	f.Fuzz(func(t *testing.T, body, query string) {
		s := start(t, options{ingest: ingest.Config{MaxBodyBytes: 1 << 20}})
		got := s.post("/ingest/http_requests?"+query, body)
		stored := s.stored("http_requests", "")
		switch got.status {
		case 0: // no request can have this query
		case http.StatusOK:
			if want := fmt.Sprintf(`{"records":%d}`, strings.Count(stored, "\n")); strings.TrimSpace(got.body) != want {
				t.Fatalf("%s, but the log has %q", got.body, stored)
			}
			isObject := strings.HasPrefix(body, `{"RayID"`) && json.Valid([]byte(body))
			if isObject && !strings.Contains(body, "\n") && strings.TrimSpace(stored) != strings.TrimSpace(body) {
				t.Fatalf("the log has %q", stored)
			}
		default:
			if got.status/100 != 4 || stored != "" || strings.Contains(got.body, "Hunter2") {
				t.Fatalf("%d %s, and the log has %q", got.status, got.body, stored)
			}
		}
	})
}
