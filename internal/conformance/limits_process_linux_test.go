package conformance

import (
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/tools/spec"
)

// forks starts as many of 100 processes as it can, prints that number, and ends them.
const forks = `perl -e 'for (1..100) { $p = fork; last unless defined $p; $p or sleep 1000, exit; push @all, $p }
	kill 9, @all; 1 while wait > 0; print scalar @all'`

// seesPidsHold returns a sandbox whose limit of 40 has been seen to hold.
func (w *world) seesPidsHold(flags ...string) *toolbox {
	w.t.Helper()
	w.need("perl")
	box := w.toolbox(append(flags, "--pids", "40")...)
	trial := w.in("box", "exec "+forks).ok().says("limit of 40 (--pids)", "paddock set box limits.pids")
	started, _ := strconv.Atoi(trial.stdout)
	trial.check(started >= 30 && started < 40, "want nearly 40 processes")
	return box
}

func TestPidsLimitStopsForks(t *testing.T) {
	w := newWorld(t, detail).limiting()
	w.seesPidsHold()
	w.sh(forks, "--pids", "200").ok().prints("100").silent()
}

func TestPidsLimitHoldsAForkBomb(t *testing.T) {
	w := newWorld(t, anyShare).limiting()
	s := w.serveTCP("127.0.0.1", greetClient)
	box := w.seesPidsHold("--host-port", s.port)

	// Only now that the limit is seen to hold. Each process has a session of its own, and
	// takes any place that comes free. The first keeps the guest busy with connections.
	w.write("bomb", `#!/usr/bin/perl
use POSIX; use Socket;
$first = $$;
until (-e "full") {
	$p = fork;
	defined $p or open F, ">", "full";
	setsid, last if defined $p && !$p;
}
if ($$ == $first) {
	for (1..100) { socket $s[$_], AF_INET, SOCK_STREAM, 0; connect $s[$_], pack_sockaddr_in $ARGV[0], inet_aton "127.0.0.1" }
	sysread $s[$_], $x, 1 or die for 1..100;
	open F, ">", "connected";
}
while (1) { $p = fork; setsid if defined $p && !$p; select undef, undef, undef, 0.25 }
`)
	job := box.job("exec ./bomb " + s.port)
	box.awaitFile("connected")
	eventually(t, "a command is refused", func() bool {
		r := w.in("box", "true")
		if r.status != 0 {
			r.exits(125).says("limit of 40 (--pids)")
		}
		return r.status != 0
	})
	box.call("jobs", toolArgs{"action": "kill", "job": job}).is(spec.Success, "limits.pids")
	// Every place is free again.
	eventually(t, "the bomb has gone", func() bool {
		again, _ := strconv.Atoi(w.in("box", "exec "+forks).stdout)
		return again >= 30
	})

	must(t, os.Remove(w.path("connected")))
	must(t, os.Remove(w.path("full")))
	box.job("exec ./bomb " + s.port)
	box.awaitFile("connected")
	w.cli("stop", "box").ok()
	if left := marked("./bomb\x00" + s.port + "\x00"); len(left) > 0 {
		t.Errorf("these are left: %v", left)
	}
}

func TestSmallestLimitsLeaveRoomForTheTools(t *testing.T) {
	w := newWorld(t, detail).limiting()
	box := w.toolbox("--pids", "16", "--memory", "32MiB", "--disk", "1MiB")
	box.call("write", toolArgs{"file_path": "a", "content": "text\n"}).is(spec.Success)
	box.call("grep", toolArgs{"pattern": "text"}).is(spec.Success, "a")
	box.bash("cat a | cat").prints("text\n")
}

func TestCPULimitThrottles(t *testing.T) {
	w := newWorld(t).limiting().except("the host cannot see a VM's cgroups", "vm")
	w.up("box", "--cpus", "0.05").ok()
	stat := w.cgroupOf("box", "cpu") + "/cpu.stat"
	w.in("box", "probe spin 100ms").ok().silent()
	counts, err := os.ReadFile(stat)
	must(t, err)
	count := func(name string) int {
		n, _ := strconv.Atoi(strings.TrimPrefix(regexp.MustCompile(name+` \d+`).FindString(string(counts)), name+" "))
		return n
	}
	// At 5 ms in each period, 100 ms take 20 periods, however busy the machine is.
	if count("nr_throttled") == 0 || count("nr_periods") < 15 {
		t.Errorf("%s shows no such limit:\n%s", stat, counts)
	}
}
