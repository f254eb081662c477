package job

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/deliver-logs/deliver/internal/engine"
	"github.com/deliver-logs/deliver/internal/engine/enginetest"
	"github.com/deliver-logs/deliver/internal/store"
)

const (
	unrepeatableSQL = `SELECT n, random() AS r, now() AS at FROM events`
	selectM         = `SELECT n AS m FROM events`
)

func renamed(from, to int) []string { return lines(`{"m":%d}`, from, to) }

func TestAnUnknownOutcomeRepeatsExactlyAcrossEditsAndCrashes(t *testing.T) {
	for name, first := range map[string]answer{"failed": keepAndFail, "cut off": keepAndHang} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			// The slice in doubt begins in the middle of a batch.
			r := f.receiver(func(rows []string) (bool, int) {
				if strings.HasPrefix(rows[0], `{"n":10,`) {
					return first(rows)
				}
				return accept(rows)
			})
			id := f.addJob(r.url, unrepeatableSQL, maxRecords(10))
			f.push(events(0, 20))
			f.awaitKept(r, 20)
			f.awaitLedger(id, fates{delivered: 10, pending: 10})
			landed := r.rows()

			f.setSQL(id, selectM)
			f.edit(id, maxRecords(3))
			f.push(events(20, 25))
			f.crash()
			r.set(accept)
			f.start()
			f.awaitLedger(id, fates{delivered: 25})
			f.sameRows(r.rows(), landed, renamed(20, 25))
		})
	}
}

func TestWhatCannotHaveLeftTakesTheNewestSQL(t *testing.T) {
	f := newFixture(t)
	r := f.receiver(having(`{"n":15}`, forbid))
	id := f.addJob(r.url, selectN, maxRecords(10))
	f.push(events(0, 30))
	f.awaitError(id, "403")
	f.awaitLedger(id, fates{delivered: 10, pending: 20})
	third := numbers(20, 30) // it may have overtaken the refused slice
	if len(r.rows()) == 10 {
		third = renamed(20, 30)
	}

	f.setSQL(id, selectM)
	f.awaitLedger(id, fates{delivered: 30})
	f.sameRows(r.rows(), numbers(0, 10), renamed(10, 20), third)
	_, accepted, _ := r.counts()
	f.equal("rows accepted", accepted, 30)
}

func TestANewDestinationNeverSeesTheOldSQL(t *testing.T) {
	f := newFixture(t)
	dead := f.receiver(keepAndHang)
	id := f.addJob(dead.url, `SELECT n, secret FROM events`)
	f.push(events(0, 10))
	f.awaitKept(dead, 10)

	f.setSQL(id, selectN)
	f.edit(id, func(j *store.Job) { j.DestinationConf, j.MaxUploadRecords = f.folder("a"), 4 })
	f.awaitLedger(id, fates{delivered: 10})
	f.sameRows(f.rows("a"), numbers(0, 10))
	f.equal("objects", len(f.objects("a")), 3)
}

func TestEachRecordArrivesOnceThroughFailuresCrashesAndEdits(t *testing.T) {
	for seed := range uint64(3) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			f := newFixture(t)
			faults, steps := rand.New(rand.NewPCG(seed, 1)), rand.New(rand.NewPCG(seed, 2))
			r := f.receiver(func(rows []string) (bool, int) {
				return []answer{forbid, keepAndFail, accept, accept, accept, accept, accept}[faults.IntN(7)](rows)
			})
			query := func(version int) string {
				return fmt.Sprintf(`SELECT CAST(text AS BIGINT) AS n, random() AS r%d FROM events WHERE n %% 10 <> 0`, version)
			}
			id := f.addJob(r.url, query(0), maxRecords(9))
			folder := f.addJob(f.folder("a"), query(0), maxRecords(6))

			var want fates
			var good, bad []string
			for step, n := 1, 0; step <= 40; step++ {
				var request []string
				for range 1 + steps.IntN(25) {
					n++
					request = append(request, events(n, n+1)...)
					switch {
					case n%10 == 0:
						want.filtered++
					case steps.IntN(15) == 0:
						request[len(request)-1] = badEvents(n, n+1)[0]
						bad = append(bad, request[len(request)-1])
					default:
						good = append(good, fmt.Sprintf(`{"n":%d`, n))
					}
				}
				requests, _, _ := r.counts()
				f.push(request)
				f.await("a request", func() bool {
					now, _, _ := r.counts()
					return now > requests || f.ledger(id).Pending < 9
				})
				switch steps.IntN(6) {
				case 0:
					f.restart()
				case 1:
					f.setSQL(id, query(step))
				case 2:
					f.edit(folder, maxRecords(1+steps.Int64N(20)))
				}
			}

			want.delivered, want.held = int64(len(good)), int64(len(bad))
			for job, rows := range map[int64]func() []string{id: r.rows, folder: func() []string { return f.rows("a") }} {
				f.awaitLedger(job, want)
				var got []string
				for _, row := range rows() {
					got = append(got, strings.Split(row, ",")[0])
				}
				f.sameRows(got, good)
				f.sameRows(contents(f.held(job)), bad)
			}
			_, _, changed := r.counts()
			f.equal("keys sent again with other rows", changed, 0)
		})
	}
}

