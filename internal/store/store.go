// Package store keeps jobs, transformers, tokens and each job's progress in a database,
// and SQL text in a bucket.
//
// Queries use $1 placeholders and only what SQLite and PostgreSQL have in common.
package store

import (
	"context"
	"database/sql"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"

	"github.com/pressly/goose/v3"
	"golang.org/x/sync/semaphore"
	_ "modernc.org/sqlite" // the "sqlite" driver

	"github.com/deliver-logs/deliver/internal/bucket"
	"github.com/deliver-logs/deliver/internal/seal"
)

//go:embed migrations/*.sql
var migrations embed.FS

// maxReaders bounds the read connections, each of which has its own page cache.
const maxReaders = 4

// ErrNotFound is returned for an id or a token that the store does not have.
var ErrNotFound = errors.New("not found")

// Config says where a Store keeps its data.
type Config struct {
	// Dir holds the database and the disk cache of SQL text. It is created if needed.
	Dir string
	// Database, if set, is the URL of a PostgreSQL database to use instead, which processes may share.
	Database string
	// Bucket holds SQL text. Only transformers need it.
	Bucket bucket.Bucket
	// Key encrypts destinations.
	Key KeySource
}

// Store is safe for concurrent use. Each write is synced to disk before it returns. On SQLite
// they take turns on one connection, and reads run beside them.
type Store struct {
	writer  *sql.DB
	readers *sql.DB
	shared  bool // the database is PostgreSQL
	texts   *sqlTexts
	key     *seal.Key
	group   groupCommit
	// changing is held for the whole of a Change.
	changing *semaphore.Weighted
}

// Open opens or creates the database and brings its schema up to date.
// It refuses a database that a newer program has migrated, or that has another key.
func Open(ctx context.Context, cfg Config) (*Store, error) {
	s, err := connect(ctx, cfg)
	if err != nil {
		return nil, err
	}
	if err := s.unlock(ctx, cfg); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func connect(ctx context.Context, cfg Config) (*Store, error) {
	texts, err := newSQLTexts(cfg.Bucket, filepath.Join(cfg.Dir, "cache", "sql"))
	if err != nil {
		return nil, err
	}
	s := &Store{texts: texts, changing: semaphore.NewWeighted(1)}
	if cfg.Database != "" {
		if err := s.openPostgres(ctx, cfg.Database); err != nil {
			return nil, err
		}
		return s, nil
	}
	path, err := filepath.Abs(filepath.Join(cfg.Dir, "deliver.db"))
	if err != nil {
		return nil, err
	}
	// SQLite would create the file readable by all; its journal files take this one's mode.
	file, err := os.OpenFile(path, os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, fmt.Errorf("open database: %w", err)
	}
	if err := file.Close(); err != nil {
		return nil, fmt.Errorf("open database: %w", err)
	}

	s.writer, err = openPool(path, 1, url.Values{
		"_txlock": {"immediate"},
		"_pragma": {"journal_mode(WAL)", "synchronous(FULL)", "foreign_keys(ON)"},
	})
	if err != nil {
		return nil, err
	}
	s.readers, err = openPool(path, maxReaders, url.Values{"_pragma": {"query_only(ON)"}})
	if err != nil {
		return nil, errors.Join(err, s.writer.Close())
	}
	if err := migrate(ctx, goose.DialectSQLite3, s.writer); err != nil {
		return nil, errors.Join(fmt.Errorf("open database %s: %w", path, err), s.Close())
	}
	return s, nil
}

func openPool(path string, size int, options url.Values) (*sql.DB, error) {
	options.Add("_pragma", "busy_timeout(10000)")
	dsn := url.URL{Scheme: "file", Path: path, RawQuery: options.Encode()}
	db, err := sql.Open("sqlite", dsn.String())
	if err != nil {
		return nil, fmt.Errorf("open database: %w", err)
	}
	db.SetMaxOpenConns(size)
	db.SetMaxIdleConns(size)
	return db, nil
}

func migrate(ctx context.Context, dialect goose.Dialect, db *sql.DB) error {
	files, err := fs.Sub(migrations, "migrations")
	if err != nil {
		return err
	}
	provider, err := goose.NewProvider(dialect, db, files)
	if err != nil {
		return err
	}
	current, known, err := provider.GetVersions(ctx)
	if err != nil {
		return err
	}
	if current > known {
		return fmt.Errorf("its schema is version %d, and this program knows only up to %d: run a newer deliver", current, known)
	}
	_, err = provider.Up(ctx)
	return err
}

// Close closes the database.
func (s *Store) Close() error {
	return errors.Join(s.readers.Close(), s.writer.Close())
}

// Ping reports whether the database answers.
func (s *Store) Ping(ctx context.Context) error {
	_, err := s.Generation(ctx)
	return err
}
