package transform_test

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/deliver-logs/deliver/internal/engine"
	"github.com/deliver-logs/deliver/internal/engine/enginetest"
	"github.com/deliver-logs/deliver/internal/transform"
)

const numbersSpec = "name: t\nfields: {n: int, s: string, list: array<int>}\n"

func compile(t *testing.T, config engine.Config, sql string) (*transform.Transformer, *engine.Supervisor) {
	t.Helper()
	config.Path = enginetest.Path(t)
	supervisor := engine.NewSupervisor(config)
	t.Cleanup(supervisor.Close)
	transformer, err := transform.Compile(t.Context(), transform.Config{Engine: supervisor, Datasets: catalogWith(t, numbersSpec), SQL: sql})
	if err != nil {
		t.Fatal(err)
	}
	return transformer, supervisor
}

func numbered(from, to int) string {
	var lines strings.Builder
	for n := from; n < to; n++ {
		fmt.Fprintf(&lines, "{\"n\":%d}\n", n)
	}
	return lines.String()
}

func TestKilledOrFrozenEngineLosesAndRepeatsNothing(t *testing.T) {
	for _, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGSTOP} {
		t.Run(signal.String(), func(t *testing.T) {
			t.Parallel()
			var restarts atomic.Int64
			config := engine.Config{Timeout: 2 * time.Second, OnRestart: func() { restarts.Add(1) }}
			transformer, supervisor := compile(t, config, "SELECT n + 1 AS n FROM t")
			input, want := numbered(0, 2000), numbered(1, 2001)

			var workers sync.WaitGroup
			for worker := range 3 {
				workers.Go(func() {
					for batch := 1; restarts.Load() < 2; batch++ {
						if pid := supervisor.PID(); worker == 0 && batch%10 == 0 && pid != 0 {
							_ = syscall.Kill(pid, signal) // it may have gone already
						}
						var got result
						if err := got.try(t, transformer, input); err != nil || got.String() != want {
							t.Errorf("batch %d: %+v, %v", batch, got.Counts, err)
							return
						}
					}
				})
			}
			workers.Wait()
		})
	}
}

func TestFrozenIdleEngineIsReplaced(t *testing.T) {
	t.Parallel()
	_, supervisor := compile(t, engine.Config{Timeout: 2 * time.Second}, "SELECT n FROM t")
	frozen := supervisor.PID()
	if err := syscall.Kill(frozen, syscall.SIGSTOP); err != nil {
		t.Fatal(err)
	}
	for deadline := time.Now().Add(time.Minute); supervisor.PID() == frozen; time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the health check did not end the frozen engine")
		}
	}
	if err := supervisor.Ready(t.Context()); err != nil || supervisor.PID() == 0 {
		t.Fatalf("no new engine: %v", err)
	}
}

func TestCloseEndsAFrozenEngine(t *testing.T) {
	t.Parallel()
	_, supervisor := compile(t, engine.Config{Timeout: time.Hour}, "SELECT n FROM t")
	pid := supervisor.PID()
	if err := syscall.Kill(pid, syscall.SIGSTOP); err != nil {
		t.Fatal(err)
	}
	supervisor.Close()
	if err := syscall.Kill(pid, 0); !errors.Is(err, syscall.ESRCH) {
		t.Errorf("the engine is still there: %v", err)
	}
}

func TestEngineInheritsNothing(t *testing.T) {
	t.Setenv("DELIVER_TEST_SECRET", "hunter2")
	_, supervisor := compile(t, engine.Config{}, "SELECT n FROM t")
	environment, err := os.ReadFile(fmt.Sprintf("/proc/%d/environ", supervisor.PID()))
	if err != nil || !strings.Contains(string(environment), "DELIVER_ENGINE_COOKIE") || strings.Contains(string(environment), "hunter2") {
		t.Errorf("environment %q, %v", environment, err)
	}
	if stdin, err := os.Readlink(fmt.Sprintf("/proc/%d/fd/0", supervisor.PID())); stdin != os.DevNull {
		t.Errorf("standard input is %q, %v", stdin, err)
	}
}

// Each value is within the engine's limit for one; only their sum passes its memory.
const hungrySQL = "SELECT n, length(concat(repeat('a', n), repeat('b', n), repeat('c', n), repeat('d', n))) AS size FROM t"