func TestAFailingJobIsDisabledAndAProbeEnablesIt(t *testing.T) {
	f := newFixture(t, func(f *fixture) { f.cfg.DisableAfter, f.cfg.ProbeEvery = 100*time.Millisecond, 200*time.Millisecond })
	r := f.receiver(forbid)
	id := f.addJob(r.url, selectN)
	f.push(events(0, 5))
	f.await("the job to be disabled", func() bool { return f.job(id).State == store.JobAutoDisabled })
	f.push(events(5, 10))
	f.equal("claims", len(must(f.m.Needs(f.Context(), "events"))), 1)
	f.equal("metrics", []float64{f.metric("deliver_job_auto_disabled"), f.metric("deliver_job_enabled")}, []float64{1, 0})

	r.set(accept)
	f.awaitLedger(id, fates{delivered: 10})
	f.await("the job to be enabled", func() bool { return f.job(id).State == store.JobEnabled })
	f.sameRows(r.rows(), numbers(0, 10))
}

func TestAMendedLinkIsFollowed(t *testing.T) {
	f := newFixture(t)
	link := filepath.Join(f.dir, "out", "link")
	f.check(errors.Join(os.WriteFile(link+".file", nil, 0o600), os.Symlink(link+".file", link)))
	id := f.addJob(f.folder("link"), selectN)
	f.push(events(0, 5))
	f.awaitError(id, "")
	f.check(errors.Join(os.Mkdir(link+".folder", 0o700), os.Symlink(link+".folder", link+".new"), os.Rename(link+".new", link)))
	f.awaitLedger(id, fates{delivered: 5})
	f.sameRows(f.rows("link.folder"), numbers(0, 5))
}

func TestAChangeEndsALongWait(t *testing.T) {
	f := newFixture(t, func(f *fixture) { f.cfg.DisableAfter, f.cfg.ProbeEvery = time.Nanosecond, time.Hour })
	r := f.receiver(forbid)
	enabled, moved := f.addJob(r.url, selectN), f.addJob(r.url, selectN)
	f.push(events(0, 5))
	f.await("the jobs to wait", func() bool { return strings.Count(f.logged.String(), "retry_in=1h") == 2 })
	f.equal("memory while waiting", f.metric("deliver_job_output_memory_bytes"), 0.0)

	r.set(accept)
	f.edit(enabled, inState(store.JobEnabled))
	f.edit(moved, func(j *store.Job) { j.DestinationConf = f.folder("a") })
	f.awaitLedger(enabled, fates{delivered: 5})
	f.awaitLedger(moved, fates{delivered: 5})
}

