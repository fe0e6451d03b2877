//go:build !linux

package vm

import (
	"fmt"
	"runtime"

	"github.com/paddock/paddock/internal/backend"
	"github.com/paddock/paddock/internal/plan"
)

// Start says that the back end does not exist here.
func (Backend) Start(func() (plan.Plan, error)) (backend.Instance, error) {
	return nil, fmt.Errorf("the vm back end exists only on Linux, and this is %s\nuse --backend container", runtime.GOOS)
}
