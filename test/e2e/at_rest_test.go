package e2e

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/deliver-logs/deliver/test/harness"
)

func TestSecretsAreNotOnDiskAndNeedTheirKey(t *testing.T) {
	receiver := harness.NewReceiver(t)
	s := start(t)
	token := s.Token(object{"name": "reader", "role": "read"})
	job := s.Create(harness.Jobs, jobTo(receiver.URL+"?header_A=planted1", nil))
	harness.Result[any](s, "PUT", job.Path, object{"destination_conf": receiver.URL + "?header_A=planted2"})
	s.Kill() // which leaves SQLite's journal to be searched too
	harness.Must(t, filepath.WalkDir(s.DataDir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := os.ReadFile(path)
		if bytes.Contains(content, []byte("planted")) || bytes.Contains(content, []byte(token)) {
			t.Errorf("%s has a secret", path)
		}
		return err
	}))

	keyFile, moved := filepath.Join(s.DataDir, "store-key"), filepath.Join(t.TempDir(), "key")
	harness.Must(t, os.Rename(keyFile, moved))
	for variable, want := range map[string]string{"": "its key is missing", strings.Repeat("wrong", 8): "is not the one"} {
		cmd := s.Command()
		cmd.Env = append(cmd.Env, "DELIVER_STORE_KEY="+variable)
		if output, _ := cmd.CombinedOutput(); cmd.ProcessState.ExitCode() != 1 || !bytes.Contains(output, []byte(want)) || bytes.Contains(output, []byte("wrongwrong")) {
			t.Errorf("%v: %s", cmd.ProcessState, output)
		}
	}
	s.Args = []string{"--store-key-file", moved}
	s.Start()
	s.Push("http_requests", firstRecord)
	harness.Equal(t, "delivered", s.Settled(job).Delivered, 1)
	harness.Equal(t, "the secret header", receiver.Header().Get("A"), "planted2")
}

func TestHeldRecordsLeaveTheDiskAtTheirAgeLimit(t *testing.T) {
	s := start(t)
	job := s.Create(harness.Jobs, jobTo(s.Folder("a"), nil))
	s.Push("http_requests", firstRecord, "not JSON")
	harness.Equal(t, "held", s.Settled(job).Held, 1)
	objects := func() int {
		paths, err := filepath.Glob(filepath.Join(s.DataDir, "bucket/held/*/*"))
		harness.Must(t, err)
		return len(paths)
	}
	harness.Equal(t, "objects", objects(), 1)
	s.Stop()
	s.Args = []string{"--max-held-age", "1ns"}
	s.Start()
	harness.Eventually(t, "the object to go", func() bool { return objects() == 0 })
	harness.Equal(t, "the ledger", s.Ledger(job), harness.Ledger{Read: 2, Delivered: 1, Discarded: 1})
}