func TestAJobThatKeepsMeetingCrashesGetsItsOwnEngine(t *testing.T) {
	f := newFixture(t, func(f *fixture) {
		config := engine.Config{Path: enginetest.Path(f), Timeout: 30 * time.Second}
		f.cfg.NewEngine = func() *engine.Supervisor { return engine.NewSupervisor(config) }
		config.Timeout = time.Second
		f.cfg.Engine = engine.NewSupervisor(config)
		f.Cleanup(f.cfg.Engine.Close)
	})
	id := f.addJob(f.folder("a"), `SELECT n + 0 AS n FROM events`, maxRecords(1))
	n := 0
	deliverOne := func() {
		f.push(events(n, n+1))
		n++
		f.awaitLedger(id, fates{delivered: int64(n)})
	}
	for deliverOne(); f.m.engines.count() == 0; deliverOne() {
		if n > 4*crashesToIsolate {
			t.Fatal("the job still uses the shared engine")
		}
		if f.cfg.Engine.Ready(f.Context()) == nil && f.cfg.Engine.PID() > 0 {
			f.check(syscall.Kill(f.cfg.Engine.PID(), syscall.SIGSTOP))
		}
	}
	f.cfg.Engine.Close()
	deliverOne()
	f.sameRows(f.rows("a"), numbers(0, n))

	f.edit(id, inState(store.JobDisabled))
	f.await("the engine to be let go", func() bool { return f.m.engines.count() == 0 })
}

func TestSkipDiscardsWhatIsPending(t *testing.T) {
	f := newFixture(t)
	r := f.receiver(keepAndFail)
	id := f.addJob(r.url, selectN)
	f.push(events(0, 10))
	f.awaitError(id, "500")
	f.push(events(10, 15))
	middle := time.Now()
	f.push(events(15, 18))

	if _, err := f.m.Skip(f.Context(), id, Skip{Records: 3}); !errors.Is(err, ErrConflict) {
		t.Errorf("skipping part of an upload in doubt: %v", err)
	}
	r.set(forbid)
	f.equal("skipped", must(f.m.Skip(f.Context(), id, Skip{To: middle})), int64(15))
	f.equal("skipped", must(f.m.Skip(f.Context(), id, Skip{})), int64(3))
	f.equal("error", must(f.m.Status(f.Context(), id)).ErrorMessage, "")
	r.set(accept)
	f.push(events(18, 20))
	f.equal("causes", f.awaitLedger(id, fates{delivered: 2, discarded: 18}).DiscardedBy, map[string]int64{CauseSkipped: 18})
	f.sameRows(r.rows(), numbers(0, 10), numbers(18, 20))
}

func TestMaxBacklogDiscardsOldRecords(t *testing.T) {
	f := newFixture(t)
	r := f.receiver(func([]string) (bool, int) { return false, http.StatusNotFound })
	limited := f.addJob(r.url, selectN, func(j *store.Job) { j.MaxBacklog = time.Second })
	patient := f.addJob(r.url, selectN)
	f.push(events(0, 5))
	f.equal("causes", f.awaitLedger(limited, fates{discarded: 5}).DiscardedBy, map[string]int64{CauseMaxBacklog: 5})
	f.equal("without the option", fatesOf(f.ledger(patient)), fates{pending: 5})
}

func TestRetentionTakesOnlyFromAJobDisabledByHand(t *testing.T) {
	f := newFixture(t, func(f *fixture) { f.logCfg.Retention = 10 * time.Millisecond })
	r := f.receiver(forbid)
	failing, disabled := f.addJob(r.url, selectN), f.addJob(f.folder("a"), selectN)
	idle := f.addJob(f.folder("b"), selectN, func(j *store.Job) { j.Zone = "idle" })
	f.edit(disabled, inState(store.JobDisabled))
	from := time.Now()
	f.push(events(0, 5))
	f.awaitError(failing, "403")
	r.set(accept)
	f.awaitLedger(failing, fates{delivered: 5})
	f.awaitLedger(disabled, fates{discarded: 5})
	if _, err := f.m.Replay(f.Context(), failing, Replay{From: from}); !errors.Is(err, ErrInvalid) {
		t.Errorf("replaying what is gone: %v", err)
	}

	f.edit(disabled, inState(store.JobEnabled))
	f.pushTo("idle", events(5, 8))
	f.awaitLedger(idle, fates{delivered: 3})
	f.equal("causes", f.awaitLedger(disabled, fates{delivered: 3, discarded: 5}).DiscardedBy, map[string]int64{"retention": 5})
}

