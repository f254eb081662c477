// Package deploy tests the files in this folder. The tests with the integration tag need
// the programs that scripts/test-integration installs.
package deploy

import (
	"bytes"
	"os"
	"os/exec"
	"testing"

	"github.com/deliver-logs/deliver/test/harness"
)

const (
	chartDir      = "helm/deliver"
	alertsFile    = chartDir + "/files/alerts.yaml"
	dashboardFile = chartDir + "/files/dashboard.json"
)

func readFile(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	harness.Must(t, err)
	return string(text)
}

// output runs a command that must succeed.
func output(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", cmd, err, stdout, &stderr)
	}
	return string(stdout)
}
