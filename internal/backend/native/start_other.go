//go:build !linux

package native

import (
	"fmt"
	"runtime"

	"github.com/paddock/paddock/internal/backend"
	"github.com/paddock/paddock/internal/plan"
)

// Start says that the back end does not exist here.
func (Backend) Start(func() (plan.Plan, error)) (backend.Instance, error) {
	return nil, fmt.Errorf("the native back end exists only on Linux, and this is %s\n"+
		"use --backend container, or run paddock inside a Linux virtual machine", runtime.GOOS)
}

// Close does nothing.
func (Backend) Close() {}
