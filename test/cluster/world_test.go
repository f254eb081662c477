//go:build integration

// Package cluster tests several servers on a real Kafka, PostgreSQL and S3.
//
//	scripts/test-integration ./test/cluster -v -seed 7 -rounds 3
package cluster

import (
	"compress/gzip"
	"crypto/rand"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/deliver-logs/deliver/internal/bucket"
	"github.com/deliver-logs/deliver/internal/bucket/buckettest"
	"github.com/deliver-logs/deliver/internal/store/pgtest"
	"github.com/deliver-logs/deliver/test/harness"
)

type object = harness.Object

const dataset = "http_requests"

// A world is one installation, with topics, a database and a bucket of its own.
type world struct {
	t         *testing.T
	prefix    string
	env, args []string
	kafka     *kgo.Client
	admin     *kadm.Client
}

func newWorld(t *testing.T, partitions int) *world {
	w := &world{t: t, prefix: "t" + rand.Text()[:8]}
	broker := os.Getenv("DELIVER_TEST_KAFKA")
	w.env = []string{
		"DELIVER_KAFKA=kafka://" + broker + "/" + w.prefix,
		"DELIVER_DATABASE=" + pgtest.NewDatabase(t),
		"DELIVER_BUCKET=" + buckettest.NewS3(t).URL(),
		"DELIVER_STORE_KEY=" + strings.Repeat("k", 32),
	}
	// A small cache makes jobs fetch from the broker too.
	w.args = []string{"--kafka-partitions", fmt.Sprint(partitions), "--kafka-session-timeout", "4s", "--kafka-cache", "1MiB"}
	w.kafka = must(kgo.NewClient(kgo.SeedBrokers(broker), kgo.RecordPartitioner(kgo.ManualPartitioner())))(t)
	t.Cleanup(w.kafka.Close)
	w.admin = kadm.NewClient(w.kafka)
	return w
}

func (w *world) topic() string { return w.prefix + "." + dataset }

func (w *world) newServer() *harness.Server {
	s := harness.New(w.t, w.args...)
	s.Env = append(s.Env, w.env...)
	return s
}

func (w *world) start() *harness.Server {
	s := w.newServer()
	s.Start()
	return s
}

// sharing waits until the servers have all of the partitions among them, and each has some.
func (w *world) sharing(partitions int, servers ...*harness.Server) {
	w.t.Helper()
	harness.Eventually(w.t, "the servers to share the partitions", func() bool {
		total := 0
		for _, s := range servers {
			owned := int(s.Metric(`deliver_kafka_owned_partitions{dataset="` + dataset + `"}`))
			if total += owned; owned == 0 {
				return false
			}
		}
		return total == partitions
	})
}

// A job delivers to a bucket of its own.
type job struct {
	harness.Resource
	s3 buckettest.S3
}

func (w *world) newJob(s *harness.Server, collection string, settings object) job {
	j := job{s3: buckettest.NewS3(w.t)}
	settings["dataset"], settings["enabled"], settings["max_upload_interval_seconds"] = dataset, true, 1
	settings["destination_conf"] = j.s3.URL()
	j.Resource = s.Create(collection, settings)
	return j
}

// rows returns, sorted, the rows of every object in the job's bucket.
func (j job) rows(t *testing.T) []string {
	t.Helper()
	objects := must(bucket.Open(j.s3.URL()))(t)
	var rows []string
	// MinIO keeps a folder for each object.
	folder := os.DirFS(filepath.Join(os.Getenv("DELIVER_TEST_S3_DATA"), j.s3.Bucket, j.s3.Folder))
	for _, key := range must(fs.Glob(folder, "*.log.gz"))(t) {
		body := must(objects.Get(t.Context(), key, bucket.Range{}))(t)
		text := must(io.ReadAll(must(gzip.NewReader(body))(t)))(t)
		body.Close()
		rows = append(rows, strings.Fields(string(text))...)
	}
	slices.Sort(rows)
	return rows
}

func must[T any](result T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return result
	}
}

// rays returns records with consecutive RayIDs.
func rays(from, to int) (records []string) {
	for n := from; n < to; n++ {
		records = append(records, fmt.Sprintf(`{"RayID":"%d"}`, n))
	}
	return records
}

func sameRows(t *testing.T, what string, got, want []string) {
	t.Helper()
	if want = slices.Sorted(slices.Values(want)); !slices.Equal(got, want) {
		t.Errorf("%s has %d rows, %d of them distinct; want %d", what, len(got), len(slices.Compact(slices.Clone(got))), len(want))
	}
}

// reaches waits for a job's ledger to be just so.
func reaches(t *testing.T, s *harness.Server, j job, want harness.Ledger) {
	t.Helper()
	var got harness.Ledger
	defer func() {
		if got != want {
			t.Logf("the ledger is %+v", got)
		}
	}()
	harness.Eventually(t, fmt.Sprintf("the ledger %+v", want), func() bool {
		got = s.Ledger(j.Resource)
		return got == want
	})
}
