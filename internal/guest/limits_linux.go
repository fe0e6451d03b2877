package guest

import (
	"os"
	"runtime"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/paddock/paddock/internal/cgroup"
	"github.com/paddock/paddock/internal/confine"
	"github.com/paddock/paddock/internal/link"
)

// score is this process's oom_score_adj, under a limit on memory, and ownScore its value
// at the start. Only the thread that starts commands uses them.
var (
	score    *os.File
	ownScore []byte
)

// limit keeps the guest alive when commands have used up a limit.
func limit(m *link.Limit, attached []*os.File) error {
	if m.Pids {
		makeThreads(link.GuestThreads)
	}
	if m.Memory {
		// The kernel refuses a value below an inherited floor, which may be above 0.
		if ownScore, _ = os.ReadFile("/proc/self/oom_score_adj"); len(ownScore) > 0 {
			score = openScore(attached)
		}
	}
	if m.Disk {
		return confine.RefusePreallocation()
	}
	return nil
}

// openScore may return nil. The kernel then goes by size alone, which mostly spares us.
func openScore(attached []*os.File) *os.File {
	if len(attached) > 0 {
		fd, _ := unix.FcntlInt(attached[0].Fd(), unix.F_DUPFD_CLOEXEC, 0)
		return os.NewFile(uintptr(fd), "oom_score_adj")
	}
	// The file is root's while we cannot be traced. Nothing runs yet that could try.
	_ = unix.Prctl(unix.PR_SET_DUMPABLE, 1, 0, 0, 0)
	file, _ := os.OpenFile("/proc/self/oom_score_adj", os.O_WRONLY, 0)
	if err := unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0); err != nil {
		panic(err)
	}
	return file
}

// preferChildren makes what is started until undo the first to be killed for memory.
func preferChildren() (undo func()) {
	if score == nil {
		return func() {}
	}
	_, _ = score.WriteString("1000")
	return func() { _, _ = score.Write(ownScore) } // it has had that value, so it may
}

// makeThreads brings this process to so many threads. Go crashes if it cannot make one
// when it wants to, but it keeps those that fall idle.
func makeThreads(total int) {
	release := make(chan struct{})
	var done sync.WaitGroup
	for range total {
		if threads, _ := os.ReadDir("/proc/self/task"); len(threads) >= total {
			break
		}
		locked := make(chan struct{})
		done.Go(func() {
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			close(locked)
			<-release
		})
		<-locked
	}
	close(release)
	done.Wait()
}

// counts reads a container's own cgroup, of either version.
func counts(m *link.Count) *link.Counts {
	const root = "/sys/fs/cgroup"
	c := &link.Counts{Kills: cgroup.Kills(root) + cgroup.Kills(root+"/memory"), Forks: cgroup.Forks(root) + cgroup.Forks(root+"/pids")}
	if m.Kernel {
		c.Kills = cgroup.KernelKills()
	}
	return c
}
