package store

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"strings"
	"time"

	"github.com/deliver-logs/deliver/internal/stream"
)

// RunKind says what a run reads.
type RunKind string

// The kinds of run.
const (
	RunLive    RunKind = "live"    // the log, from when the job was first enabled
	RunReplay  RunKind = "replay"  // a range of the log
	RunRedrive RunKind = "redrive" // held records
)

// LiveRun is the id of every job's own run.
const LiveRun = 0

// ErrRedriving is returned on starting a redrive while another is under way.
var ErrRedriving = errors.New("a redrive of this job is under way")

// RunKey names one partition of a run.
type RunKey struct {
	JobID     int64 `json:"job_id"`
	ID        int64 `json:"id"`
	Partition int32 `json:"partition"`
}

const whereRun = ` WHERE job_id = $1 AND run = $2 AND partition_id = $3 `

func (k RunKey) args(more ...any) []any {
	return append([]any{k.JobID, k.ID, k.Partition}, more...)
}

// Run is the progress of one partition of a run.
type Run struct {
	RunKey
	Kind RunKind
	Scope
	CreatedAt  time.Time
	FinishedAt time.Time // zero while there is work left

	// Position is where the committed slices end. The Ledger covers exactly what lies before it.
	Position stream.Position
	Ledger   Ledger
	Status
}

// Scope is what a run reads. The JSON keys are a stored format.
type Scope struct {
	// LogID names the log in which the positions have their meaning.
	LogID string `json:"log_id"`
	// End is where a replay or a redrive stops.
	End stream.Position `json:"end,omitzero"`
	// From and To are a replay's range of arrival time.
	From time.Time `json:"from,omitzero"`
	To   time.Time `json:"to,omitzero"`
	// Origin is the run whose held records a redrive reads, and Records how many there were.
	Origin  RunKey `json:"origin,omitzero"`
	Records int64  `json:"records,omitempty"`
}

// Status is how a run's latest attempt went. A commit of records clears the last three fields.
type Status struct {
	// LastComplete is the arrival time of the last record that was committed.
	LastComplete time.Time
	LastError    time.Time
	FailingSince time.Time
	ErrorMessage string
}

const selectRuns = `
	SELECT job_id, run, partition_id, kind, scope, created_at, finished_at, at_offset, at_index, at_records, at_bytes,
	       last_complete, last_error, failing_since, error_message, ` + ledgerColumns + ` FROM runs `

func scanRun(rows *sql.Rows) (Run, error) {
	var r Run
	var scope []byte
	err := rows.Scan(withCounts([]any{
		&r.JobID, &r.ID, &r.Partition, &r.Kind, &scope, (*nanos)(&r.CreatedAt), (*nanos)(&r.FinishedAt),
		&r.Position.Offset, &r.Position.Index, &r.Position.Records, &r.Position.Bytes,
		(*nanos)(&r.LastComplete), (*nanos)(&r.LastError), (*nanos)(&r.FailingSince), &r.ErrorMessage,
	}, r.Ledger.counts())...)
	if err != nil {
		return r, err
	}
	r.Position.Partition = r.Partition
	return r, json.Unmarshal(scope, &r.Scope)
}

// Runs returns all of a job's runs, newest first, and each one's partitions in order.
func (s *Store) Runs(ctx context.Context, jobID int64) (runs []Run, err error) {
	err = s.read(ctx, func(tx *sql.Tx) error {
		runs, err = queryAll(ctx, tx, scanRun, selectRuns+`WHERE job_id = $1 ORDER BY run DESC, partition_id`, jobID)
		if err != nil {
			return err
		}
		return fillCauses(ctx, tx, jobID, runs)
	})
	return runs, err
}

// ActiveRuns returns the unfinished runs of all jobs, without their ledgers' causes.
func (s *Store) ActiveRuns(ctx context.Context) ([]Run, error) {
	return queryAll(ctx, s.readers, scanRun, selectRuns+`WHERE finished_at = 0`)
}

// Claim is an unfinished run's hold on the log.
type Claim struct {
	JobID  int64
	Run    int64
	Zone   string
	Offset int64
}

// Claims lists what a dataset's log must keep: the position of every run that reads it, unless
// its job was disabled by hand. A job that has no position yet claims all of the log.
func (s *Store) Claims(ctx context.Context, dataset string) ([]Claim, error) {
	return queryAll(ctx, s.readers, func(rows *sql.Rows) (c Claim, err error) {
		err = rows.Scan(&c.JobID, &c.Run, &c.Zone, &c.Offset)
		return c, err
	}, `
		SELECT j.id, COALESCE(r.run, 0), j.zone, COALESCE(r.at_offset, 0)
		FROM jobs j LEFT JOIN runs r ON r.job_id = j.id AND r.finished_at = 0 AND r.kind <> $3
		WHERE j.dataset = $1 AND j.state <> $2`, dataset, JobDisabled, RunRedrive)
}

