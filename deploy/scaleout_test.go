//go:build integration

package deploy

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/prometheus/common/model"

	"github.com/deliver-logs/deliver/internal/store/pgtest"
	"github.com/deliver-logs/deliver/test/harness"
)

const (
	inCluster   = "cluster.enabled=true,cluster.existingSecret=cluster,storeKey.existingSecret=cluster"
	autoscaling = "cluster.autoscaling.enabled=true,cluster.autoscaling.prometheusAddress=http://prometheus:9090"
)

// ownKafka is the real broker, with a prefix that no other test has.
func ownKafka() string { return "kafka://" + os.Getenv("DELIVER_TEST_KAFKA") + "/" + rand.Text() }

// wantOneService makes a job on one server and pushes to the other, then has the first leave.
func wantOneService(t *testing.T, first, second server) {
	t.Helper()
	for _, s := range []server{first, second} {
		s.await("the server to be ready", func() bool { return s.answers("/readyz") })
	}
	receiver := harness.NewReceiver(t)
	first.createJob("http_requests", receiver.S3("secret"), 1)
	second.push("http_requests", "1")
	harness.Eventually(t, "the first row", func() bool { return len(receiver.Rows()) > 0 })
	first.stop()
	for i := range 7 {
		second.push("http_requests", fmt.Sprint(i+2))
	}
	harness.Eventually(t, "the other rows", func() bool { return len(receiver.Rows()) >= 8 })
	second.stop()
	harness.Equal(t, "the rows", strings.NewReplacer(`{"RayID":"`, "", `"}`, "").Replace(strings.Join(receiver.Rows(), "")), "12345678")
}

func testManyPods(t *testing.T, n namespace) {
	n.createSecret("cluster", object{"kafka": ownKafka(), "database": pgtest.NewDatabase(t), "bucket": "/bucket", "key": rand.Text() + rand.Text()})
	n.install("deliver", "--set", inCluster+",cluster.partitions=2")
	var pods []pod
	n.awaitAdmission(func() bool {
		pods = get[struct{ Items []pod }](n.endpoint, n.path("pods")).Items
		return len(pods) == 3
	})
	harness.Equal(t, "a claim", n.answers(n.path("persistentvolumeclaims/deliver")), false)
	harness.Equal(t, "a StatefulSet", n.answers(n.pathIn("/apis/apps/v1", "statefulsets/deliver")), false)
	service := get[struct{ Spec object }](n.endpoint, n.path("services/deliver"))
	harness.Equal(t, "unready pods get traffic", service.Spec["publishNotReadyAddresses"], nil)
	harness.Eventually(t, "the budget to keep two of three pods", func() bool {
		type status struct{ ExpectedPods, DesiredHealthy int }
		return get[struct{ Status status }](n.endpoint, n.pathIn("/apis/policy/v1", "poddisruptionbudgets/deliver")).Status == status{3, 2}
	})

	bucket := mount{source: t.TempDir()}
	servers := make([]server, 2)
	for i := range servers {
		deliver, engine := n.containers(pods[i])
		deliver.mounts["/bucket"] = bucket
		engine.start(t)
		servers[i] = deliver.serve(t, &http.Transport{})
		wantProbesToPass(t, pods[i].Spec.Containers[0], servers[i])
	}
	wantOneService(t, servers[0], servers[1])
}

