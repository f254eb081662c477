package store

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"
)

// Receipt is the proof of one delivered slice. The JSON keys are a stored format.
type Receipt struct {
	ID          int64     `json:"id"`
	Run         int64     `json:"run"`
	Kind        RunKind   `json:"kind"`
	Partition   int32     `json:"partition"`
	Start       Bound     `json:"start"`
	End         Bound     `json:"end"`
	DeliveredAt time.Time `json:"delivered_at"`
	// Revision is the job's. The SQL version is 0 for a job with no transformer.
	Revision     int64 `json:"revision"`
	SQLVersionID int64 `json:"sql_version_id"`
	// Destination has no credentials.
	Destination string `json:"destination"`
	// Records counts delivered input records, and Bytes the rows before compression.
	Records int64           `json:"records"`
	Rows    int64           `json:"rows"`
	Bytes   int64           `json:"bytes"`
	Objects []ReceiptObject `json:"objects"`
}

// Bound is one end of a receipt's slice, with the arrival time of the record at that end.
type Bound struct {
	Offset  int64     `json:"offset"`
	Index   int32     `json:"index"`
	Arrival time.Time `json:"arrival"`
}

// ReceiptObject is one accepted upload. SHA256 and Bytes are those of the body as it was sent.
type ReceiptObject struct {
	Object string `json:"object,omitempty"`
	SHA256 string `json:"sha256"`
	Bytes  int64  `json:"bytes"`
}

func (g *groupTx) insertReceipt(jobID int64, receipt *Receipt) error {
	text, err := json.Marshal(receipt)
	if err != nil {
		return err
	}
	// The counter, not MAX(id), so that an id is not used again once its receipt has expired.
	counter := "receipt"
	if g.shared {
		counter = fmt.Sprint("receipt ", jobID) // one row for all would make every commit wait for it
	}
	id, err := queryOne(g.ctx, g, scanInt, advanceCounter, counter)
	if err != nil {
		return err
	}
	return g.exec(`INSERT INTO receipts (job_id, id, delivered_at, receipt) VALUES ($1, $2, $3, $4)`,
		jobID, id, nanos(receipt.DeliveredAt), string(text))
}

// Receipts returns a job's receipts with an id below before, or any if it is 0, newest first.
func (s *Store) Receipts(ctx context.Context, jobID, before int64, limit int) ([]Receipt, error) {
	if before == 0 {
		before = math.MaxInt64
	}
	return queryAll(ctx, s.readers, func(rows *sql.Rows) (receipt Receipt, err error) {
		var id int64
		var text []byte
		if err := rows.Scan(&id, &text); err != nil {
			return receipt, err
		}
		err = json.Unmarshal(text, &receipt)
		receipt.ID = id
		return receipt, err
	}, `SELECT id, receipt FROM receipts WHERE job_id = $1 AND id < $2 ORDER BY id DESC LIMIT $3`, jobID, before, limit)
}

// Health is what a job did in one step of time.
type Health struct {
	Time             time.Time `json:"time"`
	Uploads          int64     `json:"uploads"`
	UploadsFailed    int64     `json:"uploads_failed"`
	UploadNanos      int64     `json:"upload_nanos"`
	Transforms       int64     `json:"transforms"`
	TransformsFailed int64     `json:"transforms_failed"`
	TransformNanos   int64     `json:"transform_nanos"`
	Delivered        int64     `json:"delivered"`
	Filtered         int64     `json:"filtered"`
	Held             int64     `json:"held"`
	// BytesIn and BytesOut are uncompressed, and BytesSent is as uploaded.
	BytesIn   int64 `json:"bytes_in"`
	BytesOut  int64 `json:"bytes_out"`
	BytesSent int64 `json:"bytes_sent"`
	// LagMillis sums, over the live Slices that were delivered, the time since their first record arrived.
	Slices    int64 `json:"slices"`
	LagMillis int64 `json:"lag_millis"`
}

