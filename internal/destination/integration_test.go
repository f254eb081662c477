//go:build integration

package destination_test

import (
	"bytes"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"encoding/xml"
	"fmt"
	"io"
	random "math/rand/v2"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/deliver-logs/deliver/internal/bucket/buckettest"
	"github.com/deliver-logs/deliver/internal/destination"
)

func init() {
	realStores = targetSet{"minio": minioTarget, "azurite": azuriteTarget, "fake-gcs-server": gcsServerTarget}
	realBrokers = targetSet{"real kafka": func(t *testing.T) target {
		return (&broker{T: t}).target("kafka://" + find(t, "DELIVER_TEST_KAFKA").url + "/TOPIC?tls=false")
	}}
	realServices = targetSet{
		"real opensearch":      openSearchTarget,
		"kinesalite":           kinesaliteTarget,
		"victorialogs loki":    victoriaTarget("loki://HOST/insert/loki/api/v1/push?disable_message_parsing=1", time.Millisecond, lokiUnsure...),
		"victorialogs otlp":    victoriaTarget("otlp://HOST/insert/opentelemetry/v1/logs?", 1),
		"victorialogs datadog": victoriaTarget("datadog://HOST/insert/datadog/api/v2/logs?", time.Millisecond),
		"victorialogs splunk":  victoriaTarget("splunk://HOST/insert/splunk/services/collector/event?", time.Microsecond),
	}
}

// A server is one that scripts/test-integration has started.
type server struct {
	*testing.T
	url    string
	header http.Header
}

func find(t *testing.T, variable string) server {
	if os.Getenv(variable) == "" {
		t.Fatalf("no %s: run these tests with `make test-integration`", variable)
	}
	return server{t, os.Getenv(variable), http.Header{"Content-Type": {"application/json"}}}
}

func (s server) gated(conf string, traits traits) target {
	address, err := url.Parse(s.url)
	must(s.T, err)
	return newGate(s.T, httputil.NewSingleHostReverseProxy(address)).target(conf, traits)
}

func (s server) call(method, path, body string) []byte {
	s.Helper()
	req, err := http.NewRequestWithContext(s.Context(), method, s.url+path, strings.NewReader(body))
	must(s.T, err)
	req.Header = s.header
	reply, err := http.DefaultClient.Do(req)
	must(s.T, err)
	defer reply.Body.Close()
	text, err := io.ReadAll(reply.Body)
	if err != nil || reply.StatusCode/100 != 2 {
		s.Fatalf("%s %s: %s, %v: %s", method, path, reply.Status, err, text)
	}
	return text
}

func uniqueName() string { return "t" + strings.ToLower(rand.Text()) }

func minioTarget(t *testing.T) target {
	store := buckettest.NewS3(t)
	gated := store
	gated.Endpoint, gated.Folder = "HOST", store.Folder+"/{DATE}"
	target := server{T: t, url: store.Endpoint}.gated(strings.Replace(gated.URL(), "=HOST", "=http://HOST", 1), storeTraits)
	client := s3.New(s3.Options{
		Region: "us-east-1", BaseEndpoint: &store.Endpoint, UsePathStyle: true,
		Credentials: credentials.NewStaticCredentialsProvider(store.Key, store.Secret, ""),
	})
	target.objects = func() map[string][]byte {
		list, err := client.ListObjectsV2(t.Context(), &s3.ListObjectsV2Input{Bucket: &store.Bucket, Prefix: &store.Folder})
		must(t, err)
		bodies := map[string][]byte{}
		for _, entry := range list.Contents {
			object, err := client.GetObject(t.Context(), &s3.GetObjectInput{Bucket: &store.Bucket, Key: entry.Key})
			must(t, err)
			bodies[*entry.Key], err = io.ReadAll(object.Body)
			must(t, err)
			must(t, object.Body.Close())
		}
		return bodies
	}
	return target
}

