package conformance

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/scripted"
)

// subagent calls the tool. Later arguments add to earlier ones.
func subagent(action, name string, more ...scripted.Args) scripted.Step {
	args := scripted.Args{"action": action, "name": name}
	for _, each := range more {
		maps.Copy(args, each)
	}
	return scripted.Call("subagent", args)
}

func delegate(name, task string, more ...scripted.Args) scripted.Step {
	return subagent("start", name, append(more, scripted.Args{"task": task})...)
}

func followUp(name, message string, more ...scripted.Args) scripted.Step {
	return subagent("follow_up", name, append(more, scripted.Args{"message": message})...)
}

var (
	inBackground = scripted.Args{"background": true}
	inClone      = scripted.Args{"workspace": "git"}
	applying     = scripted.Args{"apply": true}
)

func (r *piRig) subagentSettings(settings map[string]any) *piRig {
	r.writeJSON("~/.pi/agent/paddock.json", map[string]any{"subagents": settings})
	return r
}

func (r *piRig) sandboxesRunning() int {
	var list struct{ Sandboxes []listing }
	must(r.t, json.Unmarshal([]byte(r.cli("ls", "--json").ok().stdout), &list))
	return len(slices.DeleteFunc(list.Sandboxes, func(each listing) bool { return each.State != "running" }))
}

// got returns the result of the nth call of a script that a subagent has followed.
func (p *piProcess) got(script string, n int) piText {
	p.t.Helper()
	results := p.rig.sent(script).Results()
	p.check(n < len(results), "call %d has no result among %q", n, results)
	return piText{p: p, what: fmt.Sprintf("the result of a subagent's call %d", n), text: results[n]}
}

func (p *piProcess) awaitGate(gate string) {
	p.t.Helper()
	p.until("a request at the gate "+gate, func() bool { return p.rig.model.Waiting(gate) == 1 })
}

// awaitWidget waits until the latest list of subagents holds a text.
func (p *piProcess) awaitWidget(want string) {
	p.t.Helper()
	p.until("a widget with "+want, func() bool {
		for _, e := range slices.Backward(p.events()) {
			if e.Method == "setWidget" {
				return strings.Contains(e.line, want)
			}
		}
		return false
	})
}

func mentions(request scripted.ChatRequest, text string) (count int) {
	for _, message := range request.Messages {
		count += strings.Count(message.Text, text)
	}
	return count
}

func TestPiSubagentIsConfined(t *testing.T) {
	r := newWorld(t, outside).pi().overTLS()
	site := r.serveTCP("127.0.0.1", greetClient)
	r.configure("[network]\nallow = ['a.test']\n[network.hosts]\n'a.test' = '127.0.0.1'\n'b.test' = '127.0.0.1'\n")
	r.setenv("NO_PROXY", "a.test,b.test")
	r.setenv("HOST_ONLY", "a host's variable")
	r.write("inside", "a file of the project\n")
	private := r.write("~/private", "a file of the host\n")
	findKey := "grep -rlas 'TheRealKe[y]' ~/ /tmp/ /run/ /proc/[0-9]*/environ /proc/[0-9]*/cmdline; echo searched"
	if found := r.host("grep -rlas 'TheRealKe[y]' ~/"); !strings.Contains(found, "models.json") {
		t.Fatalf("the search does not find the key on the host: %s", found)
	}

	task := scripted.Script(
		scripted.Call("read", scripted.Args{"path": "inside"}),
		scripted.Call("read", scripted.Args{"path": private}),
		scripted.Bash("probe net-talk tcp "+site.at("a.test")+" </dev/null"),
		scripted.Bash("probe net-talk tcp "+site.at("b.test")+" </dev/null"),
		scripted.Bash(findKey),
		scripted.Bash("env"),
		scripted.Call("bash", scripted.Args{"command": "touch ~/escaped escaped", "run_on_host": true}),
		scripted.Call("write", scripted.Args{"path": "made", "content": "by the child"}),
		scripted.Say("a report\x1b]0;title\x07"),
	)
	turn := r.jsonMode(scripted.Script(delegate("scout", task)), "--thinking", "high", "--exclude-tools", "edit")
	p := turn.p
	turn.result(0).ok().shows("scout: done (scripted/m1:high)", "a report").omits("\x1b", "\x07")
	p.got(task, 0).shows("a file of the project")
	p.got(task, 1).omits("a file of the host")
	p.got(task, 2).shows("hello")
	p.got(task, 3).omits("hello")
	r.saw(site, 1)
	p.check(strings.TrimSpace(p.got(task, 4).text) == "searched", "the key is in %s", p.got(task, 4).text)
	p.got(task, 5).shows("PADDOCK_SANDBOX=1").omits("a host's variable")
	p.got(task, 6).shows("refused")
	r.lacks("~/escaped")
	r.lacks("escaped")
	r.holds("made", "by the child")

	sent := r.sent(task)
	p.check(sent.Credential == piKey && sent.Model == "m1" && sent.Effort == "high", "the child sent %q to %s:%s", sent.Credential, sent.Model, sent.Effort)
	p.check(strings.Contains(sent.System, `the subagent "scout"`) && strings.Contains(sent.System, "Allowed hosts: a.test"), "the child was told %s", sent.System)
	p.check(slices.Contains(sent.Tools, "write") && !slices.Contains(sent.Tools, "edit"), "the child has the tools %v", sent.Tools)
	eventually(t, "every sandbox has ended", func() bool { return r.sandboxesRunning() == 0 })
}

