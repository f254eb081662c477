package store

import (
	"context"
	"crypto/rand"
	"database/sql"
	"time"
)

// Role is what a token may do.
type Role string

// The roles.
const (
	RoleIngest Role = "ingest" // push records
	RoleRead   Role = "read"   // see configuration and progress, but no record
	RoleAdmin  Role = "admin"  // everything
)

// Token describes an access token. The store keeps only a hash of its secret.
type Token struct {
	ID        int64
	Name      string
	Role      Role
	Dataset   string // if set, the only one an ingest token may push to
	CreatedAt time.Time
}

// NewSecret returns a token secret. It has 130 random bits, so a plain hash protects it.
func NewSecret() string { return "dlv_" + rand.Text() }

const selectTokens = `SELECT id, name, role, dataset, created_at FROM tokens `

func scanToken(rows *sql.Rows) (t Token, err error) {
	err = rows.Scan(&t.ID, &t.Name, &t.Role, &t.Dataset, (*nanos)(&t.CreatedAt))
	return t, err
}

// A TokenAudit gives the entry that is committed with a token's creation or deletion.
type TokenAudit func(Changed[Token]) AuditEntry

// CreateToken stores a token with the Name, Role and Dataset of draft.
// The secret cannot be read again.
func (s *Store) CreateToken(ctx context.Context, draft Token, audit TokenAudit) (token Token, secret string, err error) {
	token, secret = draft, NewSecret()
	token.CreatedAt = time.Now().UTC()
	err = s.write(ctx, func(tx *sql.Tx) (err error) {
		if token.ID, err = nextID(ctx, tx, "token"); err != nil {
			return err
		}
		_, err = tx.ExecContext(ctx, `INSERT INTO tokens (id, name, role, dataset, sha256, created_at) VALUES ($1, $2, $3, $4, $5, $6)`,
			token.ID, token.Name, token.Role, token.Dataset, hashOf([]byte(secret)), nanos(token.CreatedAt))
		if err != nil {
			return err
		}
		return insertAudit(ctx, tx, []AuditEntry{audit(Changed[Token]{After: &token})})
	})
	if err != nil {
		return Token{}, "", err
	}
	return token, secret, nil
}

// Tokens returns every token, in order of id.
func (s *Store) Tokens(ctx context.Context) ([]Token, error) {
	return queryAll(ctx, s.readers, scanToken, selectTokens+`ORDER BY id`)
}

// TokenBySecret returns the token that has this secret.
func (s *Store) TokenBySecret(ctx context.Context, secret string) (Token, error) {
	return queryOne(ctx, s.readers, scanToken, selectTokens+`WHERE sha256 = $1`, hashOf([]byte(secret)))
}

// DeleteToken revokes a token.
func (s *Store) DeleteToken(ctx context.Context, id int64, audit TokenAudit) error {
	return s.write(ctx, func(tx *sql.Tx) error {
		token, err := queryOne(ctx, tx, scanToken, selectTokens+`WHERE id = $1`, id)
		if err != nil {
			return err
		}
		if err := execOne(ctx, tx, `DELETE FROM tokens WHERE id = $1`, id); err != nil {
			return err
		}
		return insertAudit(ctx, tx, []AuditEntry{audit(Changed[Token]{Before: &token})})
	})
}