func testAutoscaling(t *testing.T, n namespace) {
	n.install("deliver", "--set", inCluster+","+autoscaling)
	scaler := get[struct {
		Spec struct {
			ScaleTargetRef                   struct{ Name string }
			MinReplicaCount, MaxReplicaCount int
			Triggers                         []struct{ Metadata map[string]string }
		}
	}](n.endpoint, n.pathIn(kedaAPI, "scaledobjects/deliver")).Spec
	harness.Equal(t, "the bounds", []int{scaler.MinReplicaCount, scaler.MaxReplicaCount}, []int{3, 12})

	// An upgrade must leave the number of pods as the autoscaler set it.
	scale := n.pathIn("/apis/apps/v1", "deployments/"+scaler.ScaleTargetRef.Name+"/scale")
	n.call(http.MethodPut, scale, object{"metadata": object{"name": "deliver"}, "spec": object{"replicas": 5}})
	n.install("deliver", "--set", inCluster+","+autoscaling+",image.tag=next")
	harness.Equal(t, "pods after an upgrade", get[struct{ Spec struct{ Replicas int } }](n.endpoint, scale).Spec.Replicas, 5)

	p := startPrometheus(t, object{}, "--web.enable-remote-write-receiver")
	lag := func() float64 {
		answer := p.query(scaler.Triggers[0].Metadata["query"])
		if len(answer) != 1 {
			t.Fatalf("KEDA needs one value, not %v", answer)
		}
		return float64(answer[0].Value)
	}
	harness.Equal(t, "the lag with no jobs", lag(), 0)
	var series model.Matrix
	for _, job := range []struct {
		namespace, id         string
		lag, enabled, failing float64
	}{
		{n.name, "behind", 400, 1, 0},
		{n.name, "prompt", 5, 1, 0},
		{n.name, "failing", 9000, 1, 60},
		{n.name, "disabled", 9000, 0, 0},
		{"another", "behind", 9000, 1, 0},
	} {
		// Only the pod that runs a partition may know that it fails.
		for pod, failing := range map[string]float64{"a": job.failing, "b": 0} {
			for name, value := range map[string]float64{"lag_seconds": job.lag, "enabled": job.enabled, "failing_seconds": failing} {
				series = append(series, &model.SampleStream{
					Metric: model.Metric{
						"__name__": model.LabelValue("deliver_job_" + name), "job": "deliver", "pod": model.LabelValue(pod),
						"namespace": model.LabelValue(job.namespace), "job_id": model.LabelValue(job.id),
					},
					Values: []model.SamplePair{{Timestamp: model.Now() - 1000, Value: model.SampleValue(value)}},
				})
			}
		}
	}
	p.write(series)
	harness.Equal(t, "the lag", lag(), 400)
}

func TestTheClustersComposeFile(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	args := []string{"--file", writeFile(t, dir, "compose.yaml", readFile(t, "compose.cluster.yaml")), "config", "--format", "json"}
	writeFile(t, dir, ".env", "DELIVER_TOKEN="+harness.AdminToken+"\nPOSTGRES_PASSWORD=password\nDELIVER_STORE_KEY="+rand.Text()+rand.Text())
	services := fromJSON[struct{ Services map[string]composeService }](t, output(t, tool(t, "docker-compose", args...))).Services
	deliver, postgres := services["deliver"], services["postgres"].Environment
	harness.Equal(t, "the published address", deliver.Ports[0].HostIP, "127.0.0.1")
	harness.Equal(t, "other published ports", len(services["kafka"].Ports)+len(services["postgres"].Ports), 0)
	harness.Equal(t, "the broker", deliver.Environment["DELIVER_KAFKA"],
		strings.Replace(services["kafka"].Environment["KAFKA_ADVERTISED_LISTENERS"], "PLAINTEXT", "kafka", 1))
	harness.Equal(t, "the database", deliver.Environment["DELIVER_DATABASE"],
		fmt.Sprintf("postgres://%s:%s@postgres/%[1]s", postgres["POSTGRES_USER"], postgres["POSTGRES_PASSWORD"]))

	deliver.Environment["DELIVER_KAFKA"], deliver.Environment["DELIVER_DATABASE"] = ownKafka(), pgtest.NewDatabase(t)
	volumes := map[string]string{}
	first, second := deliver.container(t, volumes).serve(t, &http.Transport{}), deliver.container(t, volumes).serve(t, &http.Transport{})
	first.await("the server to be ready", func() bool { return first.answers("/readyz") })
	first.createJob("http_requests", "file:///srv/deliver/out/logs", 1)
	wantOneService(t, first, second)
	objects, err := filepath.Glob(filepath.Join(volumes["shared"], "out", "logs", "*.log.gz"))
	harness.Must(t, err)
	harness.Equal(t, "objects are in the shared volume", len(objects) > 0, true)
}
