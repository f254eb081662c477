package main

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/deliver-logs/deliver/internal/conformance"
	"github.com/deliver-logs/deliver/internal/engine/launch"
)

func newCheckCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "check BINARY",
		Short: "Test a program against the engine contract",
		Long:  "Test a program against the engine contract: its life as a process, its streams and its SQL.\nThe exit status is 0 if it passes every check.",
		Args:  cobra.ExactArgs(1),
		RunE:  func(cmd *cobra.Command, args []string) error { return check(cmd.Context(), args[0], cmd.OutOrStdout()) },
	}
}

func check(ctx context.Context, binary string, out io.Writer) error {
	path, err := launch.Find(binary)
	if err != nil {
		return err
	}
	checks, failed := conformance.Checks(), 0
	for _, c := range checks {
		err := c.Run(ctx, path)
		if ctx.Err() != nil {
			return ctx.Err()
		} else if err == nil {
			fmt.Fprintf(out, "ok    %s\n", c.Name)
			continue
		}
		failed++
		fmt.Fprintf(out, "FAIL  %s\n      %s\n", c.Name, strings.ReplaceAll(strings.TrimSpace(err.Error()), "\n", "\n      "))
		if c.Vital {
			return fmt.Errorf("%s is not an engine: the other checks need the one that failed", path)
		}
	}
	if failed > 0 {
		return fmt.Errorf("%s failed %d of %d checks", path, failed, len(checks))
	}
	fmt.Fprintf(out, "%s passed all %d checks\n", path, len(checks))
	return nil
}
