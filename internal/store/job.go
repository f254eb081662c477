package store

import (
	"bytes"
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/deliver-logs/deliver/internal/joboptions"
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
	// or to the SQL or the dataset makes a new one; a change of state does not.
	Revision int64
	JobSettings
	// VersionID is the transformer version that this revision runs, or 0. See Store.SQL.
	VersionID int64
	// DatasetVersion is the stored dataset that it reads, or 0 for any other. See Store.DatasetsOf.
	DatasetVersion int64
}

// JobSettings is what a user may change. A zero limit means the default.
// The JSON keys are a stored format.
type JobSettings struct {
	Name                     string         `json:"name,omitempty"`
	DestinationConf          string         `json:"destination_conf"` // holds secrets
	TransformerID            int64          `json:"transformer_id,omitempty"`
	PinnedVersionID          int64          `json:"transformer_version_id,omitempty"` // 0 follows the newest
	Filter                   string         `json:"filter,omitempty"`
	LogpullOptions           string         `json:"logpull_options,omitempty"`
	OutputOptions            *OutputOptions `json:"output_options,omitempty"`
	MaxUploadBytes           int64          `json:"max_upload_bytes,omitempty"`
	MaxUploadRecords         int64          `json:"max_upload_records,omitempty"`
	MaxUploadIntervalSeconds int64          `json:"max_upload_interval_seconds,omitempty"`
	OnRecordError            string         `json:"on_record_error,omitempty"`
	// Protect lists the tags that must not get out, and Accept the outputs that may stay unproven.
	Protect []string `json:"protect,omitempty"`
	Accept  []string `json:"accept,omitempty"`
	// MaxBacklog is the age beyond which undelivered records are discarded. Zero keeps all.
	MaxBacklog time.Duration `json:"max_backlog,omitempty"`
}

// Equal reports whether two settings would be stored alike, as an empty list and none are.
func (s JobSettings) Equal(other JobSettings) bool {
	a, errA := json.Marshal(s)
	b, errB := json.Marshal(other)
	return errA == nil && errB == nil && bytes.Equal(a, b)
}

// OutputOptions shapes a job's output. A job with neither these nor a transformer is an archive.
type OutputOptions = joboptions.Output

// ErrUnknownTransformer is returned for a job that names a transformer that does not exist.
var ErrUnknownTransformer = errors.New("no such transformer")

