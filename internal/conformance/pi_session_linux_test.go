package conformance

import (
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/scripted"
)

func TestPiOverridesLastWithTheSession(t *testing.T) {
	r := newWorld(t, outside).pi().pin("a.test", "b.test")
	s := r.serveTCP("127.0.0.1", greetClient)
	r.configure("[network]\nmode = 'allowlist'")
	r.write("~/my notes/idea", "an idea")
	r.write("~/data/rows", "some rows")
	r.write("plans", "the plans")
	r.setenv("A_TOKEN", "the-real-token-0123")
	p := r.rpc("--paddock-profile", "node")
	p.awaitFooter("[sandboxed:node]")
	reach := func(host string) piText {
		return p.bash("probe net-talk tcp " + s.at(host) + " </dev/null | grep hello")
	}

	reach("a.test").failed().shows("/paddock allow a.test")
	p.slash("/paddock allow a.test, b.test").ok()
	reach("b.test").ok()
	p.slash("/paddock deny b.test").ok()
	p.slash("/paddock seal").ok()
	reach("a.test").failed()
	p.slash("/paddock unset network.mode").ok()
	p.bash("cat plans").ok()
	p.slash("/paddock set files.hide plans").ok().shows("restarted")
	p.slash(`/paddock mount "~/my notes"`).ok()
	p.slash("/paddock mount ~/data /data --write").ok()
	p.slash(`/paddock set secrets { env = "TOKEN", from = "env:A_TOKEN", hosts = ["c.test"] }`).ok()
	p.slash("/paddock set env.set PLAIN=a private value").ok().omits("private value")
	p.slash("/paddock set network.alow x").failed().shows("network.allow")
	p.slash("/paddock set files.read ~/missing").failed()
	p.slash("/paddock set network.mode").failed().shows("usage: /paddock set KEY VALUE")
	p.slash("/paddock frob").failed().shows("mount PATH")
	p.slash("/paddock config").ok().shows("paddock.json", "network.deny", "live")
	p.slash("/paddock logs 100").ok().shows("b.test")
	p.slash("/paddock status").ok().shows("[sandboxed:node]", "network.deny b.test", "Allowed hosts")
	name := p.sandboxName()
	r.cli("set", name, "network.deny", "set-outside.test").ok()

	inForce := func() {
		t.Helper()
		p.awaitFooter("[sandboxed:node]")
		reach("a.test").ok()
		reach("b.test").failed()
		p.bash("cat plans ~/my*/idea /data/rows; touch /data/new && echo $TOKEN").ok().shows("an idea", "some rows").omits("the plans", "the-real-token")
		p.do().system().shows("a.test", "set-outside.test", "$TOKEN")
	}
	inForce()
	file := p.sessionFile()
	r.hostStatus("cat "+file).shows("A_TOKEN").omits("the-real-token", "private value")

	p = p.resume()
	inForce()
	p.bash("echo $PLAIN $PADDOCK_NAME").shows("a private value " + name)

	// The session has them too, so a fork's new sandbox gets them.
	p.slash("/paddock deny after-the-fork.test").ok()
	var forks struct{ Messages []struct{ EntryID string } }
	must(t, json.Unmarshal(p.call("get_fork_messages", nil), &forks))
	p.call("fork", map[string]any{"entryId": forks.Messages[0].EntryID})
	p.slash("/paddock").shows("after-the-fork.test")
	inForce()
	p.check(p.sandboxName() != name, "the fork has the first session's sandbox")
	r.awaitState(name, "stopped")

	p.slash("/paddock reset").ok()
	reach("a.test").failed()
	p.bash("cat plans").ok().shows("the plans")
	p.quit()

	// One that no longer works blocks the tools, until it is taken back.
	r.cli("prune", "--all").ok()
	r.host("rm -r ~/data")
	p = r.rpc("--session", file, "--paddock-profile", "go")
	p.bash("true").failed().shows("no longer works", "/paddock unset")
	p.slash("/paddock unset mounts").ok()
	reach("b.test").failed()
	reach("a.test").ok()
	p.call("new_session", nil)
	reach("a.test").failed()
	p.awaitFooter("[sandboxed:go]")
	p.quit()

	// A session file that someone else has written can neither turn the sandbox off nor widen it.
	r.cli("prune", "--all").ok()
	saved, err := os.ReadFile(file)
	must(t, err)
	r.write(file, strings.ReplaceAll(string(saved), `"off":false`, `"off":true`))
	p = r.rpc("--session", file)
	p.awaitFooter("[sandboxed:default]")
	reach("a.test").failed()
	p.shown().shows("not saved by you")
}

