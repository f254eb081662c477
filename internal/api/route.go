package api

import (
	"context"
	"errors"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/deliver-logs/deliver/internal/store"
)

const (
	basePath    = "/client/v4"
	accountPath = "/accounts/{scope_id}"
	zonePath    = "/zones/{scope_id}"
	zonePrefix  = "zone-" // of operation ids

	// maxBodyBytes leaves room for the longest SQL with every byte escaped.
	maxBodyBytes = 2 << 20
	// maxLargeBodyBytes leaves room for thousands of jobs, or for the most records of a preview, escaped.
	maxLargeBodyBytes = 16 << 20
	maxListLength     = 10_000
	bodyReadTimeout   = 10 * time.Second
)

// route describes one call.
type route struct {
	name    string // the operation id, also used in logs and metrics
	pattern string // "METHOD /path", below the scope
	role    store.Role
	summary string
}

// Scope is the account or zone in a path. One installation is one account, so an account's id is
// ignored. Like all types that inputs and results embed, it is exported so that huma can see it.
type Scope struct {
	ScopeID string `path:"scope_id" maxLength:"32" doc:"Any account id, or a zone's id"`
	zone    string
}

// Resolve is called by huma once the path is parsed.
func (s *Scope) Resolve(ctx huma.Context) []error {
	if strings.HasPrefix(ctx.Operation().Path, basePath+zonePath) {
		s.zone = s.ScopeID
	}
	return nil
}

// Item is a job, transformer or token in a path.
type Item struct {
	Scope
	ID int64 `path:"id"`
}

// deleted is the result of a DELETE.
type deleted struct {
	ID int64 `json:"id"`
}

type reply[T any] struct{ Body envelope[T] }

type handler[In, Out any] func(context.Context, *In) (Out, error)

// inAccount serves a call at account scope.
func inAccount[In, Out any](a *API, r route, handle handler[In, Out]) {
	register(a, accountPath, r, handle)
}

// inBothScopes serves a call at account and zone scope.
func inBothScopes[In, Out any](a *API, r route, handle handler[In, Out]) {
	register(a, accountPath, r, handle)
	register(a, zonePath, r, handle)
}

func (a *API) operation(scopePath string, r route) huma.Operation {
	method, path, _ := strings.Cut(r.pattern, " ")
	if scopePath == zonePath {
		r.name = zonePrefix + r.name
	}
	limit := int64(maxBodyBytes)
	if r == applyRoute || r == tryRoute {
		limit = maxLargeBodyBytes
	}
	return huma.Operation{
		OperationID:     r.name,
		Method:          method,
		Path:            basePath + scopePath + path,
		Summary:         r.summary,
		DefaultStatus:   http.StatusOK,
		MaxBodyBytes:    limit + 1, // huma refuses a body that reaches its limit
		BodyReadTimeout: bodyReadTimeout,
		Security:        []map[string][]string{{securityScheme: {string(r.role)}}},
		Middlewares:     huma.Middlewares{a.observe, a.require(r.role), assumeJSON},
	}
}

func register[In, Out any](a *API, scopePath string, r route, handle handler[In, Out]) {
	operation := a.operation(scopePath, r)
	huma.Register(a.huma, operation, func(ctx context.Context, in *In) (*reply[Out], error) {
		result, err := handle(ctx, in)
		if err != nil {
			return nil, a.explain(ctx, r.name, err)
		}
		if operation.Method != http.MethodGet && r.role == store.RoleAdmin {
			a.auditDone(ctx, result)
		}
		messages := append([]notice{}, currentCall(ctx).notes...)
		return &reply[Out]{envelope[Out]{Success: true, Errors: []notice{}, Messages: messages, Result: result}}, nil
	})
}

// harmless marks an admin's POST that changes nothing, and so is not in the audit trail as a change.
func harmless[In, Out any](handle handler[In, Out]) handler[In, Out] {
	return func(ctx context.Context, in *In) (Out, error) {
		currentCall(ctx).audited = true
		return handle(ctx, in)
	}
}

// require lets through only tokens of a role, before any of the body is read.
func (a *API) require(role store.Role) func(huma.Context, func(huma.Context)) {
	return func(ctx huma.Context, next func(huma.Context)) {
		operation := ctx.Operation()
		token, err := a.Auth.identify(ctx.Context(), ctx.Header)
		switch {
		case errors.Is(err, errNoToken):
			ctx.SetHeader("WWW-Authenticate", "Bearer")
			a.refuse(ctx, failf(http.StatusUnauthorized, "%v", err))
		case err != nil:
			a.refuse(ctx, a.explain(ctx.Context(), operation.OperationID, err))
		case !hasRole(token, role):
			a.refuse(ctx, failf(http.StatusForbidden, "this call needs a token with the role %s", role))
		default:
			address, _, _ := net.SplitHostPort(ctx.RemoteAddr())
			c := &call{token: token, operation: strings.TrimPrefix(operation.OperationID, zonePrefix), address: address, object: "server"}
			ctx = huma.WithValue(ctx, callKey{}, c)
			next(ctx)
			if operation.Method != http.MethodGet && role == store.RoleAdmin {
				a.Logger.Info("api call", "operation", operation.OperationID, "path", ctx.URL().Path, "token", token.ID, "status", ctx.Status())
			}
		}
	}
}

// refuse answers with an error from outside a handler.
func (a *API) refuse(ctx huma.Context, refusal *failure) {
	_ = huma.WriteErr(a.huma, ctx, refusal.status, refusal.Error()) // the client has gone
}

// observe counts calls.
func (a *API) observe(ctx huma.Context, next func(huma.Context)) {
	next(ctx)
	a.calls.WithLabelValues(ctx.Operation().OperationID, strconv.Itoa(ctx.Status())).Inc()
}

// assumeJSON reads any body as JSON, since curl -d calls it a form.
func assumeJSON(ctx huma.Context, next func(huma.Context)) {
	request, _ := humago.Unwrap(ctx)
	request.Header.Set("Content-Type", "application/json")
	next(ctx)
}
