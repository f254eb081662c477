package objectstore

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"

	"github.com/deliver-logs/deliver/internal/bucket"
	"github.com/deliver-logs/deliver/internal/destination"
	"github.com/deliver-logs/deliver/internal/egress"
)

// NewS3 returns the destination for an s3:// or r2:// URL.
func NewS3(u *url.URL, client *egress.Client) (destination.Destination, error) {
	s, err := newStore(u, 64)
	if err != nil {
		return nil, err
	}
	cfg, err := bucket.ParseS3(u)
	if err != nil {
		return nil, err
	}
	cfg.Prefix, cfg.NoRetry, cfg.Client = "", true, client
	s.put, s.classify = putIn(bucket.NewS3(cfg)), classifyS3
	return s, s.locate("s3:"+cfg.Endpoint+"/"+cfg.Bucket, u.Path)
}

func putIn(b bucket.Bucket) func(context.Context, string, *io.SectionReader) error {
	return func(ctx context.Context, key string, body *io.SectionReader) error { return b.Put(ctx, key, body) }
}

func classifyS3(err error) *destination.Error {
	var code string
	if failure, ok := errors.AsType[*bucket.S3Error](err); ok {
		code = failure.Code
	}
	e := classifyREST(err)
	if code != "" && e.Status == http.StatusServiceUnavailable {
		e = destination.Classify(err) // the store itself answered
	}
	switch e.Reason = err.Error(); code {
	case "SlowDown":
		e.Class = destination.Throttled
	case "EntityTooLarge":
		e.Class = destination.TooLarge
	case "RequestTimeout", "IncompleteBody", "BadDigest":
		e.Class = destination.Unavailable
	}
	return e
}
