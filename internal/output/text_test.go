package output

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/deliver-logs/deliver/internal/destination"
)

// The input has other fields, another order and another form of time than the output.
var visits = []string{
	lines(`{"RayID":"r1","BotScore":9,"ClientIP":"192.0.2.1","EdgeStartTimestamp":"2026-05-21T15:00:00.123456789Z"}`,
		`{"RayID":"r2","ClientIP":"192.0.2.2","EdgeStartTimestamp":1779375601000000000,"extra":1}`),
	lines(`{"RayID":"r3","ClientIP":"192.0.2.3","EdgeStartTimestamp":1779375602}`),
}

const visitFields = `"field_names":["ClientIP","EdgeStartTimestamp","RayID"]`

// One case for each example on Cloudflare's page of output options, with records of our own.
func TestLogpushExamples(t *testing.T) {
	const csvRows = `"192.0.2.1",1779375600123456789,"r1"
"192.0.2.2",1779375601000000000,"r2"
"192.0.2.3",1779375602000000000,"r3"
`
	const rfc3339 = `{"ClientIP":"192.0.2.1","EdgeStartTimestamp":"2026-05-21T15:00:00Z","RayID":"r1"}
{"ClientIP":"192.0.2.2","EdgeStartTimestamp":"2026-05-21T15:00:01Z","RayID":"r2"}
{"ClientIP":"192.0.2.3","EdgeStartTimestamp":"2026-05-21T15:00:02Z","RayID":"r3"}
`
	f := newFixture(t)
	for name, c := range map[string]struct{ options, want, contentType string }{
		"ndjson": {`"output_type":"ndjson"`, `{"ClientIP":"192.0.2.1","EdgeStartTimestamp":1779375600123456789,"RayID":"r1"}
{"ClientIP":"192.0.2.2","EdgeStartTimestamp":1779375601000000000,"RayID":"r2"}
{"ClientIP":"192.0.2.3","EdgeStartTimestamp":1779375602000000000,"RayID":"r3"}
`, ""},
		"other names": {
			`"record_template":"\"ip\":{{.ClientIP}},\"at\":{{.EdgeStartTimestamp}},\"ray-id\":{{ .RayID }}"`,
			`{"ip":"192.0.2.1","at":1779375600123456789,"ray-id":"r1"}
{"ip":"192.0.2.2","at":1779375601000000000,"ray-id":"r2"}
{"ip":"192.0.2.3","at":1779375602000000000,"ray-id":"r3"}
`, "",
		},
		"braces, a comment and an unlisted field": {
			`"record_template":"\"k\":\"{{` + "`a{{b}}c`" + `}}{{ \"d\" }}\"{{/* no */}},\"bot\":{{.BotScore}}"`,
			strings.Repeat(`{"k":"a{{b}}cd","bot":null}`+"\n", 3), "",
		},
		"csv":             {`"output_type":"csv"`, csvRows, "text/csv; charset=utf-8"},
		"csv with header": {`"output_type":"csv","batch_prefix":"ip,at,ray\n"`, "ip,at,ray\n" + csvRows, "text/csv; charset=utf-8"},
		"tsv with header": {
			`"output_type":"csv","batch_prefix":"ip\tat\tray\n","field_delimiter":"\t"`,
			strings.ReplaceAll("ip,at,ray\n"+csvRows, ",", "\t"), "text/csv; charset=utf-8",
		},
		"nested object": {
			`"batch_prefix":"{\"events\":[","batch_suffix":"\n]}\n","record_prefix":"\n  {\"info\":{","record_suffix":"}}","record_delimiter":","`,
			`{"events":[
  {"info":{"ClientIP":"192.0.2.1","EdgeStartTimestamp":1779375600123456789,"RayID":"r1"}},
  {"info":{"ClientIP":"192.0.2.2","EdgeStartTimestamp":1779375601000000000,"RayID":"r2"}},
  {"info":{"ClientIP":"192.0.2.3","EdgeStartTimestamp":1779375602000000000,"RayID":"r3"}}
]}
`, "application/json",
		},
		"migrated": {`"sample_rate":1,"timestamp_format":"rfc3339","CVE-2021-44228":"true"`, rfc3339, ""},
	} {
		t.Run(name, func(t *testing.T) {
			for _, to := range []destination.Info{bucket, zstdBucket} {
				r := f.run(t, setting{options: "{" + visitFields + "," + c.options + "}", to: to}, visits...)
				expect(t, r.text(), c.want)
				expect(t, r.Part(r.packed).ContentType, c.contentType)
			}
		})
	}
	logpull := "fields=ClientIP,EdgeStartTimestamp,RayID&sample=1&timestamps=rfc3339&CVE-2021-44228=true"
	expect(t, f.run(t, setting{logpull: logpull}, visits...).text(), rfc3339)
}

