package store

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"fmt"
	"strings"
	"time"
)

// write runs fn in a transaction, and commits it if fn returns nil.
// There is one write connection, so fn must not call write again.
func (s *Store) write(ctx context.Context, fn func(*sql.Tx) error) error {
	return transact(ctx, s.writer, nil, fn)
}

// read runs fn on one snapshot. A single query can use s.readers directly.
func (s *Store) read(ctx context.Context, fn func(*sql.Tx) error) error {
	return transact(ctx, s.readers, &sql.TxOptions{Isolation: sql.LevelRepeatableRead}, fn)
}

func transact(ctx context.Context, db *sql.DB, options *sql.TxOptions, fn func(*sql.Tx) error) error {
	tx, err := db.BeginTx(ctx, options)
	if err != nil {
		return fmt.Errorf("begin transaction: %w", err)
	}
	defer tx.Rollback() //nolint:errcheck // does nothing after a commit
	if err := fn(tx); err != nil {
		return err
	}
	if err := tx.Commit(); err != nil {
		return fmt.Errorf("commit transaction: %w", err)
	}
	return nil
}

// querier is a transaction or the pool of readers.
type querier interface {
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
}

// queryAll scans every row of a query.
func queryAll[T any](ctx context.Context, q querier, scan func(*sql.Rows) (T, error), query string, args ...any) ([]T, error) {
	rows, err := q.QueryContext(ctx, query, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	var all []T
	for rows.Next() {
		item, err := scan(rows)
		if err != nil {
			return nil, err
		}
		all = append(all, item)
	}
	return all, rows.Err()
}

// queryOne scans the one row of a query, or returns ErrNotFound.
func queryOne[T any](ctx context.Context, q querier, scan func(*sql.Rows) (T, error), query string, args ...any) (T, error) {
	var none T
	all, err := queryAll(ctx, q, scan, query, args...)
	if err != nil {
		return none, err
	}
	if len(all) == 0 {
		return none, ErrNotFound
	}
	return all[0], nil
}

func scanInt(rows *sql.Rows) (n int64, err error) {
	err = rows.Scan(&n)
	return n, err
}

func scanText(rows *sql.Rows) (text string, err error) {
	err = rows.Scan(&text)
	return text, err
}

// valuesOf returns a VALUES list with a placeholder for each value of the rows, and those values.
// Types, if given, are those of the columns, for where PostgreSQL cannot infer them.
func valuesOf(rows [][]any, types ...string) (list string, args []any) {
	tuples := make([]string, len(rows))
	for i, row := range rows {
		places := make([]string, len(row))
		for j := range row {
			if places[j] = fmt.Sprint("$", len(args)+j+1); types != nil {
				places[j] = "CAST(" + places[j] + " AS " + types[j] + ")"
			}
		}
		args, tuples[i] = append(args, row...), "("+strings.Join(places, ", ")+")"
	}
	return "VALUES " + strings.Join(tuples, ", "), args
}

// execOne runs a statement that must touch a row, or returns ErrNotFound.
func execOne(ctx context.Context, tx *sql.Tx, statement string, args ...any) error {
	result, err := tx.ExecContext(ctx, statement, args...)
	if err != nil {
		return err
	}
	touched, err := result.RowsAffected()
	if err == nil && touched == 0 {
		return ErrNotFound
	}
	return err
}

// nextID advances the named counter, which starts at 1 and never repeats.
func nextID(ctx context.Context, tx *sql.Tx, counter string) (int64, error) {
	return queryOne(ctx, tx, scanInt, advanceCounter, counter)
}

const advanceCounter = `
	INSERT INTO counters (name, value) VALUES ($1, 1)
	ON CONFLICT (name) DO UPDATE SET value = counters.value + 1
	RETURNING value`

// nanos is a time as a column holds it: nanoseconds since 1970, with 0 for the zero time.
// Pass nanos(t) as an argument, and (*nanos)(&t) to Scan.
type nanos time.Time

func (n nanos) Value() (driver.Value, error) {
	if time.Time(n).IsZero() {
		return int64(0), nil
	}
	return time.Time(n).UnixNano(), nil
}

func (n *nanos) Scan(column any) error {
	var value sql.NullInt64
	if err := value.Scan(column); err != nil {
		return err
	}
	*n = nanos{}
	if value.Int64 != 0 {
		*n = nanos(time.Unix(0, value.Int64).UTC())
	}
	return nil
}
