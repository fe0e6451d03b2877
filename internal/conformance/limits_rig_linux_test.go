package conformance

import (
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// hog takes 400 MiB of memory, and then says so.
const hog = "probe hog 400"

// ownCgroup returns the directory of this process's cgroup for a controller.
func ownCgroup(controller string) string {
	memberships, _ := os.ReadFile("/proc/self/cgroup")
	return cgroupDir(string(memberships), controller)
}

func cgroupDir(memberships, controller string) string {
	if found := regexp.MustCompile(`(?m)^\d+:(?:\w+,)*` + controller + `(?:,\w+)*:(.*)$`).FindStringSubmatch(memberships); found != nil {
		return filepath.Join("/sys/fs/cgroup", controller, found[1])
	}
	_, name, _ := strings.Cut(memberships, "0::")
	// Where Paddock has had to make room, the caller waits in a child of its cgroup.
	return filepath.Join("/sys/fs/cgroup", strings.TrimSuffix(strings.TrimSpace(name), "/paddock-callers"))
}

// lacksCgroups reports a pass that can get no cgroup: a user's, with none to write.
func (w *world) lacksCgroups() bool {
	return w.on("native", "podman") && unix.Access(ownCgroup("memory"), unix.W_OK) != nil
}

// limiting leaves the test out where the limits are rightly refused.
func (w *world) limiting() *world {
	w.t.Helper()
	if w.lacksCgroups() {
		leaveOut(w.t, "its user can write no cgroup")
	}
	return w
}

// memory is a limit that is well under the hog's needs. A VM's kernel needs its share.
func (w *world) memory() string {
	if w.on("vm") {
		return "256MiB"
	}
	return "96MiB"
}

// cgroupOf returns the directory of a native sandbox's cgroup, as the host sees it.
func (w *world) cgroupOf(name, controller string) string {
	w.t.Helper()
	marker := w.root + "/" + name + controller
	w.in(name, "sh -c 'sleep 1000; :' "+marker+" >/dev/null 2>&1 &").ok()
	var memberships string
	eventually(w.t, "the sleeper runs", func() bool {
		for _, pid := range marked("\x00" + marker) {
			data, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/cgroup")
			memberships = cmp.Or(string(data), memberships)
		}
		return memberships != ""
	})
	return cgroupDir(memberships, controller)
}
