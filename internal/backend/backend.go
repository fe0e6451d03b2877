// Package backend is the interface between the host side and the ways of
// isolating a guest.
package backend

import (
	"fmt"

	"github.com/paddock/paddock/internal/link"
	"github.com/paddock/paddock/internal/plan"
	"github.com/paddock/paddock/internal/policy"
)

// Backend starts a guest somewhere isolated, where the link is its only way out.
type Backend interface {
	Name() string
	// Features declares what the back end can enforce.
	Features() Features
	// Start returns a guest that is ready for link.Setup. The plan is still being
	// made when Start is called: do what needs none before calling awaitPlan.
	Start(awaitPlan func() (plan.Plan, error)) (Instance, error)
}

// Instance is a started guest.
type Instance interface {
	Link() link.Conn
	// Restore applies covers again after the host has replaced their files. If
	// it fails, the sandbox is stopped.
	Restore([]plan.Cover) error
	// Stop ends every process inside, and returns when none is left. It may be
	// called more than once.
	Stop()
	// Explain adds what the back end knows to an error that ended the sandbox.
	Explain(error) error
}

// Features are the parts of a policy that not every back end can enforce. The
// rest are the guest's and the gateway's work, and hold everywhere.
type Features struct {
	// HostPaths is showing the host's files inside.
	HostPaths bool
	// Covers is hiding such files, and keeping some read-only.
	Covers bool
}

// Check names the first rule that a back end cannot enforce.
func Check(b Backend, p *policy.Policy) error {
	features := b.Features()
	var mounts []policy.Setting[string]
	for _, mount := range p.Mounts {
		mounts = append(mounts, policy.Setting[string]{Value: mount.Value.At, Origin: mount.Origin})
	}
	for _, need := range []struct {
		key   string
		rules []policy.Setting[string]
		has   bool
	}{
		{"files.read", p.Files.Read, features.HostPaths},
		{"files.write", p.Files.Write, features.HostPaths},
		{"mounts", mounts, features.HostPaths},
		{"files.readonly", p.Files.Readonly, features.Covers},
		{"files.hide", p.Files.Hide, features.Covers},
	} {
		if len(need.rules) > 0 && !need.has {
			return fmt.Errorf("%s: the %s back end cannot enforce %s %q\nremove the rule, or use another back end",
				need.rules[0].Origin, b.Name(), need.key, need.rules[0].Value)
		}
	}
	return nil
}