func TestOnlyTheRecordThatExhaustsMemoryIsHeld(t *testing.T) {
	t.Parallel()
	transformer, _ := compile(t, engine.Config{MemoryLimit: 32 << 20, Timeout: time.Minute}, hungrySQL)
	var got result
	got.run(t, transformer, numbered(0, 300)+"{\"n\":15000000}\nbad\n"+numbered(300, 500))
	var want string
	for n := range 500 {
		want += fmt.Sprintf("{\"n\":%d,\"size\":%d}\n", n, 4*n)
	}
	want += "held 301: the engine needed more than its 32 MiB of memory\nheld 302: not a valid JSON object\n"
	if got.String() != want {
		t.Errorf("got %+v\n%s", got.Counts, got.Held)
	}
}

func TestQueryThatExhaustsTheEngineOnEveryRecordFails(t *testing.T) {
	slowSQL := "SELECT concat(''"
	for i := range 500 {
		slowSQL += fmt.Sprintf(", md5(repeat('a', n - %d))", i)
	}
	slowSQL += ") AS s FROM t"
	for want, c := range map[string]struct {
		config engine.Config
		sql    string
	}{
		"needed more than its 32 MiB of memory": {engine.Config{MemoryLimit: 32 << 20, Timeout: time.Minute}, hungrySQL},
		"gave no answer within 1s":              {engine.Config{Timeout: time.Second}, slowSQL},
	} {
		t.Run(want, func(t *testing.T) {
			transformer, _ := compile(t, c.config, c.sql)
			err := new(result).try(t, transformer, numbered(15_000_000, 15_000_004))
			if want := "the query failed on every record tried: the engine " + want; err == nil || err.Error() != want {
				t.Errorf("got %v, want %s", err, want)
			}
		})
	}
}

func TestLargeOutput(t *testing.T) {
	t.Parallel()
	// The engine's reply is too large for the batch, though not for any one record.
	transformer, _ := compile(t, engine.Config{Timeout: time.Minute}, "SELECT repeat('x', n) AS s FROM t")
	var got result
	got.run(t, transformer, strings.Repeat("{\"n\":10000000}\n", 7))
	if got.Counts.Passed != 7 || len(got.Rows) != 7*(10_000_000+len("{\"s\":\"\"}\n")) {
		t.Errorf("got %d bytes, %+v", len(got.Rows), got.Counts)
	}

	transformer, _ = compile(t, engine.Config{Timeout: time.Minute}, "SELECT s, unnest(list) AS n FROM t")
	got = result{}
	got.run(t, transformer, fmt.Sprintf("{\"s\":%q,\"list\":[%s1]}\n{\"s\":\"\",\"list\":[1]}\n", strings.Repeat("x", 1<<20), strings.Repeat("1,", 1<<16)))
	if want := "{\"s\":\"\",\"n\":1}\nheld 1: output is over 64 MiB\n"; got.String() != want {
		t.Errorf("got %.200s, want %s", &got, want)
	}
}

func TestRecordWithLargeOutputComesWholeAndAlone(t *testing.T) {
	t.Parallel()
	transformer, _ := compile(t, engine.Config{Timeout: time.Minute}, "SELECT s, unnest(list) AS n FROM t")
	s := strings.Repeat("x", 1<<20)
	input := fmt.Sprintf("{\"s\":\"\",\"list\":[1]}\n{\"s\":%q,\"list\":[%s1]}\n", s, strings.Repeat("1,", 9))
	var outputs []string
	err := transformer.Run(t.Context(), transform.Batch{Records: []byte(input)}, func(out *transform.Output) error {
		if out.Counts.Read > 0 && int(out.Ends[len(out.Ends)-1]) == len(out.Data) {
			outputs = append(outputs, string(out.Data))
		}
		return nil
	})
	want := []string{"{\"s\":\"\",\"n\":1}\n", strings.Repeat(fmt.Sprintf("{\"s\":%q,\"n\":1}\n", s), 10)}
	if err != nil || !slices.Equal(outputs, want) {
		t.Errorf("got %.40q, %v", outputs, err)
	}
}

func TestArchivePassesRecordsAsTheyCame(t *testing.T) {
	ds, err := catalogWith(t, numbersSpec).Lookup("t")
	if err != nil {
		t.Fatal(err)
	}
	var got result
	got.run(t, transform.Archive(ds), "{ \"N\": \"any\", \"x\": 1.0 }\n{\"n\":\n{\"x\":1}\n")
	if want := "{ \"N\": \"any\", \"x\": 1.0 }\nheld 2: not a valid JSON object\nheld 3: no field of the dataset\n"; got.String() != want {
		t.Errorf("got %s, want %s", &got, want)
	}
}
