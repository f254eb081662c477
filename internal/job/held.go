package job

import (
	"bytes"
	"context"
	"errors"
	"io"
	"strings"
	"time"

	"github.com/deliver-logs/deliver/internal/capnp"
	"github.com/deliver-logs/deliver/internal/held"
	"github.com/deliver-logs/deliver/internal/store"
	"github.com/deliver-logs/deliver/internal/transform"
)

// MaxListedContent is how much of a record a list shows. CopyHeld gives all of it.
const MaxListedContent = 64 << 10

// HeldQuery selects a page of held records.
type HeldQuery struct {
	// After is the last id of the page before, or 0.
	After int64
	Limit int
	// Content asks for the records themselves, which are raw.
	Content bool
}

// HeldRecord describes a held record.
type HeldRecord struct {
	ID int64 `json:"id"`
	// Run is the replay whose ledger counts the record, or 0 for the job's own.
	Run    int64     `json:"run"`
	HeldAt time.Time `json:"held_at"`
	held.Entry
	// Record is set only if it was asked for. It is cut short if Size is over MaxListedContent.
	Record string `json:"record,omitempty"`
}

// Held lists a job's held records, oldest first.
func (m *Manager) Held(ctx context.Context, jobID int64, query HeldQuery) ([]HeldRecord, error) {
	job, err := m.store.Job(ctx, jobID)
	if err != nil {
		return nil, err
	}
	limit := listLength(query.Limit)
	objects, err := m.store.HeldObjects(ctx, jobID, query.After+1, limit)
	if err != nil {
		return nil, err
	}
	list := []HeldRecord{}
	for _, o := range objects {
		first := max(o.FirstID+o.Redriven, query.After+1)
		wanted := interval{first, min(o.FirstID+o.Records, first+int64(limit-len(list)))}
		if wanted.count() == 0 {
			continue
		}
		records, err := m.listObject(ctx, o, wanted, query.Content)
		if errors.Is(err, held.ErrDamaged) {
			// They stay listed, so that damage to one object hides no others.
			records = nil
			for id := wanted.from; id < wanted.to; id++ {
				records = append(records, HeldRecord{ID: id, Run: o.Holder.ID, HeldAt: o.HeldAt, Entry: held.Entry{Reason: err.Error()}})
			}
		} else if err != nil {
			return nil, err
		}
		list = append(list, records...)
	}
	if query.Content {
		m.makeReadable(job, list)
	}
	return list, nil
}

// makeReadable turns Cap'n Proto messages into text.
func (m *Manager) makeReadable(job store.Job, list []HeldRecord) {
	ds, _ := m.cfg.Datasets.Lookup(job.Dataset) // without it, they are shown in base64
	var lines []byte
	for _, record := range list {
		lines = append(append(lines, record.Record...), '\n')
	}
	lines = transform.Readable(ds, lines)
	for i := range list {
		var line []byte
		line, lines, _ = bytes.Cut(lines, []byte{'\n'})
		list[i].Record = string(line)
	}
}

func (m *Manager) listObject(ctx context.Context, o store.HeldObject, wanted interval, withContent bool) (list []HeldRecord, err error) {
	r, err := held.Open(ctx, m.cfg.Held, o.Key)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	for i, entry := range r.Entries {
		id := o.FirstID + int64(i)
		if id >= wanted.to {
			break
		}
		var content strings.Builder
		if withContent {
			shown := entry
			if o.Oversize {
				shown.Size = MaxListedContent // nothing follows it, so the rest need not be read
			}
			if err := r.CopyNext(&content, shown, MaxListedContent); err != nil {
				return nil, err
			}
		}
		if wanted.has(id) {
			list = append(list, HeldRecord{ID: id, Run: o.Holder.ID, HeldAt: o.HeldAt, Entry: entry, Record: content.String()})
		}
	}
	return list, nil
}

