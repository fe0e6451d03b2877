package conformance

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/paddock/paddock/internal/api"
	"github.com/paddock/paddock/internal/tools/spec"
)

func TestToolStatesComeFromWhatHappened(t *testing.T) {
	w := newWorld(t, anyShare)
	w.write("sub/file", "")
	w.write("~/notes/file", "")
	b := w.toolbox("--read", w.path("~/notes"))
	b.bash("echo '[exit status 1]'; echo two >&2; cat").prints("[exit status 1]\ntwo\n")
	r := b.bash("exit 137").is(spec.ExitNonzero, "137")
	r.check(*r.ExitCode == 137 && r.Signal == "", "no signal")
	r = b.bash("kill -KILL $$").is(spec.Signal)
	r.check(r.ExitCode == nil && r.Signal == "SIGKILL", "SIGKILL")
	b.call("exec", toolArgs{"executable": "echo", "args": []string{"$HOME", "*"}}).prints("$HOME *\n")
	b.call("exec", toolArgs{"executable": "no-such-program"}).is(spec.Error, "command not found")
	b.call("exec", toolArgs{"executable": "pwd", "workdir": "sub"}).prints(w.path("sub") + "\n")
	b.call("bash", toolArgs{"command": "pwd", "workdir": "gone"}).is(spec.Error, "cannot enter")
	b.call("bash", toolArgs{"command": "ls; touch new", "workdir": w.path("~/notes")}).is(spec.ExitNonzero, "file\n", "Read-only")
	w.lacks("~/notes/new")

	for name, args := range map[string]toolArgs{
		"command": {}, "Command": {"Command": "touch ran"}, "timeout_ms": {"command": "touch ran", "timeout_ms": 1.5},
		"max_output_chars": {"command": "touch ran", "max_output_chars": 0}, "NUL": {"command": "touch ran\x00"},
		"background": {"command": "touch ran", "background": true, "persistent": true},
	} {
		b.call("bash", args).is(spec.Rejected, name)
	}
	b.call("sh", nil).is(spec.Rejected, "no tool", "bash")
	w.lacks("ran")
}

func TestToolsSayWhichProgramIsMissing(t *testing.T) {
	b := newWorld(t, detail).toolbox("--env", "PATH=/nowhere")
	b.bash("true").is(spec.Error, "no bash")
	b.call("bash", toolArgs{"command": "true", "persistent": true}).is(spec.Error, "no bash")
	b.call("repl", toolArgs{"code": "1"}).is(spec.Error, "no node")
	b.call("exec", toolArgs{"executable": "/bin/true"}).prints("")
	b.call("write", toolArgs{"file_path": "a", "content": "b"}).is(spec.Success)
}

func TestToolGivenUpKillsItsWholeTree(t *testing.T) {
	w := newWorld(t, anyShare, sharesPod)
	sleep, b := w.sleeper(), w.toolbox()
	// The quotes keep the shell's own command line from matching.
	tree := toolArgs{"command": `echo begun; (setsid "$PWD"/sleep 999 &); "$PWD"/sleep 999`}
	running := func(n int) func() bool { return func() bool { return w.running(sleep) == n } }

	ctx, cancel := context.WithCancel(t.Context())
	wait := b.begin(ctx, "bash", tree)
	eventually(t, "both sleep", running(2))
	cancel()
	wait().is(spec.Cancelled, "begun").check(running(0)(), "nothing left")

	other := w.toolbox()
	wait = other.begin(t.Context(), "bash", tree)
	eventually(t, "both sleep", running(2))
	other.Close()
	wait().is(spec.Interrupted, "client").check(running(0)(), "nothing left")

	tree["timeout_ms"] = 300
	b.call("bash", tree).is(spec.Timeout, "300ms").check(running(0)(), "nothing left")

	b.bash(`"$PWD"/sleep 999 & echo left`).prints("left\n")
	eventually(t, "what a command leaves goes on", running(1))
}

func TestToolTellsOfProgress(t *testing.T) {
	b := newWorld(t, detail).toolbox()
	result, err := b.CallTool(t.Context(), "bash", json.RawMessage(`{"command":"echo one; echo two; until [ -e go ]; do sleep .01; done"}`),
		func(p api.ToolProgress) {
			if p.Bytes == 8 && p.LastLine == "two" {
				b.w.write("go", "")
			}
		})
	must(t, err)
	toolResult{result, t}.prints("one\ntwo\n")
}

