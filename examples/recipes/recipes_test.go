package recipes_test

import (
	"path/filepath"
	"testing"

	"github.com/deliver-logs/deliver/examples/recipes"
	"github.com/deliver-logs/deliver/internal/dataset"
	"github.com/deliver-logs/deliver/internal/engine/enginetest"
	"github.com/deliver-logs/deliver/internal/redact"
	"github.com/deliver-logs/deliver/internal/sqltest"
	"github.com/deliver-logs/deliver/internal/transform"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestEachRecipePassesItsCasesAndItsCheck(t *testing.T) {
	engine, all := enginetest.Start(t), must(recipes.All())
	if len(all) != 6 {
		t.Fatalf("there are %d recipes", len(all))
	}
	for _, r := range all {
		t.Run(r.ID, func(t *testing.T) {
			suite := must(sqltest.Load(filepath.Join(r.ID, "query"+sqltest.Suffix)))
			for _, result := range must(suite.Run(t.Context(), engine)) {
				if result.Failure != "" {
					t.Errorf("%s: %s\n%s", result.Place, result.Name, result.Failure)
				}
			}

			var specs []string
			if r.Spec != "" {
				specs = append(specs, filepath.Join(r.ID, "dataset.yaml"))
			}
			query := must(transform.Compile(t.Context(), transform.Config{Engine: engine, Datasets: must(dataset.NewCatalog(specs...)), SQL: r.SQL}))
			if query.Dataset().Name != r.Dataset || r.Title == "" || r.Description == "" || len(r.Protect) == 0 {
				t.Errorf("recipe.yaml does not describe this query of %s", query.Dataset().Name)
			}
			if err := must(redact.NewPolicy(r.Protect, r.Accept)).Enforce(t.Context(), query); err != nil {
				t.Error(err)
			}
		})
	}
}
