package main

import (
	"context"
	"fmt"
	"log/slog"
	"strings"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/deliver-logs/deliver/internal/client"
	"github.com/deliver-logs/deliver/internal/manifest"
)

func newApplyCommand() *cobra.Command {
	var r remote
	var path string
	var options manifest.Options
	cmd := &cobra.Command{
		Use:   "apply [-f FILE]",
		Short: "Make a server's datasets, transformers and jobs as a file declares",
		Long: `Make a server's datasets, transformers and jobs as a file declares, all or nothing.

Transformers are matched by name, and jobs by zone and name. A job's key that the
file leaves out goes back to its default. In destination_conf, ${env:NAME} and
${file:PATH} stand for secrets.`,
		Example: `  deliver apply -f deliver.yaml --dry-run
  deliver apply -f deliver.yaml`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			m, err := manifest.Load(path)
			if err != nil {
				return usageError{err}
			}
			c, err := r.client()
			if err != nil {
				return err
			}
			result, err := m.Apply(cmd.Context(), c, options)
			if err != nil {
				return blameUsage(err)
			}
			if r.json {
				return printJSON(result)
			}
			changes, err := manifest.Changes(result)
			if err == nil {
				printChanges(changes, options.DryRun)
			}
			return err
		},
	}
	r.register(cmd)
	cmd.Flags().StringVarP(&path, "file", "f", "deliver.yaml", "the `file` to apply")
	cmd.Flags().BoolVar(&options.DryRun, "dry-run", false, "check everything, show the changes and backtest changed SQL, but make none")
	cmd.Flags().BoolVar(&options.Prune, "prune", false, "delete what the file does not declare, with the held and pending records of such jobs")
	return cmd
}

func printChanges(changes []manifest.Change, dryRun bool) {
	for _, change := range changes {
		fmt.Print(printable(change.Title()), "\n", printableLines(change.Diff()))
		if change.Backtest != nil {
			fmt.Println("  backtest:")
			for line := range strings.Lines(describeBacktest(change.Backtest)) {
				fmt.Println(strings.TrimRight("    "+line, " \n"))
			}
		}
	}
	switch count := english.Plural(len(changes), "change", ""); {
	case len(changes) == 0:
		fmt.Println("No changes.")
	case dryRun:
		fmt.Printf("Dry run: %s not made.\n", count)
	default:
		fmt.Printf("Made %s.\n", count)
	}
}

// applyAtStart reads a manifest now, and returns the step that applies it to a starting server.
func applyAtStart(path string, logger *slog.Logger) (func(context.Context, *client.Client) error, error) {
	m, err := manifest.Load(path)
	if err != nil {
		return nil, usageError{err}
	}
	return func(ctx context.Context, c *client.Client) error {
		c.OnMessage = func(n client.Notice) { logger.Warn("a note on the applied file", "note", n.Message) }
		result, err := m.Apply(ctx, c, manifest.Options{})
		if err != nil {
			return blameUsage(err)
		}
		changes, err := manifest.Changes(result)
		for _, change := range changes {
			logger.Info("applied", "file", path, "change", change.Title())
		}
		return err
	}, nil
}
