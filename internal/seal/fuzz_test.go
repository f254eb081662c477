package seal

import (
	"errors"
	"strings"
	"testing"
)

// A sealed text opens for its owner, and no change to it gives another secret.
func FuzzOpen(f *testing.F) {
	f.Add("https://user:password@host", "job 1", uint8(5), uint8(1), "A")
	f.Add("", "", uint8(3), uint8(255), "")
	key, err := NewKey(strings.Repeat("k", MinKeyLength))
	if err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, secret, owner string, at, cut uint8, patch string) {
		sealed := key.Seal(secret, owner)
		if got, err := key.Open(sealed, owner); got != secret || err != nil {
			t.Fatalf("opened as %q, %v", got, err)
		}
		if _, err := key.Open(sealed, owner+patch+"x"); !errors.Is(err, ErrMismatch) {
			t.Fatalf("for another owner: %v", err)
		}
		changed := sealed[:min(int(at), len(sealed))] + patch + sealed[min(int(at)+int(cut), len(sealed)):]
		got, err := key.Open(changed, owner)
		if refused := errors.Is(err, ErrMismatch) || errors.Is(err, ErrUnknownFormat); refused && got != "" || !refused && (got != secret || err != nil) {
			t.Fatalf("%q opened as %q, %v", changed, got, err)
		}
	})
}
