package box

import (
	"github.com/paddock/paddock/internal/policy"
	"github.com/paddock/paddock/internal/server/wire"
)

// Ceiling describes a workspace's ceiling as it is in force. It leaves out all that tells of the host: paths, variables and pins.
func (m *Manager) Ceiling(workspace string, withHosts bool) wire.Ceiling {
	p := m.ceiling(workspace).policy
	c := wire.Ceiling{
		Backend: m.config.Backend, NetworkMode: string(p.Network.Mode.Value),
		CPUs: ifSet(p.Limits.CPUs.Value), Processes: ifSet(p.Limits.Pids.Value), TimeSeconds: ifSet(p.Limits.Time.Value.Seconds()),
		MemoryBytes: ifSet(uint64(p.Limits.Memory.Value)), DiskBytes: ifSet(uint64(p.Limits.Disk.Value)),
	}
	if withHosts {
		c.Hosts = &wire.CeilingHosts{Allow: ruleTexts(p.Network.Allow), Deny: ruleTexts(p.Network.Deny)}
	}
	return c
}

func ifSet[T int | uint64 | float64](limit T) *T {
	if limit == 0 {
		return nil
	}
	return &limit
}

func ruleTexts(rules []policy.Setting[policy.HostRule]) []string {
	texts := make([]string, len(rules))
	for i, rule := range rules {
		texts[i] = rule.Value.String()
	}
	return texts
}
