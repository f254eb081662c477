package release

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/deliver-logs/deliver/internal/version"
	"github.com/deliver-logs/deliver/test/harness"
)

// A release's folder is never written again once it is out: every later one must open it.
func TestEveryReleasesDataFolderOpens(t *testing.T) {
	if *update && !t.Run("write", writeFixture) {
		return
	}
	testdata := filepath.Join(checkout, "test/release/testdata")
	if _, err := os.Stat(filepath.Join(testdata, version.Number)); err != nil {
		t.Errorf("run `make fixture`: %v", err)
	}
	releases, err := os.ReadDir(testdata)
	harness.Must(t, err)
	for _, release := range releases {
		t.Run(release.Name(), func(t *testing.T) {
			s := serverHere(t)
			harness.Must(t, os.CopyFS(".", os.DirFS(filepath.Join(testdata, release.Name()))))
			var r record
			harness.Must(t, json.Unmarshal([]byte(readFile(t, "record.json")), &r))
			s.Start()
			readsEverythingBack(t, s, r)
			for _, job := range r.Jobs {
				deliversTheRestOnce(t, s, job)
			}
			s.Stop()
		})
	}
}

func readsEverythingBack(t *testing.T, s *harness.Server, r record) {
	// The trail comes first, since reading held records adds to it.
	const audit = harness.Account + "/audit"
	trail := func() []any { return harness.Result[[]any](s, "GET", audit, nil) }
	includes(t, audit, trail(), r.Answers[audit])
	delete(r.Answers, audit)
	for path, want := range r.Answers {
		includes(t, path, harness.Result[any](s, "GET", path, nil), want)
	}
	harness.Equal(t, "the old token's call", s.CallAs(r.ReaderToken, "GET", harness.Jobs, nil).Status, 200)

	// No call shows a secret, but only another one counts as a change.
	entries := len(trail())
	for changes, secret := range []string{r.Secret, r.Secret + "2"} {
		harness.Result[object](s, "PUT", r.SecretJob, object{"destination_conf": secret})
		harness.Equal(t, "changes after sending "+secret, len(trail())-entries, changes)
	}
}

func deliversTheRestOnce(t *testing.T, s *harness.Server, want outcome) {
	setEnabled(s, want.Job, true)
	if s.Settled(want.Job).Held > 0 {
		harness.Result[any](s, "POST", want.Job.Path+"/held/redrive", nil)
		harness.Eventually(t, "the redrive", func() bool {
			return !slices.Contains(harness.Result[[]struct{ Done bool }](s, "GET", want.Job.Path+"/runs", nil), struct{ Done bool }{})
		})
	}
	harness.Equal(t, "the ledger of "+want.Folder, s.Ledger(want.Job), want.Ledger)
	harness.Equal(t, "the rows of "+want.Folder, shorten(s.FolderRows(want.Folder)), want.Rows)
}

// includes compares JSON values, but lets a later release add keys.
func includes(t *testing.T, at string, got, want any) {
	t.Helper()
	switch want := want.(type) {
	case object:
		got, _ := got.(object)
		for key := range want {
			includes(t, at+"."+key, got[key], want[key])
		}
	case []any:
		got, _ := got.([]any)
		harness.Equal(t, "the length of "+at, len(got), len(want))
		for i := range min(len(got), len(want)) {
			includes(t, fmt.Sprintf("%s[%d]", at, i), got[i], want[i])
		}
	default:
		harness.Equal(t, at, got, want)
	}
}
