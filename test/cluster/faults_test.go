//go:build integration

package cluster

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/deliver-logs/deliver/test/harness"
)

var (
	seed   = flag.Uint64("seed", 1, "decides the order of the faults, and whom they strike")
	rounds = flag.Int("rounds", 1, "how often to inject each fault")
)

const (
	partitions = 6
	secret     = "203.0.113.77"
	zone       = "z1"
)

// A request is records with consecutive numbers. Each 10th is filtered, and each 501st fails a cast.
type request struct {
	from, to     int
	zone         string
	acknowledged bool
}

func (r request) body() string {
	var body strings.Builder
	for n := r.from; n < r.to; n++ {
		ray := strconv.Itoa(n)
		if n%501 == 1 {
			ray = "x" + ray
		}
		fmt.Fprintf(&body, `{"RayID":%q,"ClientIP":%q,"EdgeResponseStatus":%d,"ClientRequestPath":"/%0300d"}`+"\n", ray, secret, n%10, n)
	}
	return body.String()
}

func query(version int) object {
	return object{"name": "numbers", "code": fmt.Sprintf(
		"SELECT CAST(RayID AS BIGINT) AS n, %d AS version FROM http_requests WHERE EdgeResponseStatus <> 0", version)}
}

// expect adds the request's records to a ledger, and returns the numbers that give rows.
func (r request) expect(l *harness.Ledger) (rows []int) {
	for n := r.from; n < r.to; n++ {
		switch l.Read++; {
		case n%10 == 0:
			l.Filtered++
		case n%501 == 1:
			l.Held++
		default:
			l.Delivered++
			rows = append(rows, n)
		}
	}
	return rows
}

type senders struct {
	servers []*harness.Server

	mu       sync.Mutex
	next     int
	requests []request
}

// send pushes to any server, up or down. Some requests are several messages, and so a transaction.
func (s *senders) send(ctx context.Context, random *rand.Rand) {
	size := 5 + random.IntN(200)
	if random.IntN(25) == 0 {
		size = 7000
	}
	s.mu.Lock()
	r := request{from: s.next, to: s.next + size, zone: []string{"", zone, "z2"}[random.IntN(3)]}
	s.next = r.to
	s.mu.Unlock()
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	reply, err := s.servers[random.IntN(len(s.servers))].Send(ctx, harness.AdminToken, http.MethodPost,
		"/ingest/"+dataset+"?zone="+r.zone, strings.NewReader(r.body()))
	r.acknowledged = err == nil && reply.Status == http.StatusOK
	s.mu.Lock()
	defer s.mu.Unlock()
	s.requests = append(s.requests, r)
}

func (s *senders) start(ctx context.Context) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	for i := range uint64(4) {
		running.Go(func() {
			for random := rand.New(rand.NewPCG(*seed, i)); ctx.Err() == nil; time.Sleep(60 * time.Millisecond) {
				s.send(ctx, random)
			}
		})
	}
	return func() { cancel(); running.Wait() }
}

// crash ends a server of scripts/test-integration, which starts it again.
func crash(t *testing.T, name string, signal syscall.Signal) {
	pid := func() string { return string(must(os.ReadFile(os.Getenv("DELIVER_TEST_" + name + "_PIDFILE")))(t)) }
	before := pid()
	if err := syscall.Kill(must(strconv.Atoi(strings.TrimSpace(before)))(t), signal); err != nil {
		t.Fatal(err)
	}
	harness.Eventually(t, name+" to start again", func() bool { return pid() != before })
}

