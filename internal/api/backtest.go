package api

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/deliver-logs/deliver/internal/backtest"
	"github.com/deliver-logs/deliver/internal/dataset"
	"github.com/deliver-logs/deliver/internal/joboptions"
	"github.com/deliver-logs/deliver/internal/store"
	"github.com/deliver-logs/deliver/internal/stream"
)

// Limits of the backtests of one call.
const (
	defaultBacktestRecords = 10_000
	maxBacktestBytes       = 1 << 30
	// After backtestTime no batch begins, and one that is still running after backtestGrace more fails the call.
	backtestTime  = 20 * time.Second
	backtestGrace = 10 * time.Second
	// maxBacktests leaves the validation engine some time for other calls.
	maxBacktests = 2
)

var backtestRoute = route{"backtest-transformer", "POST /logpush/transformers/backtest", store.RoleAdmin, "Compare SQL with its current version over retained records"}

type backtestBody struct {
	SQLBody
	JobID         int64     `json:"job_id,omitempty" minimum:"1" doc:"Compare with this job. Its zone, filter, fields, sample rate and timestamp format apply to both sides"`
	TransformerID int64     `json:"transformer_id,omitempty" minimum:"1" doc:"Compare with this transformer's newest version"`
	CurrentSQL    string    `json:"current_sql,omitempty" doc:"Compare with this SQL. With none of the three, compare with the records as they came"`
	Zone          string    `json:"zone,omitempty" maxLength:"64"`
	From          time.Time `json:"from,omitzero" required:"false" doc:"An arrival time"`
	To            time.Time `json:"to,omitzero" required:"false"`
	MaxRecords    int64     `json:"max_records,omitempty" minimum:"1" maximum:"1000000" doc:"Take this many of the newest records. The default is 10,000"`
}

// A comparison is two versions of the SQL of a job, which need not be a stored one.
type comparison struct {
	job           store.Job
	before, after querySource
	within        backtest.Range
	maxRecords    int64
	deadline      time.Time
}

// A querySource is SQL, or none, with the datasets that it is written for.
type querySource struct {
	sql      string
	datasets *dataset.Catalog
}

func (a *API) backtest(ctx context.Context, in *struct {
	Scope
	Body backtestBody
},
) (*backtest.Report, error) {
	b := in.Body
	if !b.To.IsZero() && !b.From.Before(b.To) {
		return nil, invalidf("to", "this must be later than from")
	}
	c := comparison{after: querySource{b.SQL, a.Datasets}, maxRecords: b.MaxRecords, deadline: time.Now().Add(backtestTime)}
	var err error
	if c.job, c.before.sql, err = a.currentVersion(ctx, b); err != nil {
		return nil, err
	}
	name, err := a.datasetOf(ctx, b.SQL, "sql")
	if err != nil {
		return nil, err
	}
	if c.job.Dataset = cmp.Or(c.job.Dataset, name); c.job.Dataset != name {
		return nil, invalidf("sql", "this reads %s, but the current version reads %s", name, c.job.Dataset)
	}
	c.before.datasets, c.within.Zone = a.Datasets, cmp.Or(c.job.Zone, b.Zone)
	if !b.From.IsZero() {
		c.within.From = representable(b.From)
	}
	if !b.To.IsZero() && b.To.Before(time.Now()) {
		c.within.To = representable(b.To)
	}
	return a.compare(ctx, c)
}

// currentVersion finds what a body asks to compare with. The job has only a dataset, or nothing, unless the body names one.
func (a *API) currentVersion(ctx context.Context, b backtestBody) (j store.Job, sql string, err error) {
	switch byJob, byTransformer, bySQL := b.JobID != 0, b.TransformerID != 0, b.CurrentSQL != ""; {
	case byJob && byTransformer, bySQL && (byJob || byTransformer):
		err = failf(http.StatusBadRequest, "send at most one of job_id, transformer_id and current_sql")
	case bySQL:
		j.Dataset, err = a.datasetOf(ctx, b.CurrentSQL, "current_sql")
		return j, b.CurrentSQL, err
	case byJob:
		if j, err = a.Store.Job(ctx, b.JobID); err == nil && j.Zone != "" && b.Zone != "" && b.Zone != j.Zone {
			err = invalidf("zone", "the job reads another zone")
		}
	case byTransformer:
		var t store.Transformer
		t, err = a.Store.Transformer(ctx, b.TransformerID)
		j.Dataset, j.VersionID = t.Newest.Dataset, t.Newest.ID
	}
	if err == nil && j.VersionID != 0 {
		sql, err = a.Store.SQL(ctx, j.VersionID)
	}
	return j, sql, err
}