func accountSAS(account, permissions, resources string) string {
	const version, expiry = "2021-08-06", "2999-01-01T00:00:00Z"
	key, _ := base64.StdEncoding.DecodeString(os.Getenv("DELIVER_TEST_AZURE_KEY"))
	signature := hmac.New(sha256.New, key)
	fmt.Fprintf(signature, "%s\n%s\nb\n%s\n\n%s\n\n\n%s\n\n", account, permissions, resources, expiry, version)
	return url.Values{
		"sv": {version}, "ss": {"b"}, "srt": {resources}, "sp": {permissions}, "se": {expiry},
		"sig": {base64.StdEncoding.EncodeToString(signature.Sum(nil))},
	}.Encode()
}

// Azurite has the account in its paths, so the destination takes the container for a folder.
func azuriteTarget(t *testing.T) target {
	s, container, admin := find(t, "DELIVER_TEST_AZURE"), uniqueName(), accountSAS("deliver", "rwlc", "co")
	s.call(http.MethodPut, "/deliver/"+container+"?restype=container&"+admin, "")
	target := s.gated("azure://HOST/deliver/"+container+"/{DATE}?tls=false&"+accountSAS("deliver", "w", "o"), restStoreTraits)
	target.objects = func() map[string][]byte {
		var list struct {
			Names []string `xml:"Blobs>Blob>Name"`
		}
		must(t, xml.Unmarshal(s.call(http.MethodGet, "/deliver/"+container+"?restype=container&comp=list&"+admin, ""), &list))
		bodies := map[string][]byte{}
		for _, name := range list.Names {
			bodies[container+"/"+name] = s.call(http.MethodGet, "/deliver/"+container+"/"+name+"?"+admin, "")
		}
		return bodies
	}
	return target
}

func gcsServerTarget(t *testing.T) target {
	s, name := find(t, "DELIVER_TEST_GCS"), uniqueName()
	s.call(http.MethodPost, "/storage/v1/b", `{"name":"`+name+`"}`)
	target := s.gated("gs://"+name+"/dir/{DATE}?endpoint=http://HOST", restStoreTraits)
	target.objects = func() map[string][]byte {
		var list struct{ Items []struct{ Name string } }
		must(t, json.Unmarshal(s.call(http.MethodGet, "/storage/v1/b/"+name+"/o", ""), &list))
		bodies := map[string][]byte{}
		for _, item := range list.Items {
			bodies[item.Name] = s.call(http.MethodGet, "/storage/v1/b/"+name+"/o/"+url.PathEscape(item.Name)+"?alt=media", "")
		}
		return bodies
	}
	return target
}

// openSearchTarget writes to a data stream, which takes less than an index does.
func openSearchTarget(t *testing.T) target {
	s, name := find(t, "DELIVER_TEST_OPENSEARCH"), uniqueName()
	s.call(http.MethodPut, "/_index_template/"+name, `{"index_patterns":["`+name+`"],"data_stream":{},"template":{
		"settings":{"number_of_replicas":0},
		"mappings":{"dynamic":"strict","properties":{"n":{"type":"integer"},"v":{"type":"text","index":false}}}}}`)
	s.call(http.MethodPut, "/_data_stream/"+name, "")
	target := s.gated("opensearch://HOST/"+name+"?tls=false", traits{dropsRepeats: true, precision: 1})
	target.events = func() (events []event) {
		s.call(http.MethodPost, "/"+name+"/_refresh", "")
		var found struct {
			Hits struct {
				Hits []struct {
					Source map[string]any `json:"_source"`
				}
			}
		}
		must(t, json.Unmarshal(s.call(http.MethodGet, "/"+name+"/_search?size=10000", ""), &found))
		for _, hit := range found.Hits.Hits {
			events = append(events, bulkEvent(hit.Source))
		}
		return events
	}
	return target
}

