package config

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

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

func (w Workspace) check() error {
	if w.Concurrency < 0 {
		return errors.New("concurrency: must be at least 1")
	}
	if most := w.SpendingCapUSD; most != nil && (math.IsNaN(*most) || *most < 0 || *most > 1e9) {
		return errors.New("spending_cap_usd: must be from 0 to 1000000000; leave it out for no cap")
	}
	return nil
}
