// Package api serves the HTTP API: Logpush's paths and envelope for jobs and transformers,
// and our own calls for ledgers, held records, datasets, tokens and the audit trail.
package api

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"reflect"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"
	"github.com/go-json-experiment/json/jsontext"
	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/tidwall/gjson"
	"golang.org/x/sync/semaphore"

	"github.com/deliver-logs/deliver/internal/dataset"
	"github.com/deliver-logs/deliver/internal/destination/conf"
	"github.com/deliver-logs/deliver/internal/engine"
	"github.com/deliver-logs/deliver/internal/job"
	"github.com/deliver-logs/deliver/internal/joboptions"
	"github.com/deliver-logs/deliver/internal/preview"
	"github.com/deliver-logs/deliver/internal/store"
	"github.com/deliver-logs/deliver/internal/stream"
	"github.com/deliver-logs/deliver/internal/swap"
)

const securityScheme = "token"

// Config is what the API works on. Every field is required.
type Config struct {
	Auth  *Auth
	Store *store.Store
	Jobs  *job.Manager
	Logs  func(dataset string) (stream.Log, error)
	// Datasets is shared with the intake. The API keeps the stored ones in it.
	Datasets *dataset.Catalog
	// Validator checks SQL. It must not be the engine that runs jobs.
	Validator    *engine.Supervisor
	Engines      *swap.Service
	Destinations conf.Options
	Logger       *slog.Logger
	Registerer   prometheus.Registerer
}

// API handles every path that the server has no other handler for.
type API struct {
	Config
	mux   *http.ServeMux
	huma  huma.API
	calls *prometheus.CounterVec
	// reads has when each reading of records was last audited.
	reads *lru.Cache[string, time.Time]

	backtests       *semaphore.Weighted
	loadingDatasets sync.Mutex
}

// New adds the API's routes to mux, and returns a handler for all of mux
// that answers unknown paths and methods in the envelope.
func New(mux *http.ServeMux, cfg Config) *API {
	a := &API{Config: cfg, mux: mux, backtests: semaphore.NewWeighted(maxBacktests)}
	a.huma = humago.New(mux, huma.Config{
		OpenAPI: &huma.OpenAPI{
			OpenAPI: "3.1.0",
			Info:    &huma.Info{Title: "deliver", Version: "4"},
			Components: &huma.Components{
				Schemas:         huma.NewMapRegistry("#/components/schemas/", schemaName),
				SecuritySchemes: map[string]*huma.SecurityScheme{securityScheme: {Type: "http", Scheme: "bearer"}},
			},
		},
		OpenAPIPath:   basePath + "/openapi",
		Formats:       map[string]huma.Format{"application/json": {Marshal: huma.DefaultJSONFormat.Marshal, Unmarshal: unmarshalStrictly}},
		DefaultFormat: "application/json",
		// Otherwise DELETE held?id=7 would delete every held record.
		RejectUnknownQueryParameters: true,
	})
	a.calls = promauto.With(cfg.Registerer).NewCounterVec(prometheus.CounterOpts{
		Name: "deliver_api_requests_total", Help: "API calls, by operation and HTTP status.",
	}, []string{"operation", "status"})
	a.reads, _ = lru.New[string, time.Time](rememberedReads) // fails only for a size below 1
	a.huma.OpenAPI().Components.Schemas.RegisterTypeAlias(reflect.TypeFor[joboptions.Flag](), reflect.TypeFor[flagSchema]())
	a.jobRoutes()
	a.progressRoutes()
	a.transformerRoutes()
	a.previewRoutes()
	a.datasetRoutes()
	a.validationRoutes()
	a.tokenRoutes()
	a.engineRoutes()
	a.auditRoutes()
	inAccount(a, applyRoute, a.apply)
	inAccount(a, backtestRoute, harmless(a.backtest))
	inAccount(a, recipesRoute, listRecipes)
	return a
}

var packageFolders = regexp.MustCompile(`[\w./-]*/(api\.)?`)

// schemaName puts its package before a type from outside this one, since huma panics if two have one name.
func schemaName(t reflect.Type, hint string) string {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if t.Name() == "" {
		return huma.DefaultSchemaNamer(t, hint)
	}
	words := strings.FieldsFunc(packageFolders.ReplaceAllString(t.PkgPath()+"."+t.Name(), ""), func(r rune) bool { return strings.ContainsRune(".,*[]", r) })
	name := strings.Join(mapSlice(words, func(word string) string { return strings.ToUpper(word[:1]) + word[1:] }), "")
	return name + strings.Repeat("List", strings.Count(t.Name(), "[]"))
}

// unmarshalStrictly refuses a repeated key, of which encoding/json would take the last:
// a stray second "transformer_id": null must not send raw records.
func unmarshalStrictly(text []byte, target any) error {
	if _, err := jsontext.NewDecoder(bytes.NewBuffer(text)).ReadValue(); err != nil {
		return errors.New(strings.TrimPrefix(err.Error(), "jsontext: "))
	}
	for key, value := range gjson.ParseBytes(text).ForEach {
		// Huma would decode a list that its schema refuses, at up to 300 times its size.
		if value.IsArray() && value.Get("#").Int() > maxListLength {
			return fmt.Errorf("%.40s has over %d entries", key.Str, maxListLength)
		}
	}
	return json.Unmarshal(text, target)
}

func (a *API) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if _, pattern := a.mux.Handler(r); pattern == "" {
		w = unmatchedWriter{w}
	}
	a.mux.ServeHTTP(w, r)
}

// explain turns a handler's error into a reply. What the caller cannot mend goes only to the log.
func (a *API) explain(ctx context.Context, operation string, err error) *failure {
	if refusal, ok := errors.AsType[*failure](err); ok {
		return refusal
	}
	switch {
	case errors.Is(err, store.ErrNotFound):
		return failf(http.StatusNotFound, "there is nothing with that id in this account or zone")
	case errors.Is(err, store.ErrUnknownTransformer):
		return invalidf("transformer_id", "%v", err)
	case errors.Is(err, store.ErrForeignVersion):
		return invalidf("transformer_version_id", "%v", err)
	case errors.Is(err, preview.ErrTooLarge):
		return failf(http.StatusRequestEntityTooLarge, "%v", err)
	case errors.As(err, new(*store.DatasetMismatchError)), errors.Is(err, job.ErrInvalid):
		return failf(http.StatusBadRequest, "%v", err)
	case errors.Is(err, store.ErrTransformerInUse), errors.Is(err, job.ErrConflict):
		return failf(http.StatusConflict, "%v", err)
	case errors.Is(err, stream.ErrBehind):
		return failf(http.StatusServiceUnavailable, "%v", err)
	case ctx.Err() != nil:
		return failf(http.StatusServiceUnavailable, "the call was cancelled")
	}
	a.Logger.Error("api call failed", "operation", operation, "error", err)
	return failf(http.StatusInternalServerError, "internal error: the server's log has the cause")
}
