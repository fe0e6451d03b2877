package cgroup

import (
	"path"
	"slices"
	"strconv"
	"strings"
)

// mount is a cgroup file system.
type mount struct {
	// root is the cgroup that shows at the path at.
	root, at string
	unified  bool
	options  []string
}

func parseMounts(mountinfo string) (found []mount) {
	for line := range strings.Lines(mountinfo) {
		before, after, _ := strings.Cut(line, " - ")
		place, kind := strings.Fields(before), strings.Fields(after)
		if len(place) >= 5 && len(kind) >= 3 && (kind[0] == "cgroup" || kind[0] == "cgroup2") {
			found = append(found, mount{unescape(place[3]), unescape(place[4]), kind[0] == "cgroup2", strings.Split(kind[2], ",")})
		}
	}
	return found
}

func unescape(s string) string {
	return strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`).Replace(s)
}

func mounts() []mount { return parseMounts(read("/proc/self/mountinfo")) }

// MountPoints lists where cgroups can be seen, and perhaps changed.
func MountPoints() (points []string) {
	for _, m := range mounts() {
		points = append(points, m.at)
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
func locate(memberships string, all []mount, controller string) (place, bool) {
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
		rest, within := strings.CutPrefix(name+"/", strings.TrimSuffix(m.root, "/")+"/")
		if within && m.unified == unified && (unified || slices.Contains(m.options, controller)) {
			dir := path.Join(m.at, rest)
			if path.Base(dir) == callersName {
				dir = path.Dir(dir) // where it was before Paddock made room
			}
			return place{dir, m.at, unified}, true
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