func TestDamageIsLostAndItsNeighboursAreDelivered(t *testing.T) {
	f := newFixture(t)
	id := f.addJob(f.folder("a"), selectN, hourly)
	const mark = "Qx7vK2pLm9Zr"
	f.push(events(0, 5))
	f.push([]string{`{"text":"` + mark + `"}` + "\n"})
	f.push(events(5, 10))
	spoiled := 0
	for _, path := range f.files("data/log") {
		if at := strings.Index(string(must(os.ReadFile(path))), mark); at >= 0 {
			file := must(os.OpenFile(path, os.O_WRONLY, 0))
			spoiled += must(file.WriteAt([]byte{0}, int64(at)))
			f.check(file.Close())
		}
	}
	f.equal("bytes spoiled", spoiled, 1)
	f.edit(id, func(j *store.Job) { j.MaxUploadIntervalSeconds = 1 })
	f.equal("causes", f.awaitLedger(id, fates{delivered: 10, lost: 1}).LostBy, map[string]int64{"damage": 1})
	f.sameRows(f.rows("a"), numbers(0, 10))
}

func TestAReplacedLogIsReadFromItsStart(t *testing.T) {
	f := newFixture(t)
	r := f.receiver(having(`{"n":5}`, keepAndHang))
	id := f.addJob(r.url, selectN, maxRecords(5))
	f.push(events(0, 10))
	f.awaitKept(r, 10)
	f.awaitLedger(id, fates{delivered: 5, pending: 5})
	f.crash()
	f.check(os.RemoveAll(filepath.Join(f.logCfg.Dir, "log")))
	f.start()
	f.push(events(10, 15))
	f.equal("causes", f.awaitLedger(id, fates{delivered: 10, lost: 5}).LostBy, map[string]int64{CauseLogReplaced: 5})
	f.sameRows(r.rows(), numbers(0, 15))
}

func TestReplayHasItsOwnLedgerNamesAndClaim(t *testing.T) {
	f := newFixture(t)
	r := f.receiver(accept)
	id := f.addJob(r.url, castingSQL)
	f.push(events(0, 5))
	from := time.Now()
	f.push(events(5, 10), badEvents(10, 11))
	to := time.Now()
	f.push(events(11, 15))
	live := fates{delivered: 14, held: 1}
	f.awaitLedger(id, live)

	plan := must(f.m.Replay(f.Context(), id, Replay{From: from, To: to, DryRun: true}))
	f.equal("dry run", []any{plan.Records, plan.Run, must(f.m.Runs(f.Context(), id))}, []any{int64(6), (*Run)(nil), []Run{}})

	r.set(forbid)
	cancelled := must(f.m.Replay(f.Context(), id, Replay{})).Run
	f.check(f.m.CancelReplay(f.Context(), id, cancelled.ID))
	replay := must(f.m.Replay(f.Context(), id, Replay{From: from, To: to})).Run
	f.equal("claims", len(must(f.m.Needs(f.Context(), "events"))), 2)
	f.await("the replay's error", func() bool { return must(f.m.Runs(f.Context(), id))[0].ErrorMessage != "" })
	f.crash()
	r.set(accept)
	f.start()
	f.equal("the replay's ledger", fatesOf(f.awaitRuns(id).Ledger), fates{delivered: 5, held: 1})
	f.equal("the job's ledger", fatesOf(f.ledger(id)), live)
	f.equal("claims", len(must(f.m.Needs(f.Context(), "events"))), 1)
	f.sameRows(r.rows(), numbers(0, 10), numbers(11, 15), numbers(5, 10))

	// A redrive moves each record out of the ledger that counts it.
	f.setSQL(id, selectN)
	f.equal("redrives", len(must(f.m.Redrive(f.Context(), id)).Runs), 2)
	f.awaitRuns(id)
	f.awaitLedger(id, fates{delivered: 15})
	runs := must(f.m.Runs(f.Context(), id))
	f.equal("the replay's ledger", fatesOf(runs[slices.IndexFunc(runs, func(r Run) bool { return r.ID == replay.ID })].Ledger), fates{delivered: 6})
}
