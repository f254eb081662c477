package server

import (
	"context"
	"io"
	"log/slog"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/deliver-logs/deliver/internal/api"
)

// These paths need no token, and are answered even past the connection limit.
const (
	livenessPath  = "/healthz"
	readinessPath = "/readyz"
	metricsPath   = "/metrics"
)

const (
	probeTimeout  = 2 * time.Second
	scrapeTimeout = 30 * time.Second
	maxScrapes    = 8
)

func answerOK(w http.ResponseWriter, _ *http.Request) {
	_, _ = io.WriteString(w, "ok\n") // the client has gone
}

// answerReady says whether records can be accepted. Destinations play no part, nor do engines once
// one has started: while they are down, the log is the safest place for a sender's records. Nor does a log
// that a job has filled, since the API that mends it must stay in reach.
func (s *service) answerReady(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeout(r.Context(), probeTimeout)
	defer cancel()
	part, err := "log", s.logs.Ready()
	if err == nil && s.kafka != nil {
		err = s.kafka.Ready()
	}
	if err == nil {
		part, err = "disk", s.logs.CheckRoom(0)
	}
	if err == nil {
		part, err = "store", s.store.Ping(ctx)
	}
	if err == nil {
		part, err = "engine", s.engines.ready()
	}
	if err != nil {
		s.Logger.Warn("not ready", "part", part, "error", err)
		api.WriteError(w, http.StatusServiceUnavailable, "the "+part+" is unavailable")
		return
	}
	answerOK(w, r)
}

// metricsHandler serves what it can: metrics matter most when a part of the server is failing.
func (s *service) metricsHandler() http.Handler {
	scrape := promhttp.HandlerFor(s.metrics, promhttp.HandlerOpts{
		MaxRequestsInFlight: maxScrapes,
		ErrorHandling:       promhttp.ContinueOnError,
		ErrorLog:            slog.NewLogLogger(s.Logger.Handler(), slog.LevelWarn),
	})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// A scraper that stops reading must not keep its turn.
		_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(scrapeTimeout)) // the client has gone
		scrape.ServeHTTP(w, r)
	})
}
