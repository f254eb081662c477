package api

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/deliver-logs/deliver/internal/dataset"
	"github.com/deliver-logs/deliver/internal/destination"
	"github.com/deliver-logs/deliver/internal/job"
	"github.com/deliver-logs/deliver/internal/joboptions"
	"github.com/deliver-logs/deliver/internal/kafkaconf"
	"github.com/deliver-logs/deliver/internal/store"
)

func orDefaultDataset(name string) string { return cmp.Or(name, "http_requests") }

func (a *API) jobRoutes() {
	const all, one = " /logpush/jobs", " /logpush/jobs/{id}"
	inBothScopes(a, route{"list-jobs", "GET" + all, store.RoleRead, "List jobs"}, a.listJobs)
	inBothScopes(a, route{"create-job", "POST" + all, store.RoleAdmin, "Create a job"}, a.createJob)
	inBothScopes(a, route{"get-job", "GET" + one, store.RoleRead, "Get a job"}, a.getJob)
	inBothScopes(a, route{"update-job", "PUT" + one, store.RoleAdmin, "Change a job"}, a.updateJob)
	inBothScopes(a, route{"delete-job", "DELETE" + one, store.RoleAdmin, "Delete a job"}, a.deleteJob)
	inAccount(a, route{"overview", "GET /logpush/overview", store.RoleRead, "List the jobs of all scopes, with their lag"}, a.overview)
}

// JobView is a job in a reply. Each of its keys must also be in jobBody.
type JobView struct {
	ID                       int64              `json:"id"`
	Name                     *string            `json:"name"`
	Dataset                  string             `json:"dataset"`
	Zone                     *string            `json:"zone"`
	Kind                     string             `json:"kind"`
	Enabled                  bool               `json:"enabled"`
	State                    store.JobState     `json:"state" enum:"enabled,disabled,auto_disabled"`
	DestinationConf          string             `json:"destination_conf" doc:"With secrets masked"`
	DestinationName          string             `json:"destination_name"`
	TransformerID            *int64             `json:"transformer_id"`
	TransformerVersionID     *int64             `json:"transformer_version_id" doc:"The version that the job is pinned to"`
	Filter                   *string            `json:"filter"`
	OutputOptions            *joboptions.Output `json:"output_options"`
	LogpullOptions           *string            `json:"logpull_options"`
	Frequency                string             `json:"frequency"`
	FilterAttackTraffic      bool               `json:"filter_attack_traffic"`
	MaxUploadBytes           int64              `json:"max_upload_bytes"`
	MaxUploadRecords         int64              `json:"max_upload_records"`
	MaxUploadIntervalSeconds int64              `json:"max_upload_interval_seconds"`
	OnRecordError            string             `json:"on_record_error"`
	MaxBacklog               int64              `json:"max_backlog"`
	Protect                  []string           `json:"protect"`
	Accept                   []string           `json:"accept"`
	LastComplete             *time.Time         `json:"last_complete"`
	LastError                *time.Time         `json:"last_error"`
	ErrorMessage             *string            `json:"error_message"`
}

func viewJob(j store.Job, status store.Status) JobView {
	return JobView{
		ID: j.ID, Name: orNull(j.Name), Dataset: j.Dataset, Zone: orNull(j.Zone),
		Enabled: j.State == store.JobEnabled, State: j.State,
		DestinationConf: destination.Mask(j.DestinationConf), DestinationName: destinationName(j.DestinationConf),
		TransformerID: orNull(j.TransformerID), TransformerVersionID: orNull(j.PinnedVersionID),
		Filter: orNull(j.Filter), OutputOptions: j.OutputOptions, LogpullOptions: orNull(j.LogpullOptions), Frequency: "high",
		MaxUploadBytes: j.MaxUploadBytes, MaxUploadRecords: j.MaxUploadRecords, MaxUploadIntervalSeconds: j.MaxUploadIntervalSeconds,
		OnRecordError: j.OnRecordError, MaxBacklog: int64(j.MaxBacklog / time.Second),
		Protect: j.Protect, Accept: j.Accept,
		LastComplete: timeOrNull(status.LastComplete), LastError: timeOrNull(status.LastError), ErrorMessage: orNull(status.ErrorMessage),
	}
}

func destinationName(destinationConf string) string {
	address, err := kafkaconf.ParseURL(destinationConf)
	if err != nil {
		return ""
	}
	return destination.Name(address)
}

// findJob returns the job in a path. A job is found only in the scope where it was created.
func (a *API) findJob(ctx context.Context, in Item) (store.Job, error) {
	return in.inScope(a.Store.Job(ctx, in.ID))
}

