package e2e

import (
	"encoding/json"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/deliver-logs/deliver/test/harness"
)

// An operation is one call of the OpenAPI document, with 1 for each id in its path.
type operation struct {
	OperationID  string
	Security     []struct{ Token []string }
	RequestBody  *struct{}
	method, path string
}

func operations(t *testing.T, s *harness.Server) (all []operation) {
	var document struct {
		Paths      map[string]map[string]operation
		Components struct{ Schemas object }
	}
	harness.Must(t, json.Unmarshal([]byte(s.CallAs("", "GET", "/client/v4/openapi.json", nil).Body), &document))
	for name := range document.Components.Schemas {
		if !regexp.MustCompile(`^[\w.-]+$`).MatchString(name) {
			t.Errorf("OpenAPI does not allow a schema the name %q", name)
		}
	}
	fill := strings.NewReplacer("{scope_id}", "z1", "{id}", "1", "{run_id}", "1", "{record_id}", "1", "{name}", "app")
	for path, methods := range document.Paths {
		for method, o := range methods {
			o.method, o.path = strings.ToUpper(method), fill.Replace(path)
			all = append(all, o)
		}
	}
	if !slices.ContainsFunc(all, func(o operation) bool { return o.OperationID == "zone-create-job" && o.RequestBody != nil }) {
		t.Fatal("the OpenAPI document lacks a call")
	}
	return all
}

// populated starts a server that has one of everything. The state is all that a call could change.
func populated(t *testing.T) (s *harness.Server, state func() string) {
	s = start(t)
	putDataset(s, "app", "name: app\nfields: {a: int}")
	s.Create(harness.Jobs, jobTo(s.Folder("a"), object{"transformer_id": newTransformer(s, rayOnly).ID}))
	return s, func() (all string) {
		for _, path := range []string{harness.Jobs + "?include_zones=true", harness.Transformers, harness.Tokens, datasets, audit} {
			all += s.Call("GET", path, nil).Body
		}
		return all
	}
}

func TestEachCallNeedsItsRole(t *testing.T) {
	s, state := populated(t)
	reader := s.Token(object{"name": "r", "role": "read"})
	sender := s.Token(object{"name": "s", "role": "ingest"})
	before := state()

	// A reader may make any GET but these, and no other call but these.
	notForReaders := []string{"download-held", "tail-job", "list-tokens", "list-audit", "get-engine"}
	forReaders := []string{"validate-transformer", "check-transformer", "diagnose-transformer", "validate-origin", "destination-exists", "create-edge-job"}
	for _, o := range operations(t, s) {
		t.Run(o.OperationID, func(t *testing.T) {
			wantError(t, s.CallAs("", o.method, o.path, nil), 401, "token")
			wantError(t, s.CallAs(harness.AdminToken+"x", o.method, o.path, nil), 401, "token")
			wantError(t, s.CallAs(sender, o.method, o.path, nil), 403, "role")
			name, role := strings.TrimPrefix(o.OperationID, "zone-"), "admin"
			if o.method == http.MethodGet && !slices.Contains(notForReaders, name) || slices.Contains(forReaders, name) {
				role = "read"
			}
			harness.Equal(t, "the documented role", o.Security[0].Token, []string{role})
			if reply := s.CallAs(reader, o.method, o.path, nil); role == "admin" {
				wantError(t, reply, 403, "admin")
			} else if !slices.Contains([]int{200, 400, 404}, reply.Status) {
				t.Errorf("a reader got %d %s", reply.Status, reply.Body)
			}
		})
	}
	harness.Equal(t, "the state", state(), before)

	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, s.URL()+harness.Jobs, nil)
	harness.Must(t, err)
	request.Header.Set("X-Auth-Key", reader)
	if reply, err := s.Do(request); err != nil || reply.Status != 200 {
		t.Errorf("X-Auth-Key: %v %v", reply, err)
	}
}

func TestEachCallRefusesABadBody(t *testing.T) {
	s, state := populated(t)
	before := state()
	for _, o := range operations(t, s) {
		if o.RequestBody == nil {
			continue
		}
		t.Run(o.OperationID, func(t *testing.T) {
			for _, body := range []string{`{"name":`, `[]`, `"text"`, `{"unknown":1}`, `{"name":{},"sql":1,"spec":[],"jobs":1,"from":true,"destination_conf":5}`} {
				wantError(t, s.Call(o.method, o.path, body), 400, "")
			}
			limit := map[bool]int{false: 2 << 20, true: 16 << 20}[o.OperationID == "apply" || o.OperationID == "try-transformer"]
			wantError(t, s.Call(o.method, o.path, "{}"+strings.Repeat(" ", limit)), 413, "too large")
		})
	}
	harness.Equal(t, "the state", state(), before)
}
