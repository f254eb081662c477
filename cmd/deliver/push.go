package main

import (
	"fmt"
	"os"
	"time"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/deliver-logs/deliver/internal/client"
	"github.com/deliver-logs/deliver/internal/files"
)

func newPushCommand() *cobra.Command {
	var r remote
	push := client.Push{OnRetry: func(err error, wait time.Duration) {
		if isTerminal(os.Stderr) {
			fmt.Fprint(os.Stderr, clearLine)
		}
		fmt.Fprintf(os.Stderr, "%s; trying again in %s\n", printable(err.Error()), wait.Round(100*time.Millisecond))
	}}
	cmd := &cobra.Command{
		Use:   "push --dataset NAME [FILE...]",
		Short: "Send records from files or standard input to a server",
		Long: `Send records from files or standard input to a server, in order, about 1 MiB a request.

Input may be NDJSON or JSON arrays: plain, gzip or zstd. A request that fails for
a passing reason is repeated; if only its reply was lost, its records arrive twice.`,
		Example: `  deliver push --dataset http_requests logs/*.ndjson.gz
  tail -F app.log | deliver push --dataset app_logs`,
		RunE: func(cmd *cobra.Command, paths []string) error {
			if push.Dataset == "" {
				return usagef("give the dataset's name with --dataset")
			}
			c, err := r.client()
			if err != nil {
				return err
			}
			inputs, err := files.OpenInputs(paths)
			if err != nil {
				return err
			}
			erase := showProgress(inputs.Progress)
			n, err := c.Push(cmd.Context(), inputs, push)
			erase()
			if r.json {
				fmt.Printf("{\"records\":%d}\n", n)
			} else if n > 0 || err == nil {
				fmt.Printf("Pushed %s to %s.\n", english.Plural(int(n), "record", ""), push.Dataset)
			}
			return err
		},
	}
	r.register(cmd)
	cmd.Flags().StringVarP(&push.Dataset, "dataset", "d", "", "the dataset's `name`")
	cmd.Flags().StringVar(&push.Zone, "zone", "", "the zone's `id`, if the records have one")
	cmd.Flags().DurationVar(&push.RetryFor, "retry-for", 5*time.Minute, "how long to repeat a request that fails")
	completeFlag(cmd, "dataset", r.complete(datasetsPath, "time_field"))
	return cmd
}
