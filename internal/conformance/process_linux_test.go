package conformance

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

// marked returns the host's processes that have the marker in their command line.
func marked(marker string) (pids []int) {
	paths, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	for _, path := range paths {
		if line, _ := os.ReadFile(path); strings.Contains(string(line), marker) {
			pid, _ := strconv.Atoi(strings.Split(path, "/")[2])
			pids = append(pids, pid)
		}
	}
	return pids
}

// sleeper returns a program that sleeps, and that only this test runs.
func (w *world) sleeper() string {
	if w.inPod {
		w.sh("ln -s /bin/sleep sleep").ok()
	} else {
		must(w.t, os.Symlink("/bin/sleep", w.path("sleep")))
	}
	return w.path("sleep")
}

// stateOf returns a process's state letter, or "" if it has gone.
func stateOf(pid int) string {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if err != nil {
		return ""
	}
	return string(stat[strings.LastIndexByte(string(stat), ')')+2])
}

func childrenOf(pid int) (children []int) {
	paths, _ := filepath.Glob("/proc/[0-9]*/status")
	for _, path := range paths {
		if status, _ := os.ReadFile(path); strings.Contains(string(status), fmt.Sprintf("\nPPid:\t%d\n", pid)) {
			child, _ := strconv.Atoi(strings.Split(path, "/")[2])
			children = append(children, child)
		}
	}
	return children
}

func TestExitStatusPassesThrough(t *testing.T) {
	w := newWorld(t, detail)
	w.run("--", "true").ok().silent()
	for _, status := range []int{1, 42, 255} {
		w.sh(fmt.Sprint("exit ", status), "--quiet").exits(status).silent()
	}
	w.sh("kill -TERM $$").exits(128 + 15).silent()
	w.sh("kill -KILL $$").exits(128 + 9).silent()
}

func TestCommandThatCannotStart(t *testing.T) {
	w := newWorld(t, detail)
	w.write("data", "echo ran\n")
	w.write("lost", "#!/no/such/interpreter\n")
	w.run("--", "no-such-command").exits(127).says("paddock: no-such-command: command not found", "PATH")
	w.run("--", "./missing").exits(127).says("./missing: no such file")
	w.run("--", "./data").exits(126).says("permission denied")
	w.run("--", "./lost").exits(126).says("interpreter")
	w.run("--", "/usr").exits(126).says("is a directory")
	w.run("--", "bad\x1b[2J\nname").exits(127).omits("\x1b").says(`bad\x1b[2J\nname`)

	must(t, os.Chmod(w.path("data"), 0o755))
	w.run("--", "./data").ok().prints("ran\n")

	tool := w.write("~/tools/tool", "#!/bin/sh\necho ran\n")
	w.run("--", tool).exits(127).says("--read " + filepath.Dir(tool))
	w.run("--read", filepath.Dir(tool), "--", tool).ok().prints("ran\n")
}

func TestArgumentsPassUntouched(t *testing.T) {
	w := newWorld(t, detail, sharesPod)
	args := []string{"", "a b", "$HOME", "*", "--help", "--", "\xff\xfe", "line\nbreak", "é", strings.Repeat("x", 100_000)}
	want := strings.Join(args, "\x00") + "\x00"
	w.run(append([]string{"--", "printf", `%s\0`}, args...)...).ok().prints(want)
	w.run("echo", "--allow", "-q").ok().prints("--allow -q\n")
}

func TestBackgroundProcessesEndWithTheCommand(t *testing.T) {
	w := newWorld(t).seeingProcesses()
	sleep := w.sleeper()
	p := w.start(fmt.Sprintf("%s 1000 & (setsid %[1]s 1000 &); read _; echo done", sleep))
	eventually(t, "both sleep", func() bool { return len(marked(sleep+"\x001000")) == 2 })
	p.send("\n").wait().ok().prints("done\n")
	if left := marked(sleep); len(left) > 0 {
		t.Fatalf("processes %v are left", left)
	}
}

func TestKilledPaddockLeavesNothing(t *testing.T) {
	w := newWorld(t)
	sleep := w.sleeper()
	p := w.start(fmt.Sprintf("trap '' HUP TERM; %s 1000 & echo ready; %[1]s 1000", sleep)).expect("ready")
	eventually(t, "both sleep", func() bool { return w.on("vm") || len(marked(sleep+"\x001000")) == 2 })
	// These are the guest, an engine's client, or QEMU and its file server.
	started := descendantsOf(p.cmd.Process.Pid)
	if len(started) == 0 {
		t.Fatal("paddock has started no process")
	}
	p.signal(syscall.SIGKILL).wait()
	eventually(t, "every process has ended", func() bool {
		return len(marked(sleep)) == 0 && !slices.ContainsFunc(started, func(pid int) bool {
			state := stateOf(pid)
			return state != "" && state != "Z"
		})
	})
	if mounts := w.host("cat /proc/self/mountinfo"); strings.Contains(mounts, w.root) {
		t.Fatalf("mounts are left:\n%s", mounts)
	}
}

func TestOrphansAreReaped(t *testing.T) {
	w := newWorld(t, anyShare, sharesPod)
	w.sh(`(sh -c 'echo $$ > pid' &); until [ -s pid ] && [ ! -e /proc/$(cat pid) ]; do sleep 0.01; done; echo reaped`).
		ok().prints("reaped\n")
}

