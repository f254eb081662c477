package conformance

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/deliver-logs/deliver/internal/dataset"
	"github.com/deliver-logs/deliver/internal/engine"
	"github.com/deliver-logs/deliver/internal/transform"
)

//go:embed sql/*.txt
var sqlFiles embed.FS

var clock = time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)

// Keys has the one key that the cases use: that of the second test case in RFC 4231.
func Keys(name string) ([]byte, error) {
	return map[string][]byte{"rfc4231": []byte("Jefe")}[name], nil
}

// An SQLFile is a txtar file of cases. Its sections are "dataset.yaml" and "input", which
// hold until the next of their kind, and pairs of "query NAME" and "want NAME".
type SQLFile struct {
	Name string
	*txtar.Archive
}

// SQLFiles returns the files of the folder sql.
func SQLFiles() (files []SQLFile) {
	// Reading what is embedded cannot fail.
	entries, _ := sqlFiles.ReadDir("sql")
	for _, entry := range entries {
		text, _ := sqlFiles.ReadFile("sql/" + entry.Name())
		files = append(files, SQLFile{entry.Name(), txtar.Parse(text)})
	}
	return files
}

// An Outcome is what a case gave.
type Outcome struct {
	Name, SQL, Got string
	Want           *txtar.File
	// Err is a fault that no expected text could make right.
	Err error
}

// Diff shows the case.
func (o Outcome) Diff() string {
	return fmt.Sprintf("%s\n-- got --\n%s-- want --\n%s", o.SQL, o.Got, o.Want.Data)
}

// Run runs the file's cases. An error is a fault in the file.
func (f SQLFile) Run(ctx context.Context, supervisor *engine.Supervisor, visit func(Outcome)) (err error) {
	config := transform.Config{Engine: supervisor}
	config.Datasets, err = dataset.NewCatalog()
	var input string
	for i := 0; err == nil && i < len(f.Files); i++ {
		section := f.Files[i]
		name, isQuery := strings.CutPrefix(section.Name, "query ")
		switch {
		case section.Name == "dataset.yaml":
			config.Datasets, err = dataset.ParseCatalog(section.Data)
		case section.Name == "input":
			input = string(section.Data)
		case isQuery && i+1 < len(f.Files) && f.Files[i+1].Name == "want "+name:
			i++
			config.SQL = strings.TrimSuffix(string(section.Data), "\n")
			outcome := Outcome{Name: name, SQL: config.SQL, Want: &f.Files[i]}
			outcome.Got, outcome.Err = runCase(ctx, config, input)
			visit(outcome)
		default:
			err = fmt.Errorf("section %q is unknown, or a query without its want", section.Name)
		}
	}
	return err
}

// check leaves the wording of a refusal to the engine, but not its place.
func (f SQLFile) check(ctx context.Context, binary string) error {
	supervisor := engine.NewSupervisor(engine.Config{Path: binary, Timeout: patience, Keys: Keys})
	defer supervisor.Close()
	wording := regexp.MustCompile(`(?m)^(error \d+:\d+):.*$`)
	var faults []error
	err := f.Run(ctx, supervisor, func(o Outcome) {
		if o.Err != nil {
			faults = append(faults, fmt.Errorf("%s: %w", o.Name, o.Err))
		} else if wording.ReplaceAllString(o.Got, "$1") != wording.ReplaceAllString(string(o.Want.Data), "$1") {
			faults = append(faults, fmt.Errorf("%s: %s", o.Name, o.Diff()))
		}
	})
	return errors.Join(append(faults, err)...)
}

func runCase(ctx context.Context, config transform.Config, input string) (string, error) {
	transformer, err := transform.Compile(ctx, config)
	if problem, ok := errors.AsType[*engine.SQLError](err); ok {
		var text string
		for _, d := range problem.Diagnostics {
			text += fmt.Sprintf("error %d:%d: %s", d.Line, d.Column, d.Message)
			if d.Hint != "" {
				text += " (" + d.Hint + ")"
			}
			text += "\n"
		}
		return text, nil
	} else if err != nil {
		return "", err
	}
	defer transformer.Close()

	var together, apart Result
	if err := together.Add(ctx, transformer, input); err != nil {
		return "", err
	}
	for line := range strings.Lines(input) {
		if err := apart.Add(ctx, transformer, line); err != nil {
			return "", err
		}
	}
	sql := strings.ToLower(config.SQL)
	isRandom := strings.Contains(sql, "random(") || strings.Contains(sql, "uuid(")
	if together.String() != apart.String() && !isRandom {
		return "", fmt.Errorf("records depend on their neighbours\n-- together --\n%s-- apart --\n%s", &together, &apart)
	}
	return together.String(), nil
}

// A Result gathers the outputs of batches, as the cases write them.
type Result struct {
	Rows, Held string
	Counts     transform.Counts
}

// Add runs a batch, at a fixed time.
func (r *Result) Add(ctx context.Context, transformer *transform.Transformer, input string) error {
	before := int(r.Counts.Read)
	return transformer.Run(ctx, transform.Batch{Records: []byte(input), Now: clock}, func(out *transform.Output) error {
		r.Rows += string(out.Data)
		for _, h := range out.Held {
			if h.Field != "" {
				h.Reason = h.Field + ": " + h.Reason
			}
			r.Held += fmt.Sprintf("held %d: %s\n", before+h.Index+1, h.Reason)
		}
		r.Counts.Add(out.Counts)
		return nil
	})
}

func (r *Result) String() string {
	if n := r.Counts.FilteredByNull; n > 0 {
		return fmt.Sprintf("%s%sfiltered by NULL: %d\n", r.Rows, r.Held, n)
	}
	return r.Rows + r.Held
}
