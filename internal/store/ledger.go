package store

import (
	"context"
	"database/sql"
)

// Ledger accounts for input records: Read = Delivered + Filtered + Held + Discarded + Lost.
// The database refuses a change that would break the equation. The JSON keys are a stored format.
type Ledger struct {
	Read      int64 `json:"read"`
	Delivered int64 `json:"delivered"`
	Filtered  int64 `json:"filtered"`
	Held      int64 `json:"held"`
	Discarded int64 `json:"discarded"`
	Lost      int64 `json:"lost"`
	// DiscardedBy and LostBy divide Discarded and Lost by cause.
	DiscardedBy map[string]int64 `json:"discarded_by,omitempty"`
	LostBy      map[string]int64 `json:"lost_by,omitempty"`

	// BytesIn and BytesOut are uncompressed.
	BytesIn  int64 `json:"bytes_in"`
	BytesOut int64 `json:"bytes_out"`
	Rows     int64 `json:"rows"`
	// FilteredByNull is the part of Filtered whose WHERE was NULL.
	FilteredByNull int64 `json:"filtered_by_null"`
	UndeclaredKeys int64 `json:"undeclared_keys"`
	InvalidUTF8    int64 `json:"invalid_utf8"`
}

const (
	ledgerColumns = `records_read, delivered, filtered, held, discarded, lost,
		bytes_in, bytes_out, rows_out, filtered_by_null, undeclared_keys, invalid_utf8`
	addToLedger = `records_read = records_read + $4, delivered = delivered + $5, filtered = filtered + $6,
		held = held + $7, discarded = discarded + $8, lost = lost + $9,
		bytes_in = bytes_in + $10, bytes_out = bytes_out + $11, rows_out = rows_out + $12,
		filtered_by_null = filtered_by_null + $13, undeclared_keys = undeclared_keys + $14, invalid_utf8 = invalid_utf8 + $15`
)

// counts lists the counters in the order of ledgerColumns.
func (l *Ledger) counts() []*int64 {
	return []*int64{
		&l.Read, &l.Delivered, &l.Filtered, &l.Held, &l.Discarded, &l.Lost,
		&l.BytesIn, &l.BytesOut, &l.Rows, &l.FilteredByNull, &l.UndeclaredKeys, &l.InvalidUTF8,
	}
}

// Add adds another ledger to l.
func (l *Ledger) Add(other Ledger) {
	addCounts(l.counts(), other.counts())
	for cause, n := range other.DiscardedBy {
		addCause(&l.DiscardedBy, cause, n)
	}
	for cause, n := range other.LostBy {
		addCause(&l.LostBy, cause, n)
	}
}

// Discard counts n more records as read and discarded.
func (l *Ledger) Discard(cause string, n int64) {
	l.Read += n
	l.Discarded += n
	addCause(&l.DiscardedBy, cause, n)
}

// Lose counts n more records as read and lost.
func (l *Ledger) Lose(cause string, n int64) {
	l.Read += n
	l.Lost += n
	addCause(&l.LostBy, cause, n)
}

// fromHeld turns what became of held records into the change to the ledger that had read them.
func (l Ledger) fromHeld() Ledger {
	l.Held -= l.Read
	l.Read, l.BytesIn = 0, 0
	return l
}

func addCause(causes *map[string]int64, cause string, n int64) {
	if n == 0 {
		return
	}
	if *causes == nil {
		*causes = map[string]int64{}
	}
	(*causes)[cause] += n
}

func addCounts(to, from []*int64) {
	for i, count := range from {
		*to[i] += *count
	}
}

// withCounts appends counters to a list of arguments or of places to scan into.
func withCounts(args []any, counts []*int64) []any {
	for _, count := range counts {
		args = append(args, count)
	}
	return args
}

func (g *groupTx) addToLedger(key RunKey, change Ledger) error {
	if err := g.exec(`UPDATE runs SET `+addToLedger+whereRun, withCounts(key.args(), change.counts())...); err != nil {
		return err
	}
	return g.addCauses(key, change)
}

func (g *groupTx) addCauses(key RunKey, change Ledger) error {
	for fate, causes := range map[string]map[string]int64{"discarded": change.DiscardedBy, "lost": change.LostBy} {
		for cause, n := range causes {
			err := g.exec(`
				INSERT INTO causes (job_id, run, fate, cause, records) VALUES ($1, $2, $3, $4, $5)
				ON CONFLICT (job_id, run, fate, cause) DO UPDATE SET records = causes.records + excluded.records`,
				key.JobID, key.ID, fate, cause, n)
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// fillCauses gives each run's causes to its first partition.
func fillCauses(ctx context.Context, q querier, jobID int64, runs []Run) error {
	first := map[int64]*Ledger{}
	for i := range runs {
		if first[runs[i].ID] == nil {
			first[runs[i].ID] = &runs[i].Ledger
		}
	}
	_, err := queryAll(ctx, q, func(rows *sql.Rows) (struct{}, error) {
		var run, n int64
		var fate, cause string
		err := rows.Scan(&run, &fate, &cause, &n)
		switch ledger := first[run]; {
		case ledger == nil:
		case fate == "lost":
			addCause(&ledger.LostBy, cause, n)
		default:
			addCause(&ledger.DiscardedBy, cause, n)
		}
		return struct{}{}, err
	}, `SELECT run, fate, cause, records FROM causes WHERE job_id = $1`, jobID)
	return err
}
