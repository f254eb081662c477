package api

import (
	"encoding/json"
	"net/http"
	"reflect"
	"slices"
	"time"

	"github.com/deliver-logs/deliver/internal/dataset"
	"github.com/deliver-logs/deliver/internal/destination"
	"github.com/deliver-logs/deliver/internal/destination/conf"
	"github.com/deliver-logs/deliver/internal/encode"
	"github.com/deliver-logs/deliver/internal/store"
)

// jobBody is a new job, or the keys to change in one. Huma refuses any key that is not here.
type jobBody struct {
	Name                     optional[string]            `json:"name,omitempty" maxLength:"512"`
	Dataset                  *string                     `json:"dataset,omitempty" doc:"Fixed at creation. The default is http_requests"`
	DestinationConf          optional[string]            `json:"destination_conf,omitempty" maxLength:"4096"`
	Enabled                  optional[bool]              `json:"enabled,omitempty"`
	TransformerID            optional[int64]             `json:"transformer_id,omitempty" minimum:"1" doc:"Only null detaches the transformer"`
	OutputOptions            optional[outputOptionsBody] `json:"output_options,omitempty" doc:"Replaced whole"`
	MaxUploadBytes           optional[int64]             `json:"max_upload_bytes,omitempty" minimum:"0" maximum:"1000000000"`
	MaxUploadRecords         optional[int64]             `json:"max_upload_records,omitempty" minimum:"0" maximum:"1000000"`
	MaxUploadIntervalSeconds optional[int64]             `json:"max_upload_interval_seconds,omitempty" minimum:"0" maximum:"300"`
	OnRecordError            optional[string]            `json:"on_record_error,omitempty" enum:"hold,halt"`
	MaxBacklog               optional[int64]             `json:"max_backlog,omitempty" minimum:"0" maximum:"315360000" doc:"Seconds. Older undelivered records are discarded"`

	// Logpush's keys that are not supported. Each is taken only with a value that asks for nothing.
	Filter              any `json:"filter,omitempty"`
	LogpullOptions      any `json:"logpull_options,omitempty"`
	Frequency           any `json:"frequency,omitempty"`
	Kind                any `json:"kind,omitempty"`
	FilterAttackTraffic any `json:"filter_attack_traffic,omitempty"`
	OwnershipChallenge  any `json:"ownership_challenge,omitempty"`

	// Read-only keys, taken so that a job can be written back as it was read.
	ID              any `json:"id,omitempty" readOnly:"true"`
	Zone            any `json:"zone,omitempty" readOnly:"true"`
	State           any `json:"state,omitempty" readOnly:"true"`
	DestinationName any `json:"destination_name,omitempty" readOnly:"true"`
	LastComplete    any `json:"last_complete,omitempty" readOnly:"true"`
	LastError       any `json:"last_error,omitempty" readOnly:"true"`
	ErrorMessage    any `json:"error_message,omitempty" readOnly:"true"`
}

type outputOptionsBody struct {
	FieldNames      []string `json:"field_names,omitempty" minItems:"1" doc:"Leave it out for every field"`
	TimestampFormat string   `json:"timestamp_format,omitempty"`

	// Not supported, as above.
	OutputType       any `json:"output_type,omitempty"`
	BatchPrefix      any `json:"batch_prefix,omitempty"`
	BatchSuffix      any `json:"batch_suffix,omitempty"`
	RecordPrefix     any `json:"record_prefix,omitempty"`
	RecordSuffix     any `json:"record_suffix,omitempty"`
	RecordDelimiter  any `json:"record_delimiter,omitempty"`
	FieldDelimiter   any `json:"field_delimiter,omitempty"`
	RecordTemplate   any `json:"record_template,omitempty"`
	SampleRate       any `json:"sample_rate,omitempty"`
	CVE202144228     any `json:"CVE-2021-44228,omitempty"`
	MergeSubrequests any `json:"merge_subrequests,omitempty"`
	StringifyObject  any `json:"stringify_object,omitempty"`
}

// refuseUnsupported names each option that the body asks for and that would have no effect.
func (b *jobBody) refuseUnsupported() error {
	options := b.OutputOptions.value
	var refusals []notice
	for _, option := range []struct {
		key           string
		sent, neutral any
	}{
		{"filter", b.Filter, ""},
		{"logpull_options", b.LogpullOptions, ""},
		{"frequency", b.Frequency, "high"},
		{"kind", b.Kind, ""},
		{"filter_attack_traffic", b.FilterAttackTraffic, false},
		{"ownership_challenge", b.OwnershipChallenge, ""},
		{"output_options.output_type", options.OutputType, "ndjson"},
		{"output_options.batch_prefix", options.BatchPrefix, ""},
		{"output_options.batch_suffix", options.BatchSuffix, ""},
		{"output_options.record_prefix", options.RecordPrefix, "{"},
		{"output_options.record_suffix", options.RecordSuffix, "}\n"},
		{"output_options.record_delimiter", options.RecordDelimiter, ""},
		{"output_options.field_delimiter", options.FieldDelimiter, ","},
		{"output_options.record_template", options.RecordTemplate, ""},
		{"output_options.sample_rate", options.SampleRate, 1.0},
		{"output_options.CVE-2021-44228", options.CVE202144228, false},
		{"output_options.merge_subrequests", options.MergeSubrequests, false},
		{"output_options.stringify_object", options.StringifyObject, false},
	} {
		// Terraform sends "" for any text that is not set.
		if option.sent == nil || reflect.DeepEqual(option.sent, "") || reflect.DeepEqual(option.sent, option.neutral) {
			continue
		}
		neutral, err := json.Marshal(option.neutral)
		if err != nil {
			return err
		}
		refusals = append(refusals, noticeAt(option.key, "this option is not supported: leave it out, or send "+string(neutral)))
	}
	if len(refusals) > 0 {
		return newFailure(http.StatusBadRequest, refusals...)
	}
	return nil
}

