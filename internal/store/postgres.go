package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"

	"github.com/deliver-logs/deliver/internal/rawio"
)

const (
	// postgresPool is the size of each of the two pools.
	postgresPool = 4
	// postgresPatience bounds a write, since a database that is cut off gives no error.
	postgresPatience = 30 * time.Second
	// migrationLock is an advisory lock's key: "deliver" in ASCII.
	migrationLock = 0x64656c69766572
)

func (s *Store) openPostgres(ctx context.Context, url string) error {
	cfg, err := pgx.ParseConfig(url)
	if err != nil {
		// The parser's error may quote a password.
		return errors.New("open database: its URL is not valid, or names a file that cannot be read")
	}
	if cfg.ConnectTimeout == 0 {
		cfg.ConnectTimeout = 5 * time.Second
	}
	// A process that is paused in a transaction must not keep its locks.
	cfg.RuntimeParams["idle_in_transaction_session_timeout"] = "5s"
	cfg.DialFunc = rawio.Dial(cfg.DialFunc)
	s.shared = true
	for _, pool := range []**sql.DB{&s.writer, &s.readers} {
		*pool = stdlib.OpenDB(*cfg)
		(*pool).SetMaxOpenConns(postgresPool)
		(*pool).SetMaxIdleConns(postgresPool)
	}
	// Processes that start together take turns. The lock goes with the connection.
	turn, err := pgx.ConnectConfig(ctx, cfg)
	if err == nil {
		defer turn.Close(ctx)
		_, err = turn.Exec(ctx, `SELECT pg_advisory_lock($1)`, migrationLock)
	}
	if err == nil {
		err = migrate(ctx, goose.DialectPostgres, s.writer)
	}
	if err != nil {
		return errors.Join(fmt.Errorf("open database: %w", err), s.Close())
	}
	return nil
}

// writeAlone is writeGrouped for PostgreSQL, which shares syncs by itself. Writes that shared a
// transaction would take each other's locks in any order.
func (s *Store) writeAlone(fn func(*groupTx) error) error {
	const deadlockDetected = "40P01"
	ctx, cancel := context.WithTimeout(context.Background(), postgresPatience)
	defer cancel()
	for {
		err := s.write(ctx, func(tx *sql.Tx) error { return fn(&groupTx{ctx: ctx, tx: tx, shared: true}) })
		if refusal, ok := errors.AsType[*pgconn.PgError](err); !ok || refusal.Code != deadlockDetected {
			return err
		}
	}
}
