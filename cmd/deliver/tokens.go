package main

import (
	"context"
	"net/http"
	"net/url"
	"strings"

	"github.com/spf13/cobra"
	"github.com/tidwall/gjson"
)

func newTokensCommand() *cobra.Command {
	r := new(remote)
	group := &cobra.Command{
		Use: "tokens", Aliases: []string{"token"}, Short: "List, create and revoke a server's tokens",
		Example: "  deliver tokens create vector --role ingest --dataset app_logs\n  deliver tokens revoke vector",
	}
	revoke := &cobra.Command{Use: "revoke TOKEN", Short: "Make a token stop working, by its id or name", Example: "  deliver tokens revoke vector"}
	return newRemoteGroup(r, group,
		r.listing(&cobra.Command{Use: "list", Short: "List the tokens", Example: "  deliver tokens list --json"}, tokensPath,
			col("ID", "id"), col("NAME", "name"), col("ROLE", "role"), col("DATASET", "dataset"), timeCol("CREATED", "created_at")),
		newTokenCreateCommand(r),
		r.on("token", tokensPath, revoke, func(ctx context.Context, token resource, _ []string) error {
			return r.act(ctx, http.MethodDelete, token.path, nil, "Revoked token %s.", "id")
		}),
	)
}

func newTokenCreateCommand(r *remote) *cobra.Command {
	var role, dataset string
	cmd := &cobra.Command{
		Use: "create NAME --role ROLE", Short: "Create a token and print its secret, which cannot be read again",
		Example: "  deliver tokens create grafana --role read > token.txt",
		Args:    cobra.ExactArgs(1), ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			body := map[string]string{"name": args[0], "role": role}
			if cmd.Flag("dataset").Changed {
				body["dataset"] = dataset
			}
			return r.act(cmd.Context(), http.MethodPost, tokensPath, body, "%s", "value")
		},
	}
	cmd.Flags().StringVar(&role, "role", "", "ingest, read or admin")
	cmd.Flags().StringVar(&dataset, "dataset", "", "limit an ingest token to the dataset with this `name`")
	completeFlag(cmd, "role", cobra.FixedCompletions([]string{"ingest", "read", "admin"}, cobra.ShellCompDirectiveNoFileComp))
	completeFlag(cmd, "dataset", r.complete(datasetsPath, "time_field"))
	return cmd
}

func newAuditCommand() *cobra.Command {
	r := new(remote)
	var page paging
	cmd := page.register(&cobra.Command{
		Use: "audit [KIND ID]", Short: "List who changed what and who read records, newest first",
		Example: "  deliver audit\n  deliver audit job 3 --json",
		Args:    cobra.MaximumNArgs(2), ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, object []string) error {
			keys := column{"KEYS", "differences.#.key", func(keys gjson.Result) string {
				return strings.NewReplacer(`"`, "", "[", "", "]", "").Replace(keys.Raw)
			}}
			return r.show(cmd.Context(), http.MethodGet, "audit"+page.query()+"&object="+url.QueryEscape(strings.Join(object, " ")), nil,
				col("ID", "id"), timeCol("AT", "at"), col("TOKEN", "token_name"), col("CALL", "operation"),
				col("ACTION", "action"), col("OBJECT", "object"), col("NAME", "name"), keys)
		},
	}, "before")
	r.register(cmd)
	return cmd
}
