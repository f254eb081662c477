package api

import (
	"context"

	"github.com/deliver-logs/deliver/examples/recipes"
	"github.com/deliver-logs/deliver/internal/store"
)

var recipesRoute = route{"list-recipes", "GET /logpush/recipes", store.RoleRead, "List ready-made transformers to start from"}

func listRecipes(context.Context, *struct{ Scope }) ([]recipes.Recipe, error) { return recipes.All() }