func TestOutput(t *testing.T) {
	const record = `{"RayID":"r","BotScore":null,"BotTags":["a","b"],"Cookies":{"k":"v,\"w"},"EdgeStartTimestamp":1779375600123456789,"x":{"y":[1,2]},"z":"a\",b"}`
	const nested = `SELECT named_struct('ray', RayID, 'n', BotScore + 1) AS o, Cookies, [Cookies] AS list, Cookies->'k' AS k, CAST(-1.5 AS DECIMAL(3,2)) AS d FROM http_requests`
	splunk := timedSink
	splunk.TimestampFormat = "rfc3339"
	f := newFixture(t)
	for name, c := range map[string]struct {
		setting
		want string
	}{
		"archive": {setting{}, record},
		"every field": {
			setting{options: `{"timestamp_format":"unix"}`},
			`{"BotScore":null,"BotTags":["a","b"],"Cookies":{"k":"v,\"w"},"EdgeStartTimestamp":1779375600,"RayID":"r","x":{"y":[1,2]},"z":"a\",b"}`,
		},
		"a destination's time format, and omit_nulls": {
			setting{options: `{"field_names":["botscore","ClientIP","EdgeStartTimestamp"],"omit_nulls":true}`, to: splunk},
			`{"EdgeStartTimestamp":"2026-05-21T15:00:00Z"}`,
		},
		"the job's time format wins": {
			setting{options: `{"field_names":["EdgeStartTimestamp"],"timestamp_format":"rfc3339ms"}`, to: splunk},
			`{"EdgeStartTimestamp":"2026-05-21T15:00:00.123Z"}`,
		},
		"nothing left":                       {setting{options: `{"field_names":["BotScore"],"omit_nulls":true,"record_prefix":"[{","record_suffix":"}]\n"}`}, `[{}]`},
		"a listed field that a record lacks": {setting{options: `{"field_names":["ClientIP"]}`}, `{"ClientIP":null}`},
		"what Terraform sends for unset": {
			setting{options: `{"field_names":["RayID"],"record_prefix":"","record_suffix":"","field_delimiter":"","sample_rate":0}`}, `{"RayID":"r"}`,
		},
		"plain text": {setting{options: `{"record_prefix":"","record_suffix":"\n","record_template":"ray={{.rayid}} ip={{.ClientIP}}"}`}, `ray="r" ip=null`},
		"a delimiter among undeclared keys": {
			setting{sql: `SELECT * EXCEPT (BotScore, BotTags, Cookies, EdgeStartTimestamp) FROM http_requests`, options: `{"field_delimiter":" , "}`},
			`{"RayID":"r" , "x":{"y":[1,2]} , "z":"a\",b"}`,
		},
		"field_names narrow a transformer": {
			setting{sql: `SELECT * REPLACE (upper(RayID) AS RayID), 1 AS one FROM http_requests`, options: `{"field_names":["one","RayID"]}`},
			`{"one":1,"RayID":"R"}`,
		},
		"a template sees only the transformer's value": {
			setting{sql: `SELECT 'hidden' AS RayID FROM http_requests`, options: `{"record_template":"\"r\":{{.RayID}}"}`}, `{"r":"hidden"}`,
		},
		"stringify_object": {
			setting{sql: nested, options: `{"stringify_object":true}`},
			`{"o":"{\"ray\":\"r\",\"n\":null}","Cookies":"{\"k\":\"v,\\\"w\"}","list":["{\"k\":\"v,\\\"w\"}"],"k":"v,\"w","d":-1.50}`,
		},
		"nested values in CSV": {
			setting{sql: nested, options: `{"output_type":"csv"}`},
			`"{""ray"":""r"",""n"":null}","{""k"":""v,\""w""}","[{""k"":""v,\""w""}]","v,""w",-1.50`,
		},
		"NULL in CSV": {setting{options: `{"output_type":"csv","field_names":["ClientIP","ClientASN","RayID","BotScore","ClientCity"]}`}, `,,"r",,`},
	} {
		t.Run(name, func(t *testing.T) { expect(t, f.run(t, c.setting, lines(record)).text(), lines(c.want)) })
	}

	t.Run("undeclared keys in CSV", func(t *testing.T) {
		text := f.run(t, setting{options: `{"output_type":"csv"}`}, lines(record, `{"RayID":"s"}`)).text()
		rows := must(csv.NewReader(strings.NewReader(text)).ReadAll())
		last := len(must(f.datasets.Lookup("http_requests")).Fields)
		expect(t, rows[0][last], `{"x":{"y":[1,2]},"z":"a\",b"}`)
		expect(t, rows[1][last], "")
	})
}

func rayRecord(id string) string { return `{"RayID":` + string(must(json.Marshal(id))) + "}\n" }

