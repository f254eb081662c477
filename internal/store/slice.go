package store

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/deliver-logs/deliver/internal/stream"
)

// ErrSliceTaken is a lost compare-and-swap: another worker has moved the run, or taken the slice.
var ErrSliceTaken = errors.New("another worker changed the job's position")

// Slice is a range of a run's input that lies past its position. Slices never overlap.
// The JSON keys are a stored format.
type Slice struct {
	Start stream.Position `json:"start"`
	End   stream.Position `json:"end"`
	// Recipe is set while the slice may have reached its destination, and Outcome once it is finished.
	Recipe  *Recipe  `json:"recipe,omitempty"`
	Outcome *Outcome `json:"outcome,omitempty"`
	Fence   Fence    `json:"-"`

	token int64 // changes with every write; 0 for a slice that is not stored
}

// Recipe is all that it takes to make a slice's uploads again, byte for byte.
type Recipe struct {
	// Revision is the job's: its SQL version, destination and output options.
	Revision int64     `json:"revision"`
	Clock    time.Time `json:"clock"`
	Seed     uint64    `json:"seed"`
	// From and To enclose the whole batches that the slice's records were transformed in.
	From stream.Position `json:"from"`
	To   stream.Position `json:"to"`
	// MaxRows and MaxBytes bound a part.
	MaxRows  int64 `json:"max_rows"`
	MaxBytes int64 `json:"max_bytes"`
	// FirstArrival and LastArrival are in the objects' names.
	FirstArrival time.Time `json:"first_arrival"`
	LastArrival  time.Time `json:"last_arrival"`
	Parts        []Part    `json:"parts"`
}

// Part is one upload of a slice.
type Part struct {
	Rows            int64 `json:"rows"`
	CompressedBytes int64 `json:"compressed_bytes"`
	// Progress is the uploader's account of earlier attempts.
	Progress json.RawMessage `json:"progress,omitempty"`
}

// Outcome is what committing a slice adds.
type Outcome struct {
	Ledger Ledger       `json:"ledger"`
	Held   []HeldObject `json:"held,omitempty"`
	// Complete is the arrival time of the last record. It is zero if the records were not processed.
	Complete time.Time `json:"complete,omitzero"`
	Receipt  *Receipt  `json:"receipt,omitempty"`
}

// ComparePositions orders two positions of one partition.
func ComparePositions(a, b stream.Position) int {
	return cmp.Or(cmp.Compare(a.Offset, b.Offset), cmp.Compare(a.Index, b.Index))
}

// Progress returns a run and its slices in order, from one snapshot.
func (s *Store) Progress(ctx context.Context, key RunKey) (run Run, open []Slice, err error) {
	err = s.read(ctx, func(tx *sql.Tx) error {
		if run, err = queryOne(ctx, tx, scanRun, selectRuns+whereRun, key.args()...); err != nil {
			return err
		}
		open, err = queryAll(ctx, tx, scanSlice, selectSlices+`ORDER BY start_offset, start_index`, key.args()...)
		return err
	})
	return run, open, err
}

const (
	selectSlices = `SELECT token, slice FROM slices` + whereRun
	atStart      = `AND start_offset = $4 AND start_index = $5`
)

func scanSlice(rows *sql.Rows) (slice Slice, err error) {
	var text []byte
	if err := rows.Scan(&slice.token, &text); err != nil {
		return slice, err
	}
	return slice, json.Unmarshal(text, &slice)
}

// RecordSlice stores a slice with its Recipe, before it is uploaded. If the slice came from the
// store, this takes it over: whoever else had it can no longer change it.
func (s *Store) RecordSlice(key RunKey, slice *Slice) error {
	recorded := *slice
	recorded.token = newToken()
	err := s.writeGrouped(func(g *groupTx) error {
		run, err := g.lockRunFor(key, slice.Fence)
		if err != nil {
			return err
		}
		if err := run.remove(*slice); err != nil {
			return err
		}
		if err := run.checkVacant(recorded); err != nil {
			return err
		}
		return run.insert(recorded)
	})
	if err == nil {
		// From here it may have arrived, and must be finished whatever changes.
		slice.token, slice.Fence = recorded.token, Fence{}
	}
	return err
}

// SettleSlice replaces a slice, if it is stored, by finished slices, which have an Outcome. What
// they leave uncovered is free to be sliced again. Then it commits every finished slice that is
// next in order, and returns the run's position. All of it is one synced transaction.
func (s *Store) SettleSlice(key RunKey, slice Slice, finished ...Slice) (at stream.Position, err error) {
	err = s.writeGrouped(func(g *groupTx) error {
		run, err := g.lockRunFor(key, slice.Fence)
		if err != nil {
			return err
		}
		if err := run.remove(slice); err != nil {
			return err
		}
		for _, f := range finished {
			if err := run.finish(f); err != nil {
				return err
			}
		}
		err = run.commitWaiting()
		at = run.position
		return err
	})
	return at, err
}

func newToken() int64 { return rand.Int64() | 1 }

