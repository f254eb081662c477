//go:build integration

package deploy

import (
	"fmt"
	"maps"
	"math"
	"net/http"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/snappy"
	"github.com/prometheus/common/model"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/deliver-logs/deliver/test/harness"
)

type prometheus struct{ endpoint }

func startPrometheus(t *testing.T, config object, flags ...string) prometheus {
	address := "127.0.0.1:" + freePort(t)
	p := prometheus{endpoint{t: t, transport: &http.Transport{}, url: "http://" + address}}
	start(t, tool(t, "prometheus", append(flags,
		"--config.file", writeFile(t, t.TempDir(), "prometheus.yaml", toJSON(t, config)),
		"--storage.tsdb.path", t.TempDir(), "--web.listen-address", address,
	)...)).await("Prometheus", func() bool { return p.answers("/-/ready") })
	return p
}

func (p prometheus) query(expr string) model.Vector {
	p.t.Helper()
	return get[struct{ Data struct{ Result model.Vector } }](p.endpoint, "/api/v1/query?query="+url.QueryEscape(expr)).Data.Result
}

// eachMinute evaluates an expression over a range of time.
func (p prometheus) eachMinute(expr string, from, to model.Time) model.Matrix {
	p.t.Helper()
	parameters := url.Values{"query": {expr}, "start": {from.String()}, "end": {to.String()}, "step": {"1m"}}
	return get[struct{ Data struct{ Result model.Matrix } }](p.endpoint, "/api/v1/query_range?"+parameters.Encode()).Data.Result
}

// write stores series through a WriteRequest of the remote-write protocol.
func (p prometheus) write(matrix model.Matrix) {
	field := func(message []byte, number protowire.Number, value []byte) []byte {
		return protowire.AppendBytes(protowire.AppendTag(message, number, protowire.BytesType), value)
	}
	var request []byte
	for _, stream := range matrix {
		var series []byte
		for _, name := range slices.Sorted(maps.Keys(stream.Metric)) {
			series = field(series, 1, field(field(nil, 1, []byte(name)), 2, []byte(stream.Metric[name])))
		}
		for _, point := range stream.Values {
			sample := protowire.AppendFixed64(protowire.AppendTag(nil, 1, protowire.Fixed64Type), math.Float64bits(float64(point.Value)))
			sample = protowire.AppendVarint(protowire.AppendTag(sample, 2, protowire.VarintType), uint64(point.Timestamp))
			series = field(series, 2, sample)
		}
		request = field(request, 1, series)
	}
	p.call(http.MethodPost, "/api/v1/write", snappy.Encode(nil, request))
}

func TestPrometheusOnARealServer(t *testing.T) {
	t.Parallel()
	s, failing := busyServer(t)
	rules, err := filepath.Abs(alertsFile)
	harness.Must(t, err)
	p := startPrometheus(t, object{
		"global":     object{"scrape_interval": "1s", "evaluation_interval": "1s"},
		"rule_files": []string{rules},
		"scrape_configs": []object{{
			"job_name": "deliver", "static_configs": []object{{"targets": []string{strings.TrimPrefix(s.URL(), "http://")}}},
		}},
	})
	harness.Eventually(t, "two scrapes", func() bool { return len(p.query("rate(deliver_ingest_records_total[5m])")) > 0 })

	variables := strings.NewReplacer("$__rate_interval", "5m", "$namespace", ".*", "$job_id", ".*", "$job", "deliver")
	for _, q := range loadDashboard(t) {
		// The forecast is drawn only when the log is filling up.
		if len(p.query(variables.Replace(q.Expr))) == 0 && !strings.Contains(q.Expr, "time_until_full") {
			t.Errorf("%s: no data from %s", q.Where, q.Expr)
		}
	}

	type loadedRule struct {
		Name, Health, LastError string
		Alerts                  []struct {
			State       string
			Annotations struct{ Summary string }
		}
	}
	var firing []string
	loaded := time.Now()
	harness.Eventually(t, "every rule to be evaluated on the server's metrics", func() bool {
		firing = nil
		reply := get[struct {
			Data struct {
				Groups []struct {
					LastEvaluation time.Time
					Rules          []loadedRule
				}
			}
		}](p.endpoint, "/api/v1/rules")
		for _, group := range reply.Data.Groups {
			if group.LastEvaluation.Before(loaded) {
				return false
			}
			for _, r := range group.Rules {
				if r.Health != "ok" {
					t.Fatalf("%s: %s", r.Name, r.LastError)
				}
				for _, alert := range r.Alerts {
					if alert.State == "firing" {
						firing = append(firing, alert.Annotations.Summary)
					}
				}
			}
		}
		return len(firing) > 0
	})
	harness.Equal(t, "the alerts", firing, []string{fmt.Sprintf("Job %d was disabled for failing.", failing.ID)})
}
