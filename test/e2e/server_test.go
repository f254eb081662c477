package e2e

import (
	"bufio"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/deliver-logs/deliver/test/harness"
)

func TestProbesMetricsAndLogs(t *testing.T) {
	s := start(t)
	for _, path := range []string{"/healthz", "/readyz"} {
		harness.Equal(t, path, s.CallAs("", "GET", path, nil).Body, "ok\n")
	}
	s.Create(harness.Jobs, jobTo(s.Folder("a"), nil))
	s.CallAs("", "GET", harness.Jobs, nil)
	harness.Equal(t, "creations", s.Metric(`deliver_api_requests_total{operation="create-job",status="200"}`), 1)
	harness.Equal(t, "refusals", s.Metric(`deliver_api_requests_total{operation="list-jobs",status="401"}`), 1)
	s.Stop()
	for line := range strings.Lines(s.Log()) {
		if !json.Valid([]byte(line)) {
			t.Errorf("a log line is not JSON: %s", line)
		}
	}
}

func TestAFullDiskIsNotReady(t *testing.T) {
	s := start(t, "--disk-reserve", "1EiB")
	harness.Equal(t, "a push", s.Call("POST", "/ingest/http_requests", firstRecord).Status, 503)
	wantError(t, s.CallAs("", "GET", "/readyz", nil), 503, "disk")
	harness.Equal(t, "liveness", s.CallAs("", "GET", "/healthz", nil).Status, 200)
}

func TestTwoServersCannotShareAFolder(t *testing.T) {
	s := start(t)
	job := s.Create(harness.Jobs, jobTo(s.Folder("a"), nil))
	second := s.Command()
	output, _ := second.CombinedOutput()
	if second.ProcessState.ExitCode() != 1 || !strings.Contains(string(output), "another") {
		t.Errorf("the second server: %v: %s", second.ProcessState, output)
	}
	s.Push("http_requests", firstRecord)
	harness.Equal(t, "the first server's ledger", s.Settled(job), harness.Ledger{Read: 1, Delivered: 1})
}

// pushInProgress is a push that the server has begun to read.
type pushInProgress struct {
	net.Conn
	replies *bufio.Reader
}

func beginPush(t *testing.T, s *harness.Server, size int) pushInProgress {
	t.Helper()
	conn := dial(t, s)
	push := pushInProgress{conn, bufio.NewReader(conn)}
	fmt.Fprintf(conn, "POST /ingest/http_requests HTTP/1.1\r\nHost: test\r\nAuthorization: Bearer %s\r\n"+
		"Expect: 100-continue\r\nContent-Length: %d\r\n\r\n", harness.AdminToken, size)
	harness.Equal(t, "the interim status", push.status(t), 100)
	return push
}

