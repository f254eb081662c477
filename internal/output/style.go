package output

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/deliver-logs/deliver/internal/destination"
	"github.com/deliver-logs/deliver/internal/encode"
	"github.com/deliver-logs/deliver/internal/joboptions"
)

// A style is the options that need no query to be understood, with every default filled in.
type style struct {
	format                   encode.Format
	times                    encode.TimeFormat
	encoding                 destination.Encoding
	batchPrefix, batchSuffix string
}

func newStyle(o joboptions.Output, to destination.Info) (s style, err error) {
	if o.MergeSubrequests {
		return s, refuse("merge_subrequests", "not supported: it needs to join records, and each is handled alone")
	}
	if !(o.SampleRate >= 0 && o.SampleRate <= 1) {
		return s, refuse("sample_rate", "the sample rate must be above 0 and at most 1")
	}
	s = style{encoding: to.Encoding, batchPrefix: o.BatchPrefix, batchSuffix: o.BatchSuffix}
	if s.times, err = encode.ParseTimeFormat(cmp.Or(o.TimestampFormat, to.TimestampFormat, "unixnano")); err != nil {
		return s, refuse("timestamp_format", "%v", err)
	}
	s.format = encode.Format{
		OmitNulls: o.OmitNulls, StringifyObjects: o.StringifyObject, KeepFormulas: o.KeepFormulas,
		Defuse: bool(o.CVE202144228), OneLine: to.Accepts >= destination.AnyLines,
	}
	if s.format.Syntax, err = chooseSyntax(o.OutputType, to); err != nil {
		return s, err
	}
	if err := refuseIdle(o, s.format.Syntax); err != nil {
		return s, err
	}
	if s.format.Syntax == encode.Cells {
		s.encoding = destination.Parquet
		return s, nil
	}
	s.format.Punctuation = punctuation(o, s.format.Syntax)
	if o.RecordTemplate != "" {
		if s.format.Template, err = parseTemplate(o.RecordTemplate); err != nil {
			return s, refuse("record_template", "%v", err)
		}
	}
	return s, s.checkFits(to)
}

func chooseSyntax(outputType string, to destination.Info) (encode.Syntax, error) {
	switch outputType {
	case "", joboptions.NDJSON: // clients send ndjson when nothing was chosen
		if to.Encoding == destination.Parquet {
			return encode.Cells, nil
		}
		return encode.JSON, nil
	case joboptions.CSV:
		if to.Encoding == destination.Parquet {
			return 0, refuse("output_type", "destination_conf asks for Parquet, not csv")
		}
		return encode.CSV, nil
	case joboptions.Parquet:
		if to.Accepts != destination.AnyFile {
			return 0, refuse("output_type", "only object stores take Parquet")
		}
		return encode.Cells, nil
	}
	return 0, refuse("output_type", "unknown type %q: use ndjson, csv or parquet", outputType)
}

// refuseIdle refuses an option that is set and would do nothing.
func refuseIdle(o joboptions.Output, syntax encode.Syntax) error {
	usual, given := encode.JSON.Punctuation(), punctuation(o, encode.JSON)
	isText := syntax != encode.Cells
	for _, option := range []struct {
		key            string
		isSet, applies bool
		to             string
	}{
		{"batch_prefix", o.BatchPrefix != "", isText, "ndjson and csv"},
		{"batch_suffix", o.BatchSuffix != "", isText, "ndjson and csv"},
		{"record_suffix", given.RecordSuffix != usual.RecordSuffix, isText, "ndjson and csv"},
		{"record_prefix", given.RecordPrefix != usual.RecordPrefix, isText, "ndjson and csv"},
		{"record_delimiter", o.RecordDelimiter != "", isText, "ndjson and csv"},
		{"field_delimiter", given.FieldDelimiter != usual.FieldDelimiter, isText, "ndjson and csv"},
		{"record_template", o.RecordTemplate != "", isText, "ndjson and csv"},
		{"stringify_object", o.StringifyObject, isText, "ndjson and csv"},
		{"omit_nulls", o.OmitNulls, syntax == encode.JSON && o.RecordTemplate == "", "ndjson without a template"},
		{"keep_formulas", o.KeepFormulas, syntax == encode.CSV, "csv"},
	} {
		if option.isSet && !option.applies {
			return refuse(option.key, "applies only to %s", option.to)
		}
	}
	return nil
}

// punctuation reads "" as the default, since some clients send that for whatever is not set.
func punctuation(o joboptions.Output, syntax encode.Syntax) *encode.Punctuation {
	p := syntax.Punctuation()
	p.RecordDelimiter = o.RecordDelimiter
	p.FieldDelimiter = cmp.Or(o.FieldDelimiter, p.FieldDelimiter)
	p.RecordSuffix = cmp.Or(o.RecordSuffix, p.RecordSuffix)
	// An empty prefix is meant, though, if no brace would close the default one.
	if prefix := o.RecordPrefix; prefix != nil && (*prefix != "" || !strings.Contains(p.RecordSuffix, "}")) {
		p.RecordPrefix = *prefix
	}
	return &p
}

