// Package seal encrypts small secrets for storage.
//
// A sealed text is "v1:" and then, in base64, a random nonce and the secret under AES-256-GCM.
// The cipher's key comes from the user's by HKDF-SHA256.
package seal

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
)

// MinKeyLength keeps out passwords: a key is not stretched, so it must be random.
const MinKeyLength = 32

const version = "v1:"

// The ways in which a text fails to open.
var (
	ErrMismatch      = errors.New("it was encrypted under another key, or has been altered")
	ErrUnknownFormat = errors.New("it is not in a format that this program knows")
)

// A Key is safe for concurrent use.
type Key struct{ aead cipher.AEAD }

// NewKey takes any text that is long enough.
func NewKey(text string) (*Key, error) {
	if len(text) < MinKeyLength {
		return nil, fmt.Errorf("a key needs at least %d characters: make one with `openssl rand -hex 32`", MinKeyLength)
	}
	derived, err := hkdf.Key(sha256.New, []byte(text), nil, "deliver store "+version, 32)
	if err != nil {
		return nil, err
	}
	block, err := aes.NewCipher(derived)
	if err != nil {
		return nil, err
	}
	aead, err := cipher.NewGCMWithRandomNonce(block)
	return &Key{aead}, err
}

// Seal encrypts a secret. It will open only for the same owner, so it cannot be moved to another.
func (k *Key) Seal(secret, owner string) string {
	return version + base64.StdEncoding.EncodeToString(k.aead.Seal(nil, nil, []byte(secret), []byte(owner)))
}

// Open undoes Seal.
func (k *Key) Open(sealed, owner string) (string, error) {
	encoded, known := strings.CutPrefix(sealed, version)
	box, err := base64.StdEncoding.DecodeString(encoded)
	if !known || err != nil {
		return "", ErrUnknownFormat
	}
	secret, err := k.aead.Open(nil, nil, box, []byte(owner))
	if err != nil {
		return "", ErrMismatch
	}
	return string(secret), nil
}