func (p pushInProgress) status(t *testing.T) int {
	t.Helper()
	response, err := http.ReadResponse(p.replies, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	return response.StatusCode
}

func dial(t *testing.T, s *harness.Server) net.Conn {
	t.Helper()
	conn, err := net.Dial("tcp", strings.TrimPrefix(s.URL(), "http://"))
	harness.Must(t, err)
	t.Cleanup(func() { conn.Close() })
	return conn
}

func TestShutdownFinishesRequestsAndDeliversWhatWaits(t *testing.T) {
	s := start(t, "--shutdown-timeout", "80s")
	s.Create(harness.Jobs, jobTo(s.Folder("a"), object{"max_upload_interval_seconds": 300, "transformer_id": newTransformer(s, rayOnly).ID}))
	s.Push("http_requests", firstRecord)
	push := beginPush(t, s, len(secondRecord))
	engines := s.Engines()

	s.Signal(syscall.SIGTERM)
	harness.Eventually(t, "the shutdown to begin", func() bool { return strings.Contains(s.Log(), "shutting down") })
	_, err := io.WriteString(push, secondRecord)
	harness.Must(t, err)
	harness.Equal(t, "the status of the push", push.status(t), 200)
	harness.Equal(t, "the exit status", s.Wait(), 0)
	harness.Equal(t, "the rows", s.FolderRows("a"), []string{`{"RayID":"a"}`, `{"RayID":"b"}`})
	for _, engine := range engines {
		harness.Equal(t, "an engine still runs", harness.Running(engine), false)
	}
}

func TestShutdownGivesUpOnAStalledSenderAndADeadDestination(t *testing.T) {
	receiver := harness.NewReceiver(t)
	receiver.Fail(harness.Unavailable)
	s := start(t, "--shutdown-timeout", "1s")
	job := s.Create(harness.Jobs, jobTo(receiver.URL, nil))
	s.Push("http_requests", firstRecord)
	_, err := io.WriteString(beginPush(t, s, 1000), secondRecord+"\n")
	harness.Must(t, err)
	s.Stop()

	receiver.Fail(harness.Healthy)
	s.Start()
	s.Settled(job)
	harness.Equal(t, "the rows", receiver.Rows(), []string{firstRecord})
}

func TestConnectionsPastTheLimitAreRefusedButProbesAreNot(t *testing.T) {
	s := start(t, "--max-connections", "2")
	first := beginPush(t, s, 10)
	beginPush(t, s, 10)
	reply := s.Call("GET", harness.Jobs, nil)
	wantError(t, reply, 503, "limit of 2 connections")
	harness.Equal(t, "Retry-After", reply.Header.Get("Retry-After"), "1")
	harness.Equal(t, "a probe", s.Call("GET", "/readyz", nil).Status, 200)
	harness.Equal(t, "refusals", s.Metric("deliver_http_connections_refused_total"), 1)

	first.Close()
	harness.Eventually(t, "room for a connection", func() bool { return s.Call("GET", harness.Jobs, nil).Status == 200 })
}

func TestStalledClientsAreCutOff(t *testing.T) {
	s := start(t)
	const post = "POST " + harness.Jobs + " HTTP/1.1\r\nHost: test\r\nContent-Length: 10\r\n"
	stalled := map[string]net.Conn{}
	for name, sent := range map[string]string{
		"in the headers":      post,
		"in a refused body":   post + "\r\n{",
		"in an accepted body": post + "Authorization: Bearer " + harness.AdminToken + "\r\n\r\n{",
	} {
		stalled[name] = dial(t, s)
		_, err := io.WriteString(stalled[name], sent)
		harness.Must(t, err)
	}
	for name, conn := range stalled {
		harness.Must(t, conn.SetReadDeadline(time.Now().Add(time.Minute)))
		if _, err := io.ReadAll(conn); os.IsTimeout(err) {
			t.Errorf("a client that stalled %s kept its connection", name)
		}
	}
}

func TestTLSAndCertificateRenewal(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	certFile, keyFile := filepath.Join(dir, "cert.pem"), filepath.Join(dir, "key.pem")
	s := harness.New(t, "--tls-cert", certFile, "--tls-key", keyFile)
	s.HTTP = issueCertificate(t, certFile, keyFile)
	s.Start()
	job := s.Create(harness.Jobs, jobTo(s.Folder("a"), nil))
	s.Push("http_requests", firstRecord)
	harness.Equal(t, "the ledger", s.Settled(job), harness.Ledger{Read: 1, Delivered: 1})

	plain, err := s.HTTP.Get(strings.Replace(s.URL(), "https", "http", 1) + "/healthz")
	harness.Must(t, err)
	defer plain.Body.Close()
	harness.Equal(t, "the status without TLS", plain.StatusCode, 400)

	s.HTTP = issueCertificate(t, certFile, keyFile)
	harness.Eventually(t, "the renewed certificate", func() bool {
		_, err := s.Send(t.Context(), "", "GET", "/healthz", nil)
		return err == nil
	})
}

// issueCertificate writes a new certificate, and returns an HTTP/2 client that trusts only it.
func issueCertificate(t *testing.T, certFile, keyFile string) *http.Client {
	public, private, err := ed25519.GenerateKey(nil)
	harness.Must(t, err)
	template := &x509.Certificate{IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotAfter: time.Now().Add(time.Hour)}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	harness.Must(t, err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	harness.Must(t, err)
	certPEM := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})
	harness.Must(t, os.WriteFile(certFile, certPEM, 0o600))
	harness.Must(t, os.WriteFile(keyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), 0o600))

	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(certPEM)
	return &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, ForceAttemptHTTP2: true}}
}
