package api

import (
	"context"
	"time"

	"github.com/deliver-logs/deliver/internal/store"
)

func (a *API) tokenRoutes() {
	inAccount(a, route{"list-tokens", "GET /tokens", store.RoleAdmin, "List tokens"}, a.listTokens)
	inAccount(a, route{"get-own-token", "GET /tokens/self", store.RoleRead, "Describe the caller's token"}, getOwnToken)
	inAccount(a, route{"create-token", "POST /tokens", store.RoleAdmin, "Create a token"}, a.createToken)
	inAccount(a, route{"revoke-token", "DELETE /tokens/{id}", store.RoleAdmin, "Revoke a token"}, a.revokeToken)
}

type tokenBody struct {
	Name    string           `json:"name" minLength:"1" maxLength:"255"`
	Role    store.Role       `json:"role" enum:"ingest,read,admin"`
	Dataset optional[string] `json:"dataset,omitempty" minLength:"1" doc:"Limits an ingest token to one dataset"`
}

type tokenView struct {
	ID        int64      `json:"id"`
	Name      string     `json:"name"`
	Role      store.Role `json:"role"`
	Dataset   *string    `json:"dataset"`
	CreatedAt time.Time  `json:"created_at"`
	Value     string     `json:"value,omitempty" doc:"The secret, shown only at creation"`
}

func viewToken(t store.Token) tokenView {
	return tokenView{ID: t.ID, Name: t.Name, Role: t.Role, Dataset: orNull(t.Dataset), CreatedAt: wholeSeconds(t.CreatedAt)}
}

func (a *API) listTokens(ctx context.Context, _ *struct{ Scope }) ([]tokenView, error) {
	tokens, err := a.Store.Tokens(ctx)
	return mapSlice(tokens, viewToken), err
}

type identity struct {
	Name string     `json:"name"`
	Role store.Role `json:"role"`
}

func getOwnToken(ctx context.Context, _ *struct{ Scope }) (identity, error) {
	token := caller(ctx)
	return identity{Name: token.Name, Role: token.Role}, nil
}

func (a *API) createToken(ctx context.Context, in *struct {
	Scope
	Body tokenBody
},
) (tokenView, error) {
	draft := store.Token{Name: in.Body.Name, Role: in.Body.Role}
	if name := in.Body.Dataset.value; name != "" {
		if draft.Role != store.RoleIngest {
			return tokenView{}, invalidf("dataset", "only an ingest token can be limited to a dataset")
		}
		ds, err := lookupDataset(a.Datasets, name)
		if err != nil {
			return tokenView{}, err
		}
		draft.Dataset = ds.Name
	}
	token, secret, err := a.Store.CreateToken(ctx, draft, auditToken(ctx))
	view := viewToken(token)
	view.Value = secret
	return view, err
}

func (a *API) revokeToken(ctx context.Context, in *Item) (deleted, error) {
	return deleted{in.ID}, a.Store.DeleteToken(ctx, in.ID, auditToken(ctx))
}

func auditToken(ctx context.Context) store.TokenAudit {
	c := currentCall(ctx)
	c.audited = true
	return func(change store.Changed[store.Token]) store.AuditEntry {
		t := subject(change)
		return c.entry(effectOf(change, tokenObject(t.ID), t.Name, func(t store.Token) any {
			return map[string]any{"role": t.Role, "dataset": t.Dataset}
		}))
	}
}
