package output

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
)

var filterable = lines(
	`{"RayID":"a","ClientRequestPath":"/static/a.js","BotScore":10,"CacheTieredFill":true,"BotTags":["api","x"],"BotDetectionIDs":[1,2],"EdgeResponseCompressionRatio":1.5,"EdgeStartTimestamp":"2026-05-21T15:00:00Z"}`,
	`{"RayID":"b","ClientRequestPath":"/50%_off'); --","BotScore":30,"CacheTieredFill":false,"BotTags":[],"EdgeStartTimestamp":1779375700}`,
	`{"RayID":"c"}`,
)

func leaf(key, operator, value string) string {
	return fmt.Sprintf(`{"key":%q,"operator":%q,"value":%s}`, key, operator, value)
}

func where(node string) string { return `{"where":` + node + `}` }

func TestFilterOperators(t *testing.T) {
	f, rayID := newFixture(t), regexp.MustCompile(`"RayID":"(.)"`)
	passing := func(node string) (ids string) {
		r := f.run(t, setting{filter: where(node)}, filterable)
		expect(t, r.counts.Passed+r.counts.Filtered, 3)
		for _, match := range rayID.FindAllStringSubmatch(r.text(), -1) {
			ids += match[1]
		}
		return ids
	}
	for _, c := range []struct{ key, operator, value, want, opposite string }{
		{"ClientRequestPath", "eq", `"/static/a.js"`, "a", "bc"},
		{"ClientRequestPath", "eq", `"/STATIC/a.js"`, "", "abc"},
		{"ClientRequestPath", "eq", `"/50%_off'); --"`, "b", "ac"},
		{"ClientRequestPath", "eq", `"x' OR '1'='1"`, "", "abc"},
		{"ClientRequestPath", "startsWith", `"/static"`, "a", "bc"},
		{"ClientRequestPath", "startsWith", `"/%"`, "", "abc"},
		{"ClientRequestPath", "endsWith", `".js"`, "a", "bc"},
		{"ClientRequestPath", "contains", `"%_"`, "b", "ac"},
		{"ClientRequestPath", "contains", `"$1"`, "", "abc"},
		{"rayid", "in", `["b","c"]`, "bc", "a"},
		{"BotScore", "eq", `"30"`, "b", "ac"},
		{"BotScore", "in", `[10,"11"]`, "a", "bc"},
		{"BotScore", "lt", `30`, "a", ""},
		{"BotScore", "leq", `30`, "ab", ""},
		{"BotScore", "gt", `10`, "b", ""},
		{"BotScore", "geq", `"10"`, "ab", ""},
		{"CacheTieredFill", "eq", `false`, "b", "ac"},
		{"BotTags", "contains", `"api"`, "a", "bc"},
		{"BotTags", "contains", `"ap"`, "", "abc"},
		{"BotDetectionIDs", "contains", `2`, "a", "bc"},
		{"EdgeResponseCompressionRatio", "gt", `1.25`, "a", ""},
		{"EdgeStartTimestamp", "gt", `"2026-05-21T15:00:00Z"`, "b", ""},
		{"EdgeStartTimestamp", "in", `[1779375600,1]`, "a", "bc"},
	} {
		if got := passing(leaf(c.key, c.operator, c.value)); got != c.want {
			t.Errorf("%s %s %s passed %q, want %q", c.key, c.operator, c.value, got, c.want)
		}
		if c.opposite == "" {
			continue
		}
		if got := passing(leaf(c.key, "!"+c.operator, c.value)); got != c.opposite {
			t.Errorf("%s !%s %s passed %q, want %q", c.key, c.operator, c.value, got, c.opposite)
		}
	}

	isA, isC, isHigh := leaf("RayID", "eq", `"a"`), leaf("RayID", "eq", `"c"`), leaf("BotScore", "gt", "20")
	expect(t, passing(`{"or":[`+isC+`,{"and":[`+isA+`,`+isHigh+`]}]}`), "c")
	expect(t, passing(`{"and":[{"or":[`+isA+`,`+isHigh+`]},`+isHigh+`]}`), "b")
	expect(t, passing(leaf("BotScore", "in", "["+strings.Repeat("1,", 4095)+"30]")), "b")
}