func TestEveryRecordArrivesOnceThroughFaults(t *testing.T) {
	w := newWorld(t, partitions)
	pods, spare := []*harness.Server{w.start(), w.start(), w.start()}, w.newServer()
	version := 1
	transformer := pods[0].Create(harness.Transformers, query(version))
	all := w.newJob(pods[1], harness.Jobs, object{"transformer_id": transformer.ID, "max_upload_records": 1000})
	zoned := w.newJob(pods[2], "/client/v4/zones/"+zone+"/logpush/jobs", object{"transformer_id": transformer.ID})
	w.sharing(partitions, pods...)
	traffic := &senders{servers: append(slices.Clone(pods), spare)}
	stop := traffic.start(t.Context())
	defer stop()

	// flowing waits until each of the servers is ready, and has delivered more.
	flowing := func(servers ...*harness.Server) {
		for _, s := range servers {
			harness.Eventually(t, "a server to be ready", func() bool { return s.Call("GET", "/readyz", nil).Status == http.StatusOK })
			series := fmt.Sprintf(`deliver_job_records_total{fate="delivered",job_id="%d"}`, all.ID)
			before := s.Metric(series)
			harness.Eventually(t, "a server to deliver", func() bool { return s.Metric(series) > before })
		}
	}
	// A pause lasts until the others have taken over and changed the SQL.
	pause := func(victim *harness.Server, others []*harness.Server) {
		wake := victim.Pause()
		defer wake()
		w.sharing(partitions, others...)
		version++
		harness.Result[object](others[0], "PUT", transformer.Path, query(version))
		flowing(others...)
	}
	kill := func(victim *harness.Server, others []*harness.Server) {
		victim.Kill()
		w.sharing(partitions, others...)
		victim.Start()
	}
	faults := map[string]func(victim *harness.Server, others []*harness.Server){
		"kill": kill, "kill again": kill, "pause": pause, "pause again": pause,
		"add one and remove one": func(victim *harness.Server, others []*harness.Server) {
			spare.Start()
			flowing(spare)
			victim.Stop()
			w.sharing(partitions, others[0], others[1], spare)
			victim.Start()
			spare.Stop()
		},
		"restart the broker":   func(*harness.Server, []*harness.Server) { crash(t, "KAFKA", syscall.SIGKILL) },
		"restart the database": func(*harness.Server, []*harness.Server) { crash(t, "POSTGRES", syscall.SIGQUIT) },
	}
	random := rand.New(rand.NewPCG(*seed, 0))
	order := slices.Repeat(slices.Sorted(maps.Keys(faults)), *rounds)
	random.Shuffle(len(order), func(i, j int) { order[i], order[j] = order[j], order[i] })
	for _, name := range order {
		began, victim := time.Now(), random.IntN(len(pods))
		faults[name](pods[victim], slices.Delete(slices.Clone(pods), victim, victim+1))
		w.sharing(partitions, pods...)
		flowing(pods...)
		t.Logf("%s (server %d): flowing again after %s", name, victim, time.Since(began).Round(time.Second))
	}
	stop()

	// A request whose sender gave up may still land, until its server has stopped.
	for _, s := range pods {
		s.Stop()
	}
	pods[0].Start()
	got := pods[0].Settled(all.Resource)
	numbers := numbersOf(t, all.rows(t), version)
	var want, wantZoned harness.Ledger
	var rows, zonedRows []int
	var doubtful, long int
	for _, r := range traffic.requests {
		if !r.acknowledged {
			// It counts whole if any of it arrived.
			if i, _ := slices.BinarySearch(numbers, r.from); i == len(numbers) || numbers[i] >= r.to {
				continue
			}
			doubtful++
		} else if r.to-r.from > 1000 {
			long++
		}
		if rows = append(rows, r.expect(&want)...); r.zone == zone {
			zonedRows = append(zonedRows, r.expect(&wantZoned)...)
		}
	}
	t.Logf("seed %d: %+v; %d transactions, and %d requests that were stored but not acknowledged", *seed, want, long, doubtful)
	if slices.Sort(rows); got != want || !slices.Equal(numbers, rows) || long == 0 {
		t.Errorf("the bucket has %d rows and the ledger is %+v; want %d and %+v", len(numbers), got, len(rows), want)
	}
	got = pods[0].Settled(zoned.Resource)
	if slices.Sort(zonedRows); got != wantZoned || !slices.Equal(numbersOf(t, zoned.rows(t), version), zonedRows) {
		t.Errorf("the zone's rows differ, or its ledger: %+v, want %+v", got, wantZoned)
	}
	for _, s := range traffic.servers {
		if strings.Contains(s.Log(), secret) {
			t.Error("a server's log shows a record's value")
		}
	}
}

// numbersOf returns the rows' numbers in order. Some row must be of the newest SQL.
func numbersOf(t *testing.T, rows []string, newest int) []int {
	numbers, seen := make([]int, len(rows)), false
	for i, row := range rows {
		var version int
		if _, err := fmt.Sscanf(row, `{"n":%d,"version":%d}`, &numbers[i], &version); err != nil {
			t.Fatalf("a row is not the SQL's: %s", row)
		}
		seen = seen || version == newest
	}
	if !seen {
		t.Error("no row was made by the newest SQL")
	}
	slices.Sort(numbers)
	return numbers
}
