package api

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"math"
	"math/rand/v2"
	"net/http"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/deliver-logs/deliver/internal/dataset"
	"github.com/deliver-logs/deliver/internal/encode"
	"github.com/deliver-logs/deliver/internal/joboptions"
	"github.com/deliver-logs/deliver/internal/preview"
	"github.com/deliver-logs/deliver/internal/store"
	"github.com/deliver-logs/deliver/internal/transform"
)

var tryRoute = route{"try-transformer", "POST /logpush/transformers/try", store.RoleAdmin, "Run SQL on many records"}

// previewRoutes run SQL and store nothing. Those that show output need an admin even for pasted
// records, since a chosen value's pseudonym would tell whose records are whose.
func (a *API) previewRoutes() {
	const under = "POST /logpush/transformers/"
	inAccount(a, route{"preview-transformer", under + "preview", store.RoleAdmin, "Run SQL on one record"}, harmless(a.previewOne))
	inAccount(a, tryRoute, harmless(a.previewMany))
	inAccount(a, route{"validate-transformer", under + "validate", store.RoleRead, "Check SQL"}, a.validateSQL)
	inAccount(a, route{"check-transformer", under + "check", store.RoleRead, "Trace SQL's outputs to tagged fields"}, a.checkSQL)
	inAccount(a, route{"diagnose-transformer", under + "diagnose", store.RoleRead, "List SQL's faults, or else trace it"}, a.diagnoseSQL)
	inAccount(a, route{"list-functions", "GET /logpush/functions", store.RoleRead, "List the SQL functions"}, a.listFunctions)
	onJob(a, route{"tail-job", "GET /logpush/jobs/{id}/tail", store.RoleAdmin, "Show a job's output for the newest records"}, a.tail)
}

// SQLBody is SQL that is not to be stored.
type SQLBody struct {
	SQL string `json:"sql" minLength:"1"`
}

// QueryView describes valid SQL.
type QueryView struct {
	Dataset string   `json:"dataset"`
	Outputs []string `json:"outputs" doc:"The names of the output fields"`
}

func viewQuery(t *transform.Transformer) QueryView {
	return QueryView{Dataset: t.Dataset().Name, Outputs: mapSlice(t.Fields(), func(f arrow.Field) string { return f.Name })}
}

func (a *API) validateSQL(ctx context.Context, in *struct {
	Scope
	Body SQLBody
},
) (QueryView, error) {
	t, err := a.compileSQL(ctx, a.query(a.Datasets, in.Body.SQL), "sql")
	if err != nil {
		return QueryView{}, err
	}
	defer t.Close()
	return viewQuery(t), nil
}

func (a *API) listFunctions(ctx context.Context, _ *struct{ Scope }) ([]string, error) {
	names, err := a.Validator.Functions(ctx)
	return names, a.engineFailure(err, "")
}

func (a *API) runPreview(ctx context.Context, t *transform.Transformer, lines []byte, seed uint64) (preview.Result, error) {
	result, err := preview.Run(ctx, t, transform.Batch{Records: lines, Now: time.Now(), Seed: seed})
	return result, a.engineFailure(err, "sql")
}

type previewBody struct {
	SQLBody
	Input json.RawMessage `json:"input" doc:"One record: a JSON object"`
}

func (a *API) previewOne(ctx context.Context, in *struct {
	Scope
	Body previewBody
},
) ([]json.RawMessage, error) {
	var line bytes.Buffer
	if json.Compact(&line, in.Body.Input) != nil || line.Bytes()[0] != '{' {
		return nil, invalidf("input", "send one record, as a JSON object")
	}
	t, err := a.compileSQL(ctx, a.query(a.Datasets, in.Body.SQL), "sql")
	if err != nil {
		return nil, err
	}
	defer t.Close()
	result, err := a.runPreview(ctx, t, append(line.Bytes(), '\n'), rand.Uint64())
	if err != nil {
		return nil, err
	}
	if record := result.Records[0]; record.Fate == preview.Held {
		return nil, invalidf("input", "a job would hold this record: %s", record.Fault())
	}
	return mapSlice(result.Rows(), func(row string) json.RawMessage { return json.RawMessage(row) }), nil
}

type tryBody struct {
	SQLBody
	Records         *string `json:"records,omitempty" doc:"Text, in any form that the intake takes"`
	Generate        int     `json:"generate,omitempty" minimum:"1" maximum:"1000" doc:"Make up this many records"`
	Recent          int     `json:"recent,omitempty" minimum:"1" maximum:"1000" doc:"Take this many of the newest records in the log. This is audited"`
	Zone            string  `json:"zone,omitempty" maxLength:"64" doc:"Limits recent to one zone"`
	Seed            uint64  `json:"seed,omitempty" doc:"For generated records and random()"`
	TimestampFormat string  `json:"timestamp_format,omitempty" doc:"As in a job's output_options"`
}

