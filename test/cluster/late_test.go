//go:build integration

package cluster

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync/atomic"
	"testing"

	"github.com/deliver-logs/deliver/internal/bucket/buckettest"
	"github.com/deliver-logs/deliver/test/harness"
)

func TestAnUploadThatLandsAfterATakeoverIsTheSameObject(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 1)
	j := job{s3: buckettest.NewS3(t)}
	// Once armed, the way to the bucket keeps one upload back.
	var armed, kept, landed atomic.Bool
	late, release := context.WithCancel(t.Context())
	proxy := httputil.NewSingleHostReverseProxy(must(url.Parse(j.s3.Endpoint))(t))
	way := httptest.NewServer(http.HandlerFunc(func(reply http.ResponseWriter, r *http.Request) {
		if armed.Swap(false) {
			body, _ := io.ReadAll(r.Body)
			r.Body = io.NopCloser(bytes.NewReader(body))
			kept.Store(true)
			<-late.Done()
			defer landed.Store(true)
		}
		proxy.ServeHTTP(reply, r)
	}))
	defer way.Close()
	defer release()
	slow := j.s3
	slow.Endpoint = way.URL

	first := w.start()
	sql := func(name string) object {
		return object{"name": "t", "code": "SELECT RayID AS " + name + " FROM http_requests"}
	}
	transformer := first.Create(harness.Transformers, sql("before"))
	j.Resource = first.Create(harness.Jobs, object{
		"dataset": dataset, "enabled": true, "max_upload_interval_seconds": 1, "transformer_id": transformer.ID, "destination_conf": slow.URL(),
	})
	armed.Store(true)
	first.Push(dataset, rays(0, 2)...)
	harness.Eventually(t, "an upload", kept.Load)
	wake := first.Pause()

	// Cut anew, the slice would have this record too, and another name.
	second := w.start()
	harness.Result[object](second, "PUT", transformer.Path, sql("after"))
	second.Push(dataset, rays(2, 3)...)
	want := harness.Ledger{Read: 3, Delivered: 3}
	reaches(t, second, j, want)

	release()
	wake()
	harness.Eventually(t, "the late upload", landed.Load)
	first.Stop()
	reaches(t, second, j, want)
	sameRows(t, "the bucket", j.rows(t), []string{`{"before":"0"}`, `{"before":"1"}`, `{"after":"2"}`})
	if message := harness.Result[object](second, "GET", j.Path, nil)["error_message"]; message != nil {
		t.Errorf("the job shows %q", message)
	}
}
