package guest

import (
	"fmt"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/paddock/paddock/internal/link"
)

// checkLimits reads the container's own cgroup, of either version. An engine that
// cannot apply a limit only warns.
func checkLimits(want *link.Expect, root string) error {
	if key := missingLimit(want, root); key != "" {
		return fmt.Errorf("the engine has not applied %s\n"+
			"a rootless engine needs cgroup v2 with that controller delegated, and memory needs swap accounting if there is swap\n"+
			"remove the limit, or use another engine or back end", key)
	}
	return nil
}

// missingLimit returns the key of one that does not hold, or "".
func missingLimit(want *link.Expect, root string) string {
	for _, limit := range []struct {
		key   string
		asked uint64
		holds func(root string, asked uint64) bool
	}{
		{"limits.cpus", want.MilliCPUs, cpusHold},
		{"limits.memory", want.Memory, memoryHolds},
		{"limits.pids", want.Tasks, tasksHold},
	} {
		if limit.asked > 0 && !limit.holds(root, limit.asked) {
			return limit.key
		}
	}
	return ""
}

// setting returns the content of a file that commands cannot change.
func setting(path string) string {
	var fs unix.Statfs_t
	if unix.Statfs(path, &fs) != nil || fs.Flags&unix.ST_RDONLY == 0 {
		return ""
	}
	return readFile(path)
}

// atMost is false for "max", "-1" and "".
func atMost(value string, most uint64) bool {
	n, err := strconv.ParseUint(value, 10, 64)
	return err == nil && n <= most
}

func cpusHold(root string, milli uint64) bool {
	quota, period, isV2 := strings.Cut(setting(root+"/cpu.max"), " ")
	if !isV2 {
		quota, period = setting(root+"/cpu/cpu.cfs_quota_us"), setting(root+"/cpu/cpu.cfs_period_us")
	}
	length, err := strconv.ParseUint(period, 10, 64)
	return err == nil && atMost(quota, length*milli/1000)
}

func memoryHolds(root string, bytes uint64) bool {
	noSwap := strings.Count(readFile("/proc/swaps"), "\n") == 0 // only its heading
	if limit := setting(root + "/memory.max"); limit != "" {
		return atMost(limit, bytes) && (noSwap || atMost(setting(root+"/memory.swap.max"), 0))
	}
	return atMost(setting(root+"/memory/memory.limit_in_bytes"), bytes) &&
		(noSwap || atMost(setting(root+"/memory/memory.memsw.limit_in_bytes"), bytes))
}

func tasksHold(root string, tasks uint64) bool {
	return atMost(setting(root+"/pids.max")+setting(root+"/pids/pids.max"), tasks)
}
