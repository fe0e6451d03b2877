package vminit

import (
	"errors"
	"fmt"
	"os"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/paddock/paddock/internal/cgroup"
	"github.com/paddock/paddock/internal/link"
)

// Memory needs no cgroup: it is bounded by the size of the machine.
const (
	cgroupRoot     = "/cgroup"
	commandsCgroup = cgroupRoot + "/commands"
)

// applyLimits puts one thread of the guest's in a cgroup: the one that commands start from.
// So a fork bomb cannot keep the guest from making a thread.
func applyLimits(pid int, boot *link.Boot) error {
	if boot.Pids == 0 && boot.MilliCPUs == 0 {
		return nil
	}
	err := errors.Join(mount("cgroup2", cgroupRoot, "cgroup2", unix.MS_NOSUID|unix.MS_NODEV, ""), os.Mkdir(commandsCgroup, 0o755))
	set := func(path, value string) {
		if err == nil {
			err = os.WriteFile(path, []byte(value), 0)
		}
	}
	set(commandsCgroup+"/cgroup.type", "threaded")
	if boot.Pids > 0 {
		set(cgroupRoot+"/cgroup.subtree_control", "+pids")
		set(commandsCgroup+"/pids.max", strconv.FormatUint(boot.Pids+1, 10))
	}
	if boot.MilliCPUs > 0 {
		set(cgroupRoot+"/cgroup.subtree_control", "+cpu")
		set(commandsCgroup+"/cpu.max", fmt.Sprint(boot.MilliCPUs*100, " 100000"))
	}
	set(commandsCgroup+"/cgroup.threads", strconv.Itoa(pid))
	if err != nil {
		return fmt.Errorf("the VM's kernel cannot enforce the limits: %w", err)
	}
	return nil
}

func counts() *link.Counts {
	return &link.Counts{Kills: cgroup.KernelKills(), Forks: cgroup.Forks(commandsCgroup)}
}

// openScore returns what link.Limit takes: the guest's own /proc may be read-only.
func openScore(pid int) []*os.File {
	file, err := os.OpenFile(fmt.Sprintf("/proc/%d/oom_score_adj", pid), os.O_WRONLY, 0)
	if err != nil {
		return nil
	}
	return []*os.File{file}
}