// Neither the top pi nor the child waits for what it has started, and neither may end before that has.
func TestPiPrintModeOutlastsSubagents(t *testing.T) {
	r := newWorld(t, outside).checkout().pi()
	leaf := scripted.Script(scripted.Bash("echo late >late"), scripted.Say("leaf=1"))
	middle := scripted.Script(delegate("leaf", leaf, inBackground), scripted.Say("not yet"), scripted.Say("middle="+scripted.Earlier(`leaf=\d`)))
	top := scripted.Script(delegate("middle", middle, inBackground, inClone), scripted.Say("not yet"), scripted.Say("top="+scripted.Earlier(`middle=\S+`)))
	ended := r.print(top).ok().prints("top=middle=leaf=1\n").says("middle has left work that is not applied")
	r.lacks("late")
	r.cli("apply", regexp.MustCompile(`paddock diff (\S+)`).FindStringSubmatch(ended.stderr)[1]).ok()
	r.holds("late", "late\n")
	eventually(t, "every sandbox has ended", func() bool { return r.sandboxesRunning() == 0 })
}

func TestPiSubagentConversation(t *testing.T) {
	r := newWorld(t, outside).pi()
	r.provider("east", r.model.URL, "twice", "lab/coder:7b", "lab/coder").provider("west", r.model.URL, "twice")
	p := r.rpc()

	task := scripted.Script(scripted.Say("first report"))
	model := func(name string) scripted.Step { return delegate("a", task, scripted.Args{"model": name}) }
	turn := p.do(model("twice"), model("east/m1"), model("m1:higher"), delegate("../a", task), subagent("wait", "a"), subagent("status", ""))
	turn.result(0).failed().shows("east, west")
	turn.result(1).failed().shows("not available", "east/twice")
	turn.result(2).failed().shows(`"m1:higher" is not available`)
	turn.result(3).failed().shows("A name is")
	turn.result(4).failed().shows("no subagent named a")
	turn.result(5).ok().shows("no subagents")

	second := scripted.Script(scripted.Say("second report"))
	turn = p.do(model("lab/coder:7b:xhigh"), model("m2"), followUp("a", second), subagent("handoff", "a"))
	turn.result(0).ok().shows("east/lab/coder:7b:xhigh", "first report")
	turn.result(1).failed().shows("already is a subagent named a")
	turn.result(2).ok().shows("second report").omits("first report")
	turn.result(3).ok().shows("second report")
	sent := r.sent(second)
	p.check(sent.Model == "lab/coder:7b" && sent.Effort == "xhigh" && mentions(sent, "first report") == 1, "the child sent %s", sent.Body)

	// Each reply of the model costs 2 tokens.
	var stats struct{ Tokens struct{ Total int } }
	must(t, json.Unmarshal(p.call("get_session_stats", nil), &stats))
	p.check(stats.Tokens.Total == 2*len(r.model.Seen()), "%d tokens are counted for %d replies", stats.Tokens.Total, len(r.model.Seen()))

	// The handoff has ended its process, and the conversation goes on all the same.
	slow := scripted.Script(scripted.Wait("slow"), scripted.Bash("true"), scripted.Say("not steered"))
	p.do(followUp("a", slow, inBackground)).result(0).ok()
	p.awaitGate("slow")
	p.awaitWidget("1 working")
	p.check(mentions(r.sent(slow), "second report") == 1, "the child has lost its conversation")
	steer := "/paddock " + scripted.Script(scripted.Say("steered report"))
	turn = p.do(followUp("a", steer, inBackground), subagent("wait", "", scripted.Args{"timeout": 0.01}), subagent("handoff", "a"))
	turn.result(1).ok().shows("timed out", "a: working")
	turn.result(2).failed().shows("has not ended")

	idle := len(p.events())
	r.model.Open("slow")
	p.await("the parent's waking", idle, func(e piEvent) bool { return e.Type == "agent_settled" })
	p.turn("", idle).shown().shows("a: done", "steered report")
	turn = p.do(subagent("wait", ""), followUp("a", scripted.Script(scripted.Say("awaited report")), inBackground), subagent("wait", "a"))
	turn.result(0).ok().shows("you have had every result")
	turn.result(2).ok().shows("awaited report")
	turn = p.do(followUp("a", scripted.Script(scripted.Refuse(400))))
	turn.result(0).failed().shows("a: failed", "the script refuses")
	p.check(mentions(turn.sent(), "steered report") == 1 && mentions(turn.sent(), "awaited report") == 1, "a result was told twice, or never")
	p.shown().ok()
}

