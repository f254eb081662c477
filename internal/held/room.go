package held

import (
	"context"
	"io"

	"github.com/deliver-logs/deliver/internal/bucket"
)

// WithinRoom returns b, but if it is a folder, a write fails as soon as check finds no room for its next bytes.
func WithinRoom(b bucket.Bucket, check func(n int64) error) bucket.Bucket {
	if _, local := b.(*bucket.Folder); !local {
		return b
	}
	return checkedBucket{b, check}
}

type checkedBucket struct {
	bucket.Bucket
	check func(n int64) error
}

func (b checkedBucket) Put(ctx context.Context, key string, body io.Reader) error {
	return b.Bucket.Put(ctx, key, checkedBody{body, b.check})
}

type checkedBody struct {
	io.Reader
	check func(n int64) error
}

func (b checkedBody) Read(p []byte) (int, error) {
	n, err := b.Reader.Read(p)
	if refusal := b.check(int64(n)); refusal != nil {
		return 0, refusal
	}
	return n, err
}
