package main

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/tidwall/gjson"

	"github.com/deliver-logs/deliver/internal/client"
)

// The API's lists, at account scope.
const (
	allJobsPath      = "logpush/jobs?include_zones=true"
	transformersPath = "logpush/transformers"
	datasetsPath     = "logpush/datasets"
	tokensPath       = "tokens"
)

// A resource is a job, transformer or token on the server.
type resource struct {
	ID            int64
	Name, Zone    string
	Description   string
	Version       int64
	TransformerID int64          `json:"transformer_id"`
	OutputOptions map[string]any `json:"output_options"`
	path          string
}

// find looks in a list for the one with an id or, failing that, a name.
func (r *remote) find(ctx context.Context, kind, list, idOrName string) (resource, error) {
	all, err := fetch[[]resource](ctx, r, http.MethodGet, list, nil)
	if err != nil {
		return resource{}, err
	}
	found := slices.DeleteFunc(all, func(item resource) bool {
		return strconv.FormatInt(item.ID, 10) != idOrName && (item.Name != idOrName || item.Name == "")
	})
	if i := slices.IndexFunc(found, func(item resource) bool { return item.Name != idOrName }); i >= 0 {
		found = found[i : i+1]
	}
	switch len(found) {
	case 0:
		return resource{}, fmt.Errorf("no %s has the id or name %q: `deliver %[1]ss` lists them", kind, idOrName)
	case 1:
		collection, _, _ := strings.Cut(list, "?")
		found[0].path = fmt.Sprintf("%s%s/%d", scopeOf(found[0].Zone), collection, found[0].ID)
		return found[0], nil
	}
	return resource{}, usagef("%d %ss are named %q: give an id", len(found), kind, idOrName)
}

func scopeOf(zone string) string {
	if zone == "" {
		return client.Account
	}
	return client.Zone(zone)
}

// An action works on the resource that a command's first argument names, and gets the other arguments.
type action func(ctx context.Context, item resource, args []string) error

func (r *remote) on(kind, list string, cmd *cobra.Command, run action) *cobra.Command {
	if cmd.Args == nil {
		cmd.Args = cobra.ExactArgs(1)
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		item, err := r.find(cmd.Context(), kind, list, args[0])
		if err != nil {
			return err
		}
		return run(cmd.Context(), item, args[1:])
	}
	cmd.ValidArgsFunction = func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		if len(args) > 0 {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return r.complete(list, "dataset")(cmd, args, typed)
	}
	return cmd
}

func (r *remote) onJob(cmd *cobra.Command, run action) *cobra.Command {
	return r.on("job", allJobsPath, cmd, run)
}

func (r *remote) onTransformer(cmd *cobra.Command, run action) *cobra.Command {
	return r.on("transformer", transformersPath, cmd, run)
}

// listing makes a command show a list.
func (r *remote) listing(cmd *cobra.Command, path string, columns ...column) *cobra.Command {
	cmd.Args = cobra.NoArgs
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return r.show(cmd.Context(), http.MethodGet, path, nil, columns...)
	}
	return cmd
}

// showing is the action that shows what is at a path below the resource's.
func (r *remote) showing(below string, columns ...column) action {
	return func(ctx context.Context, item resource, _ []string) error {
		return r.show(ctx, http.MethodGet, item.path+below, nil, columns...)
	}
}

// complete offers the shell the name of each item in a list, described by one of its keys.
func (r *remote) complete(list, description string) cobra.CompletionFunc {
	return func(cmd *cobra.Command, _ []string, _ string) (choices []string, _ cobra.ShellCompDirective) {
		ctx, cancel := context.WithTimeout(cmd.Context(), 3*time.Second)
		defer cancel()
		items, _ := fetch[json.RawMessage](ctx, r, http.MethodGet, list, nil) // a prompt is no place for an error
		for _, item := range gjson.ParseBytes(items).Array() {
			choice := item.Get("name").String()
			// A shell may expand what it is offered, so an odd name goes by its id.
			if !plainWord.MatchString(choice) {
				choice = item.Get("id").String()
			}
			choices = append(choices, cobra.CompletionWithDesc(choice, printable(item.Get(description).String())))
		}
		return choices, cobra.ShellCompDirectiveNoFileComp
	}
}

var plainWord = regexp.MustCompile(`^\w[\w.-]*$`)

func completeFlag(cmd *cobra.Command, name string, complete cobra.CompletionFunc) {
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc(name, complete)) // fails only for a flag that does not exist
}
