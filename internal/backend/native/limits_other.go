//go:build !linux

package native

import (
	"github.com/paddock/paddock/internal/backend"
	"github.com/paddock/paddock/internal/plan"
)

func (b limited) startInCgroup(awaitPlan func() (plan.Plan, error)) (backend.Instance, error) {
	return b.Backend.Start(awaitPlan)
}
