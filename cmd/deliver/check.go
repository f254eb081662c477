package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/deliver-logs/deliver/internal/engine"
	"github.com/deliver-logs/deliver/internal/redact"
)

type checkFlags struct {
	query           queryFlags
	engine          engineFlags
	protect, accept []string
	json            bool
}

func newCheckCommand() *cobra.Command {
	var f checkFlags
	cmd := &cobra.Command{
		Use:   "check (-q SQL | -f FILE) [--protect TAG,...]",
		Short: "Show where each output field comes from, and whether sensitive values get out",
		Long: `Trace each output field of a query to the dataset's fields. No logs are read.

A tagged field gets out raw, protected by a function known to hide it, or unproven.
With --protect, the exit status is 2 if one with such a tag can get out raw or
unproven, if * carries undeclared keys, or if no field has the tag.`,
		Example: `  deliver check --protect ip -q 'SELECT mask_ip(ClientIP) AS net FROM http_requests'
  deliver check --protect ip,email --accept message --dataset app.yaml -f redact.sql`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return f.run(cmd.Context()) },
	}
	f.query.register(cmd.Flags())
	f.engine.register(cmd.Flags())
	cmd.Flags().StringSliceVar(&f.protect, "protect", nil, "`tags` that must not get out: ip, email, user, secret, url, location")
	cmd.Flags().StringSliceVar(&f.accept, "accept", nil, "unproven `outputs` that you vouch for; WHERE stands for conditions, and * for undeclared keys")
	cmd.Flags().BoolVar(&f.json, "json", false, "print JSON instead of a table")
	return cmd
}

func (f *checkFlags) run(ctx context.Context) error {
	policy, err := redact.NewPolicy(f.protect, f.accept)
	if err != nil {
		return usagef("--protect: %w", err)
	}
	// An unset shell variable must not turn the check off.
	if f.protect != nil && len(f.protect) == 0 {
		return usagef("--protect needs at least one tag")
	}
	config, err := f.engine.config()
	if err != nil {
		return err
	}
	supervisor := engine.NewSupervisor(config)
	defer supervisor.Close()
	transformer, err := f.query.compile(ctx, supervisor)
	if err != nil {
		return err
	}
	report, err := redact.Check(ctx, transformer, policy)
	if err != nil {
		return err
	}
	if f.json {
		err = json.NewEncoder(os.Stdout).Encode(report)
	} else {
		err = printLineage(report)
	}
	protected := strings.Join(f.protect, ", ")
	switch {
	case err != nil:
		return err
	case len(report.Problems) > 0:
		return usagef("the query does not protect %s:\n  %s", protected, printableLines(strings.Join(report.Problems, "\n  ")))
	case protected != "":
		fmt.Fprintf(os.Stderr, "The query protects %s.\n", protected)
	}
	return nil
}

func printLineage(report *redact.Report) error {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "OUTPUT\tSOURCE\tTAG\tSTATUS\tVIA")
	cell := func(text string) string { return cmp.Or(printable(text), "-") }
	for _, out := range report.Outputs {
		sources := out.Sources
		if len(sources) == 0 {
			sources = []redact.Flow{{Status: redact.Untagged}}
		}
		for _, s := range sources {
			fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\n", cell(out.Name), cell(s.Field), cell(string(s.Tag)), s.Status, cell(s.Via))
		}
	}
	return table.Flush()
}
