//go:build integration

package deploy

import (
	"maps"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/common/model"

	"github.com/deliver-logs/deliver/test/harness"
)

// Each scenario has a sample a minute, and its trouble begins after a calm.
const calmMinutes, allMinutes = 120, 180

// A curve gives a series' value at each minute.
type curve func(minute float64) float64

var absent = math.NaN()

func steady(value float64) curve { return func(float64) float64 { return value } }

func step(before, after float64) curve { return spell(before, after, allMinutes) }

// spell is a gauge that goes back to its usual value after some minutes.
func spell(usual, unusual, minutes float64) curve {
	return func(minute float64) float64 {
		if minute > calmMinutes && minute <= calmMinutes+minutes {
			return unusual
		}
		return usual
	}
}

// rising is a counter, by its increase in a minute before the trouble and during it.
func rising(before, after float64) curve {
	return func(minute float64) float64 {
		return before*min(minute, calmMinutes) + after*max(minute-calmMinutes, 0)
	}
}

// Series are written as a name and its labels, apart by spaces.
const (
	up        = "up"
	capacity  = "deliver_log_capacity_bytes"
	needed    = "deliver_log_needed_bytes"
	untilFull = "deliver_log_time_until_full_seconds"
	stopped   = "deliver_log_stopped dataset=a"
	accepted  = "deliver_ingest_requests_total dataset=a code=200"
	restarts  = "deliver_engine_restarts_total engine=jobs"
	enabled   = "deliver_job_enabled job_id=1"
	disabled  = "deliver_job_auto_disabled job_id=1"
	failing   = "deliver_job_failing_seconds job_id=1"
	lag       = "deliver_job_lag_seconds job_id=1"
	delivered = "deliver_job_records_total job_id=1 fate=delivered"
	filtered  = "deliver_job_records_total job_id=1 fate=filtered"
	held      = "deliver_job_records_total job_id=1 fate=held"
	lost      = "deliver_job_records_total job_id=1 fate=lost"
)

type curves map[string]curve

var healthy = curves{
	up: steady(1), capacity: steady(1000), needed: steady(10), untilFull: steady(math.Inf(1)), stopped: steady(0),
	accepted: rising(100, 100), restarts: steady(0),
	enabled: steady(1), disabled: steady(0), failing: steady(0), lag: steady(300),
	delivered: rising(600, 600), filtered: rising(400, 400), held: steady(0), lost: steady(0),
}

// Each scenario is an installation that differs from a healthy one, with all the alerts that it sets off.
var scenarios = map[string]struct {
	changes curves
	alerts  string
}{
	"healthy":              {},
	"a restart":            {curves{up: spell(1, 0, 2), capacity: spell(1000, absent, 2)}, ""},
	"the target vanishes":  {curves{up: step(1, absent), capacity: step(1000, absent)}, "Down"},
	"never-up-deliver":     {curves{up: steady(0), capacity: steady(absent)}, "Down"},
	"another program":      {curves{up: steady(0), capacity: steady(absent)}, ""},
	"intake answers 503":   {curves{"deliver_ingest_requests_total dataset=a code=503": rising(0, 20)}, "IntakeRefusing"},
	"intake answers 429":   {curves{"deliver_ingest_requests_total dataset=a code=429": rising(0, 20)}, "IntakeRefusing"},
	"a sender's bad token": {curves{"deliver_ingest_requests_total dataset=a code=401": rising(0, 20)}, ""},
	"one engine restart":   {curves{restarts: step(0, 1)}, ""},
	"engines keep failing": {curves{restarts: rising(0, 1)}, "EngineRestarting"},

	"a burst of traffic":   {curves{untilFull: spell(math.Inf(1), 600, 4)}, ""},
	"full in four hours":   {curves{untilFull: step(math.Inf(1), 4*3600)}, "LogFillingUp"},
	"full in half an hour": {curves{untilFull: step(math.Inf(1), 1800)}, "LogAlmostFull LogFillingUp"},
	"most is needed":       {curves{needed: step(10, 800)}, "LogFillingUp"},
	"a disk error":         {curves{stopped: step(0, 1)}, "LogStopped"},

	"a short outage":     {curves{failing: spell(0, 240, 4)}, ""},
	"a long outage":      {curves{failing: rising(0, 60), lag: rising(0, 60)}, "JobFailing JobLagging"},
	"a slow job":         {curves{lag: rising(0, 30)}, "JobLagging"},
	"disabled by hand":   {curves{enabled: step(1, 0), failing: rising(0, 60), lag: rising(0, 60)}, ""},
	"disabled by itself": {curves{enabled: step(1, 0), disabled: step(0, 1)}, "JobDisabled"},
	"a record is lost":   {curves{lost: step(0, 1)}, "RecordsLost"},
	"lost at the start":  {curves{lost: step(absent, 7)}, "RecordsLost"},

	"traffic grows":        {curves{delivered: rising(600, 6000), filtered: rising(400, 4000)}, ""},
	"traffic stops":        {curves{delivered: rising(600, 0), filtered: rising(400, 0)}, ""},
	"a strict filter":      {curves{delivered: rising(1, 1), filtered: rising(999, 999)}, ""},
	"all is filtered":      {curves{delivered: rising(600, 0), filtered: rising(400, 1000)}, "FilteredShareJumped"},
	"nothing is filtered":  {curves{delivered: rising(600, 1000), filtered: rising(400, 0)}, "FilteredShareJumped"},
	"filtering begins":     {curves{filtered: rising(0, 400)}, "FilteredShareJumped"},
	"a trickle":            {curves{delivered: rising(2, 0), filtered: rising(0, 1), held: rising(0, 1)}, ""},
	"a few are held":       {curves{held: rising(1, 2)}, ""},
	"a twentieth is held":  {curves{held: rising(0, 50)}, "HeldShareJumped"},
	"a new job holds many": {curves{delivered: rising(0, 500), filtered: steady(0), held: rising(0, 500)}, "HeldShareJumped"},
}