// applyJobBody changes a job as the body asks. The store checks the transformer.
func (a *API) applyJobBody(b *jobBody, job *store.Job) error {
	if err := b.refuseUnsupported(); err != nil {
		return err
	}
	if b.Zone != nil && !reflect.DeepEqual(b.Zone, job.Zone) {
		return invalidf("zone", "a job's zone comes from the path at which it was created")
	}
	if err := a.applyDestination(b.DestinationConf, job); err != nil {
		return err
	}
	if err := a.applyOutputOptions(b.OutputOptions, job); err != nil {
		return err
	}
	if err := applyEnabled(b, job); err != nil {
		return err
	}
	b.Name.applyTo(&job.Name)
	b.TransformerID.applyTo(&job.TransformerID)
	b.MaxUploadBytes.applyTo(&job.MaxUploadBytes)
	b.MaxUploadRecords.applyTo(&job.MaxUploadRecords)
	b.MaxUploadIntervalSeconds.applyTo(&job.MaxUploadIntervalSeconds)
	b.OnRecordError.applyTo(&job.OnRecordError)
	if job.OnRecordError == "" {
		job.OnRecordError = store.OnRecordErrorHold
	}
	if b.MaxBacklog.sent {
		job.MaxBacklog = time.Duration(b.MaxBacklog.value) * time.Second
	}

	if job.MaxUploadBytes != 0 && job.MaxUploadBytes < minUploadBytes {
		return invalidf("max_upload_bytes", "send 0 for the default, or at least %d", minUploadBytes)
	}
	if job.TransformerID != 0 && job.OutputOptions != nil && len(job.OutputOptions.FieldNames) > 0 {
		return invalidf("output_options.field_names", "not supported beside a transformer: choose the fields in its SQL, and send output_options without field_names")
	}
	return nil
}

const minUploadBytes = 1000

func applyEnabled(b *jobBody, job *store.Job) error {
	switch {
	case !b.Enabled.sent && b.State != nil:
		return invalidf("state", "this key is read-only: set enabled instead")
	case !b.Enabled.sent:
	case b.Enabled.null:
		return invalidf("enabled", "send true or false")
	case b.Enabled.value:
		job.State = store.JobEnabled
	case job.State == store.JobAutoDisabled && reflect.DeepEqual(b.State, string(store.JobAutoDisabled)):
		// The job is being written back as it was read. Disabling it by hand
		// would let retention take the records that it still needs.
	default:
		job.State = store.JobDisabled
	}
	return nil
}

func (a *API) applyDestination(text optional[string], job *store.Job) error {
	unchanged := !text.sent || text.value == destination.Mask(job.DestinationConf)
	if unchanged && job.DestinationConf != "" {
		return nil
	}
	if text.value == "" {
		return invalidf("destination_conf", "a job needs a destination")
	}
	if _, err := conf.Parse(text.value, a.Destinations); err != nil {
		return invalidf("destination_conf", "%v", err)
	}
	job.DestinationConf = text.value
	return nil
}

func (a *API) applyOutputOptions(options optional[outputOptionsBody], job *store.Job) error {
	if !options.sent {
		return nil
	}
	if options.null {
		job.OutputOptions = nil
		return nil
	}
	format := options.value.TimestampFormat
	if format != "" {
		if _, err := encode.ParseTimeFormat(format); err != nil {
			return invalidf("output_options.timestamp_format", "%v", err)
		}
	}
	ds, err := a.lookupDataset(job.Dataset)
	if err != nil {
		return err
	}
	names, err := fieldNames(ds, options.value.FieldNames)
	job.OutputOptions = &store.OutputOptions{FieldNames: names, TimestampFormat: format}
	return err
}

// fieldNames returns the names as the dataset spells them.
func fieldNames(ds *dataset.Dataset, typed []string) ([]string, error) {
	var names []string
	for _, name := range typed {
		field, ok := ds.Field(name)
		if !ok {
			return nil, invalidf("output_options.field_names", "%v", ds.UnknownField(name))
		}
		if slices.Contains(names, field.Name) {
			return nil, invalidf("output_options.field_names", "%s is listed twice", field.Name)
		}
		names = append(names, field.Name)
	}
	return names, nil
}

// lookupDataset finds the dataset that a body's "dataset" key names.
func (a *API) lookupDataset(name string) (*dataset.Dataset, error) {
	ds, err := a.Datasets.Lookup(name)
	if err != nil {
		return nil, invalidf("dataset", "%v", err)
	}
	return ds, nil
}
