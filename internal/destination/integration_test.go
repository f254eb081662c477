//go:build integration

package destination_test

import (
	"io"
	"net/http/httputil"
	"net/url"
	"testing"

	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/deliver-logs/deliver/internal/bucket/buckettest"
)

func init() { networkTargets["minio"] = minioTarget }

func minioTarget(t *testing.T) target {
	server := buckettest.NewS3(t)
	endpoint, err := url.Parse(server.Endpoint)
	must(t, err)
	g := newGate(t, httputil.NewSingleHostReverseProxy(endpoint))
	gated := server
	gated.Endpoint, gated.Folder = g.url, server.Folder+"/{DATE}"

	client := s3.New(s3.Options{
		Region: "us-east-1", BaseEndpoint: &server.Endpoint, UsePathStyle: true,
		Credentials: credentials.NewStaticCredentialsProvider(server.Key, server.Secret, ""),
	})
	return g.target(gated.URL(), func() map[string][]byte {
		list, err := client.ListObjectsV2(t.Context(), &s3.ListObjectsV2Input{Bucket: &server.Bucket, Prefix: &server.Folder})
		must(t, err)
		bodies := map[string][]byte{}
		for _, entry := range list.Contents {
			object, err := client.GetObject(t.Context(), &s3.GetObjectInput{Bucket: &server.Bucket, Key: entry.Key})
			must(t, err)
			bodies[*entry.Key], err = io.ReadAll(object.Body)
			must(t, err)
			must(t, object.Body.Close())
		}
		return bodies
	})
}
