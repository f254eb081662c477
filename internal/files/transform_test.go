package files

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/deliver-logs/deliver/internal/dataset"
	"github.com/deliver-logs/deliver/internal/transform"
)

func TestHugeRecordsKeepTheirPlace(t *testing.T) {
	small := strings.Repeat(`{"s":"small"}`+"\n", chunkSize/10)
	huge := func(letter string) string { return `{"s":"` + strings.Repeat(letter, hugeChunk) + "\"}\n" }
	want := small + huge("a") + huge("b") + small + huge("c")
	in, out := filepath.Join(t.TempDir(), "in"), filepath.Join(t.TempDir(), "out")
	err := os.WriteFile(in, []byte(want), 0o600)
	if err != nil {
		t.Fatal(err)
	}
	job := Job{Transformer: transform.Archive(&dataset.Dataset{Name: "t", Fields: []dataset.Field{{Name: "s", Type: dataset.String}}})}
	if job.Inputs, err = OpenInputs([]string{in}); err != nil {
		t.Fatal(err)
	}
	if job.Output, err = Create(out); err != nil {
		t.Fatal(err)
	}
	if _, err := job.Run(t.Context()); err != nil {
		t.Fatal(err)
	}
	if err := job.Output.Commit(); err != nil {
		t.Fatal(err)
	}
	if got, err := os.ReadFile(out); string(got) != want {
		t.Errorf("got %d bytes, want the input's %d: %v", len(got), len(want), err)
	}
}