// StartLiveRun gives a job its first position in a partition. It does nothing if there is one.
func (s *Store) StartLiveRun(jobID int64, logID string, at stream.Position) error {
	return s.writeGrouped(func(g *groupTx) error {
		key := RunKey{JobID: jobID, ID: LiveRun, Partition: at.Partition}
		return g.insertRun(Run{RunKey: key, Kind: RunLive, Scope: Scope{LogID: logID}, Position: at})
	})
}

// StartReplay stores a new run from each partition's Position and Scope, and returns its id.
func (s *Store) StartReplay(jobID int64, partitions []Run) (id int64, err error) {
	err = s.writeGrouped(func(g *groupTx) error {
		if id, err = g.newRunID(); err != nil {
			return err
		}
		for _, run := range partitions {
			run.RunKey, run.Kind = RunKey{JobID: jobID, ID: id, Partition: run.Position.Partition}, RunReplay
			if err := g.insertRun(run); err != nil {
				return err
			}
		}
		return nil
	})
	return id, err
}

// newRunID also advances the generation, which tells every process that there is work.
func (g *groupTx) newRunID() (int64, error) {
	if _, err := nextID(g.ctx, g.tx, "generation"); err != nil {
		return 0, err
	}
	return nextID(g.ctx, g.tx, "run")
}

func (g *groupTx) insertRun(run Run) error {
	scope, err := json.Marshal(run.Scope)
	if err != nil {
		return err
	}
	at := run.Position
	return g.exec(`
		INSERT INTO runs (job_id, run, partition_id, kind, scope, created_at, at_offset, at_index, at_records, at_bytes)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10) ON CONFLICT DO NOTHING`,
		run.args(run.Kind, string(scope), nanos(time.Now()), at.Offset, at.Index, at.Records, at.Bytes)...)
}

// FinishRun ends a replay or a redrive where it stands.
func (s *Store) FinishRun(key RunKey) error {
	return s.writeGrouped(func(g *groupTx) error {
		if _, err := g.lockJob(key.JobID); err != nil && !errors.Is(err, ErrNotFound) {
			return err
		}
		return g.finishRun(key)
	})
}

func (g *groupTx) finishRun(key RunKey) error {
	if err := g.exec(`DELETE FROM slices`+whereRun, key.args()...); err != nil {
		return err
	}
	return g.exec(`UPDATE runs SET finished_at = $4, `+noError+whereRun+`AND finished_at = 0`, key.args(nanos(time.Now()))...)
}

// MoveToLog puts a run at a position in another log, if it is still in the old one. The run must have no slices left.
func (s *Store) MoveToLog(key RunKey, oldID, newID string, at stream.Position) error {
	scope, err := json.Marshal(Scope{LogID: newID})
	if err != nil {
		return err
	}
	return s.writeGrouped(func(g *groupTx) error {
		if _, err := g.lockRunFor(key, Fence{LogID: oldID}); errors.Is(err, ErrSliceTaken) {
			return nil
		} else if err != nil {
			return err
		}
		return g.exec(`UPDATE runs SET scope = $4, at_offset = $5, at_index = $6, at_records = $7, at_bytes = $8`+whereRun,
			key.args(string(scope), at.Offset, at.Index, at.Records, at.Bytes)...)
	})
}

const noError = `last_error = 0, failing_since = 0, error_message = ''`

// ReportFailure notes that an attempt failed, and returns since when the run has been failing.
func (s *Store) ReportFailure(key RunKey, message string) (since time.Time, err error) {
	err = s.writeGrouped(func(g *groupTx) error {
		n, err := queryOne(g.ctx, g, scanInt, `
			UPDATE runs SET last_error = $4, error_message = $5,
			                failing_since = CASE WHEN failing_since = 0 THEN $4 ELSE failing_since END`+
			whereRun+`RETURNING failing_since`, key.args(nanos(time.Now()), strings.ToValidUTF8(message, "?"))...)
		since = time.Unix(0, n)
		return err
	})
	return since, err
}

// ClearFailure forgets a run's error.
func (s *Store) ClearFailure(key RunKey) error {
	return s.writeGrouped(func(g *groupTx) error {
		return g.exec(`UPDATE runs SET `+noError+whereRun, key.args()...)
	})
}
