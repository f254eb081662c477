package release

import (
	"crypto/sha256"
	"flag"
	"fmt"
	"slices"
	"testing"

	"github.com/deliver-logs/deliver/test/harness"
)

var update = flag.Bool("update", false, "first write this release's data folder into testdata")

type object = harness.Object

// here stands for the server's working folder, so that a fixture has no path of the machine that wrote it.
const here = "/proc/self/cwd"

// A record is what a release left in a folder, and what a later one must make of it.
type record struct {
	// Answers has the results of GET calls, by path.
	Answers     map[string]any
	ReaderToken string
	// Secret is the destination of the job at SecretJob, which was never enabled.
	Secret, SecretJob string
	// Jobs are all disabled.
	Jobs []outcome
}

// An outcome is where a job ends up once it is enabled and its held records are redriven.
type outcome struct {
	Job    harness.Resource
	Folder string
	Ledger harness.Ledger
	// Rows are sorted and shortened.
	Rows []string
}

// shorten keeps padded records out of the fixture's JSON.
func shorten(rows []string) (short []string) {
	for _, row := range rows {
		if len(row) > 100 {
			row = fmt.Sprintf("%.20s... (%d bytes, SHA-256 %x)", row, len(row), sha256.Sum256([]byte(row)))
		}
		short = append(short, row)
	}
	slices.Sort(short)
	return short
}

// serverHere works in an empty folder. Nothing expires, however old the fixture is.
func serverHere(t *testing.T) *harness.Server {
	const century = "876000h"
	t.Chdir(t.TempDir())
	s := harness.New(t, "--retention", century, "--history-retention", century, "--audit-retention", century)
	s.DataDir, s.FileRoot = here+"/data", here+"/out"
	s.Env = append(s.Env, "DELIVER_STORE_KEY=the key of the fixtures, which is no secret")
	return s
}

func setEnabled(s *harness.Server, job harness.Resource, enabled bool) {
	harness.Result[object](s, "PUT", job.Path, object{"enabled": enabled})
}
