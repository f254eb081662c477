package output

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/deliver-logs/deliver/internal/destination"
)

func TestRefusals(t *testing.T) {
	const redacting = `SELECT * EXCEPT (ClientIP, EdgeStartTimestamp) FROM http_requests`
	parquetBucket := bucket
	parquetBucket.Encoding = destination.Parquet
	f := newFixture(t)
	for want, s := range map[string]setting{
		`output_options.field_names: the output has no field "RayId2"; did you mean "RayID"?`: {options: `{"field_names":["RayId2"]}`},
		`output_options.field_names: the output has no field "ClientIP"`:                      {sql: redacting, options: `{"field_names":["ClientIP"]}`},
		`output_options.field_names: the output has no field ""`:                              {options: `{"field_names":[""]}`},
		`output_options.field_names: RayID is listed twice`:                                   {options: `{"field_names":["RayID","rayid"]}`},
		`output_options.record_template: the output has no field "ClientIP"`:                  {sql: redacting, options: `{"record_template":"{{.ClientIP}}"}`},
		`output_options.time_field: the output has no field "EdgeStartTimestamp"`:             {sql: redacting, options: `{"time_field":"EdgeStartTimestamp"}`},
		`output_options.time_field: BotTags is not a timestamp`:                               {options: `{"time_field":"BotTags"}`},
		`output_options.record_template: 1: unclosed action`:                                  {options: `{"record_template":"{{.RayID"}`},
		`output_options.record_template: a template may have only`:                            {options: `{"record_template":"{{if .RayID}}x{{end}}"}`},
		`output_options.record_template: a template may have only t`:                          {options: `{"record_template":"{{.RayID | printf}}"}`},
		`output_options.record_template: a template may have only te`:                         {options: `{"record_template":"{{define \"x\"}}y{{end}}z"}`},
		`output_options.output_type: unknown type "xml"`:                                      {options: `{"output_type":"xml"}`},
		`output_options.timestamp_format: unknown timestamp format`:                           {options: `{"timestamp_format":"iso"}`},
		`output_options.sample_rate: the sample rate must`:                                    {options: `{"sample_rate":1.5}`},
		`output_options.merge_subrequests: not supported`:                                     {options: `{"merge_subrequests":true}`},
		`output_options.omit_nulls: applies only`:                                             {options: `{"output_type":"csv","omit_nulls":true}`},
		`output_options.keep_formulas: applies only`:                                          {options: `{"keep_formulas":true}`},
		`output_options.batch_prefix: applies only`:                                           {options: `{"batch_prefix":"x"}`, to: parquetBucket},
		`output_options.output_type: destination_conf asks for Parquet`:                       {options: `{"output_type":"csv"}`, to: parquetBucket},
		`output_options.output_type: only object stores`:                                      {options: `{"output_type":"parquet"}`, to: lineSink},
		`output_options.batch_prefix: a sumo destination takes one line`:                      {options: `{"batch_prefix":"x"}`, to: lineSink},
		`output_options.record_suffix: a sumo destination takes one line`:                     {options: `{"record_suffix":"}"}`, to: lineSink},
		`output_options.record_template: a sumo destination takes one line`:                   {options: `{"record_template":"a\nb"}`, to: lineSink},
		`output_options.output_type: a loki destination takes only records that are JSON`:     {options: `{"output_type":"csv"}`, to: timedSink},
		`output_options.record_template: a loki destination takes only records that are JSON`: {options: `{"record_template":"\"r\":\"{{.RayID}}\""}`, to: timedSink},
		`max_upload_bytes: more than half`:                                                    {options: `{"batch_prefix":"` + strings.Repeat("x", 600) + `"}`, maxBytes: 1000},
		`max_upload_bytes: more than half of`:                                                 {to: parquetBucket, maxBytes: 100_000},
		`logpull_options: unknown key "count"`:                                                {logpull: "count=1"},
		`logpull_options: the output has no field "Nope"`:                                     {logpull: "fields=Nope"},
		`logpull_options: the sample rate must`:                                               {logpull: "sample=NaN"},
		`logpull_options: output_options takes its place`:                                     {logpull: "fields=RayID", options: `{"timestamp_format":"unix"}`},
		`filter: it is not valid JSON`:                                                        {filter: "{"},
	} {
		_, err := f.compile(t, s)
		if _, ok := errors.AsType[*Problem](err); !ok || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestEventTimes(t *testing.T) {
	const start, hour, end = 1779375601123456789, 1779375600e9, 1779375609e9
	input := lines(`{"RayID":"a","EdgeStartTimestamp":"2026-05-21T15:00:01.123456789Z","EdgeEndTimestamp":1779375609,"BotScore":5}`, `{"RayID":"b"}`)
	f := newFixture(t)
	for _, c := range []struct {
		list, options string
		want          int64
		note          string
	}{
		{"", "", start, ""},
		{"", `{}`, start, ""},
		{"", `{"field_names":["RayID"]}`, 0, "no time field"},
		{"", `{"field_names":["EdgeEndTimestamp"]}`, 0, "no time field"},
		{"", `{"time_field":"EdgeEndTimestamp"}`, end, ""},
		{"", `{"record_template":"\"r\":{{.RayID}}"}`, 0, "no time field"},
		{"* EXCEPT (EdgeStartTimestamp)", "", 0, "no time field"},
		{"* REPLACE (date_trunc('hour', EdgeStartTimestamp) AS EdgeStartTimestamp)", "", hour, ""},
		{"EdgeEndTimestamp, EdgeStartTimestamp AS began", "", start, `"began"`},
		{"date_trunc('hour', EdgeStartTimestamp) AS slot", "", hour, `"slot"`},
		{"floor(extract(epoch FROM to_timestamp(EdgeStartTimestamp))) AS unix_ts", "", 1779375601e9, `"unix_ts"`},
		{"EdgeStartTimestamp / 1000000 AS ms", `{"time_field":"ms"}`, 1779375601123e6, ""},
		{"CAST(EdgeStartTimestamp AS TEXT) AS \"@timestamp\"", "", start, `"@timestamp"`},
		{"BotScore AS time, now() AS seen", "", 0, "no time field"},
	} {
		t.Run(c.list+c.options, func(t *testing.T) {
			s := setting{options: c.options, to: timedSink}
			if c.list != "" {
				s.sql = "SELECT " + c.list + " FROM http_requests"
			}
			r := f.run(t, s, input)
			if want := []int64{c.want, 0}; c.want == 0 && r.times != nil || c.want != 0 && !slices.Equal(r.times, want) {
				t.Errorf("times %v, want %v", r.times, want)
			}
			if notes := fmt.Sprint(r.Notes); !strings.Contains(notes, c.note) || c.note == "" && len(r.Notes) > 0 {
				t.Errorf("notes %s, want %q", notes, c.note)
			}
		})
	}

	unreadable := lines(`{"EdgeStartTimestamp":"soon"}`)
	r := f.run(t, setting{to: timedSink}, unreadable)
	expect(t, r.text()+fmt.Sprint(r.times), unreadable+"[0]")
}

func TestSampling(t *testing.T) {
	const count, rate = 20_000, 0.1
	var records []string
	for i := range count {
		records = append(records, fmt.Sprintf(`{"BotScore":%d,"BotTags":["a","b"]}`, i))
	}
	f := newFixture(t)
	out := must(f.compile(t, setting{
		sql: `SELECT BotScore, UNNEST(BotTags) AS tag FROM http_requests WHERE BotScore % 2 = 0`, options: `{"sample_rate":0.1}`,
	}))
	r := runSeeded(t, out, 7, lines(records...))
	mean := count / 2 * rate
	if math.Abs(float64(r.counts.Passed)-mean) > 4*math.Sqrt(mean) {
		t.Errorf("%d records passed, want about %v", r.counts.Passed, mean)
	}
	expect(t, r.counts.Filtered, count-r.counts.Passed)
	expect(t, r.counts.Rows, 2*r.counts.Passed) // a record's rows stay together
	if runSeeded(t, out, 7, lines(records[:999]...), lines(records[999:]...)).text() != r.text() {
		t.Error("the same seed chose other records")
	}
	if runSeeded(t, out, 1<<40, lines(records...)).text() == r.text() {
		t.Error("another seed chose the same records")
	}
}
