package main

import (
	"cmp"
	"errors"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/paddock/paddock/internal/server/backup"
	"github.com/paddock/paddock/internal/server/datadir"
)

func newBackup() *cobra.Command {
	var where place
	options := backup.Options{Version: version(), Warn: say}
	cmd := &cobra.Command{
		Use:   "backup FILE",
		Short: "Copy the data into a new archive, also while it is served",
		Args:  exactly(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			c, dir, err := where.load()
			if err != nil {
				return err
			}
			if c.Database.URL != "" {
				return errors.New("this installation is on PostgreSQL, and a backup holds only a data directory\n" +
					"dump the database with pg_dump, then copy the storage, and keep a copy of vault.key_file")
			}
			if err := dir.Check(); err != nil {
				return err
			}
			ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
			defer stop()
			if err := backup.Create(ctx, dir, args[0], options); err != nil {
				return err
			}
			if c.Vault.KeyFile != "" || options.NoMasterKey {
				say("the master key " + cmp.Or(string(c.Vault.KeyFile), dir.Join(datadir.MasterKey)) + " is not in the archive, and a restored server needs it\nkeep a copy of it elsewhere")
			} else if _, err := os.Stat(dir.Join(datadir.MasterKey)); err == nil {
				say("the archive holds the master key, so whoever has it can read the vaults\nkeep it private, or leave the key out with --no-master-key")
			}
			return nil
		},
	}
	where.addStoreFlags(cmd)
	_ = cmd.Flags().MarkHidden("database") // it is there only to be refused with a reason
	cmd.Flags().BoolVar(&options.NoMasterKey, "no-master-key", false, "leave out the data directory's master key")
	return cmd
}
