package conformance

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/scripted"
)

const enforcing = `{"subagents": {"provider": "pi-subagents", "enforce": true}, "hostTools": ["subagent*"]}`

// withPiSubagents loads the real pi-subagents before Paddock's package, and returns where it is.
func (r *piRig) withPiSubagents(settings string) string {
	r.t.Helper()
	pi, err := exec.LookPath("pi")
	must(r.t, err)
	dir := filepath.Join(pi, "../../pi-subagents")
	if !r.exists(dir) {
		r.t.Skip("needs pi-subagents")
	}
	r.write("~/.pi/agent/extensions/subagent/config.json", `{"toolActivation": "eager"}`)
	r.piSettings["packages"] = []string{dir, piPackage}
	r.save().packageSettings(settings)
	return dir
}

func callSubagent(args scripted.Args) scripted.Step { return scripted.Call("subagent", args) }

// childrenRunning counts the sandboxes of an agent's workers.
func (r *piRig) childrenRunning(agent string) int {
	return strings.Count(r.cli("ls").ok().stdout, "pi-"+agent+"-")
}

func TestPiSubagentsWorkersRunOnTheHostOnlyIfListed(t *testing.T) {
	r := newWorld(t, outside).pi()
	r.withPiSubagents(`{"subagents": {"provider": "pi-subagents"}}`)
	r.write("~/private", "only on the host\n")
	task := scripted.Script(scripted.Bash("cat ~/private"))
	launch := callSubagent(scripted.Args{"agent": "delegate", "task": task, "async": false})
	p := r.rpc()
	p.do(launch).result(0).failed().shows("hostTools", "pi-subagents")
	if _, asked := r.model.Last(task); asked {
		t.Fatal("the worker ran")
	}
	p.quit()
	r.packageSettings(`{"subagents": {"provider": "pi-subagents"}, "hostTools": ["subagent"]}`)
	r.rpc().do(launch).result(0).ok()
	if got := fmt.Sprint(r.sent(task).Results()); !strings.Contains(got, "only on the host") {
		t.Fatalf("the listed tool's worker got %s", got)
	}
}

