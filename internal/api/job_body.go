package api

import (
	"cmp"
	"context"
	"net/http"
	"reflect"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/tidwall/gjson"

	"github.com/deliver-logs/deliver/internal/destination"
	"github.com/deliver-logs/deliver/internal/destination/conf"
	"github.com/deliver-logs/deliver/internal/joboptions"
	"github.com/deliver-logs/deliver/internal/store"
)

const minUploadBytes = 1000

var (
	errNoDestination = invalidf("destination_conf", "a job needs a destination")
	errFixedDataset  = invalidf("dataset", "a job's dataset cannot change: create another job")
)

// JobKeys are what both a job's own calls and apply take. Huma refuses any key that a body does not declare.
type JobKeys struct {
	Name                     optional[string]            `json:"name,omitempty" maxLength:"512"`
	Dataset                  optional[string]            `json:"dataset,omitempty" minLength:"1" doc:"Fixed at creation. The default is http_requests"`
	DestinationConf          optional[string]            `json:"destination_conf,omitempty" maxLength:"4096"`
	Enabled                  optional[bool]              `json:"enabled,omitempty"`
	Filter                   optional[string]            `json:"filter,omitempty" doc:"JSON, in a string"`
	OutputOptions            optional[joboptions.Output] `json:"output_options,omitempty" doc:"Replaced whole"`
	LogpullOptions           optional[string]            `json:"logpull_options,omitempty" maxLength:"65536" doc:"Deprecated: use output_options"`
	MaxUploadBytes           optional[int64]             `json:"max_upload_bytes,omitempty" minimum:"0" maximum:"1000000000"`
	MaxUploadRecords         optional[int64]             `json:"max_upload_records,omitempty" minimum:"0" maximum:"1000000"`
	MaxUploadIntervalSeconds optional[int64]             `json:"max_upload_interval_seconds,omitempty" minimum:"0" maximum:"300"`
	OnRecordError            optional[string]            `json:"on_record_error,omitempty" enum:"hold,halt"`
	MaxBacklog               optional[int64]             `json:"max_backlog,omitempty" minimum:"0" maximum:"315360000" doc:"Seconds. Older undelivered records are discarded"`
	Protect                  optional[[]string]          `json:"protect,omitempty" maxItems:"64" doc:"Tags that no change may let out unprotected"`
	Accept                   optional[[]string]          `json:"accept,omitempty" maxItems:"4096" doc:"Output fields whose protection need not be proven"`
	OwnershipChallenge       string                      `json:"ownership_challenge,omitempty" maxLength:"4096" doc:"Not required. If it comes with a new destination, it is checked"`

	// Logpush's keys that are not supported. Each is taken only with a value that asks for nothing.
	Frequency           string `json:"frequency,omitempty" doc:"Only high"`
	Kind                string `json:"kind,omitempty" doc:"Only empty"`
	FilterAttackTraffic bool   `json:"filter_attack_traffic,omitempty" doc:"Only false"`
}

// jobBody is a new job, or the keys to change in one.
type jobBody struct {
	JobKeys
	TransformerID        optional[int64] `json:"transformer_id,omitempty" minimum:"1" doc:"Only null detaches the transformer"`
	TransformerVersionID optional[int64] `json:"transformer_version_id,omitempty" minimum:"1" doc:"Pins the job to a version. With null it follows the newest"`

	// Read-only keys, taken so that a job can be written back as it was read.
	ID              any `json:"id,omitempty" readOnly:"true"`
	Zone            any `json:"zone,omitempty" readOnly:"true"`
	State           any `json:"state,omitempty" readOnly:"true"`
	DestinationName any `json:"destination_name,omitempty" readOnly:"true"`
	LastComplete    any `json:"last_complete,omitempty" readOnly:"true"`
	LastError       any `json:"last_error,omitempty" readOnly:"true"`
	ErrorMessage    any `json:"error_message,omitempty" readOnly:"true"`
}

// flagSchema stands in for joboptions.Flag.
type flagSchema struct{}

func (flagSchema) Schema(huma.Registry) *huma.Schema {
	return &huma.Schema{OneOf: []*huma.Schema{{Type: huma.TypeBoolean}, {Type: huma.TypeString, Enum: []any{"true", "false", ""}}}}
}

// refuseUnsupported names each option that is asked for and would have no effect.
func (k *JobKeys) refuseUnsupported() error {
	var refusals []notice
	refuseIf := func(asked bool, key, advice string) {
		if asked {
			refusals = append(refusals, noticeAt(key, "this option is not supported: "+advice))
		}
	}
	refuseIf(k.Frequency != "" && k.Frequency != "high", "frequency", "for fewer and larger uploads, raise max_upload_interval_seconds")
	refuseIf(k.Kind != "", "kind", "edge jobs exist only in Cloudflare's network")
	refuseIf(k.FilterAttackTraffic, "filter_attack_traffic", "only Cloudflare's network knows what is attack traffic, so set it on the job there")
	if len(refusals) > 0 {
		return newFailure(http.StatusBadRequest, refusals...)
	}
	return nil
}

