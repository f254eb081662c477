package main

import (
	"context"
	"fmt"
	"io"
	"os/exec"
	"runtime"
	"strings"

	"github.com/spf13/cobra"

	"github.com/deliver-logs/deliver/internal/engine"
	"github.com/deliver-logs/deliver/internal/version"
)

func newVersionCommand() *cobra.Command {
	var given string
	cmd := &cobra.Command{
		Use:   "version",
		Short: "Show the versions of this program and of its SQL engine",
		Long:  "Show the versions of this program and of its SQL engine. The exit status is 1 if the engine is missing or does not run.",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			fmt.Fprintf(cmd.OutOrStdout(), "deliver %s (%s, %s/%s)\n", version.Number, runtime.Version(), runtime.GOOS, runtime.GOARCH)
			return printEngineVersion(cmd.Context(), given, cmd.OutOrStdout())
		},
	}
	registerEnginePath(cmd.Flags(), &given)
	return cmd
}

func printEngineVersion(ctx context.Context, given string, out io.Writer) error {
	path, err := engine.Find(given)
	if err != nil {
		return fmt.Errorf("the SQL engine is missing: %w", err)
	}
	ctx, cancel := context.WithTimeout(ctx, engine.DefaultStartTimeout)
	defer cancel()
	ask := exec.CommandContext(ctx, path, "--version")
	ask.Env = []string{} // an engine is never shown the environment's secrets
	answer, err := ask.CombinedOutput()
	text := printable(strings.TrimSpace(string(answer)))
	if err != nil {
		return fmt.Errorf("the SQL engine %s does not run: %w: %s", path, err, text)
	}
	_, err = fmt.Fprintf(out, "%s (%s)\n", text, path)
	return err
}