// lockedRun is a run inside a transaction that no other writer can enter.
type lockedRun struct {
	*groupTx
	key      RunKey
	kind     RunKind
	position stream.Position
	slices   []sliceBounds
}

type sliceBounds struct {
	start, end stream.Position
	token      int64
	finished   bool
}

func (g *groupTx) lockRun(key RunKey) (*lockedRun, error) {
	run, err := queryOne(g.ctx, g, func(rows *sql.Rows) (*lockedRun, error) {
		r := &lockedRun{groupTx: g, key: key, position: stream.Position{Partition: key.Partition}}
		return r, rows.Scan(&r.kind, &r.position.Offset, &r.position.Index, &r.position.Records, &r.position.Bytes)
	}, `UPDATE runs SET writes = writes + 1`+whereRun+`AND finished_at = 0
		RETURNING kind, at_offset, at_index, at_records, at_bytes`, key.args()...)
	if err != nil {
		return nil, err
	}
	run.slices, err = queryAll(g.ctx, g, func(rows *sql.Rows) (b sliceBounds, err error) {
		err = rows.Scan(&b.start.Offset, &b.start.Index, &b.end.Offset, &b.end.Index, &b.token, &b.finished)
		return b, err
	}, `SELECT start_offset, start_index, end_offset, end_index, token, finished FROM slices`+whereRun, key.args()...)
	return run, err
}

func (r *lockedRun) remove(slice Slice) error {
	if slice.token == 0 {
		return nil
	}
	i := slices.IndexFunc(r.slices, func(b sliceBounds) bool { return b.token == slice.token })
	if i < 0 {
		return ErrSliceTaken
	}
	r.slices = slices.Delete(r.slices, i, i+1)
	return r.exec(`DELETE FROM slices`+whereRun+atStart, r.key.args(slice.Start.Offset, slice.Start.Index)...)
}

func (r *lockedRun) checkVacant(slice Slice) error {
	overlaps := func(b sliceBounds) bool {
		return ComparePositions(b.start, slice.End) < 0 && ComparePositions(slice.Start, b.end) < 0
	}
	if ComparePositions(slice.Start, r.position) < 0 || slices.ContainsFunc(r.slices, overlaps) {
		return ErrSliceTaken
	}
	return nil
}

func (r *lockedRun) insert(slice Slice) error {
	text, err := json.Marshal(slice)
	if err != nil {
		return err
	}
	finished := slice.Outcome != nil
	r.slices = append(r.slices, sliceBounds{start: slice.Start, end: slice.End, token: slice.token, finished: finished})
	return r.exec(`
		INSERT INTO slices (job_id, run, partition_id, start_offset, start_index, end_offset, end_index, token, finished, slice)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)`,
		r.key.args(slice.Start.Offset, slice.Start.Index, slice.End.Offset, slice.End.Index, slice.token, flag(finished), string(text))...)
}

// flag is a boolean as a column holds it.
func flag(set bool) int64 {
	if set {
		return 1
	}
	return 0
}

func (r *lockedRun) finish(slice Slice) error {
	if err := r.checkVacant(slice); err != nil {
		return err
	}
	for _, object := range slice.Outcome.Held {
		if err := r.keepHeldObject(object.Key); err != nil {
			return err
		}
	}
	if ComparePositions(slice.Start, r.position) == 0 {
		return r.commit(slice)
	}
	slice.token = newToken()
	return r.insert(slice)
}

func (r *lockedRun) commitWaiting() error {
	next := func(b sliceBounds) bool { return b.finished && ComparePositions(b.start, r.position) == 0 }
	for slices.ContainsFunc(r.slices, next) {
		slice, err := queryOne(r.ctx, r, scanSlice, selectSlices+atStart, r.key.args(r.position.Offset, r.position.Index)...)
		if err != nil {
			return err
		}
		if err := r.remove(slice); err != nil {
			return err
		}
		if err := r.commit(slice); err != nil {
			return err
		}
	}
	return nil
}

// commit moves the position, the ledger, the held index and the receipts together.
func (r *lockedRun) commit(slice Slice) error {
	outcome, end := slice.Outcome, slice.End
	statement := `UPDATE runs SET ` + addToLedger + `, at_offset = $16, at_index = $17, at_records = $18, at_bytes = $19`
	args := append(withCounts(r.key.args(), outcome.Ledger.counts()), end.Offset, end.Index, end.Records, end.Bytes)
	if !outcome.Complete.IsZero() {
		statement, args = statement+`, last_complete = $20, `+noError, append(args, nanos(outcome.Complete))
	}
	if err := r.exec(statement+whereRun, args...); err != nil {
		return err
	}
	r.position = end
	if err := r.addCauses(r.key, outcome.Ledger); err != nil {
		return err
	}
	holder := r.key
	if r.kind == RunRedrive {
		var err error
		if holder, err = r.commitRedriven(slice); err != nil {
			return err
		}
	}
	for _, object := range outcome.Held {
		if err := r.indexHeldObject(holder, object); err != nil {
			return err
		}
	}
	if outcome.Receipt == nil {
		return nil
	}
	return r.insertReceipt(r.key.JobID, outcome.Receipt)
}
