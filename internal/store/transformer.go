package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"
)

// Transformer is a named query, with a history of versions.
type Transformer struct {
	ID                   int64
	Name, Description    string
	CreatedAt, UpdatedAt time.Time
	Newest               Version
}

// Version is one text of a transformer. It never changes and is never deleted.
type Version struct {
	ID            int64 // unique among all transformers
	TransformerID int64
	Number        int64 // counts from 1 within the transformer
	Dataset       string
	SHA256        string
	CreatedAt     time.Time
}

// TransformerDraft is a new transformer, or a change to one. The caller has checked the SQL.
type TransformerDraft struct {
	Name, Description string
	// SQL adds a version. An update may leave it empty.
	SQL string
	// Dataset is the one that SQL reads.
	Dataset string
}

// ErrTransformerInUse is returned on deleting a transformer that a job is attached to.
var ErrTransformerInUse = errors.New("a job uses the transformer")

const versionColumns = `v.id, v.transformer_id, v.version, v.dataset, v.sha256, v.created_at`

const selectTransformers = `
	SELECT t.id, t.name, t.description, t.created_at, t.updated_at, ` + versionColumns + `
	FROM transformers t JOIN transformer_versions v ON v.id = t.version_id `

const selectVersions = `SELECT ` + versionColumns + ` FROM transformer_versions v `

func (v *Version) columns() []any {
	return []any{&v.ID, &v.TransformerID, &v.Number, &v.Dataset, &v.SHA256, (*nanos)(&v.CreatedAt)}
}

func scanVersion(rows *sql.Rows) (v Version, err error) {
	err = rows.Scan(v.columns()...)
	return v, err
}

func scanTransformer(rows *sql.Rows) (t Transformer, err error) {
	own := []any{&t.ID, &t.Name, &t.Description, (*nanos)(&t.CreatedAt), (*nanos)(&t.UpdatedAt)}
	err = rows.Scan(append(own, t.Newest.columns()...)...)
	return t, err
}

// Transformers returns every transformer, in order of id.
func (s *Store) Transformers(ctx context.Context) ([]Transformer, error) {
	return queryAll(ctx, s.readers, scanTransformer, selectTransformers+`ORDER BY t.id`)
}

// Transformer returns one transformer.
func (s *Store) Transformer(ctx context.Context, id int64) (Transformer, error) {
	return transformerByID(ctx, s.readers, id)
}

func transformerByID(ctx context.Context, q querier, id int64) (Transformer, error) {
	return queryOne(ctx, q, scanTransformer, selectTransformers+`WHERE t.id = $1`, id)
}

// Versions returns a transformer's versions, newest first, at most limit of them.
func (s *Store) Versions(ctx context.Context, transformerID int64, limit int) ([]Version, error) {
	return queryAll(ctx, s.readers, scanVersion,
		selectVersions+`WHERE v.transformer_id = $1 ORDER BY v.version DESC LIMIT $2`, transformerID, limit)
}

// Version returns one version, even if its transformer has been deleted.
func (s *Store) Version(ctx context.Context, id int64) (Version, error) {
	return queryOne(ctx, s.readers, scanVersion, selectVersions+`WHERE v.id = $1`, id)
}

// SQL returns the text of a version, checked against its hash.
func (s *Store) SQL(ctx context.Context, versionID int64) (string, error) {
	version, err := s.Version(ctx, versionID)
	if err != nil {
		return "", fmt.Errorf("find transformer version %d: %w", versionID, err)
	}
	text, err := s.texts.get(ctx, version.SHA256)
	if err != nil {
		return "", fmt.Errorf("load the SQL of transformer %d, version %d: %w", version.TransformerID, version.Number, err)
	}
	return text, nil
}

// AttachedJobs returns the jobs that use a transformer, in order of id.
func (s *Store) AttachedJobs(ctx context.Context, transformerID int64) ([]Job, error) {
	return attachedJobs(ctx, s.readers, transformerID)
}

