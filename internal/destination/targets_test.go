package destination_test

import (
	"bytes"
	"io"
	"io/fs"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

// secret is in the destination_conf of every target that has credentials.
const secret = "planted-credential"

// A target is a destination under test, with the service behind it.
type target struct {
	conf, fileRoot string
	// stored returns the bodies that the service has, by object name or idempotency key.
	stored func() map[string][]byte
	// outage stops the service and returns what mends it.
	outage func() (mend func())
	// gate is in front of a service that speaks HTTP.
	gate *gate
}

type targetSet map[string]func(*testing.T) target

// A new destination joins the suite with a line here.
var (
	networkTargets = targetSet{"http": httpTarget, "s3": fakeS3Target}
	localTargets   = targetSet{"file": fileTarget}
)

// A fault answers in a service's place, or calls pass to let the service have the request.
type fault func(w http.ResponseWriter, r *http.Request, body []byte, pass func(http.ResponseWriter))

type gate struct {
	url   string
	mu    sync.Mutex
	fault fault
}

func newGate(t *testing.T, service http.Handler) *gate {
	g := &gate{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		pass := func(w http.ResponseWriter) { service.ServeHTTP(w, r) }
		g.mu.Lock()
		fault := g.fault
		g.mu.Unlock()
		if fault == nil {
			pass(w)
		} else {
			fault(w, r, body, pass)
		}
	}))
	t.Cleanup(server.Close)
	g.url = server.URL
	return g
}

func (g *gate) set(f fault) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.fault = f
}

func (g *gate) target(conf string, stored func() map[string][]byte) target {
	return target{conf: conf, stored: stored, gate: g, outage: func() func() {
		g.set(reply(http.StatusServiceUnavailable, "ServiceUnavailable"))
		return func() { g.set(nil) }
	}}
}

// A memory is a service that keeps the last body of each name.
type memory struct {
	name   func(*http.Request) string
	mu     sync.Mutex
	bodies map[string][]byte
}

func (m *memory) ServeHTTP(_ http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	m.mu.Lock()
	defer m.mu.Unlock()
	m.bodies[m.name(r)] = body
}

func (m *memory) stored() map[string][]byte {
	m.mu.Lock()
	defer m.mu.Unlock()
	return maps.Clone(m.bodies)
}

func httpTarget(t *testing.T) target {
	service := &memory{bodies: map[string][]byte{}, name: func(r *http.Request) string {
		_, password, _ := r.BasicAuth()
		if r.Method != http.MethodPost || r.RequestURI != "/in?b=%2F&key="+secret || password != secret ||
			r.Header.Get("X-Token") != "a "+secret || r.Header.Get("Content-Encoding") != "gzip" ||
			r.Header.Get("Content-Type") != "application/x-ndjson" || r.ContentLength <= 0 {
			t.Errorf("got %s %s with %v", r.Method, r.RequestURI, r.Header)
		}
		return r.Header.Get("Idempotency-Key")
	}}
	g := newGate(t, service)
	url := strings.Replace(g.url, "://", "://user:"+secret+"@", 1)
	return g.target(url+"/in?b=%2F&header_x-token=a%20"+secret+"&key="+secret, service.stored)
}

func fakeS3Target(t *testing.T) target {
	service := &memory{bodies: map[string][]byte{}, name: func(r *http.Request) string {
		// With a Content-Encoding, some readers would inflate the object and others would not.
		if r.Method != http.MethodPut || r.Header.Get("Content-Encoding") != "" {
			t.Errorf("got %s with %v", r.Method, r.Header)
		}
		return strings.TrimPrefix(r.URL.Path, "/logs/")
	}}
	g := newGate(t, service)
	keys := "&access-key-id=id-" + secret + "&secret-access-key=" + secret
	return g.target("s3://logs/dir/{DATE}?endpoint="+g.url+keys, service.stored)
}

func fileTarget(t *testing.T) target {
	root := t.TempDir()
	dir := filepath.Join(root, "dir")
	return target{
		conf: "file://" + dir + "/{DATE}", fileRoot: root,
		stored: func() map[string][]byte {
			bodies := map[string][]byte{}
			must(t, fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error {
				if err == nil && !entry.IsDir() {
					bodies[name], err = os.ReadFile(filepath.Join(root, name))
				}
				return err
			}))
			return bodies
		},
		outage: func() func() {
			must(t, os.WriteFile(dir, nil, 0o600))
			return func() { must(t, os.Remove(dir)) }
		},
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
