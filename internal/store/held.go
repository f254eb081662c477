package store

import (
	"context"
	"database/sql"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/deliver-logs/deliver/internal/stream"
)

// The causes under which held records are discarded.
const (
	CauseDeleted = "held_deleted"
	CauseExpired = "held_expired"
)

// endOfTime is later than any time in a column.
var endOfTime = time.Unix(0, math.MaxInt64)

// heldWriteTime is how long a reserved key may wait for its slice to finish.
const heldWriteTime = time.Hour

// HeldObject is an entry of the held index: an object in the bucket with consecutive held records.
// The JSON keys are a stored format.
type HeldObject struct {
	Key     string `json:"key"`
	Records int64  `json:"records"`
	Bytes   int64  `json:"bytes"` // uncompressed, with a newline after each record
	// Oversize marks an object whose one record is too large for any transform.
	Oversize bool      `json:"oversize,omitempty"`
	HeldAt   time.Time `json:"held_at"`

	// The commit sets the rest. FirstID numbers the first record, and the first Redriven are no longer held.
	FirstID  int64  `json:"-"`
	Redriven int64  `json:"-"`
	Holder   RunKey `json:"-"`
}

// HeldPosition is the position of a redrive before the held record with this id.
func HeldPosition(id int64) stream.Position { return stream.Position{Offset: id, Records: id} }

// ReserveHeldKey must precede the writing of an object. Unless a finished slice names the key
// in time, it is listed by ExpiredHeldKeys.
func (s *Store) ReserveHeldKey(jobID int64, key string) error {
	return s.writeGrouped(func(g *groupTx) error {
		return g.exec(`INSERT INTO held_objects (object_key, job_id, expires_at) VALUES ($1, $2, $3)`,
			key, jobID, nanos(time.Now().Add(heldWriteTime)))
	})
}

func (g *groupTx) keepHeldObject(key string) error {
	err := execOne(g.ctx, g.tx, `UPDATE held_objects SET expires_at = NULL WHERE object_key = $1 AND expires_at > $2`,
		key, nanos(time.Now()))
	if errors.Is(err, ErrNotFound) {
		return errors.New("storing held records took too long")
	}
	return err
}

// ExpiredHeldKeys returns some keys whose objects are to be deleted, and then given to ForgetHeldKeys.
// A reserved key waits out its time even if its job is gone, since the object may still be on its way.
func (s *Store) ExpiredHeldKeys(ctx context.Context, now time.Time) ([]string, error) {
	return queryAll(ctx, s.readers, func(rows *sql.Rows) (key string, err error) {
		err = rows.Scan(&key)
		return key, err
	}, `SELECT object_key FROM held_objects WHERE expires_at < $1 OR job_id IS NULL AND expires_at IS NULL LIMIT 256`, nanos(now))
}

// ForgetHeldKeys drops the keys of objects that have been deleted.
func (s *Store) ForgetHeldKeys(keys []string) error {
	return s.writeGrouped(func(g *groupTx) error {
		for _, key := range keys {
			if err := g.exec(`DELETE FROM held_objects WHERE object_key = $1`, key); err != nil {
				return err
			}
		}
		return nil
	})
}

func (g *groupTx) indexHeldObject(holder RunKey, o HeldObject) error {
	lastID, err := queryOne(g.ctx, g, scanInt, `
		INSERT INTO held_totals (job_id, last_id, bytes) VALUES ($1, $2, $3)
		ON CONFLICT (job_id) DO UPDATE SET last_id = held_totals.last_id + excluded.last_id, bytes = held_totals.bytes + excluded.bytes
		RETURNING last_id`, holder.JobID, o.Records, o.Bytes)
	if err != nil {
		return err
	}
	return g.exec(`
		INSERT INTO held_index (job_id, run, partition_id, first_id, records, redriven, bytes, oversize, object_key, held_at)
		VALUES ($1, $2, $3, $4, $5, 0, $6, $7, $8, $9)`,
		holder.args(lastID-o.Records+1, o.Records, o.Bytes, flag(o.Oversize), o.Key, nanos(o.HeldAt))...)
}

