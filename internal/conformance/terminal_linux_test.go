package conformance

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"
)

// screen is a terminal in which an interactive shell runs on the host.
type screen struct {
	w      *world
	socket string
}

const prompt = "host>"

func (w *world) screen() *screen {
	w.t.Helper()
	w.need("tmux", "bash")
	w.setenv("PS1", prompt+" ")
	s := &screen{w: w, socket: w.root + "/tmux"}
	s.tmux("-f", os.DevNull, "new-session", "-d", "-x", "100", "-y", "40", "exec env PS1='"+prompt+" ' bash --norc --noprofile")
	w.t.Cleanup(func() {
		w.hostStatus("tmux -S " + s.socket + " kill-server")
		eventually(w.t, "the terminal's processes have ended", func() bool { return len(inDirectory(w.root)) == 0 })
	})
	return s.await(prompt)
}

// inDirectory returns the host's processes that work beneath a directory.
func inDirectory(dir string) (pids []int) {
	for _, pid := range marked("") {
		if cwd, _ := os.Readlink(fmt.Sprintf("/proc/%d/cwd", pid)); strings.HasPrefix(cwd, dir+"/") {
			pids = append(pids, pid)
		}
	}
	return pids
}

func (s *screen) tmux(args ...string) string {
	s.w.t.Helper()
	return s.w.finish(s.w.command(append([]string{"tmux", "-S", s.socket}, args...)...)).ok().stdout
}

func (s *screen) text() string { return s.tmux("capture-pane", "-p", "-J") }

// keys presses keys, by tmux's names for them.
func (s *screen) keys(keys ...string) *screen {
	s.w.t.Helper()
	s.tmux(append([]string{"send-keys"}, keys...)...)
	return s
}

func (s *screen) enter(line string) *screen {
	s.w.t.Helper()
	return s.keys("-l", line).keys("Enter")
}

func (s *screen) until(what string, holds func(text string) bool) *screen {
	s.w.t.Helper()
	for deadline := time.Now().Add(patience / 4); !holds(s.text()); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.w.t.Fatalf("the screen never showed %s:\n%s", what, s.text())
		}
	}
	return s
}

func (s *screen) await(want string) *screen {
	s.w.t.Helper()
	return s.until(fmt.Sprintf("%q", want), func(text string) bool { return strings.Contains(text, want) })
}

// idle waits until the host's shell has the terminal again.
func (s *screen) idle() *screen {
	s.w.t.Helper()
	return s.until("the prompt", func(text string) bool { return strings.HasSuffix(strings.TrimSpace(text), prompt) })
}

func (s *screen) resize(columns, rows int) *screen {
	s.tmux("resize-window", "-x", fmt.Sprint(columns), "-y", fmt.Sprint(rows))
	return s
}

func TestTerminalIsItsOwnAndFollowsTheSize(t *testing.T) {
	w := newWorld(t)
	w.write("size", "#!/bin/sh\ntrap 'echo now $(stty size)' WINCH; echo first $(stty size) $(ls /dev/pts) $(tty)\nwhile :; do sleep 0.05; done\n")
	s := w.screen().enter("paddock run -- ./size").await("first 40 100 0 ptmx /dev/pts/0")
	s.resize(90, 30).await("now 30 90")
	s.keys("C-c").idle().enter("echo status=$?").await("status=130")
}

