package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/deliver-logs/deliver/internal/client"
)

const tailInterval = 250 * time.Millisecond

func newTailCommand() *cobra.Command {
	var r remote
	var since moment
	var limit int
	cmd := r.onJob(&cobra.Command{
		Use:   "tail JOB",
		Short: "Watch a job's output as records arrive",
		Long: `Watch a job's output as records arrive: the rows that its present settings make of them.

It needs an admin's token, and is audited. It does not show that the rows were
delivered, and it leaves records out when too many arrive.`,
		Example: `  deliver tail siem
  deliver tail 3 --since 10m -n 20`,
	}, func(ctx context.Context, job resource, _ []string) error {
		return r.follow(ctx, job, since.Time, limit)
	})
	r.register(cmd)
	cmd.PersistentFlags().Lookup("json").Hidden = true
	cmd.Flags().Var(&since, "since", "start with what arrived from this time on: RFC 3339, or an age such as 10m")
	cmd.Flags().IntVarP(&limit, "rows", "n", 0, "stop after this many rows")
	return cmd
}

// follow ends without an error when it is interrupted.
func (r *remote) follow(ctx context.Context, job resource, since time.Time, limit int) error {
	failing := false
	for shown := 0; ctx.Err() == nil; time.Sleep(tailInterval) {
		path := job.path + "/tail"
		if !since.IsZero() {
			path += "?since=" + url.QueryEscape(since.Format(time.RFC3339Nano))
		}
		page, err := fetch[struct {
			Rows    []string
			Totals  struct{ Held int64 }
			Skipped int64
			Next    time.Time
		}](ctx, r, http.MethodGet, path, nil)
		if refused, ok := errors.AsType[*client.Error](err); ok && refused.Status < http.StatusInternalServerError {
			return err
		}
		if err != nil && !failing && ctx.Err() == nil {
			fmt.Fprintf(os.Stderr, "(%s; trying again)\n", printable(err.Error()))
		}
		if failing = err != nil; failing {
			continue
		}
		since = page.Next
		if page.Skipped > 0 || page.Totals.Held > 0 {
			fmt.Fprintf(os.Stderr, "(records not shown: %d skipped, %d held)\n", page.Skipped, page.Totals.Held)
		}
		for _, row := range page.Rows {
			if err := printData(strings.TrimSuffix(row, "\n") + "\n"); err != nil {
				return err
			}
			if shown++; shown == limit {
				return nil
			}
		}
	}
	return nil
}
