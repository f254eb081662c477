package api

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/deliver-logs/deliver/internal/dataset"
	"github.com/deliver-logs/deliver/internal/destination"
	"github.com/deliver-logs/deliver/internal/destination/conf"
	"github.com/deliver-logs/deliver/internal/output"
	"github.com/deliver-logs/deliver/internal/store"
)

// An edit is one try at a change to datasets, transformers and jobs.
type edit struct {
	*store.Edit
	// datasets is for spelling names. The checks use the store's.
	datasets *dataset.Catalog
	// places has a JSON pointer into the request for each object that it describes.
	places map[string]string
}

// change is the one way in which calls alter datasets, transformers and jobs. Whatever the edit
// touches, directly or not, is checked as it would then be, and stored with its audit entries.
func (a *API) change(ctx context.Context, dryRun bool, alter func(*edit) error) (*store.Plan, error) {
	var last *edit
	var stored []store.Dataset
	c := currentCall(ctx)
	c.audited = true
	plan, err := a.Store.Change(ctx, store.Change{
		DryRun: dryRun,
		Edit: func(tx *store.Edit) (err error) {
			last = &edit{Edit: tx, datasets: a.Datasets, places: map[string]string{}}
			if err = alter(last); err == nil {
				stored, err = tx.Datasets()
			}
			return err
		},
		Approve: func(plan *store.Plan) error {
			datasets, err := store.Catalog(a.Datasets, stored)
			if err != nil {
				return err
			}
			c.notes = nil
			return a.check(ctx, proposal{plan, datasets, last.places})
		},
		Audit: func(plan *store.Plan) []store.AuditEntry { return mapSlice(effectsOf(plan), c.entry) },
	})
	if blocked, ok := errors.AsType[*store.JobError](err); ok {
		err = a.blameJob(ctx, last.places, blocked.Job, blocked.Err)
	}
	if err == nil && !dryRun {
		a.takeEffect(context.WithoutCancel(ctx), plan)
	}
	return plan, err
}

// takeEffect has the intake and the jobs take up a stored change before the reply, so that records
// pushed after the reply meet the new settings. The change stands even if that fails.
func (a *API) takeEffect(ctx context.Context, plan *store.Plan) {
	var err error
	if len(plan.Datasets) > 0 {
		err = a.LoadDatasets(ctx)
	}
	switch len(plan.Jobs) {
	case 0:
	case 1:
		err = errors.Join(err, a.Jobs.Refresh(ctx, subject(plan.Jobs[0]).ID))
	default:
		err = errors.Join(err, a.Jobs.Reload(ctx))
	}
	if err != nil {
		a.Logger.Warn("a change is stored, but not yet in force", "error", err)
	}
}

// A proposal is a change that is not yet made, and the datasets that there would be after it.
type proposal struct {
	*store.Plan
	datasets *dataset.Catalog
	places   map[string]string
}

func (a *API) check(ctx context.Context, p proposal) error {
	for _, t := range p.Transformers {
		if t.After == nil || t.Before != nil && t.Before.Newest.ID == t.After.Newest.ID {
			continue
		}
		sql, err := p.SQL(ctx, t.After.Newest.ID)
		if err != nil {
			return err
		}
		compiled, err := a.compileSQL(ctx, a.query(p.datasets, sql), "code")
		if err != nil {
			return within(p.places[transformerObject(t.After.ID)], err)
		}
		compiled.Close()
	}

	// Many jobs differ only in where they send, and one check does for them all.
	checked := map[string][]output.Problem{}
	for _, j := range p.Jobs {
		if j.After == nil || j.Before != nil && j.Before.Revision == j.After.Revision {
			continue
		}
		to := a.describeDestination(*j.After)
		likeness, err := likenessOf(*j.After, to)
		if err != nil {
			return err
		}
		notes, done := checked[likeness]
		if !done {
			if notes, err = a.checkJob(ctx, p, *j.After, to); err != nil {
				return a.blameJob(ctx, p.places, *j.After, err)
			}
			checked[likeness] = notes
		}
		for _, n := range notes {
			addNote(ctx, aboutJob(p.places, *j.After, "", noticeAt(n.Key, n.Message)))
		}
	}
	return nil
}

// checkJob judges a job as a change would leave it. Every change that can alter what a job sends comes here.
func (a *API) checkJob(ctx context.Context, p proposal, j store.Job, to destination.Info) (notes []output.Problem, err error) {
	var sql string
	if j.VersionID != 0 {
		if sql, err = p.SQL(ctx, j.VersionID); err != nil {
			return nil, err
		}
	}
	out, err := a.compileJob(ctx, j, a.query(p.datasets, sql), to)
	if err != nil {
		return nil, err
	}
	defer out.Close()
	return out.Notes, nil
}

// anyDestination takes every kind of output.
var anyDestination = destination.Info{Limits: destination.Limits{DefaultBytes: 1 << 30, MaxBytes: 1 << 30}}

// describeDestination is lenient, so that a stored destination that the server now refuses,
// as after a change of the file root, does not stand in the way of a fix to shared SQL.
func (a *API) describeDestination(j store.Job) destination.Info {
	to, err := conf.Parse(j.DestinationConf, a.Destinations)
	if err != nil {
		return anyDestination
	}
	return to.Info()
}

// likenessOf is equal for jobs that checkJob cannot tell apart.
func likenessOf(j store.Job, to destination.Info) (string, error) {
	j.Name, j.DestinationConf, to.Name, to.Identity = "", "", "", ""
	text, err := json.Marshal([]any{j.Dataset, j.VersionID, j.JobSettings, to})
	return string(text), err
}

// blameJob turns a job's fault into a reply that says which job, and where in the request it is.
func (a *API) blameJob(ctx context.Context, places map[string]string, j store.Job, err error) error {
	refusal := a.explain(ctx, currentCall(ctx).operation, err)
	if refusal.status >= http.StatusInternalServerError {
		return refusal
	}
	return newFailure(refusal.status, mapSlice(refusal.Errors, func(n notice) notice { return aboutJob(places, j, " would break", n) })...)
}

func aboutJob(places map[string]string, j store.Job, verdict string, n notice) notice {
	if place, described := places[jobObject(j.ID)]; described {
		return n.within(place)
	}
	label := jobObject(j.ID)
	if j.Name != "" {
		label += fmt.Sprintf(" (%s)", j.Name)
	}
	return notice{Code: n.Code, Message: label + verdict + ": " + n.Message}
}

// subject is the thing after a change or, if it was deleted, before.
func subject[T any](c store.Changed[T]) *T { return cmp.Or(c.After, c.Before) }

// find returns the first item that matches, or nil.
func find[T any](items []T, matches func(T) bool) *T {
	if i := slices.IndexFunc(items, matches); i >= 0 {
		return &items[i]
	}
	return nil
}
