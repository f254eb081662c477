package server

import (
	"context"
	"sync"
	"time"

	"github.com/deliver-logs/deliver/internal/api"
	"github.com/deliver-logs/deliver/internal/kafkalog"
	"github.com/deliver-logs/deliver/internal/stream"
)

// ClusterConfig makes the server one of several that share Kafka, PostgreSQL and a bucket.
type ClusterConfig struct {
	// Database is PostgreSQL's URL. If it is empty the server is alone.
	Database string
	// Of Kafka, set only the address and the limits.
	Kafka kafkalog.Config
}

// datasetsEvery is how often a server looks for datasets that another has changed.
const datasetsEvery = time.Second

func (s *service) openKafka(ctx context.Context) (err error) {
	cfg := s.Cluster.Kafka
	cfg.Store, cfg.Datasets, cfg.NewSpool, cfg.Retention = s.store, s.Datasets, s.logs.NewSpool, s.Log.Retention
	cfg.Logger, cfg.Registerer = s.Logger, s.metrics
	if s.kafka, err = kafkalog.Open(ctx, cfg); err != nil {
		return err
	}
	s.onClose(func() error { s.kafka.Close(); return nil })
	s.Jobs.Owns = s.kafka.Owns
	s.Intake.Writers = func(dataset string) (stream.Writer, error) { return s.kafka.Log(dataset) }
	return nil
}

// followCluster keeps up with the other servers until ctx ends.
func (s *service) followCluster(ctx context.Context, handler *api.API) {
	var running sync.WaitGroup
	defer running.Wait()
	running.Go(func() { s.kafka.Run(ctx, s.uploader.SetPeers) })
	running.Go(func() { s.followDatasets(ctx, handler) })
	for {
		select {
		case <-s.kafka.Reassigned():
			s.jobs.Reassign()
		case <-ctx.Done():
			return
		}
	}
}

func (s *service) followDatasets(ctx context.Context, handler *api.API) {
	var loaded int64
	for tick := time.Tick(datasetsEvery); ; {
		select {
		case <-tick:
		case <-ctx.Done():
			return
		}
		// The jobs report a store that is down.
		if generation, err := s.store.Generation(ctx); err == nil && generation != loaded {
			if err := handler.LoadDatasets(ctx); err == nil {
				loaded = generation
			} else if ctx.Err() == nil {
				s.Logger.Warn("could not load the stored datasets", "error", err)
			}
		}
	}
}
