package cgroup

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/paddock/paddock/internal/hostcmd"
)

// patience is how long systemd has to answer.
const patience = 30 * time.Second

// managed reports whether systemd has kept a cgroup to itself. It would then be free to
// take the controllers from its children, even if the user can write there.
func managed(own place, environ []string) bool {
	if _, err := os.Stat("/run/systemd/system"); err != nil {
		return false
	}
	for _, dir := range own.lineage() {
		if name := path.Base(dir); strings.HasSuffix(name, ".scope") || strings.HasSuffix(name, ".service") {
			return !marked(dir) && !saidToBeDelegated(dir, environ)
		}
	}
	return false
}

// marked goes by the marks that systemd sets on the cgroup of a unit that it has delegated.
func marked(dir string) bool {
	return slices.ContainsFunc([]string{"user.delegate", "trusted.delegate"}, func(name string) bool {
		value := make([]byte, 1)
		n, _ := unix.Getxattr(dir, name, value)
		return n == 1 && value[0] == '1'
	})
}

// saidToBeDelegated asks the unit's manager. A user's sets no mark in version 252, and
// an older system's sets only the one that root alone can read.
func saidToBeDelegated(dir string, environ []string) bool {
	if os.Geteuid() == 0 || !isMine(dir) {
		return false
	}
	manager := "--system"
	if strings.Contains(path.Dir(dir), "/user@") {
		manager = "--user"
	}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	said, err := systemRunner(environ).Output(ctx, []string{"systemctl", manager, "show", "--property=Delegate", "--", path.Base(dir)}, nil)
	return err == nil && strings.TrimSpace(string(said)) == "Delegate=yes"
}

// systemRunner runs the system's own programs: the user's PATH may lead into a workspace.
func systemRunner(environ []string) hostcmd.Runner {
	return hostcmd.Runner{Environ: append(slices.Clip(environ), "PATH=/usr/bin:/bin:/run/current-system/sw/bin"), Writable: func(string) bool { return false }}
}

// confineInScope has systemd make a scope for the process. It removes that when it is empty.
func (g *Group) confineInScope(own place, pid int, limits Limits, controllers, environ []string) error {
	scope, err := startScope(g.name+".scope", own, pid, environ)
	if err != nil {
		return &Error{controllers[0], fmt.Errorf("systemd gave no cgroup: %w", err), "log in so that systemctl --user works, or " + fixDelegate}
	}
	tasks, err := leftBehind(own, scope)
	if err != nil {
		return &Error{controllers[0], err, "give the unit that paddock runs in Delegate=yes"}
	}
	if tasks > 0 && (limits.Tasks == 0 || tasks < limits.Tasks) {
		limits.Tasks = tasks
		controllers = limits.controllers()
	}
	return g.confineUnified(scope.dir, pid, limits, controllers)
}

func startScope(unit string, own place, pid int, environ []string) (place, error) {
	deadline := time.Now().Add(patience)
	ctx, cancel := context.WithDeadline(context.Background(), deadline)
	defer cancel()
	manager := "--user"
	if os.Geteuid() == 0 {
		manager = "--system"
	}
	properties := [][]string{
		{"PIDs", "au", "1", strconv.Itoa(pid)}, {"Delegate", "b", "true"}, {"Description", "s", "Paddock sandbox"},
		{"CollectMode", "s", "inactive-or-failed"}, {"TasksMax", "t", "18446744073709551615"},
	}
	if slice := sliceOf(own.dir, manager == "--user"); slice != "" {
		properties = append(properties, []string{"Slice", "s", slice})
	}
	args := slices.Concat([]string{
		"busctl", manager, "--", "call", "org.freedesktop.systemd1", "/org/freedesktop/systemd1", "org.freedesktop.systemd1.Manager",
		"StartTransientUnit", "ssa(sv)a(sa(sv))", unit, "fail", strconv.Itoa(len(properties)),
	}, slices.Concat(properties...), []string{"0"})
	if _, err := systemRunner(environ).Output(ctx, args, nil); err != nil {
		if failed, ok := errors.AsType[*hostcmd.Error](err); ok && failed.Stderr != "" {
			said, _, _ := strings.Cut(failed.Stderr, "\n")
			err = errors.New(said)
		}
		return place{}, err
	}
	// The call only queues the job.
	all, scope := mounts(), place{}
	if !until(deadline, func() bool {
		scope, _ = locate(membershipsOf(pid), all, Pids)
		return path.Base(scope.dir) == unit
	}) {
		return place{}, fmt.Errorf("%s did not start", unit)
	}
	return scope, nil
}

// sliceOf returns the nearest of a manager's slices that holds a cgroup, or "".
func sliceOf(dir string, user bool) (slice string) {
	system, users, _ := strings.Cut(dir, "/user@")
	if dir = system; user {
		dir = users
	}
	for name := range strings.SplitSeq(dir, "/") {
		if strings.HasSuffix(name, ".slice") {
			slice = name
		}
	}
	return slice
}

// leftBehind refuses a scope that is out of reach of a limit on the caller. Nearly every
// unit has one on tasks, so the lowest of those is returned, for the scope to repeat.
func leftBehind(own, scope place) (tasks int, err error) {
	for _, dir := range own.lineage() {
		if slices.Contains(scope.lineage(), dir) {
			break
		}
		for _, name := range []string{"memory.max", "memory.high", "memory.swap.max", "cpu.max", "io.max", "cpuset.cpus", "cpuset.mems"} {
			if value := read(dir + "/" + name); value != "" && !strings.HasPrefix(value, "max") {
				return 0, fmt.Errorf("a scope from systemd would escape the limit in %s/%s", dir, name)
			}
		}
		if n, err := strconv.Atoi(read(dir + "/pids.max")); err == nil && (tasks == 0 || n < tasks) {
			tasks = n
		}
	}
	return tasks, nil
}
