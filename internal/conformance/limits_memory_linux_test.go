package conformance

import (
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/paddock/paddock/internal/audit"
	"github.com/paddock/paddock/internal/tools/spec"
)

func TestMemoryLimitKillsAndSaysSo(t *testing.T) {
	w := newWorld(t).limiting()
	limit := w.memory()
	w.sh(hog, "--memory", "1GiB").ok().prints("took it all\n").silent()
	w.sh("exec "+hog, "--name", "hog", "--memory", limit).exits(137).prints("").
		says("out of memory", "memory limit of "+limit+" (--memory)", "raise it with --memory")
	if !slices.ContainsFunc(w.events("hog"), func(e audit.Event) bool { return e.Kind == audit.Limit && e.Rule == "limits.memory" }) {
		t.Errorf("the log lacks the kill: %v", w.events("hog"))
	}
}

func TestMemoryKillsInALastingSandbox(t *testing.T) {
	w := newWorld(t, anyShare).limiting()
	box := w.toolbox("--memory", w.memory())
	w.in("box", "probe hog 8; cat /proc/self/oom_score_adj").ok().prints("took it all\n1000\n").silent()
	w.in("box", "exec "+hog).exits(137).says("out of memory", "paddock set box limits.memory")
	w.in("box", hog+"; echo went on").ok().prints("went on\n").says("out of memory")
	// Neither an earlier kill nor the same signal from elsewhere is taken for one.
	w.in("box", "kill -9 $$").exits(137).silent()

	starved := func(r toolResult) {
		t.Helper()
		r.check(slices.Equal(r.Limits, []string{"limits.memory"}), "limits.memory")
	}
	starved(box.bash("exec "+hog).is(spec.Signal, "out of memory", w.memory()))
	starved(box.call("bash", toolArgs{"command": hog, "persistent": true}).is(spec.ExitNonzero, "out of memory"))
	starved(box.call("jobs", toolArgs{"action": "wait", "job": box.job("exec " + hog)}).is(spec.Signal, "out of memory", w.memory()))
	w.cli("jobs", "box").ok().shows("out of memory")
	box.call("bash", toolArgs{"command": "echo fine", "persistent": true}).prints("fine\n")
}

func TestMemoryCountsTemporaryFiles(t *testing.T) {
	w := newWorld(t, detail).limiting().except("a VM's /tmp is full at half of its memory", "vm")
	w.up("box", "--memory", w.memory()).ok()
	w.in("box", "exec dd if=/dev/zero of=/tmp/full bs=64k count=6400").exits(137).says("out of memory", "/tmp")
	// With no room left, the victim may be anything, and the guest too. It is still told.
	if r := w.in("box", "exec "+hog); !strings.Contains(r.stderr, "out of memory") {
		r.exits(125)
		w.cli("logs", "box").ok().shows("ended the whole sandbox")
	}
}

func TestGuestThatIsKilledForMemoryIsReported(t *testing.T) {
	w := newWorld(t).only("native").limiting()
	w.up("box", "--memory", w.memory()).ok()
	p := w.begin("echo ready; read go; exec dd if=/dev/zero of=/tmp/full bs=64k count=6400").expect("ready")
	// With no preference, the kernel picks the largest, which is the guest.
	for _, guest := range childrenOf(w.listed("box").PID) {
		for _, command := range childrenOf(guest) {
			w.host("cat /proc/self/oom_score_adj > /proc/" + strconv.Itoa(command) + "/oom_score_adj")
		}
	}
	p.send("\n").wait().exits(137).says("out of memory", "ended the whole sandbox", w.memory())
	w.awaitState("box", "stopped")
	w.cli("logs", "box").ok().shows("ended the whole sandbox")
}

func TestGuestThatIsKilledOtherwiseIsNotOutOfMemory(t *testing.T) {
	w := newWorld(t).only("native").limiting()
	w.up("box", "--memory", w.memory()).ok()
	w.in("box", "exec "+hog).exits(137).says("out of memory")
	p := w.begin("echo ready; read go").expect("ready")
	for _, guest := range childrenOf(w.listed("box").PID) {
		must(t, syscall.Kill(guest, syscall.SIGKILL))
	}
	r := p.wait().exits(125)
	r.check(!strings.Contains(r.stderr, "memory"), "want no word of memory")
	w.awaitState("box", "stopped")
	w.cli("logs", "box").ok().omits("ended the whole sandbox")
}

func TestGuestGoesBackToItsOwnScore(t *testing.T) {
	w := newWorld(t).only("native").limiting()
	w.wrapper = []string{"sh", "-c", `echo 900 > /proc/self/oom_score_adj && exec "$@"`, "sh"}
	w.up("box", "--memory", w.memory()).ok()
	w.wrapper = nil
	w.in("box", "cat /proc/self/oom_score_adj").ok().prints("1000\n")
	guest := childrenOf(w.listed("box").PID)[0]
	eventually(t, "the guest has the score that it started with", func() bool {
		score, _ := os.ReadFile("/proc/" + strconv.Itoa(guest) + "/oom_score_adj")
		return string(score) == "900\n"
	})
}
