package store

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/deliver-logs/deliver/internal/bucket"
)

// cachedTexts bounds the memory cache.
const cachedTexts = 256

// sqlTexts stores SQL under its SHA-256, so a cached text can never be stale.
// Reads try memory, then the disk, then the bucket.
type sqlTexts struct {
	memory *lru.Cache[string, string]
	dir    string
	bucket bucket.Bucket
}

func newSQLTexts(objects bucket.Bucket, cacheDir string) (*sqlTexts, error) {
	if err := os.MkdirAll(cacheDir, 0o700); err != nil {
		return nil, fmt.Errorf("create the SQL cache: %w", err)
	}
	memory, err := lru.New[string, string](cachedTexts)
	return &sqlTexts{memory: memory, dir: cacheDir, bucket: objects}, err
}

func hashOf(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

func textKey(hash string) string { return "sql/v1/" + hash + ".sql" }

func (t *sqlTexts) put(ctx context.Context, text string) error {
	data := []byte(text)
	hash := hashOf(data)
	if err := t.bucket.Put(ctx, textKey(hash), bytes.NewReader(data)); err != nil {
		return fmt.Errorf("store SQL in the bucket: %w", err)
	}
	t.cache(hash, data)
	return nil
}

func (t *sqlTexts) get(ctx context.Context, hash string) (string, error) {
	if text, ok := t.memory.Get(hash); ok {
		return text, nil
	}
	if data, err := os.ReadFile(filepath.Join(t.dir, hash)); err == nil && hashOf(data) == hash {
		t.memory.Add(hash, string(data))
		return string(data), nil
	}
	data, err := t.fetch(ctx, hash)
	if err != nil {
		return "", err
	}
	if hashOf(data) != hash {
		return "", errors.New("the bucket's copy does not match its checksum: save the SQL again")
	}
	t.cache(hash, data)
	return string(data), nil
}

func (t *sqlTexts) fetch(ctx context.Context, hash string) ([]byte, error) {
	object, err := t.bucket.Get(ctx, textKey(hash), bucket.Range{})
	if err != nil {
		return nil, err
	}
	defer object.Close()
	return io.ReadAll(object)
}

func (t *sqlTexts) cache(hash string, data []byte) {
	t.memory.Add(hash, string(data))
	// A failed or torn write costs only a later read of the bucket, since get checks the hash.
	_ = os.WriteFile(filepath.Join(t.dir, hash), data, 0o600)
}
