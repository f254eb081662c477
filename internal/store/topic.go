package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
)

// ErrLogRetired refuses a topic that was once a dataset's log.
var ErrLogRetired = errors.New("the dataset's topic was replaced by another")

// A Place is where a server looks for a topic.
type Place struct {
	// Home tells apart Kafka clusters, and the installations in one.
	Home, Name string
}

// A Topic is what holds a dataset's log.
type Topic struct {
	LogID, Dataset string
	Place
	// RecordsPath stays what it was when the topic was first used.
	RecordsPath string
	// Offsets has, for each partition, where to start if the dataset has never had a topic of this
	// name. Partitions and topics that come later are indexed from 0.
	Offsets []int64
}

// CheckPlace refuses a place for t's dataset that would strand t's records, unless t's id is among those to retire.
// A new topic in the same place strands nothing, since t must have been deleted to make way for it.
func (t Topic) CheckPlace(p Place, retire []string) error {
	if p == t.Place || slices.Contains(retire, t.LogID) {
		return nil
	}
	return fmt.Errorf("%s is in topic %s (%s), but this server would use %s (%s): correct DELIVER_KAFKA or --kafka-topic; "+
		"or to move the dataset, losing what its jobs have not delivered, add --kafka-retire=%s", t.Dataset, t.Name, t.Home, p.Name, p.Home, t.LogID)
}

// UseTopic makes a topic its dataset's log, and retires any other that CheckPlace lets go. A retired one is refused for good.
func (s *Store) UseTopic(t *Topic, retire ...string) error {
	return s.writeGrouped(func(g *groupTx) error {
		// This also makes the processes that find a topic take turns.
		if _, err := nextID(g.ctx, g.tx, "generation"); err != nil {
			return err
		}
		current, err := queryOne(g.ctx, g, scanTopic, selectTopics+`AND dataset = $1`, t.Dataset)
		if err == nil {
			err = current.CheckPlace(t.Place, retire)
		}
		if err != nil && !errors.Is(err, ErrNotFound) {
			return err
		}
		known, err := queryOne(g.ctx, g, scanInt, `SELECT COUNT(*) FROM logs WHERE dataset = $1 AND topic = $2 AND home = $3`, t.Dataset, t.Name, t.Home)
		if err != nil {
			return err
		}
		var owner string
		retired, err := queryOne(g.ctx, g, func(rows *sql.Rows) (retired bool, err error) {
			err = rows.Scan(&retired, &t.RecordsPath, &owner)
			return retired, err
		}, `
			INSERT INTO logs (id, dataset, home, topic, records_path, retired) VALUES ($1, $2, $3, $4, $5, 0)
			ON CONFLICT (id) DO UPDATE SET home = $3 RETURNING retired, records_path, dataset`, t.LogID, t.Dataset, t.Home, t.Name, t.RecordsPath)
		if err != nil {
			return err
		} else if owner != t.Dataset {
			return fmt.Errorf("it is the topic of %s", owner)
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

const selectTopics = `SELECT id, dataset, home, topic, records_path FROM logs WHERE retired = 0 `

func scanTopic(rows *sql.Rows) (t Topic, err error) {
	err = rows.Scan(&t.LogID, &t.Dataset, &t.Home, &t.Name, &t.RecordsPath)
	return t, err
}

// Topics returns the topics in use, without their Offsets.
func (s *Store) Topics(ctx context.Context) ([]Topic, error) {
	return queryAll(ctx, s.readers, scanTopic, selectTopics+`ORDER BY dataset`)
}
