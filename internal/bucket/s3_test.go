package bucket

import (
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"strings"
	"sync/atomic"
	"testing"
)

func TestParseS3(t *testing.T) {
	const keys = "&access-key-id=K&secret-access-key=a+b%2Bc/d"
	for text, want := range map[string]S3Config{
		"s3://logs/a/b/?region=eu-west-1&sse=AES256": {Bucket: "logs", Prefix: "a/b", Region: "eu-west-1", Encrypt: true},
		"s3://logs?region=r&endpoint=s3.example.com": {Bucket: "logs", Region: "r", Endpoint: "https://s3.example.com"},
		"s3://logs?endpoint=http://localhost:9000/":  {Bucket: "logs", Region: "us-east-1", Endpoint: "http://localhost:9000"},
		"r2://logs/{DATE}?account-id=abc" + keys: {
			Bucket: "logs", Prefix: "{DATE}", Region: "auto", Endpoint: "https://abc.r2.cloudflarestorage.com",
			AWSKeys: AWSKeys{"K", "a+b+c/d"},
		},
	} {
		u, err := url.Parse(text)
		must(t, err)
		if got, err := ParseS3(u); err != nil || got != want {
			t.Errorf("%s:\n got %+v, %v\nwant %+v", text, got, err, want)
		}
	}
}

func TestS3WithKeysFromTheEnvironmentRetries(t *testing.T) {
	for name, value := range map[string]string{
		"AWS_ACCESS_KEY_ID": "ENVKEY", "AWS_SECRET_ACCESS_KEY": "secret", "AWS_EC2_METADATA_DISABLED": "true",
		"AWS_PROFILE": "", "AWS_CONFIG_FILE": os.DevNull, "AWS_SHARED_CREDENTIALS_FILE": os.DevNull,
	} {
		t.Setenv(name, value)
	}
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/logs/dir/x" || r.Header.Get("X-Amz-Server-Side-Encryption") != "AES256" ||
			!strings.Contains(r.Header.Get("Authorization"), "Credential=ENVKEY/") {
			t.Errorf("got %s with %v", r.URL, r.Header)
		}
		if requests.Add(1) == 1 {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
	defer server.Close()
	must(t, open(t, "s3://logs/dir?sse=AES256&endpoint="+server.URL).Put(t.Context(), "x", strings.NewReader("x")))
	if n := requests.Load(); n != 2 {
		t.Errorf("made %d requests, want 2", n)
	}
}
