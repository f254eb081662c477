package api

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/deliver-logs/deliver/internal/dataset"
	"github.com/deliver-logs/deliver/internal/store"
)

const datasetHint = "to add one, draft it with `deliver infer` and store it with `deliver apply`"

func (a *API) datasetRoutes() {
	const all, one = " /logpush/datasets", " /logpush/datasets/{name}"
	inAccount(a, route{"list-datasets", "GET" + all, store.RoleRead, "List datasets"}, a.listDatasets)
	inAccount(a, route{"get-dataset", "GET" + one, store.RoleRead, "Get a dataset"}, a.getDataset)
	inAccount(a, route{"put-dataset", "PUT" + one, store.RoleAdmin, "Store a dataset"}, a.putDataset)
	inAccount(a, route{"delete-dataset", "DELETE" + one, store.RoleAdmin, "Delete a stored dataset"}, a.deleteDataset)
	inBothScopes(a, route{"list-dataset-fields", "GET" + one + "/fields", store.RoleRead, "List a dataset's fields"}, a.listFields)
	inBothScopes(a, route{"list-default-fields", "GET" + one + "/fields/default", store.RoleRead, "List the fields that a job sends by default: all"}, a.listFields)
	inBothScopes(a, route{"list-dataset-jobs", "GET" + one + "/jobs", store.RoleRead, "List a dataset's jobs"}, a.listDatasetJobs)
}

// LoadDatasets puts the stored datasets into the catalog that the intake and the API share.
func (a *API) LoadDatasets(ctx context.Context) error {
	// Taking turns keeps an older reading from replacing a newer one.
	a.loadingDatasets.Lock()
	defer a.loadingDatasets.Unlock()
	stored, err := a.Store.Datasets(ctx)
	if err != nil {
		return err
	}
	catalog, err := store.Catalog(a.Datasets, stored)
	if err == nil {
		a.Datasets.Adopt(catalog)
	}
	return err
}

// lookupDataset finds the dataset that a body's "dataset" key names.
func lookupDataset(datasets *dataset.Catalog, name string) (*dataset.Dataset, error) {
	ds, err := datasets.Lookup(name)
	if unknown, ok := errors.AsType[*dataset.UnknownError](err); ok {
		return nil, invalidf("dataset", "%s; %s", unknown.Message(), datasetHint)
	}
	return ds, err
}

// NamedDataset is a dataset in a path.
type NamedDataset struct {
	Scope
	Name string `path:"name" maxLength:"64"`
}

func (a *API) findDataset(in *NamedDataset) (*dataset.Dataset, error) {
	ds, err := a.Datasets.Lookup(in.Name)
	if unknown, ok := errors.AsType[*dataset.UnknownError](err); ok {
		return nil, failf(http.StatusNotFound, "%s", unknown.Message())
	}
	return ds, err
}

// DatasetSummary is a dataset in a list.
type DatasetSummary struct {
	Name       string  `json:"name"`
	Stored     bool    `json:"stored" doc:"False if it is built in, or from a file of the server"`
	TimeField  *string `json:"time_field"`
	FieldCount int     `json:"field_count"`
}

type datasetView struct {
	DatasetSummary
	Fields []fieldView              `json:"fields"`
	Tags   map[dataset.Tag][]string `json:"tags" doc:"For each tag, its fields and paths"`
	Spec   string                   `json:"spec" doc:"YAML"`
}

type fieldView struct {
	Name string `json:"name"`
	Type string `json:"type"`
}

func storedAs(stored []store.Dataset, name string) *store.Dataset {
	return find(stored, func(d store.Dataset) bool { return dataset.Fold(d.Name) == dataset.Fold(name) })
}

func summarize(ds *dataset.Dataset, stored []store.Dataset) DatasetSummary {
	return DatasetSummary{Name: ds.Name, Stored: storedAs(stored, ds.Name) != nil, TimeField: orNull(ds.TimeField), FieldCount: len(ds.Fields)}
}

func (a *API) listDatasets(ctx context.Context, _ *struct{ Scope }) ([]DatasetSummary, error) {
	stored, err := a.Store.Datasets(ctx)
	if err != nil {
		return nil, err
	}
	catalog, err := store.Catalog(a.Datasets, stored)
	if err != nil {
		return nil, err
	}
	return tryMapSlice(catalog.Names(), func(name string) (DatasetSummary, error) {
		ds, err := catalog.Lookup(name)
		if err != nil {
			return DatasetSummary{}, err
		}
		return summarize(ds, stored), nil
	})
}

