package conformance

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/approval"
)

// pinned leads a.test and b.test to loopback, and allows neither.
func pinned(more ...string) []string {
	return append([]string{"--pin", "a.test=127.0.0.1", "--pin", "b.test=127.0.0.1"}, more...)
}

// onRequest is a script that connects once for each line that it reads, and
// prints that line with the result.
func onRequest(address string) string {
	return fmt.Sprintf(`while read n; do echo "$n: $(probe net-talk tcp %s < /dev/null 2> /dev/null || echo refused)"; done`, address)
}

func (w *world) cli(args ...string) result {
	w.t.Helper()
	return w.finish(w.paddock(args...))
}

// question waits until there is exactly one question, in the given state.
func (w *world) question(state approval.State, requests int) approval.Question {
	w.t.Helper()
	var list struct{ Questions []approval.Question }
	eventually(w.t, fmt.Sprintf("one question is %s with %d requests", state, requests), func() bool {
		must(w.t, json.Unmarshal([]byte(w.cli("approvals", "--json").ok().stdout), &list))
		return len(list.Questions) == 1 && list.Questions[0].State == state && list.Questions[0].Requests == requests
	})
	return list.Questions[0]
}

func (w *world) watch() *process {
	return w.launch(w.paddock("approvals", "--watch", "--json")).expect("watching")
}

func TestApprovalFromAnotherTerminal(t *testing.T) {
	w := newWorld(t, anyShare, ownPod)
	s := w.serveTCP("127.0.0.1", greetClient)
	watcher := w.watch()
	p := w.start(onRequest(s.at("a.test")), pinned()...).send("1\n")
	q := w.question(approval.Waiting, 1)
	watcher.expect(`"id":"` + q.ID + `"`).expect(`"host":"a.test"`)
	w.cli("approvals").ok().shows(q.ID, "waiting", s.at("a.test"), w.workspace)
	w.saw(s, 0)

	w.cli("approvals", "allow", "--once", q.ID).ok().shows("a.test: allowed once")
	p.expect("1: hello").send("2\n")
	w.cli("approvals", "deny", w.question(approval.Waiting, 1).ID).ok()
	p.expect("2: refused").send("3\n").expect("3: refused")
	w.saw(s, 1)

	w.cli("approvals", "allow", "a.test").ok()
	p.send("4\n5\n").expect("4: hello").expect("5: hello")
	w.cli("approvals", "allow", q.ID).exits(125).says("no running sandbox has asked")
	must(t, p.stdin.Close())
	p.wait().ok().says("denied "+s.at("a.test")+" (2 times)", `paddock approvals was "deny"`)
}

func TestApprovalIsSharedAndCanBeSaved(t *testing.T) {
	w := newWorld(t, hostSide)
	s := w.serveTCP("127.0.0.1", greetClient)
	watcher := w.watch()
	talk := "probe net-talk tcp " + s.at("a.test") + " < /dev/null"
	p := w.start("for i in 1 2 3; do "+talk+" & done; wait", pinned()...)
	w.cli("approvals", "allow", "--always", w.question(approval.Waiting, 3).ID).ok()
	p.wait().ok().prints("hello\nhello\nhello\n").silent()
	watcher.signal(9).wait()

	w.sh(talk, pinned()...).ok().prints("hello\n")
	w.hostStatus("ls -A").ok().prints("")
	w.dir = filepath.Dir(w.write("~/other/file", ""))
	w.sh(talk, pinned()...).fails().says("denied")
}

func TestUnansweredQuestionDeniesAndCanBeGrantedLater(t *testing.T) {
	w := newWorld(t, hostSide)
	s := w.serveTCP("127.0.0.1", greetClient)
	w.write("~/short.toml", "[approvals]\ntimeout = '100ms'\n")
	for _, watched := range []bool{false, true} {
		if watched {
			w.watch()
		}
		p := w.start(onRequest(s.at("a.test")), pinned("--policy", w.path("~/short.toml"))...).send("1\n").expect("1: refused")
		w.cli("approvals", "allow", w.question(approval.Unanswered, 1).ID).ok()
		p.send("2\n").expect("2: hello")
		must(t, p.stdin.Close())
		r := p.wait().ok()
		r.check(strings.Contains(r.stderr, "nobody answered in 100ms") == watched, "want a timeout only if somebody was watching")
	}
}