// applyJobBody changes a job as the body asks. What the result would do is for checkJob to judge.
func (a *API) applyJobBody(ctx context.Context, b *jobBody, job *store.Job) error {
	if b.Zone != nil && !reflect.DeepEqual(b.Zone, job.Zone) {
		return invalidf("zone", "a job's zone comes from the path at which it was created")
	}
	if !b.Enabled.sent && b.State != nil {
		return invalidf("state", "this key is read-only: set enabled instead")
	}
	before := *job
	if err := a.applyJobKeys(ctx, &b.JobKeys, job); err != nil {
		return err
	}
	if before.State == store.JobAutoDisabled && job.State == store.JobDisabled && reflect.DeepEqual(b.State, string(before.State)) {
		// The job is being written back as it was read. Disabling it by hand
		// would let retention take the records that it still needs.
		job.State = before.State
	}
	if b.TransformerID.applyTo(&job.TransformerID); job.TransformerID != before.TransformerID {
		job.PinnedVersionID = 0
	}
	b.TransformerVersionID.applyTo(&job.PinnedVersionID)
	if b.forgetsFields(before, *job) {
		return invalidf("output_options.field_names", "options are replaced whole, so the job would send every field: list its fields again, or send null here if that is meant")
	}
	return nil
}

// forgetsFields reports whether a job loses its list of fields by an omission, with no new transformer to take its place.
func (b *jobBody) forgetsFields(before, after store.Job) bool {
	isMeant := b.OutputOptions.null && before.OutputOptions != nil ||
		before.OutputOptions == nil && after.LogpullOptions == "" ||
		gjson.Get(b.OutputOptions.text, "field_names").Exists() ||
		after.TransformerID != 0 && after.TransformerID != before.TransformerID
	return !isMeant && joboptions.ChoosesFields(before.OutputOptions, before.LogpullOptions) &&
		!joboptions.ChoosesFields(after.OutputOptions, after.LogpullOptions)
}

func (a *API) applyJobKeys(ctx context.Context, k *JobKeys, job *store.Job) error {
	if err := k.refuseUnsupported(); err != nil {
		return err
	}
	if err := a.applyDestination(ctx, k, job); err != nil {
		return err
	}
	switch {
	case k.Enabled.null:
		return invalidf("enabled", "send true or false")
	case k.Enabled.value:
		job.State = store.JobEnabled
	case k.Enabled.sent:
		job.State = store.JobDisabled
	}
	if k.OutputOptions.null {
		job.OutputOptions = nil
	} else if k.OutputOptions.sent {
		job.OutputOptions = new(k.OutputOptions.value)
	}
	k.Name.applyTo(&job.Name)
	k.Protect.applyTo(&job.Protect)
	k.Accept.applyTo(&job.Accept)
	k.Filter.applyTo(&job.Filter)
	k.LogpullOptions.applyTo(&job.LogpullOptions)
	k.MaxUploadBytes.applyTo(&job.MaxUploadBytes)
	k.MaxUploadRecords.applyTo(&job.MaxUploadRecords)
	k.MaxUploadIntervalSeconds.applyTo(&job.MaxUploadIntervalSeconds)
	k.OnRecordError.applyTo(&job.OnRecordError)
	job.OnRecordError = cmp.Or(job.OnRecordError, store.OnRecordErrorHold)
	if k.MaxBacklog.sent {
		job.MaxBacklog = time.Duration(k.MaxBacklog.value) * time.Second
	}
	if job.MaxUploadBytes != 0 && job.MaxUploadBytes < minUploadBytes {
		return invalidf("max_upload_bytes", "send 0 for the default, or at least %d", minUploadBytes)
	}
	return nil
}

func (a *API) applyDestination(ctx context.Context, k *JobKeys, job *store.Job) error {
	text := k.DestinationConf
	unchanged := !text.sent || text.value == job.DestinationConf || text.value == destination.Mask(job.DestinationConf)
	if unchanged && job.DestinationConf != "" {
		return nil
	}
	if text.value == "" {
		return errNoDestination
	}
	if _, err := conf.Parse(text.value, a.Destinations); err != nil {
		return invalidf("destination_conf", "%v", err)
	}
	job.DestinationConf = text.value
	if k.OwnershipChallenge == "" {
		return nil
	}
	valid, err := a.provesOwnership(ctx, job.Zone, text.value, k.OwnershipChallenge)
	if err == nil && !valid {
		err = invalidf("ownership_challenge", "this server did not send it to this destination in the last 7 days: leave it out, since none is required")
	}
	return err
}
