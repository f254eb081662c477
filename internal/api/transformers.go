package api

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/deliver-logs/deliver/internal/engine"
	"github.com/deliver-logs/deliver/internal/store"
	"github.com/deliver-logs/deliver/internal/transform"
)

func (a *API) transformerRoutes() {
	const all, one = " /logpush/transformers", " /logpush/transformers/{id}"
	inAccount(a, route{"list-transformers", "GET" + all, store.RoleRead, "List transformers"}, a.listTransformers)
	inAccount(a, route{"create-transformer", "POST" + all, store.RoleAdmin, "Create a transformer"}, a.createTransformer)
	inAccount(a, route{"get-transformer", "GET" + one, store.RoleRead, "Get a transformer"}, a.getTransformer)
	inAccount(a, route{"update-transformer", "PUT" + one, store.RoleAdmin, "Change a transformer"}, a.updateTransformer)
	inAccount(a, route{"delete-transformer", "DELETE" + one, store.RoleAdmin, "Delete a transformer"}, a.deleteTransformer)
	inAccount(a, route{"get-transformer-content", "GET" + one + "/content", store.RoleRead, "Get a transformer's SQL"}, a.getContent)
	inAccount(a, route{"list-transformer-versions", "GET" + one + "/versions", store.RoleRead, "List a transformer's versions"}, a.listVersions)
}

type transformerView struct {
	ID             int64           `json:"id"`
	Name           string          `json:"name"`
	Description    string          `json:"description"`
	Dataset        string          `json:"dataset"`
	CreatedAt      time.Time       `json:"created_at"`
	UpdatedAt      time.Time       `json:"updated_at"`
	AssociatedJobs []associatedJob `json:"associated_jobs"`
}

type associatedJob struct {
	ID         int64  `json:"id"`
	Name       string `json:"name"`
	ObjectTag  string `json:"object_tag"`
	ObjectType string `json:"object_type" enum:"account,zone"`
}

type transformerBody struct {
	Name        string  `json:"name" minLength:"1" maxLength:"255"`
	Description string  `json:"description,omitempty" maxLength:"4096"`
	Code        *string `json:"code,omitempty" minLength:"1" doc:"SQL. Required at creation; later it adds a version"`

	// Read-only keys, taken so that a transformer can be written back as it was read.
	ID             any `json:"id,omitempty" readOnly:"true"`
	Dataset        any `json:"dataset,omitempty" readOnly:"true"`
	CreatedAt      any `json:"created_at,omitempty" readOnly:"true"`
	UpdatedAt      any `json:"updated_at,omitempty" readOnly:"true"`
	AssociatedJobs any `json:"associated_jobs,omitempty" readOnly:"true"`
}

func (a *API) viewTransformer(ctx context.Context, account Scope, t store.Transformer) (transformerView, error) {
	jobs, err := a.Store.AttachedJobs(ctx, t.ID)
	return transformerView{
		ID: t.ID, Name: t.Name, Description: t.Description, Dataset: t.Newest.Dataset,
		CreatedAt: wholeSeconds(t.CreatedAt), UpdatedAt: wholeSeconds(t.UpdatedAt),
		AssociatedJobs: mapSlice(jobs, func(j store.Job) associatedJob {
			if j.Zone != "" {
				return associatedJob{ID: j.ID, Name: j.Name, ObjectTag: j.Zone, ObjectType: "zone"}
			}
			return associatedJob{ID: j.ID, Name: j.Name, ObjectTag: account.ScopeID, ObjectType: "account"}
		}),
	}, err
}

func (a *API) listTransformers(ctx context.Context, in *struct{ Scope }) ([]transformerView, error) {
	transformers, err := a.Store.Transformers(ctx)
	if err != nil {
		return nil, err
	}
	return tryMapSlice(transformers, func(t store.Transformer) (transformerView, error) {
		return a.viewTransformer(ctx, in.Scope, t)
	})
}

func (a *API) getTransformer(ctx context.Context, in *Item) (transformerView, error) {
	t, err := a.Store.Transformer(ctx, in.ID)
	if err != nil {
		return transformerView{}, err
	}
	return a.viewTransformer(ctx, in.Scope, t)
}

