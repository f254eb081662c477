package destination_test

import (
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/deliver-logs/deliver/internal/destination"
	"github.com/deliver-logs/deliver/internal/destination/destinationtest"
)

func only(names ...string) targetSet {
	set := targetSet{}
	for _, name := range names {
		set[name] = fakeServices[name]
	}
	return set
}

// noise returns text that does not compress away.
func noise(size int, seed byte) string {
	raw := make([]byte, size*3/4)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(raw)
	return base64.StdEncoding.EncodeToString(raw)
}

func TestALargePartStaysWithinEveryLimit(t *testing.T) {
	text := noise(12_000_000, 0)
	run(t, func(tr *trial) {
		tr.fill(4000, func(i int) string {
			if i < 1500 {
				return strings.Repeat(`"`, i) // framing may double these
			}
			return text[(i-1500)*4800:][:4800]
		})
		tr.succeeds()
	}, fakeServices, realServices)
}

func TestRecordsThatWouldBeCutAreHeldUnsent(t *testing.T) {
	for name, size := range map[string]int{
		"splunk raw": 10_001, "splunk event": 10_001, "sentinelone": 1_000_001, "sumo": 65_536, "datadog": 1_000_001,
		"newrelic": 128_001, "loki": 256_001, "otlp": 5_000_000, "elasticsearch": 11_000_000, "kinesis": 1_500_000,
	} {
		run(t, func(tr *trial) {
			tr.fill(5, func(i int) string { return noise(map[int]int{1: size + 4, 3: size / 2}[i], 1) })
			tr.succeeds(1)
		}, only(name))
	}
}

func TestALimitCanBeChanged(t *testing.T) {
	run(t, func(tr *trial) {
		tr.conf += "&max-record-bytes=1000"
		tr.connect(nil)
		tr.fill(3, func(i int) string { return noise(i*600, 1) })
		tr.succeeds(2)
	}, only("splunk event", "otlp"))
}

// They are held however many there are: it is no fault of the destination's.
func TestEventsThatWouldBeDroppedAreHeldUnsent(t *testing.T) {
	for name, offset := range map[string]time.Duration{"datadog": -16 * time.Hour, "newrelic": -46 * time.Hour} {
		run(t, func(tr *trial) {
			var all []int
			for i := range tr.times {
				tr.times[i], all = tr.times[i]+int64(offset), append(all, i)
			}
			if result := tr.succeeds(all...); tr.fake.requests > 0 || !strings.Contains(result.Refused[0].Reason, "older than") {
				tr.Errorf("made %d requests; the reason is %q", tr.fake.requests, result.Refused[0].Reason)
			}
		}, only(name))
	}
}

func TestEventsThatGrowOldDuringAnOutageAreHeld(t *testing.T) {
	run(t, func(tr *trial) {
		mend := tr.outage()
		tr.fails(destination.Unavailable, false)
		mend()
		tr.times[3] -= int64(20 * time.Hour)
		tr.times[9] += int64(20 * time.Hour)
		tr.succeeds(3, 9)
	}, only("datadog"))
}

func TestEventsOutOfOrderByHours(t *testing.T) {
	run(t, func(tr *trial) {
		for i := range tr.times {
			tr.times[i] -= int64(i%7) * int64(time.Hour)
		}
		tr.succeeds()
	}, fakeServices, realServices)
}

func TestAnEventWithNoTimeTakesItsArrival(t *testing.T) {
	run(t, func(tr *trial) {
		tr.part.Blocks[0].Times = nil
		for i := range tr.part.Blocks[0].Rows {
			tr.times[i] = tr.part.Start.UnixNano()
		}
		tr.succeeds()
	}, only("splunk event", "elasticsearch", "loki", "otlp"))
}

func TestStampingKeepsARowValid(t *testing.T) {
	const own = `{"@timestamp":"2001-02-03T04:05:06Z"}` + "\n"
	run(t, func(tr *trial) {
		tr.use([]string{" { }\n", `{"a":{"@timestamp":1}}` + "\n", own})
		_, err := tr.send()
		must(tr.T, err)
		want := []event{
			{"{}\n", time.Unix(0, tr.times[0]).UTC()}, {tr.rows[1], time.Unix(0, tr.times[1]).UTC()},
			{"{}\n", time.Date(2001, 2, 3, 4, 5, 6, 0, time.UTC)},
		}
		if got := tr.events(); fmt.Sprint(got) != fmt.Sprint(want) {
			tr.Errorf("got %v, want %v", got, want)
		}
	}, only("elasticsearch"))
}

