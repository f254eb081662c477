package egress

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

func pemText(kind string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
}

func serveTLS(t *testing.T, config *tls.Config, handler http.HandlerFunc) (url, ca string) {
	server := httptest.NewUnstartedServer(handler)
	server.TLS, server.Config.ErrorLog = config, log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)
	return server.URL, pemText("CERTIFICATE", server.Certificate().Raw)
}

func postVia(t *testing.T, r Route, url string) error {
	t.Helper()
	c, err := New(Timeouts{}).Via(r)
	must(t, err)
	return post(t, c, url, strings.NewReader("x"))
}

func expectSetUpError(t *testing.T, err error, want string) {
	t.Helper()
	if failure, ok := errors.AsType[*Error](err); !ok || !failure.Misconfigured || !strings.Contains(failure.Reason, want) {
		t.Errorf("got %#v, want a set-up error with %q", err, want)
	}
}

func TestCustomCA(t *testing.T) {
	url, ca := serveTLS(t, nil, func(_ http.ResponseWriter, r *http.Request) { _, _ = io.ReadAll(r.Body) })
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "ca.pem"), []byte(ca), 0o600))
	expectSetUpError(t, postVia(t, Route{Dir: dir}, url), "untrusted")
	for _, r := range []Route{{CA: ca}, {CA: "ca.pem", Dir: dir}, {SkipVerify: true}} {
		must(t, postVia(t, r, url))
	}
	shared := New(Timeouts{})
	first, _ := shared.Via(Route{CA: ca})
	if second, _ := shared.Via(Route{CA: ca}); first != second {
		t.Error("equal routes do not share connections")
	}
}

func TestOnlyFilesInTheFolderCanBeNamed(t *testing.T) {
	_, ca := serveTLS(t, nil, nil)
	base := t.TempDir()
	dir, outside := filepath.Join(base, "certs"), filepath.Join(base, "ca.pem")
	must(t, errors.Join(os.Mkdir(dir, 0o700), os.WriteFile(outside, []byte(ca), 0o600), os.Symlink(outside, filepath.Join(dir, "link"))))
	for _, name := range []string{outside, "../ca.pem", "link", "absent", "."} {
		if _, err := Default.Via(Route{CA: name, Dir: dir}); err == nil || !strings.Contains(err.Error(), "readable file under") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestClientCertificateIsReadForEachConnection(t *testing.T) {
	var presented atomic.Value
	url, ca := serveTLS(t, &tls.Config{ClientAuth: tls.RequireAnyClientCert}, func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.ReadAll(r.Body)
		presented.Store(r.TLS.PeerCertificates[0].DNSNames[0])
		w.Header().Set("Connection", "close")
	})
	if postVia(t, Route{CA: ca}, url) == nil {
		t.Error("got through without a certificate")
	}
	dir, parent := t.TempDir(), New(Timeouts{})
	var c *Client
	for _, name := range []string{"first", "renewed"} {
		key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
		must(t, err)
		template := &x509.Certificate{DNSNames: []string{name}, NotAfter: time.Now().Add(time.Hour)}
		cert, certErr := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
		der, keyErr := x509.MarshalECPrivateKey(key)
		text := pemText("CERTIFICATE", cert) + pemText("EC PRIVATE KEY", der)
		must(t, errors.Join(certErr, keyErr, os.WriteFile(filepath.Join(dir, "client.pem"), []byte(text), 0o600)))
		if c == nil {
			c, err = parent.Via(Route{CA: ca, Cert: "client.pem", Key: "client.pem", Dir: dir})
			must(t, err)
		}
		if must(t, post(t, c, url, strings.NewReader("x"))); presented.Load() != name {
			t.Errorf("the server saw %v, want %s", presented.Load(), name)
		}
	}
}

func TestProxy(t *testing.T) {
	url, ca := serveTLS(t, nil, func(_ http.ResponseWriter, r *http.Request) { _, _ = io.ReadAll(r.Body) })
	var tunnels atomic.Int32
	proxy := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Proxy-Authorization") == "" || r.Method != http.MethodConnect || "https://"+r.Host != url {
			w.WriteHeader(http.StatusProxyAuthRequired)
			return
		}
		far, err := net.Dial("tcp", r.Host)
		if err != nil {
			t.Error(err)
			return
		}
		tunnels.Add(1)
		near, _, _ := http.NewResponseController(w).Hijack()
		_, _ = io.WriteString(near, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(near, far); near.Close() }()
		go func() { _, _ = io.Copy(far, near); far.Close() }()
	})
	withUser := strings.Replace(proxy, "://", "://user:secret@", 1)
	expectSetUpError(t, postVia(t, Route{CA: ca, Proxy: proxy}, url), "the proxy refused the connection (HTTP 407)")
	expectSetUpError(t, postVia(t, Route{Proxy: withUser}, proxy), "only HTTPS")
	if must(t, postVia(t, Route{CA: ca, Proxy: withUser}, url)); tunnels.Load() != 1 {
		t.Errorf("made %d tunnels, want 1", tunnels.Load())
	}
}
