package cgroup

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
)

// period is the time, in microseconds, over which a CPU limit is kept.
const period = 100_000

func (l Limits) applyUnified(dir, controller string) error {
	switch controller {
	case CPU:
		return write(dir, "cpu.max", fmt.Sprint(int64(l.CPUs*period), " ", period))
	case Memory:
		if err := write(dir, "memory.max", fmt.Sprint(l.Memory)); err != nil {
			return err
		}
		return limitSwap(dir, "memory.swap.max", "0")
	}
	return write(dir, "pids.max", fmt.Sprint(l.Tasks))
}

func (l Limits) applySeparate(p place, controller string) error {
	switch controller {
	case CPU:
		// This version refuses a share that is larger than one above it.
		cpus := l.CPUs
		for _, dir := range p.lineage() {
			quota, _ := strconv.ParseFloat(read(dir+"/cpu.cfs_quota_us"), 64)
			if over, _ := strconv.ParseFloat(read(dir+"/cpu.cfs_period_us"), 64); quota > 0 && over > 0 {
				cpus = min(cpus, quota/over)
			}
		}
		return errors.Join(write(p.dir, "cpu.cfs_period_us", fmt.Sprint(period)), write(p.dir, "cpu.cfs_quota_us", fmt.Sprint(int64(cpus*period))))
	case Memory:
		// A parent's choice to hang rather than kill would be inherited.
		if err := errors.Join(write(p.dir, "memory.oom_control", "0"), write(p.dir, "memory.limit_in_bytes", fmt.Sprint(l.Memory))); err != nil {
			return err
		}
		return limitSwap(p.dir, "memory.memsw.limit_in_bytes", fmt.Sprint(l.Memory))
	}
	return write(p.dir, "pids.max", fmt.Sprint(l.Tasks))
}

// limitSwap lets a kernel that does not count swap pass only if it has none.
func limitSwap(dir, name, value string) error {
	err := write(dir, name, value)
	if !errors.Is(err, os.ErrNotExist) {
		return err
	}
	if strings.Contains(read("/proc/swaps"), "\n") {
		return errors.New("swap is in use, and the kernel does not count it unless it is booted with swapaccount=1")
	}
	return nil
}