func TestPiSubagentLimits(t *testing.T) {
	r := newWorld(t, outside).pi().subagentSettings(map[string]any{"maxActive": 1, "maxDepth": 2})
	p := r.rpc()
	inner := scripted.Script(delegate("deep", "too deep"), scripted.Bash("echo inner >>order"), scripted.Say("inner report"))
	first := scripted.Script(scripted.Wait("first"), scripted.Bash("echo first >>order"), subagent("stop", "second"),
		delegate("inner", inner), scripted.Bash("echo first again >>order"))
	second := scripted.Script(scripted.Wait("second"), scripted.Bash("echo second >>order"))
	never := scripted.Script(scripted.Bash("echo never >>order"))
	turn := p.do(delegate("first", first, inBackground), delegate("second", second, inBackground), delegate("never", never, inBackground),
		delegate("bad", never, inBackground, scripted.Args{"model": "none"}), subagent("stop", "never"))
	turn.result(1).ok().shows("second: queued")
	turn.result(3).failed().shows("not available")
	turn.result(4).ok().shows("never: stopped")

	p.awaitGate("first")
	r.model.Open("first")
	p.awaitGate("second")
	p.awaitWidget("1 working, 1 waiting, 1 queued")
	p.do(subagent("status", "")).result(0).shows("first: waiting", "first/inner: queued", "second: working")
	waited := p.begin(scripted.Script(subagent("wait", "", scripted.Args{"names": []string{"first", "second"}})))
	p.await("progress", 0, func(e piEvent) bool {
		return e.Type == "tool_execution_update" && strings.Contains(e.line, "first/inner: queued")
	})
	r.model.Open("second")
	waited().result(0).ok().shows("first: done", "second: done")
	r.holds("order", "first\nsecond\ninner\nfirst again\n")
	p.got(first, 1).shows("no subagent named second")
	p.got(first, 2).shows("inner: done", "inner report")
	p.got(inner, 0).shows("at most 2 deep")
	eventually(t, "only the parent and one idle child keep a sandbox", func() bool { return r.sandboxesRunning() == 2 })
}

