package store

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"time"
)

// JobState says whether a job runs, and if not, who stopped it.
type JobState string

// The states of a job.
const (
	JobEnabled      JobState = "enabled"
	JobDisabled     JobState = "disabled"      // by hand, or never enabled
	JobAutoDisabled JobState = "auto_disabled" // after failing for too long
)

// The values of JobSettings.OnRecordError. Empty means hold.
const (
	OnRecordErrorHold = "hold"
	OnRecordErrorHalt = "halt"
)

// Job is a job's identity and state, with one revision of its settings.
type Job struct {
	ID      int64
	Dataset string
	Zone    string // empty for an account job, which reads the whole dataset

	State          JobState
	StateSince     time.Time
	FirstEnabledAt time.Time // zero if it never was
	CreatedAt      time.Time

	// Revision counts from 1, and a revision never changes. A change to the settings
	// or to the transformer's SQL makes a new one; a change of state does not.
	Revision int64
	JobSettings
	// VersionID is the transformer version that this revision runs, or 0. See Store.SQL.
	VersionID int64
}

// JobSettings is what a user may change. A zero limit means the default.
// The JSON keys are a stored format.
type JobSettings struct {
	Name                     string         `json:"name,omitempty"`
	DestinationConf          string         `json:"destination_conf"` // holds secrets
	TransformerID            int64          `json:"transformer_id,omitempty"`
	OutputOptions            *OutputOptions `json:"output_options,omitempty"`
	MaxUploadBytes           int64          `json:"max_upload_bytes,omitempty"`
	MaxUploadRecords         int64          `json:"max_upload_records,omitempty"`
	MaxUploadIntervalSeconds int64          `json:"max_upload_interval_seconds,omitempty"`
	OnRecordError            string         `json:"on_record_error,omitempty"`
	// MaxBacklog is the age beyond which undelivered records are discarded. Zero keeps all.
	MaxBacklog time.Duration `json:"max_backlog,omitempty"`
}

// OutputOptions shapes a job's output. A job with neither these nor a transformer is an archive.
type OutputOptions struct {
	FieldNames      []string `json:"field_names,omitempty"`      // in the dataset's spelling; none means all
	TimestampFormat string   `json:"timestamp_format,omitempty"` // Logpush's name; empty means unixnano
}

// ErrUnknownTransformer is returned for a job that names a transformer that does not exist.
var ErrUnknownTransformer = errors.New("no such transformer")

// DatasetMismatchError is returned for a change that would leave a job and its transformer
// reading different datasets.
type DatasetMismatchError struct {
	JobDataset, TransformerDataset string
}

func (e *DatasetMismatchError) Error() string {
	return fmt.Sprintf("the job's dataset is %s, but the transformer's SQL reads %s", e.JobDataset, e.TransformerDataset)
}

const selectJobs = `
	SELECT j.id, j.dataset, j.zone, j.state, j.state_since, j.first_enabled_at, j.created_at,
	       r.revision, r.settings, COALESCE(r.version_id, 0)
	FROM jobs j JOIN job_revisions r ON r.job_id = j.id `

const selectNewestJobs = selectJobs + `AND r.revision = j.revision `

func scanJob(rows *sql.Rows) (Job, error) {
	var j Job
	var settings []byte
	err := rows.Scan(&j.ID, &j.Dataset, &j.Zone, &j.State, (*nanos)(&j.StateSince), (*nanos)(&j.FirstEnabledAt),
		(*nanos)(&j.CreatedAt), &j.Revision, &settings, &j.VersionID)
	if err != nil {
		return j, err
	}
	return j, json.Unmarshal(settings, &j.JobSettings)
}

// Jobs returns every job at its newest revision, in order of id.
func (s *Store) Jobs(ctx context.Context) ([]Job, error) {
	return queryAll(ctx, s.readers, scanJob, selectNewestJobs+`ORDER BY j.id`)
}

// Job returns a job at its newest revision.
func (s *Store) Job(ctx context.Context, id int64) (Job, error) {
	return newestJob(ctx, s.readers, id)
}

func newestJob(ctx context.Context, q querier, id int64) (Job, error) {
	return queryOne(ctx, q, scanJob, selectNewestJobs+`WHERE j.id = $1`, id)
}

// JobRevision returns a job with the settings and transformer version it had at a revision.
func (s *Store) JobRevision(ctx context.Context, id, revision int64) (Job, error) {
	return queryOne(ctx, s.readers, scanJob, selectJobs+`WHERE j.id = $1 AND r.revision = $2`, id, revision)
}

// Generation grows whenever a job is created, changed or deleted. It is cheap to poll.
func (s *Store) Generation(ctx context.Context) (int64, error) {
	return queryOne(ctx, s.readers, scanInt, `SELECT COALESCE(MAX(value), 0) FROM counters WHERE name = 'generation'`)
}

// configure is write for a transaction that may change jobs. Advancing the generation
// first also makes such transactions take turns on a database with many writers.
func (s *Store) configure(ctx context.Context, fn func(*sql.Tx) error) error {
	return s.write(ctx, func(tx *sql.Tx) error {
		if _, err := nextID(ctx, tx, "generation"); err != nil {
			return err
		}
		return fn(tx)
	})
}

