package store

import (
	"context"
	"database/sql"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/deliver-logs/deliver/internal/stream"
)

// The index gives a log in Kafka what a log on disk has in its headers: frames that every process
// cuts alike, running totals, and arrival times that never decrease.

// Errors of the index.
var (
	ErrLogRetired = errors.New("the dataset's topic was replaced by another")
	ErrIndexMoved = errors.New("another process has indexed these messages")
)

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

// A Topic is what holds a dataset's log.
type Topic struct {
	LogID, Dataset, Name string
	// RecordsPath stays what it was when the topic was first used.
	RecordsPath string
	// Offsets has, for each partition, where to start if the dataset has never had a topic of this
	// name. Partitions and topics that come later are indexed from 0.
	Offsets []int64
}

// UseTopic makes a topic its dataset's log, and retires any other. A retired one is refused for good.
func (s *Store) UseTopic(t *Topic) error {
	return s.writeGrouped(func(g *groupTx) error {
		// This also makes the processes that find a topic take turns.
		if _, err := nextID(g.ctx, g.tx, "generation"); err != nil {
			return err
		}
		known, err := queryOne(g.ctx, g, scanInt, `SELECT COUNT(*) FROM logs WHERE dataset = $1 AND topic = $2`, t.Dataset, t.Name)
		if err != nil {
			return err
		}
		retired, err := queryOne(g.ctx, g, func(rows *sql.Rows) (retired bool, err error) {
			err = rows.Scan(&retired, &t.RecordsPath)
			return retired, err
		}, `
			INSERT INTO logs (id, dataset, topic, records_path, retired) VALUES ($1, $2, $3, $4, 0)
			ON CONFLICT (id) DO UPDATE SET topic = $3 RETURNING retired, records_path`, t.LogID, t.Dataset, t.Name, t.RecordsPath)
		if err != nil {
			return err
		} else if retired {
			return ErrLogRetired
		}
		for _, statement := range []string{
			`DELETE FROM log_frames WHERE log_id IN (SELECT id FROM logs WHERE dataset = $1 AND id <> $2)`,
			`UPDATE logs SET retired = 1 WHERE dataset = $1 AND id <> $2`,
		} {
			if err := g.exec(statement, t.Dataset, t.LogID); err != nil {
				return err
			}
		}
		for partition, offset := range t.Offsets {
			if known > 0 {
				offset = 0
			}
			err := g.exec(`INSERT INTO log_heads (log_id, partition_id, next_offset, watermark) VALUES ($1, $2, $3, 0) ON CONFLICT DO NOTHING`,
				t.LogID, partition, offset)
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// Topics returns the topics in use, without their Offsets.
func (s *Store) Topics(ctx context.Context) ([]Topic, error) {
	return queryAll(ctx, s.readers, func(rows *sql.Rows) (t Topic, err error) {
		err = rows.Scan(&t.LogID, &t.Dataset, &t.Name, &t.RecordsPath)
		return t, err
	}, `SELECT id, dataset, topic, records_path FROM logs WHERE retired = 0`)
}

// IndexHead is how far a partition is indexed, as one zone sees it.
type IndexHead struct {
	stream.Position
	Watermark time.Time
	Retired   bool
}

// IndexHead returns a partition's head. One that the log does not have is empty. An unknown log is ErrNotFound.
func (s *Store) IndexHead(ctx context.Context, key IndexKey, zone string) (IndexHead, error) {
	return queryOne(ctx, s.readers, func(rows *sql.Rows) (h IndexHead, err error) {
		h.Partition = key.Partition
		err = rows.Scan(&h.Retired, &h.Offset, (*nanos)(&h.Watermark), &h.Records, &h.Bytes)
		return h, err
	}, `
		SELECT l.retired, COALESCE(h.next_offset, 0), h.watermark, COALESCE(t.records, 0), COALESCE(t.bytes, 0) FROM logs l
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
		var args []any
		values := make([]string, len(some))
		for i, row := range some {
			places := make([]string, len(row))
			for j := range row {
				places[j] = fmt.Sprint("$", len(args)+j+1)
			}
			args, values[i] = append(args, row...), "("+strings.Join(places, ", ")+")"
		}
		if err := g.exec(`INSERT INTO log_frames (log_id, partition_id, zone, `+frameColumns+`) VALUES `+strings.Join(values, ", "), args...); err != nil {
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

// TrimIndex forgets the frames that start before an offset. The totals keep their count.
func (s *Store) TrimIndex(key IndexKey, offset int64) error {
	return s.writeGrouped(func(g *groupTx) error {
		return g.exec(`DELETE FROM log_frames`+wherePartition+`AND start_offset < $3`, key.args(offset)...)
	})
}