func TestSignalsReachTheCommand(t *testing.T) {
	w := newWorld(t, anyShare, sharesPod)
	p := w.start("exec probe signals").expect("ready")
	for _, signal := range []syscall.Signal{unix.SIGINT, unix.SIGTERM, unix.SIGHUP, unix.SIGQUIT, unix.SIGUSR1, unix.SIGUSR2} {
		p.signal(signal).expect("got " + unix.SignalName(signal))
	}
	must(t, p.stdin.Close())
	p.wait().ok()

	w.start("echo ready; exec sleep 1000").expect("ready").signal(unix.SIGTERM).wait().exits(128 + 15)
	w.start("sh -c 'echo ready; exec sleep 1000'; echo after").expect("ready").signal(unix.SIGINT).wait().exits(128 + 2).omits("after")
}

func TestCommandStartsWithDefaultSignals(t *testing.T) {
	w := newWorld(t, anyShare, sharesPod)
	w.run("--", "grep", "^Sig[BI]", "/proc/self/status").ok().prints("SigBlk:\t0000000000000000\nSigIgn:\t0000000000000000\n")
	if w.on("native") { // where the guest inherits from paddock
		w.hostStatus(`trap '' HUP INT; paddock run -- grep ^SigIgn /proc/self/status`).ok().prints("SigIgn:\t0000000000000000\n")
	}
}

func TestTimeLimit(t *testing.T) {
	w := newWorld(t, detail)
	w.sh("echo in time", "--time", "5m").ok().prints("in time\n")
	w.sh("sleep 1000", "--time", "200ms").exits(124).says("time limit of 200ms", "--time")
	sleep := w.sleeper()
	w.sh("trap '' TERM; "+sleep+" 1000", "--time", "200ms").exits(124)
	if left := marked(sleep); len(left) > 0 {
		t.Fatalf("processes %v are left", left)
	}
}

func TestTimeLimitHoldsWhilePaddockIsStopped(t *testing.T) {
	w := newWorld(t, detail).seeingProcesses()
	sleep := w.sleeper()
	p := w.start("trap '' TERM; echo ready; "+sleep+" 1000", "--time", "2s").expect("ready").signal(unix.SIGSTOP)
	eventually(t, "only paddock is left", func() bool { return len(marked(sleep)) == 1 })
	p.signal(unix.SIGCONT).wait().exits(124)
}

func TestProcessesInsideCanTalk(t *testing.T) {
	w := newWorld(t, detail)
	for _, path := range []string{"socket", "/tmp/socket", w.home + "/socket", "@abstract"} {
		w.run("--", "probe", "unix-pair", path).ok().prints("hello\n")
	}
	w.run("--", "probe", "shared-memory").ok().prints("hello\n")
	w.run("--", "probe", "shared-memory", "read").fails().says("no such file") // another sandbox's is not there
	w.sh("mkfifo /tmp/f; echo hello > /tmp/f & cat /tmp/f").ok().prints("hello\n")
}

func TestPOSIXSemaphoresWork(t *testing.T) {
	w := newWorld(t, detail, sharesPod)
	w.need("python3")
	w.run("--", "python3", "-c", "import multiprocessing as m; print(m.Pool(2).map(abs, [-1, -2]))").ok().prints("[1, 2]\n")
}

func TestBadInputRunsNothing(t *testing.T) {
	w := newWorld(t, hostSide)
	w.write("typo.toml", "[network]\nalow = [\"a.test\"]\n")
	w.write("later.toml", "[limits]\ngpus = 1\n")
	w.write("value.toml", "[network]\nmode = \"opn\"\n")
	w.write("broken.toml", "[network\n")
	for _, c := range []struct{ flags, says []string }{
		{[]string{"--policy", "nothing.toml"}, []string{"nothing.toml"}},
		{[]string{"--policy", ""}, []string{"--policy"}},
		{[]string{"--policy", "typo.toml"}, []string{"typo.toml:2", "alow", "network.allow"}},
		{[]string{"--policy", "later.toml"}, []string{"later.toml:2", "gpus"}},
		{[]string{"--policy", "value.toml"}, []string{"value.toml:2", "opn"}},
		{[]string{"--policy", "broken.toml"}, []string{"broken.toml:1"}},
		{[]string{"--allow", "https://a.test/"}, []string{"--allow", "a.test"}},
		{[]string{"--allow", ""}, []string{"--allow"}},
		{[]string{"--read", "nowhere"}, []string{"--read", "nowhere"}},
		{[]string{"--publish", "70000"}, []string{"--publish", "70000"}},
		{[]string{"--time", "soon"}, []string{"--time", "soon"}},
		{[]string{"--name", "../x"}, []string{"--name"}},
		{[]string{"--env-file", "nothing.env"}, []string{"nothing.env"}},
		{[]string{"--alow", "a.test"}, []string{"--alow", "--help"}},
	} {
		r := w.sh("touch ran", c.flags...).exits(125).prints("").says(c.says...)
		r.check(strings.HasPrefix(r.stderr, "paddock: ") && strings.Count(r.stderr, "\n") >= 2, "want a cause and a next step")
		w.lacks("ran")
	}
	w.run().exits(125).says("no command")
	w.sh("touch ran").ok()
	w.holds("ran", "")
}

func TestRestrictedNamespacesAreExplained(t *testing.T) {
	w := newWorld(t, detail)
	for _, feature := range []string{"userns", "mounts"} {
		w.without(feature)
		w.sh("touch ran").exits(125).says("user namespaces are restricted", "Docker")
		w.lacks("ran")
	}
	w.wrapper = nil
	w.sh("/run/paddock/paddock run -- touch ran").exits(125).says("do not nest")
	w.lacks("ran")
}
