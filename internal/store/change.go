package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
)

// A Change alters datasets, transformers and jobs, all or nothing.
type Change struct {
	// Edit makes the alterations. It is called more than once, holding the one write connection,
	// so it must be quick, use the store only through its argument, and do the same each time.
	Edit func(*Edit) error
	// Approve, if set, judges what Edit would lead to, and may take its time.
	Approve func(*Plan) error
	// Audit, if set, gives the entries that are committed with the change.
	Audit func(*Plan) []AuditEntry
	// DryRun stops after Approve.
	DryRun bool
}

// A Plan is all that a change alters, directly or not.
type Plan struct {
	Datasets     []Changed[Dataset]
	Transformers []Changed[Transformer]
	Jobs         []Changed[Job]

	store    *Store
	newTexts map[int64]string // by version
}

// Changed is something before and after a change. Nil means that it did not exist.
type Changed[T any] struct{ Before, After *T }

// SQL is Store.SQL, and also knows the versions that the change adds.
func (o *Plan) SQL(ctx context.Context, versionID int64) (string, error) {
	if text, ok := o.newTexts[versionID]; ok {
		return text, nil
	}
	return o.store.SQL(ctx, versionID)
}

// An Edit is the settings within a change's transaction.
type Edit struct {
	ctx  context.Context
	tx   *sql.Tx
	plan *Plan

	// Jobs are revised last, so that each gets one revision and none is judged half changed.
	drafts map[int64]Job
	stale  []jobQuery
}

type jobQuery struct {
	condition string
	argument  any
}

var (
	errRehearsed = errors.New("only a rehearsal")
	errOvertaken = errors.New("another change came first")
)

// Change rehearses a change, has the plan approved, and commits it unless another change came
// between, in which case it starts over. So what is committed is what was approved, and no
// transaction is open during the approval.
func (s *Store) Change(ctx context.Context, c Change) (*Plan, error) {
	// Taking turns spares the changes of one process from starting over.
	if err := s.changing.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer s.changing.Release(1)
	for {
		var approved int64
		plan, err := s.edit(ctx, c.Edit, func(_ *Edit, edition int64) error {
			approved = edition
			return errRehearsed
		})
		if !errors.Is(err, errRehearsed) {
			return nil, err
		}
		if c.Approve != nil {
			if err := c.Approve(plan); err != nil {
				return nil, err
			}
		}
		if c.DryRun {
			return plan, nil
		}
		// A text is durable before any row names it.
		for _, text := range plan.newTexts {
			if err := s.texts.put(ctx, text); err != nil {
				return nil, err
			}
		}
		plan, err = s.edit(ctx, c.Edit, func(e *Edit, edition int64) error {
			if edition != approved {
				return errOvertaken
			}
			if c.Audit == nil {
				return nil
			}
			return insertAudit(ctx, e.tx, c.Audit(e.plan))
		})
		if !errors.Is(err, errOvertaken) {
			return plan, err
		}
	}
}

// edit runs alter in a transaction, which is committed if finish agrees. The edition counts committed edits.
func (s *Store) edit(ctx context.Context, alter func(*Edit) error, finish func(e *Edit, edition int64) error) (*Plan, error) {
	plan := &Plan{store: s, newTexts: map[int64]string{}}
	return plan, s.configure(ctx, func(tx *sql.Tx) error {
		edition, err := nextID(ctx, tx, "edition")
		if err != nil {
			return err
		}
		e := &Edit{ctx: ctx, tx: tx, plan: plan, drafts: map[int64]Job{}}
		if err := alter(e); err != nil {
			return err
		}
		if err := e.reviseJobs(); err != nil {
			return err
		}
		if err := e.removeTransformers(); err != nil {
			return err
		}
		return finish(e, edition)
	})
}

// staleJobs marks the jobs that may need a revision although their settings stay.
func (e *Edit) staleJobs(condition string, argument any) {
	e.stale = append(e.stale, jobQuery{condition, argument})
}

func (e *Edit) reviseJobs() error {
	for _, query := range e.stale {
		jobs, err := queryAll(e.ctx, e.tx, e.plan.store.scanJob, selectNewestJobs+`WHERE `+query.condition, query.argument)
		if err != nil {
			return err
		}
		for _, job := range jobs {
			if _, drafted := e.drafts[job.ID]; !drafted {
				e.drafts[job.ID] = job
			}
		}
	}
	for _, id := range slices.Sorted(maps.Keys(e.drafts)) {
		draft := e.drafts[id]
		change := Changed[Job]{}
		old, err := e.plan.store.newestJob(e.ctx, e.tx, id)
		if errors.Is(err, ErrNotFound) {
			old = Job{ID: id, Dataset: draft.Dataset, State: JobDisabled} // CreateJob gave it no revision
		} else if change.Before = &old; err != nil {
			return err
		}
		saved, err := e.plan.store.saveJob(e.ctx, e.tx, old, draft)
		if err != nil {
			return &JobError{draft, err}
		}
		if change.After = &saved; !reflect.DeepEqual(old, saved) {
			e.plan.Jobs = append(e.plan.Jobs, change)
		}
	}
	return nil
}

// A JobError is why a change cannot be made to one job.
type JobError struct {
	Job Job
	Err error
}

func (e *JobError) Error() string { return fmt.Sprintf("job %d: %v", e.Job.ID, e.Err) }
func (e *JobError) Unwrap() error { return e.Err }
