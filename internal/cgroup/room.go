package cgroup

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"
)

// In version 2, only the root may both hold processes and limit its children. So those
// of the caller's cgroup wait in a child with no limits, until its last group has gone.
const callersName = prefix + "callers"

// leaving is how long a process may take to end.
const leaving = 10 * time.Second

// enable gives a locked cgroup's children some controllers.
func enable(dir string, controllers []string) (err error) {
	missing := slices.DeleteFunc(slices.Clone(controllers), func(c string) bool { return listed(dir+"/cgroup.subtree_control", c) })
	if len(missing) == 0 {
		return nil
	}
	// A process that is ending is no longer listed, but keeps the cgroup busy until it has gone.
	until(time.Now().Add(leaving), func() bool {
		if err = vacate(dir); err != nil {
			return true
		}
		err = write(dir, "cgroup.subtree_control", "+"+strings.Join(missing, " +"))
		return !errors.Is(err, syscall.EBUSY)
	})
	return err
}

func vacate(dir string) error {
	if isRoot(dir) || read(dir+"/cgroup.procs") == "" {
		return nil
	}
	if err := os.Mkdir(dir+"/"+callersName, 0o755); err != nil && !errors.Is(err, os.ErrExist) {
		return err
	}
	if err := moveAll(dir, dir+"/"+callersName); err != nil {
		return fmt.Errorf("cannot move the other processes of %s out of the way: %w", dir, err)
	}
	return nil
}

func isRoot(dir string) bool { return read(dir+"/cgroup.type") == "" }

// restore undoes enable in a locked cgroup, once no group needs it.
func restore(dir string) {
	callers := dir + "/" + callersName
	if _, err := os.Stat(callers); err != nil || len(groupsIn(dir)) > 0 {
		return
	}
	for controller := range strings.FieldsSeq(read(dir + "/cgroup.subtree_control")) {
		if write(dir, "cgroup.subtree_control", "-"+controller) != nil {
			return // something else has come to rely on it
		}
	}
	if moveAll(callers, dir) == nil {
		_ = os.Remove(callers) // or the next one to tidy will
	}
}

// moveAll goes round, since the processes may be forking or exiting meanwhile.
func moveAll(from, to string) error {
	for range 200 {
		pids := strings.Fields(read(from + "/cgroup.procs"))
		if len(pids) == 0 {
			return nil
		}
		for _, pid := range pids {
			if pid == "0" {
				return errors.New("one is outside this PID namespace")
			}
			// A move is slow, and would fetch back one that systemd has taken away since the listing.
			if !listed(from+"/cgroup.procs", pid) {
				continue
			}
			if err := write(to, "cgroup.procs", pid); err != nil && !errors.Is(err, syscall.ESRCH) {
				return err
			}
		}
		pause()
	}
	return errors.New("more keep coming")
}
