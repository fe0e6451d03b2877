package main

import (
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/paddock/paddock/internal/supervisor"
)

func newPrune() *cobra.Command {
	var all, asJSON bool
	cmd := &cobra.Command{
		Use:   "prune",
		Short: "Clear what crashes and ended runs have left",
		Long: `Clear what crashes have left, and remove the logs of ended runs. Running sandboxes
are not touched, and nor is a workspace with work that has not been applied.`,
		Args:              takes(0, 0, "no argument"),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              func(*cobra.Command, []string) error { return prune(all, asJSON) },
	}
	cmd.Flags().BoolVarP(&all, "all", "a", false, "also remove stopped sandboxes, with their checkpoints, and VMs' unused images")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print what was done as JSON")
	return cmd
}

func prune(all, asJSON bool) error {
	host, hostErr := newHost()
	sandboxes, _, err := openRegistry()
	if err = errors.Join(hostErr, err); err != nil {
		return err
	}
	reach := supervisor.Runs
	if all {
		reach = supervisor.Everything
	}
	pruned, err := supervisor.Prune(host, sandboxes, reach)
	if err != nil {
		return err
	}
	if asJSON {
		return showJSON(map[string]any{"version": 1, "pruned": pruned})
	}
	var rows [][]string
	for _, p := range pruned {
		rows = append(rows, []string{p.Action, p.Name, strings.ReplaceAll(p.Reason, "\n", "; ")})
	}
	return showRows(rows)
}
