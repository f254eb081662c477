//go:build integration

package bucket

import (
	"strings"
	"testing"

	"github.com/deliver-logs/deliver/internal/bucket/buckettest"
)

func TestRealS3(t *testing.T) { testContract(t, open(t, buckettest.NewS3(t).URL())) }

func TestRealS3SetUpErrors(t *testing.T) {
	for want, change := range map[string]func(*buckettest.S3){
		"HTTP 403 Forbidden (SignatureDoesNotMatch)": func(s *buckettest.S3) { s.Secret = "wrong" },
		"HTTP 403 Forbidden (InvalidAccessKeyId)":    func(s *buckettest.S3) { s.Key = "wrong" },
		"HTTP 404 Not Found (NoSuchBucket)":          func(s *buckettest.S3) { s.Bucket = "absent" },
	} {
		server := buckettest.NewS3(t)
		change(&server)
		b := open(t, server.URL())
		_, getErr := b.Get(t.Context(), "x", Range{})
		for _, err := range []error{b.Put(t.Context(), "x", strings.NewReader("x")), getErr} {
			if err == nil || err.Error() != want {
				t.Errorf("got %v, want %s", err, want)
			}
		}
	}
}
