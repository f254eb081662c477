//go:build integration

package e2e

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/deliver-logs/deliver/internal/bucket/buckettest"
	"github.com/deliver-logs/deliver/test/harness"
)

func TestSQLAndHeldRecordsLiveInARealS3Bucket(t *testing.T) {
	store := buckettest.NewS3(t)
	s := start(t, "--bucket", store.URL())
	cast := newTransformer(s, "SELECT CAST(RayID AS BIGINT) AS n FROM http_requests")
	job := s.Create(harness.Jobs, jobTo(s.Folder("a"), object{"transformer_id": cast.ID}))
	s.Stop()
	harness.Must(t, os.RemoveAll(filepath.Join(s.DataDir, "cache")))
	s.Start()
	s.Push("http_requests", `{"RayID":"1"}`, `{"RayID":"x"}`)
	harness.Equal(t, "the ledger", s.Settled(job), harness.Ledger{Read: 2, Delivered: 1, Held: 1})
	harness.Equal(t, "the held record", s.Call("GET", job.Path+"/held/1/content", nil).Body, `{"RayID":"x"}`)

	harness.Result[object](s, "PUT", cast.Path, object{"name": "cast", "code": rayOnly})
	harness.Result[object](s, "POST", job.Path+"/held/redrive", nil)
	harness.Eventually(t, "the redrive", func() bool { return s.Ledger(job) == harness.Ledger{Read: 2, Delivered: 2} })
	harness.Equal(t, "the rows", s.FolderRows("a"), []string{`{"RayID":"x"}`, `{"n":1}`})

	if _, err := os.Stat(filepath.Join(s.DataDir, "bucket")); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("looking for a local bucket: %v", err)
	}
	if strings.Contains(s.Log(), "secret-access-key") || strings.Contains(s.Log(), store.Secret) {
		t.Error("the log shows the bucket's key")
	}
}