func TestFilterAloneKeepsRecordsAsTheyCame(t *testing.T) {
	const record = `{"z": 1, "EdgeStartTimestamp":"2026-05-21 15:00:00", "BotScore":"n/a", "RayID":"a"}`
	r := newFixture(t).run(t, setting{filter: where(leaf("RayID", "eq", `"a"`)), to: timedSink}, lines(`{"RayID":"b"}`, record))
	expect(t, r.text()+fmt.Sprint(r.times), lines(record)+"[1779375600000000000]")
}

func TestFilterComesBeforeTheTransformer(t *testing.T) {
	r := newFixture(t).run(t, setting{
		filter: where(leaf("BotScore", "!eq", "30")), options: `{"output_type":"csv"}`,
		sql: `SELECT upper(RayID) AS id, 100 / (BotScore - 30) AS BotScore FROM http_requests WHERE RayID <> 'c'`,
	}, filterable)
	expect(t, r.text(), lines(`"A",-5`))
	expect(t, r.counts.Filtered, 2)
}

func TestFilterRefusals(t *testing.T) {
	f, valid := newFixture(t), leaf("RayID", "eq", `"secret"`)
	for filter, want := range map[string]string{
		valid:                                    `unknown field "key"`,
		`{}`:                                     `must be an object with the key "where"`,
		`["secret"]`:                             `must be an object with the key "where"`,
		where(valid) + "{}":                      "not valid JSON",
		where(valid + `,"where":` + valid):       "has a key twice",
		where(`{}`):                              "where must have one of",
		where(`{"and":[]}`):                      "where must have one of",
		where(`{"and":"secret"}`):                "where.and has the wrong type",
		where(`{"not":` + valid + `}`):           `unknown field "not"`,
		where(`{"key":"RayID","operator":"eq"}`): "RayID needs a value of type string",

		where(`{"and":[` + valid + `],"or":[` + valid + `]}`):                   "where must have one of",
		where(`{"or":[` + valid + `,` + leaf("Rayd", "eq", `"secret"`) + `]}`):  `where.or[1]: http_requests has no field "Rayd"; did you mean "RayID"?`,
		where(leaf("RayID", "like", `"secret"`)):                                `unknown operator "like"`,
		where(leaf("BotScore", "!lt", `1`)):                                     `unknown operator "!lt"`,
		where(leaf("RayID", "lt", `"secret"`)):                                  "lt does not apply to RayID",
		where(leaf("Cookies", "contains", `"secret"`)):                          "whose type is object",
		where(leaf("BotScore", "eq", `"secret"`)):                               "BotScore needs a value of type int",
		where(leaf("BotScore", "eq", `1.5`)):                                    "BotScore needs a value of type int",
		where(leaf("RayID", "eq", `null`)):                                      "RayID needs a value of type string",
		where(leaf("RayID", "in", `"secret"`)):                                  "in needs an array",
		where(leaf("BotScore", "in", "["+strings.Repeat("1,", 4096)+"1]")):      "over 4096 values",
		where(strings.Repeat(`{"or":[`, 32) + valid + strings.Repeat("]}", 32)): "nested deeper than 32",
		where(leaf("RayID", "eq", `"`+strings.Repeat("secret", 11_000)+`"`)):    "over 65536 bytes",
	} {
		_, err := f.compile(t, setting{filter: filter})
		if got := fmt.Sprint(err); !strings.HasPrefix(got, "filter: ") || !strings.Contains(got, want) || strings.Contains(got, "secret") {
			t.Errorf("%.80s: got %s, want %s", filter, got, want)
		}
	}
}
