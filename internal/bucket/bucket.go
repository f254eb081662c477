// Package bucket keeps named objects in a local folder or in S3, durably and whole.
package bucket

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"net/url"
	"path"
	"strings"
)

// ErrNotFound is what Get's error wraps when there is no such object.
var ErrNotFound = errors.New("object not found")

var errBadKey = errors.New(`an object's key must be a relative path with no empty, "." or ".." element`)

// A Bucket is safe for concurrent use. Keys are relative paths with "/" between elements.
// No error holds a credential or text from a server's reply.
type Bucket interface {
	// Put streams body into the object key, replacing any that was there. The object is durable
	// when Put returns nil. Readers see all of it or none of it, after a crash too.
	Put(ctx context.Context, key string, body io.Reader) error
	// Get reads a range of an object. The caller closes the result.
	Get(ctx context.Context, key string, r Range) (io.ReadCloser, error)
	// Delete removes an object. It is no error if there is none.
	Delete(ctx context.Context, key string) error
}

// A Range is Length bytes from Offset, or fewer if the object ends first.
// A Length of 0 reads to the end, so the zero Range is the whole object.
type Range struct{ Offset, Length int64 }

// Open returns the bucket at location: a folder's path, or a file://, s3:// or r2:// URL
// (see ParseS3). It creates a folder and clears it of what a crash left; it does not contact S3.
func Open(location string) (Bucket, error) {
	if !strings.Contains(location, "://") {
		return openFolder(location)
	}
	u, err := url.Parse(location)
	if err != nil {
		// The parser's message quotes the URL, credentials included.
		return nil, errors.New("the bucket's location is not a valid URL")
	}
	if u.Scheme == "file" {
		dir, err := FilePath(u)
		if err != nil {
			return nil, err
		}
		return openFolder(dir)
	}
	cfg, err := ParseS3(u)
	if err != nil {
		return nil, err
	}
	return NewS3(cfg), nil
}

// ContentType is the media type for an object's name.
func ContentType(key string) string {
	types := map[string]string{".gz": "application/gzip", ".zst": "application/zstd", ".parquet": "application/vnd.apache.parquet"}
	return cmp.Or(types[path.Ext(key)], "application/octet-stream")
}

func checkKey(key string) error {
	if key == "." || !fs.ValidPath(key) {
		return errBadKey
	}
	return nil
}
