package main

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/deliver-logs/deliver/internal/backtest"
	"github.com/deliver-logs/deliver/internal/engine"
	"github.com/deliver-logs/deliver/internal/files"
	"github.com/deliver-logs/deliver/internal/transform"
)

type backtestFlags struct {
	remote
	query, current         queryFlags
	engine                 engineFlags
	job, transformer, zone string
	from, to               moment
	maxRecords             int64
}

func newBacktestCommand() *cobra.Command {
	var f backtestFlags
	cmd := &cobra.Command{
		Use:   "backtest (-q SQL | -f FILE) [FILE...]",
		Short: "Compare new SQL with the current version over real records, sending nothing",
		Long: `Run new SQL beside the current version, and report how their outputs differ: records,
bytes, and how many tagged values come out unchanged. No record's value is shown.

With files ("-" is standard input) no server is needed. Without, it reads the newest
records that the server retains. If no current version is named, the records as they
came stand in for it.`,
		Example: `  deliver backtest -f new.sql --current old.sql logs.ndjson.gz
  deliver backtest -f new.sql --job siem --from 24h --max-records 500000`,
		RunE: func(cmd *cobra.Command, paths []string) error {
			run, foreign, where := f.onServer, []string{"dataset"}, "with files"
			if len(paths) > 0 {
				run = func(ctx context.Context) (*backtest.Report, error) { return f.onFiles(ctx, paths) }
				foreign, where = []string{"job", "transformer", "zone", "from", "to", "server", "token-file"}, "with a server's records, not with files"
			}
			for _, name := range foreign {
				if cmd.Flags().Changed(name) {
					return usagef("--%s goes only %s", name, where)
				}
			}
			if cmd.Flags().Changed("max-records") && f.maxRecords < 1 {
				return usagef("--max-records must be more than 0")
			}
			report, err := run(cmd.Context())
			if err != nil {
				return err
			}
			if f.json {
				return json.NewEncoder(os.Stdout).Encode(report)
			}
			_, err = fmt.Print(describeBacktest(report))
			return err
		},
	}
	flags := cmd.Flags()
	f.query.register(flags)
	flags.StringVar(&f.current.file, "current", "", "compare with the SQL in this `file`")
	flags.StringVar(&f.job, "job", "", "compare with this `job`, under its zone, filter and fields")
	flags.StringVar(&f.transformer, "transformer", "", "compare with the newest version of this `transformer`")
	flags.StringVar(&f.zone, "zone", "", "read only this `zone`'s records")
	flags.Var(&f.from, "from", "read only what arrived since: RFC 3339, or an age such as 2h")
	flags.Var(&f.to, "to", "read only what arrived before")
	flags.Int64Var(&f.maxRecords, "max-records", 0, "stop after this `many` (default: all of the files, or the server's newest 10000)")
	f.engine.register(flags)
	f.register(cmd)
	completeFlag(cmd, "job", f.complete(allJobsPath, "dataset"))
	completeFlag(cmd, "transformer", f.complete(transformersPath, "dataset"))
	return cmd
}

func (f *backtestFlags) onFiles(ctx context.Context, paths []string) (*backtest.Report, error) {
	config, err := f.engine.config()
	if err != nil {
		return nil, err
	}
	supervisor := engine.NewSupervisor(config)
	defer supervisor.Close()
	after, err := f.query.compile(ctx, supervisor)
	if err != nil {
		return nil, err
	}
	ds := after.Dataset()
	before := transform.Archive(ds)
	if f.current.specs = f.query.specs; f.current.file != "" {
		if before, err = f.current.compile(ctx, supervisor); err != nil {
			return nil, fmt.Errorf("--current: %w", err)
		}
		if name := before.Dataset().Name; name != ds.Name {
			return nil, usagef("the new SQL reads %s, but the current version reads %s", ds.Name, name)
		}
	}
	inputs, err := files.OpenInputs(paths)
	if err != nil {
		return nil, err
	}
	defer showProgress(inputs.Progress)()
	return backtest.Run(ctx, backtest.Config{Before: before, After: after, Source: backtest.Files(inputs, ds.RecordsPath), MaxRecords: f.maxRecords})
}

func (f *backtestFlags) onServer(ctx context.Context) (*backtest.Report, error) {
	body := struct {
		SQL           string    `json:"sql"`
		CurrentSQL    string    `json:"current_sql,omitempty"`
		JobID         int64     `json:"job_id,omitempty"`
		TransformerID int64     `json:"transformer_id,omitempty"`
		Zone          string    `json:"zone,omitempty"`
		From          time.Time `json:"from,omitzero"`
		To            time.Time `json:"to,omitzero"`
		MaxRecords    int64     `json:"max_records,omitempty"`
	}{Zone: f.zone, From: f.from.Time, To: f.to.Time, MaxRecords: f.maxRecords}
	var err error
	if body.SQL, err = f.query.text(); err == nil && f.current.file != "" {
		if body.CurrentSQL, err = f.current.text(); err == nil && body.CurrentSQL == "" {
			err = fmt.Errorf("%s is empty", f.current.file)
		}
	}
	if err != nil {
		return nil, usageError{err}
	}
	var job, transformer resource
	if f.job != "" {
		job, err = f.find(ctx, "job", allJobsPath, f.job)
	}
	if f.transformer != "" && err == nil {
		transformer, err = f.find(ctx, "transformer", transformersPath, f.transformer)
	}
	if err != nil {
		return nil, err
	}
	body.JobID, body.TransformerID = job.ID, transformer.ID
	return fetch[*backtest.Report](ctx, &f.remote, http.MethodPost, transformersPath+"/backtest", body)
}
