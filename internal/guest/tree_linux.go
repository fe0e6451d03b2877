package guest

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// A command's processes are told from the others by a resource limit that the kernel
// no longer uses. It is inherited whatever becomes of a process's parent, session or
// environment. A process can change it, so this tidies up; it does not confine.

const (
	markLimit = unix.RLIMIT_LOCKS
	// firstMark is too high to trouble a program that reads the limit.
	firstMark = 1 << 40
)

// markChildren marks the processes that are started from now on.
func markChildren(id uint32) {
	// Under a hard limit this fails, and only the command's process group is killed.
	_ = unix.Setrlimit(markLimit, &unix.Rlimit{Cur: firstMark + uint64(id), Max: unix.RLIM_INFINITY})
}

// killMarked goes round until none is left, since they may be forking meanwhile. It
// gives up on a process that is stuck in the kernel, which dies when it returns.
func killMarked(id uint32) {
	for deadline := time.Now().Add(time.Second); time.Now().Before(deadline); time.Sleep(time.Millisecond) {
		alive := false
		for pid, state := range stopMarked(id) {
			_ = unix.Kill(pid, unix.SIGKILL)
			alive = alive || state != 'Z'
		}
		if !alive {
			return
		}
	}
}

// stopMarked stops a command's processes, and returns their states. Under a limit on
// processes, each death would otherwise make room for a survivor's fork.
func stopMarked(id uint32) map[int]byte {
	const rounds = 20
	stopped := map[int]byte{}
	for range rounds {
		known := len(stopped)
		all, states, _ := processes()
		for _, pid := range all {
			if markOf(pid) == firstMark+uint64(id) {
				_ = unix.Kill(pid, unix.SIGSTOP)
				stopped[pid] = states[pid]
			}
		}
		if len(stopped) == known {
			break
		}
	}
	return stopped
}

func markOf(pid int) uint64 {
	var limit unix.Rlimit
	if err := unix.Prlimit(pid, markLimit, nil, &limit); errors.Is(err, unix.EPERM) {
		// The root of an image has made it another user's.
		limits, _ := os.ReadFile(fmt.Sprintf("/proc/%d/limits", pid))
		_, row, _ := strings.Cut(string(limits), "Max file locks")
		_, _ = fmt.Sscan(row, &limit.Cur)
	}
	return limit.Cur
}
