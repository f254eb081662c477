package dataset_test

import (
	"errors"
	"testing"

	"github.com/deliver-logs/deliver/internal/dataset"
)

// A specification is refused with a SpecError, or means the same when written out and read again.
func FuzzSpecification(f *testing.F) {
	f.Add("name: app\ntime_field: ts\nrecords_path: a.b\nscope: [zone]\nfields:\n  ts: timestamp\n  a.b: array<int>\n  a: object\ntags:\n  ip: [a.b, A.c]\n")
	f.Add("name: dns_logs\nextends: dns_logs\nfields: {\"é \\n\": &t string, '<<': *t, null: bool}\ntags: {user: &l ['<<'], url: *l}")
	f.Add(`{"name": "j", "fields": {"ſ": "int", "İ": "float"}, "time_field": "S"}`)
	f.Fuzz(func(t *testing.T, text string) {
		d, err := dataset.Parse([]byte(text))
		if err != nil {
			if fault, ok := errors.AsType[*dataset.SpecError](err); !ok || fault.Message == "" {
				t.Fatalf("the error is %#v", err)
			}
			return
		}
		checkRoundTrip(t, d)
		for _, field := range d.Fields {
			if found, _ := d.Field(field.Name); found != field {
				t.Fatalf("%q finds %+v", field.Name, found)
			}
		}
	})
}
