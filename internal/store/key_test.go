package store

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/deliver-logs/deliver/internal/seal"
)

func TestNoRevisionOfADestinationIsStoredInTheClear(t *testing.T) {
	ctx, dir := t.Context(), t.TempDir()
	s := openAt(t, dir)
	id := succeeds(s.CreateJob(ctx, Job{Dataset: "d", JobSettings: JobSettings{Name: "visible", DestinationConf: "https://h/planted-1"}}))(t).ID
	for range 2 {
		succeeds(s.UpdateJob(ctx, id, func(j *Job) error { j.DestinationConf = "https://h/planted-2"; return nil }))(t)
	}
	revisions := succeeds(queryAll(ctx, s.readers, scanText, `SELECT settings FROM job_revisions`))(t)
	if stored := strings.Join(revisions, "\n"); len(revisions) != 2 || strings.Contains(stored, "planted") || !strings.Contains(stored, "visible") {
		t.Errorf("the revisions are %s", stored)
	}
	if first := succeeds(s.JobRevision(ctx, id, 1))(t); first.DestinationConf != "https://h/planted-1" {
		t.Errorf("the first revision reads back as %q", first.DestinationConf)
	}
}

func TestAWrongOrMissingKeyIsRefusedAndChangesNothing(t *testing.T) {
	ctx, dir := t.Context(), t.TempDir()
	s := succeeds(Open(ctx, Config{Dir: dir}))(t)
	id := succeeds(s.CreateJob(ctx, Job{Dataset: "d", JobSettings: JobSettings{DestinationConf: "secret"}}))(t).ID
	s.Close()
	keyFile, moved, database := filepath.Join(dir, KeyFile), filepath.Join(t.TempDir(), "key"), filepath.Join(dir, "deliver.db")
	key, before := succeeds(os.ReadFile(keyFile))(t), succeeds(os.ReadFile(database))(t)
	if mode := succeeds(os.Stat(keyFile))(t).Mode(); mode != 0o600 {
		t.Errorf("the key's mode is %v", mode)
	}
	if err := os.Rename(keyFile, moved); err != nil {
		t.Fatal(err)
	}

	for want, source := range map[string]KeySource{
		"its key is missing: restore " + keyFile: {},
		"DELIVER_STORE_KEY is not the one":       {Text: strings.Repeat("x", seal.MinKeyLength)},
		"at least 32 characters":                 {Text: "password"},
		"load the store's key":                   {File: dir},
	} {
		if _, err := Open(ctx, Config{Dir: dir, Key: source}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	if _, err := os.Stat(keyFile); err == nil || !bytes.Equal(succeeds(os.ReadFile(database))(t), before) {
		t.Error("a refusal made a new key, or changed the database")
	}

	for _, source := range []KeySource{{File: moved}, {Text: strings.TrimSpace(string(key))}} {
		s := succeeds(Open(ctx, Config{Dir: dir, Key: source}))(t)
		if job := succeeds(s.Job(ctx, id))(t); job.DestinationConf != "secret" {
			t.Errorf("the destination is %q", job.DestinationConf)
		}
		s.Close()
	}
}
