package deploy

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"go.yaml.in/yaml/v3"

	"github.com/deliver-logs/deliver/test/harness"
)

// A rule is an alert or a recording rule.
type rule struct {
	Alert, Record, Expr string
	For                 model.Duration
	Annotations         map[string]string
}

func loadRules(t *testing.T) (rules []rule) {
	var file struct{ Groups []struct{ Rules []rule } }
	harness.Must(t, yaml.Unmarshal([]byte(readFile(t, alertsFile)), &file))
	for _, group := range file.Groups {
		rules = append(rules, group.Rules...)
	}
	if len(rules) == 0 {
		t.Fatal("found no rules")
	}
	return rules
}

// A query is PromQL from the dashboard, with the labels that are shown from its result.
type query struct {
	Where, Expr string
	Shown       []string
}

var (
	variablePattern = regexp.MustCompile(`^label_values\((.+), (\w+)\)$`)
	shownPattern    = regexp.MustCompile(`(?:\{\{|\$labels\.)(\w+)`)
)

func shownLabels(template string) (labels []string) {
	for _, match := range shownPattern.FindAllStringSubmatch(template, -1) {
		labels = append(labels, match[1])
	}
	return labels
}

func loadDashboard(t *testing.T) (queries []query) {
	type panel struct {
		Title, Type string
		Targets     []struct{ Expr, LegendFormat string }
		Panels      []panel // of a collapsed row
	}
	var dashboard struct {
		Panels     []panel
		Templating struct {
			List []struct{ Name, Type, Query string }
		}
	}
	harness.Must(t, json.Unmarshal([]byte(readFile(t, dashboardFile)), &dashboard))
	for panels := dashboard.Panels; len(panels) > 0; {
		p := panels[0]
		panels = append(panels[1:], p.Panels...)
		if len(p.Targets) == 0 && p.Type != "row" {
			t.Errorf("the panel %q has no query", p.Title)
		}
		for _, target := range p.Targets {
			queries = append(queries, query{p.Title, target.Expr, shownLabels(target.LegendFormat)})
		}
	}
	if len(queries) == 0 {
		t.Fatal("found no panels")
	}
	for _, variable := range dashboard.Templating.List {
		if match := variablePattern.FindStringSubmatch(variable.Query); match != nil {
			queries = append(queries, query{"$" + variable.Name, match[1], match[2:]})
		} else if variable.Type == "query" {
			t.Errorf("cannot read the query of $%s", variable.Name)
		}
	}
	return queries
}

// busyServer is a server on which one job has delivered, filtered and held, and another has failed.
// Many series exist only from then on.
func busyServer(t *testing.T) (s *harness.Server, failing harness.Resource) {
	refusing := harness.NewReceiver(t)
	refusing.Fail(harness.Unavailable)
	s = harness.Start(t, "--disable-after", "1s")
	sql := s.Create(harness.Transformers, harness.Object{"name": "kept", "code": "SELECT RayID FROM http_requests WHERE RayID = 'kept'"})
	job := func(destination string) harness.Resource {
		return s.Create(harness.Jobs, harness.Object{
			"destination_conf": destination, "transformer_id": sql.ID, "enabled": true, "max_upload_interval_seconds": 1,
		})
	}
	working, failing := job(s.Folder("out")), job(refusing.URL)
	pushEachFate(s)
	harness.Equal(t, "the ledger", s.Settled(working), harness.Ledger{Read: 3, Delivered: 1, Filtered: 1, Held: 1})
	harness.Eventually(t, "the failing job to be disabled", func() bool {
		return s.Metric(fmt.Sprintf(`deliver_job_auto_disabled{job_id="%d"}`, failing.ID)) == 1
	})
	return s, failing
}

func pushEachFate(s *harness.Server) {
	s.Push("http_requests", `{"RayID":"kept"}`, `{"RayID":"filtered"}`, "held, since it is not JSON")
}

// A catalog has, for each metric, the values of each of its labels.
type catalog map[string]map[string][]string

// scrapeLabels are those that Prometheus adds.
var scrapeLabels = []string{"namespace", "job", "instance"}

