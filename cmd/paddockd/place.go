package main

import (
	"cmp"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/paddock/paddock/internal/server/config"
	"github.com/paddock/paddock/internal/server/datadir"
)

// place is the flags with which every command finds the server's data.
type place struct {
	cmd          *cobra.Command
	data, config string
}

func (p *place) addFlags(cmd *cobra.Command) {
	p.cmd = cmd
	cmd.Flags().StringVar(&p.data, "data", "", "the data `DIR` (default $XDG_STATE_HOME/paddock/server)")
	cmd.Flags().StringVar(&p.config, "config", "", "the configuration `FILE`")
}

func (p *place) load() (*config.Config, datadir.Dir, error) {
	// An unset variable in a script must not mean another server's data, or no limits.
	for _, name := range []string{"data", "config"} {
		if flag := p.cmd.Flag(name); flag.Changed && flag.Value.String() == "" {
			return nil, "", fmt.Errorf("--%s is empty\ngive it a path, or leave it out", name)
		}
	}
	c, err := config.Load(p.config)
	if err != nil {
		return nil, "", err
	}
	dir, err := datadir.Locate(cmp.Or(p.data, string(c.Data)))
	c.Data = config.Path(dir)
	return c, dir, err
}
