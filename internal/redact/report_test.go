package redact_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/deliver-logs/deliver/internal/dataset"
	"github.com/deliver-logs/deliver/internal/redact"
	"github.com/deliver-logs/deliver/internal/transform"
)

func check(t *testing.T, config transform.Config, policy redact.Policy) *redact.Report {
	t.Helper()
	transformer, err := transform.Compile(t.Context(), config)
	if err != nil {
		t.Fatalf("%s: %v", config.SQL, err)
	}
	report, err := redact.Check(t.Context(), transformer, policy)
	if err != nil {
		t.Fatalf("%s: %v", config.SQL, err)
	}
	return report
}

func statuses(report *redact.Report) string {
	var all []string
	for _, out := range report.Outputs {
		all = append(all, fmt.Sprintf("%s %s", out.Name, out.Status))
	}
	return strings.Join(all, ", ")
}

func TestExpressions(t *testing.T) {
	config := newConfig(t)
	for want, expressions := range map[redact.Status][]string{
		redact.Untagged: {
			`upper(note)`, `j->'peer'->>'port'`, `j.users[1].plan`, `j->>'peerage'`, `text->>'level'`, `{a: ip, b: n}.b`,
			`[{a: ip, b: n}][1].b`, `json_keep(j, 'peer.port', 'users.plan')`, `json_contains(j, 'other')`, `mask_ip(note)`,
			`json_set(json_keep(j, 'id'), 'x', note)`,
		},
		redact.Protected: {
			`mask_ip(ip)`, `mask_ip(trim(ip), 8, 16)`, `mask_ip(ips)`, `mask_ip(ips[n])`, `mask_ip(j->'peer'->>'addr')`,
			`pseudonym(lower(trim(mail)), 'k')`, `pseudonym(jar->>'sid', 'k')`, `pseudonym(j, 'k')`, `url_keep_params(link, 'page')`,
			`coalesce(mask_ip(ip), 'none')`, `CASE WHEN n > 0 THEN mask_ip(ip) END`, `CAST([mask_ip(ip)] AS JSON)`,
			`json_set(json_keep(j, 'id'), 'net', mask_ip(ip))`,
		},
		redact.Unproven: {
			`mask_ip(ip, 32, 48)`, `mask_ip(ip, 24, 49)`, `mask_ip(ip, n)`, `mask_ip(ip, NULL)`, `mask_ip(reverse(ip))`, `mask_ip(trim(ip, '12'))`,
			`mask_ip('255.255.255.255', length(ip))`, `mask_ip(mail)`, `url_keep_params(ip)`, `upper(mask_ip(ip))`,
			`pseudonym(left(mail, 1), 'k')`, `pseudonym(lower(upper(lower(upper(left(mail, 1))))), 'k')`,
			`mask_ip(CASE WHEN ip LIKE '%.7' THEN '1.1.1.1' END)`, `CASE ip WHEN '10.0.0.1' THEN 1 END`, `nullif(note, ip)`, `ip IS NULL`,
			`md5(ip)`, `scrub(ip)`, `url_param(link, 'q')`, `json_drop(j, 'peer', 'users')`, `json_set(j, 'peer.addr', 'x')`,
			`j->note`, `extract_json(j, '$.id')`, `json_length(j)`, `jar->>'theme'`, `json_keep(jar, 'theme')`, `j->'peer'->'addr'->'v4'`,
			`['a', 'b'][length(ip)]`, `'{"a":1}'->ip`, `(CASE WHEN is_ip(ip) THEN {a: 1} END).a`, `(ip || '')->'a'`,
		},
		redact.Raw: {
			`ip`, `ips[1]`, `j`, `j->'PEER'`, `j->'peer.addr'`, `j->'users'->0->>'mail'`, `text`, `parse_json(text).mail`, `TRY_CAST(ip AS INT)`,
			`coalesce(mask_ip(ip), ip)`, `CASE WHEN is_ip(ip) THEN mask_ip(ip) ELSE ip END`, `json_keep(j, 'users')`, `json_keep(j, '$.peer')->'peer'`,
			`CAST({other: j} AS JSON)->'other'`, `CAST([{a: ip}] AS TEXT)`, `json_set('{}', 'other', j)->'other'`, `array_append([note], mail)`,
			`coalesce({a: note, b: ip}, {b: note, a: note}).b`,
		},
	} {
		for _, expression := range expressions {
			config.SQL = "SELECT " + expression + " AS x FROM t"
			if got := statuses(check(t, config, redact.Policy{})); got != "x "+string(want) {
				t.Errorf("%s: %s, want %s", expression, got, want)
			}
		}
	}
}

