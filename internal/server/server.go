// Package server puts the service together: log, store, engines, jobs, intake and API.
package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"

	"github.com/deliver-logs/deliver/internal/api"
	"github.com/deliver-logs/deliver/internal/bucket"
	"github.com/deliver-logs/deliver/internal/client"
	"github.com/deliver-logs/deliver/internal/dataset"
	"github.com/deliver-logs/deliver/internal/destination/conf"
	"github.com/deliver-logs/deliver/internal/engine"
	"github.com/deliver-logs/deliver/internal/held"
	"github.com/deliver-logs/deliver/internal/ingest"
	"github.com/deliver-logs/deliver/internal/job"
	"github.com/deliver-logs/deliver/internal/kafkalog"
	"github.com/deliver-logs/deliver/internal/store"
	"github.com/deliver-logs/deliver/internal/stream"
	"github.com/deliver-logs/deliver/internal/studio"
	"github.com/deliver-logs/deliver/internal/upload"
)

// Config is the service's settings.
type Config struct {
	DataDir string
	// Bucket is a folder or URL for SQL text and held records. The default is in DataDir.
	Bucket string
	// FileRoot is where file:// destinations may lie. If it is empty they are refused.
	FileRoot string
	// DestinationCerts is the folder whose certificates and keys a destination_conf may name.
	DestinationCerts string
	// AdminToken defaults to the one stored in DataDir, which the first start makes.
	AdminToken string
	// StoreKey encrypts destinations' secrets.
	StoreKey store.KeySource
	// ShutdownTimeout bounds the draining of requests and jobs.
	ShutdownTimeout time.Duration
	// AuditRetention is how long the audit trail keeps an entry.
	AuditRetention time.Duration
	Datasets       *dataset.Catalog
	Logger         *slog.Logger
	// Prepare, if set, may call the API as the admin before any job runs or any request is served.
	Prepare func(context.Context, *client.Client) error

	HTTP    HTTPConfig
	Cluster ClusterConfig
	// Of these, set only the limits. Run connects the parts.
	Engine engine.Config
	Log    stream.Config
	Intake ingest.Config
	Jobs   job.Config
	Upload upload.Config
}

// service is the parts of a running server.
type service struct {
	Config
	metrics *prometheus.Registry
	// In a cluster, logs only holds large requests on their way to kafka.
	logs     *stream.Folder
	kafka    *kafkalog.Cluster
	uploader *upload.Uploader
	bucket   bucket.Bucket
	store    *store.Store
	jobs     *job.Manager

	engines engines
	closers []func() error
}

// Run serves until ctx ends, then drains.
func Run(ctx context.Context, cfg Config) (err error) {
	s := &service{Config: cfg, metrics: prometheus.NewRegistry()}
	defer func() { err = errors.Join(err, s.close()) }()
	s.metrics.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))

	if err := s.openEngines(ctx); err != nil {
		return err
	}
	if err := s.openData(ctx); err != nil {
		return err
	}
	front, err := listen(cfg.HTTP, cfg.Logger, s.metrics)
	if err != nil {
		return err
	}
	s.onClose(front.close)
	s.jobs = s.newJobs()
	s.tendEngines(ctx)
	handler := s.handler()
	// A signal during start-up leads to an orderly stop, not to an error.
	if err := s.start(context.WithoutCancel(ctx), handler); err != nil {
		return err
	}

	select {
	case err = <-front.serve(handler):
	case <-ctx.Done():
	}
	s.drain(front)
	return err
}

// onClose adds a step to close, which takes the steps in reverse.
func (s *service) onClose(step func() error) { s.closers = append(s.closers, step) }

func (s *service) close() (err error) {
	for _, step := range slices.Backward(s.closers) {
		err = errors.Join(err, step())
	}
	return err
}

func (s *service) openData(ctx context.Context) (err error) {
	// The log comes first, because it locks the data folder.
	s.Log.Dir, s.Log.Logger, s.Log.Registerer = s.DataDir, s.Logger, s.metrics
	s.Log.Needs = func(ctx context.Context, dataset string) ([]stream.Need, error) {
		if s.jobs == nil {
			return nil, errors.New("jobs are not loaded yet")
		}
		return s.jobs.Needs(ctx, dataset)
	}
	if s.logs, err = stream.Open(s.Log); err != nil {
		return err
	}
	s.onClose(s.logs.Close)

	if s.AdminToken == "" {
		if s.AdminToken, err = storedAdminToken(ctx, s.DataDir, s.Logger); err != nil {
			return err
		}
	}
	if s.bucket, err = bucket.Open(cmp.Or(s.Bucket, filepath.Join(s.DataDir, "bucket"))); err != nil {
		return fmt.Errorf("open the bucket: %w", err)
	}
	if s.store, err = store.Open(ctx, store.Config{Dir: s.DataDir, Database: s.Cluster.Database, Bucket: s.bucket, Key: s.StoreKey}); err != nil {
		// SQLite may call a full disk an I/O error.
		return errors.Join(err, s.logs.CheckRoom(0))
	}
	s.onClose(s.store.Close)
	if s.Cluster.Database != "" {
		return s.openKafka(ctx)
	}
	return nil
}