// CreateJob stores a job with the Dataset, Zone, State and JobSettings of draft.
func (s *Store) CreateJob(ctx context.Context, draft Job) (Job, error) {
	var created Job
	err := s.configure(ctx, func(tx *sql.Tx) error {
		id, err := nextID(ctx, tx, "job")
		if err != nil {
			return err
		}
		_, err = tx.ExecContext(ctx, `
			INSERT INTO jobs (id, dataset, zone, revision, state, state_since, first_enabled_at, created_at)
			VALUES ($1, $2, $3, 0, $4, $5, 0, $5)`, id, draft.Dataset, draft.Zone, JobDisabled, nanos(time.Now()))
		if err != nil {
			return err
		}
		blank := Job{ID: id, Dataset: draft.Dataset, State: JobDisabled}
		if draft.State == "" {
			draft.State = JobDisabled
		}
		created, err = saveJob(ctx, tx, blank, draft)
		return err
	})
	return created, err
}

// UpdateJob lets change edit a job's State and JobSettings, and stores the result unless change
// returns an error. No other write comes between, so change must be quick and not write to the store.
func (s *Store) UpdateJob(ctx context.Context, id int64, change func(*Job) error) (Job, error) {
	var updated Job
	err := s.configure(ctx, func(tx *sql.Tx) error {
		old, err := newestJob(ctx, tx, id)
		if err != nil {
			return err
		}
		// A second read shares no pointers with the first.
		draft, err := newestJob(ctx, tx, id)
		if err != nil {
			return err
		}
		if err := change(&draft); err != nil {
			return err
		}
		updated, err = saveJob(ctx, tx, old, draft)
		return err
	})
	return updated, err
}

// SwapJobState moves a job from one state to another, and reports whether it was in the first.
func (s *Store) SwapJobState(ctx context.Context, id int64, from, to JobState) (swapped bool, err error) {
	_, err = s.UpdateJob(ctx, id, func(j *Job) error {
		if swapped = j.State == from; swapped {
			j.State = to
		}
		return nil
	})
	return swapped && err == nil, err
}

// DeleteJob removes a job, with every row that refers to it.
func (s *Store) DeleteJob(ctx context.Context, id int64) error {
	return s.configure(ctx, func(tx *sql.Tx) error {
		return execOne(ctx, tx, `DELETE FROM jobs WHERE id = $1`, id)
	})
}

// saveJob gives old the state and settings of draft, and its transformer's newest version.
func saveJob(ctx context.Context, tx *sql.Tx, old, draft Job) (Job, error) {
	versionID, err := versionToRun(ctx, tx, old.Dataset, draft.TransformerID)
	if err != nil {
		return Job{}, err
	}
	if old.Revision == 0 || versionID != old.VersionID || !reflect.DeepEqual(old.JobSettings, draft.JobSettings) {
		if err := addRevision(ctx, tx, old, draft.JobSettings, versionID); err != nil {
			return Job{}, err
		}
	}
	if draft.State != old.State {
		now := time.Now()
		if draft.State == JobEnabled && old.FirstEnabledAt.IsZero() {
			old.FirstEnabledAt = now
		}
		err := execOne(ctx, tx, `UPDATE jobs SET state = $2, state_since = $3, first_enabled_at = $4 WHERE id = $1`,
			old.ID, draft.State, nanos(now), nanos(old.FirstEnabledAt))
		if err != nil {
			return Job{}, err
		}
	}
	return newestJob(ctx, tx, old.ID)
}

func versionToRun(ctx context.Context, tx *sql.Tx, dataset string, transformerID int64) (int64, error) {
	if transformerID == 0 {
		return 0, nil
	}
	t, err := transformerByID(ctx, tx, transformerID)
	switch {
	case errors.Is(err, ErrNotFound):
		return 0, ErrUnknownTransformer
	case err != nil:
		return 0, err
	case t.Newest.Dataset != dataset:
		return 0, &DatasetMismatchError{JobDataset: dataset, TransformerDataset: t.Newest.Dataset}
	}
	return t.Newest.ID, nil
}

func addRevision(ctx context.Context, tx *sql.Tx, job Job, settings JobSettings, versionID int64) error {
	text, err := json.Marshal(settings)
	if err != nil {
		return err
	}
	revision := job.Revision + 1
	_, err = tx.ExecContext(ctx, `
		INSERT INTO job_revisions (job_id, revision, settings, version_id, created_at) VALUES ($1, $2, $3, $4, $5)`,
		job.ID, revision, string(text), optionalID(versionID), nanos(time.Now()))
	if err != nil {
		return err
	}
	return execOne(ctx, tx, `UPDATE jobs SET revision = $2, transformer_id = $3 WHERE id = $1`,
		job.ID, revision, optionalID(settings.TransformerID))
}

func optionalID(id int64) sql.NullInt64 {
	return sql.NullInt64{Int64: id, Valid: id != 0}
}
