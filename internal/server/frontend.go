package server

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"golang.org/x/net/netutil"

	"github.com/deliver-logs/deliver/internal/api"
)

const (
	headerTimeout  = 10 * time.Second
	idleTimeout    = 90 * time.Second
	maxHeaderBytes = 64 << 10
	// spareConnections are accepted past the limit, to be refused or to answer a probe.
	spareConnections = 256
)

// HTTPConfig says how the server listens.
type HTTPConfig struct {
	Listen string
	// CertFile and KeyFile, in PEM, turn on TLS.
	CertFile, KeyFile string
	MaxConnections    int
}

// frontend is the listening socket and its HTTP server.
type frontend struct {
	HTTPConfig
	logger   *slog.Logger
	listener net.Listener
	server   *http.Server

	connections atomic.Int64
	refused     prometheus.Counter
	// handlers is read-locked by each running handler.
	handlers sync.RWMutex
}

type overLimitKey struct{}

func listen(cfg HTTPConfig, logger *slog.Logger, metrics prometheus.Registerer) (*frontend, error) {
	f := &frontend{HTTPConfig: cfg, logger: logger}
	// No timeout covers a whole request, since a body may be a gigabyte. Handlers set read deadlines.
	f.server = &http.Server{
		ReadHeaderTimeout: headerTimeout,
		IdleTimeout:       idleTimeout,
		MaxHeaderBytes:    maxHeaderBytes,
		ErrorLog:          slog.NewLogLogger(logger.Handler(), slog.LevelWarn),
		ConnContext: func(ctx context.Context, _ net.Conn) context.Context {
			return context.WithValue(ctx, overLimitKey{}, f.connections.Add(1) > int64(cfg.MaxConnections))
		},
		ConnState: func(_ net.Conn, state http.ConnState) {
			if state == http.StateClosed || state == http.StateHijacked {
				f.connections.Add(-1)
			}
		},
	}
	if cfg.CertFile != "" {
		certificate, err := loadCertificate(cfg.CertFile, cfg.KeyFile, logger)
		if err != nil {
			return nil, err
		}
		f.server.TLSConfig = &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: certificate.current}
	}
	listener, err := net.Listen("tcp", cfg.Listen)
	if err != nil {
		return nil, err
	}
	f.listener = netutil.LimitListener(listener, cfg.MaxConnections+spareConnections)

	promauto.With(metrics).NewGaugeFunc(prometheus.GaugeOpts{
		Name: "deliver_http_connections", Help: "Open connections from clients.",
	}, func() float64 { return float64(f.connections.Load()) })
	f.refused = promauto.With(metrics).NewCounter(prometheus.CounterOpts{
		Name: "deliver_http_connections_refused_total", Help: "Connections answered with 503 for being past the limit.",
	})
	return f, nil
}

// serve starts serving. The channel gets the error that ends it.
func (f *frontend) serve(handler http.Handler) <-chan error {
	f.server.Handler = f.guard(handler)
	scheme, run := "http", f.server.Serve
	if f.CertFile != "" {
		scheme, run = "https", func(l net.Listener) error { return f.server.ServeTLS(l, "", "") }
	} else if address, ok := f.listener.Addr().(*net.TCPAddr); ok && !address.IP.IsLoopback() {
		f.logger.Warn("listening beyond loopback without TLS: tokens and records travel in the clear")
	}
	f.logger.Info("listening", "url", fmt.Sprintf("%s://%s", scheme, f.listener.Addr()))
	ended := make(chan error, 1)
	go func() { ended <- run(f.listener) }()
	return ended
}

func (f *frontend) guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// Net/http reads on in a body that a handler refused unread, so without a deadline
		// a client could hold its connection by never sending it. Handlers that read set their own.
		if r.ContentLength != 0 {
			_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(headerTimeout)) // the client has gone
		}
		if !f.handlers.TryRLock() {
			turnAway(w, "the server is shutting down")
			return
		}
		defer f.handlers.RUnlock()
		if overLimit, _ := r.Context().Value(overLimitKey{}).(bool); overLimit {
			if path := r.URL.Path; path != livenessPath && path != readinessPath && path != metricsPath {
				f.refused.Inc()
				turnAway(w, fmt.Sprintf("the server is at its limit of %d connections", f.MaxConnections))
				return
			}
			w.Header().Set("Connection", "close")
		}
		next.ServeHTTP(w, r)
	})
}

func turnAway(w http.ResponseWriter, reason string) {
	w.Header().Set("Connection", "close")
	w.Header().Set("Retry-After", "1")
	api.WriteError(w, http.StatusServiceUnavailable, reason)
}

// shutdown stops accepting, and waits for requests until ctx ends. It then cuts off the rest.
// When it returns, no handler is running or will run.
func (f *frontend) shutdown(ctx context.Context) error {
	err := f.server.Shutdown(ctx)
	if err != nil {
		err = errors.Join(err, f.server.Close())
	}
	f.handlers.Lock() //nolint:staticcheck // stays locked, so that a late request is turned away
	return err
}

// close frees the socket, if serve never took it over.
func (f *frontend) close() error {
	if err := f.listener.Close(); !errors.Is(err, net.ErrClosed) {
		return err
	}
	return nil
}
