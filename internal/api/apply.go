package api

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/deliver-logs/deliver/internal/backtest"
	"github.com/deliver-logs/deliver/internal/dataset"
	"github.com/deliver-logs/deliver/internal/store"
)

var applyRoute = route{"apply", "POST /apply", store.RoleAdmin, "Make datasets, transformers and jobs as declared"}

// applyBody declares how things should be. Transformers are known by name, and jobs by zone and name.
type applyBody struct {
	Datasets     []datasetBody         `json:"datasets,omitempty"`
	Transformers []declaredTransformer `json:"transformers,omitempty"`
	Jobs         []declaredJob         `json:"jobs,omitempty"`
	Prune        bool                  `json:"prune,omitempty" doc:"Delete every job, transformer and stored dataset that is not declared"`
	DryRun       bool                  `json:"dry_run,omitempty"`
}

type declaredTransformer struct {
	Name        string `json:"name" minLength:"1" maxLength:"255"`
	Description string `json:"description,omitempty" maxLength:"4096"`
	Code        string `json:"code" minLength:"1"`
}

// declaredJob is a whole job: a key that is left out takes its default.
type declaredJob struct {
	JobKeys
	Zone        optional[string] `json:"zone,omitempty" minLength:"1" maxLength:"32"`
	Transformer optional[string] `json:"transformer,omitempty" minLength:"1" doc:"A transformer's name"`
}

type appliedView struct {
	Changes []appliedChange `json:"changes"`
}

type appliedChange struct {
	store.Effect
	// SQL is apart from the differences, which also go in the audit trail.
	SQL      *sqlChange       `json:"sql,omitempty"`
	Backtest *backtest.Report `json:"backtest,omitempty" doc:"In a dry run, of new or changed SQL whose dataset has retained records"`
}

type sqlChange struct {
	Before string `json:"before"`
	After  string `json:"after"`
}

func placeOf(list string, index int) string { return fmt.Sprintf("/%s/%d", list, index) }

func (a *API) apply(ctx context.Context, in *struct {
	Scope
	Body applyBody
},
) (appliedView, error) {
	body := in.Body
	drafts := make([]draft, len(body.Transformers))
	for i, t := range body.Transformers {
		var err error
		if drafts[i], err = a.newDraft(ctx, t.Name, t.Description, t.Code); err != nil {
			return appliedView{}, within(placeOf("transformers", i), err)
		}
	}
	specs := make([]dataset.Text, len(body.Datasets))
	for i, d := range body.Datasets {
		specs[i] = dataset.Text{Source: placeOf("datasets", i) + "/spec", YAML: d.Spec}
	}
	var stored []store.Dataset
	plan, err := a.change(ctx, body.DryRun, func(e *edit) error {
		if err := e.setDatasets(specs, func(store.Dataset) bool { return !body.Prune }); err != nil {
			return err
		}
		transformers, err := e.applyTransformers(drafts, body.Prune)
		if err == nil {
			stored, err = e.Datasets()
		}
		if err != nil {
			return err
		}
		return a.applyJobs(ctx, e, body.Jobs, transformers, body.Prune)
	})
	if err != nil {
		return appliedView{}, err
	}
	view, err := viewApplied(ctx, plan)
	if err == nil && body.DryRun {
		err = a.addBacktests(ctx, view, plan, stored)
	}
	return view, err
}

// addBacktests tries a dry run's SQL, against the datasets that would then be stored.
func (a *API) addBacktests(ctx context.Context, view appliedView, plan *store.Plan, stored []store.Dataset) error {
	datasets, err := store.Catalog(a.Datasets, stored)
	if err != nil {
		return err
	}
	deadline := time.Now().Add(backtestTime)
	for _, t := range plan.Transformers {
		if t.After != nil {
			change := view.changeOf(*t.After)
			change.Backtest = a.backtestChange(ctx, t, *change.SQL, datasets, deadline)
		}
	}
	return nil
}

func (v appliedView) changeOf(t store.Transformer) *appliedChange {
	return find(v.Changes, func(c appliedChange) bool { return c.Object == transformerObject(t.ID) })
}

func viewApplied(ctx context.Context, plan *store.Plan) (appliedView, error) {
	view := appliedView{mapSlice(effectsOf(plan), func(effect store.Effect) appliedChange { return appliedChange{Effect: effect} })}
	for _, t := range plan.Transformers {
		if t.After == nil {
			continue
		}
		var sql sqlChange
		var err error
		if sql.After, err = plan.SQL(ctx, t.After.Newest.ID); err != nil {
			return appliedView{}, err
		}
		if t.Before != nil {
			// The change is made by now, and may be the very repair of a text that was lost.
			sql.Before, _ = plan.SQL(ctx, t.Before.Newest.ID)
		}
		view.changeOf(*t.After).SQL = &sql
	}
	return view, nil
}