func TestTerminalInput(t *testing.T) {
	w := newWorld(t, detail)
	w.write("ask", "#!/bin/sh\necho asking >&2; cat > got; stty -echo; echo quiet >&2; read secret; stty echo; echo $secret >> got\n")
	s := w.screen()
	for _, tail := range []string{"", " | cat", " > /dev/null"} {
		s.enter("clear; paddock run -- ./ask" + tail + "; echo status=$?").await("asking")
		s.keys("-l", "hellp").keys("BSpace").enter("o").await("hello").keys("C-d").await("quiet")
		// In a pipeline the user's terminal follows the command's a moment later.
		eventually(t, "echo is off", func() bool {
			return strings.Contains(w.host("stty -a -F "+s.tmux("display", "-p", "#{pane_tty}")), " -echo ")
		})
		s.enter("hunter2").await("status=0").idle()
		w.holds("got", "hello\nhunter2\n")
		if text := s.text(); strings.Count(text, "hello") != 1 || strings.Contains(text, "hunter2") {
			t.Fatalf("with %q, want one echo of the line and none of the password:\n%s", tail, text)
		}
		s.enter("clear").until("nothing", func(text string) bool { return strings.TrimSpace(text) == prompt })
	}
}

func TestTerminalIsRestoredOnEveryExit(t *testing.T) {
	w := newWorld(t, detail)
	w.write("each", `#!/bin/sh
before=$(stty -g)
check() { [ "$(stty -g)" = "$before" ] && echo "restored after $1"; }
paddock run -- stty raw -echo; check exit
paddock run -- sh -c 'stty raw -echo; kill -KILL $$'; check kill
paddock run --time 300ms -- sh -c 'stty raw -echo; sleep 1000'; check limit
paddock run -- no-such-command; check failure
paddock run -- sh -c 'stty raw -echo; sleep 0.1' | cat; check pipe
paddock run -- sh -c 'stty raw -echo; touch up; sleep 1000' < /dev/tty &
until [ -e up ]; do sleep 0.01; done; kill $!; wait; check signal
echo finished
`)
	s := w.screen().enter("./each").await("finished")
	for _, way := range []string{"exit", "kill", "limit", "failure", "pipe", "signal"} {
		s.await("restored after " + way)
	}
}

func TestCtrlZSuspendsTheWholeSandbox(t *testing.T) {
	for name, tail := range map[string]string{"terminal": "", "pipeline": " | cat", "no terminal": " < /dev/null 2>&1 | cat"} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, detail).seeingProcesses()
			sleep := w.sleeper()
			w.write("job", "#!/bin/sh\nsetsid "+sleep+" 1000 &\necho running; exec "+sleep+" 2000\n")
			s := w.screen().enter("paddock run -- ./job" + tail).await("running")
			eventually(t, "both sleep", func() bool { return len(marked(sleep+"\x00")) == 2 })
			allAre := func(state string) func() bool {
				return func() bool {
					pids := marked(sleep + "\x00")
					return len(pids) == 2 && stateOf(pids[0]) == state && stateOf(pids[1]) == state
				}
			}
			s.keys("C-z").await("Stopped").idle()
			eventually(t, "both are stopped", allAre("T"))
			s.enter("echo $((6 * 7))").await("42").enter("fg")
			eventually(t, "both go on", allAre("S"))
			s.keys("C-c").idle()
			eventually(t, "both have ended", func() bool { return len(marked(sleep)) == 0 })
		})
	}
}

func TestCommandCannotSuspendPaddockByItself(t *testing.T) {
	w := newWorld(t, detail)
	w.screen().enter(`paddock run -- sh -c 'kill -STOP $$; exit 7'; echo status=$?`).await("status=7")
}

func TestBackgroundJobLeavesTheTerminalAlone(t *testing.T) {
	w := newWorld(t, detail)
	w.write("job", "#!/bin/sh\necho waiting; read line; echo got $line\n")
	s := w.screen().enter("paddock run -- ./job &").await("waiting")
	s.enter("echo $((6 * 7))").await("42").enter("clear; fg").until("the job", func(text string) bool { return !strings.Contains(text, "42") })
	s.await("./job").enter("mine").await("got mine").idle()
}

func TestJobControlInside(t *testing.T) {
	w := newWorld(t, anyShare)
	s := w.screen().enter("paddock run --env 'PS1=in''side> ' -- bash --norc").await("inside>")
	s.enter("sh -c 'echo $((6 * 7)); exec sleep 1000'").await("42").keys("C-z").await("Stopped")
	s.enter("echo sandbox=$PADDOCK_SANDBOX; exec sh -c 'exit 3'").await("sandbox=1")
	s.idle().enter("echo status=$?").await("status=3")
}

