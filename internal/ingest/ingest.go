// Package ingest is the HTTP intake: it turns a request's body into frames of
// the dataset's log, and answers 2xx only once they are synced.
//
// A request goes through three steps, and holds only what the current one
// needs. Its body is received, into a small buffer or a spool file, so that a
// slow sender delays nobody. It is then inflated, cut into records and written,
// which takes most of the memory and never waits on the network. Last it waits
// for a sync, which it shares with other requests.
package ingest

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	"github.com/deliver-logs/deliver/internal/dataset"
	"github.com/deliver-logs/deliver/internal/stream"
)

// Pattern is the http.ServeMux pattern under which to mount the handler.
const Pattern = "POST /ingest/{dataset}"

// Defaults of Config.
const (
	DefaultMaxBodyBytes = 2 << 30
	DefaultMaxRequests  = 1024
	DefaultStallTimeout = 30 * time.Second
)

// What Config.Authorize returns to refuse a request.
var (
	ErrUnauthorized = errors.New("send a valid token in the header `Authorization: Bearer TOKEN`")
	ErrForbidden    = errors.New("this token may not send records to this dataset")
)

// Config configures the handler. Zero limits are defaults.
type Config struct {
	Logs *stream.Folder
	// Writers, if set, gives each dataset's log, and Logs only holds large bodies meanwhile.
	Writers  func(dataset string) (stream.Writer, error)
	Datasets *dataset.Catalog
	// Authorize checks a request's token. The dataset is spelt as in the catalog,
	// or as typed if it is unknown. Errors other than ErrUnauthorized and
	// ErrForbidden mean that the check could not be made, and get a 503.
	Authorize func(r *http.Request, dataset string) error

	// MaxBodyBytes bounds a body, both as sent and inflated.
	MaxBodyBytes int64
	// MaxRequests bounds the requests in progress.
	MaxRequests int
	// StallTimeout is how long a body may make no progress.
	StallTimeout time.Duration

	Logger     *slog.Logger
	Registerer prometheus.Registerer
}

type handler struct {
	cfg      Config
	metrics  *metrics
	requests *semaphore.Weighted
	memory   memory
	// Senders retry, so one fault would otherwise fill the service's own log.
	warnings rate.Sometimes
}

// New returns the handler for Pattern. Its memory bound is its own, so a process should have one.
func New(cfg Config) http.Handler {
	cfg.MaxBodyBytes = cmp.Or(cfg.MaxBodyBytes, DefaultMaxBodyBytes)
	cfg.MaxRequests = cmp.Or(cfg.MaxRequests, DefaultMaxRequests)
	cfg.StallTimeout = cmp.Or(cfg.StallTimeout, DefaultStallTimeout)
	cfg.Logger = cmp.Or(cfg.Logger, slog.New(slog.DiscardHandler))
	if cfg.Writers == nil {
		cfg.Writers = func(dataset string) (stream.Writer, error) { return cfg.Logs.Log(dataset) }
	}
	return &handler{
		cfg:      cfg,
		metrics:  newMetrics(cfg.Registerer),
		requests: semaphore.NewWeighted(int64(cfg.MaxRequests)),
		memory:   newMemory(),
		warnings: rate.Sometimes{Interval: 10 * time.Second},
	}
}

// A request is one POST on its way to the log.
type request struct {
	*http.Request
	control *http.ResponseController
	dataset *dataset.Dataset // nil if it is unknown
	zone    string
	log     stream.Writer

	bodyRead bool
	// What was received, and what was written to the log.
	sentBytes, records, bytes int64
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	began := time.Now()
	req := &request{Request: r, control: http.NewResponseController(w)}
	err := h.check(req)
	if err == nil {
		err = h.accept(req)
	}
	if err != nil {
		refusal := h.explain(req, err)
		h.metrics.observe(req, refusal.status, time.Since(began))
		refusal.send(w, req)
		return
	}
	h.metrics.observe(req, http.StatusOK, time.Since(began))
	reply(w, http.StatusOK, append(strconv.AppendInt([]byte(`{"records":`), req.records, 10), '}'))
}

// check refuses all that can be refused without reading the body.
func (h *handler) check(r *request) (err error) {
	name := r.PathValue("dataset")
	ds, unknown := h.cfg.Datasets.Lookup(name)
	if unknown == nil {
		r.dataset, name = ds, ds.Name
	}
	if err := h.cfg.Authorize(r.Request, name); err != nil {
		return err
	}
	if unknown != nil {
		return &refusal{http.StatusNotFound, unknown.Error()}
	}
	if r.zone, err = parseZone(r.URL.RawQuery); err != nil {
		return err
	}
	switch strings.ToLower(strings.Join(r.Header.Values("Content-Encoding"), ",")) {
	case "", "identity", "gzip", "x-gzip", "zstd":
	default:
		return unsupported("this Content-Encoding is not supported")
	}
	if r.ContentLength > h.cfg.MaxBodyBytes {
		return h.tooLarge()
	}
	if r.log, err = h.cfg.Writers(name); err != nil {
		return err
	}
	return r.log.Admit()
}

func parseZone(rawQuery string) (string, error) {
	query, err := url.ParseQuery(rawQuery)
	if zone := query.Get("zone"); err == nil && len(query["zone"]) <= 1 && len(zone) <= stream.MaxZoneLength {
		return zone, nil
	}
	return "", &refusal{http.StatusBadRequest, fmt.Sprintf("the query must be well formed, with at most one zone of at most %d bytes", stream.MaxZoneLength)}
}

// accept returns nil once the body's records are synced.
func (h *handler) accept(r *request) error {
	if !h.requests.TryAcquire(1) {
		return &refusal{http.StatusTooManyRequests, fmt.Sprintf("%d requests are in progress: retry, with fewer at a time", h.cfg.MaxRequests)}
	}
	defer h.requests.Release(1)
	h.metrics.inProgress.Inc()
	defer h.metrics.inProgress.Dec()

	body, err := h.receive(r)
	if err != nil {
		return err
	}
	commit, err := h.write(r, body)
	body.close()
	if err != nil {
		return err
	}
	return commit.Wait()
}
