package config

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/pelletier/go-toml/v2"

	"github.com/paddock/paddock/internal/policy"
	"github.com/paddock/paddock/internal/server/store"
)

func (c *Config) check() error {
	switch {
	case (c.TLS.CertFile == "") != (c.TLS.KeyFile == ""):
		return errors.New("tls: set both cert_file and key_file")
	case c.TLS.CertFile != "" && c.TLS.EndedByProxy:
		return errors.New("tls: set either cert_file or ended_by_proxy")
	case !slices.Contains([]string{"debug", "info", "warn", "error"}, c.Log.Level):
		return errors.New("log.level: must be debug, info, warn or error")
	case !slices.Contains([]string{policy.BackendNative, policy.BackendContainer, policy.BackendVM}, c.Sandbox.Backend):
		return errors.New("sandbox.backend: must be native, container or vm")
	case c.Limits.Requests < 1:
		return errors.New("limits.requests: must be at least 1")
	case c.Limits.Stall < Duration(time.Second):
		return errors.New(`limits.stall: must be at least "1s"`)
	case c.Defaults.Concurrency < 1:
		return errors.New("defaults.concurrency: must be at least 1")
	}
	if err := c.Defaults.check(); err != nil {
		return fmt.Errorf("defaults.%w", err)
	}
	for _, name := range slices.Sorted(maps.Keys(c.Workspaces)) {
		if err := store.CheckWorkspace(name); err != nil {
			return fmt.Errorf("workspaces: %w", err)
		}
		if err := c.Workspaces[name].check(); err != nil {
			return fmt.Errorf("workspaces.%s.%w", name, err)
		}
	}
	return nil
}

// checkZeros refuses a concurrency that is written as 0, which would pass for one that is left out.
func checkZeros(data []byte) error {
	var given struct {
		Workspaces map[string]struct{ Concurrency *int }
	}
	_ = toml.Unmarshal(data, &given) // it has been decoded once
	for name, workspace := range given.Workspaces {
		if workspace.Concurrency != nil && *workspace.Concurrency == 0 {
			return fmt.Errorf("workspaces.%s.concurrency: must be at least 1; leave it out for the default", name)
		}
	}
	return nil
}

func (w Workspace) check() error {
	if w.Concurrency < 0 {
		return errors.New("concurrency: must be at least 1")
	}
	if most := w.SpendingCapUSD; most != nil && (math.IsNaN(*most) || *most < 0 || *most > 1e9) {
		return errors.New("spending_cap_usd: must be from 0 to 1000000000; leave it out for no cap")
	}
	return nil
}
