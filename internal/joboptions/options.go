// Package joboptions reads Logpush's ways of saying what a job delivers: output_options,
// logpull_options, record templates and filters.
package joboptions

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// The values of Output.OutputType.
const (
	NDJSON  = "ndjson"
	CSV     = "csv"
	Parquet = "parquet"
)

// Output is output_options as a user sent them. A zero value means the default.
// The JSON keys are both the API's and a stored format.
type Output struct {
	OutputType      string   `json:"output_type,omitempty" doc:"ndjson (the default), csv or parquet"`
	FieldNames      []string `json:"field_names,omitempty" minItems:"1" maxItems:"4096" doc:"Leave it out for every field. Beside a transformer, it chooses among the transformer's outputs"`
	TimestampFormat string   `json:"timestamp_format,omitempty" doc:"unixnano, unix, rfc3339, rfc3339ms or rfc3339ns"`
	SampleRate      float64  `json:"sample_rate,omitempty" doc:"The share of records to keep, after the filter"`

	BatchPrefix     string  `json:"batch_prefix,omitempty" maxLength:"65536"`
	BatchSuffix     string  `json:"batch_suffix,omitempty" maxLength:"65536"`
	RecordPrefix    *string `json:"record_prefix,omitempty" maxLength:"4096"`
	RecordSuffix    string  `json:"record_suffix,omitempty" maxLength:"4096"`
	RecordDelimiter string  `json:"record_delimiter,omitempty" maxLength:"4096"`
	FieldDelimiter  string  `json:"field_delimiter,omitempty" maxLength:"64"`
	RecordTemplate  string  `json:"record_template,omitempty" maxLength:"65536"`

	CVE202144228     Flag `json:"CVE-2021-44228,omitempty" doc:"Write each ${ as x{"`
	StringifyObject  bool `json:"stringify_object,omitempty" doc:"Write objects as strings of JSON"`
	MergeSubrequests bool `json:"merge_subrequests,omitempty" doc:"Not supported: only false"`

	OmitNulls    bool   `json:"omit_nulls,omitempty" doc:"Leave out top-level keys whose value is null"`
	KeepFormulas bool   `json:"keep_formulas,omitempty" doc:"Do not guard CSV strings that a spreadsheet would run"`
	TimeField    string `json:"time_field,omitempty" maxLength:"255" doc:"The output that has the event's time, for destinations that take one"`
}

// A Flag is a boolean that may come in quotes, as it does in one of Cloudflare's examples.
type Flag bool

// UnmarshalJSON implements json.Unmarshaler.
func (f *Flag) UnmarshalJSON(text []byte) error {
	switch strings.Trim(string(text), `"`) {
	case "true":
		*f = true
	case "false", "null", "":
		*f = false
	default:
		return errors.New("expected true or false")
	}
	return nil
}

// ChoosesFields reports whether the options that are in force list the fields to send.
func ChoosesFields(options *Output, logpull string) bool {
	if options != nil {
		return len(options.FieldNames) > 0
	}
	query, _ := url.ParseQuery(logpull) // it gives the keys that it could read
	return query.Has("fields")
}

// ParseLogpull reads logpull_options, the older spelling of four output options.
// The values are checked with the others, when the job is compiled.
func ParseLogpull(text string) (*Output, error) {
	query, err := url.ParseQuery(text)
	if err != nil {
		return nil, errors.New("not a valid query string")
	}
	var o Output
	for _, key := range slices.Sorted(maps.Keys(query)) {
		value := query.Get(key)
		switch {
		case len(query[key]) > 1:
			return nil, fmt.Errorf("%q is given twice", key)
		case key == "fields":
			o.FieldNames = strings.Split(value, ",")
		case key == "timestamps":
			o.TimestampFormat = value
		case key == "sample":
			if o.SampleRate, err = strconv.ParseFloat(value, 64); err != nil || o.SampleRate == 0 {
				return nil, errors.New("sample must be a number above 0 and at most 1")
			}
		case key == "CVE-2021-44228":
			if err := o.CVE202144228.UnmarshalJSON([]byte(value)); err != nil {
				return nil, fmt.Errorf("%s: %w", key, err)
			}
		default:
			return nil, fmt.Errorf("unknown key %q: use fields, timestamps, sample or CVE-2021-44228", key)
		}
	}
	return &o, nil
}
