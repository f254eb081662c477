//go:build integration

package deploy

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"syscall"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/deliver-logs/deliver/internal/engine/enginetest"
	"github.com/deliver-logs/deliver/test/harness"
)

func TestTheChartRefusesBadValues(t *testing.T) {
	t.Parallel()
	output(t, tool(t, "helm", "lint", "--strict", chartDir, "--set", "image.repository=deliver"))
	for mention, args := range map[string][]string{
		"no image is published":   {"a", "--set", "image.repository="},
		"replicas":                {"a", "--set", "replicas=2"},
		"secretFile":              {"a", "--set", "deliver.secretFile={keys}"},
		"sha256":                  {"a", "--set", "engine.sha256=abc"},
		"tlsConfig":               {"a", "--set", "tls.existingSecret=tls,monitoring.serviceMonitor.enabled=true"},
		"kubeVersion":             {"a", "--kube-version", "1.28.0"},
		"cluster.existingSecret":  {"a", "--set", "cluster.enabled=true"},
		"storeKey.existingSecret": {"a", "--set", "cluster.enabled=true,cluster.existingSecret=s"},
		"needs cluster.enabled":   {"a", "--set", "cluster.autoscaling.enabled=true"},
		"prometheusAddress":       {"a", "--set", inCluster + ",cluster.autoscaling.enabled=true"},
		"below cluster.replicas":  {"a", "--set", inCluster + "," + autoscaling + ",cluster.replicas=13"},
		"52 characters":           {strings.Repeat("a", 45)},
	} {
		template := []string{"template", args[0], chartDir, "--set", "image.repository=deliver"}
		text, err := tool(t, "helm", append(template, args[1:]...)...).CombinedOutput()
		if err == nil || !strings.Contains(string(text), mention) {
			t.Errorf("%v: want an error that mentions %q, got %v: %.500s", args, mention, err, text)
		}
	}
}

func TestTheChartOnKubernetes(t *testing.T) {
	t.Parallel()
	c := startCluster(t)
	for name, test := range map[string]func(*testing.T, namespace){
		"restricted": testTheNamespaceIsRestricted,
		"defaults":   testTheDefaults,
		"options":    testEveryOption,
		"upgrade":    testUpgradeAndUninstall,
		"many":       testManyPods,
		"scaling":    testAutoscaling,
	} {
		t.Run(name, func(t *testing.T) { test(t, c.namespace(t, name)) })
	}
}

func testTheNamespaceIsRestricted(t *testing.T, n namespace) {
	n.call(http.MethodPost, n.path("serviceaccounts"), object{"metadata": object{"name": "default"}})
	status, reply := n.try(http.MethodPost, n.path("pods"), object{
		"metadata": object{"name": "plain"}, "spec": object{"containers": []object{{"name": "plain", "image": "deliver"}}},
	})
	if status != http.StatusForbidden || !strings.Contains(reply, "PodSecurity") {
		t.Errorf("a pod with no security context: %d %s", status, reply)
	}
}

func testTheDefaults(t *testing.T, n namespace) {
	n.install("deliver")
	p := n.pod("deliver")
	deliver, engine := n.containers(p)
	ping := func() bool { return engine.exec(t, p.Spec.InitContainers[0].LivenessProbe.Exec.Command).Run() == nil }
	receiver := harness.NewReceiver(t)
	wantRows := func(count int) {
		t.Helper()
		harness.Eventually(t, fmt.Sprint(count, " rows"), func() bool { return len(receiver.Rows()) >= count })
	}

	s := deliver.serve(t, &http.Transport{})
	harness.Equal(t, "the sidecar's probe, before its start", ping(), false)
	sidecar := engine.start(t)
	sidecar.await("the sidecar's probe", ping)
	wantProbesToPass(t, p.Spec.Containers[0], s)
	s.createJob("http_requests", receiver.URL, 1)
	s.push("http_requests", "1 first")
	wantRows(1)

	sidecar.signal(syscall.SIGKILL)
	s.push("http_requests", "2 while the sidecar was down")
	wantProbesToPass(t, p.Spec.Containers[0], s)
	sidecar = engine.start(t)
	wantRows(2)

	s.push("http_requests", "3 before the server was killed")
	s.signal(syscall.SIGKILL)
	s = deliver.serve(t, &http.Transport{})
	wantRows(3)
	s.deliversOnShutdown(harness.NewReceiver(t))
	sidecar.stop()
	harness.Equal(t, "the rows", receiver.Rows(), []string{
		`{"RayID":"1 first"}`, `{"RayID":"2 while the sidecar was down"}`, `{"RayID":"3 before the server was killed"}`, `{"RayID":"drained"}`,
	})
}

