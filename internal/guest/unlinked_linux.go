package guest

import (
	"github.com/paddock/paddock/internal/disk"
	"github.com/paddock/paddock/internal/link"
)

// findUnlinked adds up the deleted files that processes hold open. It has to run on the
// thread that starts commands: before Landlock's ABI 8 each thread has a domain of its
// own, and no other may look at their descriptors.
func findUnlinked(m *link.FindUnlinked) *link.Unlinked {
	all, _, _ := processes()
	bytes, _ := disk.Unlinked(all, m.Under, m.Except) // a process may have made itself untraceable
	return &link.Unlinked{Bytes: bytes}
}
