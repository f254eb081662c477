package studio

import (
	"io/fs"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/fstest"
)

func get(assets fs.FS, path, knownTag string) *httptest.ResponseRecorder {
	mux := http.NewServeMux()
	register(mux, assets)
	request := httptest.NewRequest(http.MethodGet, path, nil)
	request.Header.Set("If-None-Match", knownTag)
	reply := httptest.NewRecorder()
	mux.ServeHTTP(reply, request)
	return reply
}

func built(script string) fs.FS {
	return fstest.MapFS{
		"index.html": {Data: []byte("<!doctype html>")},
		"main.js":    {Data: []byte(script)},
		".gitignore": {Data: []byte("*")},
	}
}

func TestPagesComeWithAStrictPolicy(t *testing.T) {
	for path, contentType := range map[string]string{"/": "text/html", "/studio/main.js": "text/javascript"} {
		reply := get(built("start()"), path, "")
		if reply.Code != http.StatusOK || !strings.HasPrefix(reply.Header().Get("Content-Type"), contentType) {
			t.Errorf("%s: %d %v", path, reply.Code, reply.Header())
		}
		policy := reply.Header().Get("Content-Security-Policy")
		if !strings.HasPrefix(policy, "default-src 'none';") || strings.Contains(policy, "unsafe") || strings.Contains(policy, "*") {
			t.Errorf("%s has the policy %q", path, policy)
		}
	}
}

func TestOtherPathsAreLeftToTheAPI(t *testing.T) {
	for _, path := range []string{"/client/v4/nothing", "/studio/", "/studio/.gitignore"} {
		if reply := get(built("start()"), path, ""); reply.Code != http.StatusNotFound {
			t.Errorf("%s: %d", path, reply.Code)
		}
	}
}

func TestAnUpgradeReplacesCachedFiles(t *testing.T) {
	tag := get(built("old()"), "/studio/main.js", "").Header().Get("ETag")
	if reply := get(built("old()"), "/studio/main.js", tag); reply.Code != http.StatusNotModified {
		t.Errorf("unchanged: %d", reply.Code)
	}
	if reply := get(built("new()"), "/studio/main.js", tag); reply.Body.String() != "new()" {
		t.Errorf("changed: %d %q", reply.Code, reply.Body)
	}
}

func TestABuildWithoutPagesSaysHowToGetThem(t *testing.T) {
	if reply := get(fstest.MapFS{}, "/", ""); reply.Code != http.StatusNotFound || !strings.Contains(reply.Body.String(), "make build") {
		t.Errorf("%d %q", reply.Code, reply.Body)
	}
}
