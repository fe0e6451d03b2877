package conformance

import (
	"fmt"
	"strings"
	"testing"
)

// tmuxJob does each line that it is given, so a test can tell that it still runs.
const tmuxJob = "#!/bin/sh\necho began >>starts; echo ready $PADDOCK_SANDBOX; while read -r line; do eval \"$line\"; done\n"

func (w *world) tmuxScreen() *screen {
	w.t.Helper()
	w.write("job", tmuxJob)
	s := w.screen()
	w.t.Cleanup(func() { w.cli("stop", "work") })
	return s
}

// fresh enters a line on an empty screen, and has the shell print its status.
func (s *screen) fresh(line string) *screen {
	s.w.t.Helper()
	s.idle().enter("clear").until("nothing", func(text string) bool { return strings.TrimSpace(text) == prompt })
	return s.enter(line + "; echo status=$?")
}

// detach must follow a wait: tmux takes keys that come together for a paste.
func (s *screen) detach() *screen { return s.keys("C-b", "d") }

func (w *world) stillRuns() bool { return strings.Contains(w.cli("ls").ok().stdout, "running") }

func TestTmuxPassesArgumentsStatusAndLastOutput(t *testing.T) {
	for name, flags := range map[string]string{"unnamed": "", "named": "--name work"} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, detail)
			s := w.tmuxScreen()
			w.write("my args;", "#!/bin/sh\nprintf '<%s>' \"$@\" >got; stty size >size; seq 100; echo last words >&2; exit 7\n")
			long := strings.Repeat("x", 40000) // more than tmux takes in a command
			w.write("go", "#!/bin/sh\nexec paddock run --tmux "+flags+` -- './my args;' 'a b' "it's" '"' '' ';' '#{pid} $HOME' "$(printf '\377')" `+long+" 'end;'\n")
			s.fresh("./go").await("100\nlast words\n").await("status=7")
			w.holds("got", "<a b><it's><\"><><;><#{pid} $HOME><\xff><"+long+"><end;>")
			w.holds("size", "39 100\n")
			if w.stillRuns() {
				t.Fatal("the sandbox has outlived its session")
			}
			s.fresh("paddock run --tmux " + flags + " -- no-such-command").await("no-such-command: command not found").await("status=127")
			s.fresh("TERM=unheard-of paddock run --tmux " + flags + " -- ./job").await("set TERM=").await("status=125")
			w.lacks("starts")
			if w.stillRuns() {
				t.Fatal("a sandbox that no terminal could show is left")
			}
		})
	}
}

func TestTmuxWithoutANameStaysAttached(t *testing.T) {
	w := newWorld(t, detail)
	s := w.tmuxScreen()
	// The screen is itself a tmux of the host's, whose variable is even passed in.
	s.fresh("paddock run --tmux --env TMUX -- ./job").await("ready 1")
	s.enter("echo sessions=$(tmux ls | wc -l) keys=$(tmux show -sv extended-keys)").await("sessions=1 keys=on")
	if sessions := s.tmux("ls"); strings.Count(sessions, "\n") != 1 {
		t.Fatalf("the host's server has the sandbox's session:\n%s", sessions)
	}
	s.enter("tmux display -p '#{client_termfeatures}'").await("extkeys")
	s.detach().await("Not detached: without --name")
	s.keys("C-z").enter("echo $((6 * 7))").await("42")
	// Another session in the same server does not keep the sandbox.
	s.enter("tmux new-session -d sleep 1000; exit 3").await("status=3")
	w.holds("starts", "began\n")

	s.fresh("paddock run --tmux -- ./job").await("ready 1").keys("C-c").idle().enter("echo status=$?").await("status=130")
	s.fresh("paddock run --tmux -- ./job").await("ready 1").enter("trap '' HUP; tmux kill-server; sleep 1000").await("status=137")

	w.write("tidy", "#!/bin/sh\ntrap 'echo tidied; exit 9' TERM; echo ready; while :; do sleep 0.1; done\n")
	s.fresh("sh -c 'echo $$ >pid; exec paddock run --tmux -- ./tidy'").await("ready")
	w.host("kill $(cat pid)")
	s.await("tidied").await("status=9")
}