// checkFits refuses text that a service would take apart wrongly.
func (s style) checkFits(to destination.Info) error {
	if option := s.breaksLines(); option != "" && to.Accepts >= destination.AnyLines {
		return refuse(option, "a %s destination takes one line for each record, with nothing around or between them", to.Scheme)
	}
	if to.Accepts != destination.JSONLines || s.isJSON(s.exampleRecord) {
		return nil
	}
	option := "record_prefix"
	switch p, usual := s.format.Punctuation, encode.JSON.Punctuation(); {
	case s.format.Syntax == encode.CSV:
		option = "output_type"
	case s.format.Template != nil:
		option = "record_template"
	case p.FieldDelimiter != usual.FieldDelimiter:
		option = "field_delimiter"
	case p.RecordPrefix == usual.RecordPrefix:
		option = "record_suffix"
	}
	return refuse(option, "a %s destination takes only records that are JSON objects", to.Scheme)
}

// breaksLines names an option by which a batch is more than one line for each row, if there is one.
func (s style) breaksLines() string {
	p := s.format.Punctuation
	switch beforeEnd, endsLine := strings.CutSuffix(p.RecordSuffix, "\n"); {
	case s.batchPrefix != "":
		return "batch_prefix"
	case s.batchSuffix != "":
		return "batch_suffix"
	case p.RecordDelimiter != "":
		return "record_delimiter"
	case strings.Contains(p.RecordPrefix, "\n"):
		return "record_prefix"
	case !endsLine || strings.Contains(beforeEnd, "\n"):
		return "record_suffix"
	case strings.Count(s.exampleRecord(""), "\n") > 1:
		if s.format.Template != nil {
			return "record_template"
		}
		return "field_delimiter"
	}
	return ""
}

// exampleRecord is a record of two fields, or the template's, that all have one value.
func (s style) exampleRecord(value string) string {
	p := s.format.Punctuation
	fields := []string{`"a":`, value, p.FieldDelimiter, `"b":`, value}
	if s.format.Template != nil {
		fields = nil
		for _, token := range s.format.Template {
			if fields = append(fields, token.Text); token.Field != "" {
				fields = append(fields, value)
			}
		}
	} else if s.format.Syntax == encode.CSV {
		fields = []string{value, p.FieldDelimiter, value}
	}
	return p.RecordPrefix + strings.Join(fields, "") + p.RecordSuffix
}

func (s style) exampleBatch(value string) string {
	record := s.exampleRecord(value)
	return s.batchPrefix + record + s.format.Punctuation.RecordDelimiter + record + s.batchSuffix
}

// isJSON reports whether an example is a JSON object, whatever its values.
func (s style) isJSON(example func(value string) string) bool {
	return s.format.Syntax == encode.JSON && !slices.ContainsFunc([]string{`"x"`, "0"}, func(value string) bool {
		var object map[string]any
		return json.Unmarshal([]byte(example(value)), &object) != nil
	})
}

func (s style) contentType() string {
	switch {
	case s.format.Syntax == encode.CSV:
		return "text/csv; charset=utf-8"
	case json.Valid([]byte(s.exampleBatch(`"x"`))):
		return "application/json"
	case s.breaksLines() == "" && s.isJSON(s.exampleRecord):
		return "" // NDJSON
	}
	return "text/plain; charset=utf-8"
}

func (s style) packer(job Job) *Packer {
	p := &Packer{encoding: s.encoding, dataset: job.Dataset.Name, maxBytes: job.Destination.Limits.MaxBytes}
	if s.format.Syntax == encode.Cells {
		return p
	}
	p.prefix, p.suffix, p.delimiter = []byte(s.batchPrefix), []byte(s.batchSuffix), []byte(s.format.Punctuation.RecordDelimiter)
	p.contentType = s.contentType()
	p.isLines = s.breaksLines() == "" && (s.format.Syntax == encode.JSON || s.format.OneLine)
	if s.format.Defuse {
		// No value ends in a dollar sign, so only a constant can begin a "${" that ends in the next piece.
		texts := []string{s.batchPrefix, s.format.Punctuation.RecordDelimiter, s.format.Punctuation.RecordSuffix}
		p.defuseSeams = slices.ContainsFunc(texts, func(text string) bool { return strings.HasSuffix(text, "$") })
		for _, text := range [][]byte{p.prefix, p.suffix, p.delimiter} {
			encode.Defuse(text)
		}
	}
	return p
}
