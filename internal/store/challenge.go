package store

import (
	"context"
	"database/sql"
	"fmt"
	"time"
)

// challengeLife is Logpush's.
const challengeLife = 7 * 24 * time.Hour

// A Challenge is a secret that was sent to a destination, so that reading it there proves ownership.
type Challenge struct{ Zone, DestinationConf, Secret string }

func (c Challenge) hash() string {
	return hashOf(fmt.Appendf(nil, "%q %q %q", c.Zone, c.DestinationConf, c.Secret))
}

// AddChallenge keeps a challenge's hash until it expires.
func (s *Store) AddChallenge(ctx context.Context, c Challenge) error {
	return s.write(ctx, func(tx *sql.Tx) error {
		now := time.Now()
		if _, err := tx.ExecContext(ctx, `DELETE FROM challenges WHERE expires_at <= $1`, nanos(now)); err != nil {
			return err
		}
		return execOne(ctx, tx, `INSERT INTO challenges (sha256, expires_at) VALUES ($1, $2)`, c.hash(), nanos(now.Add(challengeLife)))
	})
}

// HasChallenge reports whether the challenge was added, and has not expired. It may be called during an Edit.
func (s *Store) HasChallenge(ctx context.Context, c Challenge) (bool, error) {
	n, err := queryOne(ctx, s.readers, scanInt, `SELECT COUNT(*) FROM challenges WHERE sha256 = $1 AND expires_at > $2`, c.hash(), nanos(time.Now()))
	return n > 0, err
}
