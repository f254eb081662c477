package main

import (
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/deliver-logs/deliver/internal/engine"
	"github.com/deliver-logs/deliver/internal/engine/launch"
)

func newRunCommand() *cobra.Command {
	var binary string
	cmd := &cobra.Command{
		Use:   "run",
		Short: "Run one engine for a Flight client, and print its socket",
		Long:  "Run one engine for a Flight client, and print its socket. It runs until SIGINT or SIGTERM.",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return runAlone(cmd.Context(), binary, cmd.OutOrStdout()) },
	}
	addEngineFlag(cmd, &binary)
	return cmd
}

func runAlone(ctx context.Context, binary string, out io.Writer) error {
	path, err := engine.Find(binary)
	if err != nil {
		return err
	}
	launcher, err := launch.New(path, launch.TempPrefix())
	if err != nil {
		return err
	}
	defer launcher.Close()
	process, err := launcher.Start(launch.Request{MemoryLimit: engine.DefaultMemoryLimit, Versions: []int{launch.ProtocolVersion}})
	if err != nil {
		return err
	}
	defer context.AfterFunc(ctx, process.Kill)()
	socket, err := launch.AwaitSocket(process, engine.DefaultStartTimeout)
	if err != nil {
		return err
	}
	fmt.Fprintln(out, socket)
	if end := process.Wait(); ctx.Err() == nil {
		return fmt.Errorf("the engine ended: %w", end)
	}
	return nil
}