func (s Scope) inScope(j store.Job, err error) (store.Job, error) {
	if err == nil && j.Zone != s.zone {
		return store.Job{}, store.ErrNotFound
	}
	return j, err
}

func (a *API) viewJobs(ctx context.Context, wanted func(store.Job) bool) ([]JobView, error) {
	jobs, err := a.Store.Jobs(ctx)
	if err != nil {
		return nil, err
	}
	jobs = slices.DeleteFunc(jobs, func(j store.Job) bool { return !wanted(j) })
	statuses, err := a.Jobs.Statuses(ctx)
	return mapSlice(jobs, func(j store.Job) JobView { return viewJob(j, statuses[j.ID]) }), err
}

func (a *API) listJobs(ctx context.Context, in *struct {
	Scope
	IncludeZones bool `query:"include_zones" doc:"At account scope, list every zone's jobs too"`
},
) ([]JobView, error) {
	return a.viewJobs(ctx, func(j store.Job) bool { return j.Zone == in.zone || in.IncludeZones && in.zone == "" })
}

type jobOverview struct {
	JobView
	LagSeconds     float64 `json:"lag_seconds" doc:"The age of the oldest pending record"`
	FailingSeconds float64 `json:"failing_seconds"`
	Pending        int64   `json:"pending"`
	PendingBytes   int64   `json:"pending_bytes"`
	Held           int64   `json:"held"`
}

func (a *API) overview(ctx context.Context, _ *struct{ Scope }) ([]jobOverview, error) {
	summaries, err := a.Jobs.Summaries(ctx)
	return mapSlice(summaries, func(s job.Summary) jobOverview {
		return jobOverview{viewJob(s.Job, s.Status), s.Lag.Seconds(), s.Failing.Seconds(), s.Pending, s.PendingBytes, s.Held}
	}), err
}

func (a *API) getJob(ctx context.Context, in *Item) (JobView, error) {
	j, err := a.findJob(ctx, *in)
	if err != nil {
		return JobView{}, err
	}
	status, err := a.Jobs.Status(ctx, j.ID)
	return viewJob(j, status), err
}

// newJob is a job with every default, which is not yet stored.
func (e *edit) newJob(zone string, datasetName optional[string]) (store.Job, error) {
	ds, err := lookupDataset(e.datasets, orDefaultDataset(datasetName.value))
	if err != nil {
		return store.Job{}, err
	}
	return store.Job{Dataset: ds.Name, Zone: zone, State: store.JobDisabled}, nil
}

// saveJob stores a job, which is at a place in the request. One with no id is created.
func (e *edit) saveJob(j store.Job, place string) (id int64, err error) {
	if j.ID == 0 {
		j.ID, err = e.CreateJob(j)
	} else {
		e.UpdateJob(j)
	}
	e.places[jobObject(j.ID)] = place
	return j.ID, err
}

// changeJob applies a body to the job that start gives.
func (a *API) changeJob(ctx context.Context, scope Scope, body *jobBody, start func(*edit) (store.Job, error)) (JobView, error) {
	saved := Item{Scope: scope}
	_, err := a.change(ctx, false, func(e *edit) error {
		j, err := start(e)
		if err != nil {
			return err
		}
		if name := body.Dataset.value; name != "" && dataset.Fold(name) != dataset.Fold(j.Dataset) {
			return errFixedDataset
		}
		if err := a.applyJobBody(ctx, body, &j); err != nil {
			return err
		}
		saved.ID, err = e.saveJob(j, "")
		return err
	})
	if err != nil {
		return JobView{}, err
	}
	return a.getJob(ctx, &saved)
}

func (a *API) createJob(ctx context.Context, in *struct {
	Scope
	Body jobBody
},
) (JobView, error) {
	return a.changeJob(ctx, in.Scope, &in.Body, func(e *edit) (store.Job, error) { return e.newJob(in.zone, in.Body.Dataset) })
}

func (a *API) updateJob(ctx context.Context, in *struct {
	Item
	Body jobBody
},
) (JobView, error) {
	return a.changeJob(ctx, in.Scope, &in.Body, func(e *edit) (store.Job, error) { return in.inScope(e.Job(in.ID)) })
}

func (a *API) deleteJob(ctx context.Context, in *Item) (deleted, error) {
	_, err := a.change(ctx, false, func(e *edit) error {
		j, err := in.inScope(e.Job(in.ID))
		if err != nil {
			return err
		}
		return e.DeleteJob(j)
	})
	return deleted{in.ID}, err
}
