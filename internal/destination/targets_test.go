package destination_test

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/deliver-logs/deliver/internal/bucket"
	"github.com/deliver-logs/deliver/internal/destination/conf"
	"github.com/deliver-logs/deliver/internal/destination/destinationtest"
)

const (
	// secret is in the destination_conf of every target that has credentials.
	secret  = "planted-credential"
	awsKeys = "&access-key-id=id-" + secret + "&secret-access-key=" + secret
)

// A target is a destination under test, with the service behind it.
type target struct {
	traits
	conf, fileRoot string
	// A store has objects, by name. Any other service has events.
	objects func() map[string][]byte
	events  func() []event
	// outage stops the service and returns what mends it.
	outage func() (mend func())
	// gate is in front of a service that speaks HTTP, which may be a fake.
	gate *gate
	fake *fake
	// broker is set if the service is Kafka.
	broker *broker
}

// traits are the ways in which services differ.
type traits struct {
	// dropsRepeats is set if a retry makes no duplicate, and dropsEqualRows if another part does not either.
	dropsRepeats, dropsEqualRows bool
	// opaque is set if the service never reads the rows.
	opaque bool
	// acks is set if the service loses a request whose acknowledgement nobody waits for.
	acks bool
	// precision is that of an event's time, or 0 if none is sent.
	precision time.Duration
	// unsure lists more statuses with which rows may have arrived.
	unsure []int
}

var (
	storeTraits = traits{dropsRepeats: true, opaque: true}
	// Only S3 shows that a 503 comes from the store itself.
	restStoreTraits = traits{dropsRepeats: true, opaque: true, unsure: []int{http.StatusServiceUnavailable}}
)

type targetSet map[string]func(*testing.T) target

// A new destination joins the suite with a line here.
var (
	localTargets = targetSet{"file": fileTarget}
	fakeStores   = targetSet{"s3": fakeS3Target, "gs": fakeGCSTarget, "azure": fakeAzureTarget}
	fakeServices = targetSet{
		"http":          httpTarget,
		"splunk raw":    hecTarget("splunk", "raw", "Splunk", false),
		"splunk event":  hecTarget("splunk", "event", "Splunk", false),
		"splunk acks":   hecTarget("splunk", "event", "Splunk", true),
		"sentinelone":   hecTarget("sentinelone", "raw", "Bearer", false),
		"sumo":          sumoTarget,
		"datadog":       datadogTarget,
		"newrelic":      newRelicTarget,
		"kinesis":       kinesisTarget,
		"elasticsearch": bulkTarget("elasticsearch"),
		"opensearch":    bulkTarget("opensearch"),
		"loki":          lokiTarget,
		"clickhouse":    clickHouseTarget,
		"otlp":          otlpTarget,
	}
	// Brokers speak no HTTP, so they have no gate.
	fakeBrokers = targetSet{"kfake": kfakeTarget(false), "kfake with TLS and SASL": kfakeTarget(true)}
	// The integration tag fills these.
	realStores, realServices, realBrokers = targetSet{}, targetSet{}, targetSet{}
)

func TestEverySchemeHasATarget(t *testing.T) {
	covered := []string{"https", "r2"} // the same code as http and s3
	for _, set := range []targetSet{localTargets, fakeStores, fakeServices, fakeBrokers} {
		for _, newTarget := range set {
			scheme, _, _ := strings.Cut(newTarget(t).conf, ":")
			covered = append(covered, scheme)
		}
	}
	if slices.Sort(covered); !slices.Equal(slices.Compact(covered), conf.Schemes()) {
		t.Errorf("got %v, want %v", covered, conf.Schemes())
	}
}

// A fault answers in a service's place, or calls pass to let the service have the request.
type fault func(w http.ResponseWriter, r *http.Request, body []byte, pass func(http.ResponseWriter))

type gate struct {
	url   string
	mu    sync.Mutex
	fault fault
	// sums has the SHA-256 of each request's body, and its size.
	sums map[string]int64
}