func TestInvalidUTF8(t *testing.T) {
	run(t, func(tr *trial) {
		tr.use([]string{"{\"a\":\"\xff\"}\n"})
		tr.rows[0] = "{\"a\":\"\uFFFD\"}\n"
		tr.succeeds()
	}, only("loki", "otlp"))
}

func TestNewRelicAttributes(t *testing.T) {
	run(t, func(tr *trial) {
		wide := map[string]any{}
		for i := range 255 {
			wide[fmt.Sprint("k", i)] = "x"
		}
		tr.use([]string{rowOf(map[string]any{"nested": wide}), rowOf(map[string]any{"colons": strings.Repeat(":", 300)})})
		tr.succeeds(0)
	}, only("newrelic"))
}

func TestKinesisResendsOnlyTheFailedRecord(t *testing.T) {
	run(t, func(tr *trial) {
		text := noise(600_000, 2)
		tr.fill(300, func(i int) string { return text[i*2000:][:2000] })
		tr.fake.busy = tr.rows[100]
		tr.fails(destination.Partial, true)
		if n := len(tr.events()); n != 300-perBlock {
			tr.Errorf("%d rows arrived at first", n)
		}
		tr.succeeds()
	}, only("kinesis"))
}

func answer(status int, body string) fault {
	return func(w http.ResponseWriter, _ *http.Request, _ []byte, _ func(http.ResponseWriter)) {
		w.WriteHeader(status)
		fmt.Fprint(w, body)
	}
}

func TestRepliesThatMislead(t *testing.T) {
	items := func(item string) string {
		return `{"errors":true,"items":[` + strings.Repeat(`{"create":`+item+`},`, 299) + `{"create":` + item + `}]}`
	}
	const quoted = destinationtest.Value
	for _, c := range []struct {
		target       string
		status       int
		body, reason string
		class        destination.Class
		unknown      bool
	}{
		{"splunk event", 400, `{"code":7,"invalid-event-number":1}`, "cannot write to the index", destination.Setup, false},
		{"splunk raw", 400, `{"code":22}`, "token is disabled", destination.Setup, false},
		{"splunk event", 400, `{"code":6,"invalid-event-number":0}`, "accepted none", destination.Setup, false},
		{"kinesis", 400, `{"__type":"a#ProvisionedThroughputExceededException"}`, "Throughput", destination.Throttled, false},
		{"kinesis", 400, `{"__type":"` + quoted + `"}`, "HTTP 400", destination.Setup, false},
		{"kinesis", 200, `{"Records":[]}`, "not one that this service gives", destination.Unavailable, true},
		{"elasticsearch", 200, "<html>" + quoted, "not one that this service gives", destination.Unavailable, true},
		{"elasticsearch", 200, items(`{"status":403}`), "status 403", destination.Partial, false},
		{"elasticsearch", 200, items(`{"status":400,"error":{"type":"index_closed_exception"}}`), "index_closed", destination.Partial, false},
		{"elasticsearch", 200, items(`{"status":400}`), "accepted none", destination.Setup, false},
		{"clickhouse", 200, "Code: 999. DB::Exception: " + quoted, "code 999", destination.Unavailable, true},
		{"clickhouse", 500, "Code: 497. DB::Exception: " + quoted, "ACCESS_DENIED", destination.Setup, true},
		{"otlp", 200, "\x0a\x03\x08\xac\x02", "accepted none", destination.Setup, false},
	} {
		run(t, func(tr *trial) {
			tr.gate.set(answer(c.status, c.body))
			if failure := tr.fails(c.class, c.unknown); !strings.Contains(failure.Reason, c.reason) {
				tr.Errorf("got %q, want %q", failure.Reason, c.reason)
			}
			tr.gate.set(nil)
			tr.succeeds()
		}, only(c.target))
	}
}

func TestBulkFaultsOfTheSetUpHoldNothing(t *testing.T) {
	fault := `{"status":400,"error":{"type":"illegal_argument_exception","reason":"%s ` + destinationtest.Value + `"}}`
	item := `{"errors":true,"items":[{"create":` + fault + `}]}`
	run(t, func(tr *trial) {
		tr.use(tr.rows[:1])
		tr.gate.set(answer(http.StatusBadRequest, fmt.Sprintf(fault, "request contains unrecognized parameter")))
		tr.fails(destination.Setup, false)
		for _, reason := range []string{"pipeline with id [geoip] does not exist", "no write index is defined for alias [logs]"} {
			tr.gate.set(answer(http.StatusOK, fmt.Sprintf(item, reason)))
			tr.fails(destination.Partial, false)
		}
		tr.gate.set(answer(http.StatusOK, fmt.Sprintf(item, "mapper [v] cannot be changed")))
		tr.succeeds(0)
	}, only("elasticsearch"))
}