func (a *API) getDataset(ctx context.Context, in *NamedDataset) (datasetView, error) {
	ds, err := a.findDataset(in)
	if err != nil {
		return datasetView{}, err
	}
	stored, err := a.Store.Datasets(ctx)
	if err != nil {
		return datasetView{}, err
	}
	view := datasetView{DatasetSummary: summarize(ds, stored), Fields: mapSlice(ds.Fields, func(f dataset.Field) fieldView {
		return fieldView{Name: f.Name, Type: f.Type.String()}
	})}
	view.Tags = map[dataset.Tag][]string{}
	for _, t := range ds.Tags {
		view.Tags[t.Tag] = append(view.Tags[t.Tag], t.Name())
	}
	if own := storedAs(stored, ds.Name); own != nil {
		view.Spec = own.Spec
		return view, nil
	}
	text, err := ds.YAML()
	view.Spec = string(text)
	return view, err
}

func (a *API) listFields(_ context.Context, in *NamedDataset) (map[string]string, error) {
	ds, err := a.findDataset(in)
	if err != nil {
		return nil, err
	}
	descriptions := make(map[string]string, len(ds.Fields))
	for _, f := range ds.Fields {
		descriptions[f.Name] = f.Type.String()
	}
	return descriptions, nil
}

func (a *API) listDatasetJobs(ctx context.Context, in *NamedDataset) ([]JobView, error) {
	ds, err := a.findDataset(in)
	if err != nil {
		return nil, err
	}
	return a.viewJobs(ctx, func(j store.Job) bool { return j.Zone == in.zone && j.Dataset == ds.Name })
}

type datasetBody struct {
	Spec string `json:"spec" minLength:"1" maxLength:"262144" doc:"A specification: YAML, or JSON"`
}

func (a *API) putDataset(ctx context.Context, in *struct {
	NamedDataset
	Body datasetBody
},
) (datasetView, error) {
	spec := dataset.Text{Source: "/spec", YAML: in.Body.Spec}
	if name, err := spec.Name(); err == nil && name != in.Name {
		return datasetView{}, invalidf("spec", "its name is %s, but the path has %s", name, in.Name)
	}
	_, err := a.change(ctx, false, func(e *edit) error {
		return e.setDatasets([]dataset.Text{spec}, func(store.Dataset) bool { return true })
	})
	if err != nil {
		return datasetView{}, err
	}
	return a.getDataset(ctx, &in.NamedDataset)
}

type deletedDataset struct {
	Name string `json:"name"`
}

func (a *API) deleteDataset(ctx context.Context, in *NamedDataset) (deletedDataset, error) {
	ds, err := a.findDataset(in)
	if err != nil {
		return deletedDataset{}, err
	}
	_, err = a.change(ctx, false, func(e *edit) error {
		if stored, err := e.Datasets(); err != nil {
			return err
		} else if storedAs(stored, ds.Name) == nil {
			return failf(http.StatusConflict, "%s is built in, or from a file of the server: it cannot be deleted", ds.Name)
		}
		return e.setDatasets(nil, func(d store.Dataset) bool { return d.Name != ds.Name })
	})
	return deletedDataset{ds.Name}, err
}

// setDatasets stores specifications, whose Source is their place in the request, beside those
// stored ones that are to be kept. All are resolved anew, since one may extend another.
func (e *edit) setDatasets(specs []dataset.Text, keep func(store.Dataset) bool) error {
	stored, err := e.Datasets()
	if err != nil {
		return err
	}
	var wanted []store.Dataset
	for _, spec := range specs {
		name, err := spec.Name()
		if err != nil {
			return specFailure(err)
		}
		// The log's folder, jobs and tokens have the old spelling.
		if old := storedAs(stored, name); old != nil && old.Name != name {
			return specFailure(&dataset.SpecError{File: spec.Source, Message: "spell its name " + old.Name + ", as it is stored"})
		}
		wanted = append(wanted, store.Dataset{Name: name, Spec: spec.YAML})
	}
	specs = slices.Clone(specs)
	for _, d := range stored {
		if keep(d) && storedAs(wanted, d.Name) == nil {
			specs, wanted = append(specs, dataset.Text{Source: d.Name, YAML: d.Spec}), append(wanted, d)
		}
	}
	if e.datasets, err = e.datasets.With(specs...); err != nil {
		return specFailure(err)
	}
	for i := range wanted {
		ds, err := e.datasets.Lookup(wanted[i].Name)
		if err != nil {
			return err
		}
		resolved, err := ds.YAML()
		if err != nil {
			return err
		}
		wanted[i].Resolved = string(resolved)
	}
	return e.SetDatasets(wanted)
}

func specFailure(err error) error {
	fault, ok := errors.AsType[*dataset.SpecError](err)
	if !ok {
		return err
	}
	if !strings.HasPrefix(fault.File, "/") {
		return failf(http.StatusBadRequest, "%s would break: %s", datasetObject(fault.File), fault.Message)
	}
	message := fault.Message
	if fault.Line > 0 {
		message = "line " + strconv.Itoa(fault.Line) + ": " + message
	}
	return newFailure(http.StatusBadRequest, notice{Code: codeInvalid, Message: message, Source: &source{Pointer: fault.File, Line: fault.Line}})
}
