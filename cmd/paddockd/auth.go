package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/paddock/paddock/internal/server/model"
	"github.com/paddock/paddock/internal/server/model/credential"
	"github.com/paddock/paddock/internal/terminal"
	"github.com/paddock/paddock/internal/text"
)

func newAuth() *cobra.Command {
	return group("auth", "Set, show and remove the credentials of model providers", newAuthSet(), newAuthStatus(), newAuthRemove())
}

func (p *place) models() (*model.Models, error) {
	c, dir, err := p.load()
	if err != nil {
		return nil, err
	}
	return model.New(c.Models, string(dir), os.Getenv)
}

func newAuthSet() *cobra.Command {
	var where place
	var given string
	cmd := &cobra.Command{
		Use:   "set PROVIDER [VALUE]",
		Short: "Store a credential, from a hidden prompt or standard input",
		Long: `Store a credential, from a hidden prompt or standard input. Others can see a VALUE in the list of processes.

It is a key, a text with $VAR or ${VAR} ($$ is a $, and $! a !), or a !command that prints a key.
It is sent only to the base URL that it is stored for.`,
		Example: `  paddockd auth set anthropic
  paddockd auth set openrouter '$TEAM_KEY'`,
		Args: func(cmd *cobra.Command, args []string) error { return exactly(min(max(len(args), 1), 2))(cmd, args) },
		RunE: func(_ *cobra.Command, args []string) error {
			models, err := where.models()
			if err != nil {
				return err
			}
			baseURL, err := models.Destination(args[0], given)
			if err != nil {
				return err
			}
			value, err := readValue(args)
			if err != nil {
				return err
			}
			if err := models.Store(args[0], baseURL, credential.Value(strings.TrimSpace(value))); err != nil {
				return err
			}
			say(fmt.Sprintf("stored the credential of %s, for %s", args[0], baseURL))
			return nil
		},
	}
	where.addFlags(cmd)
	cmd.Flags().StringVar(&given, "base-url", "", "the `URL` that it is for (default the provider's)")
	return cmd
}

func readValue(args []string) (string, error) {
	if len(args) == 2 {
		return args[1], nil
	} else if terminal.Is(os.Stdin) {
		return terminal.ReadSecret(os.Stdin, os.Stderr, "Credential for "+args[0]+": ")
	}
	data, err := io.ReadAll(io.LimitReader(os.Stdin, 1<<20))
	if err == nil {
		data, err = text.Normalize(data)
	}
	return string(data), err
}

func newAuthStatus() *cobra.Command {
	var where place
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Say where each provider's credential comes from, without showing it",
		Args:  exactly(0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			models, err := where.models()
			if err != nil {
				return err
			}
			all, err := models.Statuses(cmd.Context())
			if err != nil {
				return err
			} else if asJSON {
				return json.NewEncoder(os.Stdout).Encode(all)
			}
			table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
			_, _ = fmt.Fprintln(table, "PROVIDER\tBASE URL\tCREDENTIAL\tSTATE") // Flush tells of a failure
			for _, s := range all {
				_, _ = fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", text.Escape(s.Provider), text.Escape(cmp.Or(s.BaseURL, "-")), s.Source, cmp.Or(s.Problem, "ready"))
			}
			return table.Flush()
		},
	}
	where.addFlags(cmd)
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

func newAuthRemove() *cobra.Command {
	var where place
	cmd := &cobra.Command{
		Use:   "remove PROVIDER",
		Short: "Forget a stored credential",
		Args:  exactly(1),
		RunE: func(_ *cobra.Command, args []string) error {
			models, err := where.models()
			if err != nil {
				return err
			}
			return models.Remove(args[0])
		},
	}
	where.addFlags(cmd)
	return cmd
}
