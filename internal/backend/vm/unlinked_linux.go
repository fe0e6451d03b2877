package vm

import (
	"github.com/paddock/paddock/internal/backend/native"
	usage "github.com/paddock/paddock/internal/disk"
	"github.com/paddock/paddock/internal/link"
)

// FindUnlinked looks at QEMU and the file servers, since only they can hold a file of
// the host's. The VM's word is not needed.
func (i *instance) FindUnlinked(m *link.FindUnlinked) (uint64, error) {
	pids, err := native.Children(i.jail)
	if err != nil {
		return 0, err
	}
	shared := func(paths []string) (all []string) {
		for _, path := range paths {
			all = append(all, sharedDir+path)
		}
		return all
	}
	return usage.Unlinked(pids, shared(m.Under), shared(m.Except))
}
