package main

import (
	"github.com/spf13/cobra"

	"github.com/paddock/paddock/internal/server/readable"
)

// newReadDocument is the process in which the server parses what web_fetch has downloaded.
func newReadDocument() *cobra.Command {
	return &cobra.Command{
		Use: readable.Command, Hidden: true, DisableFlagParsing: true,
		Run: func(_ *cobra.Command, args []string) { readable.Serve(args) },
	}
}
