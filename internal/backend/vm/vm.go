// Package vm isolates a guest in QEMU's microvm, under a kernel of its own. QEMU and its
// file servers run in a native sandbox, whose mounts enforce the file policy.
package vm

import (
	"github.com/paddock/paddock/internal/backend"
	"github.com/paddock/paddock/internal/policy"
)

// Backend is the vm back end.
type Backend struct{ backend.Config }

// Name returns "vm".
func (Backend) Name() string { return policy.BackendVM }

// Features returns every feature. Those of an image need one.
func (b Backend) Features() backend.Features {
	return backend.Features{
		HostPaths: true, Covers: true, Image: b.hasImage(), Root: b.hasImage(),
		Limits: backend.Limits{CPUs: true, Memory: true, Pids: true, Disk: true, OwnKernel: true},
	}
}

func (b Backend) hasImage() bool {
	name := b.Policy.Isolation.Image.Value
	return name != "" && name != policy.HostImage
}
