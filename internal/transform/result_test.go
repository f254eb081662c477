package transform_test

import (
	"testing"

	"github.com/deliver-logs/deliver/internal/conformance"
	"github.com/deliver-logs/deliver/internal/dataset"
	"github.com/deliver-logs/deliver/internal/transform"
)

// A result gathers the outputs of batches.
type result struct{ conformance.Result }

func (r *result) run(t testing.TB, transformer *transform.Transformer, input string) {
	t.Helper()
	if err := r.try(t, transformer, input); err != nil {
		t.Fatal(err)
	}
}

func (r *result) try(t testing.TB, transformer *transform.Transformer, input string) error {
	return r.Add(t.Context(), transformer, input)
}

// catalogWith returns the built-in datasets, and the one that spec declares.
func catalogWith(t testing.TB, spec string) *dataset.Catalog {
	t.Helper()
	catalog, err := dataset.ParseCatalog([]byte(spec))
	if err != nil {
		t.Fatal(err)
	}
	return catalog
}
