package main

import (
	"context"
	"errors"
	"io"
	"os"

	"github.com/spf13/pflag"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	texttransform "golang.org/x/text/transform"

	"github.com/deliver-logs/deliver/internal/engine"
	"github.com/deliver-logs/deliver/internal/transform"
)

// queryFlags name a query, and the datasets that it may read.
type queryFlags struct {
	sql, file string
	specs     specFiles
}

func (f *queryFlags) register(flags *pflag.FlagSet) {
	f.registerSQL(flags)
	f.specs.register(flags)
}

func (f *queryFlags) registerSQL(flags *pflag.FlagSet) {
	flags.StringVarP(&f.sql, "query", "q", "", "the `SQL` to run")
	flags.StringVarP(&f.file, "file", "f", "", "read the SQL from this `file`")
}

func (f *queryFlags) text() (string, error) {
	if (f.sql == "") == (f.file == "") {
		return "", errors.New("give the SQL with either -q or -f")
	}
	if f.file == "" {
		return f.sql, nil
	}
	file, err := os.Open(f.file)
	if err != nil {
		return "", err
	}
	defer file.Close()
	decoded := texttransform.NewReader(file, unicode.BOMOverride(encoding.Nop.NewDecoder()))
	sql, err := io.ReadAll(io.LimitReader(decoded, engine.MaxSQLSize+1))
	return string(sql), err
}

func (f *queryFlags) compile(ctx context.Context, supervisor *engine.Supervisor) (*transform.Transformer, error) {
	sql, err := f.text()
	if err != nil {
		return nil, usageError{err}
	}
	catalog, err := f.specs.catalog()
	if err != nil {
		return nil, err
	}
	transformer, err := transform.Compile(ctx, transform.Config{Engine: supervisor, Datasets: catalog, SQL: sql})
	if problem := (*engine.SQLError)(nil); errors.As(err, &problem) {
		return nil, usagef("SQL error: %s", problem.Show())
	}
	return transformer, err
}