// byName has things by a name that should be theirs alone.
type byName[Name comparable, T any] map[Name][]T

// one returns what has the name, or nil. The key is that of the name in the request.
func (b byName[Name, T]) one(name Name, key string) (*T, error) {
	switch found := b[name]; len(found) {
	case 0:
		return nil, nil
	case 1:
		return &found[0], nil
	default:
		return nil, invalidf(key, "the server has %d of this name: rename or delete all but one", len(found))
	}
}

// applyTransformers returns the transformers that there are afterwards.
func (e *edit) applyTransformers(drafts []draft, prune bool) (byName[string, store.Transformer], error) {
	all, err := e.Transformers()
	if err != nil {
		return nil, err
	}
	known, declared := byName[string, store.Transformer]{}, map[string]bool{}
	for _, t := range all {
		known[t.Name] = append(known[t.Name], t)
	}
	for i, d := range drafts {
		place := placeOf("transformers", i)
		old, err := known.one(d.Name, "name")
		if declared[d.Name] {
			err = invalidf("name", "%q is declared twice", d.Name)
		}
		if err != nil {
			return nil, within(place, err)
		}
		if old != nil && old.Newest.Is(d.SQL) {
			d.SQL = ""
		}
		saved, err := e.saveTransformer(old, d, place)
		if err != nil {
			return nil, err
		}
		known[d.Name], declared[d.Name] = []store.Transformer{saved}, true
	}
	for _, t := range all {
		if prune && !declared[t.Name] {
			e.DeleteTransformer(t)
			delete(known, t.Name)
		}
	}
	return known, nil
}

type jobName struct{ zone, name string }

func (a *API) applyJobs(ctx context.Context, e *edit, jobs []declaredJob, transformers byName[string, store.Transformer], prune bool) error {
	all, err := e.Jobs()
	if err != nil {
		return err
	}
	known, declared := byName[jobName, store.Job]{}, map[jobName]bool{}
	for _, j := range all {
		name := jobName{j.Zone, j.Name}
		known[name] = append(known[name], j)
	}
	for i, d := range jobs {
		name, place := jobName{d.Zone.value, d.Name.value}, placeOf("jobs", i)
		old, err := known.one(name, "name")
		switch {
		case name.name == "":
			err = invalidf("name", "a declared job needs a name")
		case declared[name]:
			err = invalidf("name", "%q is declared twice", name.name)
		case err == nil:
			err = a.applyJob(ctx, e, old, d, transformers, place)
		}
		if err != nil {
			return within(place, err)
		}
		declared[name] = true
	}
	for _, j := range slices.DeleteFunc(all, func(j store.Job) bool { return !prune || declared[jobName{j.Zone, j.Name}] }) {
		if err := e.DeleteJob(j); err != nil {
			return err
		}
	}
	return nil
}

func (a *API) applyJob(ctx context.Context, e *edit, old *store.Job, d declaredJob, transformers byName[string, store.Transformer], place string) error {
	j, err := e.newJob(d.Zone.value, d.Dataset)
	if err != nil {
		return err
	}
	if old != nil {
		if old.Dataset != j.Dataset {
			return errFixedDataset
		}
		j.ID, j.DestinationConf = old.ID, old.DestinationConf
	}
	// A key left blank by mistake must not widen what the job sends.
	switch {
	case d.Zone.null:
		return invalidf("zone", "give a zone's id, or leave the key out")
	case d.Transformer.null:
		return invalidf("transformer", "give a transformer's name, or leave the key out")
	case !d.DestinationConf.sent:
		return errNoDestination
	case d.Transformer.sent:
		t, err := transformers.one(d.Transformer.value, "transformer")
		if err != nil {
			return err
		} else if t == nil {
			return invalidf("transformer", "no transformer is named %q", d.Transformer.value)
		}
		j.TransformerID = t.ID
	}
	if err := a.applyJobKeys(ctx, &d.JobKeys, &j); err != nil {
		return err
	}
	if old != nil && old.State == store.JobAutoDisabled && j.State == store.JobEnabled && old.Equal(j.JobSettings) {
		j.State = old.State // it is still meant to run, and its probes will enable it
	}
	_, err = e.saveJob(j, place)
	return err
}
