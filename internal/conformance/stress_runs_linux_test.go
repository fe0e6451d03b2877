//go:build stress

package conformance

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/paddock/paddock/internal/stress"
)

func TestStressRunsLeaveNothing(t *testing.T) {
	w := stressWorld(t)
	runs := 1000
	if testing.Short() {
		runs = 50
	}
	s := w.serveTCP("127.0.0.1", greetClient)
	w.host("git init -q; mkdir ~/tmp")
	w.setenv("TMPDIR", w.path("~/tmp"))
	// Each leaves a process behind, writes, connects, and is refused a connection.
	script := "sleep 1000 >/dev/null 2>&1 & echo x > /tmp/x; probe net-drop tcp b.test:1; probe net-talk tcp " + s.at("a.test")
	command := func(flags ...string) func() ([]byte, error) {
		return func() ([]byte, error) { return w.sandboxed(shell(script, toSite(flags...))...).Output() }
	}
	embedded := func() ([]byte, error) {
		box, err := w.embed("paddock", "network.allow=a.test", "network.hosts=a.test=127.0.0.1")
		if err != nil {
			return nil, err
		}
		defer box.Close()
		return box.Command(t.Context(), "sh", "-c", script).Output()
	}
	ways := []func() ([]byte, error){command(), command("--pids", "100", "--memory", "256MiB"), command("--workspace", "none"), embedded}
	run := func(i int) {
		if out, err := ways[i%len(ways)](); err != nil || string(out) != "hello\n" {
			t.Errorf("run %d gave %q: %#v", i, out, err)
		}
	}
	cgroups := func() (all []string) {
		for _, controller := range []string{"pids", "memory"} {
			found, _ := filepath.Glob(ownCgroup(controller) + "/paddock-????????????????")
			all = append(all, found...)
		}
		return all
	}
	traces := func() (all []string) {
		mounts, _ := os.ReadFile("/proc/self/mountinfo")
		all = slices.Concat(processes(), strings.Split(string(mounts), "\n"))
		logs := regexp.MustCompile(`/sandboxes/run-\w+(/(lock|sandbox.json|audit.jsonl|calls.jsonl|output|work))?$`)
		must(t, filepath.WalkDir(w.root, func(path string, _ fs.DirEntry, err error) error {
			if !logs.MatchString(path) {
				all = append(all, path)
			}
			return err
		}))
		return all
	}
	for i := range ways { // the first of each makes what is kept
		run(i)
	}
	before, groups, files, goroutines := traces(), cgroups(), openFiles(), runtime.NumGoroutine()

	var all sync.WaitGroup
	for first := range 50 {
		all.Go(func() {
			for i := first; i < runs; i += 50 {
				run(i)
			}
		})
	}
	all.Wait()
	if left := without(traces(), before); len(left) > 0 {
		t.Errorf("these are left: %.2000s", strings.Join(left, "\n"))
	}
	// Other programs may have sandboxes in the same cgroup, which come and go.
	made := without(cgroups(), groups)
	eventually(t, "the cgroups have gone", func() bool { return len(without(made, cgroups())) == len(made) })
	eventually(t, "the descriptors are closed", func() bool { return openFiles() <= files })
	eventually(t, "the goroutines have ended", func() bool { return runtime.NumGoroutine() <= goroutines })
	kept, err := os.ReadDir(w.path("~/.local/state/paddock/v1/sandboxes"))
	must(t, err)
	// A run trims them by chance, one time in 25.
	if t.Logf("%d runs have left the logs of %d", runs, len(kept)); len(kept) > 500 {
		t.Error("the logs are not trimmed")
	}
}

func without(all, known []string) []string {
	return slices.DeleteFunc(slices.Clone(all), func(s string) bool { return slices.Contains(known, s) })
}

func TestStressForkBomb(t *testing.T) {
	w := stressWorld(t)
	before := processes()
	w.seesPidsHold("--cpus", "0.5")
	group := w.cgroupOf("box", "pids")

	// Only now that the limit is seen to hold. Each process forks without a pause, and
	// some end, so that there is always a place to fight over.
	w.write("bomb", "#!/usr/bin/perl\nuse POSIX;\nwhile (1) { $p = fork; setsid if defined $p && !$p; exit if $p && rand() < 0.3 }\n")
	const bomb = "./bomb & ./bomb & ./bomb & ./bomb & exec sleep 1000"
	p := w.launch(w.paddock("exec", "box", "--", "sh", "-c", bomb))
	most := 0
	for end := time.Now().Add(5 * time.Second); time.Now().Before(end); time.Sleep(10 * time.Millisecond) {
		data, err := os.ReadFile(group + "/pids.current")
		must(t, err)
		now, _ := strconv.Atoi(strings.TrimSpace(string(data)))
		most = max(most, now)
	}
	// A fork counts for an instant before it is refused.
	if t.Logf("at most %d tasks", most); most < 40 || most > 40+32+runtime.NumCPU() {
		t.Error("want the limit of 40, and the guest's 32 threads")
	}
	stress.WantPeak(t, w.listed("box").PID, 64)
	w.cli("stop", "box").ok()
	p.wait()
	w.cli("logs", "box").ok().shows("limit of 40 (--pids)")

	w.sh(bomb, "--pids", "40", "--cpus", "0.5", "--time", "3s").exits(124)
	p = w.start("echo begun; "+bomb, "--pids", "40", "--cpus", "0.5").expect("begun")
	time.Sleep(time.Second)
	p.signal(syscall.SIGKILL).wait()
	eventually(t, "every process has gone", func() bool { return len(without(processes(), before)) == 0 })
	w.cli("prune").ok()
}

func TestStressConnections(t *testing.T) {
	w := stressWorld(t)
	s := w.serveTCP("127.0.0.1", echoClient)
	w.up("box", toSite()...).ok()
	pid := w.listed("box").PID
	descriptors := func() int {
		open, _ := os.ReadDir(fmt.Sprintf("/proc/%d/fd", pid))
		return len(open)
	}
	before := descriptors()
	crowd := "probe net-crowd " + s.at("a.test")

	t.Log("200 at a time")
	w.in("box", "for i in $(seq 50); do "+crowd+" 200 || exit; done").ok().silent()
	w.saw(s, 10000)
	stress.WantPeak(t, pid, 64)

	t.Log("all at once")
	r := w.in("box", crowd+" 10000 2>/tmp/failed; wc -l </tmp/failed; grep -c 'bytes of' /tmp/failed")
	found := regexp.MustCompile(`\((\d+) times\): the sandbox already has (\d+) connections open`).FindStringSubmatch(r.stderr)
	r.check(found != nil, "want a refusal").says("ulimit").prints("10000\n" + found[1] + "\n0\n")
	refused, _ := strconv.Atoi(found[1])
	t.Logf("%s were served, and %d refused", found[2], refused)
	w.saw(s, int64(20000-refused))
	stress.WantPeak(t, pid, 400)

	eventually(t, "the descriptors are closed", func() bool { return descriptors() <= before+2*8 }) // pipes for splicing stay
	w.in("box", crowd+" 200").ok().silent()
}
