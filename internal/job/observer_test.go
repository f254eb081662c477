package job

import (
	"database/sql"
	"path/filepath"
	"testing"
	"time"

	"github.com/deliver-logs/deliver/internal/store"
)

func TestAClockThatWasSetBackGivesNoNegativeDelay(t *testing.T) {
	f := newFixture(t)
	id := f.addJob(f.folder("a"), selectN)
	f.m.observer.delivered(id, time.Now().Add(time.Hour))
	var health []store.Health
	f.await("the slice", func() bool {
		health = must(f.m.Health(f.Context(), id, time.Time{}, time.Hour))
		return len(health) > 0
	})
	f.equal("the delay", health[0].LagMillis, int64(0))
}

func TestHealthCanBeReadWhileItCannotBeWritten(t *testing.T) {
	f := newFixture(t)
	id := f.addJob(f.folder("a"), selectN)
	slicesShown := func() (n int64) {
		for _, step := range must(f.m.Health(f.Context(), id, time.Time{}, time.Hour)) {
			n += step.Slices
		}
		return n
	}
	f.m.observer.delivered(id, time.Now())
	f.await("the first slice", func() bool { return slicesShown() == 1 })

	db := must(sql.Open("sqlite", filepath.Join(f.logCfg.Dir, "deliver.db")+"?_pragma=busy_timeout(60000)"))
	defer db.Close()
	must(db.Exec(`CREATE TRIGGER no_room BEFORE INSERT ON health BEGIN SELECT RAISE(ABORT, 'full'); END`))
	f.m.observer.delivered(id, time.Now())
	f.equal("slices on a full disk", slicesShown(), int64(1))
	must(db.Exec(`DROP TRIGGER no_room`))
	f.await("the second slice", func() bool { return slicesShown() == 2 })
}