// unindexHeld removes the entries that a WHERE clause selects, whose $1 is the job, and lets their objects expire.
func (g *groupTx) unindexHeld(where string, args ...any) error {
	for _, statement := range []string{
		`UPDATE held_objects SET expires_at = 0 WHERE object_key IN (SELECT object_key FROM held_index` + where + `)`,
		`UPDATE held_totals SET bytes = bytes - (SELECT COALESCE(SUM(bytes), 0) FROM held_index` + where + `) WHERE job_id = $1`,
		`DELETE FROM held_index` + where,
	} {
		if err := g.exec(statement, args...); err != nil {
			return err
		}
	}
	return nil
}

// HeldBytes returns the uncompressed size of a job's held records.
func (s *Store) HeldBytes(ctx context.Context, jobID int64) (int64, error) {
	return queryOne(ctx, s.readers, scanInt, `SELECT COALESCE(MAX(bytes), 0) FROM held_totals WHERE job_id = $1`, jobID)
}

// HeldObjects returns, in order, the entries of a job's held index from the one that has record fromID.
func (s *Store) HeldObjects(ctx context.Context, jobID, fromID int64, limit int) ([]HeldObject, error) {
	return queryAll(ctx, s.readers, func(rows *sql.Rows) (HeldObject, error) {
		o := HeldObject{Holder: RunKey{JobID: jobID}}
		err := rows.Scan(&o.Key, &o.Records, &o.Bytes, &o.Oversize, (*nanos)(&o.HeldAt),
			&o.FirstID, &o.Redriven, &o.Holder.ID, &o.Holder.Partition)
		return o, err
	}, `
		SELECT object_key, records, bytes, oversize, held_at, first_id, redriven, run, partition_id FROM held_index
		WHERE job_id = $1 AND first_id + records > $2
		  AND first_id >= COALESCE((SELECT MAX(first_id) FROM held_index WHERE job_id = $1 AND first_id <= $2), 0)
		ORDER BY first_id LIMIT $3`, jobID, fromID, limit)
}

// heldShare is the part of a job's held records that one run's ledger counts.
type heldShare struct {
	holder                  RunKey
	records, firstID, endID int64
	// redriven is how much of the first object a cancelled redrive has already taken.
	redriven int32
}

func (g *groupTx) heldShares(jobID int64, withOversize bool, heldBefore time.Time) ([]heldShare, error) {
	// Commits lock this row before they touch the index.
	if err := g.exec(`UPDATE held_totals SET bytes = bytes WHERE job_id = $1`, jobID); err != nil {
		return nil, err
	}
	return queryAll(g.ctx, g, func(rows *sql.Rows) (heldShare, error) {
		h := heldShare{holder: RunKey{JobID: jobID}}
		err := rows.Scan(&h.holder.ID, &h.holder.Partition, &h.records, &h.firstID, &h.endID, &h.redriven)
		return h, err
	}, `
		SELECT run, partition_id, SUM(records - redriven), MIN(first_id), MAX(first_id + records), MAX(redriven) FROM held_index
		WHERE job_id = $1 AND oversize <= $2 AND held_at < $3 GROUP BY run, partition_id ORDER BY run, partition_id`,
		jobID, flag(withOversize), nanos(heldBefore))
}

func (g *groupTx) activeRedrives(jobID int64) ([]Run, error) {
	return queryAll(g.ctx, g, scanRun, selectRuns+`WHERE job_id = $1 AND kind = $2 AND finished_at = 0`, jobID, RunRedrive)
}

