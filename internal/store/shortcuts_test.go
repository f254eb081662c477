package store

import "context"

// Shortcuts for tests: each changes one thing, with no approval or audit entry.

func (s *Store) changeJob(ctx context.Context, edit func(*Edit) (id int64, err error)) (Job, error) {
	var id int64
	_, err := s.Change(ctx, Change{Edit: func(e *Edit) (err error) {
		id, err = edit(e)
		return err
	}})
	if err != nil {
		return Job{}, err
	}
	return s.Job(ctx, id)
}

// CreateJob is Edit.CreateJob alone.
func (s *Store) CreateJob(ctx context.Context, draft Job) (Job, error) {
	return s.changeJob(ctx, func(e *Edit) (int64, error) { return e.CreateJob(draft) })
}

// UpdateJob stores what change makes of a job.
func (s *Store) UpdateJob(ctx context.Context, id int64, change func(*Job) error) (Job, error) {
	return s.changeJob(ctx, func(e *Edit) (int64, error) {
		job, err := e.Job(id)
		if err != nil {
			return id, err
		}
		err = change(&job)
		e.UpdateJob(job)
		return id, err
	})
}

// CreateTransformer stores a transformer and its first version.
func (s *Store) CreateTransformer(ctx context.Context, draft TransformerDraft) (saved Transformer, err error) {
	_, err = s.Change(ctx, Change{Edit: func(e *Edit) (err error) {
		saved, err = e.SaveTransformer(nil, draft)
		return err
	}})
	return saved, err
}

// UpdateTransformer is Edit.SaveTransformer alone.
func (s *Store) UpdateTransformer(ctx context.Context, id int64, draft TransformerDraft) (saved Transformer, err error) {
	_, err = s.Change(ctx, Change{Edit: func(e *Edit) error {
		old, err := e.Transformer(id)
		if err == nil {
			saved, err = e.SaveTransformer(&old, draft)
		}
		return err
	}})
	return saved, err
}
