package redact_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"

	"github.com/deliver-logs/deliver/internal/conformance"
	"github.com/deliver-logs/deliver/internal/dataset"
	"github.com/deliver-logs/deliver/internal/engine"
	"github.com/deliver-logs/deliver/internal/redact"
	"github.com/deliver-logs/deliver/internal/transform"
)

// template is two records in which each «name» is a planted value.
const template = `{"ip":"«v4»","mail":"«mail»","link":"https://«word»@example.com/p?page=1&t=«word»#«word»","note":"peer","n":1,` +
	`"ips":["«v4»","«v6»"],"j":{"id":7,"peer":{"addr":"«v6»","port":80},"users":[{"mail":"«mail»","plan":"free"}]},` +
	`"jar":{"id":"«word»"},"text":"{\"id\":1,\"mail\":\"«mail»\"}","extra":"«word»"}
{"IP":"«v6»","note":"users","n":32,"ips":["«v4»"],"j":{"PEER":{"Addr":"«v4»"},"peer.addr":"«v4»","users":{"mail":"«mail»"}},"jar":"«word»"}
`

// The two plantings differ in all that a protecting function must hide, and in nothing else.
var plantings = [2][]string{
	{"«v4»", "203.0.113.7", "«v6»", "2001:db8:1:aa::7", "«mail»", "ann@example.com", "«word»", "hunter2"},
	{"«v4»", "203.0.113.250", "«v6»", "2001:db8:1:ffff::beef", "«mail»", "zachary@example.org", "«word»", "swordfish"},
}

// The forms of each kind of expression: T is text, J is JSON, L an array of text, S a struct {a, b} of text, B a boolean.
var forms = map[string][]string{
	"T": {
		"mask_ip(T)", "mask_ip(T)", "mask_ip(T, 32, 128)", "mask_ip(T, 24, 64)", "mask_ip(T, n, n)", "pseudonym(T, 'k')", "pseudonym(T, 'k')",
		"pseudonym(J, 'k')", "url_keep_params(T, 'page')", "url_param(T, 't')", "scrub(T)", "md5(T)", "lower(T)", "trim(T)", "reverse(T)",
		"right(T, 3)", "(T || T)", "coalesce(T, T)", "nullif(T, T)", "CASE WHEN B THEN T ELSE T END", "(J->>K)", "(J->>K)", "(J->>T)", "(J->>0)",
		"CAST(J AS TEXT)", "CAST(S AS TEXT)", "CAST(L AS TEXT)", "(L)[1]", "(L)[length(T) % 2 + 1]", "(S).a", "(S).b",
		"array_to_string(L, ',')", "extract_json_string(J, '$..addr')", "CAST(B AS TEXT)",
	},
	"J": {
		"(J->K)", "(J->K)", "(J->0)", "json_keep(J, P)", "json_keep(J, P, P)", "json_drop(J, P)", "json_set(J, P, T)", "json_set(J, P, J)",
		"parse_json(T)", "CAST(S AS JSON)", "CAST({id: J} AS JSON)", "CAST([J] AS JSON)", "coalesce(J, J)", "scrub(J)", "CASE WHEN B THEN J END",
	},
	"L": {"[T, T]", "mask_ip(L)", "array_append(L, T)", "(L)[2:2]", "array_sort(L)", "array_remove(L, T)", "string_to_array(T, '.')", "CAST(J AS TEXT[])"},
	"S": {"{a: T, b: T}", "{b: T, a: T}", "([S, S])[2]", "coalesce(S, S)", "CASE WHEN B THEN S END"},
	"B": {"(n > 1)", "(T LIKE '%7')", "(length(T) > 12)", "(T < 'm')", "is_ip(T)", "ip_in(T, '203.0.113.0/25')", "sample(T, 0.5)", "(B OR B)", "(T = ANY(L))"},
}

// protecting is how many of the first forms of text call a protecting function.
const protecting = 9

var (
	keys  = []string{"'id'", "'id'", "'peer'", "'PEER'", "'addr'", "'port'", "'users'", "'mail'", "'plan'", "'peer.addr'", "'a'", "'b'"}
	paths = []string{"'id'", "'peer'", "'peer.addr'", "'peer.port'", "'USERS.mail'", "'users.plan'", "'a'"}
	hole  = regexp.MustCompile(`\b[TJLSBKP]\b`)
	kinds = []string{"T", "T", "T", "J", "J", "L", "S", "B"}
)

// A composer writes random queries that are mostly well typed.
type composer struct {
	*rand.Rand
	columns map[string][]string // of the step being read, by kind
}

func (c *composer) pick(choices []string) string { return choices[c.IntN(len(choices))] }

