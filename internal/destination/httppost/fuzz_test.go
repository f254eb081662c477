package httppost

import (
	"encoding/json"
	"fmt"
	"net/http"
	"reflect"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/deliver-logs/deliver/internal/destination"
	"github.com/deliver-logs/deliver/internal/egress"
)

// In replies, it stands for text that a service quotes from a row.
const quoted = "Hunter2"

var threeRows = destination.Batch{Blocks: []destination.Block{destination.NewBlock(destination.Plain, []byte("{}\n{}\n{}\n"), 3)}}

// No reply makes a success of a failed request, names a row that was not sent, or gets its text into a reason.
func FuzzReplies(f *testing.F) {
	f.Add(200, `{"errors":true,"items":[{"create":{"status":201}},{"create":{"status":400,"error":{"type":"Hunter2","reason":"Hunter2"}}},{"create":{"status":429}}]}`, "")
	f.Add(400, `{"text":"Hunter2","code":6,"invalid-event-number":1,"ackId":4}`, "")
	f.Add(200, "Code: 117. DB::Exception: Hunter2", "60")
	f.Add(200, "\n\x0b\x08\x02\x12\x07Hunter2", "")
	collector := &hec{envelope: []byte(`,"event":`)} // with no time to wait for an acknowledgement, it asks for none
	f.Fuzz(func(t *testing.T, status int, body, exception string) {
		reply := egress.Reply{Header: http.Header{"X-Clickhouse-Exception-Code": {exception}}, Body: []byte(body)}
		for name, s := range map[string]service{
			"bulk": bulk, "clickhouse": services["clickhouse"], "loki": services["loki"], "otlp": services["otlp"], "hec": {judge: collector.judgeReply},
		} {
			var byStatus *destination.Error
			if status/100 != 2 {
				byStatus = destination.Classify(egress.StatusError(&http.Response{StatusCode: status}))
			}
			failure := s.judge(t.Context(), threeRows, reply, byStatus)
			if failure == nil {
				if byStatus != nil {
					t.Fatalf("%s: a success", name)
				}
				continue
			}
			sound, last := failure.Reason != "" && failure.Dropped >= 0 && failure.Dropped < 3, -1
			for _, row := range failure.Rows {
				sound, last = sound && last < row.Row && row.Row < 3, row.Row
			}
			isPartial := len(failure.Rows) > 0 || failure.Dropped > 0
			if text := fmt.Sprintf("%+v", *failure); !sound || isPartial != (failure.Class == destination.Partial) || strings.Contains(text, quoted) {
				t.Fatalf("%s: %s", name, text)
			}
		}
	})
}

// The count of rejected records is found among fields that a later version of OTLP may add.
func FuzzPartialSuccess(f *testing.F) {
	f.Add(uint8(2), uint16(7), []byte("\x08\x01"))
	f.Fuzz(func(t *testing.T, rejected uint8, field uint16, content []byte) {
		other := appendField(nil, protowire.Number(field)+2, content)
		count := protowire.AppendVarint(protowire.AppendTag(other[:len(other):len(other)], partialRejected, protowire.VarintType), uint64(rejected))
		got := 0
		if failure := judgeOTLP(t.Context(), threeRows, egress.Reply{Body: appendField(other, responsePartialSuccess, count)}, nil); failure != nil {
			got = failure.Dropped + len(failure.Rows)
		}
		if got != min(int(rejected), 3) {
			t.Fatalf("%d rejected records count as %d", rejected, got)
		}
	})
}

// A row gets a time only if it has none, and is otherwise as it was.
func FuzzStamp(f *testing.F) {
	for _, seed := range []string{`{}`, ` { "a": {"timestamp": 1}, "b": "\"@timestamp\""}`, `{"@timestamp":null,"timestamp":2}`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, row []byte) {
		for name, key := range map[string]timeKey{"timestamp": datadogTime, "@timestamp": bulkTime} {
			var want, got map[string]any
			if json.Unmarshal(row, &want) != nil || want == nil {
				return
			}
			if _, has := want[name]; !has {
				want[name] = "stamp"
			}
			stamped := appendStamped(nil, row, key, func(dst []byte) []byte { return append(dst, `"stamp"`...) })
			if err := json.Unmarshal(stamped, &got); err != nil || !reflect.DeepEqual(got, want) {
				t.Fatalf("%s became %s", row, stamped)
			}
		}
	})
}
