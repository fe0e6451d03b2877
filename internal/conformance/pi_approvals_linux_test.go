package conformance

import (
	"slices"
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/scripted"
)

func piOnHost(command string) scripted.Step {
	return scripted.Call("bash", scripted.Args{"command": command, "run_on_host": true})
}

func piConnect(s *netServer, host string) scripted.Step {
	return scripted.Bash("probe net-talk tcp " + s.at(host) + " </dev/null | grep hello")
}

func (r *piRig) pin(hosts ...string) *piRig {
	for _, host := range hosts {
		r.configure("[network.hosts]\n'" + host + "' = '127.0.0.1'")
	}
	return r
}

func (p *piProcess) dialogs() int {
	return len(slices.DeleteFunc(slices.Clone(p.events()), func(e piEvent) bool { return !e.isDialog() }))
}

func TestPiAsksAboutHostsInADialog(t *testing.T) {
	r := newWorld(t, outside).pi().pin("once.test", "turn.test", "sandbox.test", "always.test", "deny.test", "escape.test", "elsewhere.test")
	s, echo := r.serveTCP("127.0.0.1", greetClient), r.serveTCP("127.0.0.1", echoClient)
	p := r.rpc()
	// Each case connects twice in one turn, and once more in the next.
	for _, c := range []struct {
		host, choice string
		first, next  int
		allowed      bool
	}{
		{"once.test", "once", 2, 1, true},
		{"turn.test", "this turn", 1, 1, true},
		{"sandbox.test", "until the sandbox", 1, 0, true},
		{"always.test", "Always", 1, 0, true},
		{"deny.test", "Deny", 1, 0, false},
		{"escape.test", "", 1, 0, false},
	} {
		connect, before := piConnect(s, c.host), p.dialogs()
		for i, asked := range []int{c.first, c.next} {
			settled := p.begin(scripted.Script(slices.Repeat([]scripted.Step{connect}, 2-i)...))
			for range asked {
				d := p.dialog()
				if d.shows(s.at(c.host)); c.choice == "" {
					d.cancel()
				} else {
					d.choose(c.choice)
				}
			}
			if result := settled().result(0); c.allowed {
				result.ok()
			} else {
				result.failed().shows("the sandbox denied " + s.at(c.host))
			}
		}
		p.check(p.dialogs()-before == c.first+c.next, "%s was asked about %d times", c.host, p.dialogs()-before)
	}
	r.saw(s, 12)
	r.cli("policy", "show").ok().shows("allow").omits("turn.test  ", "sandbox.test  ")

	// The end of a turn ends the connections that it had opened. The control is another host's.
	talk := func(host string) string {
		return "mkfifo /tmp/" + host + "; { probe net-talk tcp " + echo.at(host) + " <>/tmp/" + host + " >" + host + "; touch " + host + ".ended; } & " +
			"echo up 1<>/tmp/" + host + "; until grep -q up " + host + "; do sleep 0.05; echo up 1<>/tmp/" + host + "; done"
	}
	settled := p.begin(scripted.Script(scripted.Bash(talk("turn.test")), scripted.Bash(talk("sandbox.test"))))
	p.dialog().choose("this turn")
	settled().result(1).ok()
	eventually(t, "the turn's connection has ended", func() bool { return r.exists("turn.test.ended") })
	r.lacks("sandbox.test.ended")

	// An answer from another terminal counts too, and the dialog does not stay in the way.
	settled = p.begin(scripted.Script(piConnect(s, "elsewhere.test"), piConnect(s, "once.test")))
	p.dialog().shows("elsewhere.test")
	r.cli("approvals", "allow", "elsewhere.test").ok()
	p.dialog().choose("once")
	settled().result(0).ok()

	// With no UI nobody is waited for, and what was saved holds.
	turn := r.jsonMode(scripted.Script(piConnect(s, "sandbox.test"), piConnect(s, "always.test")))
	turn.result(0).failed().shows("/paddock allow sandbox.test")
	turn.result(1).ok()
}

func TestPiRunsACommandOnTheHostOnlyOnceApproved(t *testing.T) {
	r := newWorld(t, outside).pi()
	const command = "echo ran >>~/outside"
	p := r.rpc()

	settled := p.begin(scripted.Script(
		piOnHost(command), piOnHost(command), piOnHost(command),
		piOnHost("true \x1b[2K\r\u202e; "+command),
		piOnHost(command+strings.Repeat("\n", 50)+"true"),
		scripted.Bash(command),
	))
	d := p.dialog()
	d.shows(command, "on the host")
	r.lacks("~/outside")
	d.confirm(true)
	p.dialog().confirm(false)
	p.dialog().cancel()
	d = p.dialog()
	d.shows(`\u{1b}[2K\u{d}\u{202e}`).omits("\x1b")
	d.confirm(false)
	turn := settled()
	turn.result(0).ok()
	turn.result(1).failed().shows("did not approve")
	turn.result(2).failed()
	turn.result(4).failed().shows("too long")
	turn.result(5).ok()
	r.holds("~/outside", "ran\n")
	r.cli("logs", p.sandboxName()).ok().shows("on the host: "+command, "the user approved it", "did not approve")

	// An answer that comes after an abort runs nothing.
	settled = p.begin(scripted.Script(piOnHost(command)))
	d = p.dialog()
	p.abort()
	d.confirm(true)
	settled().result(0).failed()

	r.jsonMode(scripted.Script(piOnHost(command))).result(0).failed().shows("nobody is there")
	r.holds("~/outside", "ran\n")
}

func TestPiOnATerminal(t *testing.T) {
	r := newWorld(t, outside).pi().pin("a.test")
	s := r.serveTCP("127.0.0.1", greetClient)
	r.write("~/private", "a line of the host's\nmatch\n")
	r.write("own", "a line of the project's\nmatch\n")
	r.write("~/prompt", scripted.Script(
		piEdit("~/private", "match", "x"), piEdit("own", "match", "x"), piOnHost("touch ~/outside"), piConnect(s, "a.test"), scripted.Say("All done."),
	))
	screen := r.screen().resize(100, 120)
	screen.enter(`pi "$(cat ~/prompt)"`).await("[sandboxed:default]").await("touch ~/outside").await("Run this once")
	// What the user was typing cannot approve.
	screen.keys("j", "u", "s", "t", "Enter").await("wants to connect to " + s.at("a.test"))
	r.lacks("~/outside")
	screen.keys("Down", "Enter").await("All done.")
	r.saw(s, 1)
	if text := screen.text(); strings.Contains(text, "a line of the host's") || !strings.Contains(text, "a line of the project's") {
		t.Errorf("want only the project's file in the diffs:\n%s", text)
	}
	footer := func() string {
		lines := strings.Split(screen.tmux("capture-pane", "-p", "-e"), "\n")
		line := lines[slices.IndexFunc(lines, func(line string) bool {
			return strings.Contains(strings.ToLower(line), "[sandboxed:") || strings.Contains(line, "[NOT")
		})]
		return strings.Join(piColours.FindAllString(line, -1), "")
	}
	on := footer()
	screen.enter("/paddock off").await("[NOT SANDBOXED")
	if off := footer(); on == "" || off == "" || on == off {
		t.Errorf("want the footer in two colours, got %q and %q", on, off)
	}
	screen.keys("C-d")
}
