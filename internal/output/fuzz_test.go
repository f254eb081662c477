package output

import (
	"cmp"
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"text/template"
	"unicode/utf8"

	"github.com/deliver-logs/deliver/internal/joboptions"
)

// A template that is accepted gives what Go's own templates give.
func FuzzTemplate(f *testing.F) {
	f.Add("{\"a\":{{ .A }}, {{- \"\\n{{\" -}} {{/* note */}} {{.B}}{{`raw`}}")
	f.Add(`{{define "record_template"}}{{.A}}{{end}}`)
	f.Fuzz(func(t *testing.T, text string) {
		tokens, err := parseTemplate(text)
		if err != nil {
			return
		}
		var got, want strings.Builder
		values := map[string]string{}
		for _, token := range tokens {
			if strings.Contains(token.Field, ".") {
				return // one name to us, and a path to Go
			}
			if got.WriteString(token.Text); token.Field != "" {
				values[token.Field] = "<" + token.Field + ">"
				got.WriteString(values[token.Field])
			}
		}
		standard, err := template.New("record_template").Parse(text)
		if err == nil {
			err = standard.Execute(&want, values)
		}
		if err != nil || got.String() != want.String() {
			t.Fatalf("got %q, want %q, %v", got.String(), want.String(), err)
		}
	})
}

// compileOrRefuse returns nil for a job that is refused by a key of its own. Any other refusal fails the test.
func (f fixture) compileOrRefuse(t *testing.T, s setting) *Output {
	out, err := f.compile(t, s)
	if err != nil && !errors.As(err, new(*Problem)) {
		t.Fatal(err)
	}
	return out
}

// Whatever options a destination of JSON lines accepts, each row is a line with a JSON object.
func FuzzOptions(f *testing.F) {
	f.Add("{", ",", "}\n", "", "a\"\n${b")
	f.Add(`{"event":{`, ", ", "}}\n", "", "")
	f.Add("{", ",", "}\n", `"id":{{.RayID}},"all":[{{.BotScore}},{{.Cookies}},{{.BotTags}}]`, "\\")
	fixture := newFixture(f)
	f.Fuzz(func(t *testing.T, prefix, delimiter, suffix, template, value string) {
		options := must(json.Marshal(joboptions.Output{
			FieldNames: []string{"RayID", "BotScore", "Cookies", "BotTags"}, CVE202144228: len(value)%2 == 0, OmitNulls: template == "",
			RecordPrefix: &prefix, FieldDelimiter: delimiter, RecordSuffix: suffix, RecordTemplate: template,
		}))
		out := fixture.compileOrRefuse(t, setting{options: string(options), to: timedSink})
		if out == nil {
			return
		}
		whole := must(json.Marshal(map[string]any{"RayID": value, "BotScore": -1, "Cookies": map[string]any{value: value}, "BotTags": []string{value}}))
		rows := slices.Collect(strings.Lines(runSeeded(t, out, 1, lines(string(whole), `{"BotScore":1}`, `{"RayID":null}`)).text()))
		if len(rows) != 3 || slices.ContainsFunc(rows, func(row string) bool {
			var object map[string]json.RawMessage
			return json.Unmarshal([]byte(row), &object) != nil || object == nil
		}) {
			t.Fatalf("%s gives %q", options, rows)
		}
	})
}

// Any text reads back from CSV as it was.
func FuzzCSV(f *testing.F) {
	f.Add("a,\"b\"\nc", "=1+1")
	fixture := newFixture(f)
	out, err := fixture.compile(f, setting{options: `{"output_type":"csv","keep_formulas":true,"field_names":["RayID","ClientCountry"]}`})
	if err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, first, second string) {
		if !utf8.ValidString(first) || !utf8.ValidString(second) || strings.Contains(first+second, "\r\n") {
			return // JSON cannot carry the one, and encoding/csv reads the other as "\n"
		}
		text := runSeeded(t, out, 1, lines(string(must(json.Marshal(map[string]string{"RayID": first, "ClientCountry": second}))))).text()
		if rows, err := csv.NewReader(strings.NewReader(text)).ReadAll(); err != nil || len(rows) != 1 || !slices.Equal(rows[0], []string{first, second}) {
			t.Fatalf("%q reads as %q, %v", text, rows, err)
		}
	})
}

// A condition is a filter, for judging without SQL.
type condition struct {
	And, Or       []condition
	Key, Operator string
	Value         json.RawMessage
}

