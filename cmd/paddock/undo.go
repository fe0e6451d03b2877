package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/workspace"
)

func newUndo() *cobra.Command {
	var yes, asJSON bool
	cmd := &cobra.Command{
		Use:   "undo NAME [CHECKPOINT]",
		Short: "Put a sandbox's files back as they were at a checkpoint",
		Long: `Put the workspace's files back as they were at a checkpoint, named by its ID or
label, or at the latest. In the live checkout, this reverts your own edits too.

It takes a checkpoint first, so a second undo reverses the first. Commits, the
index and ignored files are left alone. The sandbox is paused meanwhile.`,
		Example:           "  paddock undo dev\n  paddock undo dev 3",
		Args:              takes(1, 2, "a sandbox's name, and at most one checkpoint"),
		ValidArgsFunction: completeSandbox,
		RunE: func(_ *cobra.Command, args []string) error {
			w, err := openWorkspace(args[0])
			if err != nil {
				return err
			}
			undone, err := w.Undo(append(args, "")[1], confirmRisks(yes))
			if err != nil {
				return err
			}
			if asJSON {
				return showJSON(struct {
					Version int `json:"version"`
					workspace.Undone
				}{1, undone})
			}
			if len(undone.Files) == 0 {
				return showFiles(nil, fmt.Sprint("nothing has changed since checkpoint ", undone.Restored.ID))
			}
			return showFiles(undone.Files, fmt.Sprintf("back at checkpoint %d; reverse this with: paddock undo %s %d",
				undone.Restored.ID, text.Shell(args[0]), undone.Saved.ID))
		},
	}
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "restore hooks and your tools' settings without asking")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the result as JSON")
	return cmd
}