func TestNothingIsAskedThatARuleSettles(t *testing.T) {
	w := newWorld(t, hostSide)
	s := w.serveTCP("0.0.0.0", greetClient)
	w.write("~/yes", "#!/bin/sh\ncat >> "+w.path("~/asked")+"; echo allow\n")
	policy := w.write("~/policy.toml", "[approvals]\ncommand = '~/yes'\n")
	try := func(host string, flags ...string) result {
		return w.sh("probe net-talk tcp "+s.at(host), pinned(append(flags, "--policy", policy)...)...)
	}
	try("a.test", "--deny", "a.test").fails()
	try("a.test", "--network", "allowlist").fails()
	try("a.test", "--network", "none").fails()
	try(privateAddress).fails()
	try("a.test", "--allow", "a.test").ok()
	w.lacks("~/asked")
	try("a.test").ok()
	try(publicAddress).ok()
	w.saw(s, 3)
}

func TestApprovalsCommand(t *testing.T) {
	w := newWorld(t, hostSide)
	s := w.serveTCP("127.0.0.1", greetClient)
	w.write("policy.toml", "[approvals]\ncommand = './decide'\n")
	decide := func(script string) []string {
		w.write("decide", "#!/bin/sh\ncat > "+w.path("~/request")+"\n"+script+"\n")
		return pinned("--policy", "policy.toml")
	}
	talk := "probe net-talk tcp " + s.at("a.test") + " < /dev/null"

	w.sh(talk, decide("echo deny")...).fails().says(`the approvals command was "deny"`)
	w.sh(talk, decide("echo allow; echo oops >&2; exit 1")...).fails().says("the approvals command failed: exit status 1: oops")
	w.sh(talk, decide(`printf 'yes\033[2J'`)...).fails().says("not allow, deny or defer").omits("\x1b")
	w.sh(talk, decide("echo defer")...).fails().says("no rule allows it")
	w.sh("echo 'echo allow' >> decide || mv decide x; "+talk, decide("")...).fails().says("Read-only")
	w.saw(s, 0)

	w.sh(talk, decide("echo allow")...).ok().prints("hello\n").silent()
	w.hostStatus("cat ~/request").shows(`"version":1`, `"host":"a.test"`, `"port":`+s.port, `"workspace":"`+w.workspace+`"`)

	w.watch()
	p := w.start(talk, decide("echo defer")...)
	w.cli("approvals", "allow", w.question(approval.Waiting, 1).ID).ok()
	p.wait().ok().prints("hello\n")

	must(t, os.Remove(w.path("decide")))
	w.sh("true", "--policy", "policy.toml").exits(125).says("policy.toml:2", "not an executable file")
}

func TestSandboxCannotReachTheControlAPI(t *testing.T) {
	w := newWorld(t)
	p := w.start("echo ready; read _; /run/paddock/paddock approvals; ls -R ~/.local/state", "--read", "~", "--name", "box").expect("ready")
	w.hostStatus("ls -R ~/.local/state").shows("control.sock")
	p.send("\n").wait().omits("control.sock", "audit.jsonl")
}

func TestProgramsThatThePolicyRunsAreReadOnly(t *testing.T) {
	w := newWorld(t, detail)
	const script = "#!/bin/sh\necho a-long-enough-value\n"
	for _, name := range []string{"approve", "token", "other"} {
		w.write(name, script)
	}
	w.host("mkdir ~/bin; ln -s $PWD/approve $PWD/token $PWD/other ~/bin")
	w.setenv("PATH", w.path("~/bin")+":"+w.getenv("PATH"))
	policy := w.write("~/policy.toml", "[approvals]\ncommand = 'approve'\n"+
		"[[secrets]]\nenv = 'KEY'\nfrom = 'command:true && token | cat'\nhosts = ['a.test']\n")
	w.sh("for f in approve token other; do echo changed > $f; done", "--policy", policy).ok()
	w.holds("approve", script)
	w.holds("token", script)
	w.holds("other", "changed\n")
}
