package main

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/paddock/paddock/internal/server/backup"
	"github.com/paddock/paddock/internal/server/datadir"
)

func newRestore() *cobra.Command {
	var where place
	var replace bool
	cmd := &cobra.Command{
		Use:   "restore FILE",
		Short: "Fill a data directory from an archive",
		Args:  exactly(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			c, dir, err := where.load()
			if err != nil {
				return err
			}
			if c.Database.URL != "" {
				return errors.New("this installation is on PostgreSQL, and a restore fills only a data directory\n" +
					"restore a dump with pg_restore; or restore this archive with no database named, and then run paddockd migrate")
			}
			archive, err := os.Open(args[0])
			if err != nil {
				return fmt.Errorf("cannot read the archive: %w", err)
			}
			defer archive.Close()
			ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
			defer stop()
			result, err := backup.Restore(ctx, archive, dir, replace)
			if result.Earlier != "" {
				say("what was there is now in " + result.Earlier + "\ndelete it when you no longer need it")
			}
			if err != nil {
				return err
			}
			say(fmt.Sprintf("%s is as it was at %s\na key that was revoked since then works again: check paddockd keys list", dir, result.CreatedAt.Format(time.RFC3339)))
			if _, err := os.Stat(dir.Join(datadir.MasterKey)); err != nil && c.Vault.KeyFile == "" {
				say("the archive has no master key\ncopy it to " + dir.Join(datadir.MasterKey) + " or name it in vault.key_file")
			}
			return nil
		},
	}
	where.addStoreFlags(cmd)
	_ = cmd.Flags().MarkHidden("database") // it is there only to be refused with a reason
	cmd.Flags().BoolVar(&replace, "replace", false, "move aside the data that is there")
	return cmd
}
