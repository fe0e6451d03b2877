package cli

import (
	"fmt"

	"github.com/spf13/cobra"
)

// NoArguments checks a command that only holds others. It names what may have been meant, or else gives advice.
func NoArguments(advice string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 {
			return nil
		}
		near := cmd.SuggestionsFor(args[0])
		if cmd.Flags().Lookup(args[0]) != nil {
			near = []string{"--" + args[0]}
		}
		if len(near) > 0 {
			return fmt.Errorf("unknown command %q\ndid you mean %s %s?", args[0], cmd.CommandPath(), near[0])
		}
		return fmt.Errorf("unknown command %q\n%ssee %s --help", args[0], advice, cmd.CommandPath())
	}
}
