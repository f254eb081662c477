// Package sdk drives a running server with Cloudflare's own Go SDK. It is a module of its own,
// so that the SDK stays out of deliver's dependencies.
package sdk

import (
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/cloudflare/cloudflare-go/v7/logpush"
	"github.com/cloudflare/cloudflare-go/v7/option"
	"github.com/tidwall/gjson"

	"github.com/deliver-logs/deliver/test/harness"
)

const id = "023e105f4ecef8ad9ca31a8372d0c353"

// The SDK's root package would bring in every Cloudflare product, and minutes of compiling.
// Without it, set stands in for cloudflare.F, and wantStatus reads cloudflare.Error.
func set(field, value any) {
	parts := reflect.ValueOf(field).Elem()
	target := parts.FieldByName("Value")
	target.Set(reflect.ValueOf(value).Convert(target.Type()))
	parts.FieldByName("Present").SetBool(true)
}

func wantStatus(t *testing.T, err error, status int64, mention string) {
	t.Helper()
	var refusal interface{ DumpResponse(bool) []byte }
	if !errors.As(err, &refusal) {
		t.Fatalf("got %v, want status %d", err, status)
	}
	fields := reflect.ValueOf(refusal).Elem()
	message := fields.FieldByName("Errors").Index(0).FieldByName("Message").String()
	if got := fields.FieldByName("StatusCode").Int(); got != status || !strings.Contains(message, mention) {
		t.Errorf("got %d %q, want %d and a mention of %q", got, message, status, mention)
	}
}

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}

// in gives a call's parameters the id of their scope: AccountID or ZoneID.
func in[Params any](scope string) (params Params) {
	set(reflect.ValueOf(&params).Elem().FieldByName(scope).Addr().Interface(), id)
	return params
}

const account, zone = "AccountID", "ZoneID"

func start(t *testing.T, auth ...option.RequestOption) (*harness.Server, *logpush.LogpushService) {
	t.Parallel()
	s := harness.Start(t)
	return s, logpush.NewLogpushService(append(auth, option.WithBaseURL(s.URL()+"/client/v4"), option.WithHTTPClient(s.HTTP))...)
}

// inBothScopes also uses both ways to authenticate.
func inBothScopes(t *testing.T, test func(t *testing.T, s *harness.Server, sdk *logpush.LogpushService, scope string)) {
	t.Parallel()
	for scope, auth := range map[string][]option.RequestOption{
		account: {option.WithAPIToken(harness.AdminToken)},
		zone:    {option.WithAPIKey(harness.AdminToken), option.WithAPIEmail("user@example.com")},
	} {
		t.Run(scope, func(t *testing.T) {
			s, sdk := start(t, auth...)
			test(t, s, sdk, scope)
		})
	}
}

func TestJobs(t *testing.T) {
	inBothScopes(t, func(t *testing.T, s *harness.Server, sdk *logpush.LogpushService, scope string) {
		ctx := t.Context()
		var options logpush.OutputOptionsParam
		set(&options.FieldNames, []string{"RayID", "EdgeStartTimestamp"})
		set(&options.TimestampFormat, logpush.OutputOptionsTimestampFormatRfc3339)
		set(&options.OutputType, logpush.OutputOptionsOutputTypeCsv)
		set(&options.Cve2021_44228, true)
		create := in[logpush.JobNewParams](scope)
		set(&create.Name, "errors")
		set(&create.Dataset, logpush.JobNewParamsDatasetHTTPRequests)
		set(&create.DestinationConf, s.Folder("a"))
		set(&create.Filter, `{"where":{"key":"EdgeResponseStatus","operator":"geq","value":500}}`)
		set(&create.OutputOptions, options)
		set(&create.Frequency, logpush.JobNewParamsFrequencyHigh)
		job := must(sdk.Jobs.New(ctx, create))(t)
		equal(t, "the new job", []any{job.ID, job.Name, job.Enabled, job.OutputOptions.FieldNames, job.LastComplete.IsZero()},
			[]any{int64(1), "errors", false, options.FieldNames.Value, true})

		update := in[logpush.JobUpdateParams](scope)
		set(&update.Enabled, true)
		set(&update.MaxUploadIntervalSeconds, int64(1))
		equal(t, "the changed job", must(sdk.Jobs.Update(ctx, job.ID, update))(t).Enabled, true)
		s.Push("http_requests?zone="+id, `{"RayID":"${a","EdgeResponseStatus":502,"EdgeStartTimestamp":1767323045}`, `{"RayID":"b","EdgeResponseStatus":200}`)
		harness.Eventually(t, "a delivery", func() bool {
			return !must(sdk.Jobs.Get(ctx, job.ID, in[logpush.JobGetParams](scope)))(t).LastComplete.IsZero()
		})
		equal(t, "the rows", s.FolderRows("a"), []string{`"x{a","2026-01-02T03:04:05Z"`})

		equal(t, "the jobs", len(must(sdk.Jobs.List(ctx, in[logpush.JobListParams](scope)))(t).Result), 1)
		for dataset, want := range map[logpush.DatasetJobGetParamsDatasetID]int{"http_requests": 1, "dns_logs": 0} {
			equal(t, "the dataset's jobs", len(must(sdk.Datasets.Jobs.Get(ctx, dataset, in[logpush.DatasetJobGetParams](scope)))(t).Result), want)
		}
		fields := *must(sdk.Datasets.Fields.Get(ctx, "http_requests", in[logpush.DatasetFieldGetParams](scope)))(t)
		equal(t, "a field", fields["EdgeResponseStatus"], "int")

		set(&create.Kind, logpush.JobNewParamsKindEdge)
		_, err := sdk.Jobs.New(ctx, create)
		wantStatus(t, err, 400, "kind")
		equal(t, "the deletion", must(sdk.Jobs.Delete(ctx, job.ID, in[logpush.JobDeleteParams](scope)))(t).ID, job.ID)
		_, err = sdk.Jobs.Get(ctx, job.ID, in[logpush.JobGetParams](scope))
		wantStatus(t, err, 404, "nothing with that id")
	})
}

