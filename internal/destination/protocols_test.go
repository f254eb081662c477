package destination_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/klauspost/compress/snappy"
	otlp "go.opentelemetry.io/proto/otlp/logs/v1"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"
)

func httpTarget(t *testing.T) target {
	return protocol(func(f *fake, w http.ResponseWriter, r *http.Request, body []byte) {
		f.requireRequest(r, "/in?b=%2F&key="+secret, "X-Token", "a "+secret, "Content-Type", "application/x-ndjson")
		_, password, _ := r.BasicAuth()
		f.require(password == secret && r.ContentLength > 0, "got %v", r.Header)
		if key, before := r.Header.Get("Idempotency-Key"), len(f.events); !f.seen[key] {
			f.storeAll(w, linesOf(body), http.StatusOK)
			f.seen[key] = len(f.events) > before
		}
	}).serve(t, "http://user:"+secret+"@HOST/in?b=%2F&header_x-token=a%20"+secret+"&key="+secret, traits{dropsRepeats: true})
}

// hec is a collector with the limits of Splunk Cloud. With acks, it indexes a request only when it
// is asked about it for the second time, so a sender that does not wait loses its events.
func hec(kind, authorization string, acks bool) protocol {
	var waiting [][]event
	return func(f *fake, w http.ResponseWriter, r *http.Request, body []byte) {
		channel := r.Header.Get("X-Splunk-Request-Channel")
		f.require(uuid.Validate(channel) == nil && r.Header.Get("Authorization") == authorization, "got %v", r.Header)
		if r.URL.Path == "/services/collector/ack" {
			var question struct{ Acks [1]int }
			f.decode(body, &question)
			id := question.Acks[0]
			cookie, err := r.Cookie("indexer")
			f.require(err == nil && cookie.Value == channel, "the question went to another indexer or channel")
			indexed := !f.first(fmt.Sprint("asked", id)) && f.first(fmt.Sprint("answered", id))
			if indexed {
				f.events = append(f.events, waiting[id]...)
			}
			fmt.Fprintf(w, `{"acks":{"%d":%t}}`, id, indexed)
			return
		}
		f.requireRequest(r, "/services/collector/"+kind+"?sourcetype=a%22b")
		f.requireAtMost("bytes", len(body), 1_000_000)
		events := linesOf(body)
		for i := range events {
			if kind == "event" {
				events[i] = hecEvent(f, events[i].row)
			}
			if strings.HasPrefix(authorization, "Splunk") {
				f.requireAtMost("an event's bytes", len(events[i].row)-1, 10_000)
			}
		}
		status, reply := http.StatusOK, map[string]any{"code": 0}
		switch bad := slices.IndexFunc(events, f.isBad); {
		case slices.ContainsFunc(events, f.isBusy):
			status, reply, events = http.StatusServiceUnavailable, map[string]any{"code": 9}, nil
		case bad >= 0 && kind == "event":
			status, reply, events = http.StatusBadRequest, map[string]any{"code": 6, "text": f.bad, "invalid-event-number": bad}, events[:bad]
		case bad >= 0:
			status, reply, events = http.StatusBadRequest, map[string]any{"code": 6, "text": f.bad}, nil
		}
		if acks && len(events) > 0 {
			reply["ackId"], waiting = len(waiting), append(waiting, events)
			http.SetCookie(w, &http.Cookie{Name: "indexer", Value: channel, Path: "/"})
		} else {
			f.events = append(f.events, events...)
		}
		w.WriteHeader(status)
		_ = json.NewEncoder(w).Encode(reply)
	}
}

func hecEvent(f *fake, line string) event {
	var e struct {
		Time       json.Number
		Sourcetype string
		Event      json.RawMessage
	}
	f.decode([]byte(line), &e)
	since1970, err := time.ParseDuration(e.Time.String() + "s")
	f.require(err == nil && e.Sourcetype == `a"b`, "got %.200s", line)
	return event{string(e.Event) + "\n", time.Unix(0, 0).Add(since1970)}
}