type tryView struct {
	QueryView
	preview.Result
}

func (a *API) previewMany(ctx context.Context, in *struct {
	Scope
	Body tryBody
},
) (view tryView, err error) {
	query := a.query(a.Datasets, in.Body.SQL)
	if name := in.Body.TimestampFormat; name != "" {
		if query.TimeFormat, err = encode.ParseTimeFormat(name); err != nil {
			return view, invalidf("timestamp_format", "%v", err)
		}
	}
	t, err := a.compileSQL(ctx, query, "sql")
	if err != nil {
		return view, err
	}
	defer t.Close()
	lines, err := a.sample(ctx, t.Dataset(), in.Body)
	if err != nil {
		return view, err
	}
	result, err := a.runPreview(ctx, t, lines, in.Body.Seed)
	return tryView{viewQuery(t), result}, err
}

// sample returns the records that a body asks for, one a line.
func (a *API) sample(ctx context.Context, ds *dataset.Dataset, b tryBody) ([]byte, error) {
	switch pasted, generated, recent := b.Records != nil, b.Generate > 0, b.Recent > 0; {
	case b.Zone != "" && !recent:
		return nil, invalidf("zone", "this goes only with recent")
	case pasted && !generated && !recent:
		lines, err := preview.Parse(ds, *b.Records)
		if err != nil && !errors.Is(err, preview.ErrTooLarge) {
			err = invalidf("records", "%v", err)
		}
		return lines, err
	case generated && !pasted && !recent:
		return preview.Generate(ds, b.Generate, b.Seed)
	case recent && !pasted && !generated:
		log, err := a.Logs(ds.Name)
		if err != nil {
			return nil, err
		}
		window, err := preview.Recent(ctx, log, b.Zone, b.Recent)
		if err != nil || len(window.Lines) == 0 {
			return nil, err
		}
		return window.Lines, a.auditRead(ctx, datasetObject(ds.Name), "recent records")
	}
	return nil, failf(http.StatusBadRequest, "send one of records, generate and recent")
}

type tailView struct {
	Rows    []string       `json:"rows" doc:"Each as the job would write it"`
	Totals  preview.Totals `json:"totals"`
	Skipped int64          `json:"skipped" doc:"Records that were left out, because too many arrived"`
	Next    time.Time      `json:"next" doc:"The since of the next call"`
}

// tail runs the job's present settings over the log, on the engine that runs no jobs.
// It shows only output, so never a held record.
func (a *API) tail(ctx context.Context, in *struct {
	Item
	Since time.Time `query:"since" doc:"An arrival time. The default is now"`
},
) (view tailView, err error) {
	j, err := a.Store.Job(ctx, in.ID)
	if err != nil {
		return view, err
	}
	log, err := a.Logs(j.Dataset)
	if err != nil {
		return view, err
	}
	since := representable(cmp.Or(in.Since, time.Now()))
	window, err := preview.Since(ctx, log, j.Zone, since, math.MaxInt)
	view = tailView{Rows: []string{}, Skipped: window.Skipped, Next: window.End.UTC()}
	if err != nil || len(window.Lines) == 0 {
		return view, err
	}

	datasets, err := a.Store.DatasetsOf(ctx, j, a.Datasets)
	if err != nil {
		return view, err
	}
	query := a.query(datasets, "")
	if j.VersionID != 0 {
		if query.SQL, err = a.Store.SQL(ctx, j.VersionID); err != nil {
			return view, err
		}
	}
	// Parquet has no rows to print, so its rows show as NDJSON.
	asText := anyDestination
	asText.TimestampFormat = a.describeDestination(j).TimestampFormat
	if j.OutputOptions != nil && j.OutputOptions.OutputType == joboptions.Parquet {
		j.OutputOptions.OutputType = joboptions.NDJSON
	}
	out, err := a.compileJob(ctx, j, query, asText)
	if err != nil {
		return view, err
	}
	defer out.Close()
	result, err := a.runPreview(ctx, out.Transformer, window.Lines, rand.Uint64())
	if errors.Is(err, preview.ErrTooLarge) {
		view.Skipped += int64(len(result.Records))
		return view, nil
	} else if err != nil {
		return view, err
	}
	view.Rows, view.Totals = result.Rows(), result.Totals
	return view, a.auditRead(ctx, jobObject(j.ID), "output")
}
