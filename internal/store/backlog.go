package store

import (
	"context"
	"database/sql"
	"slices"
	"time"

	"github.com/deliver-logs/deliver/internal/stream"
)

// A Cursor is where a reader of one zone stands in a log.
type Cursor struct {
	Zone string
	stream.Position
}

// A Backlog is what lies between a cursor and the head.
type Backlog struct {
	Records, Bytes int64
	// Oldest is when the first of the records arrived, if there are any.
	Oldest time.Time
}

// IndexedBacklogs measures the backlogs of many cursors, with a query for each few hundred.
func (s *Store) IndexedBacklogs(ctx context.Context, logID string, cursors []Cursor) (map[Cursor]Backlog, error) {
	const cursorsPerQuery = 256
	backlogs := make(map[Cursor]Backlog, len(cursors))
	for some := range slices.Chunk(cursors, cursorsPerQuery) {
		asked := make([][]any, len(some))
		for i, c := range some {
			asked[i] = []any{i, logID, c.Partition, zoneColumn(c.Zone), c.Offset, c.Records}
		}
		values, args := valuesOf(asked, "BIGINT", "TEXT", "BIGINT", "TEXT", "BIGINT", "BIGINT")
		_, err := queryAll(ctx, s.readers, func(rows *sql.Rows) (i int, err error) {
			var head stream.Position
			var b Backlog
			err = rows.Scan(&i, &head.Records, &head.Bytes, (*nanos)(&b.Oldest))
			if b.Records, b.Bytes = some[i].Pending(head); b.Records > 0 {
				backlogs[some[i]] = b
			}
			return i, err
		}, `
			WITH asked (i, log_id, partition_id, zone, at_offset, at_records) AS (`+values+`)
			SELECT a.i, t.records, t.bytes, COALESCE((
				SELECT CASE WHEN f.records_before > a.at_records THEN t.expired ELSE f.arrival END FROM log_frames f
				WHERE f.log_id = a.log_id AND f.partition_id = a.partition_id AND f.zone = a.zone AND f.start_offset >= a.at_offset
				ORDER BY f.start_offset LIMIT 1), t.expired)
			FROM asked a JOIN log_totals t ON t.log_id = a.log_id AND t.partition_id = a.partition_id AND t.zone = a.zone
			WHERE t.records > a.at_records`, args...)
		if err != nil {
			return nil, err
		}
	}
	return backlogs, nil
}
