package store

import (
	"context"
	"database/sql"
	"sync"
)

// maxGroup bounds how long one transaction keeps other writers waiting.
const maxGroup = 256

// groupCommit gathers the writes that arrive during one sync into the next transaction.
type groupCommit struct {
	mu      sync.Mutex
	waiting []*groupedWrite
	running bool

	// statements outlive transactions, since parsing one costs more than running it.
	// Only the goroutine that is running touches them. They are closed with the database.
	statements map[string]*sql.Stmt
}

type groupedWrite struct {
	fn   func(*groupTx) error
	done chan error
}

// writeGrouped is write for frequent changes: it shares a transaction and its sync with other
// callers. fn may run twice, since it is tried alone if anything in its group fails. There is no
// context, because a caller that left early would not know whether its change was made.
func (s *Store) writeGrouped(fn func(*groupTx) error) error {
	if s.shared {
		return s.writeAlone(fn)
	}
	w := &groupedWrite{fn: fn, done: make(chan error, 1)}
	g := &s.group
	g.mu.Lock()
	g.waiting = append(g.waiting, w)
	if !g.running {
		g.running = true
		go s.commitWaiting()
	}
	g.mu.Unlock()
	return <-w.done
}

func (s *Store) commitWaiting() {
	g := &s.group
	for {
		g.mu.Lock()
		n := min(len(g.waiting), maxGroup)
		group := g.waiting[:n]
		g.waiting = g.waiting[n:]
		if n == 0 {
			g.waiting, g.running = nil, false
			g.mu.Unlock()
			return
		}
		g.mu.Unlock()

		err := s.commitGroup(group)
		for i, w := range group {
			if err != nil && n > 1 {
				w.done <- s.commitGroup(group[i : i+1])
			} else {
				w.done <- err
			}
		}
	}
}

func (s *Store) commitGroup(group []*groupedWrite) error {
	ctx := context.Background()
	if s.group.statements == nil {
		s.group.statements = map[string]*sql.Stmt{}
	}
	shared := &groupTx{ctx: ctx, kept: s.group.statements, prepared: map[string]*sql.Stmt{}}
	err := s.write(ctx, func(tx *sql.Tx) error {
		shared.tx = tx
		for _, w := range group {
			if err := w.fn(shared); err != nil {
				return err
			}
		}
		return nil
	})
	// Only now is the one connection free to prepare on. A statement that fails to is tried next time.
	for statement := range shared.prepared {
		if shared.kept[statement] == nil {
			shared.kept[statement], _ = s.writer.PrepareContext(ctx, statement)
		}
	}
	return err
}

// groupTx is a transaction that several writes share.
type groupTx struct {
	ctx            context.Context
	tx             *sql.Tx
	kept, prepared map[string]*sql.Stmt // the database's statements, and the transaction's
	// shared is set on PostgreSQL, where others write meanwhile, and the driver keeps statements.
	shared bool
}

func (g *groupTx) prepare(statement string) (*sql.Stmt, error) {
	if stmt := g.prepared[statement]; stmt != nil {
		return stmt, nil
	}
	if kept := g.kept[statement]; kept != nil {
		g.prepared[statement] = g.tx.StmtContext(g.ctx, kept)
		return g.prepared[statement], nil
	}
	stmt, err := g.tx.PrepareContext(g.ctx, statement) // closed with the transaction
	if err == nil {
		g.prepared[statement] = stmt
	}
	return stmt, err
}

// QueryContext makes a groupTx a querier.
func (g *groupTx) QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error) {
	if g.shared {
		return g.tx.QueryContext(g.ctx, query, args...)
	}
	stmt, err := g.prepare(query)
	if err != nil {
		return nil, err
	}
	return stmt.QueryContext(ctx, args...)
}

func (g *groupTx) exec(statement string, args ...any) error {
	if g.shared {
		_, err := g.tx.ExecContext(g.ctx, statement, args...)
		return err
	}
	stmt, err := g.prepare(statement)
	if err != nil {
		return err
	}
	_, err = stmt.ExecContext(g.ctx, args...)
	return err
}
