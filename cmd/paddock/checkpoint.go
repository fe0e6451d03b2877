package main

import (
	"fmt"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/paddock/paddock/internal/workspace"
)

func newCheckpoint() *cobra.Command {
	var label string
	var list, asJSON bool
	cmd := &cobra.Command{
		Use:   "checkpoint NAME",
		Short: "Save a sandbox's files, to go back to with undo",
		Long: `Save the workspace's files where the sandbox cannot reach them. Untracked files are
saved, and ignored or hidden ones are not. Your index and branches are left alone.`,
		Example:           "  paddock checkpoint dev -m 'tests pass'\n  paddock checkpoint dev --list",
		Args:              takes(1, 1, "a sandbox's name"),
		ValidArgsFunction: completeSandbox,
		RunE: func(_ *cobra.Command, args []string) error {
			w, err := openWorkspace(args[0])
			if err != nil {
				return err
			}
			if list {
				return listCheckpoints(w, asJSON)
			}
			taken, err := w.Checkpoint(label)
			if err != nil {
				return err
			}
			if asJSON {
				return showJSON(map[string]any{"version": 1, "checkpoint": taken})
			}
			_, err = fmt.Println("checkpoint", taken.ID)
			return err
		},
	}
	cmd.Flags().StringVarP(&label, "message", "m", "", "give it a `label`")
	cmd.Flags().BoolVar(&list, "list", false, "list the checkpoints, and take none")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the result as JSON")
	cmd.MarkFlagsMutuallyExclusive("message", "list")
	return cmd
}

func listCheckpoints(w *workspace.Workspace, asJSON bool) error {
	checkpoints, err := w.Checkpoints()
	if err != nil {
		return err
	}
	if asJSON {
		return showJSON(map[string]any{"version": 1, "checkpoints": append([]workspace.Checkpoint{}, checkpoints...)})
	}
	rows := [][]string{{"ID", "TAKEN", "LABEL"}}
	for _, c := range checkpoints {
		rows = append(rows, []string{strconv.Itoa(c.ID), c.Time.Local().Format(time.DateTime), c.Label})
	}
	return showRows(rows)
}
