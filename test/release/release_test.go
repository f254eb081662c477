// Package release tests what is shipped: the archive, the installation, and data folders of earlier releases.
package release

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/deliver-logs/deliver/test/harness"
)

// checkout is found before any test changes folder.
var checkout, _ = filepath.Abs("../..")

func readFile(t *testing.T, path ...string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(path...))
	harness.Must(t, err)
	return string(text)
}

// output runs a command that must succeed.
func output(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	text, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, text)
	}
	return string(text)
}