func TestTmuxDetachesAndAttachesByName(t *testing.T) {
	w := newWorld(t, anyShare)
	s := w.tmuxScreen()
	const line = "paddock run --tmux --name work --env WORD=heron -- ./job"
	s.fresh(line).await("ready 1").enter("tmux rename-session other; kept=$WORD; echo $((6 * 7))").await("42")
	s.detach().await("come back with paddock run --tmux --name work").await("status=0")
	s.fresh(line).await("42").enter("echo still $kept").await("still heron").detach().await("status=0")

	s.fresh(line + " more").await("with another command").await("status=125")
	s.fresh("paddock run --tmux --name work --network none -- ./job").await("other flags").await("status=125")
	s.fresh("paddock run --tmux --name work --network none").await("changes no flags").await("status=125")

	// Neither a closed terminal nor a killed client ends it.
	for _, signal := range []string{"HUP", "KILL"} {
		s.fresh("sh -c 'echo $$ >pid; exec paddock run --tmux --name work'").await("still heron")
		w.host("kill -" + signal + " $(cat pid)")
		s.await("status=").keys("C-j").keys("-l", "stty sane; tput rmcup; clear").keys("C-j").clears("still heron")
	}
	s.fresh("cd /; paddock run --tmux --name work").await("still heron").enter("exit 5").await("status=5")
	w.holds("starts", "began\n")
	if w.stillRuns() {
		t.Fatal("the sandbox has outlived its session")
	}
	s.fresh("cd - >/dev/null; paddock run --tmux --name work").await("no sandbox called work is running").await("status=125").clears("ended at")
}

func TestTmuxSessionEndsWhileDetached(t *testing.T) {
	w := newWorld(t, detail)
	w.configure("[limits]\nidle = '100ms'\n")
	s := w.tmuxScreen()
	s.fresh("paddock run --tmux --name work -- ./job").await("ready 1")
	s.enter("until [ -e go ]; do sleep 0.05; done; echo $((6 * 7)); exit 4").await("exit 4").detach().await("status=0")
	w.host("sleep 0.5; touch go")
	eventually(t, "the sandbox has ended", func() bool { return !w.stillRuns() })
	s.fresh("paddock run --tmux --name work").await("with status 4").await(" 42\n").await("status=125")

	s.fresh("paddock run --tmux --name work -- ./job").await("ready 1")
	w.cli("stop", "work").ok()
	s.await("was stopped").await("status=125")
	if state := s.tmux("display", "-p", "#{alternate_on}"); state != "0\n" {
		t.Fatal("the terminal is left on tmux's screen")
	}
}

func TestTmuxAsksTheAttachedUser(t *testing.T) {
	for name, flags := range map[string]string{"unnamed": "", "named": "--name work"} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, manyStarts)
			s, server, run := w.asking()
			t.Cleanup(func() { w.cli("stop", "work") })
			w.write("job", tmuxJob)
			run = strings.Replace(run, " -- ", fmt.Sprintf(" --tmux %s -- ", flags), 1)
			s.fresh(run+"sh -c './talk a.test; exec ./job'").answer("a.test", "o").await("a.test says hello").await("ready 1")
			if flags != "" {
				s.detach().await("status=0").fresh("paddock run --tmux --name work").await("ready 1")
			}
			s.enter("./talk b.test").answer("b.test", "d").await("b.test says nothing")
			s.enter("exit").await("denied b.test").await("status=0")
			w.saw(server, 1)
		})
	}
}

func TestTmuxSaysWhatItLacks(t *testing.T) {
	w := newWorld(t, detail)
	s := w.tmuxScreen()
	w.run("--tmux", "--", "./job").exits(125).says("--tmux needs a terminal")
	w.run("--tmux", "--name", "work").exits(125).says("--tmux needs a terminal")
	for _, flags := range []string{"", "--name work"} {
		s.fresh("paddock run --tmux " + flags + " --env PATH=/nowhere -- ./job").await("not on the sandbox's PATH").await("status=125")
		if current.hasEngine() {
			s.fresh("paddock run --tmux " + flags + " --image " + busyboxImage + " -- ./job").await("which the image").await("status=125")
		}
	}
	w.cli("up", "work").ok()
	s.fresh("paddock run --tmux --name work -- ./job").await("not started with --tmux").await("status=125")
	s.fresh("paddock run --tmux --name work").await("not started with --tmux").await("status=125")
	w.lacks("starts")
}