// CopyHeld writes one held record as it was received, without a newline.
func (m *Manager) CopyHeld(ctx context.Context, jobID, recordID int64, w io.Writer) error {
	objects, err := m.store.HeldObjects(ctx, jobID, recordID, 1)
	if err != nil {
		return err
	}
	if len(objects) == 0 || recordID < objects[0].FirstID+objects[0].Redriven {
		return store.ErrNotFound
	}
	r, err := held.Open(ctx, m.cfg.Held, objects[0].Key)
	if err != nil {
		return err
	}
	defer r.Close()
	for i, entry := range r.Entries {
		if objects[0].FirstID+int64(i) == recordID {
			return r.CopyNext(&capnp.Originals{W: w}, entry, entry.Size)
		}
		if err := r.CopyNext(io.Discard, entry, 0); err != nil {
			return err
		}
	}
	return store.ErrNotFound
}

// Redrive says what a redrive has taken on.
type Redrive struct {
	Records int64 `json:"records"`
	// Runs has one for the job's own held records, and one for those of each replay.
	Runs []Run `json:"runs"`
}

// Redrive starts to put all that a job holds through its current SQL. What fails again is held
// again, under a new id. Records over the size limit stay as they are.
func (m *Manager) Redrive(ctx context.Context, jobID int64) (Redrive, error) {
	var redrive Redrive
	job, log, err := m.jobAndLog(ctx, jobID)
	if err != nil {
		return redrive, err
	}
	if job.State == store.JobDisabled {
		return redrive, errDisabled
	}
	ids, err := m.store.StartRedrive(jobID, log.ID())
	if errors.Is(err, store.ErrRedriving) {
		return redrive, conflict("%v", err)
	} else if err != nil {
		return redrive, err
	}
	redrive.Runs, err = m.started(ctx, jobID, ids...)
	for _, run := range redrive.Runs {
		redrive.Records += run.Ledger.Read + run.Ledger.Pending
	}
	return redrive, err
}

// DeleteHeld discards all that a job holds, ends any redrive of it, and returns how many records that was.
func (m *Manager) DeleteHeld(ctx context.Context, jobID int64) (deleted int64, err error) {
	if _, err := m.store.Job(ctx, jobID); err != nil {
		return 0, err
	}
	redrives, err := m.activeRedrives(ctx, jobID)
	if err != nil {
		return 0, err
	}
	err = m.whilePaused(ctx, jobID, func(key store.RunKey) bool { return redrives[key] }, func() (err error) {
		deleted, err = m.store.DeleteHeld(jobID)
		return err
	})
	m.noteDiscarded("an operator deleted held records", jobID, deleted)
	return deleted, err
}

func (m *Manager) activeRedrives(ctx context.Context, jobID int64) (map[store.RunKey]bool, error) {
	runs, err := m.store.Runs(ctx, jobID)
	redrives := map[store.RunKey]bool{}
	for _, run := range runs {
		if run.Kind == store.RunRedrive && run.FinishedAt.IsZero() {
			redrives[run.RunKey] = true
		}
	}
	return redrives, err
}

func (m *Manager) noteDiscarded(message string, jobID, records int64) {
	if records > 0 {
		m.log.Warn(message, "job", jobID, "records", records)
		m.observer.settled(jobID, store.Ledger{Discarded: records})
		signal(m.sweepSoon)
	}
}

// expireHeld discards the records that have been held for longer than MaxHeldAge, those of disabled jobs too.
func (m *Manager) expireHeld(ctx context.Context, now time.Time) error {
	if m.cfg.MaxHeldAge == 0 {
		return nil
	}
	before := now.Add(-m.cfg.MaxHeldAge)
	jobs, err := m.store.JobsToExpire(ctx, before)
	for _, jobID := range jobs {
		err = errors.Join(err, m.expireHeldOf(ctx, jobID, before))
	}
	return err
}

func (m *Manager) expireHeldOf(ctx context.Context, jobID int64, before time.Time) error {
	redrives, err := m.activeRedrives(ctx, jobID)
	if err != nil {
		return err
	}
	expire := func() error {
		expired, err := m.store.ExpireHeld(jobID, before)
		if err == nil {
			m.noteDiscarded("held records passed the age limit, and were discarded", jobID, expired)
		}
		return err
	}
	// Records may expire all the time, and a pause would hold up the job's other runs.
	if len(redrives) == 0 {
		return expire()
	}
	return m.whilePaused(ctx, jobID, func(key store.RunKey) bool { return redrives[key] }, expire)
}
