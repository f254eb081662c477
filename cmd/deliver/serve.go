package main

import (
	"cmp"
	"io"
	"log/slog"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/deliver-logs/deliver/internal/ingest"
	"github.com/deliver-logs/deliver/internal/job"
	"github.com/deliver-logs/deliver/internal/server"
	"github.com/deliver-logs/deliver/internal/store"
	"github.com/deliver-logs/deliver/internal/stream"
)

type serveFlags struct {
	config    server.Config
	engine    engineFlags
	specs     specFiles
	manifest  string
	logFormat string
	logLevel  slog.Level
	// limits are the flags that must be more than 0.
	limits map[string]func() bool
}

func newServeCommand() *cobra.Command {
	var f serveFlags
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Take in logs over HTTP, and deliver them",
		Long: `Take in logs over HTTP, keep them on disk, and deliver them as jobs say.

The admin token is $DELIVER_TOKEN. If that is not set, the first start makes
one and stores it as admin-token in the data folder. Likewise, the key that
encrypts destinations is $DELIVER_STORE_KEY, or else is made as store-key.

With $DELIVER_KAFKA and $DELIVER_DATABASE it is one server of a cluster.

SIGINT or SIGTERM finishes the requests in progress and delivers what is
waiting. A second signal stops at once, which loses nothing that was acknowledged.`,
		Example: `  deliver serve --data ./data --file-root ./out
  deliver serve --listen :8443 --tls-cert cert.pem --tls-key key.pem --dataset app_logs.yaml`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := f.complete(cmd.ErrOrStderr()); err != nil {
				return err
			}
			go limitHeap(cmd.Context(), f.config.Jobs.MemoryBudget+spareHeap)
			return server.Run(cmd.Context(), f.config)
		},
	}
	f.register(cmd.Flags())
	return cmd
}

