package main

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/paddock/paddock/internal/registry"
	"github.com/paddock/paddock/internal/state"
	"github.com/paddock/paddock/internal/view"
)

func openRegistry() (registry.Registry, state.Dirs, error) {
	_, dirs, err := view.Locate(os.Environ())
	return registry.Open(dirs), dirs, err
}

// completeSandbox completes a sandbox's name as the first argument.
func completeSandbox(_ *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveDefault
	}
	var names []string
	if sandboxes, _, err := openRegistry(); err == nil {
		entries, _ := sandboxes.List()
		for _, entry := range entries {
			names = append(names, entry.Name)
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}
