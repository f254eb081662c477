package held

import (
	"bytes"
	"context"
	"errors"
	"io"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/deliver-logs/deliver/internal/bucket"
)

// oneObject is a bucket in memory, since a folder's syncs would leave little time to fuzz.
type oneObject struct {
	bucket.Bucket
	content []byte
}

func (o oneObject) Get(context.Context, string, bucket.Range) (io.ReadCloser, error) {
	return io.NopCloser(bytes.NewReader(o.content)), nil
}

// An object reads back as it was written. A changed one does too, or is refused in fixed words.
func FuzzOpen(f *testing.F) {
	f.Add([]byte("first"), uint16(40), uint8(1), []byte{0})
	f.Add([]byte("\xff\n"), uint16(13), uint8(1), []byte("2"))
	f.Add([]byte{}, uint16(60), uint8(255), []byte{})
	f.Fuzz(func(t *testing.T, record []byte, at uint16, cut uint8, patch []byte) {
		want, wantEntries := string(record)+"\n", []Entry{{Offset: int64(at), Size: int64(len(record)), Reason: "not JSON"}}
		var buffer bytes.Buffer
		if err := encode(&buffer, wantEntries, func(w io.Writer) error { _, err := io.WriteString(w, want); return err }); err != nil {
			t.Fatal(err)
		}
		object := buffer.Bytes()
		changed := slices.Concat(object[:min(int(at), len(object))], patch, object[min(int(at)+int(cut), len(object)):])
		for _, content := range [][]byte{object, changed} {
			gotEntries, got, err := readAll(t.Context(), oneObject{content: content}, "key")
			switch {
			case err == nil && got == want && reflect.DeepEqual(gotEntries, wantEntries):
			case err == nil, bytes.Equal(content, object):
				t.Fatalf("read %q, %+v, %v", got, gotEntries, err)
			case errors.Is(err, ErrDamaged) && strings.HasSuffix(err.Error(), "key cannot be decoded"):
			case !strings.HasSuffix(err.Error(), "run a newer deliver"):
				t.Fatalf("the error is %v", err)
			}
		}
	})
}
