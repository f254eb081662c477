package store

import (
	"context"
	"database/sql"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/deliver-logs/deliver/internal/stream"
)

// The index gives a log in Kafka what a log on disk has in its headers: frames that every process
// cuts alike, running totals, and arrival times that never decrease.

// ErrIndexMoved refuses frames that do not start at the index's head.
var ErrIndexMoved = errors.New("another process has indexed these messages")

// IndexKey names one partition of a log.
type IndexKey struct {
	LogID     string
	Partition int32
}

const (
	wherePartition = ` WHERE log_id = $1 AND partition_id = $2 `
	whereZone      = wherePartition + `AND zone = $3 `
)

func (k IndexKey) args(more ...any) []any { return append([]any{k.LogID, k.Partition}, more...) }

// zoneColumn suits any bytes, which text does not.
func zoneColumn(zone string) string { return hex.EncodeToString([]byte(zone)) }

// IndexHead is how far a partition is indexed, as one zone sees it.
type IndexHead struct {
	stream.Position
	Watermark time.Time
	// Expired is when the newest of the frames that were trimmed had arrived.
	Expired time.Time
	Retired bool
}

// IndexHead returns a partition's head. One that the log does not have is empty. An unknown log is ErrNotFound.
func (s *Store) IndexHead(ctx context.Context, key IndexKey, zone string) (IndexHead, error) {
	return queryOne(ctx, s.readers, func(rows *sql.Rows) (h IndexHead, err error) {
		h.Partition = key.Partition
		err = rows.Scan(&h.Retired, &h.Offset, (*nanos)(&h.Watermark), &h.Records, &h.Bytes, (*nanos)(&h.Expired))
		return h, err
	}, `
		SELECT l.retired, COALESCE(h.next_offset, 0), h.watermark, COALESCE(t.records, 0), COALESCE(t.bytes, 0), t.expired FROM logs l
		LEFT JOIN log_heads h ON h.log_id = l.id AND h.partition_id = $2
		LEFT JOIN log_totals t ON t.log_id = l.id AND t.partition_id = $2 AND t.zone = $3
		WHERE l.id = $1`, key.args(zoneColumn(zone))...)
}

// IndexedOffsets returns the offset that each of a log's partitions is indexed up to.
func (s *Store) IndexedOffsets(ctx context.Context, logID string) ([]int64, error) {
	return queryAll(ctx, s.readers, scanInt, `SELECT next_offset FROM log_heads WHERE log_id = $1 ORDER BY partition_id`, logID)
}

// RaiseWatermarks promises that no frame indexed from now on in some partitions arrives before t.
// It returns the offset that each of them is indexed up to.
func (s *Store) RaiseWatermarks(logID string, partitions []int32, t time.Time) (map[int32]int64, error) {
	list := "NULL"
	for _, partition := range partitions {
		list += fmt.Sprint(", ", partition)
	}
	raised := map[int32]int64{}
	err := s.writeGrouped(func(g *groupTx) error {
		_, err := queryAll(g.ctx, g, func(rows *sql.Rows) (partition int32, err error) {
			var offset int64
			err = rows.Scan(&partition, &offset)
			raised[partition] = offset
			return partition, err
		}, `
			UPDATE log_heads SET watermark = CASE WHEN watermark < $2 THEN $2 ELSE watermark END
			WHERE log_id = $1 AND partition_id IN (`+list+`) RETURNING partition_id, next_offset`, logID, nanos(t))
		return err
	})
	if err != nil {
		return nil, err
	}
	return raised, nil
}

// AppendIndex adds the frames between two offsets, if the first is the head, and returns the new
// head of each zone that grew. Of a frame's positions it reads only the offsets. A gap goes to the
// whole log and to each zone that has a job, since nothing says whose records it had.
func (s *Store) AppendIndex(key IndexKey, from, to int64, frames []stream.Frame) (heads map[string]stream.Position, err error) {
	err = s.writeGrouped(func(g *groupTx) error {
		watermark, err := queryOne(g.ctx, g, scanInt,
			`UPDATE log_heads SET next_offset = $4`+wherePartition+`AND next_offset = $3 RETURNING watermark`, key.args(from, to)...)
		if errors.Is(err, ErrNotFound) {
			return ErrIndexMoved
		} else if heads = map[string]stream.Position{}; err != nil || len(frames) == 0 {
			return err
		}
		byZone := map[string][]stream.Frame{}
		for _, f := range frames {
			watermark = max(watermark, f.Arrival.UnixNano())
			f.Arrival = time.Unix(0, watermark)
			zones, err := g.zonesOf(key, f)
			if err != nil {
				return err
			}
			for _, zone := range zones {
				byZone[zone] = append(byZone[zone], f)
			}
		}
		var rows [][]any
		for zone, frames := range byZone {
			at, err := g.addTotals(key, zone, frames)
			if err != nil {
				return err
			}
			for _, f := range frames {
				rows = append(rows, key.args(zoneColumn(zone), f.Start.Offset, f.Next.Offset, nanos(f.Arrival),
					at.Records, at.Bytes, f.Count, f.Size, f.Stored, int64(f.Encoding), flag(f.Oversize)))
				at.Records, at.Bytes = at.Records+int64(f.Count), at.Bytes+int64(f.Size)
			}
			heads[zone] = at
		}
		if err := g.insertFrames(rows); err != nil {
			return err
		}
		return g.exec(`UPDATE log_heads SET watermark = $3`+wherePartition, key.args(watermark)...)
	})
	return heads, err
}

