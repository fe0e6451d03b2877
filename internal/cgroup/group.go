package cgroup

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path"
	"slices"
	"strconv"
	"time"
)

// The controllers.
const (
	CPU    = "cpu"
	Memory = "memory"
	Pids   = "pids"
)

// Limits are each 0 for none.
type Limits struct {
	CPUs   float64
	Memory uint64
	// Tasks counts processes and threads.
	Tasks int
}

func (l Limits) controllers() (names []string) {
	if l.Memory > 0 {
		names = append(names, Memory)
	}
	if l.CPUs > 0 {
		names = append(names, CPU)
	}
	if l.Tasks > 0 {
		names = append(names, Pids)
	}
	return names
}

// Error is a limit that cannot be applied.
type Error struct {
	Controller string
	Err        error
	// Fix says what would let it be.
	Fix string
}

func (e *Error) Error() string { return e.Err.Error() }
func (e *Error) Unwrap() error { return e.Err }

const (
	fixDelegate = "run paddock in a cgroup that is delegated to you, as systemd-run --user --scope -p Delegate=yes does"
	fixVersion1 = "run paddock in a cgroup that you can write, or boot with cgroup v2"
)

// Group is one process's cgroup, in each hierarchy that its limits need.
type Group struct {
	name string
	// dirs are by controller.
	dirs map[string]string
	// made are locked for as long as they are open, which tells them from a crash's.
	made []*os.File
}

// Confine moves a process that has started nothing yet into a new cgroup, below this
// process's own, so that every limit on that still holds. Where that is systemd's to
// manage, it asks systemd, which it finds by environ. Every error is an *Error.
//
// The caller calls Remove once the process has ended, also after an error.
func Confine(pid int, limits Limits, environ []string) (*Group, error) {
	g := &Group{name: fmt.Sprintf("%s%016x", prefix, rand.Uint64()), dirs: map[string]string{}}
	all, memberships := mounts(), membershipsOf(os.Getpid())
	var unified place
	var shared []string
	for _, controller := range limits.controllers() {
		own, ok := locate(memberships, all, controller)
		switch {
		case !ok:
			return g, &Error{controller, errors.New("this process's cgroup is not mounted"), "mount cgroup2 on /sys/fs/cgroup"}
		case own.unified:
			unified, shared = own, append(shared, controller)
		default:
			if err := g.confineSeparate(own, controller, pid, limits); err != nil {
				return g, &Error{controller, err, fixVersion1}
			}
		}
	}
	if len(shared) == 0 {
		return g, nil
	}
	if managed(unified, environ) {
		return g, g.confineInScope(unified, pid, limits, shared, environ)
	}
	return g, g.confineUnified(unified.dir, pid, limits, shared)
}

// confineSeparate applies one controller of version 1.
func (g *Group) confineSeparate(own place, controller string, pid int, limits Limits) error {
	unlock, err := lock(own.dir)
	if err != nil {
		return err
	}
	defer unlock()
	if err := g.enter(own.dir, pid, controller); err != nil {
		return err
	}
	return limits.applySeparate(place{dir: g.dirs[controller], top: own.top}, controller)
}

func (g *Group) confineUnified(parent string, pid int, limits Limits, controllers []string) error {
	for _, controller := range controllers {
		if !listed(parent+"/cgroup.controllers", controller) {
			return &Error{controller, fmt.Errorf("the cgroup %s has no %s controller", parent, controller),
				fmt.Sprintf("have it delegated, as Delegate=%s in a drop-in for user@.service does", controller)}
		}
	}
	unlock, err := lock(parent)
	if err == nil {
		defer unlock()
		err = g.enter(parent, pid, controllers...)
	}
	if err == nil {
		err = enable(parent, controllers)
	}
	if err != nil {
		return &Error{controllers[0], err, fixDelegate}
	}
	for _, controller := range controllers {
		if err := limits.applyUnified(g.dirs[controller], controller); err != nil {
			return &Error{controller, err, "use a kernel that has that setting"}
		}
	}
	return nil
}

// enter makes the group under a parent that is locked, unless it is there already.
func (g *Group) enter(parent string, pid int, controllers ...string) error {
	dir := parent + "/" + g.name
	for _, controller := range controllers {
		g.dirs[controller] = dir
	}
	if slices.ContainsFunc(g.made, func(made *os.File) bool { return made.Name() == dir }) {
		return nil
	}
	removeAbandoned(parent)
	if err := os.Mkdir(dir, 0o700); err != nil {
		return fmt.Errorf("cannot make a cgroup in %s: %w", parent, errors.Unwrap(err))
	}
	made, err := tryLock(dir)
	if err != nil {
		return errors.Join(err, os.Remove(dir))
	}
	g.made = append(g.made, made)
	return write(dir, "cgroup.procs", strconv.Itoa(pid))
}

// Dir returns the group's directory for a controller, or "".
func (g *Group) Dir(controller string) string { return g.dirs[controller] }

// Remove takes away what Confine has made. What it cannot is left for Sweep.
func (g *Group) Remove() {
	for _, made := range g.made {
		// A process that has been waited for may take a moment more to leave.
		for range 100 {
			if err := os.Remove(made.Name()); err == nil || errors.Is(err, os.ErrNotExist) {
				break
			}
			time.Sleep(5 * time.Millisecond)
		}
		_ = made.Close()
		tidy(path.Dir(made.Name()))
	}
	g.made = nil
}

// write never creates a file, so that a setting which the kernel lacks is ErrNotExist.
func write(dir, name, value string) error {
	file, err := os.OpenFile(dir+"/"+name, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = file.WriteString(value)
	return errors.Join(err, file.Close())
}
