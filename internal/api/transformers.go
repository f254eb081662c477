package api

import (
	"cmp"
	"context"
	"math"
	"net/http"
	"time"

	"github.com/deliver-logs/deliver/internal/store"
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
	inAccount(a, route{"roll-back-transformer", "POST" + one + "/rollback", store.RoleAdmin, "Make an older version's SQL the newest"}, a.rollBack)
}

type transformerView struct {
	ID             int64           `json:"id"`
	Name           string          `json:"name"`
	Description    string          `json:"description"`
	Dataset        string          `json:"dataset"`
	Version        int64           `json:"version" doc:"The number of the newest version"`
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
	Name        string `json:"name" minLength:"1" maxLength:"255"`
	Description string `json:"description,omitempty" maxLength:"4096"`
	Code        string `json:"code,omitempty" minLength:"1" doc:"SQL. Required at creation; later it adds a version"`

	// Read-only keys, taken so that a transformer can be written back as it was read.
	ID             any `json:"id,omitempty" readOnly:"true"`
	Dataset        any `json:"dataset,omitempty" readOnly:"true"`
	Version        any `json:"version,omitempty" readOnly:"true"`
	CreatedAt      any `json:"created_at,omitempty" readOnly:"true"`
	UpdatedAt      any `json:"updated_at,omitempty" readOnly:"true"`
	AssociatedJobs any `json:"associated_jobs,omitempty" readOnly:"true"`
}

func (a *API) viewTransformer(ctx context.Context, account Scope, t store.Transformer) (transformerView, error) {
	jobs, err := a.Store.AttachedJobs(ctx, t.ID)
	return transformerView{
		ID: t.ID, Name: t.Name, Description: t.Description, Dataset: t.Newest.Dataset, Version: t.Newest.Number,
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

// changeTransformer stores a draft, as a change to what start gives. Start may adjust the draft.
func (a *API) changeTransformer(ctx context.Context, account Scope, d *draft, start func(*edit) (*store.Transformer, error)) (transformerView, error) {
	var saved store.Transformer
	_, err := a.change(ctx, false, func(e *edit) error {
		old, err := start(e)
		if err == nil {
			saved, err = e.saveTransformer(old, *d, "")
		}
		return err
	})
	if err != nil {
		return transformerView{}, err
	}
	if d.SQL != "" {
		// A fix to a redaction must not seem to have reached a job that it has not.
		jobs, _ := a.Store.AttachedJobs(ctx, saved.ID) // the view meets the same error
		for _, j := range jobs {
			if j.PinnedVersionID != 0 {
				addNote(ctx, notice{Message: jobObject(j.ID) + " is pinned to an older version, and does not run this SQL"})
			}
		}
	}
	return a.viewTransformer(ctx, account, saved)
}

func (a *API) createTransformer(ctx context.Context, in *struct {
	Scope
	Body transformerBody
},
) (transformerView, error) {
	if in.Body.Code == "" {
		return transformerView{}, invalidf("code", "a transformer needs SQL")
	}
	d, err := a.newDraft(ctx, in.Body.Name, in.Body.Description, in.Body.Code)
	if err != nil {
		return transformerView{}, err
	}
	return a.changeTransformer(ctx, in.Scope, &d, func(*edit) (*store.Transformer, error) { return nil, nil })
}

func (a *API) updateTransformer(ctx context.Context, in *struct {
	Item
	Body transformerBody
},
) (transformerView, error) {
	if _, err := a.Store.Transformer(ctx, in.ID); err != nil {
		return transformerView{}, err
	}
	d, err := a.newDraft(ctx, in.Body.Name, in.Body.Description, in.Body.Code)
	if err != nil {
		return transformerView{}, err
	}
	return a.changeTransformer(ctx, in.Scope, &d, func(e *edit) (*store.Transformer, error) {
		old, err := e.Transformer(in.ID)
		return &old, err
	})
}

type rollbackBody struct {
	VersionID int64 `json:"version_id" minimum:"1"`
}

// rollBack adds a version, so that the history stays a record of what ran when.
func (a *API) rollBack(ctx context.Context, in *struct {
	Item
	Body rollbackBody
},
) (transformerView, error) {
	version, err := a.Store.VersionOf(ctx, in.ID, in.Body.VersionID)
	if err != nil {
		return transformerView{}, err
	}
	d := draft{TransformerDraft: store.TransformerDraft{Dataset: version.Dataset}}
	if d.SQL, err = a.Store.SQL(ctx, version.ID); err != nil {
		return transformerView{}, err
	}
	return a.changeTransformer(ctx, in.Scope, &d, func(e *edit) (*store.Transformer, error) {
		old, err := e.Transformer(in.ID)
		if err == nil && old.Newest.ID == version.ID {
			err = failf(http.StatusConflict, "version %d is already the newest", version.Number)
		}
		d.Name, d.Description = old.Name, old.Description
		return &old, err
	})
}

func (a *API) deleteTransformer(ctx context.Context, in *Item) (deleted, error) {
	_, err := a.change(ctx, false, func(e *edit) error {
		t, err := e.Transformer(in.ID)
		e.DeleteTransformer(t)
		return err
	})
	return deleted{in.ID}, err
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
	version, err := a.Store.VersionOf(ctx, t.ID, cmp.Or(in.VersionID, t.Newest.ID))
	if err != nil {
		return contentView{}, err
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
	Limit int `query:"limit" minimum:"1" doc:"The default is all"`
},
) ([]versionView, error) {
	if _, err := a.Store.Transformer(ctx, in.ID); err != nil {
		return nil, err
	}
	versions, err := a.Store.Versions(ctx, in.ID, cmp.Or(in.Limit, math.MaxInt))
	return mapSlice(versions, func(v store.Version) versionView {
		return versionView{ID: v.ID, Version: v.Number, CreatedAt: wholeSeconds(v.CreatedAt)}
	}), err
}
