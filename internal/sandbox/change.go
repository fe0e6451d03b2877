package sandbox

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/paddock/paddock/internal/audit"
	"github.com/paddock/paddock/internal/backend"
	"github.com/paddock/paddock/internal/gateway"
	"github.com/paddock/paddock/internal/policy"
	"github.com/paddock/paddock/internal/view"
)

// inForce is the part of a sandbox that a change replaces. It is never modified.
type inForce struct {
	policy *policy.Policy
	env    []string
}

func (s *Sandbox) enforce(p *policy.Policy, env []string) {
	if imaged, ok := s.instance.(backend.Imaged); ok && s.view.Image() != "" {
		env = overlay(nil, slices.Concat(s.view.Beneath(imaged.ImageEnv()), env))
	}
	if s.ready.ProxyPort != 0 {
		env = withProxy(env, s.ready.ProxyPort)
	}
	s.current.Store(&inForce{p, env})
}

// Check finds what would keep a sandbox from starting, as far as it can be known
// without starting anything or reading a secret.
func Check(b backend.Backend, config Config) error {
	if err := backend.Check(b, config.Policy); err != nil {
		return err
	}
	if err := gateway.Check(config.Policy.Network); err != nil {
		return err
	}
	if _, err := (&Sandbox{config: config}).approvalsProgram(); err != nil {
		return err
	}
	return view.Check(config.Config)
}

// Change replaces the network and the secrets, wholly or not at all. keep is the last
// step that may fail. It returns notes for the user, and the number of connections
// that it has ended. The caller makes one change at a time.
func (s *Sandbox) Change(wanted view.Wanted, keep func() error) (notes []string, ended int, err error) {
	revision, err := s.view.Revise(wanted)
	if err != nil {
		return nil, 0, err
	}
	before, after := s.Policy().Network, revision.Effective.Network
	change, err := s.gateway.Prepare(after)
	if err != nil {
		return nil, 0, err
	}
	// Ports are only added for now: one that was given up might not be had back.
	relayed := hostPorts(before, after)
	if err := s.relay(hostPorts(before), relayed); err != nil {
		change.Abandon()
		return nil, 0, fmt.Errorf("cannot open that port inside: %w\nstop what listens on it in the sandbox, and try again", err)
	}
	// From here a port that the guest fails to give up leads nowhere: the gateway decides.
	if err := keep(); err != nil {
		change.Abandon()
		_ = s.relay(relayed, hostPorts(before))
		return nil, 0, err
	}
	s.broker.Revoke(func(rule string) bool { return withdrawn(rule, before, after) })
	revision.Commit()
	ended = change.Commit()
	s.enforce(revision.Effective, revision.Env)
	_ = s.relay(relayed, hostPorts(after))
	return revision.Notes, ended, nil
}

// RecordChange puts a change to the policy into the audit log.
func (s *Sandbox) RecordChange(what, effect string) {
	s.record(audit.Event{Kind: audit.Change, Target: what, Reason: effect})
}

func hostPorts(networks ...policy.Network) (ports []uint16) {
	for _, network := range networks {
		for _, port := range network.HostPorts {
			ports = append(ports, port.Value)
		}
		if network.Model.Local() {
			ports = append(ports, network.Model.Port)
		}
	}
	slices.Sort(ports)
	return slices.Compact(ports)
}

// withdrawn reports whether a change takes away a rule that allowed an approved host.
// The approval would otherwise keep it open.
func withdrawn(approved string, before, after policy.Network) bool {
	rule, err := policy.ParseHostRule(approved)
	if err != nil {
		return true
	}
	host, ports := cmp.Or(rule.Name, rule.Prefix.Addr().String()), []uint16{0}
	for _, allow := range before.Allow {
		ports = append(ports, allow.Value.Port)
	}
	for _, requests := range before.Rules {
		ports = append(ports, requests.Value.Host.Port)
	}
	return slices.ContainsFunc(ports, func(port uint16) bool {
		port = cmp.Or(rule.Port, port, 443)
		return before.Decide(host, port).Allowed && !after.Decide(host, port).Allowed
	})
}
