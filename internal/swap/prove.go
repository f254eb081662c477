package swap

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/deliver-logs/deliver/internal/dataset"
	"github.com/deliver-logs/deliver/internal/engine"
	"github.com/deliver-logs/deliver/internal/generate"
	"github.com/deliver-logs/deliver/internal/store"
	"github.com/deliver-logs/deliver/internal/transform"
)

const sampleRecords = 500

// A Proof is the evidence that a job runs the same on the new engine.
type Proof struct {
	JobID   int64  `json:"job_id"`
	Records int    `json:"records" doc:"Generated records on which both engines agreed"`
	Passed  int    `json:"passed" doc:"Those of them that gave output. With none, only the filter was compared"`
	Note    string `json:"note,omitempty" doc:"Why there was nothing to compare with"`
}

// A fate is what became of one record. Why it was held is left out, since engines may explain it differently.
type fate struct {
	rows string
	held bool
}

func (f fate) String() string {
	switch {
	case f.held:
		return "holds"
	case f.rows == "":
		return "filters"
	}
	return "passes"
}

// prove tries each job that may run SQL without an operator's help.
func (s *Service) prove(ctx context.Context, trial engine.Trial) (proofs []Proof, err error) {
	jobs, err := s.config.Jobs(ctx)
	if err != nil {
		return nil, err
	}
	p := prover{Config: s.config, now: time.Now(), samples: map[*dataset.Dataset][]byte{}}
	for _, job := range jobs {
		if job.State == store.JobDisabled {
			continue
		}
		proof, err := p.compare(ctx, job, trial)
		if err != nil {
			return nil, fmt.Errorf("job %d (%q): %w", job.ID, job.Name, err)
		}
		proofs = append(proofs, proof)
	}
	return proofs, nil
}

type prover struct {
	Config
	now     time.Time
	samples map[*dataset.Dataset][]byte
}

// compare quotes no output, which could show a constant from the SQL.
func (p *prover) compare(ctx context.Context, job store.Job, trial engine.Trial) (Proof, error) {
	proof := Proof{JobID: job.ID}
	got, err := p.run(ctx, job, trial.Candidate)
	var want []fate
	oldErr := errors.New("it cannot start")
	if trial.Current != nil {
		if want, oldErr = p.run(ctx, job, trial.Current); oldErr != nil {
			// Only a fault that lasts, and is the job's own, excuses it from the comparison.
			if err := trial.Current.Ready(ctx); err != nil {
				return proof, err
			}
			want, oldErr = p.run(ctx, job, trial.Current)
		}
	}
	if err != nil && (oldErr == nil || trial.Current == nil) {
		return proof, fmt.Errorf("it fails on the new engine: %w", err)
	}
	if proof.Note = excuse(oldErr, err); proof.Note != "" {
		return proof, nil
	}

	for i := range want {
		switch {
		case got[i].String() != want[i].String():
			return proof, fmt.Errorf("the new engine %s a generated record that the old one %s", got[i], want[i])
		case got[i] != want[i]:
			return proof, errors.New("the new engine gives other output than the old one for a generated record")
		case got[i].rows != "":
			proof.Passed++
		}
	}
	proof.Records = len(want)
	return proof, nil
}

// excuse says why there is nothing to compare with. A job that is broken anyway must not keep the others from an upgrade.
func excuse(oldErr, newErr error) string {
	switch {
	case oldErr == nil:
		return ""
	case newErr == nil:
		return "it runs on the new engine, but not on the old: " + oldErr.Error()
	}
	return "it fails on both engines: " + newErr.Error()
}

func (p *prover) run(ctx context.Context, job store.Job, on *engine.Supervisor) ([]fate, error) {
	transformer, err := p.Compile(ctx, job, on)
	if err != nil {
		return nil, err
	}
	defer transformer.Close()
	records, err := p.sample(transformer.Dataset())
	if err != nil {
		return nil, err
	}
	fates := make([]fate, sampleRecords)
	return fates, transformer.Run(ctx, transform.Batch{Records: records, Now: p.now}, func(out *transform.Output) error {
		start := int32(0)
		for row, end := range out.Ends {
			fates[out.Sources[row]].rows += string(out.Data[start:end])
			start = end
		}
		for _, held := range out.Held {
			fates[held.Index].held = true
		}
		return nil
	})
}

// sample makes records that are recent, so that a filter on their age lets them through.
// The last has only its first field, which tries the query on NULLs.
func (p *prover) sample(ds *dataset.Dataset) ([]byte, error) {
	if records, ok := p.samples[ds]; ok {
		return records, nil
	}
	config := generate.Config{Start: p.now.Add(-time.Second)}
	whole, err := generate.New(ds, config)
	if err != nil {
		return nil, err
	}
	config.Fields = []string{ds.Fields[0].Name}
	sparse, err := generate.New(ds, config)
	if err != nil {
		return nil, err
	}
	var records []byte
	for range sampleRecords - 1 {
		records = whole.Append(records)
	}
	p.samples[ds] = sparse.Append(records)
	return p.samples[ds], nil
}