const (
	insertHealth = `INSERT INTO health (job_id, minute, uploads, uploads_failed, upload_nanos, transforms, transforms_failed,
		transform_nanos, delivered, filtered, held, bytes_in, bytes_out, bytes_sent, slices, lag_millis) `
	sumHealth = `SUM(uploads), SUM(uploads_failed), SUM(upload_nanos), SUM(transforms), SUM(transforms_failed),
		SUM(transform_nanos), SUM(delivered), SUM(filtered), SUM(held), SUM(bytes_in), SUM(bytes_out), SUM(bytes_sent),
		SUM(slices), SUM(lag_millis) FROM health `
	orAddHealth = ` ON CONFLICT (job_id, minute) DO UPDATE SET uploads = health.uploads + excluded.uploads,
		uploads_failed = health.uploads_failed + excluded.uploads_failed, upload_nanos = health.upload_nanos + excluded.upload_nanos,
		transforms = health.transforms + excluded.transforms, transforms_failed = health.transforms_failed + excluded.transforms_failed,
		transform_nanos = health.transform_nanos + excluded.transform_nanos, delivered = health.delivered + excluded.delivered,
		filtered = health.filtered + excluded.filtered, held = health.held + excluded.held, bytes_in = health.bytes_in + excluded.bytes_in,
		bytes_out = health.bytes_out + excluded.bytes_out, bytes_sent = health.bytes_sent + excluded.bytes_sent,
		slices = health.slices + excluded.slices, lag_millis = health.lag_millis + excluded.lag_millis`
)

// counts lists the counters in the order of the table's columns.
func (h *Health) counts() []*int64 {
	return []*int64{
		&h.Uploads, &h.UploadsFailed, &h.UploadNanos, &h.Transforms, &h.TransformsFailed, &h.TransformNanos,
		&h.Delivered, &h.Filtered, &h.Held, &h.BytesIn, &h.BytesOut, &h.BytesSent, &h.Slices, &h.LagMillis,
	}
}

// Add adds another step's counters to h.
func (h *Health) Add(other Health) { addCounts(h.counts(), other.counts()) }

func minuteOf(t time.Time) int64 { return t.Unix() / 60 }

// AddHealth adds counters to the minute of their Time, for those of the jobs that still exist.
func (s *Store) AddHealth(byJob map[int64]Health) error {
	return s.writeGrouped(func(g *groupTx) error {
		for _, jobID := range slices.Sorted(maps.Keys(byJob)) { // every process locks in one order
			h := byJob[jobID]
			if _, err := queryOne(g.ctx, g, scanInt, `SELECT id FROM jobs WHERE id = $1`, jobID); errors.Is(err, ErrNotFound) {
				continue
			}
			err := g.exec(insertHealth+`VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16)`+orAddHealth,
				withCounts([]any{jobID, minuteOf(h.Time)}, h.counts())...)
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// Health returns a job's history in steps of whole minutes, oldest first. Idle steps are left out.
func (s *Store) Health(ctx context.Context, jobID int64, since time.Time, step time.Duration) ([]Health, error) {
	return queryAll(ctx, s.readers, func(rows *sql.Rows) (h Health, err error) {
		var minute int64
		err = rows.Scan(withCounts([]any{&minute}, h.counts())...)
		h.Time = time.Unix(minute*60, 0).UTC()
		return h, err
	}, `SELECT minute - minute % $3, `+sumHealth+`WHERE job_id = $1 AND minute >= $2 GROUP BY 1 ORDER BY 1`,
		jobID, minuteOf(since), max(1, int64(step/time.Minute)))
}

// PruneHistory deletes a job's receipts and health from before expiry, and merges its health
// from before coarse into hours.
func (s *Store) PruneHistory(jobID int64, expiry, coarse time.Time) error {
	return s.writeGrouped(func(g *groupTx) error {
		if _, err := g.lockJob(jobID); errors.Is(err, ErrNotFound) {
			return nil
		} else if err != nil {
			return err
		}
		// Ids follow time, so this reads only the receipts that it deletes.
		err := g.exec(`
			DELETE FROM receipts WHERE job_id = $1 AND id < COALESCE(
				(SELECT id FROM receipts WHERE job_id = $1 AND delivered_at >= $2 ORDER BY id LIMIT 1), $3)`,
			jobID, nanos(expiry), int64(math.MaxInt64))
		if err != nil {
			return err
		}
		if err := g.exec(`DELETE FROM health WHERE job_id = $1 AND minute < $2`, jobID, minuteOf(expiry)); err != nil {
			return err
		}
		const fine = `WHERE job_id = $1 AND minute < $2 AND minute % 60 <> 0`
		err = g.exec(insertHealth+`SELECT job_id, minute - minute % 60, `+sumHealth+fine+` GROUP BY 1, 2`+orAddHealth, jobID, minuteOf(coarse))
		if err != nil {
			return err
		}
		return g.exec(`DELETE FROM health `+fine, jobID, minuteOf(coarse))
	})
}