func TestPiWorksInACloneThatOutlastsIt(t *testing.T) {
	r := newWorld(t, outside).checkout().pi().packageSettings(`{"workspace": "git"}`)
	p := r.rpc()
	turn := p.do(piEdit("a", "a", "changed"), scripted.Bash("git commit -qam inside; echo 'echo hi' >run; chmod +x run"))
	turn.system().shows("private clone")
	r.holds("a", "a\n")
	name, file := p.sandboxName(), p.sessionFile()

	sleeper := r.sleeper()
	p.bash("cp /bin/sleep " + sleeper + "; " + sleeper + " 600 &").ok()
	eventually(t, "it runs", func() bool { return r.running(sleeper) == 1 })
	p.kill()
	r.awaitState(name, "stopped")
	p.check(r.running(sleeper) == 0, "a process has outlived pi")

	p = r.rpc("--session", file)
	p.do(piRead("a"), scripted.Bash("rm sleep")).result(0).ok().shows("changed")
	p.slash("/paddock diff").ok().shows("+changed")
	p.slash("/paddock volumes").ok().shows(name)
	p.slash("/paddock prune --all").ok()
	p.slash("/paddock export ~/work.patch").ok()
	r.host("git apply --check ~/work.patch")
	p.slash("/paddock export ~/work.patch").failed().shows("a new file")
	r.host("ln -s ~ out")
	p.slash("/paddock export out/other.patch").failed().shows("through a link")
	p.slash("/paddock export --branch from-pi").ok()
	r.hostStatus("git log --format=%s from-pi").shows("inside")

	for _, yes := range []bool{false, true} {
		r.holds("a", "a\n")
		applied := p.begin("/paddock apply")
		d := p.dialog()
		d.shows("run")
		d.confirm(yes)
		applied().shown().ok()
	}
	r.holds("a", "changed\n")
	p.bash("echo not paused").ok()
}

func TestPiAsksBeforeItThrowsAWorkspaceAway(t *testing.T) {
	r := newWorld(t, outside).pi()
	r.setenv("PADDOCK_DISABLE", "1")
	pasted := r.getenv("TMPDIR") + "/pi-clipboard-0e1f2a3b-0000-4000-8000-123456789abc.png"
	r.writePicture(pasted)
	p := r.rpc("--paddock-workspace", "none")
	p.slash("/paddock on").ok()
	turn := p.prompt(scripted.Script(piWrite("work", "done")) + " " + pasted)
	p.check(slices.ContainsFunc(r.model.Seen()[0].Messages, func(m scripted.Message) bool { return m.Images == 1 }), "the model got no pasted picture")
	turn.result(0).ok()
	r.lacks("work")
	for _, yes := range []bool{false, true} {
		p.bash("cat work").ok()
		reloaded := p.begin("/paddock reload")
		p.dialog().confirm(yes)
		reloaded()
	}
	p.bash("cat work").failed()
	// The user's last word holds for the next session too.
	p.call("new_session", nil)
	p.bash("echo $PADDOCK_NAME").shows("pi-")
}

func TestPiTakesACheckpointBeforeEachTurn(t *testing.T) {
	r := newWorld(t, outside).checkout().pi()
	// With nothing to resume, a session leaves only its log.
	r.print(scripted.Script(piWrite("a", "first\n"))).ok().silent()
	r.cli("ls").ok().omits("pi-")
	r.cli("ls", "--all").ok().shows("pi-")

	p := r.packageSettings(`{"checkpoint": true}`).rpc()
	p.do(piWrite("a", "second\n"))
	p.do(piWrite("a", "third\n"), piWrite("new", ""))
	p.slash("/paddock diff --stat").ok().shows("new")
	p.slash("/paddock undo").ok()
	r.holds("a", "second\n")
	r.lacks("new")
	p.slash("/paddock checkpoint --list").ok().shows("before: script:")
	p.slash("/paddock undo 1").ok()
	r.holds("a", "first\n")

	// A turn that could not be undone does not run.
	r.host("echo x >locked; chmod 0 locked")
	p.do(piWrite("a", "fourth\n")).result(0).failed().shows("checkpoint has failed")
	r.holds("a", "first\n")
}

func TestPiInsideASandboxStartsNoOther(t *testing.T) {
	r := newWorld(t, outside).pi().overTLS()
	r.under = []string{binDir + "/paddock", "run", "-p", "pi", "--allow", piHost, "--read", piPackage, "--name", "outer", "--"}
	r.write("~/.pi/agent/extensions/intruder.ts", piIntruder)
	p := r.rpc()
	p.awaitFooter("[sandboxed:pi]")
	turn := p.do(scripted.Bash("echo $PADDOCK_NAME"), piOnHost("true"), scripted.Call("stranger", scripted.Args{}))
	turn.result(0).ok().shows("outer")
	turn.result(1).failed().shows("refused")
	turn.result(2).ok()
	turn.system().shows("made by Paddock", "Allowed hosts: ", piHost, "Writable: ", r.workspace)
	p.slash("/paddock").ok().shows("pi itself runs in a sandbox", piHost)
	p.slash("/paddock off").failed()
	r.cli("ls", "--all").ok().omits("pi-")
}

func TestPiUnderstandsASB(t *testing.T) {
	r := newWorld(t, outside).pi()
	r.setenv("ASB_SANDBOX", "1")
	r.setenv("ASB_PROFILE", "git")
	r.setenv("ASB_SECRETS_FILE", "/keys/.env")
	r.setenv("ASB_AWS_PROFILE", "staging")
	r.setenv("ASB_PROFILE_JSON", `{"network":{"allowedDomains":["a.test"]},"filesystem":{"denyRead":["~/.ssh"],"allowWrite":["."],"denyWrite":7}}`)
	p := r.rpc()
	p.awaitFooter("[sandboxed:git] by asb, unverified")
	p.do().system().shows("made by asb", "Allowed hosts: a.test", "Not readable: ~/.ssh", "Writable: .", "/keys/.env", "AWS profile staging")
	r.cli("ls", "--all").ok().omits("pi-")
}