func attachedJobs(ctx context.Context, q querier, transformerID int64) ([]Job, error) {
	return queryAll(ctx, q, scanJob, selectNewestJobs+`WHERE j.transformer_id = $1 ORDER BY j.id`, transformerID)
}

// CreateTransformer stores a transformer and its first version.
func (s *Store) CreateTransformer(ctx context.Context, draft TransformerDraft) (Transformer, error) {
	// The text is durable before any row names it.
	hash, err := s.texts.put(ctx, draft.SQL)
	if err != nil {
		return Transformer{}, err
	}
	var created Transformer
	err = s.write(ctx, func(tx *sql.Tx) error {
		id, err := nextID(ctx, tx, "transformer")
		if err != nil {
			return err
		}
		versionID, err := addVersion(ctx, tx, Version{TransformerID: id, Number: 1, Dataset: draft.Dataset, SHA256: hash})
		if err != nil {
			return err
		}
		_, err = tx.ExecContext(ctx, `
			INSERT INTO transformers (id, name, description, version_id, created_at, updated_at)
			VALUES ($1, $2, $3, $4, $5, $5)`, id, draft.Name, draft.Description, versionID, nanos(time.Now()))
		if err != nil {
			return err
		}
		created, err = transformerByID(ctx, tx, id)
		return err
	})
	return created, err
}

// UpdateTransformer sets a transformer's name and description. With SQL it also adds a version,
// and in the same transaction gives each attached job a revision that runs it.
func (s *Store) UpdateTransformer(ctx context.Context, id int64, draft TransformerDraft) (updated Transformer, err error) {
	var hash string
	if draft.SQL != "" {
		if hash, err = s.texts.put(ctx, draft.SQL); err != nil {
			return Transformer{}, err
		}
	}
	err = s.configure(ctx, func(tx *sql.Tx) error {
		old, err := transformerByID(ctx, tx, id)
		if err != nil {
			return err
		}
		versionID := old.Newest.ID
		if draft.SQL != "" {
			next := Version{TransformerID: id, Number: old.Newest.Number + 1, Dataset: draft.Dataset, SHA256: hash}
			if versionID, err = addVersion(ctx, tx, next); err != nil {
				return err
			}
		}
		err = execOne(ctx, tx, `UPDATE transformers SET name = $2, description = $3, version_id = $4, updated_at = $5 WHERE id = $1`,
			id, draft.Name, draft.Description, versionID, nanos(time.Now()))
		if err != nil {
			return err
		}
		jobs, err := attachedJobs(ctx, tx, id)
		if err != nil {
			return err
		}
		for _, job := range jobs {
			if _, err := saveJob(ctx, tx, job, job); err != nil {
				return fmt.Errorf("job %d uses this transformer: %w", job.ID, err)
			}
		}
		updated, err = transformerByID(ctx, tx, id)
		return err
	})
	return updated, err
}

func addVersion(ctx context.Context, tx *sql.Tx, v Version) (int64, error) {
	id, err := nextID(ctx, tx, "version")
	if err != nil {
		return 0, err
	}
	_, err = tx.ExecContext(ctx, `
		INSERT INTO transformer_versions (id, transformer_id, version, dataset, sha256, created_at)
		VALUES ($1, $2, $3, $4, $5, $6)`, id, v.TransformerID, v.Number, v.Dataset, v.SHA256, nanos(time.Now()))
	return id, err
}

// DeleteTransformer removes a transformer that no job uses.
func (s *Store) DeleteTransformer(ctx context.Context, id int64) error {
	return s.configure(ctx, func(tx *sql.Tx) error {
		jobs, err := attachedJobs(ctx, tx, id)
		if err != nil {
			return err
		}
		if len(jobs) > 0 {
			return fmt.Errorf("%w: detach it from job %d first", ErrTransformerInUse, jobs[0].ID)
		}
		return execOne(ctx, tx, `DELETE FROM transformers WHERE id = $1`, id)
	})
}
