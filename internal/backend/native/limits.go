package native

import (
	"github.com/paddock/paddock/internal/backend"
	"github.com/paddock/paddock/internal/plan"
	"github.com/paddock/paddock/internal/policy"
)

// limited is the back end for a user's sandbox. A plain Backend, which is what Paddock's
// own helpers get, neither applies nor declares a limit.
type limited struct {
	Backend
	limits  policy.Limits
	environ []string
}

// Within returns the back end that applies limits. environ is the host's.
func (b Backend) Within(limits policy.Limits, environ []string) backend.Backend {
	return limited{b, limits, environ}
}

func (b limited) Features() backend.Features {
	features := b.Backend.Features()
	features.Limits = backend.Limits{CPUs: true, Memory: true, Pids: true, Disk: true}
	return features
}

func (b limited) Start(awaitPlan func() (plan.Plan, error)) (backend.Instance, error) {
	if b.limits.CPUs.Value == 0 && b.limits.Memory.Value == 0 && b.limits.Pids.Value == 0 {
		return b.Backend.Start(awaitPlan)
	}
	return b.startInCgroup(awaitPlan)
}
