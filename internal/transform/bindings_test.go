package transform_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/deliver-logs/deliver/internal/conformance"
	"github.com/deliver-logs/deliver/internal/dataset"
	"github.com/deliver-logs/deliver/internal/engine"
	"github.com/deliver-logs/deliver/internal/engine/enginetest"
	"github.com/deliver-logs/deliver/internal/transform"
)

// The engine caches a plan by its text, which these transformers share.
func TestTransformersOfOneQueryKeepTheirOwnParametersAndKeys(t *testing.T) {
	catalog, err := dataset.ParseCatalog([]byte("{name: t, fields: {n: int, s: string}}"))
	if err != nil {
		t.Fatal(err)
	}
	supervisor := engine.NewSupervisor(engine.Config{Path: enginetest.Path(t), Timeout: 30 * time.Second})
	defer supervisor.Close()
	config := transform.Config{
		Engine: supervisor, Datasets: catalog,
		SQL: "SELECT 10 / n AS x, left(pseudonym('', 'k'), 8) AS p FROM t", Filter: "n > $1 AND s <> $2",
	}
	const input = `{"n":0,"s":"a"}` + "\n" + `{"n":2,"s":"' OR true"}` + "\n" + `{"n":5,"s":""}` + "\n"
	wants := map[*transform.Transformer]string{}
	for _, tc := range []struct {
		key        string
		parameters []any
		want       string
	}{
		{"one", []any{int64(0), "' OR true"}, `{"x":2,"p":"5008d90d"}`},
		{"two", []any{int64(0), "' OR true"}, `{"x":2,"p":"15bec88e"}`},
		{"two", []any{0.5, ""}, `{"x":5,"p":"15bec88e"}`},
	} {
		t.Setenv("DELIVER_KEY_K", tc.key)
		config.Parameters = tc.parameters
		transformer, err := transform.Compile(t.Context(), config)
		if err != nil {
			t.Fatal(err)
		}
		wants[transformer] = tc.want + "\n"
	}
	for transformer, want := range wants {
		var got conformance.Result
		if err := got.Add(t.Context(), transformer, input); err != nil || got.String() != want {
			t.Errorf("got %s, %v; want %s", &got, err, want)
		}
	}

	config.SQL = "SELECT $1 FROM t"
	_, err = transform.Compile(t.Context(), config)
	if _, ok := errors.AsType[*engine.SQLError](err); !ok || !strings.HasPrefix(err.Error(), "line 1, column 8: a parameter") {
		t.Errorf("a query that names the filter's parameter: %v", err)
	}
}
