package main

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
)

// paging is the flags of a list that comes a page at a time.
type paging struct {
	limit  int
	cursor int64
	// direction is the cursor's name: before or after.
	direction string
}

func (p *paging) register(cmd *cobra.Command, direction string) *cobra.Command {
	p.direction = direction
	cmd.Flags().IntVar(&p.limit, "limit", 100, "how many to list, up to 1000")
	cmd.Flags().Int64Var(&p.cursor, direction, 0, "go on from the last `id` of a page")
	return cmd
}

func (p *paging) query() string {
	query := url.Values{"limit": {strconv.Itoa(p.limit)}}
	if p.cursor != 0 {
		query.Set(p.direction, strconv.FormatInt(p.cursor, 10))
	}
	return "?" + query.Encode()
}

func newHeldCommand() *cobra.Command {
	r := new(remote)
	group := &cobra.Command{
		Use:   "held",
		Short: "See, redrive or delete the records that a job holds",
		Example: `  deliver held list siem
  deliver held get siem 17
  deliver held redrive siem`,
	}
	redrive := &cobra.Command{Use: "redrive JOB", Short: "Run all held records through the job's present SQL", Example: "  deliver held redrive siem"}
	return newRemoteGroup(r, group, newHeldListCommand(r), newHeldGetCommand(r), newHeldDeleteCommand(r),
		r.onJob(redrive, func(ctx context.Context, job resource, _ []string) error {
			return r.act(ctx, http.MethodPost, job.path+"/held/redrive", nil, "Records being redriven: %s. `deliver replay list` shows how far it is.", "records")
		}))
}

func newHeldListCommand(r *remote) *cobra.Command {
	var page paging
	var content bool
	cmd := page.register(&cobra.Command{
		Use: "list JOB", Short: "List held records and why they are held, oldest first", Example: "  deliver held list siem --content",
	}, "after")
	cmd.Flags().BoolVar(&content, "content", false, "show the raw records too, which needs an admin's token and is audited")
	return r.onJob(cmd, func(ctx context.Context, job resource, _ []string) error {
		columns := []column{col("ID", "id"), timeCol("ARRIVED", "arrival"), sizeCol("SIZE", "size"), col("FIELD", "field"), col("REASON", "reason")}
		if content {
			columns = append(columns, col("RECORD", "record"))
		}
		return r.show(ctx, http.MethodGet, fmt.Sprintf("%s/held%s&content=%t", job.path, page.query(), content), nil, columns...)
	})
}

func newHeldGetCommand(r *remote) *cobra.Command {
	cmd := &cobra.Command{
		Use: "get JOB RECORD", Short: "Print one held record as it was received", Args: cobra.ExactArgs(2),
		Example: "  deliver held get siem 17 | deliver transform -f fixed.sql",
	}
	return r.onJob(cmd, func(ctx context.Context, job resource, args []string) error {
		c, err := r.client()
		if err != nil {
			return err
		}
		path := job.path + "/held/" + url.PathEscape(args[0]) + "/content"
		if !isTerminal(os.Stdout) {
			return blameUsage(c.Download(ctx, path, os.Stdout))
		}
		var record strings.Builder
		if err := c.Download(ctx, path, &record); err != nil {
			return blameUsage(err)
		}
		return printData(strings.TrimSuffix(record.String(), "\n") + "\n")
	})
}

func newHeldDeleteCommand(r *remote) *cobra.Command {
	var yes confirmation
	cmd := yes.register(&cobra.Command{Use: "delete JOB", Short: "Discard all of a job's held records", Example: "  deliver held delete siem --yes"})
	return r.onJob(cmd, func(ctx context.Context, job resource, _ []string) error {
		if err := yes.ask("discard all held records of job %d", job.ID); err != nil {
			return err
		}
		return r.act(ctx, http.MethodDelete, job.path+"/held", nil, "Records discarded: %s.", "discarded")
	})
}
