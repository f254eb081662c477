// Command engine-host is the sidecar container's entry point: it starts and stops engines for deliver.
package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/deliver-logs/deliver/internal/engine"
	"github.com/deliver-logs/deliver/internal/engine/host"
)

const (
	exitFailed = 1
	exitUsage  = 2
)

func main() { os.Exit(run()) }

func run() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()

	// Cobra reports bad commands, flags and arguments before any hook runs.
	parsed := false
	root := newRootCommand()
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		if socket := cmd.Flags().Lookup("socket"); socket != nil && socket.Value.String() == "" {
			return errors.New("give the socket's path with --socket")
		}
		parsed = true
		return nil
	}
	cmd, err := root.ExecuteContextC(ctx)
	switch {
	case err == nil:
		return 0
	case !parsed:
		fmt.Fprintf(os.Stderr, "engine-host: %v\nRun '%s --help' for usage.\n", err, cmd.CommandPath())
		return exitUsage
	}
	fmt.Fprintf(os.Stderr, "engine-host: %v\n", err)
	return exitFailed
}

func newRootCommand() *cobra.Command {
	var socket, binary string
	root := &cobra.Command{
		Use:   "engine-host --socket PATH",
		Short: "Start and stop SQL engines for a deliver in another container",
		Long: `Start and stop SQL engines for a deliver that was given --engine-host PATH.

The socket's folder must be shared with deliver, which must run as the same user.
SIGINT or SIGTERM stops the engines and exits with 0.`,
		Args:              cobra.NoArgs,
		SilenceErrors:     true,
		SilenceUsage:      true,
		CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
		RunE:              func(cmd *cobra.Command, _ []string) error { return serve(cmd.Context(), socket, binary) },
	}
	root.Flags().StringVar(&socket, "socket", "", "serve on the Unix socket at this `path`")
	addEngineFlag(root, &binary)
	root.AddCommand(newPingCommand(), newRunCommand(), newCheckCommand())
	return root
}

func addEngineFlag(cmd *cobra.Command, path *string) {
	cmd.Flags().StringVar(path, "engine", "", "the flight-engine `binary` (default: beside this program, then on PATH)")
}

func serve(ctx context.Context, socket, binary string) error {
	path, err := engine.Find(binary)
	if err != nil {
		return err
	}
	logger := slog.New(slog.NewTextHandler(os.Stderr, nil))
	// A hang-up that was meant for deliver must not end the engines.
	hangUps := make(chan os.Signal, 1)
	signal.Notify(hangUps, syscall.SIGHUP)
	go func() {
		for range hangUps {
			logger.Warn("ignoring SIGHUP: to swap engines, send it to deliver")
		}
	}()

	server, err := host.Listen(socket, path, logger)
	if err != nil {
		return err
	}
	logger.Info("listening", "socket", socket, "engine", path)
	server.Serve(ctx)
	logger.Info("stopped")
	return nil
}

func newPingCommand() *cobra.Command {
	var client host.Client
	cmd := &cobra.Command{
		Use:   "ping --socket PATH",
		Short: "Exit with 0 if an engine-host serves the socket",
		Args:  cobra.NoArgs,
		RunE:  func(*cobra.Command, []string) error { return client.Ping() },
	}
	cmd.Flags().StringVar(&client.Socket, "socket", "", "the `path` of engine-host's socket")
	return cmd
}
