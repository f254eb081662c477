package store

import (
	"errors"
	"slices"
	"testing"
)

func TestAChangeThatAnotherProcessOvertakesIsApprovedAgain(t *testing.T) {
	dir, ctx := t.TempDir(), t.Context()
	s, other := openAt(t, dir), openAt(t, dir)
	id := succeeds(s.CreateJob(ctx, Job{Dataset: "d"}))(t).ID
	var judged []int64
	succeeds(s.Change(ctx, Change{
		Edit: func(e *Edit) error {
			job, err := e.Job(id)
			job.Name = "renamed"
			e.UpdateJob(job)
			return err
		},
		Approve: func(plan *Plan) (err error) {
			if judged = append(judged, plan.Jobs[0].After.MaxUploadRecords); len(judged) == 1 {
				_, err = other.UpdateJob(ctx, id, func(j *Job) error { j.MaxUploadRecords = 5; return nil })
			}
			return err
		},
	}))(t)
	if job := succeeds(s.Job(ctx, id))(t); !slices.Equal(judged, []int64{0, 5}) || job.Name != "renamed" || job.MaxUploadRecords != 5 {
		t.Errorf("judged %v, and stored %+v", judged, job)
	}
}

func TestARefusedChangeLeavesNothing(t *testing.T) {
	s, ctx := openAt(t, t.TempDir()), t.Context()
	refusal := errors.New("no")
	_, err := s.Change(ctx, Change{
		Edit: func(e *Edit) error {
			_, err := e.CreateJob(Job{Dataset: "d"})
			return errors.Join(err, e.SetDatasets([]Dataset{{Name: "d", Spec: "s", Resolved: "r"}}))
		},
		Approve: func(*Plan) error { return refusal },
	})
	jobs, datasets := succeeds(s.Jobs(ctx))(t), succeeds(s.Datasets(ctx))(t)
	if generation := succeeds(s.Generation(ctx))(t); !errors.Is(err, refusal) || len(jobs)+len(datasets) > 0 || generation != 0 {
		t.Errorf("%v, leaving %v, %v and generation %d", err, jobs, datasets, generation)
	}
}
