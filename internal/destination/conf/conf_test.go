package conf

import (
	"encoding/base64"
	"encoding/pem"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/deliver-logs/deliver/internal/destination"
)

// Parse contacts nothing, so none of the hosts here is looked up or dialled.
func TestRefused(t *testing.T) {
	const keys = "access-key-id=K&secret-access-key=hunter2"
	for conf, want := range map[string]string{
		"":                                                     "not a URL",
		"hunter2":                                              "not a URL",
		"https://u:hunter2@h:x/":                               "not a URL",
		"ftp://u:hunter2@h/":                                   `unknown destination scheme "ftp"; use one of azure, clickhouse, datadog,`,
		"https://h/" + strings.Repeat("x", 4096):               "over 4096 characters",
		"https:///path":                                        "followed by a host",
		"https://h:99999/":                                     "at most 65535",
		"https://h/?header_A=hunter2#x":                        "write it as %23",
		"https://h/?header_A=hunter2%":                         "not URL-encoded",
		"https://h/?header_A=hunter2%0D%0AB:%20c":              "header_A has a control character",
		"https://h/?header_A:hunter2":                          "form header_Name=value",
		"https://h/?header_content-length=1":                   "header_content-length cannot be set",
		"https://h/?header_Content-Encoding=br":                "can only be gzip",
		"https://h/?header_A=REDACTED":                         "in place of a secret",
		"http://169.254.169.254/":                              "link-local",
		"http://[fe80::1%25eth0]/":                             "link-local",
		"s3://logs/x?endpoint=169.254.169.254":                 "link-local",
		"s3://logs/x?" + keys:                                  "needs a region",
		"s3://logs/x?region=a.b/c":                             "needs a region",
		"s3://logs/x?region=r&secret=hunter2":                  `unknown parameter "secret"`,
		"s3://logs/x?region=r&hunter2":                         "has no value",
		"s3://logs/x?region=r&region=s":                        `"region" is given twice`,
		"s3://logs/x?region=r&access-key-id=K":                 "or neither",
		"s3://logs/x?region=r&sse=kms":                         "must be AES256",
		"s3://logs/x?endpoint=h/logs":                          "endpoint must be a host",
		"s3://logs/x?endpoint=u:hunter2@h":                     "endpoint must be a host",
		"s3://K:hunter2@logs/x?region=r":                       "not before an @",
		"s3://h:9000/logs?region=r":                            "a host goes in the endpoint parameter",
		"s3://logs/a/../b?region=r":                            `".." element`,
		"s3://logs/{date}?region=r":                            `unknown placeholder "{date}"`,
		"s3://logs/" + strings.Repeat("x", 1000) + "?region=r": "path is too long",
		"r2://logs/x?" + keys:                                  "needs account-id",
		"r2://logs/x?account-id=evil.example/&" + keys:         "needs account-id",
		"r2://logs/x?account-id=a&region=r&" + keys:            `unknown parameter "region"`,
		"s3://logs/x?region=r&format=parquet&compression=zstd": "give one of",
		"gs://logs/a/../b":                                     `".." element`,
		"gs://h:1/logs":                                        "bucket's name",
		"gs://logs?endpoint=169.254.169.254":                   "link-local",
		"gs://logs?credentials=hunter2":                        "service account's JSON key",
		"gs://logs?credentials=base64:" + base64.StdEncoding.EncodeToString([]byte(`{"type":"external_account"}`)): "service account's JSON key",
		"azure://a.blob.core.windows.net?sig=hunter2":                                                              "CONTAINER",
		"azure://h.example/logs":                            "needs a SAS",
		"azure://a.blob.core.windows.net.h.example/logs":    "needs a SAS",
		"azure://a.blob.core.windows.net/logs?tls=false":    "needs a SAS",
		"azure://h/logs?sig=hunter2&comp=tags":              "not part of a SAS",
		"kinesis://logs?" + keys:                            "region=REGION",
		"kinesis://logs?region=h.example/":                  "region=REGION",
		"kinesis://logs?region=r&endpoint=169.254.169.254":  "link-local",
		"splunk://h/services/collector/health":              "must end in",
		"splunk://h?ack-timeout=hunter2":                    "ack-timeout must be a duration",
		"splunk://h?tls=hunter2":                            "tls must be true or false",
		"splunk://h?max-record-bytes=0":                     "max-record-bytes must be a number",
		"splunk://169.254.169.254":                          "link-local",
		"elasticsearch://h":                                 "name of an index",
		"elasticsearch://h/Logs":                            "in lower case",
		"elasticsearch://h/..":                              "name of an index",
		"elasticsearch://h/logs-{DAY}":                      "unknown placeholder",
		"loki://h?label_a-b=hunter2":                        "label_NAME=value",
		"clickhouse://h/a%60%20SELECT":                      "/DATABASE/TABLE",
		"clickhouse://h/t?setting=hunter2;b":                "not percent-encoded",
		"clickhouse://h/t?query=hunter2":                    "query cannot be set",
		"https://h/?proxy=hunter2":                          "proxy must be a URL",
		"https://h/?proxy=http://u:hunter2@169.254.169.254": "link-local",
		"https://h/?tls-ca=hunter2.pem":                     "without --destination-certs",
		"https://h/?tls-ca=-----BEGIN+hunter2":              "no certificate",
		"https://h/?tls-key=-----BEGIN+hunter2":             "a certificate and its key",
		"https://h/?tls-ca=a&tls-ca=b":                      "given twice",
		"file:///tmp/x":                                     "--file-root",
	} {
		_, err := Parse(conf, Options{})
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%.80s: got %v, want %s", conf, err, want)
		}
	}
}

