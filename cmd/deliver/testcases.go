package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/deliver-logs/deliver/internal/engine"
	"github.com/deliver-logs/deliver/internal/sqltest"
)

func newTestCommand() *cobra.Command {
	var engineOptions engineFlags
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "test [PATH...]",
		Short: "Run your own cases of SQL, input and expected output, with no server",
		Long: `Run the cases in the given files, or in the *` + sqltest.Suffix + ` files under the given folders
(by default, this one). The exit status is 1 if any fails. A file is like this:

  sql_file: redact.sql
  cases:
    - name: drops the address
      input: |
        {"RayID": "a", "ClientIP": "192.0.2.1"}
      output: |
        {"RayID": "a"}`,
		Example: `  deliver test
  deliver test redact.test.yaml`,
		RunE: func(cmd *cobra.Command, paths []string) error {
			if len(paths) == 0 {
				paths = []string{"."}
			}
			results, err := runSuites(cmd.Context(), engineOptions, paths)
			if err != nil {
				return err
			}
			return reportCases(results, asJSON)
		},
	}
	engineOptions.register(cmd.Flags())
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON, for scripts")
	return cmd
}

func runSuites(ctx context.Context, engineOptions engineFlags, paths []string) (all []sqltest.Result, err error) {
	files, err := sqltest.Find(paths)
	if err != nil {
		return nil, usageError{err}
	}
	config, err := engineOptions.config()
	if err != nil {
		return nil, err
	}
	supervisor := engine.NewSupervisor(config)
	defer supervisor.Close()
	for _, file := range files {
		suite, err := sqltest.Load(file)
		if err != nil {
			return nil, usageError{err}
		}
		results, err := suite.Run(ctx, supervisor)
		if errors.As(err, new(*engine.SQLError)) {
			return nil, usageError{err}
		} else if err != nil {
			return nil, err
		}
		all = append(all, results...)
	}
	return all, nil
}

func reportCases(results []sqltest.Result, asJSON bool) error {
	var report strings.Builder
	failed := 0
	for _, result := range results {
		verdict := "ok  "
		if result.Failure != "" {
			verdict, failed = "FAIL", failed+1
		}
		fmt.Fprintf(&report, "%s %s: %s\n", verdict, result.Place, result.Name)
		for line := range strings.Lines(result.Failure) {
			report.WriteString("     " + line)
		}
	}
	var err error
	if asJSON {
		err = json.NewEncoder(os.Stdout).Encode(results)
	} else {
		err = printData(report.String())
	}
	if err == nil && failed > 0 {
		err = fmt.Errorf("%d of %s failed", failed, english.Plural(len(results), "case", ""))
	}
	return err
}
