package joboptions

import (
	"fmt"
	"math"
	"net/url"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/deliver-logs/deliver/internal/dataset"
)

// No text of a filter becomes SQL. What a filter means is for package output's FuzzFilter.
func FuzzFilterText(f *testing.F) {
	f.Add(`{"where":{"or":[{"key":"S","operator":"!in","value":["'; --","$1"]},{"and":[{"key":"q\"","operator":"contains","value":"1"}]}]}}`)
	f.Add(`{"where":{"key":"t","operator":"geq","value":"2026-01-02T03:04:05Z"}}`)
	ds := &dataset.Dataset{Name: "d", Fields: []dataset.Field{
		{Name: "s", Type: dataset.String}, {Name: "t", Type: dataset.Timestamp}, {Name: `q"`, Type: dataset.IntArray},
	}}
	ownWords := regexp.MustCompile(`"s"|"t"|"q"""|starts_with|ends_with|contains|array_has|IS NOT TRUE|IN|and|or|[(),<=> ]`)
	f.Fuzz(func(t *testing.T, text string) {
		filter, err := ParseFilter(text, ds)
		if err != nil {
			return
		}
		var placeholders string
		for i := range filter.Values {
			placeholders += fmt.Sprint("$", i+1)
		}
		if rest := ownWords.ReplaceAllString(filter.SQL, ""); rest != placeholders || rest == "" {
			t.Fatalf("%s has %d values", filter.SQL, len(filter.Values))
		}
	})
}

// Options mean the same when they are written out again.
func FuzzLogpull(f *testing.F) {
	f.Add("fields=RayID,Client%49P&timestamps=rfc3339&sample=0.1&CVE-2021-44228=true")
	f.Add("sample=NaN")
	f.Fuzz(func(t *testing.T, text string) {
		got, err := ParseLogpull(text)
		if err != nil || math.IsNaN(got.SampleRate) { // compiling the job refuses that
			return
		}
		query := url.Values{"timestamps": {got.TimestampFormat}, "CVE-2021-44228": {strconv.FormatBool(bool(got.CVE202144228))}}
		if got.FieldNames != nil {
			query.Set("fields", strings.Join(got.FieldNames, ","))
		}
		if got.SampleRate != 0 {
			query.Set("sample", fmt.Sprint(got.SampleRate))
		}
		if again, err := ParseLogpull(query.Encode()); err != nil || !reflect.DeepEqual(again, got) {
			t.Fatalf("%+v came back as %+v, %v", got, again, err)
		}
		if ChoosesFields(nil, text) != ChoosesFields(got, "") {
			t.Fatalf("the text and %+v differ on whether fields are chosen", got)
		}
	})
}
