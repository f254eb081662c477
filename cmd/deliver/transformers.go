package main

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strconv"

	"github.com/spf13/cobra"
)

func newTransformersCommand() *cobra.Command {
	r := new(remote)
	group := &cobra.Command{
		Use:     "transformers",
		Aliases: []string{"transformer"},
		Short:   "List, create and change a server's transformers",
		Long:    "List, create and change a server's transformers: named SQL, with versions. TRANSFORMER is an id or a name.",
		Example: `  deliver transformers create redact -f redact.sql
  deliver transformers update redact -f redact.sql
  deliver transformers rollback redact`,
	}
	return newRemoteGroup(r, group,
		r.listing(&cobra.Command{Use: "list", Short: "List the transformers", Example: "  deliver transformers list --json"}, transformersPath,
			col("ID", "id"), col("NAME", "name"), col("DATASET", "dataset"), col("VERSION", "version"),
			col("JOBS", "associated_jobs.#"), timeCol("UPDATED", "updated_at"), col("DESCRIPTION", "description")),
		r.onTransformer(&cobra.Command{Use: "get TRANSFORMER", Short: "Show a transformer and its jobs", Example: "  deliver transformers get redact"}, r.showing("")),
		r.onTransformer(&cobra.Command{Use: "versions TRANSFORMER", Short: "List a transformer's versions", Example: "  deliver transformers versions redact"},
			r.showing("/versions", col("VERSION", "version"), col("ID", "id"), timeCol("CREATED", "created_at"))),
		newTransformerSQLCommand(r), newTransformerCreateCommand(r), newTransformerUpdateCommand(r), newRollbackCommand(r), newTransformerDeleteCommand(r),
	)
}

// versionID finds the id of the version that has a number.
func (r *remote) versionID(ctx context.Context, transformerID int64, number string) (int64, error) {
	versions, err := fetch[[]resource](ctx, r, http.MethodGet, fmt.Sprintf("%s/%d/versions", transformersPath, transformerID), nil)
	if err != nil {
		return 0, err
	}
	for _, v := range versions {
		if strconv.FormatInt(v.Version, 10) == number {
			return v.ID, nil
		}
	}
	return 0, usagef("transformer %d has no version %s: its newest is %d", transformerID, number, len(versions))
}

// versionOr is the version that the arguments name, if they name one.
func versionOr(args []string, usual int64) string {
	if len(args) > 0 {
		return args[0]
	}
	return strconv.FormatInt(usual, 10)
}

func newTransformerSQLCommand(r *remote) *cobra.Command {
	cmd := &cobra.Command{
		Use: "sql TRANSFORMER [VERSION]", Short: "Print a transformer's SQL", Args: cobra.RangeArgs(1, 2),
		Example: "  deliver transformers sql redact\n  diff <(deliver transformers sql redact 2) redact.sql",
	}
	return r.onTransformer(cmd, func(ctx context.Context, t resource, args []string) error {
		id, err := r.versionID(ctx, t.ID, versionOr(args, t.Version))
		if err != nil {
			return err
		}
		path := fmt.Sprintf("%s/content?version_id=%d", t.path, id)
		if r.json {
			return r.show(ctx, http.MethodGet, path, nil)
		}
		sql, err := fetch[struct{ Content string }](ctx, r, http.MethodGet, path, nil)
		if err != nil {
			return err
		}
		return printData(sql.Content)
	})
}

// transformerFlags are the settings that create and update share.
type transformerFlags struct {
	query       queryFlags
	description string
}

func (f *transformerFlags) register(cmd *cobra.Command) *cobra.Command {
	f.query.registerSQL(cmd.Flags())
	cmd.Flags().StringVar(&f.description, "description", "", "a few `words` on what it does")
	return cmd
}

func newTransformerCreateCommand(r *remote) *cobra.Command {
	var f transformerFlags
	return f.register(&cobra.Command{
		Use: "create NAME (-q SQL | -f FILE)", Short: "Create a transformer", Args: cobra.ExactArgs(1),
		Example: "  deliver transformers create no-addresses -q 'SELECT * EXCEPT (ClientIP) FROM http_requests'",
		RunE: func(cmd *cobra.Command, args []string) error {
			sql, err := f.query.text()
			if err != nil {
				return usageError{err}
			}
			body := map[string]string{"name": args[0], "description": f.description, "code": sql}
			return r.act(cmd.Context(), http.MethodPost, transformersPath, body, "Created transformer %s, which reads %s.", "id", "dataset")
		},
	})
}

func newTransformerUpdateCommand(r *remote) *cobra.Command {
	var f transformerFlags
	var name string
	cmd := f.register(&cobra.Command{
		Use: "update TRANSFORMER", Short: "Add a version, which jobs take up at once, or rename",
		Example: "  deliver transformers update redact -f redact.sql\n  deliver transformers update redact --name gdpr",
	})
	cmd.Flags().StringVar(&name, "name", "", "a new `name`")
	return r.onTransformer(cmd, func(ctx context.Context, t resource, _ []string) (err error) {
		body := map[string]string{"name": cmp.Or(name, t.Name), "description": t.Description}
		described := cmd.Flag("description").Changed
		if described {
			body["description"] = f.description
		}
		if cmd.Flag("query").Changed || cmd.Flag("file").Changed || name == "" && !described {
			if body["code"], err = f.query.text(); err != nil {
				return usageError{err}
			}
		}
		return r.act(ctx, http.MethodPut, t.path, body, "Transformer %s is at version %s.", "id", "version")
	})
}

func newRollbackCommand(r *remote) *cobra.Command {
	cmd := &cobra.Command{
		Use: "rollback TRANSFORMER [VERSION]", Short: "Add a version with the SQL of an older one: by default, the one before", Args: cobra.RangeArgs(1, 2),
		Example: "  deliver transformers rollback redact\n  deliver transformers rollback redact 2",
	}
	return r.onTransformer(cmd, func(ctx context.Context, t resource, args []string) error {
		number := versionOr(args, t.Version-1)
		id, err := r.versionID(ctx, t.ID, number)
		if err != nil {
			return err
		}
		return r.act(ctx, http.MethodPost, t.path+"/rollback", map[string]int64{"version_id": id}, "Version %s has the SQL of version "+number+".", "version")
	})
}

func newTransformerDeleteCommand(r *remote) *cobra.Command {
	var yes confirmation
	cmd := yes.register(&cobra.Command{Use: "delete TRANSFORMER", Short: "Delete a transformer that no job uses", Example: "  deliver transformers delete redact --yes"})
	return r.onTransformer(cmd, func(ctx context.Context, t resource, _ []string) error {
		if err := yes.ask("delete transformer %d with all its versions", t.ID); err != nil {
			return err
		}
		return r.act(ctx, http.MethodDelete, t.path, nil, "Deleted transformer %s.", "id")
	})
}
