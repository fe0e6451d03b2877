package conformance

import (
	"slices"
	"testing"

	"github.com/paddock/paddock/internal/scripted"
)

// piAsker is an extension with a footer, a command and each kind of dialog.
const piAsker = `export default function (pi) {
	pi.on("session_start", (_, ctx) => ctx.ui.setStatus("asker", "ready to ask"));
	pi.registerCommand("ask", { handler: async (_, { ui }) => {
		ui.notify([await ui.select("Which?", ["a heron", "an egret"]), await ui.confirm("Sure?", "Really?"), await ui.input("Why?")].join());
	} });
}`

// This is the control for the package's tests: without it, pi's tools run on the host.
func TestPiWithoutThePackage(t *testing.T) {
	r := newWorld(t, outside).plainPi().overTLS()
	r.write("~/.pi/agent/extensions/asker.ts", piAsker)
	p := r.rpc("--model", "scripted/m2:xhigh")
	p.awaitFooter("ready to ask")

	nested := scripted.Script(scripted.Bash("echo " + scripted.Earlier(`made (\S+)`)))
	turn := p.do(
		scripted.Bash("echo made $(mktemp ~/outside-XXXX)"),
		scripted.Together(scripted.Bash("echo text >"+scripted.Earlier(`made (\S+)`)), scripted.Bash("exit 3")),
		scripted.Call("write", scripted.Args{"path": "nested", "content": nested}),
	)
	turn.result(1).ok()
	turn.result(2).failed().shows("code 3")
	turn.answer().shows(scripted.Answer)
	turn.system().shows(r.workspace)
	r.holds("nested", nested)
	p.bash("cat ~/outside-*").ok().shows("text").omits("made")
	sent := turn.sent()
	p.check(sent.Host == piHost && sent.Model == "m2" && sent.Effort == "xhigh" && sent.Credential == piKey &&
		slices.Contains(sent.Tools, "bash") && len(sent.Results()) == 4, "the model got %+v", sent)

	asked := p.begin("/ask")
	p.dialog().choose("egret")
	p.dialog().confirm(true)
	p.dialog().cancel()
	asked().shown().ok().shows("an egret,true,\n")

	held := scripted.Script(scripted.Wait("gate"), scripted.Bash("echo passed >>gate"))
	settled := p.begin(held)
	p.until("a request at the gate", func() bool { return r.model.Waiting("gate") == 1 })
	p.abort()
	settled()
	r.lacks("gate")
	r.model.Open("gate")

	p = p.resume()
	p.prompt(held).result(0).ok()
	r.holds("gate", "passed\n")
	p.do(scripted.Say(scripted.Earlier("made /"))).answer().shows("made /")
	p.kill()

	r.provider("scripted", r.model.URL, "m1")
	r.jsonMode(scripted.Script(scripted.Bash("echo in JSON mode"))).result(0).shows("in JSON mode")
	r.print(scripted.Script(scripted.Say("in print mode")), "--no-session").ok().prints("in print mode\n")
}