func newGate(t *testing.T, service http.Handler) *gate {
	g := &gate{sums: map[string]int64{}}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		pass := func(w http.ResponseWriter) { service.ServeHTTP(w, r) }
		g.mu.Lock()
		fault := g.fault
		g.sums[fmt.Sprintf("%x", sha256.Sum256(body))] = int64(len(body))
		g.mu.Unlock()
		if fault == nil {
			pass(w)
		} else {
			fault(w, r, body, pass)
		}
	}))
	t.Cleanup(server.Close)
	g.url = server.URL
	return g
}

func (g *gate) set(f fault) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.fault = f
}

// target takes a destination_conf in which HOST stands for the gate.
func (g *gate) target(conf string, traits traits) target {
	conf = strings.ReplaceAll(conf, "HOST", strings.TrimPrefix(g.url, "http://"))
	return target{conf: conf, traits: traits, gate: g, outage: func() func() {
		g.set(reply(http.StatusServiceUnavailable, "ServiceUnavailable"))
		return func() { g.set(nil) }
	}}
}

// fakeStore keeps the last body of each name. name returns "" for a request that is not valid.
func fakeStore(t *testing.T, conf string, traits traits, name func(*http.Request) string) target {
	var mu sync.Mutex
	bodies := map[string][]byte{}
	target := newGate(t, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		// With a Content-Encoding, some readers would inflate the object and others would not.
		if name(r) == "" || r.Header.Get("Content-Encoding") != "" || r.Header.Get("Content-Type") != bucket.ContentType(name(r)) {
			t.Errorf("got %s %s with %v", r.Method, r.URL, r.Header)
		}
		mu.Lock()
		defer mu.Unlock()
		bodies[name(r)], _ = io.ReadAll(r.Body)
	})).target(conf, traits)
	target.objects = func() map[string][]byte {
		mu.Lock()
		defer mu.Unlock()
		return maps.Clone(bodies)
	}
	return target
}

func fakeS3Target(t *testing.T) target {
	return fakeStore(t, "s3://logs/dir/{DATE}?endpoint=http://HOST"+awsKeys, storeTraits, func(r *http.Request) string {
		if r.Method != http.MethodPut {
			return ""
		}
		return strings.TrimPrefix(r.URL.Path, "/logs/")
	})
}

func fakeGCSTarget(t *testing.T) target {
	key := base64.StdEncoding.EncodeToString(destinationtest.GoogleKey(t, secret))
	return fakeStore(t, "gs://logs/dir/{DATE}?endpoint=http://HOST&credentials=base64:"+key, restStoreTraits, func(r *http.Request) string {
		if r.Method != http.MethodPost || r.URL.Path != "/upload/storage/v1/b/logs/o" || r.Header.Get("Authorization") != "Bearer "+secret {
			return ""
		}
		return r.URL.Query().Get("name")
	})
}

func fakeAzureTarget(t *testing.T) target {
	const sas = "sv=2021-08-06&sig=%2B" + secret
	return fakeStore(t, "azure://HOST/logs/dir/{DATE}?tls=false&"+sas, restStoreTraits, func(r *http.Request) string {
		if r.Method != http.MethodPut || r.URL.RawQuery != sas || r.Header.Get("X-Ms-Blob-Type") != "BlockBlob" {
			return ""
		}
		return strings.TrimPrefix(r.URL.Path, "/logs/")
	})
}

func fileTarget(t *testing.T) target {
	root := t.TempDir()
	dir := filepath.Join(root, "dir")
	return target{
		conf: "file://" + dir + "/{DATE}", fileRoot: root, traits: storeTraits,
		objects: func() map[string][]byte {
			bodies := map[string][]byte{}
			must(t, fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error {
				if err == nil && !entry.IsDir() {
					bodies[name], err = os.ReadFile(filepath.Join(root, name))
				}
				return err
			}))
			return bodies
		},
		outage: func() func() {
			must(t, os.WriteFile(dir, nil, 0o600))
			return func() { must(t, os.Remove(dir)) }
		},
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
