package conformance

import (
	"regexp"
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/approval"
)

var onceCode = regexp.MustCompile(`o(\d\d)  allow once`)

// code waits for a question about a host, and returns its number.
func (s *screen) code(host string) string {
	s.w.t.Helper()
	var found []string
	s.until("a question about "+host, func(text string) bool {
		found = onceCode.FindStringSubmatch(text)
		return found != nil && strings.Contains(text, "    "+host+":")
	})
	return found[1]
}

func (s *screen) answer(host, letter string) *screen {
	s.w.t.Helper()
	return s.enter(letter + s.code(host))
}

func (s *screen) clears(gone string) *screen {
	s.w.t.Helper()
	return s.until("no "+gone, func(text string) bool { return !strings.Contains(text, gone) })
}

// asking returns a screen, a server at a.test and b.test, and a "run" that can ask.
func (w *world) asking() (*screen, *netServer, string) {
	server := w.serveTCP("127.0.0.1", greetClient)
	w.write("talk", "#!/bin/sh\necho \"$1 says $(probe net-talk tcp $1:"+server.port+" < /dev/null 2> /dev/null || echo nothing)\"\n")
	return w.screen(), server, "paddock run " + strings.Join(pinned(), " ") + " -- "
}

func TestPromptAsksAndRestoresTheScreen(t *testing.T) {
	for name, tail := range map[string]string{"terminal": "", "pipeline": " | cat", "no terminal": " < /dev/null 2>&1 | cat"} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, manyStarts)
			s, server, run := w.asking()
			w.write("job", "#!/bin/sh\necho earlier output; ./talk a.test; ./talk a.test; ./talk b.test\n")
			s.tmux("set", "-g", "monitor-bell", "on", ";", "set-hook", "-g", "alert-bell", "set -g @rang yes")
			s.enter(run + "./job" + tail).code("a.test")
			w.saw(server, 0)
			eventually(t, "the bell rings", func() bool { return s.tmux("display", "-p", "#{@rang}") == "yes\n" })

			s.answer("a.test", "s").answer("b.test", "d").await("b.test says nothing").await(`the terminal was "deny"`).idle()
			s.await("earlier output\na.test says hello\na.test says hello\n").clears("allow once")
			w.saw(server, 2)
			s.enter("echo $((6 * 7))").await("42")
		})
	}
}

func TestPromptShowsOneQuestionAtATime(t *testing.T) {
	w := newWorld(t, anyShare)
	s, _, run := w.asking()
	w.write("job", "#!/bin/sh\n./talk a.test & until [ -e go ]; do sleep 0.02; done; ./talk b.test; wait\n")
	s.enter(run + "./job").code("a.test")
	w.write("go", "")
	eventually(t, "both wait", func() bool { return strings.Count(w.cli("approvals").stdout, "waiting") == 2 })
	s.answer("a.test", "o").answer("b.test", "a").await("a.test says hello").await("b.test says hello").idle()
	w.cli("policy", "show").ok().shows("b.test").omits("a.test")
}

func TestPromptOverAFullScreenProgram(t *testing.T) {
	w := newWorld(t, detail)
	w.need("vim")
	s, _, run := w.asking()
	w.write("note", "the text being edited\n")
	w.write("job", "#!/bin/sh\n(until [ -e go ]; do sleep 0.02; done; ./talk a.test > said) &\nexec vim -u NONE -N note\n")
	s.enter(run + "./job").await("being edited")
	w.write("go", "")
	code := s.code("a.test")
	s.clears("being edited").enter("o" + code).await("the text being edited").clears("allow once")
	eventually(t, "the connection is made", func() bool { return w.host("cat said") == "a.test says hello\n" })
	s.until("its own size again", func(text string) bool {
		s.enter(":echo 'size' &columns &lines")
		return strings.Contains(text, "size 100 40")
	}).enter(":wq").idle()
	w.holds("note", "the text being edited\n") // none of the answer's keys reached it
}

func TestPromptIsNotAnsweredByTypingAheadOrByOutput(t *testing.T) {
	w := newWorld(t, hostSide)
	s, server, run := w.asking()
	// It prints every code, and has the terminal reply, before and during the question.
	w.write("job", `#!/bin/sh
stty -echo
shout() { for n in $(seq 10 99); do printf 'o%s\r\n\033]2;s%s\a\033[21t\033[6n\033[c\033]11;?\a' $n $n; done; }
shout; ./talk a.test > said & until [ -e go ]; do sleep 0.02; done
shout; touch shouted; wait; cat said
`)
	s.enter(run + "./job").code("a.test")
	w.write("go", "")
	eventually(t, "it has printed", func() bool { return w.exists("shouted") })
	s.keys("y", "Enter", "Enter", "a", "Enter", "o", "Enter").await("not one of the codes")
	w.question(approval.Waiting, 1)
	w.saw(server, 0)

	s.clears("o55\no56").answer("a.test", "o").await("a.test says hello")
}

func TestPromptGoesWhenTheQuestionIsSettledElsewhere(t *testing.T) {
	w := newWorld(t, hostSide)
	s, _, run := w.asking()
	s.enter(run + "./talk a.test").code("a.test")
	w.cli("approvals", "allow", "a.test").ok()
	s.await("a.test says hello").idle()

	w.configure("[approvals]\ntimeout = '500ms'\n")
	s.enter(run + "./talk b.test").await("b.test says nothing").await("nobody answered in 500ms").idle().clears("allow once")
}

func TestCtrlCInAPromptInterruptsTheCommand(t *testing.T) {
	w := newWorld(t, detail)
	s, server, run := w.asking()
	s.enter(run + "./talk a.test").code("a.test")
	s.keys("C-c").clears("allow once").idle().enter("echo status=$?").await("status=130")
	w.saw(server, 0)
}

func TestBackgroundJobDoesNotPrompt(t *testing.T) {
	w := newWorld(t, detail)
	s, _, run := w.asking()
	s.enter(run + "./talk a.test &").await("a.test says nothing")
}

func TestWatchingTerminalTakesAnswers(t *testing.T) {
	w := newWorld(t, hostSide)
	s, _, _ := w.asking()
	s.enter("paddock approvals --watch").await("watching")
	p := w.start("./talk a.test; ./talk b.test", pinned()...)
	s.await("connect to a.test").enter("y").await("not one of the codes").enter("s1")
	s.await("connect to b.test").enter("s1").await("already been answered").enter("d2")
	p.wait().prints("a.test says hello\nb.test says nothing\n")
}