func TestValidation(t *testing.T) {
	inBothScopes(t, func(t *testing.T, s *harness.Server, sdk *logpush.LogpushService, scope string) {
		ctx, receiver := t.Context(), harness.NewReceiver(t)
		validate := func(destination string) *logpush.ValidateDestinationResponse {
			params := in[logpush.ValidateDestinationParams](scope)
			set(&params.DestinationConf, destination)
			return must(sdk.Validate.Destination(ctx, params))(t)
		}
		collector := receiver.URL + "/in?header_Authorization=private"
		equal(t, "the verdicts", []bool{validate(collector).Valid, validate(receiver.S3("private")).Valid}, []bool{true, true})
		equal(t, "the test records", receiver.Rows(), []string{`{"content":"tests"}`, `{"content":"tests"}`})
		receiver.Fail(harness.Forbidden)
		for destination, mention := range map[string]string{collector: "403", "ftp://localhost": `"ftp"`} {
			if got := validate(destination); got.Valid || !strings.Contains(got.Message, mention) || strings.Contains(got.Message, "private") {
				t.Errorf("%s: %+v", destination, got)
			}
		}

		exists := in[logpush.ValidateDestinationExistsParams](scope)
		set(&exists.DestinationConf, collector)
		equal(t, "before a job", must(sdk.Validate.DestinationExists(ctx, exists))(t).Exists, false)
		s.Create(harness.Jobs, harness.Object{"destination_conf": collector})
		equal(t, "after a job", must(sdk.Validate.DestinationExists(ctx, exists))(t).Exists, true)

		for options, want := range map[string]bool{"fields=RayID&timestamps=rfc3339": true, "fields=Nope": false, "sample=2": false} {
			origin := in[logpush.ValidateOriginParams](scope)
			set(&origin.LogpullOptions, options)
			equal(t, options, must(sdk.Validate.Origin(ctx, origin))(t).Valid, want)
		}
	})
}

func TestOwnership(t *testing.T) {
	inBothScopes(t, func(t *testing.T, s *harness.Server, sdk *logpush.LogpushService, scope string) {
		ctx := t.Context()
		ask := in[logpush.OwnershipNewParams](scope)
		set(&ask.DestinationConf, s.Folder("a/{DATE}"))
		sent := must(sdk.Ownership.New(ctx, ask))(t)
		challenge := string(must(os.ReadFile(filepath.Join(s.FileRoot, sent.Filename)))(t))
		for _, c := range []struct {
			folder, challenge string
			valid             bool
		}{{"a/{DATE}", challenge, true}, {"a/{DATE}", challenge + "x", false}, {"b", challenge, false}} {
			check := in[logpush.OwnershipValidateParams](scope)
			set(&check.DestinationConf, s.Folder(c.folder))
			set(&check.OwnershipChallenge, c.challenge)
			equal(t, "the verdict", must(sdk.Ownership.Validate(ctx, check))(t).Valid, c.valid)

			create := in[logpush.JobNewParams](scope)
			create.DestinationConf, create.OwnershipChallenge = check.DestinationConf, check.OwnershipChallenge
			if job, err := sdk.Jobs.New(ctx, create); c.valid {
				must(job, err)(t)
			} else {
				wantStatus(t, err, 400, "ownership_challenge")
			}
		}
	})
}

