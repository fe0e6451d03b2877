package conformance

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

var allLimits = []string{"--cpus", "1.5", "--memory", "256MiB", "--pids", "100"}

func TestLimitThatCannotBeEnforcedRunsNothing(t *testing.T) {
	w := newWorld(t)
	if !w.lacksCgroups() {
		leaveOut(t, "its user can write a cgroup")
	}
	for i := 0; i < len(allLimits); i += 2 {
		flag := allLimits[i]
		w.sh("touch ran", flag, allLimits[i+1]).exits(125).says("limits."+flag[2:], "remove")
		w.lacks("ran")
	}
	w.sh("touch ran", "--disk", "1GiB").ok()
	w.holds("ran", "")
}

func TestCgroupIsBelowTheCallersAndGoesAway(t *testing.T) {
	w := newWorld(t).only("native").limiting()
	dirs := func(name string) (all []string) {
		w.up(name, allLimits...).ok()
		for _, controller := range []string{"cpu", "memory", "pids"} {
			dir := w.cgroupOf(name, controller)
			if filepath.Dir(dir) != ownCgroup(controller) || !w.exists(dir) {
				t.Fatalf("%s is not a child of %s", dir, ownCgroup(controller))
			}
			all = append(all, dir)
		}
		return all
	}
	gone := func(all []string) {
		t.Helper()
		for _, dir := range all {
			w.lacks(dir)
		}
	}
	crash := func(name string, all []string) {
		must(t, syscall.Kill(w.listed(name).PID, syscall.SIGKILL))
		eventually(t, "its processes have ended", func() bool {
			procs, _ := os.ReadFile(all[0] + "/cgroup.procs")
			return len(procs) == 0 && w.listed(name).State != "running"
		})
	}
	stopped, restarted, pruned := dirs("stopped"), dirs("restarted"), dirs("pruned")

	crash("restarted", restarted)
	w.sh("true", allLimits...).ok()
	gone(restarted)
	crash("pruned", pruned)
	w.cli("prune").ok()
	gone(pruned)

	w.in("stopped", "exec "+hog).exits(137) // neither has touched a sandbox that runs
	w.cli("stop", "stopped").ok()
	gone(stopped)
}

func TestNoLimitMakesNoCgroup(t *testing.T) {
	w := newWorld(t).only("native")
	w.up("box", "--disk", "1GiB").ok()
	if dir := w.cgroupOf("box", "memory"); dir != ownCgroup("memory") {
		t.Errorf("the sandbox is in %s", dir)
	}
}

func TestCgroupsAreOutOfReach(t *testing.T) {
	w := newWorld(t).limiting()
	w.sh(`find /sys/fs/cgroup -type f -writable; mkdir m; mount -t cgroup2 none m && echo mounted; true`, allLimits...).ok().prints("")
	if w.on("native") {
		for _, path := range []string{ownCgroup("memory"), "/sys"} {
			w.sh("touch ran", append(w.mounts("at = '/groups', from = '"+path+"', write = true"), allLimits...)...).exits(125)
			w.lacks("ran")
		}
	}
}

func TestLimitsWaitForTheNextStart(t *testing.T) {
	w := newWorld(t, detail).limiting()
	w.up("box").ok()
	w.cli("set", "box", "limits.memory", w.memory()).ok().shows("waits for restart")
	w.in("box", hog).ok()
	w.cli("restart", "box").ok()
	w.in("box", "exec "+hog).exits(137).says("(paddock set)")
}

func TestProjectMayOnlyLowerALimit(t *testing.T) {
	w := newWorld(t, hostSide)
	w.configure("[limits]\nmemory = '2G'\ncpus = 2\npids = 100")
	w.write("paddock.toml", "[limits]\nmemory = '4G'\ncpus = 0.5\npids = 50\ndisk = '1.5 gb'\n")
	shown := w.cli("policy", "show", "--pids", "70").ok()
	for _, want := range []string{"limits.memory 2GiB", "limits.cpus 0.5", "limits.pids 70", "limits.disk 1.5GiB"} {
		shown.check(strings.Contains(strings.Join(strings.Fields(shown.stdout), " "), want), "want %s", want)
	}
}

// systemd is used only where the suite is told that it may: in .ci/old-kernel's machine.
// Another test's paddock could move systemd-run just as that enters its scope: see docs/limits.md.
func TestLimitsThroughSystemd(t *testing.T) {
	w := newWorld(t, alone).only("native")
	if os.Getenv("PADDOCK_TEST_SYSTEMD") != "1" {
		leaveOut(t, "make test-old-kernel runs it")
	}
	manager := "--system"
	if current.user == "user" {
		manager = "--user"
		w.setenv("XDG_RUNTIME_DIR", fmt.Sprint("/run/user/", os.Getuid()))
	}
	scope := func(properties ...string) {
		w.wrapper = append([]string{"systemd-run", manager, "--scope", "--quiet"}, properties...)
	}

	scope("-p", "TasksMax=300")
	w.up("box", "--memory", "96MiB", "--cpus", "1.5").ok()
	w.wrapper = nil
	dir := w.cgroupOf("box", "memory")
	if unit := filepath.Base(filepath.Dir(dir)); unit != filepath.Base(dir)+".scope" {
		t.Fatalf("%s is not in a scope of its own", dir)
	}
	w.host("systemctl " + manager + " daemon-reload")
	w.holds(dir+"/pids.max", "300\n")
	w.holds(dir+"/cpu.max", "150000 100000\n")
	w.in("box", "exec "+hog).exits(137).says("out of memory")
	w.in("box", "true").ok().silent()
	w.cli("stop", "box").ok()
	eventually(t, "the scope has gone", func() bool { return !w.exists(filepath.Dir(dir)) })

	scope("-p", "MemoryMax=1G")
	w.sh("touch ran", "--pids", "100").exits(125).says("limits.pids", "would escape", "memory.max", "Delegate=yes")
	w.lacks("ran")
	scope("-p", "MemoryMax=1G", "-p", "Delegate=yes")
	w.sh("exec "+hog, "--memory", "96MiB").exits(137).says("out of memory")
}