func TestCSVStrings(t *testing.T) {
	const options = `{"output_type":"csv","field_names":["RayID"]`
	f := newFixture(t)
	guarded, kept := must(f.compile(t, setting{options: options + "}"})), must(f.compile(t, setting{options: options + `,"keep_formulas":true}`}))
	for value, isFormula := range map[string]bool{
		"=1+1": true, "+cmd": true, "-2+3": true, "@SUM(A1)": true, "\t=1": true, "\r=1": true, "  =1": true, "＝1": true, `=HYPERLINK("x")`: true,
		"-": false, "": false, "  ": false, "a=b": false, "é": false, "ａ=": false, `say "hi", \ `: false, "two\nlines": false,
	} {
		read := func(out *Output) string {
			return must(csv.NewReader(strings.NewReader(runSeeded(t, out, 1, rayRecord(value)).text())).Read())[0]
		}
		expect(t, read(kept), value)
		if isFormula {
			expect(t, read(guarded), "'"+value)
		} else {
			expect(t, read(guarded), value)
		}
	}
	inJSON := setting{sql: `SELECT Cookies->'k' AS k FROM http_requests`, options: `{"output_type":"csv"}`}
	expect(t, f.run(t, inJSON, lines(`{"Cookies":{"k":"\u003d1"}}`)).text(), lines(`"'=1"`))
	expect(t, f.run(t, setting{options: options + "}", to: lineSink}, rayRecord("a\r\nb")).text(), lines(`"a\r\nb"`))
}

// Any piece of a part is the file that its rows alone would make, whatever the punctuation.
func TestPiecesAreWholeFiles(t *testing.T) {
	f, random := newFixture(t), rand.New(rand.NewPCG(1, 2))
	noise := func(least int) (text string) {
		for range least + random.IntN(3) {
			text += string("${\n,"[random.IntN(4)])
		}
		return text
	}
	for range 200 {
		prefix, suffix, delimiter, before, after, defuse := noise(0), noise(0), noise(0), noise(1), noise(1), random.IntN(3) > 0
		options := must(json.Marshal(map[string]any{
			"output_type": "csv", "field_names": []string{"RayID"}, "batch_prefix": prefix, "batch_suffix": suffix,
			"record_delimiter": delimiter, "record_prefix": before, "record_suffix": after, "CVE-2021-44228": defuse,
		}))
		var rows []string
		batches := make([]string, 3)
		for i := range 9 {
			id := fmt.Sprint(i, noise(0))
			batches[i/3] += rayRecord(id)
			rows = append(rows, before+`"`+id+`"`+after)
		}
		r := f.run(t, setting{options: string(options), to: []destination.Info{bucket, zstdBucket}[random.IntN(2)]}, batches...)
		first := random.IntN(len(rows))
		for _, piece := range [][2]int{{0, len(rows)}, {first, first + 1 + random.IntN(len(rows)-first)}} {
			want := prefix + strings.Join(rows[piece[0]:piece[1]], delimiter) + suffix
			if defuse {
				want = strings.ReplaceAll(want, "${", "x{")
			}
			if got := r.textOf(piece[0], piece[1]); got != want {
				t.Fatalf("rows %v with %s:\ngot  %q\nwant %q", piece, options, got, want)
			}
		}
		size := r.Overhead()
		for _, rows := range r.packed {
			size += rows.Weight
		}
		expect(t, size, int64(len(r.text())))
	}
}

func TestDefuseReachesEveryValue(t *testing.T) {
	record := lines(`{"RayID":"\u0024{a}","BotTags":["${b}"],"Cookies":{"${c":"$${d"},"${e":"${f"}`)
	got := newFixture(t).run(t, setting{options: `{"CVE-2021-44228":true}`}, record).text()
	expect(t, got, lines(`{"BotTags":["x{b}"],"Cookies":{"x{c":"$x{d"},"RayID":"x{a}","x{e":"x{f"}`))
}

func TestDefuseSeesThroughEscapes(t *testing.T) {
	record := lines(`{"Cookies":{"a":"\u0024{a $\u007ba \u0024\u007Ba \u0024a $\u007c"},"other":["\u0024{b"]}`)
	f := newFixture(t)
	expect(t, f.run(t, setting{options: `{"CVE-2021-44228":true}`}, record).text(),
		lines(`{"Cookies":{"a":"\u0078{a x\u007ba \u0078\u007Ba \u0024a $\u007c"},"other":["\u0078{b"]}`))
	expect(t, f.run(t, setting{options: `{"CVE-2021-44228":true,"stringify_object":true,"field_names":["Cookies"]}`}, record).text(),
		lines(`{"Cookies":"{\"a\":\"\\u0078{a x\\u007ba \\u0078\\u007Ba \\u0024a $\\u007c\"}"}`))
}
