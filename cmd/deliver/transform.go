package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/deliver-logs/deliver/internal/engine"
	"github.com/deliver-logs/deliver/internal/files"
)

type transformFlags struct {
	query        queryFlags
	engine       engineFlags
	output, held string
}

func newTransformCommand() *cobra.Command {
	var f transformFlags
	cmd := &cobra.Command{
		Use:   "transform (-q SQL | -f FILE) [FILE...]",
		Short: "Run SQL over JSON logs in files or on standard input",
		Long: `Run SQL over JSON logs in files or on standard input, and write NDJSON in the same order.

Input may be NDJSON, JSON arrays or Cap'n Proto messages: plain, gzip or zstd. A record
that cannot be transformed is held: it is left out, counted, and the exit status is 3.`,
		Example: `  deliver transform -q 'SELECT * EXCEPT (ClientIP) FROM http_requests' logs.ndjson.gz
  deliver transform -f redact.sql --dataset app.yaml -o out.ndjson.gz --held held.ndjson app.log
  tail -f access.log | deliver transform -q 'SELECT RayID FROM http_requests WHERE EdgeResponseStatus >= 500'`,
		RunE: func(cmd *cobra.Command, paths []string) error { return f.run(cmd.Context(), paths) },
	}
	f.query.register(cmd.Flags())
	f.engine.register(cmd.Flags())
	cmd.Flags().StringVarP(&f.output, "output", "o", "", "write to this `file`, compressed if it ends in .gz or .zst")
	cmd.Flags().StringVar(&f.held, "held", "", "save held records, as they came, in this `file`")
	return cmd
}

func (f *transformFlags) run(ctx context.Context, paths []string) error {
	// A closed terminal must not leave the temporary file behind; under nohup the run goes on.
	if !signal.Ignored(syscall.SIGHUP) {
		var stop func()
		ctx, stop = signal.NotifyContext(ctx, syscall.SIGHUP)
		defer stop()
	}
	config, err := f.engine.config()
	if err != nil {
		return err
	}
	supervisor := engine.NewSupervisor(config)
	defer supervisor.Close()
	job := new(files.Job)
	if job.Transformer, err = f.query.compile(ctx, supervisor); err != nil {
		return err
	}
	if job.Inputs, err = files.OpenInputs(paths); err != nil {
		return err
	}
	if err := f.checkTargets(job.Inputs); err != nil {
		return err
	}
	if job.Output, err = files.Create(f.output); err != nil {
		return err
	}
	defer job.Output.Discard()
	if f.held != "" {
		if job.Held, err = files.CreateInPlace(f.held); err != nil {
			return err
		}
	}

	erase := func() {}
	if f.output != "" || !isTerminal(os.Stdout) {
		erase = showProgress(job.Inputs.Progress)
	}
	summary, err := job.Run(ctx)
	erase()
	// Held records are kept even after a failure: a pipe cannot be read again.
	if job.Held != nil {
		err = errors.Join(err, job.Held.Commit())
	}
	if err == nil {
		err = job.Output.Commit()
		summary.BytesCompressed = job.Output.CompressedSize()
	}
	if err == nil || ctx.Err() != nil {
		summary.Print(os.Stderr)
	}
	if err != nil || summary.Held == 0 {
		return err
	}
	if f.held == "" {
		fmt.Fprintln(os.Stderr, "To save held records, add --held FILE.")
	}
	return errHeld
}

// checkTargets refuses to write over an input, or two outputs into one file.
func (f *transformFlags) checkTargets(inputs *files.Inputs) error {
	if f.held == "-" {
		return usagef("--held needs a file: held records are raw, and must not mix with the output")
	}
	settings := append([]string{f.query.file}, f.query.specs...)
	for _, path := range []string{f.output, f.held} {
		if inputs.Includes(path) || slices.ContainsFunc(settings, func(other string) bool { return sameFile(path, other) }) {
			return usagef("%s is an input; write to another file", path)
		}
	}
	output, _ := filepath.Abs(f.output)
	held, _ := filepath.Abs(f.held)
	if f.held != "" && (held == output || sameFile(held, output)) && held != os.DevNull {
		return usagef("-o and --held name the same file")
	}
	return nil
}

// sameFile reports whether two paths lead to one regular file.
func sameFile(a, b string) bool {
	first, errFirst := os.Stat(a)
	second, errSecond := os.Stat(b)
	return errFirst == nil && errSecond == nil && first.Mode().IsRegular() && os.SameFile(first, second)
}
