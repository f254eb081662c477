package main

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/deliver-logs/deliver/internal/capnp/build"
	"github.com/deliver-logs/deliver/internal/files"
	"github.com/deliver-logs/deliver/internal/generate"
)

type generateFlags struct {
	specs  specFiles
	config generate.Config
	count  uint64
	output string
	capnp  bool
}

func newGenerateCommand() *cobra.Command {
	var f generateFlags
	cmd := &cobra.Command{
		Use:   "generate DATASET",
		Short: "Write realistic, made-up records",
		Long:  "Write realistic, made-up records as NDJSON. The same flags always give the same bytes.",
		Example: `  deliver generate http_requests -n 5 --fields ClientIP,ClientRequestPath,EdgeResponseStatus
  deliver generate app --dataset app.yaml -n 1000000 -o app.ndjson.gz`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error { return f.run(cmd.Context(), args[0]) },
	}
	flags := cmd.Flags()
	f.specs.register(flags)
	flags.Uint64VarP(&f.count, "count", "n", 10, "write this `number` of records")
	flags.Uint64Var(&f.config.Seed, "seed", 1, "another `number` gives other records")
	flags.StringSliceVar(&f.config.Fields, "fields", nil, "write only these `fields`, in this order")
	flags.TimeVar(&f.config.Start, "start", generate.DefaultStart, []string{time.RFC3339, time.DateOnly}, "the `time` at which the records begin")
	flags.StringVarP(&f.output, "output", "o", "", "write to this `file`, compressed if it ends in .gz or .zst")
	flags.BoolVar(&f.capnp, "capnp", false, "write Cap'n Proto messages")
	return cmd
}

func (f *generateFlags) run(ctx context.Context, name string) error {
	ds, err := f.specs.lookup(name)
	if err != nil {
		return err
	}
	generator, err := generate.New(ds, f.config)
	if err != nil {
		return usageError{err}
	}
	out, err := files.Create(f.output)
	if err != nil {
		return err
	}
	defer out.Discard()

	const writeSize = 512 << 10
	var lines []byte
	builder := build.New(ds)
	for left := f.count; left > 0; {
		for lines = lines[:0]; left > 0 && len(lines) < writeSize; left-- {
			lines = generator.Append(lines)
		}
		if f.capnp {
			if lines, err = builder.Append(nil, lines); err != nil {
				return err
			}
		}
		if _, err := out.Write(lines); err != nil {
			return err
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
	}
	return out.Commit()
}
