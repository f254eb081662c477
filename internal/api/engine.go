package api

import (
	"context"
	"net/http"

	"github.com/deliver-logs/deliver/internal/store"
	"github.com/deliver-logs/deliver/internal/swap"
)

// swapBody names no file: a token must not be enough to run a program.
type swapBody struct {
	SHA256 string `json:"sha256,omitempty" pattern:"^[0-9a-fA-F]{64}$" doc:"The new binary's checksum. It replaces the one in force"`
}

func (a *API) engineRoutes() {
	inAccount(a, route{"get-engine", "GET /engine", store.RoleAdmin, "Show the engines and their running plans"}, a.getEngine)
	inAccount(a, route{"swap-engine", "POST /engine/swap", store.RoleAdmin, "Change to the binary now at the engine's path"}, a.swapEngine)
}

func (a *API) getEngine(ctx context.Context, _ *struct{ Scope }) (swap.Status, error) {
	return a.Engines.Status(ctx), nil
}

func (a *API) swapEngine(ctx context.Context, in *struct {
	Scope
	Body *swapBody
},
) (swap.Attempt, error) {
	var sha256 string
	if in.Body != nil {
		sha256 = in.Body.SHA256
	}
	attempt, err := a.Engines.Swap(ctx, sha256)
	if err != nil {
		return attempt, failf(http.StatusConflict, "%v", err)
	}
	return attempt, nil
}
