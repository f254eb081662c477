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

// Is reports whether this is the version's text.
func (v Version) Is(sql string) bool { return v.SHA256 == hashOf([]byte(sql)) }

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
	return s.attachedJobs(ctx, s.readers, transformerID)
}

func (s *Store) attachedJobs(ctx context.Context, q querier, transformerID int64) ([]Job, error) {
	return queryAll(ctx, q, s.scanJob, selectNewestJobs+`WHERE j.transformer_id = $1 ORDER BY j.id`, transformerID)
}

// VersionOf returns a version, if it is one of this transformer's.
func (s *Store) VersionOf(ctx context.Context, transformerID, id int64) (Version, error) {
	return versionOf(ctx, s.readers, transformerID, id)
}

func versionOf(ctx context.Context, q querier, transformerID, id int64) (Version, error) {
	return queryOne(ctx, q, scanVersion, selectVersions+`WHERE v.id = $1 AND v.transformer_id = $2`, id, transformerID)
}

// Transformers returns every transformer, in order of id.
func (e *Edit) Transformers() ([]Transformer, error) {
	return queryAll(e.ctx, e.tx, scanTransformer, selectTransformers+`ORDER BY t.id`)
}

// Transformer returns one transformer.
func (e *Edit) Transformer(id int64) (Transformer, error) { return transformerByID(e.ctx, e.tx, id) }

// SaveTransformer sets the name and description of old, or of a new transformer if that is nil.
// With SQL it also adds a version, and gives each job that follows the newest a revision.
func (e *Edit) SaveTransformer(old *Transformer, draft TransformerDraft) (saved Transformer, err error) {
	switch {
	case old == nil:
		if saved.ID, err = nextID(e.ctx, e.tx, "transformer"); err != nil {
			return saved, err
		}
	case draft.SQL == "" && draft.Name == old.Name && draft.Description == old.Description:
		return *old, nil
	default:
		saved = *old
	}
	if draft.SQL != "" {
		if saved.Newest.ID, err = e.addVersion(saved, draft); err != nil {
			return saved, err
		}
		e.staleJobs(`j.transformer_id = $1`, saved.ID)
	}
	err = execOne(e.ctx, e.tx, `
		INSERT INTO transformers (id, name, description, version_id, created_at, updated_at) VALUES ($1, $2, $3, $4, $5, $5)
		ON CONFLICT (id) DO UPDATE SET name = $2, description = $3, version_id = $4, updated_at = $5`,
		saved.ID, draft.Name, draft.Description, saved.Newest.ID, nanos(time.Now()))
	if err != nil {
		return saved, err
	}
	saved, err = e.Transformer(saved.ID)
	e.plan.Transformers = append(e.plan.Transformers, Changed[Transformer]{old, &saved})
	return saved, err
}

func (e *Edit) addVersion(t Transformer, draft TransformerDraft) (int64, error) {
	id, err := nextID(e.ctx, e.tx, "version")
	if err != nil {
		return 0, err
	}
	e.plan.newTexts[id] = draft.SQL
	return id, execOne(e.ctx, e.tx, `
		INSERT INTO transformer_versions (id, transformer_id, version, dataset, sha256, created_at)
		VALUES ($1, $2, $3, $4, $5, $6)`, id, t.ID, t.Newest.Number+1, draft.Dataset, hashOf([]byte(draft.SQL)), nanos(time.Now()))
}

// DeleteTransformer removes a transformer, unless a job still uses it at the end of the edit.
func (e *Edit) DeleteTransformer(t Transformer) {
	e.plan.Transformers = append(e.plan.Transformers, Changed[Transformer]{Before: &t})
}

func (e *Edit) removeTransformers() error {
	for _, change := range e.plan.Transformers {
		if change.After != nil {
			continue
		}
		jobs, err := e.plan.store.attachedJobs(e.ctx, e.tx, change.Before.ID)
		if err != nil {
			return err
		}
		if len(jobs) > 0 {
			return fmt.Errorf("%w %q: detach it from job %d first", ErrTransformerInUse, change.Before.Name, jobs[0].ID)
		}
		if err := execOne(e.ctx, e.tx, `DELETE FROM transformers WHERE id = $1`, change.Before.ID); err != nil {
			return err
		}
	}
	return nil
}
