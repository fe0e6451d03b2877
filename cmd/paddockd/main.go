// Paddockd hosts agents behind the Managed Agents API, each session in a Paddock sandbox.
package main

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/paddock/paddock/internal/cli"
)

func main() {
	if err := newRoot().Execute(); err != nil {
		os.Exit(statusOf(err))
	}
}

func newRoot() *cobra.Command {
	cobra.EnableCommandSorting = false
	root := group("paddockd", "Host agents in sandboxes, for the official Anthropic SDKs",
		newServe(),
		newRun(),
		newReview(),
		newWorker(),
		newKeys(),
		newAuth(),
		newBackup(),
		newRestore(),
		newMigrate(),
		newRewind(),
		newReadDocument(),
	)
	root.Example = `  paddockd serve
  paddockd keys create --workspace research --role member`
	root.Version, root.SilenceErrors, root.SilenceUsage = version(), true, true
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w\nsee %s --help", err, cmd.CommandPath())
	})
	return root
}

// group returns a command that only holds others.
func group(name, short string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{
		Use: name, Short: short, SuggestionsMinimumDistance: 2,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
		Args: cli.NoArguments(""),
	}
	cmd.AddCommand(commands...)
	return cmd
}

// exactly checks the number of arguments, and repeats none of them, since one may be a secret.
func exactly(n int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) != n {
			return fmt.Errorf("usage: %s\nsee %s --help", cmd.UseLine(), cmd.CommandPath())
		}
		return nil
	}
}
