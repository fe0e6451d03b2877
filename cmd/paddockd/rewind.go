package main

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/paddock/paddock/internal/server/datadir"
	"github.com/paddock/paddock/internal/server/keys"
	"github.com/paddock/paddock/internal/server/saves"
	"github.com/paddock/paddock/internal/server/store"
	"github.com/paddock/paddock/internal/server/wire"
)

func newRewind() *cobra.Command {
	var where place
	var workspace string
	cmd := &cobra.Command{
		Use:   "rewind SESSION",
		Short: "Give up a session's damaged save, so that it goes on from the one before",
		Long: "Give up the damaged or missing save that keeps a session from starting, and all later ones. This cannot be undone.\n" +
			"The session goes on from the save before, or with no files, and is told of the loss.",
		Args: exactly(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			noSaves := func(datadir.Dir) error {
				return errors.New("only replicas have saves\nname their database with --config or --database")
			}
			return where.withStore(noSaves, func(db *store.DB) error {
				var done saves.Rewound
				err := db.Write(cmd.Context(), workspace, func(tx *store.Tx) (err error) {
					done, err = saves.Rewind(tx, args[0])
					return err
				})
				if wire.IsNotFound(err) {
					return fmt.Errorf("there is no such session in the workspace %q\nthe server's log has both beside the damaged save; pass --workspace", workspace)
				} else if err != nil {
					return err
				}
				from := "with no files of its own"
				if !done.SavedAt.IsZero() {
					from = "from its files of " + done.SavedAt.UTC().Format(time.RFC3339)
				}
				_, err = fmt.Printf("Gave up %s.\nThe session goes on %s, and is told so in its next turn.\n", strings.Join(done.Keys, ", "), from)
				return err
			})
		},
	}
	where.addStoreFlags(cmd)
	cmd.Flags().StringVar(&workspace, "workspace", keys.DefaultWorkspace, "the `NAME` of the session's workspace")
	return cmd
}
