package conformance

import (
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

// up starts a lasting sandbox, which is stopped when the test ends.
func (w *world) up(name string, flags ...string) result {
	w.t.Helper()
	if w.inPod {
		w.needsOnly(flags)
		return w.in(name, "true")
	}
	w.t.Cleanup(func() { w.cli("stop", name) })
	return w.cli(append([]string{"up", name}, flags...)...)
}

// in runs a shell script in a lasting sandbox.
func (w *world) in(name, script string) result {
	w.t.Helper()
	return w.cli("exec", name, "--", "sh", "-c", script)
}

type listing struct {
	Name, State, Workspace string
	PID                    int
}

// listed returns what "paddock ls" says of a sandbox, or nothing.
func (w *world) listed(name string) listing {
	w.t.Helper()
	var list struct{ Sandboxes []listing }
	must(w.t, json.Unmarshal([]byte(w.cli("ls", "--json").ok().stdout), &list))
	for _, sandbox := range list.Sandboxes {
		if sandbox.Name == name {
			return sandbox
		}
	}
	return listing{}
}

func (w *world) awaitState(name, state string) {
	w.t.Helper()
	eventually(w.t, name+" is "+state, func() bool { return w.listed(name).State == state })
}

// supervisors returns those of this world, which its HOME tells from any other's.
func (w *world) supervisors() []int {
	return slices.DeleteFunc(marked("\x00__supervise"), func(pid int) bool {
		environ, _ := os.ReadFile(fmt.Sprintf("/proc/%d/environ", pid))
		return !strings.Contains(string(environ), "HOME="+w.home+"\x00")
	})
}

func TestLastingSandboxKeepsProcessesAndTmp(t *testing.T) {
	w := newWorld(t)
	port := unusedPort()
	w.write("repo/HEAD", "")
	w.up("box", "--publish", port+":9418").ok().shows("box is up in " + w.workspace).silent()
	w.in("box", "echo kept > /tmp/file; git daemon --verbose --informative-errors & echo started").ok().prints("started\n")
	eventually(t, "the next call reaches the server", func() bool {
		return strings.Contains(w.in("box", "git ls-remote git://localhost/x").stderr, "no such repository")
	})
	w.hostStatus("git ls-remote git://127.0.0.1:" + port + "/x").says("no such repository")
	w.in("box", "cat /tmp/file; echo $PADDOCK_NAME; exit 3").exits(3).prints("kept\nbox\n")
	w.cli("ls").ok().shows("box", "running", "127.0.0.1:"+port+"->9418", w.workspace)

	w.cli("restart", "box").ok()
	w.in("box", "ls /tmp/file").fails()
	w.cli("stop", "box").ok().silent()
	w.in("box", "true").exits(125).says("not running", "paddock up box")
	if conn, err := net.Dial("tcp", "127.0.0.1:"+port); err == nil || len(w.supervisors()) > 0 && stateOf(w.supervisors()[0]) == "S" {
		t.Fatalf("the stopped sandbox is still there: %v", conn)
	}
}

func TestExecPassesEverythingThrough(t *testing.T) {
	w := newWorld(t)
	w.write("sub/file", "")
	w.up("box").ok()
	w.setenv("PASSED", "yes")
	w.cli("exec", "box", "-C", "sub", "--env", "PASSED", "--env", "A=b c", "--", "sh", "-c", "ls; echo $PASSED $A").ok().prints("file\nyes b c\n")
	w.in("box", "echo [$PASSED]").ok().prints("[]\n")
	w.hostStatus("seq 100000 | paddock exec box -- cat | tail -1; paddock exec box -- yes | head -1").ok().prints("100000\ny\n")
	w.cli("exec", "box", "--", "no-such-command").exits(127)
	w.cli("exec", "box", "-C", "nowhere", "--", "true").exits(125).says("nowhere")
	w.cli("exec", "bx", "--", "true").exits(125).says("no sandbox called bx")
	w.in("box", "probe net-talk tcp a.test:1").fails().says("denied a.test:1", "paddock set box network.allow a.test")
	w.in("box", "true").ok().silent() // it does not hear of the other's denial

	sleep := w.sleeper()
	for signal, status := range map[syscall.Signal]int{syscall.SIGTERM: 128 + 15, syscall.SIGKILL: -1} {
		p := w.launch(w.paddock("exec", "box", "--", "sh", "-c", "echo ready; exec "+sleep+" 1000")).expect("ready")
		p.signal(signal).wait().exits(status)
		eventually(t, "the command has ended", func() bool { return w.running(sleep) == 0 })
	}
}

func TestExecOnATerminal(t *testing.T) {
	w := newWorld(t, anyShare)
	s, _, _ := w.asking()
	w.up("box", pinned()...).ok()
	w.write("serve", "#!/bin/sh\n(until [ -e go ]; do sleep 0.02; done; seq 100000 && touch survived) &\necho on $(tty)\n")
	s.enter("paddock exec box -- ./serve").await("on /dev/pts/").idle()
	w.write("go", "")
	eventually(t, "what it left has written its output", func() bool { return w.exists("survived") })

	s.enter("paddock exec box -- ./talk a.test").answer("a.test", "o").await("a.test says hello").idle()
	s.enter("paddock exec box -- sh -c 'echo $((6 * 7)); read x; echo got $x'").await("42").keys("C-z").await("Stopped").idle()
	w.in("box", "echo others run").ok()
	s.enter("clear; fg").clears("Stopped").await("read x").enter("it").await("got it")
}

func TestUpResumesAsItWas(t *testing.T) {
	w := newWorld(t, manyStarts)
	w.write("policy.toml", "[env]\nset = { FILE = 'one' }\n")
	flags := []string{"--policy", "policy.toml", "--env", "FLAG=one"}
	w.up("box", flags...).ok()
	w.in("box", "echo warm > ~/cache").ok()
	w.up("box", flags...).ok().shows("already up")
	w.up("box", "--env", "FLAG=two").exits(125).says("already running, with other flags")
	w.sh("true", "--name", "box").exits(125)

	w.write("policy.toml", "[env]\nset = { FILE = 'two' \n")
	w.cli("restart", "box").exits(125).says("policy.toml")
	w.write("policy.toml", "[files]\nread = ['nowhere']\n")
	w.cli("restart", "box").exits(125).says("nowhere")
	w.write("policy.toml", "[[secrets]]\nenv = 'KEY'\nfrom = 'env:UNSET'\nhosts = ['a.test']\n")
	w.cli("restart", "box").exits(125).says("$UNSET")
	w.in("box", "echo $FILE").ok().prints("one\n")
	w.write("policy.toml", "[env]\nset = { FILE = 'two' }\n")
	w.cli("stop", "box").ok()
	w.up("box", "--read", "nowhere").exits(125).says("nowhere")

	w.dir = filepath.Dir(w.write("~/elsewhere/file", ""))
	w.up("box", "--env", "FLAG=two").exits(125).says("belongs to " + w.workspace)
	w.up("box").ok()
	w.in("box", "echo $FLAG $FILE $(cat ~/cache) $PWD").ok().prints("one two warm " + w.workspace + "\n")
	w.up("bad", "--read", "nowhere").exits(125)
	w.cli("ls", "--all").ok().omits("bad")
}

func TestTwoUpsGiveOneSandbox(t *testing.T) {
	w := newWorld(t, hostSide)
	var ups []*process
	for range 8 {
		ups = append(ups, w.launch(w.paddock("up", "box")))
	}
	w.up("box").ok()
	for _, p := range ups {
		p.wait().ok()
	}
	eventually(t, "one supervisor is left", func() bool { return len(w.supervisors()) == 1 })
	if starts := strings.Count(w.cli("logs", "box", "--json").stdout, `"kind":"start"`); starts != 1 {
		t.Fatalf("it started %d times", starts)
	}
}

func TestStopLetsProcessesEndAndTellsACommand(t *testing.T) {
	w := newWorld(t, anyShare)
	w.up("box").ok()
	w.in("box", `sh -c 'trap "echo saved > state; exit" TERM; touch ready; sleep 1000 & wait' & until [ -e ready ]; do sleep 0.01; done`).ok()
	p := w.launch(w.paddock("exec", "box", "--", "sh", "-c", "trap '' TERM; echo ready; sleep 1000")).expect("ready")
	w.cli("stop", "nothing", "box").exits(125).says("no sandbox called nothing")
	p.wait().exits(125).says("paddock up box")
	w.holds("state", "saved\n")
	w.cli("rm", "box").ok()
	w.cli("ls", "--all").ok().omits("box")
	w.holds("state", "saved\n")
}

func TestStopEndsASupervisorThatDoesNotAnswer(t *testing.T) {
	w := newWorld(t, detail)
	w.up("box").ok()
	must(t, syscall.Kill(w.listed("box").PID, syscall.SIGSTOP))
	w.cli("stop", "box").ok()
	w.up("box").ok().shows("is up")
}

func TestCrashIsToldAndPruned(t *testing.T) {
	w := newWorld(t, detail)
	sleep := w.sleeper()
	w.up("box").ok()
	w.up("other").ok()
	w.sh("true", "--name", "ended").ok()
	w.in("box", sleep+" 1000 &").ok()
	must(t, syscall.Kill(w.listed("box").PID, syscall.SIGKILL))
	w.awaitState("box", "crashed")
	eventually(t, "its processes are gone", func() bool { return len(marked(sleep)) == 0 })

	// A PID that now belongs to another process proves nothing, and is left alone.
	bystander := w.launch(w.command(sleep, "1000"))
	w.host(fmt.Sprintf(`sed -i 's/"pid":[0-9]*/"pid":%d/' ~/.local/state/paddock/v1/sandboxes/box/sandbox.json`, bystander.cmd.Process.Pid))
	w.cli("stop", "box").ok()
	w.awaitState("box", "crashed")
	w.cli("prune").ok().shows("cleared  box", "removed  ended").omits("other")
	w.awaitState("box", "stopped")
	w.cli("prune", "--all").ok().shows("removed  box")
	w.in("other", "true").ok()
	if len(marked(sleep)) != 1 {
		t.Fatal("the bystander was ended")
	}
}

func TestLimitsStopALastingSandbox(t *testing.T) {
	w := newWorld(t, detail)
	w.up("idle", "--idle", "2s").ok()
	w.in("idle", "sleep 2.5; echo in use").ok().prints("in use\n")
	w.awaitState("idle", "stopped")
	w.up("idle").ok().says("unused for 2s")

	w.up("timed", "--time", "2s").ok()
	w.in("timed", "sleep 1000").exits(124).says("time limit of 2s")
	w.awaitState("timed", "stopped")
}

func TestLastingSandboxStillGuardsAndTells(t *testing.T) {
	w := newWorld(t, detail)
	w.up("box").ok()
	r := w.in("box", "echo planted > .envrc; while [ -e .envrc ]; do sleep 0.01; done").ok()
	r.stderr += w.cli("stop", "box").ok().stderr
	r.check(strings.Count(r.stderr, "quarantined .envrc") == 1, "want to be told once")
	w.lacks(".envrc")
}

func TestUpKeepsNoDescriptorOfItsCaller(t *testing.T) {
	w := newWorld(t, detail)
	read, write, err := os.Pipe()
	must(t, err)
	cmd := w.paddock("up", "box")
	cmd.ExtraFiles = []*os.File{write, write, write}
	t.Cleanup(func() { w.cli("stop", "box") })
	w.finish(cmd).ok()
	must(t, write.Close())
	must(t, read.SetDeadline(time.Now().Add(patience/4)))
	_, err = io.ReadAll(read)
	must(t, err)
}

func TestKillAtAnyMomentOfUpLosesNothing(t *testing.T) {
	w := newWorld(t, manyStarts)
	w.host("git init -q; echo base > file; git add -A; git commit -qm base")
	random := rand.New(rand.NewPCG(1, 2))
	began := time.Now()
	w.up("timing", "--workspace", "git").ok()
	whole := time.Since(began)
	w.cli("rm", "timing").ok()

	interrupt := func(name string) {
		p := w.launch(w.paddock("up", name, "--workspace", "git"))
		time.Sleep(time.Duration(random.Int64N(int64(whole))))
		for _, pid := range w.supervisors() {
			_ = syscall.Kill(pid, syscall.SIGKILL) // it may have ended by itself
		}
		p.wait()
		w.up(name, "--workspace", "git").ok()
	}
	for i := range 8 {
		name := fmt.Sprint("box", i)
		interrupt(name)
		w.in(name, "git fsck 2> /dev/null && git status --porcelain && cat file && echo work > new").ok().prints("base\n")
		w.cli("stop", name).ok()
		interrupt(name)
		w.in(name, "cat new").ok().prints("work\n")
		w.cli("stop", name).ok()
	}
	w.cli("prune", "--all").ok().shows("kept").omits("removed")
	eventually(t, "no process is left", func() bool { return len(w.supervisors())+len(inDirectory(w.root)) == 0 })
	w.hostStatus("git status --porcelain").ok().prints("")
}

func TestResumingWithOtherFlagsKeepsTheModeAndNamesTheRest(t *testing.T) {
	w := newWorld(t, hostSide)
	w.write("file", "mine")
	w.up("box", "--workspace", "none", "--deny", "a.test", "--env", "KEY=private", "--idle", "1h").ok()
	w.cli("stop", "box").ok()
	w.up("box", "--idle", "1h").ok().says("no longer has --deny a.test --env KEY\n").omits("private")
	w.up("box", "--idle", "1h").ok().shows("already up")
	w.in("box", "rm file").fails()
	w.holds("file", "mine")
	w.cli("stop", "box").ok()
	w.up("box", "--workspace", "direct").ok()
	w.in("box", "cat file").ok().prints("mine")
}

func TestSeedingCannotChangeOnceThereIsAClone(t *testing.T) {
	w := newWorld(t, hostSide)
	w.host("git init -q; git commit -q --allow-empty -m base")
	w.up("box", "--workspace", "git").ok()
	w.cli("set", "box", "workspace.depth", "1").exits(125).says("already has its workspace")
	w.cli("set", "box", "limits.idle", "1h").ok()
}

func TestOpenConnectionIsUse(t *testing.T) {
	w := newWorld(t, hostSide)
	release := make(chan struct{})
	s := w.serveTCP("127.0.0.1", func(net.Conn) { <-release })
	w.up("busy", toSite("--idle", "2s")...).ok()
	w.in("busy", "probe net-talk tcp "+s.at("a.test")+" &").ok()
	// Two in a row, so that well over the limit has passed.
	for _, name := range []string{"first", "second"} {
		w.up(name, "--idle", "2s").ok()
		w.awaitState(name, "stopped")
	}
	state := w.listed("busy").State
	close(release)
	if state != "running" {
		t.Fatalf("it is %s", state)
	}
	w.awaitState("busy", "stopped")
}
