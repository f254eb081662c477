package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/deliver-logs/deliver/internal/client"
	"github.com/deliver-logs/deliver/internal/server"
)

const (
	defaultAddress = "127.0.0.1:8080"
	defaultDataDir = "deliver-data"
)

// remote is the flags of every command that calls a server.
type remote struct {
	server, tokenFile string
	json              bool
}

// register adds the flags to a command and its subcommands.
func (r *remote) register(cmd *cobra.Command) {
	flags := cmd.PersistentFlags()
	flags.StringVar(&r.server, "server", "", "the server's `URL` (default: $DELIVER_URL, else http://"+defaultAddress+")")
	flags.StringVar(&r.tokenFile, "token-file", "", "read the token from this `file` (default: use $DELIVER_TOKEN)")
	flags.BoolVar(&r.json, "json", false, "print JSON, for scripts")
}

func (r *remote) client() (*client.Client, error) {
	address := cmp.Or(r.server, os.Getenv("DELIVER_URL"))
	token, file := os.Getenv("DELIVER_TOKEN"), r.tokenFile
	// The token that a plain `deliver serve` made here goes only to the address that it serves.
	if local := filepath.Join(defaultDataDir, server.AdminTokenFile); address == "" && token == "" && file == "" {
		if _, err := os.Stat(local); err == nil {
			file = local
		}
	}
	if file != "" {
		text, err := os.ReadFile(file)
		if err != nil {
			return nil, usageError{err}
		}
		token = string(text)
	}
	if token = strings.TrimSpace(token); token == "" {
		return nil, usagef("no token: set DELIVER_TOKEN, or give --token-file")
	}
	c, err := client.New(cmp.Or(address, "http://"+defaultAddress), token, nil)
	if err != nil {
		return nil, usageError{err}
	}
	c.OnMessage = func(n client.Notice) { fmt.Fprintln(os.Stderr, "note:", printable(n.Message)) }
	return c, nil
}

// fetch makes an API call. A path that does not begin with a slash is at account scope.
func fetch[T any](ctx context.Context, r *remote, method, path string, body any) (result T, err error) {
	c, err := r.client()
	if err != nil {
		return result, err
	}
	if !strings.HasPrefix(path, "/") {
		path = client.Account + path
	}
	result, err = client.Call[T](ctx, c, method, path, body)
	return result, blameUsage(err)
}

// blameUsage marks the server's refusal of what the user wrote.
func blameUsage(err error) error {
	if refused, ok := errors.AsType[*client.Error](err); ok &&
		(refused.Status == http.StatusBadRequest || refused.Status == http.StatusRequestEntityTooLarge) {
		return usageError{err}
	}
	return err
}

// show makes a call and prints its result: a list as a table of the columns, and an object a key a line.
func (r *remote) show(ctx context.Context, method, path string, body any, columns ...column) error {
	result, err := fetch[json.RawMessage](ctx, r, method, path, body)
	if err != nil {
		return err
	}
	if r.json {
		return printJSON(result)
	}
	return printTable(result, columns)
}

// act makes a call and says what it did. The values at the paths in its result fill the format's %s.
func (r *remote) act(ctx context.Context, method, path string, body any, format string, paths ...string) error {
	result, err := fetch[json.RawMessage](ctx, r, method, path, body)
	if err != nil {
		return err
	}
	if r.json {
		return printJSON(result)
	}
	_, err = fmt.Printf(format+"\n", cellsAt(result, paths)...)
	return err
}

// newRemoteGroup makes a command of subcommands. Alone, it runs the first, if that takes no arguments.
func newRemoteGroup(r *remote, group *cobra.Command, subcommands ...*cobra.Command) *cobra.Command {
	group.Args = cobra.NoArgs
	group.RunE = func(cmd *cobra.Command, _ []string) error {
		if first := subcommands[0]; first.Args(first, nil) == nil {
			return first.RunE(cmd, nil)
		}
		return cmd.Help()
	}
	r.register(group)
	group.AddCommand(subcommands...)
	return group
}
