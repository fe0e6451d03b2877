package cgroup

import (
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/paddock/paddock/internal/mountinfo"
)

// mounts lists the cgroup file systems. If it cannot, no cgroup is found.
func mounts() []mountinfo.Mount {
	all, _ := mountinfo.Read()
	return slices.DeleteFunc(all, func(m mountinfo.Mount) bool { return m.Type != "cgroup" && m.Type != "cgroup2" })
}

// MountPoints lists where cgroups can be seen, and perhaps changed.
func MountPoints() (points []string) {
	for _, m := range mounts() {
		points = append(points, m.Path)
	}
	return points
}

// place is a process's cgroup in one hierarchy.
type place struct {
	// top is the hierarchy's mount point.
	dir, top string
	unified  bool
}

// locate finds a process's cgroup for a controller, from its /proc/PID/cgroup.
func locate(memberships string, all []mountinfo.Mount, controller string) (place, bool) {
	name, unified := "", true
	for line := range strings.Lines(memberships) {
		switch fields := strings.SplitN(strings.TrimSuffix(line, "\n"), ":", 3); {
		case len(fields) < 3:
		case slices.Contains(strings.Split(fields[1], ","), controller):
			name, unified = fields[2], false
		case fields[1] == "" && unified:
			name = fields[2]
		}
	}
	// A name with ".." lies outside the cgroup namespace.
	if name == "" || name != path.Clean(name) {
		return place{}, false
	}
	// A later mount may cover an earlier one.
	for _, m := range slices.Backward(all) {
		rest, within := strings.CutPrefix(name+"/", strings.TrimSuffix(m.Root, "/")+"/")
		if within && (m.Type == "cgroup2") == unified && (unified || slices.Contains(strings.Split(m.Options, ","), controller)) {
			dir := path.Join(m.Path, rest)
			if path.Base(dir) == callersName {
				dir = path.Dir(dir) // where it was before Paddock made room
			}
			return place{dir, m.Path, unified}, true
		}
	}
	return place{}, false
}

func membershipsOf(pid int) string { return read("/proc/" + strconv.Itoa(pid) + "/cgroup") }

// lineage lists a cgroup and those above it, the nearest first.
func (p place) lineage() []string {
	dirs := []string{p.dir}
	for dir := p.dir; len(dir) > len(p.top); dirs = append(dirs, dir) {
		dir = path.Dir(dir)
	}
	return dirs
}

func listed(file, word string) bool { return slices.Contains(strings.Fields(read(file)), word) }
