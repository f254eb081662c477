// Package buckettest finds the S3 server that scripts/test-integration starts.
package buckettest

import (
	"crypto/rand"
	"net/url"
	"os"
	"testing"
)

// S3 is a folder of one test's own on the server.
type S3 struct{ Endpoint, Bucket, Folder, Key, Secret string }

// NewS3 fails the test if the server is not there.
func NewS3(t testing.TB) S3 {
	t.Helper()
	s := S3{
		Endpoint: os.Getenv("DELIVER_TEST_S3_ENDPOINT"), Bucket: os.Getenv("DELIVER_TEST_S3_BUCKET"), Folder: rand.Text(),
		Key: os.Getenv("DELIVER_TEST_S3_KEY"), Secret: os.Getenv("DELIVER_TEST_S3_SECRET"),
	}
	if s.Endpoint == "" {
		t.Fatal("no S3 server: run these tests with `make test-integration`")
	}
	return s
}

// URL is the folder's s3:// URL.
func (s S3) URL() string {
	query := url.Values{"endpoint": {s.Endpoint}, "access-key-id": {s.Key}, "secret-access-key": {s.Secret}}
	return "s3://" + s.Bucket + "/" + s.Folder + "?" + query.Encode()
}
