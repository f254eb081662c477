//go:build integration

package deploy

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strings"
	"testing"

	"github.com/deliver-logs/deliver/test/harness"
)

// A certificate is good for 127.0.0.1, and its transport trusts it.
type certificate struct {
	cert, key string
	transport http.RoundTripper
}

func newCertificate(t *testing.T) certificate {
	lender := httptest.NewTLSServer(nil)
	defer lender.Close()
	return certificate{
		cert:      string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: lender.Certificate().Raw})),
		key:       encodeKey(t, lender.TLS.Certificates[0].PrivateKey),
		transport: lender.Client().Transport,
	}
}

func encodeKey(t *testing.T, key any) string {
	der, err := x509.MarshalPKCS8PrivateKey(key)
	harness.Must(t, err)
	return string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}))
}

// A cluster is Kubernetes' control plane on loopback. It makes pods, but has no node to run them.
type cluster struct {
	endpoint
	kubeconfig string
}

func startCluster(t *testing.T) cluster {
	dir := t.TempDir()
	etcd, peer := "http://127.0.0.1:"+freePort(t), "http://127.0.0.1:"+freePort(t)
	start(t, tool(t, "etcd", "--data-dir", t.TempDir(), "--listen-client-urls", etcd, "--advertise-client-urls", etcd,
		"--listen-peer-urls", peer, "--initial-advertise-peer-urls", peer, "--initial-cluster", "default="+peer))

	signing, err := rsa.GenerateKey(rand.Reader, 2048)
	harness.Must(t, err)
	signingFile := writeFile(t, dir, "signing.key", encodeKey(t, signing))
	tls, port := newCertificate(t), freePort(t)
	certFile := writeFile(t, dir, "tls.crt", tls.cert)
	c := cluster{endpoint: endpoint{t, tls.transport, "https://127.0.0.1:" + port, rand.Text()}}
	start(t, tool(t, "kube-apiserver", "--etcd-servers", etcd,
		"--bind-address", "127.0.0.1", "--advertise-address", "127.0.0.1", "--secure-port", port, "--endpoint-reconciler-type", "none",
		"--tls-cert-file", certFile, "--tls-private-key-file", writeFile(t, dir, "tls.key", tls.key), "--cert-dir", dir,
		"--token-auth-file", writeFile(t, dir, "tokens", c.token+",test,test,system:masters"), "--authorization-mode", "RBAC",
		"--service-account-key-file", signingFile, "--service-account-signing-key-file", signingFile,
		"--service-account-issuer", c.url, "--service-cluster-ip-range", "10.0.0.0/24",
	)).await("the API server", func() bool { return c.answers("/readyz") })

	c.kubeconfig = writeFile(t, dir, "kubeconfig", toJSON(t, object{
		"apiVersion": "v1", "kind": "Config", "current-context": "test",
		"clusters": []object{{"name": "test", "cluster": object{"server": c.url, "certificate-authority": certFile}}},
		"users":    []object{{"name": "test", "user": object{"token": c.token}}},
		"contexts": []object{{"name": "test", "context": object{"cluster": "test", "user": "test"}}},
	}))
	start(t, tool(t, "kube-controller-manager", "--kubeconfig", c.kubeconfig, "--controllers", "statefulset,deployment,replicaset,disruption",
		"--leader-elect=false", "--secure-port", "0"))
	c.addOperatorKind(operatorAPI, "ServiceMonitor")
	c.addOperatorKind(operatorAPI, "PrometheusRule")
	c.addOperatorKind(kedaAPI, "ScaledObject")
	return c
}

const operatorAPI, kedaAPI = "/apis/monitoring.coreos.com/v1", "/apis/keda.sh/v1alpha1"

// addOperatorKind adds one of an operator's kinds, without its schema.
func (c cluster) addOperatorKind(api, kind string) {
	group, version, _ := strings.Cut(strings.TrimPrefix(api, "/apis/"), "/")
	plural := strings.ToLower(kind) + "s"
	c.call(http.MethodPost, "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", object{
		"metadata": object{"name": plural + "." + group},
		"spec": object{
			"group": group, "scope": "Namespaced", "names": object{"kind": kind, "plural": plural},
			"versions": []object{{
				"name": version, "served": true, "storage": true,
				"schema": object{"openAPIV3Schema": object{"type": "object", "x-kubernetes-preserve-unknown-fields": true}},
			}},
		},
	})
	harness.Eventually(c.t, kind, func() bool { return c.answers(api + "/" + plural) })
}

// A namespace enforces the restricted Pod Security Standard.
type namespace struct {
	cluster
	name string
}

func (c cluster) namespace(t *testing.T, name string) namespace {
	c.t = t
	c.call(http.MethodPost, "/api/v1/namespaces", object{
		"metadata": object{"name": name, "labels": object{"pod-security.kubernetes.io/enforce": "restricted"}},
	})
	return namespace{c, name}
}

// path is that of a resource of the core API, such as "pods/NAME".
func (n namespace) path(resource string) string { return n.pathIn("/api/v1", resource) }

func (n namespace) pathIn(api, resource string) string {
	return api + "/namespaces/" + n.name + "/" + resource
}

func (n namespace) createSecret(name string, data object) {
	n.call(http.MethodPost, n.path("secrets"), object{"metadata": object{"name": name}, "stringData": data})
}

func (n namespace) secret(name string) map[string]string {
	texts := map[string]string{}
	for key, value := range get[struct{ Data map[string][]byte }](n.endpoint, n.path("secrets/"+name)).Data {
		texts[key] = string(value)
	}
	return texts
}

func (n namespace) configMap(name string) map[string]string {
	return get[struct{ Data map[string]string }](n.endpoint, n.path("configmaps/"+name)).Data
}

func (n namespace) helm(args ...string) *exec.Cmd {
	return tool(n.t, "helm", append(args, "--kubeconfig", n.kubeconfig, "--namespace", n.name)...)
}

// install installs or upgrades a release.
func (n namespace) install(release string, args ...string) {
	n.t.Helper()
	output(n.t, n.helm(append([]string{"upgrade", "--install", release, chartDir, "--set", "image.repository=deliver"}, args...)...))
}