func TestTransformers(t *testing.T) {
	const first, second = "SELECT RayID FROM http_requests", "SELECT RayID AS ray FROM http_requests"
	s, sdk := start(t, option.WithAPIToken(harness.AdminToken))
	ctx, transformers := t.Context(), sdk.Transformers

	preview := in[logpush.TransformerPreviewParams](account)
	set(&preview.Sql, second)
	set(&preview.Input, map[string]any{"RayID": "a", "ClientIP": "192.0.2.1"})
	equal(t, "the preview", must(transformers.Preview(ctx, preview))(t).Result, []logpush.TransformerPreviewResponse{{"ray": "a"}})

	create := in[logpush.TransformerNewParams](account)
	set(&create.Name, "redact")
	set(&create.Description, "first")
	set(&create.Code, "SELECT\n  Nope FROM http_requests")
	_, err := transformers.New(ctx, create)
	wantStatus(t, err, 400, "line 2, column 3")
	set(&create.Code, first)
	made := must(transformers.New(ctx, create))(t)
	equal(t, "the new transformer", []any{made.Name, made.Description, made.Dataset, made.CreatedAt.IsZero()}, []any{"redact", "first", "http_requests", false})

	// The SDK's job has no transformer_id.
	newJob := in[logpush.JobNewParams](zone)
	set(&newJob.DestinationConf, s.Folder("a"))
	set(&newJob.Enabled, true)
	set(&newJob.MaxUploadIntervalSeconds, int64(1))
	job := must(sdk.Jobs.New(ctx, newJob, option.WithJSONSet("transformer_id", made.ID)))(t)
	equal(t, "the job's transformer", gjson.Get(job.JSON.RawJSON(), "transformer_id").Int(), made.ID)

	update := in[logpush.TransformerUpdateParams](account)
	set(&update.Name, "renamed")
	set(&update.Code, second)
	equal(t, "the description", must(transformers.Update(ctx, made.ID, update))(t).Description, "")
	s.Push("http_requests?zone="+id, `{"RayID":"a","ClientIP":"192.0.2.1"}`)
	harness.Eventually(t, "a delivery", func() bool { return len(s.FolderRows("a")) > 0 })
	equal(t, "the rows", s.FolderRows("a"), []string{`{"ray":"a"}`})

	attached := must(transformers.Get(ctx, made.ID, in[logpush.TransformerGetParams](account)))(t).AssociatedJobs[0]
	equal(t, "the attached job", []any{attached.ID, attached.ObjectTag, string(attached.ObjectType)}, []any{job.ID, id, "zone"})
	equal(t, "the list", must(transformers.List(ctx, in[logpush.TransformerListParams](account)))(t).Result[0].Name, "renamed")
	list := in[logpush.TransformerVersionListParams](account)
	set(&list.Limit, int64(10))
	versions := must(transformers.Versions.List(ctx, made.ID, list))(t).Result
	equal(t, "the versions", []int64{versions[0].Version, versions[1].Version}, []int64{2, 1})
	content := in[logpush.TransformerContentGetParams](account)
	equal(t, "the newest SQL", must(transformers.Content.Get(ctx, made.ID, content))(t).Content, second)
	set(&content.VersionID, versions[1].ID)
	equal(t, "the first SQL", must(transformers.Content.Get(ctx, made.ID, content))(t).Content, first)

	_, err = transformers.Delete(ctx, made.ID, in[logpush.TransformerDeleteParams](account))
	wantStatus(t, err, 409, "detach")
	must(sdk.Jobs.Update(ctx, job.ID, in[logpush.JobUpdateParams](zone), option.WithJSONSet("transformer_id", nil)))(t)
	equal(t, "the deletion", must(transformers.Delete(ctx, made.ID, in[logpush.TransformerDeleteParams](account)))(t).ID, made.ID)
}

func TestEdgeJobsAndBadTokensAreRefused(t *testing.T) {
	_, sdk := start(t, option.WithAPIToken(harness.AdminToken))
	create := in[logpush.EdgeNewParams](zone)
	set(&create.Fields, "RayID")
	_, err := sdk.Edge.New(t.Context(), create)
	wantStatus(t, err, 400, "edge jobs")
	_, err = sdk.Edge.Get(t.Context(), in[logpush.EdgeGetParams](zone))
	wantStatus(t, err, 400, "edge jobs")
	_, err = sdk.Jobs.List(t.Context(), in[logpush.JobListParams](zone), option.WithAPIToken("wrong"))
	wantStatus(t, err, 401, "token")
}
