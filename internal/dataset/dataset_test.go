package dataset_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/deliver-logs/deliver/internal/dataset"
)

func catalogOf(t *testing.T, specs ...string) (*dataset.Catalog, error) {
	t.Helper()
	dir := t.TempDir()
	var files []string
	for i, spec := range specs {
		files = append(files, filepath.Join(dir, fmt.Sprintf("%d.yaml", i)))
		if err := os.WriteFile(files[i], []byte(spec), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dataset.NewCatalog(files...)
}

func lookup(t *testing.T, name string, specs ...string) *dataset.Dataset {
	t.Helper()
	catalog, err := catalogOf(t, specs...)
	if err != nil {
		t.Fatal(err)
	}
	d, err := catalog.Lookup(name)
	if err != nil {
		t.Fatal(err)
	}
	return d
}

func checkRoundTrip(t *testing.T, d *dataset.Dataset) {
	t.Helper()
	text, err := d.YAML()
	if err != nil {
		t.Fatal(err)
	}
	if again, err := dataset.Parse(text); err != nil || !reflect.DeepEqual(again, d) {
		t.Errorf("%s came back as %+v, %v", text, again, err)
	}
}

func TestBuiltIns(t *testing.T) {
	names := new(dataset.Catalog).Names()
	if len(names) != 37 {
		t.Errorf("%d built-in datasets", len(names))
	}
	for _, name := range names {
		d := lookup(t, name)
		if d.Name != name || d.TimeField == "" || len(d.Scopes) == 0 || d != lookup(t, strings.ToUpper(name)) {
			t.Errorf("%s: %+v", name, d)
		}
		checkRoundTrip(t, d)
	}
	if d := lookup(t, "dns_logs"); !d.InScope(dataset.Zone) || d.InScope(dataset.Account) {
		t.Errorf("dns_logs has scopes %v", d.Scopes)
	}
}

func TestAwkwardFieldNamesRoundTrip(t *testing.T) {
	d := &dataset.Dataset{Name: "null", TimeField: "@timestamp", RecordsPath: "1.true", Fields: []dataset.Field{{Name: "@timestamp", Type: dataset.Timestamp}}}
	for _, name := range []string{"id.orig_h", "null", "~", "true", "1", "<<", "a: b", " x", "#", "a\nb", "\n", "\x00", "é", strings.Repeat("long ", 50)} {
		d.Fields = append(d.Fields, dataset.Field{Name: name, Type: dataset.ObjectArray})
	}
	checkRoundTrip(t, d)
}

func TestExtends(t *testing.T) {
	d := lookup(t, "child",
		"\ufeffname: child\r\nextends: dns_logs\r\nfields:\r\n  Team: int\r\n",
		"name: dns_logs\nextends: dns_logs\nrecords_path: a.b\nfields: {Team: string, Extra: bool}\n")
	builtin := lookup(t, "dns_logs")
	added := d.Fields[len(builtin.Fields):]
	want := []dataset.Field{{Name: "Team", Type: dataset.Int}, {Name: "Extra", Type: dataset.Bool}}
	if !reflect.DeepEqual(added, want) || d.TimeField != "Timestamp" || d.RecordsPath != "a.b" || builtin.RecordsPath != "" {
		t.Errorf("got %+v", d)
	}
	if replaced := lookup(t, "dns_logs", "name: dns_logs\nfields: {a: int}"); len(replaced.Fields) != 1 || replaced.TimeField != "" {
		t.Errorf("got %+v", replaced)
	}
}

func TestFaultsNameFileAndLine(t *testing.T) {
	const good = "name: a\nfields:\n  x: int\n"
	for want, specs := range map[string][]string{
		`0.yaml: the specification is empty`:                                   {"# nothing\n"},
		`0.yaml: line 1: a specification is a YAML map`:                        {"- a"},
		`0.yaml: line 2: found a tab character`:                                {"name: a\n\tfields:"},
		`0.yaml: line 4: a second YAML document`:                               {good + "---\n" + good},
		`0.yaml: line 1: name is missing`:                                      {"fields: {x: int}"},
		`0.yaml: line 1: name must be one piece of text`:                       {"name:\nfields: {x: int}"},
		`0.yaml: line 1: "../a" cannot name a dataset`:                         {"name: ../a"},
		`0.yaml: line 1: dataset a has no fields`:                              {"name: a"},
		`0.yaml: line 1: to replace the built-in dataset, spell its name`:      {"name: DNS_logs"},
		`0.yaml: line 4: unknown key "timefield"; did you mean "time_field"?`:  {good + "timefield: x"},
		`0.yaml: line 4: field "y" has unknown type "integer"; did you mean`:   {good + "  y: integer"},
		`0.yaml: line 4: field "y" needs one type`:                             {good + "  y: {z: int}"},
		`0.yaml: line 4: "x" is already given on line 3`:                       {good + "  x: int"},
		`0.yaml: line 4: fields "x" and "X" differ only by letter case`:        {good + "  X: int"},
		`0.yaml: line 4: time_field: a has no field "when"`:                    {good + "time_field: when"},
		`0.yaml: line 5: time_field "y" has type string`:                       {good + "  y: string\ntime_field: y"},
		`0.yaml: line 4: "Timestamp" is the time field of dns_logs`:            {good + "  Timestamp: bool\nextends: dns_logs"},
		`0.yaml: line 4: records_path must be a key`:                           {good + "records_path: a..b"},
		`0.yaml: line 4: scope is a list`:                                      {good + "scope: [user]"},
		`0.yaml: line 4: extends unknown dataset "dns_log"; did you mean "dns`: {good + "extends: dns_log"},
		`0.yaml: line 4: dataset a extends itself, through b`:                  {good + "extends: b", "name: b\nextends: a"},
		`1.yaml: line 1: dataset a is already specified in`:                    {good, "name: A"},
	} {
		if _, err := catalogOf(t, specs...); !errors.As(err, new(*dataset.SpecError)) || !strings.Contains(err.Error(), want) {
			t.Errorf("got  %v\nwant %s", err, want)
		}
	}
}

func TestUnknownDataset(t *testing.T) {
	for name, want := range map[string]string{
		"http_request": `did you mean "http_requests"?`,
		"cloudtrail":   "\"cloudtrail\"\n`deliver datasets` lists the datasets. For your own logs, run `deliver infer --name cloudtrail FILE",
		"$(date)":      "deliver infer --name NAME FILE",
	} {
		if _, err := new(dataset.Catalog).Lookup(name); !errors.As(err, new(*dataset.UnknownError)) || !strings.Contains(err.Error(), want) {
			t.Errorf("got  %v\nwant %s", err, want)
		}
	}
}

func TestSchema(t *testing.T) {
	schema := lookup(t, "a", "name: a\nfields: {s: string, t: timestamp, o: object, n: array<int>, l: array<object>}").Schema()
	for i, want := range []string{"utf8", "timestamp[ns]", "utf8", "list<item: int64, nullable>", "list<item: utf8, nullable>"} {
		if f := schema.Field(i); f.Type.String() != want || !f.Nullable || dataset.IsJSON(f) != (f.Name == "o") {
			t.Errorf("got %v, want %s", f, want)
		}
	}
	if list, ok := schema.Field(4).Type.(*arrow.ListType); !ok || !dataset.IsJSON(list.ElemField()) {
		t.Error("the elements of array<object> are not marked as JSON")
	}
}
