package conformance

import (
	"encoding/json"
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/paddock/paddock/internal/audit"
)

func (w *world) events(name string) (events []audit.Event) {
	w.t.Helper()
	for line := range strings.Lines(w.cli("logs", name, "--json").ok().stdout) {
		var event audit.Event
		must(w.t, json.Unmarshal([]byte(line), &event))
		events = append(events, event)
	}
	return events
}

func TestLogRecordsEachDecisionWithItsRule(t *testing.T) {
	w := newWorld(t, detail)
	s := w.serveTCP("127.0.0.1", greetClient)
	w.write("policy.toml", "[network]\nallow = ['*.test']\ndeny = ['b.test']\n")
	script := "for h in a.test b.test c.example; do probe net-talk tcp $h:" + s.port + " < /dev/null; done; exit 3"
	w.sh(script, pinned("--name", "box", "--policy", "policy.toml")...).exits(3)

	var got []string
	for _, e := range w.events("box") {
		got = append(got, strings.Join(strings.Fields(fmt.Sprint(e.Kind, " ", e.Result, " ", e.Target, " ", e.Rule, " ", e.Origin)), " "))
	}
	want := []string{
		"start " + w.workspace,
		"command",
		"network allowed " + s.at("a.test") + " network.allow *.test policy.toml:2",
		"network denied " + s.at("b.test") + " network.deny b.test policy.toml:3",
		"network denied " + s.at("c.example") + " network.mode ask the default",
		"exit",
		"end",
	}
	if strings.Join(got, "\n") != strings.Join(want, "\n") {
		t.Fatalf("got\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
	w.cli("logs", "box").ok().shows("sh -c 'for h in", "status 3", "[network.deny b.test, from policy.toml:3]")
}

func TestLogsAreListedAndEscaped(t *testing.T) {
	w := newWorld(t, hostSide)
	w.cli("logs", "box").exits(125).says("no sandbox called box")
	name := strings.TrimSpace(w.run("--", "sh", "-c", "echo $PADDOCK_NAME", "\x1b]2;title\a\n").ok().stdout)
	w.cli("logs").ok().shows(name, "ended", w.workspace).omits("\x1b")
	w.cli("logs", "--json").ok().shows(`"name":"` + name + `"`)
	w.cli("logs", name).ok().shows("title").omits("\x1b", "\a")
	w.cli("logs", name, "--json").ok().omits("\x1b", "\a")
}

func TestLogIsFollowedUntilTheSandboxEnds(t *testing.T) {
	w := newWorld(t, hostSide)
	p := w.start("echo ready; read _; probe net-talk tcp a.test:1; read _", "--name", "box").expect("ready")
	w.sh("touch ran", "--name", "box").exits(125).says("already running")
	w.lacks("ran")
	follower := w.launch(w.paddock("logs", "-f", "box")).expect("command")
	p.send("\n")
	follower.expect("denied a.test:1")
	p.signal(syscall.SIGKILL).wait()
	follower.wait().ok()
	w.sh("touch ran", "--name", "box").ok()
	w.cli("logs", "box").ok().shows("denied a.test:1", "touch ran")
}

func TestRunThatCannotBeRecordedDoesNotStart(t *testing.T) {
	w := newWorld(t, hostSide)
	w.sh("true", "--name", "box").ok()
	w.host("ln -sf /dev/full ~/.local/state/paddock/v1/sandboxes/box/audit.jsonl")
	w.sh("touch ran", "--name", "box").exits(125).says("cannot write the audit log", "no space")
	w.lacks("ran")
}