func scrape(t *testing.T, s *harness.Server) catalog {
	parser := expfmt.NewTextParser(model.LegacyValidation)
	families, err := parser.TextToMetricFamilies(strings.NewReader(s.Metrics()))
	harness.Must(t, err)
	samples, err := expfmt.ExtractSamples(&expfmt.DecodeOptions{}, slices.Collect(maps.Values(families))...)
	harness.Must(t, err)
	known := catalog{"up": {}}
	for _, sample := range samples {
		name := string(sample.Metric[model.MetricNameLabel])
		if known[name] == nil {
			known[name] = map[string][]string{}
		}
		for label, value := range sample.Metric {
			if slices.Contains(scrapeLabels, string(label)) {
				t.Errorf("%s has the label %s, which a scrape would rename", name, label)
			}
			known[name][string(label)] = append(known[name][string(label)], string(value))
		}
	}
	return known
}

var (
	groupingPattern = regexp.MustCompile(`\b(?:by|without|on|ignoring) ?\(([^)]*)\)`)
	noisePattern    = regexp.MustCompile(`\[[^]]*\]|\boffset \w+|\b(?:and|or|unless|bool|group_left|group_right)\b`)
	selectorPattern = regexp.MustCompile(`\b([A-Za-z_][\w:]*)\s*(\(|\{[^}]*\})?`)
	matcherPattern  = regexp.MustCompile(`(\w+)(=|!=|=~|!~)"([^"]*)"`)
	wordPattern     = regexp.MustCompile(`\w+`)
)

// check returns what a query names that does not exist, and the labels of the metrics that it reads.
// It takes every word for a metric unless PromQL gives it another meaning.
func (c catalog) check(q query) (missing []string, labels map[string][]string) {
	labels = map[string][]string{}
	named := slices.Clone(q.Shown)
	for _, grouping := range groupingPattern.FindAllStringSubmatch(q.Expr, -1) {
		named = append(named, wordPattern.FindAllString(grouping[1], -1)...)
	}
	bare := noisePattern.ReplaceAllString(groupingPattern.ReplaceAllString(q.Expr, ""), ",")
	for _, selector := range selectorPattern.FindAllStringSubmatch(bare, -1) {
		name, rest := selector[1], selector[2]
		if rest == "(" {
			continue // a function
		}
		if c[name] == nil {
			missing = append(missing, name)
			continue
		}
		maps.Copy(labels, c[name])
		for _, matcher := range matcherPattern.FindAllStringSubmatch(rest, -1) {
			label, operator, value := matcher[1], matcher[2], matcher[3]
			values := c[name][label]
			if !slices.Contains(scrapeLabels, label) && (values == nil || operator == "=" && !slices.Contains(values, value)) {
				missing = append(missing, name+"{"+matcher[0]+"}")
			}
		}
	}
	for _, label := range named {
		if labels[label] == nil && !slices.Contains(scrapeLabels, label) {
			missing = append(missing, "the label "+label)
		}
	}
	return missing, labels
}

func TestEveryMetricInTheAlertsAndTheDashboardExists(t *testing.T) {
	s, _ := busyServer(t)
	known := scrape(t, s)
	check := func(q query) map[string][]string {
		missing, labels := known.check(q)
		if len(missing) > 0 {
			t.Errorf("%s: the server does not have %s", q.Where, strings.Join(missing, ", "))
		}
		return labels
	}
	// The dashboard comes first, since it must work without the recording rules.
	for _, q := range loadDashboard(t) {
		check(q)
	}
	for _, r := range loadRules(t) {
		labels := check(query{r.Alert + r.Record, r.Expr, shownLabels(r.Annotations["summary"] + r.Annotations["description"])})
		if r.Record != "" {
			known[r.Record] = labels
		}
	}
}

func TestTheCheckFindsWhatIsMissing(t *testing.T) {
	known := catalog{"records": {"fate": {"held"}}}
	for expr, want := range map[string][]string{
		`sum by (job, fate) (rate(records{fate="held"}[5m] offset 1h)) > bool 1e3`: nil,
		`records and (rows == 1) or bytes`:                                         {"rows", "bytes"},
		`records / ignoring (fate) group_left rate(rows{job="a"}[5m])`:             {"rows"},
		`records{fate="hold", zone=~".*"}`:                                         {`records{fate="hold"}`, `records{zone=~".*"}`},
		`sum by (zone) (records)`:                                                  {"the label zone"},
	} {
		missing, _ := known.check(query{Expr: expr})
		harness.Equal(t, expr, missing, want)
	}
}

func TestEveryAlertIsInTheManual(t *testing.T) {
	manual := readFile(t, "../docs/deploy.md")
	for _, r := range loadRules(t) {
		if r.Alert != "" && !strings.Contains(manual, "`"+r.Alert+"`") {
			t.Errorf("docs/deploy.md does not have %s", r.Alert)
		}
	}
}