// Through a proxy of its own, a job that chooses whom to trust could read the server's token.
func TestTheServersIdentityNeedsTheServersTrust(t *testing.T) {
	server := httptest.NewTLSServer(nil)
	server.Close()
	ca, dir := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "ca.pem"), ca, 0o600); err != nil {
		t.Fatal(err)
	}
	const role = "kinesis://logs?region=r&sts-assume-role-arn=a&"
	check := func(conf string, allowed bool) {
		_, err := Parse(conf, Options{TLSDir: dir})
		if (err == nil) != allowed || err != nil && !strings.Contains(err.Error(), "the server's own identity") {
			t.Errorf("%.90s: got %v, want allowed: %v", conf, err, allowed)
		}
	}
	for route, trusted := range map[string]bool{
		"proxy=http://p": true, "tls-ca=ca.pem": true,
		"insecure-skip-verify=true": false, "tls-ca=" + url.QueryEscape(string(ca)): false,
	} {
		for _, own := range []string{"gs://logs?", "azure://a.blob.core.windows.net/logs?", role} {
			check(own+route, trusted)
		}
		for _, given := range []string{"gs://logs?endpoint=h&", "azure://h/logs?sig=S&", role + "access-key-id=K&secret-access-key=S&"} {
			check(given+route, true)
		}
	}
	check(role+"sts-endpoint=h", false)
}

func TestFileRoot(t *testing.T) {
	base := t.TempDir()
	root := filepath.Join(base, "root")
	for _, err := range []error{
		os.MkdirAll(root+"/real", 0o700), os.Mkdir(root+"-other", 0o700),
		os.Symlink(root+"/real", root+"/in"), os.Symlink(base, root+"/out"), os.Symlink("..", root+"/up"),
		os.Symlink(base+"/absent", root+"/dangling"), os.Symlink(root, base+"/alias"),
	} {
		if err != nil {
			t.Fatal(err)
		}
	}
	const outside = "must lie under the file root"
	for path, want := range map[string]string{
		root: "", root + "/new/{DATE}/": "", root + "/in/x": "", base + "/alias/x": "",
		base: outside, root + "-other": outside, root + "/out/x": outside, root + "/up/x": outside,
		root + "/../x": `".."`, root + "/out/%2e%2e/root": `".."`,
		root + "/dangling/x": "no such file", root + "/x?mode=1": `unknown parameter "mode"`, "logs/x": "absolute path",
	} {
		for _, fileRoot := range []string{root, base + "/alias"} {
			_, err := Parse("file://"+path, Options{FileRoot: fileRoot})
			if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
				t.Errorf("%s under %s: got %v, want %q", path, fileRoot, err, want)
			}
		}
	}
}

