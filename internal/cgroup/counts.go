// Package cgroup holds a process and all that it starts to limits on CPU, memory and
// processes, and reads how often they were reached.
package cgroup

import (
	"os"
	"strconv"
	"strings"
)

// Kills counts the processes that were killed for want of memory in a cgroup of either
// version. It is 0 if dir is not one, or has no memory controller.
func Kills(dir string) uint64 {
	return counter(dir+"/memory.events", "oom_kill") + counter(dir+"/memory.oom_control", "oom_kill")
}

// Forks counts the processes and threads that a cgroup's limit has refused.
func Forks(dir string) uint64 { return counter(dir+"/pids.events", "max") }

// KernelKills counts every kill for want of memory since the boot.
func KernelKills() uint64 { return counter("/proc/vmstat", "oom_kill") }

func counter(path, name string) uint64 {
	for line := range strings.Lines(read(path)) {
		if value, ok := strings.CutPrefix(line, name+" "); ok {
			n, _ := strconv.ParseUint(strings.TrimSpace(value), 10, 64)
			return n
		}
	}
	return 0
}

// read takes a file that is not there for an empty one.
func read(path string) string {
	data, _ := os.ReadFile(path)
	return strings.TrimSpace(string(data))
}