func testEveryOption(t *testing.T, n namespace) {
	tls := newCertificate(t)
	n.createSecret("tls", object{"tls.crt": tls.cert, "tls.key": tls.key})
	const storeKey = "0123456789abcdef0123456789abcdef"
	n.createSecret("own-token", object{"admin": harness.AdminToken, "store": storeKey})
	n.createSecret("variables", object{"FROM_A_SECRET": "first"})
	n.createSecret("keys", object{"one": "second"})
	n.call(http.MethodPost, n.path("persistentvolumeclaims"), object{
		"metadata": object{"name": "own-claim"},
		"spec":     object{"accessModes": []string{"ReadWriteOnce"}, "resources": object{"requests": object{"storage": "1Gi"}}},
	})
	checksum := fmt.Sprintf("%x", sha256.Sum256([]byte(readFile(t, enginetest.Path(t)))))
	n.install("logs", "--values", "testdata/every-option.yaml", "--set-string", "engine.sha256="+checksum)

	p := n.pod("logs-deliver")
	harness.Equal(t, "the server's image", p.Spec.Containers[0].Image, "deliver:other")
	harness.Equal(t, "the sidecar's image", p.Spec.InitContainers[0].Image, "own-engine:2")
	harness.Equal(t, "the node selector", p.Spec.NodeSelector, map[string]string{"disk": "fast"})
	harness.Equal(t, "containers without a cloud role", p.Metadata.Annotations["eks.amazonaws.com/skip-containers"], "engine,proxy")
	harness.Equal(t, "a claim of the chart's", n.answers(n.path("persistentvolumeclaims/logs-deliver")), false)
	harness.Equal(t, "a token of the chart's", n.answers(n.path("secrets/logs-deliver-admin")), false)
	wantMonitoring(t, n, "logs-deliver", p)

	deliver, engine := n.containers(p)
	harness.Equal(t, "the checksum is passed", slices.Contains(deliver.command, "--engine-sha256="+checksum), true)
	secrets := []string{"sh", "-c", `echo $DELIVER_TOKEN $DELIVER_STORE_KEY $FROM_A_SECRET $FROM_A_KEY $(cat /etc/deliver/secrets/keys/one)`}
	harness.Equal(t, "the server's secrets", output(t, deliver.exec(t, secrets)), harness.AdminToken+" "+storeKey+" first second second\n")

	receiver := harness.NewReceiver(t)
	engine.start(t).await("the sidecar's probe", func() bool {
		return engine.exec(t, p.Spec.InitContainers[0].LivenessProbe.Exec.Command).Run() == nil
	})
	s := deliver.serve(t, tls.transport)
	wantProbesToPass(t, p.Spec.Containers[0], s)
	s.createJob("app_logs", receiver.URL, 300)
	s.createJob("app_logs", "file:///srv/out/logs", 300)
	s.push("app_logs", "own")
	s.stop()
	harness.Equal(t, "the rows", receiver.Rows(), []string{`{"RayID":"own"}`})
	output(t, deliver.exec(t, []string{"sh", "-c", "ls /srv/out/logs/*.log.gz"}))
}

// wantMonitoring follows the ServiceMonitor to the pod's port, and compares the chart's copies with the files.
func wantMonitoring(t *testing.T, n namespace, name string, p pod) {
	monitor := get[struct {
		Spec struct {
			Selector  struct{ MatchLabels map[string]string }
			Endpoints []struct{ Port, Scheme string }
		}
	}](n.endpoint, n.pathIn(operatorAPI, "servicemonitors/"+name)).Spec
	service := get[struct {
		Metadata struct{ Labels map[string]string }
		Spec     struct {
			Selector map[string]string
			Ports    []struct{ Name, TargetPort string }
		}
	}](n.endpoint, n.path("services/"+name))
	selects := func(selector, labels map[string]string) bool {
		for key, value := range selector {
			if labels[key] != value {
				return false
			}
		}
		return len(selector) > 0
	}
	harness.Equal(t, "the monitor selects the service", selects(monitor.Selector.MatchLabels, service.Metadata.Labels), true)
	harness.Equal(t, "the service selects the pod", selects(service.Spec.Selector, p.Metadata.Labels), true)
	harness.Equal(t, "the monitor's port", monitor.Endpoints[0].Port, service.Spec.Ports[0].Name)
	harness.Equal(t, "the monitor's scheme", monitor.Endpoints[0].Scheme, "https")
	harness.Equal(t, "the service's target", service.Spec.Ports[0].TargetPort, p.Spec.Containers[0].Ports[0].Name)

	var rules object
	harness.Must(t, yaml.Unmarshal([]byte(readFile(t, alertsFile)), &rules))
	harness.Equal(t, "the rules", get[struct{ Spec object }](n.endpoint, n.pathIn(operatorAPI, "prometheusrules/"+name)).Spec, rules)
	harness.Equal(t, "the dashboard", n.configMap(name + "-dashboard")["deliver.json"], readFile(t, dashboardFile))
}

func testUpgradeAndUninstall(t *testing.T, n namespace) {
	const claim = "persistentvolumeclaims/deliver"
	uid := func() string {
		return get[struct{ Metadata struct{ UID string } }](n.endpoint, n.path(claim)).Metadata.UID
	}
	n.install("deliver")
	token, firstClaim := n.secret("deliver-admin")["token"], uid()
	harness.Equal(t, "the token's length", len(token), 48)

	// The pod is never ready here, as after a bad release. An upgrade must still replace it.
	n.pod("deliver")
	n.install("deliver", "--set", "image.tag=next")
	harness.Eventually(t, "the new pod", func() bool {
		_, reply := n.try(http.MethodGet, n.path("pods/deliver-0"), nil)
		return strings.Contains(reply, `"deliver:next"`)
	})
	harness.Equal(t, "the token after an upgrade", n.secret("deliver-admin")["token"], token)

	output(t, n.helm("uninstall", "deliver"))
	kept := get[struct {
		Metadata struct{ DeletionTimestamp string }
	}](n.endpoint, n.path(claim))
	harness.Equal(t, "the claim's deletion", kept.Metadata.DeletionTimestamp, "")
	n.install("deliver")
	harness.Equal(t, "the claim after a new install", uid(), firstClaim)
}
