package main

import (
	"cmp"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/paddock/paddock/internal/server/config"
	"github.com/paddock/paddock/internal/server/datadir"
	"github.com/paddock/paddock/internal/server/store"
)

// place is the flags with which every command finds the server's data.
type place struct {
	cmd          *cobra.Command
	data, config string
	database     string
}

// databaseVariable names the database where a flag would show its password to other users.
const databaseVariable = "PADDOCKD_DATABASE"

// inheritedDatabase is taken out of the environment, so that no sandbox and no other program gets it.
var inheritedDatabase = func() string {
	defer os.Unsetenv(databaseVariable) //nolint:errcheck // it fails only for a bad name
	return os.Getenv(databaseVariable)
}()

func (p *place) addFlags(cmd *cobra.Command) {
	p.cmd = cmd
	cmd.Flags().StringVar(&p.data, "data", "", "the data `DIR` (default $XDG_STATE_HOME/paddock/server)")
	cmd.Flags().StringVar(&p.config, "config", "", "the configuration `FILE`")
}

// addStoreFlags is addFlags for a command that opens the database.
func (p *place) addStoreFlags(cmd *cobra.Command) {
	p.addFlags(cmd)
	cmd.Flags().StringVar(&p.database, "database", "", "a PostgreSQL database's `URL` (default $"+databaseVariable+", or else SQLite)")
}

// chooseDatabase puts the flag before the variable, and that before the file.
func (p *place) chooseDatabase(c *config.Config) error {
	source, url := databaseVariable, inheritedDatabase
	if flag := p.cmd.Flag("database"); flag == nil {
		return nil
	} else if flag.Changed {
		source, url = "--database", p.database
	} else if url == "" {
		return nil
	}
	if err := store.CheckURL(url); err != nil {
		return fmt.Errorf("%s %w", source, err)
	}
	c.Database.URL = url
	return nil
}

func (p *place) load() (*config.Config, datadir.Dir, error) {
	// An unset variable in a script must not mean another server's data, or no limits.
	for _, name := range []string{"data", "config"} {
		if flag := p.cmd.Flag(name); flag.Changed && flag.Value.String() == "" {
			return nil, "", fmt.Errorf("--%s is empty\ngive it a path, or leave it out", name)
		}
	}
	c, err := config.Load(p.config)
	if err == nil {
		err = p.chooseDatabase(c)
	}
	if err != nil {
		return nil, "", err
	}
	dir, err := datadir.Locate(cmp.Or(p.data, string(c.Data)))
	c.Data = config.Path(dir)
	return c, dir, err
}
