package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/deliver-logs/deliver/internal/dataset"
	"github.com/deliver-logs/deliver/internal/files"
	"github.com/deliver-logs/deliver/internal/infer"
	"github.com/deliver-logs/deliver/internal/records"
)

func newInferCommand() *cobra.Command {
	var (
		config      infer.Config
		recordsPath string
	)
	cmd := &cobra.Command{
		Use:   "infer [--name NAME] [FILE...]",
		Short: "Draft a dataset specification from JSON logs",
		Long: `Draft a dataset specification from JSON logs in files or on standard input.

Every record is read, and each field gets the most specific type that changes none
of its values. Remarks go to standard error.`,
		Example: `  deliver infer --name cloudtrail trail/*.json.gz > cloudtrail.yaml
  deliver transform --dataset cloudtrail.yaml -q 'SELECT eventName FROM cloudtrail' trail/*.json.gz`,
		RunE: func(cmd *cobra.Command, paths []string) error {
			err := dataset.CheckName(config.Name)
			if recordsPath != "" {
				err = errors.Join(err, dataset.CheckRecordsPath(recordsPath))
			}
			if err != nil {
				return usageError{err}
			}
			if cmd.Flags().Changed("records-path") {
				config.RecordsPath = &recordsPath
			}
			if len(paths) == 0 && isTerminal(os.Stdin) {
				return usagef("name the files to read, or pipe logs in")
			}
			return runInfer(cmd.Context(), paths, config)
		},
	}
	cmd.Flags().StringVar(&config.Name, "name", "logs", "the dataset's `name`, which SQL uses after FROM")
	cmd.Flags().StringVar(&recordsPath, "records-path", "", "the dotted `path` of the records inside a wrapper, or '' for none (default: detect)")
	return cmd
}

func runInfer(ctx context.Context, paths []string, config infer.Config) error {
	inputs, err := files.OpenInputs(paths)
	if err != nil {
		return err
	}
	// A read of standard input cannot be interrupted, so it is left behind instead.
	var draft *infer.Draft
	done := make(chan error, 1)
	go func() {
		var err error
		draft, err = infer.Infer(func(c *records.Chunk) error {
			_, err := inputs.Next(c, records.Config{})
			return err
		}, config)
		done <- err
	}()
	erase := showProgress(inputs.Progress)
	select {
	case err = <-done:
	case <-ctx.Done():
		err = context.Cause(ctx)
	}
	erase()
	if err != nil {
		return err
	}
	if err := printText(draft.Dataset.YAML()); err != nil {
		return err
	}
	fmt.Fprintf(os.Stderr, "Records read: %d. Fields declared: %d.\n", draft.Records, len(draft.Dataset.Fields))
	for _, note := range draft.Notes {
		fmt.Fprintf(os.Stderr, "Note: %s.\n", note)
	}
	return nil
}
