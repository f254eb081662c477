package main

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/deliver-logs/deliver/internal/engine"
	"github.com/deliver-logs/deliver/internal/engine/launch"
	"github.com/deliver-logs/deliver/internal/swap"
)

func newEngineCommand() *cobra.Command {
	var r remote
	group := &cobra.Command{Use: "engine", Short: "Show or swap a server's SQL engines"}
	return newRemoteGroup(&r, group, newEngineStatusCommand(&r), newEngineSwapCommand(&r))
}

func newEngineStatusCommand(r *remote) *cobra.Command {
	return &cobra.Command{
		Use:   "status",
		Short: "Show the engines, their sockets and their running plans",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if r.json {
				return r.show(cmd.Context(), http.MethodGet, "engine", nil)
			}
			status, err := fetch[swap.Status](cmd.Context(), r, http.MethodGet, "engine", nil)
			if err == nil {
				printEngines(cmd.OutOrStdout(), status)
			}
			return err
		},
	}
}

func printEngines(out io.Writer, status swap.Status) {
	fmt.Fprintf(out, "started by: %s\nchecksum:   %s\n", cmp.Or(status.Host, "deliver"), cmp.Or(status.SHA256, "not checked"))
	if last := status.LastSwap; last != nil && last.Refusal != "" {
		fmt.Fprintf(out, "last swap:  refused at %s: %s\n", last.At.Format(time.RFC3339), printable(last.Refusal))
	} else if last != nil {
		fmt.Fprintf(out, "last swap:  done at %s\n", last.At.Format(time.RFC3339))
	}
	for _, e := range status.Engines {
		printEngine(out, e)
	}
}

func printEngine(out io.Writer, e engine.ProcessStatus) {
	if e.PID == 0 {
		fmt.Fprintf(out, "\n%s: not running\n", e.Purpose)
		return
	}
	fmt.Fprintf(out, "\n%s: %s, process %d, since %s\n  socket %s\n", e.Purpose, e.Binary, e.PID, e.StartedAt.Format(time.RFC3339), printable(e.Socket))
	if e.Error != "" {
		fmt.Fprintf(out, "  cannot list its plans: %s\n", printable(e.Error))
	}
	for _, plan := range e.Plans {
		fmt.Fprintf(out, "  %s: streams %d, batches %d, rows in %d, out %d, failed %d\n",
			printable(plan.Label), plan.Streams, plan.Batches, plan.RowsIn, plan.RowsOut, plan.RowsFailed)
		for step := range strings.SplitSeq(plan.Explain, "\n") {
			fmt.Fprintf(out, "    %s\n", printable(step))
		}
	}
}

func newEngineSwapCommand(r *remote) *cobra.Command {
	var body struct {
		SHA256 string `json:"sha256,omitempty"`
	}
	cmd := &cobra.Command{
		Use:   "swap",
		Short: "Change to the binary that is now at the server's engine path",
		Long: `Change to the binary that is now at the server's engine path, without stopping delivery.

The new engine must give the old one's output for every running job, on generated
records. If it does not, the old one stays. SIGHUP to the server does the same.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := launch.CheckSHA256(body.SHA256); err != nil {
				return usagef("--sha256: %w", err)
			}
			if r.json {
				return r.show(cmd.Context(), http.MethodPost, "engine/swap", body)
			}
			attempt, err := fetch[swap.Attempt](cmd.Context(), r, http.MethodPost, "engine/swap", body)
			if err != nil {
				return err
			}
			for _, proof := range attempt.Proofs {
				agreement := fmt.Sprintf("the same on %d generated records, of which %d gave output", proof.Records, proof.Passed)
				fmt.Fprintf(cmd.OutOrStdout(), "job %d: %s\n", proof.JobID, cmp.Or(printable(proof.Note), agreement))
			}
			fmt.Fprintln(cmd.OutOrStdout(), "Swapped engines.")
			return nil
		},
	}
	cmd.Flags().StringVar(&body.SHA256, "sha256", "", "the new binary's checksum, in `hex`; it replaces the server's --engine-sha256")
	return cmd
}