// ErrForeignVersion is returned for a job pinned to a version that is not of its transformer.
var ErrForeignVersion = errors.New("not a version of the job's transformer")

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
	       r.revision, r.settings, COALESCE(r.version_id, 0), COALESCE(r.dataset_version, 0)
	FROM jobs j JOIN job_revisions r ON r.job_id = j.id `

const selectNewestJobs = selectJobs + `AND r.revision = j.revision `

func (s *Store) scanJob(rows *sql.Rows) (Job, error) {
	var j Job
	var settings []byte
	err := rows.Scan(&j.ID, &j.Dataset, &j.Zone, &j.State, (*nanos)(&j.StateSince), (*nanos)(&j.FirstEnabledAt),
		(*nanos)(&j.CreatedAt), &j.Revision, &settings, &j.VersionID, &j.DatasetVersion)
	if err != nil {
		return j, err
	}
	if err := json.Unmarshal(settings, &j.JobSettings); err != nil {
		return j, err
	}
	if j.DestinationConf, err = s.key.Open(j.DestinationConf, secretsOwner(j.ID)); err != nil {
		return j, fmt.Errorf("decrypt the destination of job %d, revision %d: %w", j.ID, j.Revision, err)
	}
	return j, nil
}

// Jobs returns every job at its newest revision, in order of id.
func (s *Store) Jobs(ctx context.Context) ([]Job, error) {
	return queryAll(ctx, s.readers, s.scanJob, selectNewestJobs+`ORDER BY j.id`)
}

// Job returns a job at its newest revision.
func (s *Store) Job(ctx context.Context, id int64) (Job, error) {
	return s.newestJob(ctx, s.readers, id)
}

func (s *Store) newestJob(ctx context.Context, q querier, id int64) (Job, error) {
	return queryOne(ctx, q, s.scanJob, selectNewestJobs+`WHERE j.id = $1`, id)
}

// JobRevision returns a job with the settings and transformer version it had at a revision.
func (s *Store) JobRevision(ctx context.Context, id, revision int64) (Job, error) {
	return queryOne(ctx, s.readers, s.scanJob, selectJobs+`WHERE j.id = $1 AND r.revision = $2`, id, revision)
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

// Jobs returns the jobs as they were before the edit, less any that it has deleted.
func (e *Edit) Jobs() ([]Job, error) {
	return queryAll(e.ctx, e.tx, e.plan.store.scanJob, selectNewestJobs+`ORDER BY j.id`)
}

// Job returns a job as it was before the edit.
func (e *Edit) Job(id int64) (Job, error) { return e.plan.store.newestJob(e.ctx, e.tx, id) }

// CreateJob adds a job with the Dataset, Zone, State and JobSettings of draft.
func (e *Edit) CreateJob(draft Job) (id int64, err error) {
	if draft.ID, err = nextID(e.ctx, e.tx, "job"); err != nil {
		return 0, err
	}
	draft.State = cmp.Or(draft.State, JobDisabled)
	e.UpdateJob(draft)
	return draft.ID, execOne(e.ctx, e.tx, `
		INSERT INTO jobs (id, dataset, zone, revision, state, state_since, first_enabled_at, created_at)
		VALUES ($1, $2, $3, 0, $4, $5, 0, $5)`, draft.ID, draft.Dataset, draft.Zone, JobDisabled, nanos(time.Now()))
}

// UpdateJob gives a job that this edit has read the State and JobSettings of draft.
func (e *Edit) UpdateJob(draft Job) { e.drafts[draft.ID] = draft }

// DeleteJob removes a job that this edit has read, with every row that refers to it.
func (e *Edit) DeleteJob(job Job) error {
	e.plan.Jobs = append(e.plan.Jobs, Changed[Job]{Before: &job})
	return execOne(e.ctx, e.tx, `DELETE FROM jobs WHERE id = $1`, job.ID)
}

// SwapJobState moves a job from one state to another, and reports whether it was in the first.
// It does not wait for a Change, since a state has no bearing on what is approved.
func (s *Store) SwapJobState(ctx context.Context, id int64, from, to JobState) (swapped bool, err error) {
	err = s.configure(ctx, func(tx *sql.Tx) error {
		job, err := s.newestJob(ctx, tx, id)
		if swapped = job.State == from; err != nil || !swapped {
			return err
		}
		return setState(ctx, tx, job, to)
	})
	return swapped && err == nil, err
}

// saveJob gives old the state and settings of draft, with the SQL and dataset that they now stand for.
func (s *Store) saveJob(ctx context.Context, tx *sql.Tx, old, draft Job) (Job, error) {
	next := old
	next.JobSettings = draft.JobSettings
	var err error
	if next.VersionID, err = versionToRun(ctx, tx, next); err != nil {
		return Job{}, err
	}
	next.DatasetVersion, err = queryOne(ctx, tx, scanInt, `SELECT COALESCE(MAX(version_id), 0) FROM datasets WHERE name = $1`, old.Dataset)
	if err != nil {
		return Job{}, err
	}
	if old.Revision == 0 || old.VersionID != next.VersionID || old.DatasetVersion != next.DatasetVersion || !old.Equal(next.JobSettings) {
		if err := s.addRevision(ctx, tx, next); err != nil {
			return Job{}, err
		}
	}
	if err := setState(ctx, tx, old, draft.State); err != nil {
		return Job{}, err
	}
	return s.newestJob(ctx, tx, old.ID)
}

func setState(ctx context.Context, tx *sql.Tx, job Job, state JobState) error {
	if state == job.State {
		return nil
	}
	now := time.Now()
	if state == JobEnabled && job.FirstEnabledAt.IsZero() {
		job.FirstEnabledAt = now
	}
	return execOne(ctx, tx, `UPDATE jobs SET state = $2, state_since = $3, first_enabled_at = $4 WHERE id = $1`,
		job.ID, state, nanos(now), nanos(job.FirstEnabledAt))
}

func versionToRun(ctx context.Context, tx *sql.Tx, job Job) (int64, error) {
	var version Version
	if job.TransformerID != 0 {
		t, err := transformerByID(ctx, tx, job.TransformerID)
		if errors.Is(err, ErrNotFound) {
			return 0, ErrUnknownTransformer
		} else if err != nil {
			return 0, err
		}
		version = t.Newest
	}
	if job.PinnedVersionID != 0 {
		var err error
		if version, err = versionOf(ctx, tx, job.TransformerID, job.PinnedVersionID); errors.Is(err, ErrNotFound) {
			return 0, ErrForeignVersion
		} else if err != nil {
			return 0, err
		}
	}
	if version.ID != 0 && version.Dataset != job.Dataset {
		return 0, &DatasetMismatchError{JobDataset: job.Dataset, TransformerDataset: version.Dataset}
	}
	return version.ID, nil
}

func (s *Store) addRevision(ctx context.Context, tx *sql.Tx, job Job) error {
	// The whole URL is encrypted, since any part of one may be a secret.
	job.DestinationConf = s.key.Seal(job.DestinationConf, secretsOwner(job.ID))
	text, err := json.Marshal(job.JobSettings)
	if err != nil {
		return err
	}
	revision := job.Revision + 1
	_, err = tx.ExecContext(ctx, `
		INSERT INTO job_revisions (job_id, revision, settings, version_id, dataset_version, created_at) VALUES ($1, $2, $3, $4, $5, $6)`,
		job.ID, revision, string(text), optionalID(job.VersionID), optionalID(job.DatasetVersion), nanos(time.Now()))
	if err != nil {
		return err
	}
	return execOne(ctx, tx, `UPDATE jobs SET revision = $2, transformer_id = $3 WHERE id = $1`,
		job.ID, revision, optionalID(job.TransformerID))
}

func optionalID(id int64) sql.NullInt64 {
	return sql.NullInt64{Int64: id, Valid: id != 0}
}
