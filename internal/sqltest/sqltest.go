// Package sqltest runs users' own cases of SQL, input and expected output.
package sqltest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/deliver-logs/deliver/internal/dataset"
	"github.com/deliver-logs/deliver/internal/encode"
	"github.com/deliver-logs/deliver/internal/engine"
	"github.com/deliver-logs/deliver/internal/preview"
	"github.com/deliver-logs/deliver/internal/transform"
	"github.com/deliver-logs/deliver/internal/yamlfile"
)

// Suffix ends the names of the files that Find takes from a folder.
const Suffix = ".test.yaml"

// defaultNow is what now() gives, so that a case comes out the same each time.
var defaultNow = time.Date(2026, time.January, 1, 0, 0, 0, 0, time.UTC)

// Find returns the paths that are files, and the test files under those that are folders.
func Find(paths []string) (files []string, err error) {
	for _, root := range paths {
		if info, err := os.Stat(root); err == nil && info.IsDir() {
			root = filepath.Clean(root) + string(filepath.Separator) // so that a link to a folder is followed
		}
		before := len(files)
		err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
			switch {
			case err != nil:
				return err
			case entry.IsDir() && path != root && strings.HasPrefix(entry.Name(), "."):
				return fs.SkipDir
			case !entry.IsDir() && (path == root || strings.HasSuffix(path, Suffix)):
				files = append(files, path)
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
		if len(files) == before {
			return nil, fmt.Errorf("%s has no *%s file", root, Suffix)
		}
	}
	return files, nil
}

// A Suite is one file: a query and its cases.
type Suite struct {
	query transform.Config
	// sqlPlace is where the SQL is.
	sqlPlace string
	now      time.Time
	cases    []testCase
}

type testCase struct {
	name, place string
	input       string
	rows        []string
	held        int64
}

// Load reads a test file, and the files that it names.
func Load(path string) (*Suite, error) {
	root, err := yamlfile.Load(path)
	if err != nil {
		return nil, err
	}
	entries, err := root.Entries("sql", "sql_file", "datasets", "timestamp_format", "now", "cases")
	if err != nil {
		return nil, err
	}
	sql, err := root.SourceAt("sql")
	if err != nil {
		return nil, err
	}
	s := &Suite{query: transform.Config{SQL: sql.Text, TimeFormat: encode.TimeUnixNano}, sqlPlace: cmp.Or(sql.File, path), now: defaultNow}
	if node, ok := entries["timestamp_format"]; ok {
		if s.query.TimeFormat, err = encode.ParseTimeFormat(node.Value); err != nil {
			return nil, node.Errorf("%v", err)
		}
	}
	if node, ok := entries["now"]; ok {
		if s.now, err = time.Parse(time.RFC3339, node.Value); err != nil {
			return nil, node.Errorf("now must be a time such as 2026-01-02T03:04:05Z")
		}
	}
	if s.query.Datasets, err = loadDatasets(entries["datasets"]); err != nil {
		return nil, err
	}
	items, err := entries["cases"].Items()
	if err == nil && len(items) == 0 {
		err = root.Errorf("there are no cases")
	}
	for i := 0; i < len(items) && err == nil; i++ {
		var c testCase
		c, err = loadCase(items[i], i+1)
		s.cases = append(s.cases, c)
	}
	return s, err
}

func loadDatasets(list yamlfile.Node) (*dataset.Catalog, error) {
	items, err := list.Items()
	if err != nil {
		return nil, err
	}
	paths := make([]string, len(items))
	for i, item := range items {
		if item.Value == "" {
			return nil, item.Errorf("expected the path of a specification file")
		}
		paths[i] = item.Resolve(item.Value)
	}
	return dataset.NewCatalog(paths...)
}

func loadCase(item yamlfile.Node, number int) (c testCase, err error) {
	entries, err := item.Entries("name", "input", "input_file", "output", "output_file", "held")
	if err != nil {
		return c, err
	}
	name, nameErr := entries["name"].Text()
	input, inputErr := item.SourceAt("input")
	output, outputErr := item.SourceAt("output")
	if err := errors.Join(nameErr, inputErr, outputErr); err != nil {
		return c, err
	}
	c = testCase{name: cmp.Or(name, fmt.Sprint("case ", number)), place: item.Place(), input: input.Text}
	if node, ok := entries["held"]; ok && node.Decode(&c.held) != nil {
		return c, node.Errorf("held must be a number of records")
	}
	if strings.TrimSpace(c.input) == "" {
		return c, item.Errorf("the input is empty")
	}
	if c.rows, err = normalRows(output.Text); err != nil {
		return c, item.Errorf("the output is not JSON objects: %v", err)
	}
	return c, nil
}

// A Result is how one case went.
type Result struct {
	Name  string `json:"name"`
	Place string `json:"place"`
	// Failure is empty if the case passed.
	Failure string `json:"failure,omitempty"`
}

// Run runs every case. Bad SQL is an error that wraps an *engine.SQLError.
func (s *Suite) Run(ctx context.Context, on *engine.Supervisor) ([]Result, error) {
	s.query.Engine = on
	t, err := transform.Compile(ctx, s.query)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", s.sqlPlace, err)
	}
	defer t.Close()
	results := make([]Result, len(s.cases))
	for i, c := range s.cases {
		results[i] = Result{Name: c.name, Place: c.place}
		if results[i].Failure, err = s.runCase(ctx, t, c); err != nil {
			return nil, fmt.Errorf("%s: %w", c.place, err)
		}
	}
	return results, nil
}

func (s *Suite) runCase(ctx context.Context, t *transform.Transformer, c testCase) (failure string, err error) {
	lines, err := preview.Parse(t.Dataset(), c.input)
	if err != nil {
		return "", err
	}
	result, err := preview.Run(ctx, t, transform.Batch{Records: lines, Now: s.now})
	if err != nil {
		return "", err
	}
	rows, err := normalRows(strings.Join(result.Rows(), ""))
	if err != nil {
		return "", err
	}
	if !slices.Equal(rows, c.rows) {
		failure = describeMismatch(c.rows, rows)
	}
	if result.Totals.Held != c.held {
		failure += fmt.Sprintf("%d records were held, not %d\n", result.Totals.Held, c.held)
		for i, record := range result.Records {
			if record.Fate == preview.Held {
				failure += fmt.Sprintf("  record %d: %s\n", i+1, record.Fault())
			}
		}
	}
	return failure, nil
}