// holds takes a record of strings and int64s. A field that the record lacks matches only a negated operator.
func (c condition) holds(record map[string]any) bool {
	if c.Key == "" {
		return slices.ContainsFunc(c.Or, func(term condition) bool { return term.holds(record) }) ||
			c.And != nil && !slices.ContainsFunc(c.And, func(term condition) bool { return !term.holds(record) })
	}
	operator, negated := strings.CutPrefix(c.Operator, "!")
	values := []json.RawMessage{c.Value}
	if operator == "in" {
		values = nil
		_ = json.Unmarshal(c.Value, &values) // the filter was accepted
	}
	return negated != slices.ContainsFunc(values, func(raw json.RawMessage) bool {
		text := string(raw)
		_ = json.Unmarshal(raw, &text) // a number stays as it is written
		switch field := record[strings.ToLower(strings.ToUpper(c.Key))].(type) {
		case string:
			return map[string]bool{
				"eq": field == text, "in": field == text,
				"contains": strings.Contains(field, text), "startsWith": strings.HasPrefix(field, text), "endsWith": strings.HasSuffix(field, text),
			}[operator]
		case int64:
			order := cmp.Compare(field, must(strconv.ParseInt(text, 10, 64)))
			return map[string]bool{"eq": order == 0, "in": order == 0, "lt": order < 0, "leq": order <= 0, "gt": order > 0, "geq": order >= 0}[operator]
		}
		return false
	})
}

// The engine keeps the records that a filter means.
func FuzzFilter(f *testing.F) {
	f.Add(`{"where":{"or":[{"key":"RayID","operator":"!contains","value":"%"},{"key":"BotScore","operator":"in","value":[1,"-2"]}]}}`, "a%_", int64(-2))
	f.Add(`{"where":{"and":[{"key":"RayID","operator":"endsWith","value":"é"},{"key":"BotScore","operator":"leq","value":9007199254740992}]}}`, "é", int64(1<<53+1))
	fixture := newFixture(f)
	f.Fuzz(func(t *testing.T, filter, text string, number int64) {
		var root struct{ Where condition }
		if json.Unmarshal([]byte(filter), &root) != nil {
			return
		}
		out := fixture.compileOrRefuse(t, setting{filter: filter})
		if out == nil {
			return
		}
		text = strings.ToValidUTF8(text, "")
		var input, want string
		for _, record := range []map[string]any{{"rayid": text, "botscore": number}, {"rayid": ""}, {"botscore": int64(1)}, {"rayid": text + "a"}} {
			line := fmt.Sprintf("%s\n", must(json.Marshal(record)))
			if input += line; root.Where.holds(record) {
				want += line
			}
		}
		var got string
		if result := runSeeded(t, out, 1, input); result.counts.Rows > 0 {
			got = result.text()
		}
		expect(t, got, want)
	})
}

// The fast paths read and print a record by what they learnt from those before it. Its row is
// the same as when it comes alone, and has the values that encoding/json finds.
func FuzzNeighbours(f *testing.F) {
	const usual = `{"RayID":"0123456789abcdef","BotScore":12,"ClientRequestURI":"/a/long/path/so/that/the/record/spans/several/vectors?q=1",` +
		`"EdgeStartTimestamp":"2026-01-02T03:04:05Z","BotTags":["a","b"],"Cookies":{"k":"v"},"CacheTieredFill":true,"other":1.5}`
	f.Add(usual, usual)
	f.Add(usual, strings.NewReplacer(`":`, `": `, "path", `\u00e9\"é`, "12,", `"-3.0",`, "true", "null", `"2026-01-02T03:04:05Z"`, "1767323045123").Replace(usual))
	f.Add(strings.Replace(usual, "BotScore", "rayid", 1), strings.Replace(usual, "other", "RayID", 1))
	out, err := newFixture(f).compile(f, setting{options: `{"timestamp_format":"rfc3339ns"}`})
	if err != nil {
		f.Fatal(err)
	}
	rowsOf := func(t *testing.T, records ...string) string {
		if result := runSeeded(t, out, 1, lines(records...)); result.counts.Rows > 0 {
			return result.text()
		}
		return ""
	}
	f.Fuzz(func(t *testing.T, first, second string) {
		if strings.Contains(first+second, "\n") || first == "" || second == "" {
			return
		}
		a, b, last := rowsOf(t, first), rowsOf(t, second), rowsOf(t, usual)
		expect(t, rowsOf(t, first, first, first, second, second, first, usual), a+a+a+b+b+a+last)
		if b == "" {
			return
		}
		var got, want struct{ RayID, ClientRequestURI any }
		if err := errors.Join(json.Unmarshal([]byte(b), &got), json.Unmarshal([]byte(second), &want)); errors.As(err, new(*json.SyntaxError)) {
			t.Fatalf("%s became %s: %v", second, b, err)
		}
		for _, pair := range [][2]any{{got.RayID, want.RayID}, {got.ClientRequestURI, want.ClientRequestURI}} {
			if text, isText := pair[1].(string); isText && pair[0] != text {
				t.Fatalf("%s became %s", second, b)
			}
		}
	})
}
