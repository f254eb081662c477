package dataset_test

import (
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/deliver-logs/deliver/internal/dataset"
)

func TestTagsAreInheritedAndSurviveYAML(t *testing.T) {
	d, err := dataset.Parse([]byte(`{name: x, extends: dns_logs, fields: {id: object, id.h: string}, tags: {user: [ID.h], ip: [sourceip]}}`))
	if err != nil {
		t.Fatal(err)
	}
	want := []dataset.Tagging{
		{Tag: "ip", Field: "EDNSSubnet"}, {Tag: "ip", Field: "SourceIP"}, {Tag: "user", Field: "id.h"}, {Tag: "user", Field: "id", Path: "h"},
	}
	if !slices.Equal(d.Tags, want) {
		t.Errorf("got %v", d.Tags)
	}
	text, _ := d.YAML()
	if again, err := dataset.Parse(text); err != nil || !reflect.DeepEqual(again, d) {
		t.Errorf("%s came back as %v, %v", text, again, err)
	}
}

func TestATagThatWouldCoverNothingIsRefused(t *testing.T) {
	for tags, want := range map[string]string{
		`{ips: [client]}`:       `unknown tag "ips"; did you mean "ip"?`,
		`{ip: [clients]}`:       `x has no field "clients"; did you mean "client"?`,
		`{ip: client}`:          "a list of fields",
		`{ip: [n.addr]}`:        `"n" has type int, which has no keys`,
		`{ip: ["j.a[*].addr"]}`: "is not a path",
		`{ip: [j..addr]}`:       "is not a path",
	} {
		_, err := dataset.Parse([]byte("name: x\nfields: {client: string, n: int, j: object}\ntags: " + tags))
		if err == nil || !strings.Contains(err.Error(), want) || !strings.HasPrefix(err.Error(), "line 3: ") {
			t.Errorf("%s: %v, want %s", tags, err, want)
		}
	}
}

func TestBuiltInFieldsWithTellingNamesAreTagged(t *testing.T) {
	names := map[dataset.Tag]*regexp.Regexp{
		dataset.TagIP:    regexp.MustCompile(`(IPs?|Addr|Address|Subnet)$`),
		dataset.TagEmail: regexp.MustCompile(`Email$`),
		dataset.TagUser:  regexp.MustCompile(`(UserU?ID|Username)$`),
		dataset.TagURL:   regexp.MustCompile(`(URL|URI|Referr?er|Query)$`),
	}
	catalog, err := dataset.NewCatalog()
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range catalog.Names() {
		d, err := catalog.Lookup(name)
		if err != nil {
			t.Fatal(err)
		}
		for _, f := range d.Fields {
			for tag, pattern := range names {
				if f.Type != dataset.Bool && pattern.MatchString(f.Name) && !slices.Contains(d.Tags, dataset.Tagging{Tag: tag, Field: f.Name}) {
					t.Errorf("%s.%s lacks the tag %s", name, f.Name, tag)
				}
			}
		}
	}
}
