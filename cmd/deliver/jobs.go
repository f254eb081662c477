package main

import (
	"context"
	"encoding/json"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
)

func newJobsCommand() *cobra.Command {
	r := new(remote)
	group := &cobra.Command{
		Use:     "jobs",
		Aliases: []string{"job"},
		Short:   "List, create and change a server's jobs",
		Long:    "List, create and change a server's jobs. JOB is an id or a name.",
		Example: `  deliver jobs
  deliver jobs create siem --transformer redact --destination "$SIEM_URL" --enable
  deliver jobs ledger siem --json`,
	}
	return newRemoteGroup(r, group,
		r.listing(&cobra.Command{Use: "list", Short: "List the jobs of all scopes", Example: "  deliver jobs list --json"}, "logpush/overview",
			col("ID", "id"), col("NAME", "name"), col("DATASET", "dataset"), col("ZONE", "zone"), col("STATE", "state"),
			secondsCol("LAG", "lag_seconds"), col("PENDING", "pending"), col("HELD", "held"),
			col("DESTINATION", "destination_name"), col("ERROR", "error_message")),
		r.onJob(&cobra.Command{Use: "get JOB", Short: "Show a job's settings", Example: "  deliver jobs get siem"}, r.showing("")),
		r.onJob(&cobra.Command{Use: "ledger JOB", Short: "Account for a job's records", Example: "  deliver jobs ledger siem"}, r.showing("/ledger")),
		newJobCreateCommand(r), newJobUpdateCommand(r),
		newJobSwitchCommand(r, "enable", "Start a job, or have it go on where it stopped", true),
		newJobSwitchCommand(r, "disable", "Stop a job. It keeps its place until the log's retention passes it", false),
		newJobPinCommand(r), newJobUnpinCommand(r), newJobSkipCommand(r), newJobDeleteCommand(r),
	)
}

// jobFlags are the settings that create and update share.
type jobFlags struct {
	destination, transformer, filter string
	fields, set                      []string
}

func (f *jobFlags) register(r *remote, cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.destination, "destination", "", "where to deliver: a `URL`")
	flags.StringVar(&f.transformer, "transformer", "", "the transformer's id or `name`")
	flags.StringVar(&f.filter, "filter", "", "a Logpush filter, as `JSON`")
	flags.StringSliceVar(&f.fields, "fields", nil, "the `names` of the fields to send")
	flags.StringArrayVar(&f.set, "set", nil, "set any key of the API, as `KEY=VALUE`; null resets it (may be repeated)")
	completeFlag(cmd, "transformer", r.complete(transformersPath, "dataset"))
}

// body has the keys to send. Options are the job's present output_options, which the API replaces whole.
func (f *jobFlags) body(r *remote, cmd *cobra.Command, options map[string]any) (map[string]any, error) {
	body := map[string]any{}
	setOption := func(key string, value any) {
		if options == nil {
			options = map[string]any{}
		}
		options[key], body["output_options"] = value, options
	}
	if f.destination != "" {
		body["destination_conf"] = f.destination
	}
	if f.filter != "" {
		body["filter"] = f.filter
	}
	if f.fields != nil {
		setOption("field_names", f.fields)
	}
	if f.transformer != "" {
		t, err := r.find(cmd.Context(), "transformer", transformersPath, f.transformer)
		if err != nil {
			return nil, err
		}
		body["transformer_id"] = t.ID
	}
	for _, pair := range f.set {
		key, text, _ := strings.Cut(pair, "=")
		if key == "" || text == "" {
			return nil, usagef("--set takes KEY=VALUE, where a value of null resets the key")
		}
		var value any = text
		if json.Valid([]byte(text)) && (key != "filter" || text[0] != '{') {
			value = json.RawMessage(text)
		}
		if option, ok := strings.CutPrefix(key, "output_options."); ok {
			setOption(option, value)
		} else {
			body[key] = value
		}
	}
	return body, nil
}

func newJobCreateCommand(r *remote) *cobra.Command {
	var f jobFlags
	var dataset, zone string
	var enable bool
	cmd := &cobra.Command{
		Use:   "create NAME --destination URL",
		Short: "Create a job",
		Example: `  deliver jobs create archive --destination 'file:///var/log/deliver/{DATE}' --enable
  deliver jobs create report --destination "$BUCKET" --fields RayID,ClientCountry --set output_options.output_type=csv`,
		Args: cobra.ExactArgs(1), ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			body, err := f.body(r, cmd, nil)
			if err != nil {
				return err
			}
			body["name"] = args[0]
			if enable {
				body["enabled"] = true
			}
			if dataset != "" {
				body["dataset"] = dataset
			}
			return r.act(cmd.Context(), http.MethodPost, scopeOf(zone)+"logpush/jobs", body, "Created job %s, which is %s.", "id", "state")
		},
	}
	f.register(r, cmd)
	cmd.Flags().StringVar(&dataset, "dataset", "", "the `name` of the dataset to read (default: http_requests)")
	cmd.Flags().StringVar(&zone, "zone", "", "read only the records of the zone with this `id`")
	cmd.Flags().BoolVar(&enable, "enable", false, "start the job now")
	completeFlag(cmd, "dataset", r.complete(datasetsPath, "time_field"))
	return cmd
}

