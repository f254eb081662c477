// Command deliver filters, redacts and reshapes JSON logs with SQL, and delivers them.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	_ "github.com/deliver-logs/deliver/internal/lategc" // for start-up time

	"github.com/deliver-logs/deliver/internal/version"
)

// Exit statuses, as the help text lists them.
const (
	exitFailed = 1
	exitUsage  = 2
	exitHeld   = 3
)

// errHeld ends a command that finished, and has reported the records it held.
var errHeld = errors.New("records were held")

// usageError marks a fault in what the user wrote: flags, SQL or a specification.
type usageError struct{ error }

func (e usageError) Unwrap() error { return e.error }

func usagef(format string, args ...any) error {
	return usageError{fmt.Errorf(format, args...)}
}

func main() { os.Exit(run()) }

func run() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	// A second signal ends the process at once.
	context.AfterFunc(ctx, stop)

	// Cobra reports bad commands, flags and arguments before any hook runs.
	parsed := false
	root := newRootCommand()
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		parsed = true
		return refuseEmptyFlags(cmd)
	}
	cmd, err := root.ExecuteContextC(ctx)
	switch {
	case err == nil:
		return 0
	case errors.Is(err, errHeld):
		return exitHeld
	case !parsed:
		fmt.Fprintf(os.Stderr, "deliver: %v\nRun '%s --help' for usage.\n", err, cmd.CommandPath())
		return exitUsage
	}
	fmt.Fprintf(os.Stderr, "deliver: %s\n", printableLines(err.Error()))
	if errors.As(err, new(usageError)) {
		return exitUsage
	}
	return exitFailed
}

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "deliver",
		Short: "Filter, redact and reshape JSON logs with SQL, and deliver them",
		Long: `Filter, redact and reshape JSON logs with SQL, and deliver them.

Exit status: 0 done; 1 failed; 2 bad usage, SQL or specification;
3 done, but records were held.`,
		Version:       version.Number,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.AddCommand(
		newTransformCommand(),
		newCheckCommand(),
		newBacktestCommand(),
		newEngineCommand(),
		newServeCommand(),
		newDatasetsCommand(),
		newInferCommand(),
		newGenerateCommand(),
		newTestCommand(),
		newApplyCommand(),
		newPushCommand(),
		newTailCommand(),
		newJobsCommand(),
		newTransformersCommand(),
		newHeldCommand(),
		newReplayCommand(),
		newReceiptsCommand(),
		newTokensCommand(),
		newAuditCommand(),
		newVersionCommand(),
	)
	return root
}