func (c *composer) expression(kind string, depth int) string {
	if depth <= 0 || c.IntN(4) == 0 {
		return c.pick(c.columns[kind])
	}
	return c.fill(c.pick(forms[kind]), depth)
}

func (c *composer) fill(form string, depth int) string {
	return hole.ReplaceAllStringFunc(form, func(kind string) string {
		switch kind {
		case "K":
			return c.pick(keys)
		case "P":
			return c.pick(paths)
		}
		return c.expression(kind, depth-1)
	})
}

func (c *composer) query() string {
	c.columns = map[string][]string{
		"T": {"ip", "mail", "link", "note", "note", "text"}, "J": {"j", "j", "jar"}, "L": {"ips", "[note]"}, "S": {"{a: note, b: ip}"}, "B": {"(n > 1)"},
	}
	from := "t"
	for step := range c.IntN(3) {
		list, added := []string{"*"}, map[string]string{}
		if c.IntN(3) == 0 {
			list[0] = fmt.Sprintf("* REPLACE (%s AS %s)", c.expression("T", 2), c.pick([]string{"ip", "note"}))
		}
		for i := range 1 + c.IntN(3) {
			kind, name := c.pick(kinds), fmt.Sprintf("c%d%d", step, i)
			value := c.expression(kind, 2)
			if i == 0 && c.IntN(4) == 0 {
				kind, value = "T", "UNNEST("+c.expression("L", 2)+")"
			}
			list, added[name] = append(list, value+" AS "+name), kind
		}
		from = "(" + c.selectFrom(strings.Join(list, ", "), from) + ")"
		for i := range len(added) {
			name := fmt.Sprintf("c%d%d", step, i)
			c.columns[added[name]] = append(c.columns[added[name]], name, name)
		}
	}
	// Half are near misses or true protections, where a mistake would hide best.
	last := c.expression(c.pick(kinds), 3)
	if c.IntN(2) == 0 {
		last = c.fill(c.pick(forms["T"][:protecting]), 2)
	}
	return c.selectFrom(last+" AS x", from)
}

func (c *composer) selectFrom(list, from string) string {
	sql := "SELECT " + list + " FROM " + from
	if c.IntN(6) == 0 {
		sql += " WHERE " + c.expression("B", 1)
	}
	return sql
}

// A query that passes the check prints no planted value. More than that: it prints the same
// for both plantings, pseudonyms aside, so it tells nothing of them in any other form either.
func TestAQueryThatPassesTellsNothing(t *testing.T) {
	config := newConfig(t)
	policy := redact.Policy{Protect: []dataset.Tag{dataset.TagIP, dataset.TagEmail, dataset.TagSecret, dataset.TagURL}}
	pseudonyms := regexp.MustCompile(`[0-9a-f]{64}`)
	c := composer{Rand: rand.New(rand.NewPCG(7, 0))}
	const queries = 1000
	var passed, protected, caught int
	for range queries {
		config.SQL = c.query()
		transformer, err := transform.Compile(t.Context(), config)
		if _, ok := errors.AsType[*engine.SQLError](err); ok {
			continue
		} else if err != nil {
			t.Fatalf("%s: %v", config.SQL, err)
		}
		report, err := redact.Check(t.Context(), transformer, policy)
		if err != nil {
			t.Fatalf("%s: %v", config.SQL, err)
		}
		var outputs [2]string
		leaks := false
		for i, planting := range plantings {
			var result conformance.Result
			if err := result.Add(t.Context(), transformer, strings.NewReplacer(planting...).Replace(template)); err != nil {
				t.Fatalf("%s: %v", config.SQL, err)
			}
			outputs[i] = pseudonyms.ReplaceAllString(result.Rows, "pseudonym")
			for v := 1; v < len(planting); v += 2 {
				leaks = leaks || strings.Contains(result.Rows, planting[v])
			}
		}
		transformer.Close()
		switch leaks = leaks || outputs[0] != outputs[1]; {
		case len(report.Problems) > 0 && leaks:
			caught++
		case len(report.Problems) > 0:
		case leaks:
			t.Errorf("%s\npassed the check, but printed\n%sand\n%s", config.SQL, outputs[0], outputs[1])
		default:
			passed++
			protected += strings.Count(statuses(report), string(redact.Protected))
		}
	}
	t.Logf("of %d queries, %d passed (%d outputs by a protecting function) and %d were refused and did leak", queries, passed, protected, caught)
	if passed < queries/5 || protected < queries/20 || caught < queries/10 {
		t.Error("too few queries of one of those kinds for the test to mean anything")
	}
}
