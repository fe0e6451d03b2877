package native

import (
	"bytes"
	"fmt"
	"os"
	"strconv"

	"github.com/paddock/paddock/internal/backend"
)

// Children lists the processes that the first one of an Outer sandbox has started.
func Children(outer backend.Instance) (pids []int, err error) {
	parent := outer.(*instance).pid //nolint:forcetypeassert // Outer makes no other
	// Not every kernel has /proc/PID/task/TID/children.
	entries, err := os.ReadDir("/proc")
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		// The state and the parent follow the name, which is in brackets and may hold anything.
		stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
		if fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:]); len(fields) > 1 && string(fields[1]) == strconv.Itoa(parent) {
			pids = append(pids, pid)
		}
	}
	return pids, err
}
