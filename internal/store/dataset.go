package store

import (
	"context"
	"database/sql"
	"fmt"
	"slices"

	"github.com/deliver-logs/deliver/internal/dataset"
)

// Dataset is a specification that came through the API.
type Dataset struct {
	Name string
	// Spec is as its author wrote it. Resolved is what is in force: the same with all that it inherits.
	Spec, Resolved string
	// VersionID names Resolved. It never changes and is never deleted.
	VersionID int64
}

func allDatasets(ctx context.Context, q querier) ([]Dataset, error) {
	return queryAll(ctx, q, func(rows *sql.Rows) (d Dataset, err error) {
		err = rows.Scan(&d.Name, &d.Spec, &d.Resolved, &d.VersionID)
		return d, err
	}, `SELECT d.name, d.spec, v.resolved, v.id FROM datasets d JOIN dataset_versions v ON v.id = d.version_id ORDER BY d.name`)
}

// Datasets returns the stored datasets, in order of name.
func (s *Store) Datasets(ctx context.Context) ([]Dataset, error) { return allDatasets(ctx, s.readers) }

// Datasets returns the stored datasets, in order of name.
func (e *Edit) Datasets() ([]Dataset, error) { return allDatasets(e.ctx, e.tx) }

// Catalog lays stored datasets over the built-in ones and the files of base.
func Catalog(base *dataset.Catalog, stored []Dataset) (*dataset.Catalog, error) {
	texts := make([]dataset.Text, len(stored))
	for i, d := range stored {
		texts[i] = dataset.Text{Source: "stored dataset " + d.Name, YAML: d.Resolved}
	}
	return base.With(texts...)
}

// DatasetsOf returns a catalog in which the job's dataset is as it was at the job's revision.
func (s *Store) DatasetsOf(ctx context.Context, job Job, base *dataset.Catalog) (*dataset.Catalog, error) {
	if job.DatasetVersion == 0 {
		return Catalog(base, nil)
	}
	resolved, err := queryOne(ctx, s.readers, scanText, `SELECT resolved FROM dataset_versions WHERE id = $1`, job.DatasetVersion)
	if err != nil {
		return nil, fmt.Errorf("load dataset %s: %w", job.Dataset, err)
	}
	return Catalog(base, []Dataset{{Name: job.Dataset, Resolved: resolved}})
}

// SetDatasets makes these the stored datasets. Each job whose dataset changes gets a revision.
func (e *Edit) SetDatasets(wanted []Dataset) error {
	stored, err := e.Datasets()
	if err != nil {
		return err
	}
	for _, d := range wanted {
		var before *Dataset
		if i := slices.IndexFunc(stored, func(old Dataset) bool { return old.Name == d.Name }); i >= 0 {
			before, stored = new(stored[i]), slices.Delete(stored, i, i+1)
		}
		if err := e.putDataset(before, d); err != nil {
			return err
		}
	}
	for _, gone := range stored {
		if err := execOne(e.ctx, e.tx, `DELETE FROM datasets WHERE name = $1`, gone.Name); err != nil {
			return err
		}
		e.plan.Datasets = append(e.plan.Datasets, Changed[Dataset]{Before: &gone})
		e.staleJobs(`j.dataset = $1`, gone.Name)
	}
	return nil
}

func (e *Edit) putDataset(before *Dataset, d Dataset) (err error) {
	switch {
	case before == nil || before.Resolved != d.Resolved:
		if d.VersionID, err = nextID(e.ctx, e.tx, "dataset_version"); err != nil {
			return err
		}
		if err := execOne(e.ctx, e.tx, `INSERT INTO dataset_versions (id, resolved) VALUES ($1, $2)`, d.VersionID, d.Resolved); err != nil {
			return err
		}
		e.staleJobs(`j.dataset = $1`, d.Name)
	case before.Spec != d.Spec:
		d.VersionID = before.VersionID
	default:
		return nil
	}
	e.plan.Datasets = append(e.plan.Datasets, Changed[Dataset]{before, &d})
	return execOne(e.ctx, e.tx, `
		INSERT INTO datasets (name, spec, version_id) VALUES ($1, $2, $3)
		ON CONFLICT (name) DO UPDATE SET spec = $2, version_id = $3`, d.Name, d.Spec, d.VersionID)
}