func TestToolOutputIsBounded(t *testing.T) {
	w := newWorld(t, detail)
	b := w.toolbox()
	r := b.call("bash", toolArgs{"command": `printf 'head\377'; seq 5000 | sed s/$/é/; echo tail`, "max_output_chars": 100})
	r.is(spec.Success, "head\uFFFD1é\n", "5000é\ntail\n", fmt.Sprint(r.CutChars), r.OutputFile)
	r.check(utf8.ValidString(r.Text) && len(r.Text) < 300, "a short text")
	b.call("read", toolArgs{"file_path": r.OutputFile, "offset": 2500, "limit": 1}).is(spec.Success, "2500é")
	b.bash("rm "+r.OutputFile).is(spec.ExitNonzero, "Read-only")

	r = b.bash("head -c 100000000 /dev/zero | tr '\\0' y; echo end").is(spec.Success, "yend\n", "of 100000004 bytes", ".tail.txt")
	b.bash("stat -c %s " + r.OutputFile).prints("16777216\n")
	b.call("exec", toolArgs{"executable": "yes", "timeout_ms": 1000}).is(spec.Timeout)
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", w.listed("box").PID))
	must(t, err)
	var peak int
	_, line, _ := strings.Cut(string(status), "VmHWM:")
	if _, err := fmt.Sscan(line, &peak); err != nil || peak > 64<<10 {
		t.Errorf("the supervisor has used %d KiB (%v)", peak, err)
	}
}

func TestToolResultListsNetworkDenials(t *testing.T) {
	w := newWorld(t, anyShare, sharesPod)
	w.need("curl")
	site := w.serveWeb(helloPage)
	b := w.toolbox(toSite("--pin", "b.test=127.0.0.1")...)
	r := b.bash("curl -fsS http://"+site.at("b.test")).is(spec.ExitNonzero, "denied "+site.at("b.test"), "--allow b.test", "do not retry")
	r.check(len(r.Denials) == 1 && r.Denials[0].Count == 1, "one denial")
	w.saw(site, 0)
	r = b.bash("curl -fsS http://" + site.at("a.test")).prints("hello HTTP/1.1\n")
	r.check(len(r.Denials) == 0, "no denial")

	w.cli("set", "box", "network.allow", "c.test").ok()
	instructions, err := b.Instructions(t.Context())
	must(t, err)
	toolResult{spec.Result{Text: instructions}, t}.is("", w.workspace, "a.test", "c.test", "do not retry")
}

func TestToolResultListsFileDenials(t *testing.T) {
	w := newWorld(t, detail)
	for _, name := range []string{"open", "secrets/key", ".env", "deploy/run", "~/private/there"} {
		w.write(name, "content\n")
	}
	b := w.toolbox("--policy", w.write("~/p.toml", "[files]\nhide = ['secrets']\nreadonly = ['deploy']"))
	read := func(name string) toolResult { t.Helper(); return b.call("read", toolArgs{"file_path": name}) }
	read("open").is(spec.Success, "content")
	read("secrets/key").is(spec.Rejected, "files.hide", "p.toml:2", "remove that rule")
	read(".env").is(spec.Rejected, "--unprotect .env")
	b.call("write", toolArgs{"file_path": "deploy/run", "content": ""}).is(spec.Rejected, "files.readonly")
	w.holds("deploy/run", "content\n")

	must(t, os.Symlink(w.path("~/private/there"), w.path("link")))
	read("link").is(spec.Error, "private home", "--read "+w.path("~/private/there"))

	// What the policy has not caused is no denial.
	read("absent").is(spec.Error)
	read("/run/paddock/output/999.txt").is(spec.Error)
	b.bash("touch ~/mine; chmod 0 ~/mine").prints("")
	read(w.path("~/mine")).is(spec.Error, "permission denied")

	for _, pair := range [][2]string{{"private/there", "private/never"}, {"private/there/x", "private/never/x"}, {"project/secrets/key", "project/secrets/not"}} {
		state := spec.Error
		if strings.HasPrefix(pair[0], "project/secrets") {
			state = spec.Rejected
		}
		there, never := read(w.path("~/"+pair[0])).is(state), read(w.path("~/"+pair[1]))
		there.check(strings.NewReplacer("/there", "/never", "/key", "/not").Replace(there.Text) == never.Text, never.Text)
	}
}

func TestToolArgumentsAsModelsWriteThem(t *testing.T) {
	b := newWorld(t, hostSide).toolbox()
	for _, ms := range []any{json.Number("500000.0"), "500000"} {
		b.call("bash", toolArgs{"command": "echo ran", "timeout_ms": ms}).prints("ran\n")
	}
	for _, ms := range []any{"soon", "", "1.5", 1e30, true} {
		b.call("bash", toolArgs{"command": "true", "timeout_ms": ms}).is(spec.Rejected, "whole number")
	}
	home := b.bash("mkdir ~/sub; printf %s ~").is(spec.Success).Text
	b.call("exec", toolArgs{"executable": "pwd", "workdir": "~"}).prints(home + "\n")
	b.call("bash", toolArgs{"command": "pwd", "workdir": "~/sub", "persistent": true}).prints(home + "/sub\n")
}
