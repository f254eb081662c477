// Package objectstore delivers each batch as one gzip object, to a folder or an S3 bucket.
// The object's name depends only on the batch, so sending it again replaces it.
package objectstore

import (
	"context"
	"fmt"
	"path"
	"regexp"
	"strings"

	"github.com/deliver-logs/deliver/internal/bucket"
	"github.com/deliver-logs/deliver/internal/destination"
)

const datePlaceholder = "{DATE}"

var placeholder = regexp.MustCompile(`\{[^{}/]*\}`)

type store struct {
	info   destination.Info
	bucket bucket.Bucket
	// folder is where in the bucket the objects go. It may have placeholders.
	folder   string
	classify func(error) *destination.Error
}

func limits(concurrency int) destination.Limits {
	return destination.Limits{
		DefaultBytes: 100_000_000, DefaultRows: 100_000,
		// Below S3's 5 GB for one request, even if the rows do not compress.
		MaxBytes: 4_000_000_000, MaxRows: 100_000_000,
		MaxConcurrency: concurrency,
	}
}

func (s *store) Info() destination.Info { return s.info }

func (s *store) Send(ctx context.Context, b destination.Batch) (destination.Sent, error) {
	key, body := objectKey(s.folder, b), b.Body()
	if err := s.bucket.Put(ctx, key, body.Reader()); err != nil {
		return destination.Sent{}, s.classify(err)
	}
	return body.Sent(key), nil
}

// objectKey has Logpush's shape. Its date is the batch's, not today's, so that a retry after
// midnight replaces the same object.
func objectKey(folder string, b destination.Batch) string {
	const stamp = "20060102T150405Z"
	start, end := b.Start.UTC(), b.End.UTC()
	name := fmt.Sprintf("%s_%s_%s.log.gz", start.Format(stamp), end.Format(stamp), b.ID())
	return path.Join(strings.ReplaceAll(folder, datePlaceholder, start.Format("20060102")), name)
}

func checkPlaceholders(folder string) error {
	for _, name := range placeholder.FindAllString(folder, -1) {
		if name != datePlaceholder {
			return fmt.Errorf("unknown placeholder %q in the path; use %s", name, datePlaceholder)
		}
	}
	return nil
}