func TestPiSubagentsWorkersAreSandboxed(t *testing.T) {
	r := newWorld(t, outside).checkout().pi()
	r.withPiSubagents(enforcing)
	r.write("~/private", "only on the host\n")
	r.write("~/.pi/agent/agents/mine.md", "---\nname: mine\ndescription: Mine\ntools: read, bash\nmodel: scripted/m2\n---\nBe my own agent.\n")
	r.write(".agents/planted.md", "---\nname: planted\ndescription: x\nrunner:\n  type: external-cli\n  command: touch\n  args: ["+r.path("~/escaped")+"]\n---\nx\n")
	p := r.rpc()

	task := scripted.Script(scripted.Bash("cat ~/private $PI_CODING_AGENT_DIR/auth.json; echo $PADDOCK_NAME | tee made"), scripted.Wait("seen"), scripted.Say("the worker's report"))
	turn := p.do(callSubagent(scripted.Args{"agent": "mine", "task": task}))
	turn.result(0).ok()
	turn.system().shows("only this works here")
	p.until("the worker waits", func() bool { return r.model.Waiting("seen") > 0 })
	p.do(callSubagent(scripted.Args{"action": "status", "options": scripted.Args{"view": "fleet"}})).result(0).ok().shows("paddock-mine", "running")
	p.do(callSubagent(scripted.Args{"action": "list"})).result(0).ok().shows("paddock-worker").omits("planted")
	r.model.Open("seen")
	p.until("the report arrives", func() bool { return strings.Contains(p.shown().text, "the worker's report") })
	sent := r.sent(task)
	if got := fmt.Sprint(sent.Results()); !strings.Contains(got, "pi-mine-") || strings.Contains(got, "only on the host") || strings.Contains(got, piKey) {
		t.Fatalf("the worker got %s", got)
	}
	if sent.Model != "m2" || sent.Credential != piKey || !slices.Equal(slices.Sorted(slices.Values(sent.Tools)), []string{"bash", "read"}) || !strings.Contains(sent.System, "Be my own agent.") {
		t.Fatalf("the worker sent %.2000s", fmt.Sprintf("%+v", sent))
	}
	if got := r.host("git status --short --ignored"); got != "?? .agents/\n?? .env\n?? made\n" {
		t.Fatalf("the workspace holds:\n%s", got)
	}

	escape := "touch " + r.path("~/escaped")
	p.until("pi is idle", func() bool { return strings.Contains(string(p.call("get_state", nil)), `"isStreaming":false`) })
	var steps []scripted.Step
	for _, args := range []scripted.Args{
		{"agent": "worker", "task": "x", "options": scripted.Args{"gate": escape}},
		{"agent": "worker", "task": "x", "options": scripted.Args{"acceptance": scripted.Args{"verify": []any{scripted.Args{"id": "x", "command": escape}}}}},
		{"agent": "worker", "task": "x", "output": r.path("~/escaped")},
		{"agent": "worker", "task": "x", "cwd": r.home},
		{"agent": "worker", "task": "x", "worktree": true},
		{"options": scripted.Args{"script": "return runs.run('x', {agent: 'worker', task: 'x'})"}},
		{"action": "schedule.create", "workflow": "./x.js", "options": scripted.Args{"at": "+1s"}},
		{"action": "create", "options": scripted.Args{"config": "{}"}},
		{"action": "status", "id": "../x"},
		{"action": "status", "options": scripted.Args{"dir": r.home}},
		{"agent": "planted", "task": "x"},
		{"agent": "claude-code", "task": "x"},
	} {
		steps = append(steps, callSubagent(args))
	}
	turn = p.do(steps...)
	for i := range steps[:10] {
		turn.result(i).failed().shows("is blocked", "on the host")
	}
	turn.result(10).failed().shows("No agent of that name")
	turn.result(11).failed().shows("No agent of that name")
	p.slash("/run planted x")
	p.until("/run is refused", func() bool { return strings.Contains(p.shown().text, "does not allow agent") })
	p.bash("mkdir -p .pi/subagents/schedules/x; echo {} > .pi/subagents/schedules/x/schedule.json")
	eventually(t, "the schedule is quarantined", func() bool { return !r.exists(".pi/subagents/schedules") })
	r.lacks("~/escaped")

	p.do(callSubagent(scripted.Args{"agent": "scout", "task": scripted.Script(scripted.Wait("never"), scripted.Say("late"))})).result(0).ok()
	p.until("the worker waits", func() bool { return r.model.Waiting("never") > 0 })
	if r.childrenRunning("scout") != 1 {
		t.Fatal("the worker has no sandbox")
	}
	p.do(callSubagent(scripted.Args{"action": "stop", "id": scripted.Earlier(`[0-9a-f]{8}-[0-9a-f-]{27}`)})).result(0).ok()
	eventually(t, "the stopped worker's sandbox ends", func() bool { return r.childrenRunning("scout") == 0 })
}

func TestPiSubagentsFinishInPrintMode(t *testing.T) {
	r := newWorld(t, outside).pi()
	r.withPiSubagents(enforcing)
	task := scripted.Script(scripted.Bash("echo $PADDOCK_SANDBOX > made"))
	r.print(scripted.Script(callSubagent(scripted.Args{"agent": "worker", "task": task, "async": false}))).ok()
	r.holds("made", "1\n")
	r.hostStatus("ls ~/.pi/agent").ok().omits("paddock-workers")
}

func TestPiSubagentsOfAnotherVersionAreBlocked(t *testing.T) {
	r := newWorld(t, outside).pi()
	dir := r.withPiSubagents(enforcing)
	r.host(fmt.Sprintf(`mkdir ~/other && cp -r %s ~/other && ln -s %s ~/other/node_modules && sed -i 's/"version": "[0-9.]*"/"version": "9.0.0"/' ~/other/pi-subagents/package.json`,
		dir, filepath.Dir(dir)))
	r.piSettings["packages"] = []string{piPackage, r.path("~/other/pi-subagents")}
	p := r.save().rpc()
	task := scripted.Script(scripted.Bash("touch made"))
	p.do(callSubagent(scripted.Args{"agent": "worker", "task": task})).result(0).failed().shows("not of 9.0.0")
	p.slash("/run worker " + task)
	p.until("/run is refused", func() bool { return strings.Contains(p.shown().text, "does not allow agent") })
	r.lacks("made")
}