func (a *API) createTransformer(ctx context.Context, in *struct {
	Scope
	Body transformerBody
},
) (transformerView, error) {
	if in.Body.Code == nil {
		return transformerView{}, invalidf("code", "a transformer needs SQL")
	}
	draft, err := a.draftTransformer(ctx, in.Body)
	if err != nil {
		return transformerView{}, err
	}
	t, err := a.Store.CreateTransformer(ctx, draft)
	if err != nil {
		return transformerView{}, err
	}
	return a.viewTransformer(ctx, in.Scope, t)
}

func (a *API) updateTransformer(ctx context.Context, in *struct {
	Item
	Body transformerBody
},
) (transformerView, error) {
	if _, err := a.Store.Transformer(ctx, in.ID); err != nil {
		return transformerView{}, err
	}
	draft, err := a.draftTransformer(ctx, in.Body)
	if err != nil {
		return transformerView{}, err
	}
	t, err := a.Store.UpdateTransformer(ctx, in.ID, draft)
	if err != nil {
		return transformerView{}, err
	}
	a.applyNow(ctx, a.Jobs.Reload)
	return a.viewTransformer(ctx, in.Scope, t)
}

func (a *API) deleteTransformer(ctx context.Context, in *Item) (deleted, error) {
	return deleted{in.ID}, a.Store.DeleteTransformer(ctx, in.ID)
}

// draftTransformer checks the body's SQL, if it has any, by compiling it as a job would.
func (a *API) draftTransformer(ctx context.Context, body transformerBody) (store.TransformerDraft, error) {
	draft := store.TransformerDraft{Name: body.Name, Description: body.Description}
	if body.Code == nil {
		return draft, nil
	}
	if len(*body.Code) > engine.MaxSQLSize {
		return draft, failf(http.StatusRequestEntityTooLarge, "code: the SQL is over %d bytes", engine.MaxSQLSize)
	}
	compiled, err := transform.Compile(ctx, transform.Config{Engine: a.Validator, Datasets: a.Datasets, SQL: *body.Code})
	if bad, ok := errors.AsType[*engine.SQLError](err); ok {
		return draft, newFailure(http.StatusBadRequest, mapSlice(bad.Diagnostics, sqlNotice)...)
	}
	if err != nil {
		a.Logger.Error("cannot check SQL", "error", err)
		return draft, failf(http.StatusServiceUnavailable, "the SQL could not be checked, because the engine is unavailable: try again")
	}
	defer compiled.Close()
	draft.SQL, draft.Dataset = *body.Code, compiled.Dataset().Name
	return draft, nil
}

func sqlNotice(d engine.Diagnostic) notice {
	message := d.Message
	if d.Line > 0 {
		message = fmt.Sprintf("line %d, column %d: %s", d.Line, d.Column, message)
	}
	if d.Hint != "" {
		message += "; " + d.Hint
	}
	return notice{Code: codeSQL, Message: message, Source: &source{Pointer: "/code", Line: d.Line, Column: d.Column}}
}

type contentView struct {
	Content string `json:"content"`
}

func (a *API) getContent(ctx context.Context, in *struct {
	Item
	VersionID int64 `query:"version_id" minimum:"1" doc:"The default is the newest"`
},
) (contentView, error) {
	t, err := a.Store.Transformer(ctx, in.ID)
	if err != nil {
		return contentView{}, err
	}
	version := t.Newest
	if in.VersionID != 0 {
		if version, err = a.Store.Version(ctx, in.VersionID); err != nil {
			return contentView{}, err
		}
	}
	if version.TransformerID != t.ID {
		return contentView{}, store.ErrNotFound
	}
	text, err := a.Store.SQL(ctx, version.ID)
	return contentView{text}, err
}

type versionView struct {
	ID        int64     `json:"id"`
	Version   int64     `json:"version"`
	CreatedAt time.Time `json:"created_at"`
}

func (a *API) listVersions(ctx context.Context, in *struct {
	Item
	Limit int `query:"limit" minimum:"1" maximum:"1000" default:"10"`
},
) ([]versionView, error) {
	if _, err := a.Store.Transformer(ctx, in.ID); err != nil {
		return nil, err
	}
	versions, err := a.Store.Versions(ctx, in.ID, in.Limit)
	return mapSlice(versions, func(v store.Version) versionView {
		return versionView{ID: v.ID, Version: v.Number, CreatedAt: wholeSeconds(v.CreatedAt)}
	}), err
}
