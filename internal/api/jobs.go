package api

import (
	"context"
	"net/url"
	"slices"
	"time"

	"github.com/deliver-logs/deliver/internal/dataset"
	"github.com/deliver-logs/deliver/internal/destination"
	"github.com/deliver-logs/deliver/internal/store"
)

const defaultDataset = "http_requests"

func (a *API) jobRoutes() {
	const all, one = " /logpush/jobs", " /logpush/jobs/{id}"
	inBothScopes(a, route{"list-jobs", "GET" + all, store.RoleRead, "List jobs"}, a.listJobs)
	inBothScopes(a, route{"create-job", "POST" + all, store.RoleAdmin, "Create a job"}, a.createJob)
	inBothScopes(a, route{"get-job", "GET" + one, store.RoleRead, "Get a job"}, a.getJob)
	inBothScopes(a, route{"update-job", "PUT" + one, store.RoleAdmin, "Change a job"}, a.updateJob)
	inBothScopes(a, route{"delete-job", "DELETE" + one, store.RoleAdmin, "Delete a job"}, a.deleteJob)
}

// jobView is a job in a reply. Each of its keys must also be in jobBody.
type jobView struct {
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
	OutputOptions            *outputOptionsView `json:"output_options"`
	MaxUploadBytes           int64              `json:"max_upload_bytes"`
	MaxUploadRecords         int64              `json:"max_upload_records"`
	MaxUploadIntervalSeconds int64              `json:"max_upload_interval_seconds"`
	OnRecordError            string             `json:"on_record_error"`
	MaxBacklog               int64              `json:"max_backlog"`
	LastComplete             *time.Time         `json:"last_complete"`
	LastError                *time.Time         `json:"last_error"`
	ErrorMessage             *string            `json:"error_message"`
}

type outputOptionsView struct {
	FieldNames      []string `json:"field_names,omitempty"`
	TimestampFormat string   `json:"timestamp_format,omitempty"`
}

func viewJob(j store.Job, status store.Status) jobView {
	view := jobView{
		ID: j.ID, Name: orNull(j.Name), Dataset: j.Dataset, Zone: orNull(j.Zone),
		Enabled: j.State == store.JobEnabled, State: j.State,
		DestinationConf: destination.Mask(j.DestinationConf),
		TransformerID:   orNull(j.TransformerID),
		OutputOptions:   (*outputOptionsView)(j.OutputOptions),
		MaxUploadBytes:  j.MaxUploadBytes, MaxUploadRecords: j.MaxUploadRecords, MaxUploadIntervalSeconds: j.MaxUploadIntervalSeconds,
		OnRecordError: j.OnRecordError, MaxBacklog: int64(j.MaxBacklog / time.Second),
		LastComplete: timeOrNull(status.LastComplete), LastError: timeOrNull(status.LastError), ErrorMessage: orNull(status.ErrorMessage),
	}
	if address, err := url.Parse(j.DestinationConf); err == nil {
		view.DestinationName = destination.Name(address)
	}
	return view
}

func (a *API) viewWithStatus(ctx context.Context, j store.Job) (jobView, error) {
	status, err := a.Jobs.Status(ctx, j.ID)
	return viewJob(j, status), err
}

// findJob returns the job in a path. A job is found only in the scope where it was created.
func (a *API) findJob(ctx context.Context, in Item) (store.Job, error) {
	j, err := a.Store.Job(ctx, in.ID)
	if err == nil && j.Zone != in.zone {
		return store.Job{}, store.ErrNotFound
	}
	return j, err
}

func (a *API) listJobs(ctx context.Context, in *struct {
	Scope
	IncludeZones bool `query:"include_zones" doc:"At account scope, list every zone's jobs too"`
},
) ([]jobView, error) {
	jobs, err := a.Store.Jobs(ctx)
	if err != nil {
		return nil, err
	}
	if everything := in.IncludeZones && in.zone == ""; !everything {
		jobs = slices.DeleteFunc(jobs, func(j store.Job) bool { return j.Zone != in.zone })
	}
	statuses, err := a.Jobs.Statuses(ctx)
	return mapSlice(jobs, func(j store.Job) jobView { return viewJob(j, statuses[j.ID]) }), err
}

func (a *API) getJob(ctx context.Context, in *Item) (jobView, error) {
	j, err := a.findJob(ctx, *in)
	if err != nil {
		return jobView{}, err
	}
	return a.viewWithStatus(ctx, j)
}

func (a *API) createJob(ctx context.Context, in *struct {
	Scope
	Body jobBody
},
) (jobView, error) {
	name := defaultDataset
	if in.Body.Dataset != nil {
		name = *in.Body.Dataset
	}
	ds, err := a.lookupDataset(name)
	if err != nil {
		return jobView{}, err
	}
	j := store.Job{Dataset: ds.Name, Zone: in.zone, State: store.JobDisabled}
	if err := a.applyJobBody(&in.Body, &j); err != nil {
		return jobView{}, err
	}
	if j, err = a.Store.CreateJob(ctx, j); err != nil {
		return jobView{}, err
	}
	a.refresh(ctx, j.ID)
	return viewJob(j, store.Status{}), nil
}

func (a *API) updateJob(ctx context.Context, in *struct {
	Item
	Body jobBody
},
) (jobView, error) {
	j, err := a.Store.UpdateJob(ctx, in.ID, func(j *store.Job) error {
		if j.Zone != in.zone {
			return store.ErrNotFound
		}
		if name := in.Body.Dataset; name != nil && dataset.Fold(*name) != dataset.Fold(j.Dataset) {
			return invalidf("dataset", "a job's dataset cannot change: create another job")
		}
		return a.applyJobBody(&in.Body, j)
	})
	if err != nil {
		return jobView{}, err
	}
	a.refresh(ctx, j.ID)
	return a.viewWithStatus(ctx, j)
}

func (a *API) deleteJob(ctx context.Context, in *Item) (deleted, error) {
	if _, err := a.findJob(ctx, *in); err != nil {
		return deleted{}, err
	}
	if err := a.Store.DeleteJob(ctx, in.ID); err != nil {
		return deleted{}, err
	}
	a.refresh(ctx, in.ID)
	return deleted{in.ID}, nil
}

func (a *API) refresh(ctx context.Context, jobID int64) {
	a.applyNow(ctx, func(ctx context.Context) error { return a.Jobs.Refresh(ctx, jobID) })
}
