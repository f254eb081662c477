package objectstore

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"

	"github.com/deliver-logs/deliver/internal/bucket"
	"github.com/deliver-logs/deliver/internal/destination"
	"github.com/deliver-logs/deliver/internal/egress"
)

const maxKeyBytes = 1024

// NewS3 returns the destination for an s3:// or r2:// URL.
func NewS3(u *url.URL, client *egress.Client) (destination.Destination, error) {
	cfg, err := bucket.ParseS3(u)
	if err != nil {
		return nil, err
	}
	folder := cfg.Prefix
	if err := checkPlaceholders(folder); err != nil {
		return nil, err
	}
	if len(objectKey(folder, destination.Batch{})) > maxKeyBytes {
		return nil, fmt.Errorf("the path is too long: with the object's name it must fit in %d bytes", maxKeyBytes)
	}
	cfg.Prefix, cfg.NoRetry, cfg.Client = "", true, client
	return &store{
		info: destination.Info{
			Scheme: u.Scheme, Name: destination.Name(u), Identity: "s3:" + cfg.Endpoint + "/" + cfg.Bucket + "/" + folder,
			ExactlyOnce: true, Limits: limits(64),
		},
		bucket: bucket.NewS3(cfg), folder: folder, classify: classifyS3,
	}, nil
}

func classifyS3(err error) *destination.Error {
	e := destination.Classify(err)
	e.Reason = err.Error()
	var code string
	if failure, ok := errors.AsType[*bucket.S3Error](err); ok {
		code = failure.Code
	}
	switch {
	case code == "SlowDown":
		e.Class = destination.Throttled
	case code == "EntityTooLarge":
		e.Class = destination.TooLarge
	case code == "RequestTimeout", code == "IncompleteBody", code == "BadDigest":
		e.Class = destination.Unavailable
	case e.Class == destination.Refused:
		// A store never reads the rows, so they are not what it objects to.
		e.Class = destination.Setup
	case e.Status == http.StatusServiceUnavailable && code == "":
		// A proxy may have answered for a store that did write, and a wrong guess would mean a duplicate.
		e.MayHaveArrived = true
	}
	return e
}
