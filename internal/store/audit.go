package store

import (
	"context"
	"database/sql"
	"encoding/json"
	"math"
	"time"
)

// AuditEntry says who changed something, or read raw records. It holds no secret and no record.
// The JSON keys are a stored format.
type AuditEntry struct {
	ID        int64     `json:"id"`
	At        time.Time `json:"at"`
	TokenID   int64     `json:"token_id" doc:"0 for the admin token"`
	TokenName string    `json:"token_name"`
	Address   string    `json:"address" doc:"Of the connection"`
	Operation string    `json:"operation" doc:"The call's operationId"`
	Effect
}

// An Effect is what a call did to one thing.
type Effect struct {
	Action string `json:"action" enum:"create,update,delete,read,run"`
	// Object is a kind and an id, such as "job 3" or "dataset app_logs".
	Object      string       `json:"object"`
	Name        string       `json:"name,omitempty"`
	Differences []Difference `json:"differences,omitempty"`
}

// A Difference is a key's value, as the API shows it, before and after. Absent stands for unset.
type Difference struct {
	Key    string          `json:"key"`
	Before json.RawMessage `json:"before,omitempty"`
	After  json.RawMessage `json:"after,omitempty"`
}

// Audit appends to the audit trail, giving each entry its ID and time.
func (s *Store) Audit(ctx context.Context, entries ...AuditEntry) error {
	return s.write(ctx, func(tx *sql.Tx) error { return insertAudit(ctx, tx, entries) })
}

func insertAudit(ctx context.Context, tx *sql.Tx, entries []AuditEntry) (err error) {
	for _, entry := range entries {
		if entry.ID, err = nextID(ctx, tx, "audit"); err != nil {
			return err
		}
		entry.At = time.Now().UTC()
		text, err := json.Marshal(entry)
		if err != nil {
			return err
		}
		err = execOne(ctx, tx, `INSERT INTO audit (id, at, object, entry) VALUES ($1, $2, $3, $4)`, entry.ID, nanos(entry.At), entry.Object, string(text))
		if err != nil {
			return err
		}
	}
	return nil
}

// PruneAudit deletes the entries from before expiry.
func (s *Store) PruneAudit(expiry time.Time) error {
	return s.writeGrouped(func(g *groupTx) error {
		// Ids follow time, so this reads only the entries that it deletes.
		return g.exec(`DELETE FROM audit WHERE at < $1 AND id < COALESCE((SELECT id FROM audit WHERE at >= $1 ORDER BY id LIMIT 1), $2)`,
			nanos(expiry), int64(math.MaxInt64))
	})
}

// AuditQuery chooses a page of the audit trail.
type AuditQuery struct {
	Before int64  // an id; 0 starts at the newest
	Object string // empty for all
	Limit  int
}

// AuditTrail returns entries, newest first.
func (s *Store) AuditTrail(ctx context.Context, q AuditQuery) ([]AuditEntry, error) {
	if q.Before == 0 {
		q.Before = math.MaxInt64
	}
	return queryAll(ctx, s.readers, func(rows *sql.Rows) (entry AuditEntry, err error) {
		text, err := scanText(rows)
		if err != nil {
			return entry, err
		}
		err = json.Unmarshal([]byte(text), &entry)
		return entry, err
	}, `SELECT entry FROM audit WHERE id < $1 AND $2 IN ('', object) ORDER BY id DESC LIMIT $3`, q.Before, q.Object, q.Limit)
}