func (f *serveFlags) register(flags *pflag.FlagSet) {
	c := &f.config
	flags.SortFlags = false
	flags.StringVar(&c.DataDir, "data", defaultDataDir, "the `folder` for the log and the store")
	flags.StringVar(&c.HTTP.Listen, "listen", defaultAddress, "the `address` to serve on")
	flags.StringVar(&c.FileRoot, "file-root", "", "allow file:// destinations under this `folder`")
	flags.StringVar(&c.DestinationCerts, "destination-certs", "", "let destinations name certificates and keys under this `folder`")
	f.specs.register(flags)
	flags.StringVar(&f.manifest, "apply", "", "apply this `file` of datasets, transformers and jobs before any job runs")
	flags.StringVar(&c.Bucket, "bucket", "", "a folder, or an s3:// or r2:// `URL`, for SQL text and held records (default: $DELIVER_BUCKET, else in the data folder)")
	flags.StringVar(&c.StoreKey.File, "store-key-file", "", "the `file` with the key that encrypts destinations (default: $DELIVER_STORE_KEY, else in the data folder)")
	flags.StringVar(&c.HTTP.CertFile, "tls-cert", "", "serve HTTPS with the certificate in this PEM `file`")
	flags.StringVar(&c.HTTP.KeyFile, "tls-key", "", "the certificate's key, a PEM `file`")

	f.limits = map[string]func() bool{}
	duration := func(value *time.Duration, name string, initial time.Duration, usage string) {
		flags.DurationVar(value, name, initial, usage)
		f.limits[name] = func() bool { return *value > 0 }
	}
	count := func(value *int, name string, initial int, usage string) {
		flags.IntVar(value, name, initial, usage)
		f.limits[name] = func() bool { return *value > 0 }
	}
	// A size whose default is 0 is worked out at the start, unless it is given.
	size := func(value *int64, name string, initial int64, usage string) {
		*value = initial
		flags.Var((*byteSize)(value), name, usage)
		if initial == 0 {
			flags.Lookup(name).DefValue = ""
		}
		f.limits[name] = func() bool { return *value > 0 || !flags.Changed(name) }
	}
	duration(&c.Log.Retention, "retention", stream.DefaultRetention, "how long the log keeps records that no job needs")
	size(&c.Log.MaxBytes, "max-log-size", 0, "disk space for all logs together (default: what the disk has)")
	size(&c.Log.Reserve, "disk-reserve", 0, "disk space that the logs leave free (default: 1 GiB, or a tenth of a smaller disk)")
	size(&c.Intake.MaxBodyBytes, "max-body-size", ingest.DefaultMaxBodyBytes, "the largest push, both as sent and inflated")
	count(&c.Intake.MaxRequests, "max-requests", ingest.DefaultMaxRequests, "pushes in progress at once")
	count(&c.HTTP.MaxConnections, "max-connections", 4096, "open connections from clients")
	size(&c.Jobs.MemoryBudget, "memory-budget", job.DefaultMemoryBudget, "memory that all jobs share for records in flight")
	size(&c.Jobs.MaxHeldBytes, "max-held-size", job.DefaultMaxHeldBytes, "space for one job's held records")
	flags.DurationVar(&c.Jobs.MaxHeldAge, "max-held-age", 0, "discard records that have been held for this long (default: keep them)")
	f.limits["max-held-age"] = func() bool { return c.Jobs.MaxHeldAge > 0 || !flags.Changed("max-held-age") }
	duration(&c.Jobs.MaxRetryDelay, "max-retry-delay", job.DefaultMaxRetryDelay, "the longest wait between a failing job's attempts")
	duration(&c.Jobs.DisableAfter, "disable-after", job.DefaultDisableAfter, "disable a job that has failed for this long")
	duration(&c.Jobs.ProbeEvery, "probe-every", job.DefaultProbeEvery, "how often a job disabled that way is tried again")
	duration(&c.Jobs.HistoryRetention, "history-retention", job.KeepHistory, "how long jobs keep their receipts and health history")
	duration(&c.AuditRetention, "audit-retention", 400*24*time.Hour, "how long the audit trail keeps an entry")
	duration(&c.ShutdownTimeout, "shutdown-timeout", 25*time.Second, "how long a shutdown may take to drain")

	registerClusterFlags(flags, &c.Cluster.Kafka)
	f.engine.register(flags)
	flags.StringVar(&f.logFormat, "log-format", "text", "text or json")
	flags.TextVar(&f.logLevel, "log-level", slog.LevelInfo, "the least `level` to log: debug, info, warn or error")
}

// complete checks the flags, and fills in the rest of the configuration.
func (f *serveFlags) complete(stderr io.Writer) (err error) {
	c := &f.config
	for name, valid := range f.limits {
		if !valid() {
			return usagef("--%s must be more than 0", name)
		}
	}
	if (c.HTTP.CertFile == "") != (c.HTTP.KeyFile == "") {
		return usagef("give both --tls-cert and --tls-key, or neither")
	}
	options := &slog.HandlerOptions{Level: f.logLevel, ReplaceAttr: durationsAsText}
	switch f.logFormat {
	case "text":
		c.Logger = slog.New(slog.NewTextHandler(stderr, options))
	case "json":
		c.Logger = slog.New(slog.NewJSONHandler(stderr, options))
	default:
		return usagef("--log-format must be text or json")
	}
	if c.Datasets, err = f.specs.catalog(); err != nil {
		return err
	}
	if f.manifest != "" {
		if c.Prepare, err = applyAtStart(f.manifest, c.Logger); err != nil {
			return err
		}
	}
	c.AdminToken = strings.TrimSpace(os.Getenv("DELIVER_TOKEN"))
	if c.StoreKey.File == "" {
		c.StoreKey.Text = os.Getenv(store.KeyVariable)
	}
	c.Bucket = cmp.Or(c.Bucket, os.Getenv("DELIVER_BUCKET"))
	if err := completeCluster(c); err != nil {
		return err
	}
	c.Engine, err = f.engine.config()
	return err
}

// durationsAsText writes 1.5s, where JSON would have bare nanoseconds.
func durationsAsText(_ []string, attr slog.Attr) slog.Attr {
	if attr.Value.Kind() == slog.KindDuration {
		return slog.String(attr.Key, attr.Value.String())
	}
	return attr
}