func (c curves) matrix(job string, from model.Time) (matrix model.Matrix) {
	for series, value := range c {
		words := strings.Fields("__name__=" + series)
		stream := &model.SampleStream{Metric: model.Metric{"job": model.LabelValue(job), "instance": "one"}}
		for _, word := range words {
			name, value, _ := strings.Cut(word, "=")
			stream.Metric[model.LabelName(name)] = model.LabelValue(value)
		}
		for minute := range allMinutes + 1 {
			if v := value(float64(minute)); !math.IsNaN(v) {
				at := from.Add(time.Duration(minute) * time.Minute)
				stream.Values = append(stream.Values, model.SamplePair{Timestamp: at, Value: model.SampleValue(v)})
			}
		}
		matrix = append(matrix, stream)
	}
	return matrix
}

// lasts reports whether points, a minute apart, go on unbroken for as long as an alert's "for".
func lasts(points []model.SamplePair, wait time.Duration) bool {
	n := int(wait / time.Minute)
	for i := n; i < len(points); i++ {
		if points[i].Timestamp.Sub(points[i-n].Timestamp) == wait {
			return true
		}
	}
	return false
}

// This is what `promtool test rules` does, but conda-forge has only the server.
func TestAlertsFireOnTroubleAndNotOtherwise(t *testing.T) {
	t.Parallel()
	// The long block lets the recording rules' results be written into the past.
	p := startPrometheus(t, object{}, "--web.enable-remote-write-receiver", "--storage.tsdb.min-block-duration", "24h")
	to := model.TimeFromUnix(time.Now().Unix())
	from := to.Add(-allMinutes * time.Minute)
	for name, scenario := range scenarios {
		all := maps.Clone(healthy)
		maps.Copy(all, scenario.changes)
		p.write(all.matrix(name, from))
	}

	fired := map[string][]string{}
	for _, r := range loadRules(t) {
		result := p.eachMinute(r.Expr, from, to)
		if r.Record != "" {
			for _, stream := range result {
				stream.Metric[model.MetricNameLabel] = model.LabelValue(r.Record)
			}
			p.write(result)
			continue
		}
		result = slices.DeleteFunc(result, func(s *model.SampleStream) bool { return !lasts(s.Values, time.Duration(r.For)) })
		if len(result) == 0 {
			t.Errorf("no scenario sets off %s", r.Alert)
		}
		for _, stream := range result {
			job := string(stream.Metric["job"])
			fired[job] = append(fired[job], strings.TrimPrefix(r.Alert, "Deliver"))
		}
	}
	for name, scenario := range scenarios {
		slices.Sort(fired[name])
		harness.Equal(t, name, strings.Join(fired[name], " "), scenario.alerts)
	}
}