func hecTarget(scheme, kind, word string, acks bool) func(*testing.T) target {
	return func(t *testing.T) target {
		conf := scheme + "://HOST/services/collector/" + kind + "?tls=false&sourcetype=a%22b&header_Authorization=" + word + "%20" + secret
		target := hec(kind, word+" "+secret, acks).serve(t, conf, traits{acks: acks})
		if kind == "event" {
			target.precision = time.Microsecond
		}
		return target
	}
}

func sumoTarget(t *testing.T) target {
	return protocol(func(f *fake, w http.ResponseWriter, r *http.Request, body []byte) {
		f.requireRequest(r, "/receiver/v1/http/"+secret)
		f.requireAtMost("bytes", len(body), 1_000_000)
		for line := range bytes.Lines(body) {
			f.requireAtMost("a message's bytes", len(line), 65_536)
		}
		f.storeAll(w, linesOf(body), http.StatusOK)
	}).serve(t, "sumo://HOST/receiver/v1/http/"+secret+"?tls=false", traits{})
}

func (f *fake) recent(millis string, maxAge time.Duration) time.Time {
	n, err := strconv.ParseInt(millis, 10, 64)
	f.require(err == nil && time.Since(time.UnixMilli(n)) < maxAge, "an event of %s would be dropped", millis)
	return time.UnixMilli(n)
}

func datadogTarget(t *testing.T) target {
	return protocol(func(f *fake, w http.ResponseWriter, r *http.Request, body []byte) {
		f.requireRequest(r, "/api/v2/logs?ddsource=edge", "DD-API-KEY", secret, "Content-Type", "application/json")
		var entries []map[string]any
		f.decode(body, &entries)
		f.requireAtMost("bytes", len(body), 5_000_000)
		f.requireAtMost("entries", len(entries), 1000)
		var events []event
		for _, entry := range entries {
			f.requireAtMost("an entry's bytes", len(rowOf(entry)), 1_000_000)
			at := f.recent(take(entry, "timestamp"), 18*time.Hour)
			events = append(events, event{rowOf(entry), at})
		}
		f.storeAll(w, events, http.StatusAccepted)
	}).serve(t, "datadog://HOST?tls=false&ddsource=edge&header_DD-API-KEY="+secret, traits{precision: time.Millisecond})
}

func newRelicTarget(t *testing.T) target {
	return protocol(func(f *fake, w http.ResponseWriter, r *http.Request, body []byte) {
		f.requireRequest(r, "/log/v1?Api-Key="+secret, "Content-Type", "application/json")
		f.requireAtMost("bytes", len(body), 1_000_000)
		var blocks [1]struct {
			Logs []struct {
				Timestamp  json.Number
				Attributes map[string]any
			}
		}
		f.decode(body, &blocks)
		var events []event
		for _, log := range blocks[0].Logs {
			f.requireAtMost("attributes", len(log.Attributes)+1, 255)
			for _, value := range log.Attributes {
				f.requireAtMost("a value's bytes", len(fmt.Sprint(value)), 128_000)
			}
			events = append(events, event{rowOf(log.Attributes), f.recent(log.Timestamp.String(), 48*time.Hour)})
		}
		f.storeAll(w, events, http.StatusAccepted)
	}).serve(t, "newrelic://HOST/log/v1?Api-Key="+secret+"&format=cloudflare&tls=false", traits{precision: time.Millisecond})
}

func bulkEvent(document map[string]any) event {
	at, _ := time.Parse(time.RFC3339Nano, take(document, "@timestamp")) // the zero time fails the comparison
	return event{rowOf(document), at}
}

