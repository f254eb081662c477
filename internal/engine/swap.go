package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
)

// maxRefused keeps a request to engine-host within its size limit.
const maxRefused = 32

// A Trial is what a new binary is proved with. No job's work goes to either supervisor.
type Trial struct {
	Candidate *Supervisor
	// Current is nil if the accepted binary cannot run at all, which a swap is the cure for.
	Current *Supervisor
}

// Swap moves every supervisor to the file that is now at the engine's path, if prove accepts it.
// The file must have the given checksum, or if that is empty the fleet's. On an error nothing has changed.
func (f *Fleet) Swap(ctx context.Context, sha256 string, prove func(Trial) error) (err error) {
	if !f.swapping.TryLock() {
		return errors.New("another swap is under way")
	}
	defer f.swapping.Unlock()
	if f.broken != nil {
		return f.broken
	}
	staged, err := f.launcher.Stage()
	if err != nil {
		return err
	}
	f.refuseUntilAccepted(staged.SHA256)
	next := &build{id: staged.ID, sha256: cmp.Or(sha256, f.checksum())}
	if err := f.try(ctx, next, prove); err != nil {
		return err
	}

	// Successors start first, so that no call waits for one.
	successors := map[*Supervisor]*process{}
	for _, s := range f.members() {
		if err == nil && s.running() != nil {
			successors[s], err = f.start(next)
		}
	}
	if err = cmp.Or(err, ctx.Err()); err == nil {
		err = f.accept(next)
	}
	var moves sync.WaitGroup
	if err == nil {
		for _, s := range f.members() {
			successor := successors[s]
			delete(successors, s)
			moves.Go(func() { s.moveTo(next.id, successor) })
		}
	}
	for _, unused := range successors {
		if unused != nil {
			moves.Go(unused.stop)
		}
	}
	moves.Wait()
	return err
}

func (f *Fleet) try(ctx context.Context, next *build, prove func(Trial) error) error {
	trial := Trial{Candidate: f.outsider("candidate", next), Current: f.outsider("reference", nil)}
	defer trial.Candidate.Close()
	defer trial.Current.Close()
	if err := trial.Candidate.Ready(ctx); err != nil {
		return err
	}
	if err := trial.Current.Ready(ctx); err != nil {
		if slices.ContainsFunc(f.members(), func(s *Supervisor) bool { return s.running() != nil }) {
			return fmt.Errorf("start the current engine, to compare with: %w", err)
		}
		trial.Current = nil
	}
	return prove(trial)
}

// refuseUntilAccepted comes before the trial, which may be what brings engine-host down.
func (f *Fleet) refuseUntilAccepted(sha256 string) {
	f.accepting.Lock()
	defer f.accepting.Unlock()
	if sha256 != "" && !slices.Contains(f.refused, sha256) {
		f.refused = append(f.refused[max(len(f.refused)+1-maxRefused, 0):], sha256)
	}
}

func (f *Fleet) accept(next *build) error {
	f.accepting.Lock()
	defer f.accepting.Unlock()
	err := f.launcher.Accept(next.id)
	if err == nil {
		f.sha256, f.refused = next.sha256, nil
	}
	return err
}
