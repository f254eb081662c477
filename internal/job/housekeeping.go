package job

import (
	"context"
	"time"
)

const (
	// KeepHistory is how long receipts and health are kept, unless Config says otherwise.
	KeepHistory = 30 * 24 * time.Hour
	// keepMinutes is how long health is kept by the minute, before it is merged into hours.
	keepMinutes = 48 * time.Hour

	pollEvery   = time.Second
	houseEvery  = 30 * time.Second
	prunesEvery = time.Hour
)

// watchStore picks up changes that this process was not told of. It is one query for all jobs.
func (m *Manager) watchStore() {
	for wait := pollEvery; ; {
		if sleep(m.working, wait, m.reloadSoon); m.working.Err() != nil {
			return
		}
		wait = pollEvery
		if err := m.Reload(m.working); err != nil {
			m.report("reload jobs", err)
			wait = 3 * pollEvery
		}
	}
}

func (m *Manager) keepHouse() {
	var pruned time.Time
	for ctx := m.working; ctx.Err() == nil; sleep(ctx, houseEvery, m.sweepSoon) {
		now := time.Now()
		m.report("expire held records", m.expireHeld(ctx, now))
		m.report("delete held records", m.sweep(ctx, now))
		m.report("store health history", m.observer.flush())
		if now.Sub(pruned) >= prunesEvery {
			pruned = now
			m.report("prune history", m.prune(ctx, now))
		}
	}
}

// report logs the failure of a task that nobody waits for.
func (m *Manager) report(task string, err error) {
	if err != nil && m.working.Err() == nil {
		m.log.Error("could not "+task, "error", err)
	}
}

// sweep deletes the objects of held records that were redriven, deleted, or never committed.
func (m *Manager) sweep(ctx context.Context, now time.Time) error {
	for {
		keys, err := m.store.ExpiredHeldKeys(ctx, now)
		if err != nil || len(keys) == 0 {
			return err
		}
		for _, key := range keys {
			if err := m.cfg.Held.Delete(ctx, key); err != nil {
				return err
			}
		}
		if err := m.store.ForgetHeldKeys(keys); err != nil {
			return err
		}
	}
}

func (m *Manager) prune(ctx context.Context, now time.Time) error {
	jobs, err := m.store.Jobs(ctx)
	if err != nil {
		return err
	}
	for _, job := range jobs {
		if now.Sub(job.CreatedAt) < min(keepMinutes, m.cfg.HistoryRetention) || ctx.Err() != nil {
			continue
		}
		if err := m.store.PruneHistory(job.ID, now.Add(-m.cfg.HistoryRetention), now.Add(-keepMinutes)); err != nil {
			return err
		}
	}
	return nil
}