func newJobUpdateCommand(r *remote) *cobra.Command {
	var f jobFlags
	cmd := &cobra.Command{
		Use:   "update JOB",
		Short: "Change some of a job's settings",
		Example: `  deliver jobs update siem --transformer redact --set max_upload_interval_seconds=5
  deliver jobs update siem --set filter=null`,
	}
	f.register(r, cmd)
	return r.onJob(cmd, func(ctx context.Context, job resource, _ []string) error {
		body, err := f.body(r, cmd, job.OutputOptions)
		if err != nil {
			return err
		}
		if len(body) == 0 {
			return usagef("give a setting to change")
		}
		return r.act(ctx, http.MethodPut, job.path, body, "Changed job %s.", "id")
	})
}

func newJobSwitchCommand(r *remote, verb, summary string, enabled bool) *cobra.Command {
	cmd := &cobra.Command{Use: verb + " JOB", Short: summary, Example: "  deliver jobs " + verb + " siem"}
	return r.onJob(cmd, func(ctx context.Context, job resource, _ []string) error {
		return r.act(ctx, http.MethodPut, job.path, map[string]bool{"enabled": enabled}, "Job %s is %s.", "id", "state")
	})
}

func newJobPinCommand(r *remote) *cobra.Command {
	cmd := &cobra.Command{
		Use: "pin JOB VERSION", Short: "Keep a job on one version of its transformer", Example: "  deliver jobs pin siem 3", Args: cobra.ExactArgs(2),
	}
	return r.onJob(cmd, func(ctx context.Context, job resource, args []string) error {
		if job.TransformerID == 0 {
			return usagef("job %d has no transformer", job.ID)
		}
		id, err := r.versionID(ctx, job.TransformerID, args[0])
		if err != nil {
			return err
		}
		return r.act(ctx, http.MethodPut, job.path, map[string]int64{"transformer_version_id": id}, "Job %s stays on version "+args[0]+".", "id")
	})
}

func newJobUnpinCommand(r *remote) *cobra.Command {
	cmd := &cobra.Command{Use: "unpin JOB", Short: "Have a job follow its transformer's newest version", Example: "  deliver jobs unpin siem"}
	return r.onJob(cmd, func(ctx context.Context, job resource, _ []string) error {
		return r.act(ctx, http.MethodPut, job.path, map[string]any{"transformer_version_id": nil}, "Job %s follows the newest version.", "id")
	})
}

func newJobSkipCommand(r *remote) *cobra.Command {
	var yes confirmation
	var to moment
	var records int64
	cmd := yes.register(&cobra.Command{
		Use: "skip JOB", Short: "Discard a job's pending records: all, or some", Example: "  deliver jobs skip siem --records 1\n  deliver jobs skip siem --to 6h",
	})
	cmd.Flags().Var(&to, "to", "only those that arrived before this time: RFC 3339, or an age such as 6h")
	cmd.Flags().Int64Var(&records, "records", 0, "only this many")
	return r.onJob(cmd, func(ctx context.Context, job resource, _ []string) error {
		body, which := map[string]any{}, "all pending records"
		if cmd.Flag("records").Changed {
			body["records"], which = records, "up to "+strconv.FormatInt(records, 10)+" pending records"
		}
		if !to.IsZero() {
			body["to"], which = to.Time, which+" from before "+to.UTC().Format(time.RFC3339)
		}
		if err := yes.ask("discard %s of job %d", which, job.ID); err != nil {
			return err
		}
		return r.act(ctx, http.MethodPost, job.path+"/skip", body, "Records discarded: %s.", "discarded")
	})
}

func newJobDeleteCommand(r *remote) *cobra.Command {
	var yes confirmation
	cmd := yes.register(&cobra.Command{Use: "delete JOB", Short: "Delete a job, with its ledger and held records", Example: "  deliver jobs delete siem --yes"})
	return r.onJob(cmd, func(ctx context.Context, job resource, _ []string) error {
		if err := yes.ask("delete job %d with its ledger, receipts and held records", job.ID); err != nil {
			return err
		}
		return r.act(ctx, http.MethodDelete, job.path, nil, "Deleted job %s.", "id")
	})
}