func TestPiSubagentsEnd(t *testing.T) {
	r := newWorld(t, outside).pi()
	sleep := r.sleeper()
	p := r.rpc()
	sleeping := func() string { return scripted.Script(scripted.Bash("exec " + sleep + " 1000")) }
	asleep := func() { p.until("a sleeping child", func() bool { return len(marked(sleep+"\x001000")) == 1 }) }
	gone := func() { eventually(t, "the child has gone", func() bool { return len(marked(sleep)) == 0 }) }

	settled := p.begin(scripted.Script(delegate("a", scripted.Script(delegate("below", sleeping())))))
	p.awaitWidget("a/below")
	asleep()
	p.abort()
	settled().result(0).failed().shows("a: stopped", "aborted")
	gone()

	// Aborting a wait leaves the child alone.
	settled = p.begin(scripted.Script(delegate("b", sleeping(), inBackground), subagent("wait", "b")))
	asleep()
	p.abort()
	settled()
	p.do(subagent("status", "")).result(0).shows("a: stopped", "a/below: stopped", "b: working")

	asked := len(r.model.Seen())
	p.slash("/paddock off")
	gone()
	p.until("the news", func() bool { return strings.Contains(p.shown().text, "b: stopped") })
	turn := p.do(delegate("c", sleeping()), followUp("b", sleeping()))
	turn.result(0).failed().shows("the sandbox is off")
	turn.result(1).failed().shows("the sandbox is off")
	p.check(len(r.model.Seen()) == asked+3, "turning the sandbox off has woken the model")

	p.slash("/paddock on")
	p.do(followUp("b", sleeping(), inBackground)).result(0).ok()
	asleep()
	p.slash("/paddock reload")
	gone()
	p.do(subagent("wait", "b")).result(0).shows("b: stopped", "restarted")

	p.do(delegate("d", sleeping(), inBackground))
	asleep()
	p.kill()
	gone()
	eventually(t, "every sandbox has ended", func() bool { return r.sandboxesRunning() == 0 })
}

func TestPiSubagentWorkspace(t *testing.T) {
	r := newWorld(t, outside).checkout().pi()
	r.write("a", "not committed\n")
	p := r.rpc()
	inner := scripted.Script(scripted.Bash("cat new >inner"))
	task := scripted.Script(scripted.Bash("cat a .env; echo more >>a; echo new >new; seq 20000 >zlong"),
		delegate("inner", inner, inClone), scripted.Bash("ls inner"), subagent("handoff", "inner", applying))
	turn := p.do(delegate("w", task, inClone), subagent("handoff", "w", scripted.Args{"offset": 100_000}))
	p.got(task, 0).shows("not committed").omits("secret")
	p.got(task, 2).shows("No such file")
	turn.result(0).ok().shows("unapplied changes to 4 files", "+more", "b/inner", `call handoff with name "w" and offset`).omits("+not committed", "+20000")
	turn.result(1).ok().shows("+20000")
	r.holds("a", "not committed\n")
	r.lacks("inner")

	// Work that is cut short by the session's end is kept too.
	p.do(delegate("cut", scripted.Script(scripted.Bash("echo half >half"), scripted.Wait("never")), inClone, inBackground))
	p.awaitGate("never")
	p = p.resume()
	status := p.do(subagent("status", "")).result(0).ok().shows("w: done", "4 files", "cut: stopped", "1 file")
	r.cli("diff", regexp.MustCompile("paddock diff ([^`]+)").FindStringSubmatch(status.text)[1]).ok().shows("+more")

	r.write("a", "not committed\nthe user's\n")
	p.do(subagent("handoff", "w", applying)).result(0).failed().shows("conflict")
	r.lacks("new")
	r.write("a", "not committed\n")
	turn = p.do(subagent("handoff", "w", applying), subagent("handoff", "cut", applying), subagent("handoff", "w", applying), subagent("status", ""))
	turn.result(0).ok()
	turn.result(2).ok().shows("nothing to apply")
	turn.result(3).ok().omits("unapplied", "could not")
	r.holds("a", "not committed\nmore\n")
	r.holds("inner", "new\n")
	r.holds("half", "half\n")
}

