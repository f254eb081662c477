// Package objectstore delivers each batch as one object: to a folder, S3, Google Cloud Storage or
// Azure Blob Storage. The object's name depends only on the batch, so sending it again replaces it.
package objectstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"path"
	"strings"

	"github.com/deliver-logs/deliver/internal/destination"
)

const maxKeyBytes = 1024

var extensions = map[destination.Encoding]string{
	destination.Gzip: ".log.gz", destination.Zstd: ".log.zst", destination.Parquet: ".parquet",
}

type store struct {
	info destination.Info
	// folder is where in the bucket the objects go. It may have placeholders.
	folder   string
	put      func(ctx context.Context, key string, body *io.SectionReader) error
	classify func(error) *destination.Error
}

// newStore takes the parameters that all stores have out of u.
func newStore(u *url.URL, concurrency int) (*store, error) {
	p, err := destination.Take(u, "format", "compression")
	if err != nil {
		return nil, err
	}
	encoding, ok := map[[2]string]destination.Encoding{
		{}: destination.Gzip, {"", "gzip"}: destination.Gzip, {"", "zstd"}: destination.Zstd, {"parquet", ""}: destination.Parquet,
	}[[2]string{p["format"], p["compression"]}]
	if !ok {
		return nil, errors.New("give one of compression=gzip, compression=zstd and format=parquet")
	}
	return &store{info: destination.Info{
		Scheme: u.Scheme, Name: destination.Name(u), ExactlyOnce: true, Encoding: encoding, Accepts: destination.AnyFile,
		Limits: destination.Limits{
			DefaultBytes: 100_000_000, DefaultRows: 100_000,
			// Below the 5 GB that the stores take in one request, even if the rows do not compress.
			MaxBytes: 4_000_000_000, MaxRows: 100_000_000,
			MaxConcurrency: concurrency,
		},
	}}, destination.CheckPlaceholders(u.Path)
}

// locate sets the folder in a bucket that objects go to.
func (s *store) locate(bucket, folder string) error {
	s.folder = strings.Trim(folder, "/")
	s.info.Identity = bucket + "/" + s.folder
	if s.folder != "" && (s.folder == "." || !fs.ValidPath(s.folder)) {
		return errors.New(`the path has an empty, "." or ".." element`)
	}
	if len(s.objectKey(destination.Batch{Dataset: strings.Repeat("x", 64)}))+1 > maxKeyBytes {
		return fmt.Errorf("the path is too long: with the object's name it must fit in %d bytes", maxKeyBytes)
	}
	return nil
}

func (s *store) Info() destination.Info { return s.info }

func (s *store) Send(ctx context.Context, b destination.Batch) (destination.Sent, error) {
	key, body := s.objectKey(b), b.Body()
	if err := s.put(ctx, key, body.Reader()); err != nil {
		return destination.Sent{}, s.classify(err)
	}
	return body.Sent(key), nil
}

// objectKey has Logpush's shape.
func (s *store) objectKey(b destination.Batch) string {
	const stamp = "20060102T150405Z"
	name := fmt.Sprintf("%s_%s_%s%s", b.Start.UTC().Format(stamp), b.End.UTC().Format(stamp), b.ID(), extensions[b.Encoding()])
	return path.Join(destination.Expand(s.folder, b), cmp.Or(b.Name, name))
}
