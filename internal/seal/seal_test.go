package seal

import (
	"errors"
	"strings"
	"testing"
)

func newKey(t *testing.T, letter string) *Key {
	t.Helper()
	key, err := NewKey(strings.Repeat(letter, MinKeyLength))
	if err != nil {
		t.Fatal(err)
	}
	return key
}

func TestOnlyTheSameKeyAndOwnerOpenASecret(t *testing.T) {
	key := newKey(t, "a")
	sealed := key.Seal("hunter2", "job 1")
	if secret, err := key.Open(sealed, "job 1"); secret != "hunter2" || err != nil {
		t.Errorf("opened %q, %v", secret, err)
	}
	if sealed == key.Seal("hunter2", "job 1") {
		t.Error("equal secrets can be told by their sealed texts")
	}
	for name, c := range map[string]struct {
		key           *Key
		sealed, owner string
		want          error
	}{
		"another key":     {newKey(t, "b"), sealed, "job 1", ErrMismatch},
		"another owner":   {key, sealed, "job 2", ErrMismatch},
		"cut short":       {key, sealed[:7], "job 1", ErrMismatch},
		"a later version": {key, "v2:" + sealed[3:], "job 1", ErrUnknownFormat},
		"plain text":      {key, "s3://bucket", "job 1", ErrUnknownFormat},
	} {
		if secret, err := c.key.Open(c.sealed, c.owner); secret != "" || !errors.Is(err, c.want) {
			t.Errorf("%s: opened %q, %v", name, secret, err)
		}
	}
}

// Python's cryptography package made this text, from the format's description.
func TestVersion1StaysReadable(t *testing.T) {
	if secret, err := newKey(t, "a").Open("v1:AAECAwQFBgcICQoL+00zZeWdRvl48J2iQnK5Wf5JexDwdaA=", "job 1"); secret != "hunter2" || err != nil {
		t.Errorf("opened %q, %v", secret, err)
	}
}