func bulkTarget(scheme string) func(*testing.T) target {
	answer := func(f *fake, w http.ResponseWriter, r *http.Request, body []byte) {
		f.require(r.URL.Path == "/es/http_requests-20300102/_bulk" && bytes.HasSuffix(body, []byte("\n")), "got %s", r.URL)
		f.requireAtMost("bytes", len(body), 10<<20)
		var items []string
		failed := false
		for pair := range slices.Chunk(slices.Collect(bytes.Lines(body)), 2) {
			var action struct {
				Create struct {
					ID string `json:"_id"`
				}
			}
			var document map[string]any
			f.decode(pair[0], &action)
			f.decode(pair[1], &document)
			f.requireAtMost("an id's bytes", len(action.Create.ID), 512)
			status, kind := http.StatusCreated, ""
			switch e := bulkEvent(document); {
			case f.isBad(e):
				status, kind = http.StatusBadRequest, f.bad
			case f.isBusy(e):
				status, kind = http.StatusTooManyRequests, "es_rejected_execution_exception"
			case !f.first(action.Create.ID):
				status, kind = http.StatusConflict, "version_conflict_engine_exception"
			default:
				f.events = append(f.events, e)
			}
			failed = failed || kind != ""
			items = append(items, fmt.Sprintf(`{"create":{"status":%d,"error":{"type":%q}}}`, status, kind))
		}
		fmt.Fprintf(w, `{"errors":%t,"items":[%s]}`, failed, strings.Join(items, ","))
	}
	return func(t *testing.T) target {
		conf := scheme + "://user:" + secret + "@HOST/es/{DATASET}-{DATE}?tls=false"
		return protocol(answer).serve(t, conf, traits{dropsRepeats: true, precision: 1})
	}
}

var lokiUnsure = []int{http.StatusBadRequest, http.StatusTooManyRequests}

// fields returns the values of one field of a protobuf message that has only strings and messages.
func (f *fake) fields(message []byte, want protowire.Number) (values [][]byte) {
	for len(message) > 0 {
		number, kind, n := protowire.ConsumeField(message)
		if n < 0 || kind != protowire.BytesType {
			f.Error("the body is not valid protobuf")
			break
		}
		if value, _ := protowire.ConsumeBytes(message[1:]); number == want {
			values = append(values, value)
		}
		message = message[n:]
	}
	return values
}

func lokiTarget(t *testing.T) target {
	newest := map[string]int64{}
	return protocol(func(f *fake, w http.ResponseWriter, r *http.Request, body []byte) {
		f.requireRequest(r, "/loki/api/v1/push", "X-Scope-OrgID", secret, "Content-Type", "application/x-protobuf")
		body, err := snappy.Decode(nil, body)
		f.require(err == nil, "the body is not Snappy: %v", err)
		f.requireAtMost("bytes", len(body), 4_000_000)
		status := http.StatusNoContent
		for _, stream := range f.fields(body, 1) {
			labels := string(f.fields(stream, 1)[0])
			f.require(strings.HasPrefix(labels, `{dataset="http_requests", env="a\"b", `), "got %s", labels)
			for _, entry := range f.fields(stream, 2) {
				var at timestamppb.Timestamp
				f.require(proto.Unmarshal(f.fields(entry, 1)[0], &at) == nil && at.IsValid(), "got the time %v", &at)
				e := event{string(f.fields(entry, 2)[0]) + "\n", at.AsTime()}
				newest[labels] = max(newest[labels], e.time.UnixNano())
				f.requireAtMost("a line's bytes", len(e.row)-1, 256_000)
				f.require(newest[labels]-e.time.UnixNano() <= int64(time.Hour), "an entry is too far behind in %s", labels)
				switch {
				case f.isBad(e):
					status = max(status, http.StatusBadRequest)
				case f.isBusy(e):
					status = http.StatusTooManyRequests
				case f.first(fmt.Sprint(labels, e.time, e.row)):
					f.events = append(f.events, e)
				}
			}
		}
		w.WriteHeader(status)
	}).serve(t, "loki://HOST?tls=false&label_env=a%22b&header_X-Scope-OrgID="+secret,
		traits{dropsRepeats: true, dropsEqualRows: true, precision: time.Millisecond, unsure: lokiUnsure})
}

