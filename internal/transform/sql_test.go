package transform_test

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/deliver-logs/deliver/internal/dataset"
	"github.com/deliver-logs/deliver/internal/engine"
	"github.com/deliver-logs/deliver/internal/engine/enginetest"
	"github.com/deliver-logs/deliver/internal/transform"
)

var update = flag.Bool("update", false, "rewrite the expected output in testdata/sql")

var testClock = time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)

// TestSQL runs the txtar files in testdata/sql. Their sections are "dataset.yaml"
// and "input", which hold until the next of their kind, and pairs of "query NAME" and "want NAME".
func TestSQL(t *testing.T) {
	paths, err := filepath.Glob("testdata/sql/*.txt")
	if err != nil || len(paths) == 0 {
		t.Fatalf("no test files: %v", err)
	}
	supervisor := enginetest.Start(t)
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) { runSQLFile(t, supervisor, path) })
	}
}

func runSQLFile(t *testing.T, supervisor *engine.Supervisor, path string) {
	archive, err := txtar.ParseFile(path)
	if err != nil {
		t.Fatal(err)
	}
	config := transform.Config{Engine: supervisor, Datasets: catalogWith(t, "")}
	var input string
	for i := 0; i < len(archive.Files); i++ {
		section := archive.Files[i]
		name, isQuery := strings.CutPrefix(section.Name, "query ")
		switch {
		case section.Name == "dataset.yaml":
			config.Datasets = catalogWith(t, string(section.Data))
		case section.Name == "input":
			input = string(section.Data)
		case isQuery && i+1 < len(archive.Files) && archive.Files[i+1].Name == "want "+name:
			i++
			config.SQL = strings.TrimSuffix(string(section.Data), "\n")
			t.Run(name, func(t *testing.T) {
				got, want := runSQLCase(t, config, input), &archive.Files[i].Data
				if *update {
					*want = []byte(got)
				} else if got != string(*want) {
					t.Errorf("%s\n-- got --\n%s-- want --\n%s", config.SQL, got, *want)
				}
			})
		default:
			t.Fatalf("section %q is unknown, or a query without its want", section.Name)
		}
	}
	if *update {
		if err := os.WriteFile(path, txtar.Format(archive), 0o644); err != nil {
			t.Fatal(err)
		}
	}
}

func runSQLCase(t *testing.T, config transform.Config, input string) string {
	transformer, err := transform.Compile(t.Context(), config)
	if problem := (*engine.SQLError)(nil); errors.As(err, &problem) {
		var text string
		for _, d := range problem.Diagnostics {
			text += fmt.Sprintf("error %d:%d: %s", d.Line, d.Column, d.Message)
			if d.Hint != "" {
				text += " (" + d.Hint + ")"
			}
			text += "\n"
		}
		return text
	} else if err != nil {
		t.Fatal(err)
	}
	defer transformer.Close()

	var together, apart result
	together.run(t, transformer, input)
	for line := range strings.Lines(input) {
		apart.run(t, transformer, line)
	}
	sql := strings.ToLower(config.SQL)
	isRandom := strings.Contains(sql, "random(") || strings.Contains(sql, "uuid(")
	if together.String() != apart.String() && !isRandom {
		t.Errorf("records depend on their neighbours\n-- together --\n%s-- apart --\n%s", &together, &apart)
	}
	return together.String()
}

// A result gathers the outputs of batches.
type result struct {
	rows, held string
	counts     transform.Counts
}

func (r *result) run(t testing.TB, transformer *transform.Transformer, input string) {
	t.Helper()
	if err := r.try(t, transformer, input); err != nil {
		t.Fatal(err)
	}
}

func (r *result) try(t testing.TB, transformer *transform.Transformer, input string) error {
	before := int(r.counts.Read)
	return transformer.Run(t.Context(), transform.Batch{Records: []byte(input), Now: testClock}, func(out *transform.Output) error {
		r.rows += string(out.Data)
		for _, h := range out.Held {
			if h.Field != "" {
				h.Reason = h.Field + ": " + h.Reason
			}
			r.held += fmt.Sprintf("held %d: %s\n", before+h.Index+1, h.Reason)
		}
		r.counts.Add(out.Counts)
		return nil
	})
}

func (r *result) String() string {
	if n := r.counts.FilteredByNull; n > 0 {
		return fmt.Sprintf("%s%sfiltered by NULL: %d\n", r.rows, r.held, n)
	}
	return r.rows + r.held
}

// catalogWith returns the built-in datasets, and the one that spec declares if it is not empty.
func catalogWith(t testing.TB, spec string) *dataset.Catalog {
	t.Helper()
	var paths []string
	if spec != "" {
		paths = append(paths, filepath.Join(t.TempDir(), "dataset.yaml"))
		if err := os.WriteFile(paths[0], []byte(spec), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	catalog, err := dataset.NewCatalog(paths...)
	if err != nil {
		t.Fatal(err)
	}
	return catalog
}