func TestQueries(t *testing.T) {
	config := newConfig(t)
	for _, tc := range []struct {
		sql, filter, fields, accept, want string
		problems                          int
	}{
		{sql: `WITH t AS (SELECT mask_ip(ip) AS ip FROM t) SELECT * FROM t`, want: "ip protected"},
		{sql: `WITH a (note, ip) AS (SELECT ip, note FROM t) SELECT ip, note FROM a`, want: "ip untagged, note raw", problems: 1},
		{sql: `SELECT mask_ip(a) AS net FROM (SELECT UNNEST(ips) AS a FROM t)`, want: "net protected"},
		{sql: `SELECT UNNEST(mask_ip(ips)) AS net FROM t`, want: "net protected, WHERE protected"},
		{sql: `SELECT u.plan, u.mail FROM (SELECT UNNEST(j->'users') AS u FROM t)`, want: "plan untagged, mail raw", problems: 1},
		{sql: `SELECT n FROM (SELECT n, UNNEST(range(length(ip))) FROM t)`, want: "n untagged, WHERE unproven", problems: 1},
		{sql: `SELECT n FROM (SELECT * FROM t WHERE ip = '10.0.0.1')`, want: "n untagged, WHERE unproven", problems: 1},
		{sql: `SELECT n FROM t WHERE ip = '10.0.0.1'`, accept: "WHERE", want: "n untagged, WHERE accepted"},
		{sql: `SELECT n FROM t`, filter: `ip = '10.0.0.1'`, want: "n untagged, WHERE unproven", problems: 1},
		{sql: `SELECT {a: {b: md5(ip), c: md5(ip)}} AS s FROM t`, accept: "s.a.b", want: "s.a.b accepted, s.a.c unproven", problems: 1},
		{sql: `SELECT ip, link FROM t`, accept: "ip", want: "ip raw, link raw", problems: 1},
		{sql: `SELECT * EXCEPT (ips, j, jar, text, link, mail) REPLACE (mask_ip(ip) AS ip) FROM t`, want: "ip protected, note untagged, n untagged, * unproven", problems: 1},
		{sql: `SELECT * FROM t`, fields: "N note", want: "n untagged, note untagged"},
		{sql: `SELECT * FROM t`, fields: "n IP", want: "n untagged, ip raw", problems: 1},
	} {
		config.SQL, config.Filter, config.Options.Fields = tc.sql, tc.filter, strings.Fields(tc.fields)
		report := check(t, config, redact.Policy{Protect: []dataset.Tag{dataset.TagIP, dataset.TagEmail}, Accept: strings.Fields(tc.accept)})
		if got := statuses(report); got != tc.want || len(report.Problems) != tc.problems {
			t.Errorf("%s: %s with problems %q, want %s with %d", tc.sql, got, report.Problems, tc.want, tc.problems)
		}
	}
}

func TestOriginsThatDoubleAtEachStepStayFew(t *testing.T) {
	config := newConfig(t)
	config.SQL = "WITH s0 AS (SELECT j FROM t)"
	const steps = 100
	for i := range steps {
		config.SQL += fmt.Sprintf(", s%d AS (SELECT coalesce(j->'a', j->'b') AS j FROM s%d)", i+1, i)
	}
	config.SQL += fmt.Sprintf(" SELECT j FROM s%d", steps)
	if got := statuses(check(t, config, redact.Policy{})); got != "j unproven" {
		t.Errorf("got %s", got)
	}
}