func TestVim(t *testing.T) {
	w := newWorld(t, anyShare)
	w.need("vim")
	s := w.screen().enter("paddock run -- vim -u NONE -N note").await("[New]")
	s.keys("i", "héllo", "Escape").await("héllo").keys("C-z").await("Stopped").idle()
	s.resize(80, 24).enter("fg").await("héllo")
	s.enter(":echo 'size' &columns &lines").await("size 80 24").enter(":wq").idle()
	w.holds("note", "héllo\n")
}

func TestPagerBesideTheSandboxGetsItsKeys(t *testing.T) {
	w := newWorld(t, detail)
	w.write("pager", "#!/bin/sh\nread _; exec < /dev/tty; stty raw -echo; echo paging; sleep 0.3; head -c 3 > keys; stty sane; touch over\n")
	s := w.screen().enter("paddock run -- sh -c 'echo; until [ -e over ]; do sleep 0.05; done' | ./pager").await("paging")
	s.keys("a", "b", "c").idle()
	w.holds("keys", "abc")
}

func TestPipedInputWithKeysFromTheTerminal(t *testing.T) {
	w := newWorld(t, detail)
	w.write("pick", "#!/bin/sh\ncat; exec < /dev/tty; stty raw -echo; echo picking; head -c 2 > keys\n")
	w.screen().enter("echo $((6 * 7)) | paddock run -- ./pick").await("42").await("picking").keys("a", "C-c").idle()
	w.holds("keys", "a\x03")
}

func TestTmuxInsideStartsItsOwnServer(t *testing.T) {
	w := newWorld(t, detail)
	s := w.screen().enter("paddock run -- tmux new-session -s inner sh").await("[inner]")
	s.enter("echo sandbox=$PADDOCK_SANDBOX sessions=$(tmux ls | wc -l)").await("sandbox=1 sessions=1")
	s.enter("tmux -S " + s.socket + " ls; echo status=$?").await("status=1")
	if sessions := s.tmux("ls"); strings.Contains(sessions, "inner") {
		t.Fatalf("the host's server has the sandbox's session:\n%s", sessions)
	}
	s.enter("exit").idle()
}

func TestCommandCannotTypeIntoTheTerminal(t *testing.T) {
	w := newWorld(t, anyShare)
	s := w.screen().enter("paddock run -q -- probe try type; echo status=$?").await("not permitted").await("status=1")
	s.idle() // no "x" follows the prompt
}

func TestClosedTerminalEndsTheSandbox(t *testing.T) {
	w := newWorld(t, detail).seeingProcesses()
	sleep := w.sleeper()
	s := w.screen().enter("paddock run -- ./sleep 1000 & paddock run -- " + sleep + " 1000")
	eventually(t, "it sleeps", func() bool { return len(marked(sleep)) == 2 })
	s.tmux("new-window")
	s.tmux("kill-window", "-t", ":0")
	eventually(t, "it has ended", func() bool { return len(marked(sleep)) == 0 })
}

func TestCtrlCEndsALoopAroundTheCommand(t *testing.T) {
	w := newWorld(t, manyStarts)
	const loop = "for i in 1 2; do paddock run -- sh -c 'echo $((6 * 7)); exec sleep 1000'%s; touch went-on; done"
	w.write("script", "#!/bin/bash\n"+fmt.Sprintf(loop, "")+"\n")
	s := w.screen()
	for _, line := range []string{fmt.Sprintf(loop, ""), fmt.Sprintf(loop, " < /dev/null"), "./script"} {
		s.enter(line).await("42").keys("C-c").idle().enter("clear; echo status=$?").clears("42").idle()
		w.lacks("went-on")
	}
}
