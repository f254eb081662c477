package store

import (
	"cmp"
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/deliver-logs/deliver/internal/bucket"
	"github.com/deliver-logs/deliver/internal/seal"
)

// Where users put the key that encrypts destinations.
const (
	KeyVariable = "DELIVER_STORE_KEY"
	KeyFile     = "store-key" // in Config.Dir
)

const keyCheckOwner = "key check"

// A KeySource is the key itself, or else the file that has it. The zero value means KeyFile.
// A new SQLite store makes a missing file. One that processes share does not, since each would make its own.
type KeySource struct{ Text, File string }

// unlock takes up the key, if it is the one that the store was first opened with. Otherwise it changes nothing.
func (s *Store) unlock(ctx context.Context, cfg Config) error {
	const selectCheck = `SELECT sealed FROM key_check`
	check, err := queryOne(ctx, s.readers, scanText, selectCheck)
	isNew := errors.Is(err, ErrNotFound)
	if err != nil && !isNew {
		return err
	}
	text, origin := cfg.Key.Text, KeyVariable
	if text == "" {
		origin = cmp.Or(cfg.Key.File, filepath.Join(cfg.Dir, KeyFile))
		if text, err = s.readKey(ctx, origin, isNew); err != nil {
			return err
		}
	}
	if s.key, err = seal.NewKey(strings.TrimSpace(text)); err != nil {
		return fmt.Errorf("the store's key in %s: %w", origin, err)
	}
	if isNew {
		// Of processes that start together, the first decides.
		err = s.write(ctx, func(tx *sql.Tx) (err error) {
			const insert = `INSERT INTO key_check (id, sealed) VALUES (1, $1) ON CONFLICT (id) DO NOTHING`
			if _, err = tx.ExecContext(ctx, insert, s.key.Seal("", keyCheckOwner)); err == nil {
				check, err = queryOne(ctx, tx, scanText, selectCheck)
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	switch _, err := s.key.Open(check, keyCheckOwner); {
	case errors.Is(err, seal.ErrMismatch):
		return fmt.Errorf("the key in %s is not the one that this store's destinations are encrypted with: give the right one; nothing was changed", origin)
	case err != nil:
		return fmt.Errorf("check the store's key: %w", err)
	}
	return nil
}

func (s *Store) readKey(ctx context.Context, path string, isNew bool) (string, error) {
	text, err := os.ReadFile(path)
	switch missing := errors.Is(err, fs.ErrNotExist); {
	case missing && !isNew:
		return "", fmt.Errorf("the store's destinations are encrypted, and its key is missing: restore %s, or set %s; nothing was changed", path, KeyVariable)
	case missing && s.shared:
		return "", fmt.Errorf("servers that share a database need one key for its secrets: give each the same %s, from `openssl rand -hex 32`", KeyVariable)
	case missing:
		// The file is durable before anything is encrypted under it.
		text = []byte(rand.Text() + rand.Text() + "\n")
		err = bucket.NewFolder(filepath.Dir(path)).Put(ctx, filepath.Base(path), strings.NewReader(string(text)))
	}
	if err != nil {
		return "", fmt.Errorf("load the store's key: %w", err)
	}
	return string(text), nil
}

// secretsOwner ties a sealed destination to its job.
func secretsOwner(jobID int64) string { return fmt.Sprint("job ", jobID) }
