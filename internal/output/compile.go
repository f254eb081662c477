// Package output turns a job's options into what makes its output: a transformer for the rows,
// and a packer for the uploads. The API checks a job by compiling it just as the job will.
package output

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/deliver-logs/deliver/internal/dataset"
	"github.com/deliver-logs/deliver/internal/destination"
	"github.com/deliver-logs/deliver/internal/encode"
	"github.com/deliver-logs/deliver/internal/encode/parquet"
	"github.com/deliver-logs/deliver/internal/joboptions"
	"github.com/deliver-logs/deliver/internal/redact"
	"github.com/deliver-logs/deliver/internal/transform"
)

// A Job is all that decides a job's output.
type Job struct {
	// Query has the engine, the datasets and the transformer's SQL, if there is one. Compile sets the rest.
	Query       transform.Config
	Dataset     *dataset.Dataset
	Destination destination.Info

	Filter         string
	Options        *joboptions.Output
	LogpullOptions string // ignored beside Options
	MaxUploadBytes int64  // 0 for the destination's default

	// Protect and Accept make a redact.Policy that the rows must keep to.
	Protect, Accept []string
}

// An Output makes a job's rows and packs them. It is safe for concurrent use.
type Output struct {
	*transform.Transformer
	*Packer
	// Notes are what the user may not expect of a valid job.
	Notes []Problem
}

// A Problem is something to say about one key of a job.
type Problem struct {
	Key     string // such as "output_options.field_names"
	Message string
}

func (p *Problem) Error() string { return p.Key + ": " + p.Message }

const optionsKey = "output_options."

func refuse(option, format string, args ...any) error {
	return &Problem{optionsKey + option, fmt.Sprintf(format, args...)}
}

// Compile checks a job and prepares its output, which must be closed. A fault in the options is
// a *Problem; other errors are those of transform.Compile.
func Compile(ctx context.Context, job Job) (*Output, error) {
	var notes []Problem
	fromLogpull := job.Options == nil && job.LogpullOptions != ""
	if job.LogpullOptions != "" {
		options, err := joboptions.ParseLogpull(job.LogpullOptions)
		switch {
		case !fromLogpull && len(job.Options.FieldNames) == 0 && joboptions.ChoosesFields(nil, job.LogpullOptions):
			return nil, &Problem{"logpull_options", "output_options takes its place, and would send every field: move the fields to output_options.field_names"}
		case !fromLogpull:
			notes = append(notes, Problem{"logpull_options", "ignored, because output_options is set"})
		case err != nil:
			return nil, &Problem{"logpull_options", err.Error()}
		default:
			job.Options = options
		}
	}
	if len(job.Accept) > 0 && len(job.Protect) == 0 {
		notes = append(notes, Problem{"accept", "has no effect, because protect names no tag: nothing is checked"})
	}
	out, err := compile(ctx, job)
	if unsuited, ok := errors.AsType[*transform.OptionError](err); ok {
		err = refuse(unsuited.Option, "%s", unsuited.Message)
	}
	if problem, ok := errors.AsType[*Problem](err); ok && fromLogpull && strings.HasPrefix(problem.Key, optionsKey) {
		problem.Key = "logpull_options"
	}
	if err != nil {
		return nil, err
	}
	out.Notes = append(notes, out.Notes...)
	return out, nil
}

func compile(ctx context.Context, job Job) (*Output, error) {
	options := *cmp.Or(job.Options, &joboptions.Output{})
	style, err := newStyle(options, job.Destination)
	if err != nil {
		return nil, err
	}
	config := job.Query
	config.TimeFormat = style.times
	config.Options = transform.Options{
		Format: style.format, Fields: options.FieldNames, SampleRate: options.SampleRate,
		Times: job.Destination.WantsTimes, TimeField: options.TimeField,
		// Records leave as they came only if nothing at all asks for another form.
		Verbatim: config.SQL == "" && job.Options == nil && job.Destination.TimestampFormat == "" && style.format.Syntax == encode.JSON,
	}
	t, err := compileQuery(ctx, job, config)
	if err != nil {
		return nil, err
	}
	out := &Output{Transformer: t, Packer: style.packer(job)}
	if style.format.Syntax == encode.Cells {
		if out.schema, err = parquet.NewSchema(t.Fields(), style.times, style.format.Defuse); err != nil {
			err = refuse("output_type", "%v", err)
		}
	}
	if limit := cmp.Or(job.MaxUploadBytes, job.Destination.Limits.DefaultBytes); err == nil && out.Room(limit) < min(limit, job.Destination.Limits.MaxBytes)/2 {
		err = &Problem{"max_upload_bytes", "more than half of an upload would go to its prefix and suffix, or to Parquet's metadata: raise it"}
	}
	if err == nil {
		err = protect(ctx, job, t)
	}
	if err != nil {
		t.Close()
		return nil, err
	}
	out.Notes = slices.Concat(timeNotes(job, options, t.TimeField()), templateNotes(options, style.format.Template))
	return out, nil
}

func compileQuery(ctx context.Context, job Job, config transform.Config) (*transform.Transformer, error) {
	switch {
	case job.Filter != "":
		filter, err := joboptions.ParseFilter(job.Filter, job.Dataset)
		if err != nil {
			return nil, &Problem{"filter", err.Error()}
		}
		config.Filter, config.Parameters = filter.SQL, filter.Values
	case config.Options.Verbatim && config.Options.Times:
		return transform.TimedArchive(job.Dataset)
	case config.Options.Verbatim:
		return transform.Archive(job.Dataset), nil
	}
	config.SQL = cmp.Or(config.SQL, "SELECT * FROM "+joboptions.QuoteName(job.Dataset.Name))
	return transform.Compile(ctx, config)
}

// protect is why no job can be saved, or run, in a state that breaks its protect list.
func protect(ctx context.Context, job Job, t *transform.Transformer) error {
	policy, err := redact.NewPolicy(job.Protect, job.Accept)
	if err != nil {
		return &Problem{"protect", err.Error()}
	}
	err = policy.Enforce(ctx, t)
	if violation, ok := errors.AsType[*redact.Violation](err); ok {
		return &Problem{"protect", violation.Error()}
	}
	return err
}

func timeNotes(job Job, options joboptions.Output, chosen string) []Problem {
	const key = optionsKey + "time_field"
	switch wanted := job.Destination.WantsTimes; {
	case !wanted && options.TimeField != "":
		return []Problem{{key, "has no effect, because this destination takes no time apart from the record"}}
	case (wanted || job.Destination.FindsTimes) && chosen == "":
		return []Problem{{key, "the output has no time field, so the destination will date events by when they arrive: add one, or name it in time_field"}}
	case wanted && options.TimeField == "" && chosen != job.Dataset.TimeField:
		return []Problem{{key, fmt.Sprintf("the destination will date events by %q: set time_field to use another", chosen)}}
	}
	return nil
}

func templateNotes(options joboptions.Output, template []encode.Token) []Problem {
	for _, token := range template {
		isListed := func(name string) bool { return dataset.Fold(name) == dataset.Fold(token.Field) }
		if token.Field != "" && len(options.FieldNames) > 0 && !slices.ContainsFunc(options.FieldNames, isListed) {
			return []Problem{{optionsKey + "record_template", token.Field + " is not in field_names, so it will always be null"}}
		}
	}
	return nil
}