func TestMaskAndName(t *testing.T) {
	for conf, want := range map[string]string{
		"s3://logs/a/{DATE}?region=r&access-key-id=K&secret-access-key=S&endpoint=h": "s3://logs/a/{DATE}?region=r&access-key-id=REDACTED&secret-access-key=REDACTED&endpoint=h",
		"https://user:pw@h:8443/v1/logs?header_Authorization=Bearer%20T&format=x":    "https://REDACTED@h:8443/v1/logs?header_Authorization=REDACTED&format=x",
		"https://h/?Api-Key=K&k=V&T&dG9rZW4=":                                        "https://h/?Api-Key=REDACTED&k=REDACTED&REDACTED&REDACTED",
		"https://h/receiver/v1/http/ZaVnC4dhaV39Tn37_x-y==":                          "https://h/receiver/v1/http/REDACTED",
		"https://h/inputs/0b7c1f0e-3d5a-4c1b-9e2f-6a8d7c5b4e3f/tag":                  "https://h/inputs/REDACTED/REDACTED",
		"datadog://h/v1/input/0b7c1f0e3d5a4c1b9e2f6a8d7c5b4e3f":                      "datadog://h/v1/input/REDACTED",
		"otlp://h/receiver/v1/otlp/ZaVnC4dhaV39Tn37_x-y==/v1/logs":                   "otlp://h/receiver/v1/otlp/REDACTED/v1/logs",
		"opensearch://h/ZaVnC4dhaV39Tn37/logs-{DATASET}-default/_bulk":               "opensearch://h/REDACTED/logs-{DATASET}-default/_bulk",
		"clickhouse://h/logs/http_requests_2030_archive":                             "clickhouse://h/logs/http_requests_2030_archive",
		"kafka://h:9092/http_requests_2030_archive":                                  "kafka://h:9092/http_requests_2030_archive",
		"sumo://h/receiver/v1/http/short":                                            "sumo://h/receiver/v1/http/REDACTED",
		"azure://h/logs/{DATE}?sig=S&compression=zstd":                               "azure://h/logs/{DATE}?sig=REDACTED&compression=zstd",
		"loki://h?proxy=http://u:pw@p&tls=true":                                      "loki://h?proxy=REDACTED&tls=true",
		"http://h/ingest/zero_trust_network_sessions":                                "http://h/ingest/REDACTED",
		"https://h/hunter/":                        "https://h/REDACTED/",
		"splunk://h/sesame/services/collector/raw": "splunk://h/REDACTED/services/collector/raw",
		"loki://h/loki/api/v1/push":                "loki://h/loki/api/v1/push",
	} {
		if got := destination.Mask(conf); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
		name, _, _ := strings.Cut(strings.Replace(want, "REDACTED@", "", 1), "?")
		if dest, err := Parse(conf, Options{}); err != nil || dest.Info().Name != name {
			t.Errorf("%s: got %+v, %v; want the name %s", conf, dest, err, name)
		}
		if _, err := Parse(want, Options{}); (err == nil) != (want == conf) {
			t.Errorf("parsing %s: %v", want, err)
		}
	}
	for _, conf := range []string{"hunter2", "user:hunter2@h", "https://u:hunter2@h:x/"} {
		if got := destination.Mask(conf); got != destination.Redacted {
			t.Errorf("%s: got %s", conf, got)
		}
	}
}

func TestNewRelicIsKnownByItsHost(t *testing.T) {
	for host, want := range map[string]bool{
		"log-api.newrelic.com": true, "log-api.eu.newrelic.com": true, "log-api.newrelic.com.h.example": false,
	} {
		dest, err := Parse("https://"+host+"/log/v1?Api-Key=K&format=cloudflare", Options{})
		if err != nil || dest.Info().WantsTimes != want {
			t.Errorf("%s: got %+v, %v", host, dest, err)
		}
	}
}