func TestADocumentInTheFailureStoreIsHeld(t *testing.T) {
	run(t, func(tr *trial) {
		tr.use(tr.rows[:2])
		tr.gate.set(answer(http.StatusOK, `{"errors":false,"items":[{"create":{"status":201}},{"create":{"failure_store":"used","status":201}}]}`))
		if result, err := tr.send(); err != nil || len(result.Refused) != 1 || result.Refused[0].Row != 1 {
			tr.Errorf("got %+v, %v; want row 1 refused", result, err)
		}
	}, only("elasticsearch"))
}

func TestLokiKeepsEqualRecordsButNotRetries(t *testing.T) {
	run(t, func(tr *trial) {
		tr.use(slices.Repeat(tr.rows[:1], 100))
		tr.part.Start = tr.part.Start.Add(time.Microsecond)
		clear(tr.times)
		for i := range 50 {
			tr.times[i] = tr.part.Start.Truncate(time.Second).UnixNano()
		}
		for _, key := range []string{"first", "first", "second"} {
			tr.restart()
			tr.part.Key = key
			_, err := tr.send()
			must(tr.T, err)
		}
		if n := len(tr.events()); n != 200 {
			tr.Errorf("Loki kept %d entries, want 200", n)
		}
	}, only("loki"))
}

func TestOTLPPartialSuccessIsCountedAndNotRetried(t *testing.T) {
	for body, want := range map[string]int{"\x0a\x05\x12\x01x\x08\x03": 3, "\x0a\x03\x12\x01x": 0} {
		run(t, func(tr *trial) {
			tr.gate.set(answer(http.StatusOK, body))
			if result, err := tr.send(); err != nil || result.Dropped != want || len(result.Sent) != 1 {
				tr.Errorf("got %+v, %v; want %d dropped", result, err, want)
			}
		}, only("otlp"))
	}
}

func TestNoAcknowledgementIsNoDelivery(t *testing.T) {
	run(t, func(tr *trial) {
		patient := tr.conf
		tr.conf += "&ack-timeout=300ms"
		tr.connect(nil)
		tr.gate.set(answer(http.StatusOK, `{"ackId":0,"acks":{"0":false}}`))
		tr.fails(destination.Unavailable, true)
		tr.conf = patient
		tr.connect(nil)
		tr.gate.set(nil)
		tr.succeeds()
	}, only("splunk acks"))
}

// A service that drops repeats must not take rows that a newer query made for the earlier ones.
func TestOtherRowsUnderTheSameKeyAreKept(t *testing.T) {
	run(t, func(tr *trial) {
		tr.succeeds()
		tr.fill(300, func(int) string { return "changed" })
		if _, err := tr.send(); err != nil || len(tr.events()) != 600 {
			tr.Errorf("got %v and %d events, want 600", err, len(tr.events()))
		}
	}, only("elasticsearch", "clickhouse"))
}

func TestKinesisAssumesARole(t *testing.T) {
	run(t, func(tr *trial) {
		sts := newGate(tr.T, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.FormValue("RoleArn") != "arn:aws:iam::1:role/logs" || r.FormValue("ExternalId") != secret {
				tr.Errorf("got %v", r.Form)
			}
			fmt.Fprintf(w, `<AssumeRoleResponse><AssumeRoleResult><Credentials><AccessKeyId>id-%s</AccessKeyId>
				<SecretAccessKey>s</SecretAccessKey><SessionToken>t</SessionToken><Expiration>2999-01-01T00:00:00Z</Expiration>
				</Credentials></AssumeRoleResult></AssumeRoleResponse>`, secret)
		}))
		tr.conf = strings.Replace(tr.conf, "=id-", "=caller-", 1) +
			"&sts-assume-role-arn=arn:aws:iam::1:role/logs&sts-external-id=" + secret + "&sts-endpoint=" + sts.url
		tr.connect(nil)
		sts.set(reply(http.StatusForbidden, "AccessDenied"))
		tr.fails(destination.Setup, false)
		sts.set(nil)
		tr.connect(nil) // as a job does after a failure; the SDK remembers a denial
		tr.succeeds()
	}, only("kinesis"))
}
