package store

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/deliver-logs/deliver/internal/bucket"
)

// configAt is for a store in a folder, with its bucket beside it.
func configAt(t *testing.T, dir string) Config {
	return Config{
		Dir: dir, Database: databaseFor(t, dir), Key: KeySource{Text: strings.Repeat("k", 32)},
		Bucket: bucket.NewFolder(filepath.Join(dir, "bucket")),
	}
}

func openAt(t *testing.T, dir string) *Store {
	t.Helper()
	s, err := Open(t.Context(), configAt(t, dir))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { s.Close() })
	return s
}

// succeeds returns a call's result, or ends the test.
func succeeds[T any](result T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return result
	}
}

func TestANewerSchemaIsRefused(t *testing.T) {
	dir := t.TempDir()
	succeeds(openAt(t, dir).writer.Exec(`INSERT INTO goose_db_version (version_id, is_applied) VALUES (9999, TRUE)`))(t)
	if _, err := Open(t.Context(), configAt(t, dir)); err == nil || !strings.Contains(err.Error(), "version 9999") {
		t.Errorf("got %v", err)
	}
}

func TestARevisionKeepsItsSettingsAndSQL(t *testing.T) {
	s, ctx := openAt(t, t.TempDir()), t.Context()
	transformer := succeeds(s.CreateTransformer(ctx, TransformerDraft{Name: "t", SQL: "first", Dataset: "d"}))(t)
	job := succeeds(s.CreateJob(ctx, Job{Dataset: "d", JobSettings: JobSettings{DestinationConf: "old", TransformerID: transformer.ID}}))(t)
	succeeds(s.UpdateTransformer(ctx, transformer.ID, TransformerDraft{Name: "t", SQL: "second", Dataset: "d"}))(t)
	// Neither a new name for the transformer nor a new state makes a revision.
	succeeds(s.UpdateTransformer(ctx, transformer.ID, TransformerDraft{Name: "renamed"}))(t)
	succeeds(s.SwapJobState(ctx, job.ID, JobDisabled, JobEnabled))(t)
	job = succeeds(s.UpdateJob(ctx, job.ID, func(j *Job) error { j.DestinationConf, j.TransformerID = "new", 0; return nil }))(t)
	if job.Revision != 3 || job.VersionID != 0 || job.FirstEnabledAt.IsZero() {
		t.Errorf("the job is %+v", job)
	}
	succeeds(s.Change(ctx, Change{Edit: func(e *Edit) error { e.DeleteTransformer(transformer); return nil }}))(t)
	for revision, want := range map[int64]string{1: "first", 2: "second"} {
		old := succeeds(s.JobRevision(ctx, job.ID, revision))(t)
		if sql := succeeds(s.SQL(ctx, old.VersionID))(t); sql != want || old.DestinationConf != "old" {
			t.Errorf("revision %d has the SQL %q and the destination %q", revision, sql, old.DestinationConf)
		}
	}
}

func TestSwapJobStateLeavesAnotherStateAlone(t *testing.T) {
	s, ctx := openAt(t, t.TempDir()), t.Context()
	job := succeeds(s.CreateJob(ctx, Job{Dataset: "d"}))(t)
	swapped := succeeds(s.SwapJobState(ctx, job.ID, JobAutoDisabled, JobEnabled))(t)
	if state := succeeds(s.Job(ctx, job.ID))(t).State; swapped || state != JobDisabled {
		t.Errorf("swapped %t, state %s", swapped, state)
	}
}

func TestConcurrentChangesAreAllKept(t *testing.T) {
	s, ctx := openAt(t, t.TempDir()), t.Context()
	job := succeeds(s.CreateJob(ctx, Job{Dataset: "d"}))(t)
	before := succeeds(s.Generation(ctx))(t)
	var writers sync.WaitGroup
	for range 20 {
		writers.Go(func() {
			_, updateErr := s.UpdateJob(ctx, job.ID, func(j *Job) error { j.MaxUploadRecords++; return nil })
			_, readErr := s.Jobs(ctx)
			if err := errors.Join(updateErr, readErr); err != nil {
				t.Error(err)
			}
		})
	}
	writers.Wait()
	job = succeeds(s.Job(ctx, job.ID))(t)
	if changes := succeeds(s.Generation(ctx))(t) - before; job.MaxUploadRecords != 20 || changes != 20 {
		t.Errorf("%d increments and %d generations, want 20", job.MaxUploadRecords, changes)
	}
}

func TestSQLIsReadThroughCachesAndChecked(t *testing.T) {
	const sql = "SELECT a FROM d"
	dir := t.TempDir()
	s := openAt(t, dir)
	version := succeeds(s.CreateTransformer(t.Context(), TransformerDraft{Name: "t", SQL: sql, Dataset: "d"}))(t).Newest
	inBucket, inCache := filepath.Join(dir, "bucket", textKey(version.SHA256)), filepath.Join(dir, "cache", "sql", version.SHA256)

	const tampered = "SELECT * FROM d"
	for _, c := range []struct {
		name, bucket, cache string
		restart             bool
		want                string
	}{
		{"memory", tampered, tampered, false, sql},
		{"disk", tampered, sql, true, sql},
		{"bucket", sql, tampered, true, sql},
		{"nowhere", tampered, tampered, true, ""},
	} {
		if err := errors.Join(os.WriteFile(inBucket, []byte(c.bucket), 0o600), os.WriteFile(inCache, []byte(c.cache), 0o600)); err != nil {
			t.Fatal(err)
		}
		if c.restart {
			s = openAt(t, dir)
		}
		if got, err := s.SQL(t.Context(), version.ID); got != c.want || (err != nil) != (c.want == "") {
			t.Errorf("from %s: got %q, %v", c.name, got, err)
		}
	}
}