// datasetOf checks the SQL that a request has under a key, and returns the name of its dataset.
func (a *API) datasetOf(ctx context.Context, sql, key string) (string, error) {
	t, err := a.compileSQL(ctx, a.query(a.Datasets, sql), key)
	if err != nil {
		return "", err
	}
	defer t.Close()
	return t.Dataset().Name, nil
}

// compare runs a backtest on the engine that runs no jobs.
func (a *API) compare(ctx context.Context, c comparison) (*backtest.Report, error) {
	if !a.backtests.TryAcquire(1) {
		return nil, failf(http.StatusTooManyRequests, "%d backtests are running already: try again", maxBacktests)
	}
	defer a.backtests.Release(1)
	ctx, cancel := context.WithDeadline(ctx, c.deadline.Add(backtestGrace))
	defer cancel()

	// The rows are measured as NDJSON, and a leak is to be counted rather than refused.
	j := c.job
	j.Protect = nil
	if o := j.OutputOptions; o != nil {
		j.OutputOptions = &joboptions.Output{FieldNames: o.FieldNames, TimestampFormat: o.TimestampFormat, SampleRate: o.SampleRate, OmitNulls: o.OmitNulls}
	}
	to := anyDestination
	to.TimestampFormat = a.describeDestination(j).TimestampFormat
	before, err := a.compileJob(ctx, j, a.query(c.before.datasets, c.before.sql), to)
	if err != nil {
		return nil, err
	}
	defer before.Close()
	after, err := a.compileJob(ctx, j, a.query(c.after.datasets, c.after.sql), to)
	if err != nil {
		return nil, err
	}
	defer after.Close()

	log, err := a.Logs(j.Dataset)
	if err == nil {
		_, err = stream.CatchUp(ctx, log)
	}
	// Counts can tell of a value, as SQL can ask how many records have it.
	if err == nil {
		err = a.auditRead(ctx, datasetObject(j.Dataset), "backtest")
	}
	if err != nil {
		return nil, err
	}
	report, err := backtest.Run(ctx, backtest.Config{
		Before: before.Transformer, After: after.Transformer, Source: backtest.Retained(log, c.within),
		MaxRecords: cmp.Or(c.maxRecords, defaultBacktestRecords), MaxBytes: maxBacktestBytes, Deadline: c.deadline,
	})
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return nil, failf(http.StatusServiceUnavailable, "a batch of the backtest took too long: try fewer records, or simpler SQL")
	}
	return report, a.engineFailure(err, "sql")
}

// backtestChange compares a transformer's SQL, as a dry run would leave it, with what it is now.
// It returns nil if there is nothing to compare. A failure is a note, since the change is valid.
func (a *API) backtestChange(ctx context.Context, t store.Changed[store.Transformer], sql sqlChange, datasets *dataset.Catalog, deadline time.Time) *backtest.Report {
	name := t.After.Newest.Dataset
	if _, err := a.Datasets.Lookup(name); err != nil || sql.Before == sql.After {
		return nil
	}
	if t.Before != nil && t.Before.Newest.Dataset != name {
		sql.Before = ""
	}
	var report *backtest.Report
	var err error = failf(http.StatusServiceUnavailable, "others took all the time")
	if time.Now().Before(deadline) {
		report, err = a.compare(ctx, comparison{
			job: store.Job{Dataset: name}, before: querySource{sql.Before, a.Datasets}, after: querySource{sql.After, datasets}, deadline: deadline,
		})
	}
	if err != nil {
		addNote(ctx, notice{Message: "no backtest of " + t.After.Name + ": " + a.explain(ctx, applyRoute.name, err).Error()})
		return nil
	}
	if report.Records == 0 {
		return nil
	}
	return report
}
