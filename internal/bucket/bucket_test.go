package bucket

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/iotest"
)

func open(t *testing.T, location string) Bucket {
	t.Helper()
	b, err := Open(location)
	must(t, err)
	return b
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func get(t *testing.T, b Bucket, key string, r Range) string {
	t.Helper()
	body, err := b.Get(t.Context(), key, r)
	must(t, err)
	defer body.Close()
	content, err := io.ReadAll(body)
	must(t, err)
	return string(content)
}

// testContract is what every Bucket must do.
func testContract(t *testing.T, b Bucket) {
	ctx := t.Context()
	large := make([]byte, 17<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(large)

	t.Run("ranges of the newest content", func(t *testing.T) {
		const key = "a b/é+%?#/c"
		must(t, b.Put(ctx, key, strings.NewReader("an older and longer object")))
		must(t, b.Put(ctx, key, strings.NewReader("0123456789")))
		for r, want := range map[Range]string{
			{}: "0123456789", {0, 1}: "0", {3, 4}: "3456", {7, 0}: "789", {8, 50}: "89", {10, 0}: "", {50, 2}: "",
		} {
			if got := get(t, b, key, r); got != want {
				t.Errorf("%+v: got %q, want %q", r, got, want)
			}
		}
	})
	t.Run("streams of unknown length", func(t *testing.T) {
		for _, size := range []int{0, 100, len(large)} {
			must(t, b.Put(ctx, "stream", io.MultiReader(bytes.NewReader(large[:size]))))
			if got := get(t, b, "stream", Range{}); got != string(large[:size]) {
				t.Errorf("put %d bytes, and got %d others", size, len(got))
			}
		}
	})
	t.Run("a source that fails changes nothing", func(t *testing.T) {
		must(t, b.Put(ctx, "kept", strings.NewReader("before")))
		for _, size := range []int{100, len(large)} {
			err := b.Put(ctx, "kept", io.MultiReader(bytes.NewReader(large[:size]), iotest.ErrReader(io.ErrUnexpectedEOF)))
			if got := get(t, b, "kept", Range{}); !errors.Is(err, io.ErrUnexpectedEOF) || got != "before" {
				t.Errorf("after %d bytes: error %v, and an object of %d bytes", size, err, len(got))
			}
		}
	})
	t.Run("delete", func(t *testing.T) {
		must(t, b.Put(ctx, "gone/x", strings.NewReader("x")))
		for _, key := range []string{"gone/x", "gone/x", "never/there"} {
			must(t, b.Delete(ctx, key))
			if _, err := b.Get(ctx, key, Range{}); !errors.Is(err, ErrNotFound) {
				t.Errorf("%s: got %v, want ErrNotFound", key, err)
			}
		}
	})
	t.Run("bad keys", func(t *testing.T) {
		for _, key := range []string{"", ".", "../x", "a/../../x", "/x", "a//b", "a/"} {
			_, getErr := b.Get(ctx, key, Range{})
			for _, err := range []error{b.Put(ctx, key, strings.NewReader("x")), getErr, b.Delete(ctx, key)} {
				if !errors.Is(err, errBadKey) {
					t.Errorf("%q: got %v", key, err)
				}
			}
		}
	})
}
