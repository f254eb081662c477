package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/apache/arrow-go/v18/arrow/flight"
	"google.golang.org/grpc/status"
)

const listTimeout = 2 * time.Second

// FleetStatus describes a fleet.
type FleetStatus struct {
	Host    string          `json:"host,omitempty" doc:"engine-host's socket, if engines run there"`
	SHA256  string          `json:"sha256,omitempty" doc:"The checksum that the binary must have"`
	Engines []ProcessStatus `json:"engines"`
}

// ProcessStatus describes a supervisor's engine. If none runs, it has only a purpose.
type ProcessStatus struct {
	Purpose   string        `json:"purpose"`
	PID       int           `json:"pid,omitempty" doc:"In the container that the engine runs in"`
	Binary    string        `json:"binary,omitempty"`
	Socket    string        `json:"socket,omitempty" doc:"As the server reaches it"`
	StartedAt time.Time     `json:"started_at,omitzero"`
	Plans     []RunningPlan `json:"plans,omitempty"`
	Error     string        `json:"error,omitempty" doc:"Why the plans could not be listed"`
}

// A RunningPlan is a query with open streams. An engine gives it as a FlightInfo's metadata.
type RunningPlan struct {
	Label      string `json:"label"`
	Streams    int64  `json:"streams"`
	Batches    int64  `json:"batches"`
	RowsIn     int64  `json:"rows_in"`
	RowsOut    int64  `json:"rows_out"`
	RowsFailed int64  `json:"rows_failed"`
	Explain    string `json:"explain"`
}

// Status asks each running engine for its plans. It starts none.
func (f *Fleet) Status(ctx context.Context) FleetStatus {
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	members := f.members()
	engines := make([]ProcessStatus, len(members))
	var asking sync.WaitGroup
	for i, s := range members {
		asking.Go(func() { engines[i] = s.status(ctx) })
	}
	asking.Wait()
	return FleetStatus{Host: f.config.Host, SHA256: f.checksum(), Engines: engines}
}

func (s *Supervisor) status(ctx context.Context) ProcessStatus {
	p := s.running()
	if p == nil {
		return ProcessStatus{Purpose: s.purpose}
	}
	started := p.launched.Started()
	described := ProcessStatus{Purpose: s.purpose, PID: started.PID, Binary: started.Path, Socket: p.socket, StartedAt: p.started.UTC()}
	var err error
	if described.Plans, err = p.plans(ctx); err != nil {
		described.Error = status.Convert(err).Message()
	}
	slices.SortStableFunc(described.Plans, func(a, b RunningPlan) int {
		// Shorter labels come first, which puts job 9 before job 10.
		return cmp.Or(len(a.Label)-len(b.Label), cmp.Compare(a.Label, b.Label))
	})
	return described
}

// plans is not a call: an engine that cannot list its plans is left running.
func (p *process) plans(ctx context.Context) (plans []RunningPlan, err error) {
	infos, err := p.flight.ListFlights(ctx, &flight.Criteria{})
	for err == nil {
		var info *flight.FlightInfo
		if info, err = infos.Recv(); err == nil {
			plans = append(plans, RunningPlan{})
			err = json.Unmarshal(info.GetAppMetadata(), &plans[len(plans)-1])
		}
	}
	if errors.Is(err, io.EOF) {
		return plans, nil
	}
	return nil, err
}