func clickHouseTarget(t *testing.T) target {
	return protocol(func(f *fake, w http.ResponseWriter, r *http.Request, body []byte) {
		query := r.URL.Query()
		f.require(r.URL.Path == "/" && query.Get("query") == "INSERT INTO `logs`.`http` FORMAT JSONEachRow" &&
			query.Get("input_format_skip_unknown_fields") == "0", "got %s", r.URL)
		switch events := linesOf(body); {
		case slices.ContainsFunc(events, f.isBad):
			w.Header().Set("X-ClickHouse-Exception-Code", "469")
			http.Error(w, f.bad, http.StatusInternalServerError)
		case slices.ContainsFunc(events, f.isBusy):
			fmt.Fprintf(w, "Code: 252. DB::Exception: %s", f.busy) // after a 200
		case f.first(query.Get("insert_deduplication_token")):
			f.events = append(f.events, events...)
		}
	}).serve(t, "clickhouse://user:"+secret+"@HOST/logs/http?tls=false", traits{dropsRepeats: true})
}

func otlpTarget(t *testing.T) target {
	return protocol(func(f *fake, w http.ResponseWriter, r *http.Request, body []byte) {
		f.requireRequest(r, "/v1/logs", "Authorization", secret, "Content-Type", "application/x-protobuf")
		f.requireAtMost("bytes", len(body), 4<<20)
		var request otlp.LogsData // the same on the wire as ExportLogsServiceRequest
		err := proto.Unmarshal(body, &request)
		f.require(err == nil && len(request.ResourceLogs) == 1, "got %d resources, %v", len(request.ResourceLogs), err)
		service := request.ResourceLogs[0].Resource.Attributes[0]
		f.require(service.Key == "service.name" && service.Value.GetStringValue() == "http_requests", "got %v", service)
		var events []event
		for _, record := range request.ResourceLogs[0].ScopeLogs[0].LogRecords {
			events = append(events, event{record.Body.GetStringValue() + "\n", time.Unix(0, int64(record.TimeUnixNano))})
		}
		f.storeAll(w, events, http.StatusOK)
	}).serve(t, "otlp://HOST?tls=false&header_Authorization="+secret, traits{precision: 1})
}

type putRecords struct {
	StreamName string
	Records    []struct {
		Data         []byte
		PartitionKey string
	}
}

var kinesisSignature = regexp.MustCompile(`^AWS4-HMAC-SHA256 Credential=id-` + secret + `/\d{8}/eu-west-1/kinesis/aws4_request,`)

func putRecordsProtocol(f *fake, w http.ResponseWriter, r *http.Request, body []byte) {
	f.requireRequest(r, "/", "X-Amz-Target", "Kinesis_20131202.PutRecords", "Content-Type", "application/x-amz-json-1.1")
	f.require(kinesisSignature.MatchString(r.Header.Get("Authorization")), "got %v", r.Header)
	var request putRecords
	f.decode(body, &request)
	f.require(request.StreamName == "Logs", "got the stream %s", request.StreamName)
	f.requireAtMost("records", len(request.Records), 500)
	var results []string
	total := 0
	for _, record := range request.Records {
		size := len(record.Data) + len(record.PartitionKey)
		total += size
		f.requireAtMost("a record's bytes", size, 1<<20)
		f.requireAtMost("a request's bytes", total, 5<<20)
		if events := linesOf(inflate(f.T, record.Data)); slices.ContainsFunc(events, f.isBusy) {
			results = append(results, fmt.Sprintf(`{"ErrorCode":"ProvisionedThroughputExceededException","ErrorMessage":%q}`, f.busy))
		} else {
			results, f.events = append(results, `{"ShardId":"0","SequenceNumber":"1"}`), append(f.events, events...)
		}
	}
	fmt.Fprintf(w, `{"Records":[%s]}`, strings.Join(results, ","))
}

func kinesisTarget(t *testing.T) target {
	return protocol(putRecordsProtocol).serve(t, "kinesis://Logs?region=eu-west-1&endpoint=http://HOST"+awsKeys, traits{opaque: true})
}
