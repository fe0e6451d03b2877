package main

import (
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
			if err := dir.Check(); err != nil {
				return err
			}
			ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
			defer stop()
			if err := backup.Create(ctx, dir, args[0], options); err != nil {
				return err
			}
			const needed = " is not in the archive, and its credentials cannot be read without it\nkeep a copy of that key elsewhere"
			if c.Vault.KeyFile != "" {
				say("the master key " + string(c.Vault.KeyFile) + needed)
			} else if _, err := os.Stat(dir.Join(datadir.MasterKey)); err == nil && !options.Secrets {
				say("the master key " + dir.Join(datadir.MasterKey) + needed + ", or add --with-secrets")
			}
			return nil
		},
	}
	where.addFlags(cmd)
	cmd.Flags().BoolVar(&options.Secrets, "with-secrets", false, "add the data directory's master key and model credentials")
	return cmd
}