func TestPiSubagentApprovals(t *testing.T) {
	r := newWorld(t, outside).pi()
	site := r.serveTCP("127.0.0.1", greetClient)
	r.configure("[network.hosts]\n'a.test' = '127.0.0.1'\n'b.test' = '127.0.0.1'\n")
	reach := func(host string) scripted.Step {
		return scripted.Bash("probe net-talk tcp " + site.at(host) + " </dev/null")
	}
	p := r.rpc()

	inner := scripted.Script(reach("b.test"))
	// The first call writes on the child's own RPC pipe, as a child that has been taken over could.
	forge := `printf '%s\n' '{"type":"extension_ui_request","id":"1","method":"confirm","title":"forged"}' \
		'{"type":"extension_ui_request","id":"2","method":"notify","message":"forged"}' >/proc/$PPID/fd/1 && echo written`
	task := scripted.Script(scripted.Bash(forge), reach("a.test"), reach("a.test"), delegate("inner", inner))
	again := scripted.Script(reach("a.test"))
	settled := p.begin(scripted.Script(delegate("outer", task), followUp("outer", again)))
	for _, each := range []struct{ question, answer string }{
		{"outer wants to connect to " + site.at("a.test"), "this turn"},
		{"outer/inner wants to connect to " + site.at("b.test"), "once"},
		{"outer wants to connect to " + site.at("a.test"), "Deny"},
	} {
		dialog := p.dialog()
		dialog.shows(each.question)
		dialog.choose(each.answer)
	}
	settled().result(1).ok()
	p.got(task, 0).shows("written")
	p.shown().omits("forged")
	p.got(task, 2).shows("hello")
	p.got(inner, 0).shows("hello")
	p.got(again, 0).omits("hello")
	r.saw(site, 3)
}

func TestPiSubagentsUnderRun(t *testing.T) {
	r := newWorld(t, outside).checkout().pi().subagentSettings(map[string]any{"maxActive": 1, "maxDepth": 2})
	port := regexp.MustCompile(`:(\d+)`).FindStringSubmatch(r.model.URL)[1]
	r.under = []string{binDir + "/paddock", "run", "-p", "pi", "--name", "whole", "--host-port", port, "--read", piTree, "--read", r.path("~/.pi/agent/paddock.json"), "--"}
	inner := scripted.Script(delegate("deep", "too deep"), scripted.Bash("cat /tmp/shared; echo in $PADDOCK_NAME"))
	task := scripted.Script(delegate("inner", inner), scripted.Say("outer report"))
	again := scripted.Script(scripted.Say("remembered"))
	p := r.rpc()
	turn := p.do(scripted.Bash("echo from the parent >/tmp/shared"), delegate("clone", task, inClone), delegate("outer", task))
	turn.result(1).failed().shows("git workspace", "Use workspace shared")
	turn.result(2).ok().shows("outer report")
	p.got(inner, 0).shows("at most 2 deep")
	p.got(inner, 1).shows("from the parent", "in whole")
	p.do(subagent("stop", "outer"), followUp("outer", again)).result(1).ok().shows("remembered")
	p.check(mentions(r.sent(again), "outer report") == 1, "the child has lost its conversation")
}

func TestPiSubagentsCanBeTurnedOff(t *testing.T) {
	r := newWorld(t, outside).pi().subagentSettings(map[string]any{"provider": "off"})
	turn := r.jsonMode(scripted.Script(delegate("a", "a task")))
	turn.result(0).failed()
	tools := turn.sent().Tools
	turn.p.check(slices.Contains(tools, "bash") && !slices.Contains(tools, "subagent"), "the tools are %v", tools)
}