func (s *service) destinations() conf.Options {
	return conf.Options{FileRoot: s.FileRoot, TLSDir: s.DestinationCerts}
}

func (s *service) log(dataset string) (stream.Log, error) {
	if s.kafka != nil {
		return s.kafka.Log(dataset)
	}
	return s.logs.Log(dataset)
}

func (s *service) newJobs() *job.Manager {
	s.Upload.Logger, s.Upload.Registerer = s.Logger, s.metrics
	cfg := s.Jobs
	cfg.Store, cfg.Held, cfg.Datasets = s.store, held.WithinRoom(s.bucket, s.logs.CheckRoom), s.Datasets
	cfg.Logs = s.log
	s.uploader = upload.New(s.Upload)
	cfg.Uploader, cfg.Destinations = s.uploader, s.destinations()
	cfg.Engine = s.engines.forJobs
	cfg.NewEngine = func() *engine.Supervisor { return s.newEngine("isolated") }
	cfg.Logger, cfg.Registerer = s.Logger, s.metrics
	return job.New(cfg)
}

func (s *service) start(ctx context.Context, handler *api.API) error {
	if err := handler.LoadDatasets(ctx); err != nil {
		return fmt.Errorf("load the stored datasets: %w", err)
	}
	if s.Prepare != nil {
		local, err := client.New("http://localhost", s.AdminToken, localTransport{handler})
		if err == nil {
			err = s.Prepare(ctx, local)
		}
		if err != nil {
			return err
		}
	}
	if err := s.jobs.Start(ctx); err != nil {
		return fmt.Errorf("start jobs: %w", err)
	}

	upkeep, stop := context.WithCancel(ctx)
	var running sync.WaitGroup
	s.onClose(func() error { stop(); running.Wait(); return nil })
	running.Go(func() { s.pruneAudit(upkeep) })
	if s.kafka != nil {
		running.Go(func() { s.followCluster(upkeep, handler) })
	} else {
		running.Go(func() { s.logs.Run(upkeep) })
	}
	return nil
}

func (s *service) pruneAudit(ctx context.Context) {
	for tick := time.Tick(time.Hour); ctx.Err() == nil; {
		if err := s.store.PruneAudit(time.Now().Add(-s.AuditRetention)); err != nil {
			s.Logger.Error("could not prune the audit trail", "error", err)
		}
		select {
		case <-tick:
		case <-ctx.Done():
		}
	}
}

func (s *service) handler() *api.API {
	auth := api.NewAuth(s.AdminToken, s.store)
	intake := s.Intake
	intake.Logs, intake.Datasets, intake.Authorize = s.logs, s.Datasets, auth.AuthorizeIngest
	intake.Logger, intake.Registerer = s.Logger, s.metrics

	mux := http.NewServeMux()
	mux.Handle(ingest.Pattern, ingest.New(intake))
	mux.Handle("GET "+metricsPath, s.metricsHandler())
	mux.HandleFunc("GET "+livenessPath, answerOK)
	mux.HandleFunc("GET "+readinessPath, s.answerReady)
	studio.Register(mux)
	return api.New(mux, api.Config{
		Auth: auth, Store: s.store, Jobs: s.jobs, Logs: s.log, Datasets: s.Datasets,
		Validator: s.sharedEngine("validation"), Engines: s.engines.swaps, Destinations: s.destinations(),
		Logger: s.Logger, Registerer: s.metrics,
	})
}

// drain finishes the requests in progress, and then lets jobs deliver what they can.
// What is cut short is safe: a request is unacknowledged, and a job's records stay in the log.
func (s *service) drain(front *frontend) {
	s.Logger.Info("shutting down", "timeout", s.ShutdownTimeout)
	ctx, cancel := context.WithTimeout(context.Background(), s.ShutdownTimeout)
	defer cancel()
	// A stalled sender must not use up the jobs' time.
	requests, cancelRequests := context.WithTimeout(ctx, s.ShutdownTimeout/2)
	defer cancelRequests()
	if err := front.shutdown(requests); err != nil {
		s.Logger.Warn("some requests were cut short, and not acknowledged", "error", err)
	}
	if err := s.jobs.Close(ctx); err != nil {
		s.Logger.Warn("some records are not delivered yet, and will be after the next start", "error", err)
	}
	s.Logger.Info("stopped")
}
