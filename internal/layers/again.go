package layers

import (
	"slices"

	"github.com/paddock/paddock/internal/policy"
)

// ingredients are the layers under the flags, as Load read them.
type ingredients struct {
	profiles []*policy.Policy
	// files holds each untrusted one together with its profiles.
	files []layer
	asked askedMode
}

// WithFlags returns the network and the secrets that Load would have given with
// another strongest layer. It reads no file, and applies no further profile.
func (r *Result) WithFlags(flags *policy.Policy) (policy.Network, []policy.Setting[policy.Secret]) {
	all := append(slices.Clip(r.read.files), layer{Policy: flags})
	l := &loader{request: Request{Flags: flags, Notify: func(string) {}}}
	l.Policy = policy.Merge(slices.Concat([]*policy.Policy{policy.Default()}, r.read.profiles, trusted(all))...)
	l.holdMode(r.read.asked)
	for i, layer := range all {
		if layer.untrusted {
			l.Policy, _ = policy.Narrow(l.Policy, yielding(layer.Policy, policy.Merge(trusted(all[i:])...)))
		}
	}
	return l.Policy.Network, l.Policy.Secrets
}

// yielding makes an untrusted layer no stronger than it would be if it were trusted.
func yielding(untrusted, later *policy.Policy) *policy.Policy {
	p := policy.Merge(untrusted)
	if later.Network.Mode.Value != "" {
		p.Network.Mode = policy.Setting[policy.Mode]{}
	}
	p.Limits.YieldTo(later.Limits)
	return p
}
