package backend

import (
	"errors"
	"fmt"
	"os"

	"github.com/paddock/paddock/internal/link"
	"github.com/paddock/paddock/internal/policy"
)

// ErrOutOfMemory is what an Instance's Explain wraps when the guest itself was killed
// for want of memory.
var ErrOutOfMemory = errors.New("out of memory")

// Limits says which of the policy's limits a back end applies.
type Limits struct {
	// Pids is applied as Tasks gives it.
	CPUs, Memory, Pids bool
	// Disk says that every Tmpfs gets its Size, /dev/shm too, and that all else which
	// the sandbox can write is a Bind or lies in its own directory.
	Disk bool
	// OwnKernel says that the kernel is the sandbox's own. Its memory then has an end
	// even with no limit, and each kill for want of it is the sandbox's.
	OwnKernel bool
}

// Limited is an Instance that can see the guest's cgroup and process from outside. Any
// other guest is asked for its counts.
type Limited interface {
	// Counts still answers once the guest has ended.
	Counts() link.Counts
	// OpenScore opens the guest's oom_score_adj, for link.Limit.
	OpenScore() (*os.File, error)
}

// Serving is an Instance whose files are held open by processes that the host can see. Any
// other guest is asked about its deleted files.
type Serving interface {
	FindUnlinked(*link.FindUnlinked) (bytes uint64, err error)
}

// Tasks returns the limit on a cgroup that holds the guest and its commands, or 0.
func Tasks(l policy.Limits) int {
	if l.Pids.Value == 0 {
		return 0
	}
	return l.Pids.Value + link.GuestThreads
}

func checkLimits(b Backend, l policy.Limits) error {
	has := b.Features().Limits
	for _, need := range []struct {
		key     string
		origin  policy.Origin
		lacking bool
	}{
		{"limits.cpus", l.CPUs.Origin, l.CPUs.Value > 0 && !has.CPUs},
		{"limits.memory", l.Memory.Origin, l.Memory.Value > 0 && !has.Memory},
		{"limits.pids", l.Pids.Origin, l.Pids.Value > 0 && !has.Pids},
		{"limits.disk", l.Disk.Origin, l.Disk.Value > 0 && !has.Disk},
	} {
		if need.lacking {
			return fmt.Errorf("%s: the %s back end cannot enforce %s\nremove the limit, or use another back end", need.origin, b.Name(), need.key)
		}
	}
	return nil
}