// StartRedrive makes runs over all that a job holds now, except oversize records: one for each
// run whose ledger counts some. It returns their ids.
func (s *Store) StartRedrive(jobID int64, logID string) (ids []int64, err error) {
	err = s.writeGrouped(func(g *groupTx) error {
		ids = nil
		// The generation's row is locked before any job's, as in a change of settings.
		if _, err := nextID(g.ctx, g.tx, "generation"); err != nil {
			return err
		}
		if _, err := g.lockJob(jobID); err != nil {
			return err
		}
		shares, err := g.heldShares(jobID, false, endOfTime)
		if err != nil {
			return err
		}
		if active, err := g.activeRedrives(jobID); err != nil {
			return err
		} else if len(active) > 0 {
			return ErrRedriving
		}
		for _, share := range shares {
			id, err := g.newRunID()
			if err != nil {
				return err
			}
			ids = append(ids, id)
			start := HeldPosition(share.firstID)
			start.Index = share.redriven
			err = g.insertRun(Run{
				RunKey: RunKey{JobID: jobID, ID: id}, Kind: RunRedrive, Position: start,
				Scope: Scope{LogID: logID, End: HeldPosition(share.endID), Origin: share.holder, Records: share.records},
			})
			if err != nil {
				return err
			}
		}
		return nil
	})
	return ids, err
}

// commitRedriven takes a redrive's slice out of the held index, and out of the held count of
// the run that it came from, which it returns.
func (r *lockedRun) commitRedriven(slice Slice) (RunKey, error) {
	run, err := queryOne(r.ctx, r, scanRun, selectRuns+whereRun, r.key.args()...)
	if err != nil {
		return RunKey{}, err
	}
	origin := run.Origin
	const redrivable = whereRun + `AND oversize = 0 `
	if err := r.unindexHeld(redrivable+`AND first_id < $4`, origin.args(slice.End.Offset)...); err != nil {
		return origin, err
	}
	if err := r.exec(`UPDATE held_index SET redriven = $5`+redrivable+`AND first_id = $4`,
		origin.args(slice.End.Offset, slice.End.Index)...); err != nil {
		return origin, err
	}
	return origin, r.addToLedger(origin, slice.Outcome.Ledger.fromHeld())
}

// DeleteHeld discards all of a job's held records, ends any redrive of them, and returns how many there were.
func (s *Store) DeleteHeld(jobID int64) (deleted int64, err error) {
	return s.discardHeld(jobID, CauseDeleted, endOfTime)
}

// ExpireHeld is DeleteHeld for the records that were held before a time. It discards none while a redrive
// that began since then is under way: to end that one could leave younger records both delivered and held.
func (s *Store) ExpireHeld(jobID int64, before time.Time) (expired int64, err error) {
	return s.discardHeld(jobID, CauseExpired, before)
}

// JobsToExpire returns the jobs of which ExpireHeld would discard some records.
func (s *Store) JobsToExpire(ctx context.Context, before time.Time) ([]int64, error) {
	return queryAll(ctx, s.readers, scanInt, `
		SELECT job_id FROM held_index WHERE held_at < $1
		EXCEPT SELECT job_id FROM runs WHERE kind = $2 AND finished_at = 0 AND created_at >= $1`, nanos(before), RunRedrive)
}

func (s *Store) discardHeld(jobID int64, cause string, before time.Time) (deleted int64, err error) {
	err = s.writeGrouped(func(g *groupTx) error {
		deleted = 0
		if _, err := g.lockJob(jobID); err != nil {
			return err
		}
		shares, err := g.heldShares(jobID, true, before)
		if err != nil {
			return err
		}
		redrives, err := g.activeRedrives(jobID)
		if err != nil || slices.ContainsFunc(redrives, func(run Run) bool { return !run.CreatedAt.Before(before) }) {
			return err
		}
		for _, run := range redrives {
			if err := g.finishRun(run.RunKey); err != nil {
				return err
			}
		}
		for _, share := range shares {
			var change Ledger
			change.Discard(cause, share.records)
			if err := g.addToLedger(share.holder, change.fromHeld()); err != nil {
				return err
			}
			deleted += share.records
		}
		return g.unindexHeld(` WHERE job_id = $1 AND held_at < $2`, jobID, nanos(before))
	})
	return deleted, err
}
