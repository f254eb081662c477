package api

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/deliver-logs/deliver/internal/dataset"
	"github.com/deliver-logs/deliver/internal/destination"
	"github.com/deliver-logs/deliver/internal/encode"
	"github.com/deliver-logs/deliver/internal/engine"
	"github.com/deliver-logs/deliver/internal/output"
	"github.com/deliver-logs/deliver/internal/preview"
	"github.com/deliver-logs/deliver/internal/store"
	"github.com/deliver-logs/deliver/internal/transform"
)

// query is SQL for the engine that runs no jobs. Timestamps print as a job's do by default.
func (a *API) query(datasets *dataset.Catalog, sql string) transform.Config {
	return transform.Config{Engine: a.Validator, Datasets: datasets, SQL: sql, TimeFormat: encode.TimeUnixNano}
}

func checkSQLSize(sql, key string) error {
	if len(sql) > engine.MaxSQLSize {
		return newFailure(http.StatusRequestEntityTooLarge, noticeAt(key, fmt.Sprintf("the SQL is over %d bytes", engine.MaxSQLSize)))
	}
	return nil
}

// compileSQL compiles the SQL that a request has under a key.
func (a *API) compileSQL(ctx context.Context, query transform.Config, key string) (*transform.Transformer, error) {
	if err := checkSQLSize(query.SQL, key); err != nil {
		return nil, err
	}
	t, err := transform.Compile(ctx, query)
	return t, a.engineFailure(err, key)
}

// compileJob prepares what a job does to its records. The query has its transformer's SQL, if any.
func (a *API) compileJob(ctx context.Context, j store.Job, query transform.Config, to destination.Info) (*output.Output, error) {
	ds, err := lookupDataset(query.Datasets, j.Dataset)
	if err != nil {
		return nil, err
	}
	out, err := output.Compile(ctx, output.Job{
		Query: query, Dataset: ds, Destination: to,
		Filter: j.Filter, Options: j.OutputOptions, LogpullOptions: j.LogpullOptions, MaxUploadBytes: j.MaxUploadBytes,
		Protect: j.Protect, Accept: j.Accept,
	})
	return out, a.engineFailure(err, "transformer_id")
}

// engineFailure is the reply to an error from compiling or running the SQL under a key. Nil stays nil.
func (a *API) engineFailure(err error, key string) error {
	if bad, ok := errors.AsType[*engine.SQLError](err); ok {
		return newFailure(http.StatusBadRequest, mapSlice(bad.Diagnostics, func(d engine.Diagnostic) notice { return sqlNotice(d, key) })...)
	}
	if problem, ok := errors.AsType[*output.Problem](err); ok {
		return invalidf(problem.Key, "%s", problem.Message)
	}
	if err == nil || errors.Is(err, preview.ErrTooLarge) || errors.Is(err, context.Canceled) {
		return err
	}
	a.Logger.Error("cannot check SQL", "error", err)
	return failf(http.StatusServiceUnavailable, "the SQL could not be checked, because the engine is unavailable: try again")
}

func sqlNotice(d engine.Diagnostic, key string) notice {
	message := d.Message
	if d.Line > 0 {
		message = fmt.Sprintf("line %d, column %d: %s", d.Line, d.Column, message)
	}
	if d.Hint != "" {
		message += "; " + d.Hint
	}
	return notice{Code: codeSQL, Message: message, Source: &source{Pointer: "/" + key, Line: d.Line, Column: d.Column}}
}

// A draft is a transformer in a request. Its SQL is parsed, and is checked with the change that stores it.
type draft struct {
	store.TransformerDraft
	datasetAt engine.Position
}

// newDraft finds the dataset that the SQL names, if there is SQL.
func (a *API) newDraft(ctx context.Context, name, description, sql string) (d draft, err error) {
	d.Name, d.Description, d.SQL = name, description, sql
	if err := checkSQLSize(sql, "code"); err != nil || sql == "" {
		return d, err
	}
	d.Dataset, d.datasetAt, err = a.Validator.Inspect(ctx, sql)
	return d, a.engineFailure(err, "code")
}

// saveTransformer stores a draft, which is at a place in the request, as a change to old or else as a new transformer.
func (e *edit) saveTransformer(old *store.Transformer, d draft, place string) (store.Transformer, error) {
	if d.SQL != "" {
		ds, err := e.datasets.Lookup(d.Dataset)
		if unknown, ok := errors.AsType[*dataset.UnknownError](err); ok {
			fault := engine.Diagnostic{Message: unknown.Message(), Hint: datasetHint, Position: d.datasetAt}
			return store.Transformer{}, newFailure(http.StatusBadRequest, sqlNotice(fault, "code").within(place))
		} else if err != nil {
			return store.Transformer{}, err
		}
		d.Dataset = ds.Name
	}
	saved, err := e.SaveTransformer(old, d.TransformerDraft)
	e.places[transformerObject(saved.ID)] = place
	return saved, err
}
