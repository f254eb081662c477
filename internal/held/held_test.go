package held

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/deliver-logs/deliver/internal/bucket"
)

const content = "first\n\xffsecond\n"

var entries = []Entry{
	{Offset: 7, Arrival: time.Unix(5, 0).UTC(), Size: 5, Field: "n", Reason: "invalid cast"},
	{Offset: 7, Index: 3, Arrival: time.Unix(5, 0).UTC(), Size: 7, Reason: "not JSON"},
}

func written(t *testing.T) (b bucket.Bucket, path string, object []byte) {
	t.Helper()
	dir := t.TempDir()
	b, err := bucket.Open(dir)
	if err != nil {
		t.Fatal(err)
	}
	err = Write(t.Context(), b, "key", entries, func(w io.Writer) error {
		_, err := io.WriteString(w, content)
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	path = filepath.Join(dir, "key")
	if object, err = os.ReadFile(path); err != nil {
		t.Fatal(err)
	}
	return b, path, object
}

func readAll(ctx context.Context, b bucket.Bucket, key string) ([]Entry, string, error) {
	r, err := Open(ctx, b, key)
	if err != nil {
		return nil, "", err
	}
	defer r.Close()
	records, err := io.ReadAll(r)
	return r.Entries, string(records), err
}

func TestAWriteThatRunsOutOfRoomLeavesNothing(t *testing.T) {
	dir, full := t.TempDir(), errors.New("full")
	b, err := bucket.Open(dir)
	if err != nil {
		t.Fatal(err)
	}
	room := int64(200 << 10)
	b = WithinRoom(b, func(n int64) error {
		if room -= n; room < 0 {
			return full
		}
		return nil
	})
	err = Write(t.Context(), b, "key", entries, func(w io.Writer) error {
		_, err := io.CopyN(w, rand.Reader, 1<<20)
		return err
	})
	if left, _ := os.ReadDir(dir); !errors.Is(err, full) || len(left) > 0 {
		t.Fatalf("got %v, and the folder has %v", err, left)
	}
}

func TestRecordsComeBackAsWritten(t *testing.T) {
	b, _, _ := written(t)
	r, err := Open(t.Context(), b, "key")
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	var got strings.Builder
	if err := errors.Join(r.CopyNext(&got, r.Entries[0], 2), r.CopyNext(&got, r.Entries[1], 100)); err != nil {
		t.Fatal(err)
	}
	if !reflect.DeepEqual(r.Entries, entries) || got.String() != "fi\xffsecond" {
		t.Errorf("got %+v, %q", r.Entries, got.String())
	}
}

func TestDamageIsNeverReadAsRecords(t *testing.T) {
	b, path, object := written(t)
	for i := range object {
		flipped := bytes.Clone(object)
		flipped[i] ^= 0x10
		for _, damaged := range [][]byte{object[:i], flipped} {
			if err := os.WriteFile(path, damaged, 0o600); err != nil {
				t.Fatal(err)
			}
			got, records, err := readAll(t.Context(), b, "key")
			harmless := err == nil && records == content && reflect.DeepEqual(got, entries)
			newerVersion := err != nil && i >= len(magic) && i < len(header)
			if !harmless && !newerVersion && !errors.Is(err, ErrDamaged) {
				t.Errorf("at byte %d of %d: %q, %v", i, len(damaged), records, err)
			}
		}
	}
	if _, _, err := readAll(t.Context(), b, "missing"); !errors.Is(err, ErrDamaged) {
		t.Errorf("a missing object: %v", err)
	}
}

// fixedBucket answers every Get with one body.
type fixedBucket struct {
	bucket.Bucket
	body io.Reader
}

func (b fixedBucket) Get(context.Context, string, bucket.Range) (io.ReadCloser, error) {
	return io.NopCloser(b.body), nil
}

func TestAnOutageOrANewerFormatIsNotDamage(t *testing.T) {
	_, _, object := written(t)
	for _, body := range []io.Reader{
		io.MultiReader(bytes.NewReader(object[:len(object)-4]), iotest.ErrReader(io.ErrUnexpectedEOF)),
		strings.NewReader(magic + "2\n"),
	} {
		if _, _, err := readAll(t.Context(), fixedBucket{body: body}, "key"); err == nil || errors.Is(err, ErrDamaged) {
			t.Errorf("got %v", err)
		}
	}
}

func TestAFailedWriteLeavesNoObject(t *testing.T) {
	b, _, _ := written(t)
	cause := errors.New("the log cannot be read")
	if err := Write(t.Context(), b, "other", entries, func(io.Writer) error { return cause }); !errors.Is(err, cause) {
		t.Errorf("got %v", err)
	}
	if _, err := b.Get(t.Context(), "other", bucket.Range{}); !errors.Is(err, bucket.ErrNotFound) {
		t.Errorf("got %v", err)
	}
}
