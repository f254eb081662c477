package main

import (
	"context"
	"net/http"
	"net/url"

	"github.com/spf13/cobra"
)

func newReplayCommand() *cobra.Command {
	r := new(remote)
	var from, to moment
	var dryRun bool
	cmd := r.onJob(&cobra.Command{
		Use:   "replay JOB --from TIME",
		Short: "Deliver a range of arrival time again, through the job's present SQL",
		Example: `  deliver replay siem --from 2h --to 1h --dry-run
  deliver replay siem --from 2026-01-02T15:00:00Z
  deliver replay list siem`,
	}, func(ctx context.Context, job resource, _ []string) error {
		if from.IsZero() {
			return usagef("give the start of the range with --from")
		}
		body := map[string]any{"from": from.Time, "dry_run": dryRun}
		if !to.IsZero() {
			body["to"] = to.Time
		}
		if dryRun {
			return r.act(ctx, http.MethodPost, job.path+"/replay", body, "Records in the range: %s, of %s bytes.", "records", "bytes")
		}
		return r.act(ctx, http.MethodPost, job.path+"/replay", body, "Started run %s. Records in the range: %s.", "run.id", "records")
	})
	r.register(cmd)
	cmd.Flags().Var(&from, "from", "the start of the range: RFC 3339, or an age such as 2h")
	cmd.Flags().Var(&to, "to", "its end (default: now)")
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "only count the records")

	list := &cobra.Command{Use: "list JOB", Short: "List a job's replays and redrives", Example: "  deliver replay list siem"}
	cancel := &cobra.Command{Use: "cancel JOB RUN", Short: "Stop a replay or a redrive", Example: "  deliver replay cancel siem 2", Args: cobra.ExactArgs(2)}
	cmd.AddCommand(
		r.onJob(list, r.showing("/runs", col("RUN", "id"), col("KIND", "kind"), timeCol("FROM", "from"), timeCol("TO", "to"), col("DONE", "done"),
			col("DELIVERED", "ledger.delivered"), col("HELD", "ledger.held"), col("PENDING", "ledger.pending"), col("ERROR", "error_message"))),
		r.onJob(cancel, func(ctx context.Context, job resource, args []string) error {
			return r.act(ctx, http.MethodDelete, job.path+"/runs/"+url.PathEscape(args[0]), nil, "Cancelled run %s.", "id")
		}),
	)
	return cmd
}

func newReceiptsCommand() *cobra.Command {
	r := new(remote)
	var page paging
	cmd := page.register(&cobra.Command{
		Use: "receipts JOB", Short: "List what a job has delivered, newest first", Example: "  deliver receipts siem --limit 10\n  deliver receipts siem --json",
	}, "before")
	r.register(cmd)
	return r.onJob(cmd, func(ctx context.Context, job resource, _ []string) error {
		return r.show(ctx, http.MethodGet, job.path+"/receipts"+page.query(), nil,
			col("ID", "id"), timeCol("DELIVERED", "delivered_at"), col("KIND", "kind"), col("RECORDS", "records"), col("ROWS", "rows"),
			sizeCol("SIZE", "bytes"), col("UPLOADS", "objects.#"), col("FIRST OBJECT", "objects.0.object"))
	})
}