func TestOpenSearchRefusesSomeDocuments(t *testing.T) {
	run(t, func(tr *trial) {
		tr.rows[3] = strings.Replace(tr.rows[3], `"v"`, `"unmapped"`, 1)
		tr.rows[299] = strings.Replace(tr.rows[299], "000299", secret, 1)
		tr.use(tr.rows)
		if reason := tr.succeeds(3, 299).Refused[1].Reason; !strings.Contains(reason, "mapper_parsing_exception") {
			tr.Errorf("got %q", reason)
		}
	}, targetSet{"real opensearch": openSearchTarget})
}

func TestOpenSearchIndexThatIsBlockedDropsNothing(t *testing.T) {
	run(t, func(tr *trial) {
		s, settings := find(tr.T, "DELIVER_TEST_OPENSEARCH"), tr.dest.Info().Name[strings.LastIndex(tr.dest.Info().Name, "/"):]+"/_settings"
		s.call(http.MethodPut, settings, `{"index.blocks.write":true}`)
		tr.fails(destination.Partial, false)
		s.call(http.MethodPut, settings, `{"index.blocks.write":false}`)
		tr.succeeds()
	}, targetSet{"real opensearch": openSearchTarget})
}

func victoriaTarget(conf string, precision time.Duration, unsure ...int) func(*testing.T) target {
	return func(t *testing.T) target {
		s, tenant := find(t, "DELIVER_TEST_VICTORIALOGS"), fmt.Sprint(random.Uint32())
		s.header.Set("AccountID", tenant)
		target := s.gated(conf+"&tls=false&header_AccountID="+tenant, traits{precision: precision, unsure: unsure})
		target.events = func() (events []event) {
			s.call(http.MethodGet, "/internal/force_flush", "")
			for line := range bytes.Lines(s.call(http.MethodGet, "/select/logsql/query?query=*", "")) {
				var fields map[string]string
				must(t, json.Unmarshal(line, &fields))
				at, err := time.Parse(time.RFC3339Nano, fields["_time"])
				must(t, err)
				// The row is kept as a line, as fields, or as the fields of an event.
				row := rowOf(map[string]any{"n": fields["n"] + fields["event.n"], "v": fields["v"] + fields["event.v"]})
				if strings.HasPrefix(fields["_msg"], "{") {
					row = fields["_msg"] + "\n"
				}
				events = append(events, event{row, at})
			}
			return events
		}
		return target
	}
}

func kinesaliteTarget(t *testing.T) target {
	s, name := find(t, "DELIVER_TEST_KINESIS"), uniqueName()
	s.header = http.Header{
		"Content-Type": {"application/x-amz-json-1.1"}, "X-Amz-Date": {"20300101T000000Z"},
		"Authorization": {"AWS4-HMAC-SHA256 Credential=a, SignedHeaders=b, Signature=c"}, // only its form is checked
	}
	call := func(action, body string, reply any) {
		s.header.Set("X-Amz-Target", "Kinesis_20131202."+action)
		if text := s.call(http.MethodPost, "/", body); reply != nil {
			must(t, json.Unmarshal(text, reply))
		}
	}
	stream := `"StreamName":"` + name + `"`
	call("CreateStream", `{"ShardCount":1,`+stream+`}`, nil)
	var state struct{ StreamDescription struct{ StreamStatus string } }
	for state.StreamDescription.StreamStatus != "ACTIVE" {
		call("DescribeStream", `{`+stream+`}`, &state)
	}
	target := s.gated("kinesis://"+name+"?region=eu-west-1&endpoint=http://HOST"+awsKeys, traits{opaque: true})
	target.events = func() (events []event) {
		var start struct{ ShardIterator string }
		call("GetShardIterator", `{"ShardId":"shardId-000000000000","ShardIteratorType":"TRIM_HORIZON",`+stream+`}`, &start)
		var got putRecords
		call("GetRecords", `{"ShardIterator":"`+start.ShardIterator+`"}`, &got)
		for _, record := range got.Records {
			events = append(events, linesOf(inflate(t, record.Data))...)
		}
		return events
	}
	return target
}
