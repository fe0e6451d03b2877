package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/paddock/paddock/internal/server/model/credential"
	"github.com/paddock/paddock/internal/server/move"
)

func newMigrate() *cobra.Command {
	var where place
	cmd := &cobra.Command{
		Use:   "migrate",
		Short: "Move a data directory's installation to PostgreSQL and a storage",
		Long: `Copies all that a stopped server has in its data directory to an empty PostgreSQL
database, and to the storage that the configuration names, and reads it all back.
The directory stays as it is. After a failure, run it again.`,
		Example: "  paddockd migrate --data /var/lib/paddockd --config replicas.toml",
		Args:    exactly(0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			c, dir, err := where.load()
			if err != nil {
				return err
			}
			ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
			defer stop()
			context.AfterFunc(ctx, stop) // a second signal ends it at once
			moved, err := move.Run(ctx, c, dir, say)
			if err != nil {
				return err
			}
			say(fmt.Sprintf("moved and verified: %d rows, %d files, and the directories of %d sessions\n"+
				"serve with this configuration from now on; %s is as it was, and gets no later changes", moved.Rows, moved.Files, moved.Sessions, dir))
			if _, err := os.Stat(dir.Join(credential.FileName)); err == nil {
				say("the credentials of model providers are each replica's own\ncopy " + dir.Join(credential.FileName) + " to each data directory, or set them in the environment")
			}
			return nil
		},
	}
	where.addStoreFlags(cmd)
	return cmd
}