func (g *groupTx) zonesOf(key IndexKey, f stream.Frame) ([]string, error) {
	if f.Gap == nil {
		return slices.Compact([]string{"", f.Zone}), nil
	}
	zones, err := queryAll(g.ctx, g, scanText,
		`SELECT DISTINCT j.zone FROM jobs j JOIN logs l ON l.dataset = j.dataset WHERE l.id = $1 AND j.zone <> ''`, key.LogID)
	return append(zones, ""), err
}

// addTotals adds frames to a zone's totals, and returns what they were before.
func (g *groupTx) addTotals(key IndexKey, zone string, frames []stream.Frame) (stream.Position, error) {
	var records, bytes int64
	for _, f := range frames {
		records, bytes = records+int64(f.Count), bytes+int64(f.Size)
	}
	return queryOne(g.ctx, g, func(rows *sql.Rows) (at stream.Position, err error) {
		at.Partition = key.Partition
		err = rows.Scan(&at.Records, &at.Bytes)
		return at, err
	}, `
		INSERT INTO log_totals (log_id, partition_id, zone, records, bytes) VALUES ($1, $2, $3, $4, $5)
		ON CONFLICT (log_id, partition_id, zone) DO UPDATE SET records = log_totals.records + $4, bytes = log_totals.bytes + $5
		RETURNING records - $4, bytes - $5`, key.args(zoneColumn(zone), records, bytes)...)
}

const frameColumns = `start_offset, next_offset, arrival, records_before, bytes_before, records, bytes, stored, encoding, oversize`

func (g *groupTx) insertFrames(rows [][]any) error {
	const rowsPerStatement = 32
	for some := range slices.Chunk(rows, rowsPerStatement) {
		values, args := valuesOf(some)
		if err := g.exec(`INSERT INTO log_frames (log_id, partition_id, zone, `+frameColumns+`) `+values, args...); err != nil {
			return err
		}
	}
	return nil
}

// scanFrame gives a frame that was deleted before it was read no Encoding.
func (k IndexKey) scanFrame(rows *sql.Rows) (f stream.Frame, err error) {
	f.Start.Partition, f.Next.Partition = k.Partition, k.Partition
	err = rows.Scan(&f.Start.Offset, &f.Next.Offset, (*nanos)(&f.Arrival), &f.Start.Records, &f.Start.Bytes,
		&f.Count, &f.Size, &f.Stored, &f.Encoding, &f.Oversize)
	f.Next.Records, f.Next.Bytes = f.Start.Records+int64(f.Count), f.Start.Bytes+int64(f.Size)
	return f, err
}

// IndexedFrames returns the first of a zone's frames that start at or after an offset.
func (s *Store) IndexedFrames(ctx context.Context, key IndexKey, zone string, from int64, limit int) ([]stream.Frame, error) {
	return queryAll(ctx, s.readers, key.scanFrame,
		`SELECT `+frameColumns+` FROM log_frames`+whereZone+`AND start_offset >= $4 ORDER BY start_offset LIMIT $5`,
		key.args(zoneColumn(zone), from, limit)...)
}

// IndexedFrameAt returns a zone's first frame that arrived at or after t, or ErrNotFound.
func (s *Store) IndexedFrameAt(ctx context.Context, key IndexKey, zone string, t time.Time) (stream.Frame, error) {
	// Sub saturates, where UnixNano would wrap.
	return queryOne(ctx, s.readers, key.scanFrame,
		`SELECT `+frameColumns+` FROM log_frames`+whereZone+`AND arrival >= $4 ORDER BY arrival, start_offset LIMIT 1`,
		key.args(zoneColumn(zone), int64(t.Sub(time.Unix(0, 0))))...)
}

// TrimIndex forgets the frames that start before an offset. The totals keep their count, and the last one's arrival.
func (s *Store) TrimIndex(key IndexKey, offset int64) error {
	return s.writeGrouped(func(g *groupTx) error {
		err := g.exec(`
			UPDATE log_totals SET expired = gone.arrival
			FROM (SELECT zone, MAX(arrival) AS arrival FROM log_frames`+wherePartition+`AND start_offset < $3 GROUP BY zone) AS gone`+
			wherePartition+`AND log_totals.zone = gone.zone`, key.args(offset)...)
		if err != nil {
			return err
		}
		return g.exec(`DELETE FROM log_frames`+wherePartition+`AND start_offset < $3`, key.args(offset)...)
	})
}
