package conformance

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/tools/spec"
)

func TestToolShellCarriesItsStateOver(t *testing.T) {
	w := newWorld(t, sharesPod)
	w.write("a dir/file", "")
	sleep, b := w.sleeper(), w.toolbox()
	run := func(command string) toolResult {
		t.Helper()
		return b.call("bash", toolArgs{"command": command, "persistent": true})
	}
	run("cd /tmp; X=kept; f() { echo \"$X\" in \"$PWD\"; }").prints("")
	run("f").prints("kept in /tmp\n")
	b.bash("echo $X").prints("\n")
	run("printf '0\\n' >&2; printf 0; (exit 7)").is(spec.ExitNonzero, "0\n0\n[exit status 7]")
	run("echo 0 >&202").is(spec.ExitNonzero, "Bad file descriptor")
	for _, broken := range []string{"if then", "echo 'open", "echo $((1/0))", "read line", "no-such-program"} {
		run(broken).is(spec.ExitNonzero)
	}
	for _, awkward := range []string{"cat", "break", "continue 9", "cat <<EOF", "exec 3>&1 </dev/null", "set -eu", "set +eu", "sleep 999 &"} {
		run(awkward).is(spec.Success)
	}
	r := b.call("bash", toolArgs{"command": "seq 100000", "persistent": true, "max_output_chars": 20})
	r.is(spec.Success, "\n100000\n").check(r.CutChars == 588895-20, "all of it counted")
	b.call("bash", toolArgs{"command": "f", "persistent": true, "workdir": "a dir"}).prints("kept in " + w.path("a dir") + "\n")

	run("echo bye; exit 3").is(spec.ExitNonzero, "bye", "status 3", "was reset")
	run("echo \"$X\"; X=again").prints("\n")
	b.call("bash", toolArgs{"command": sleep + " 999", "persistent": true, "timeout_ms": 200}).
		is(spec.Timeout, "was reset").check(w.running(sleep) == 0, "nothing left")
	run("echo \"$X\"; X=again").prints("\n")
	b.call("bash", toolArgs{"restart": true}).is(spec.Success, "restarted")
	run("echo \"$X\"").prints("\n")

	var waits []func() toolResult
	for i := range 8 {
		waits = append(waits, b.begin(t.Context(), "bash", toolArgs{"command": fmt.Sprintf("N=%d; sleep .01; echo $N", i), "persistent": true}))
	}
	for i, wait := range waits {
		wait().prints(fmt.Sprintln(i))
	}
}

func TestToolREPL(t *testing.T) {
	w := newWorld(t, detail)
	node, err := exec.LookPath("node")
	if err != nil {
		t.Skip("needs node")
	}
	w.setenv("PATH", filepath.Dir(node)+":"+w.getenv("PATH"))
	w.write("package.json", `{"type": "module"}`)
	w.write("node_modules/old/index.js", "exports.n = 1")
	w.write("node_modules/new/package.json", `{"type": "module", "exports": "./main.js"}`)
	w.write("node_modules/new/main.js", "export const n = 2")
	b := w.toolbox()
	run := func(code string) toolResult { t.Helper(); return b.call("repl", toolArgs{"code": code}) }
	run("const a = require('old').n; let b = (await import('new')).n").prints("")
	run("console.log('out'); console.error('err'); ({ sum: a + b })").prints("out\nerr\n{ sum: 3 }\n")
	run("const a = await Promise.resolve(10n); const fs = null; a").prints("10n\n")
	run("({ import() { return 'import(1)' } }).import()").prints("'import(1)'\n")
	run("fs").prints("null\n")
	run("throw new Error('bad')").is(spec.Error, "Uncaught Error: bad")
	run("await Promise.reject(5)").is(spec.Error, "Uncaught 5")
	run("(async () => { throw Error('boom') })()").is(spec.Error, "Uncaught Error: boom")
	run("new Promise((done) => setTimeout(done, 1, 6))").prints("6\n")
	run("let (").is(spec.Error, "SyntaxError")
	run("void Promise.reject(new Error('late'))").is(spec.Success, "late")
	run("'a\u2028b'.length").prints("3\n")
	run("void require('child_process').execSync('cat; echo 1 >&2', { stdio: 'inherit' })").prints("1\n")
	run("console.log('x'.repeat(1e6) + 'end')").is(spec.Success, "xend\n")
	run("b" + strings.Repeat(" ", 1<<20)).prints("2\n")
	b.call("repl", toolArgs{"code": "for (;;);", "timeout_ms": 200}).is(spec.Timeout, "was reset")
	run("typeof b").prints("'undefined'\n")
	run("process.exit(4)").is(spec.ExitNonzero, "was reset")
	run("1").prints("1\n")
	run("const { setImmediate } = require('timers/promises')").prints("")
	run("const Promise = 1, JSON = 2, Boolean = 3, process = 4").prints("")
	run("Promise + JSON").prints("3\n")
}

func TestToolShellThatIsBusy(t *testing.T) {
	w := newWorld(t, detail)
	b := w.toolbox()
	wait := b.begin(t.Context(), "bash", toolArgs{"command": "X=kept; touch begun; until [ -e go ]; do sleep .01; done", "persistent": true})
	b.awaitFile("begun")
	b.call("bash", toolArgs{"command": "touch ran", "persistent": true, "timeout_ms": 1}).is(spec.Timeout, "did not run")
	w.write("go", "")
	wait().prints("")
	w.lacks("ran")

	wait = b.begin(t.Context(), "bash", toolArgs{"command": "echo $X; touch again; sleep 999", "persistent": true})
	b.awaitFile("again")
	b.call("bash", toolArgs{"command": "echo new$X", "restart": true}).prints("new\n")
	wait().is(spec.Cancelled, "kept", "by a restart")
}

func TestToolShellExitsOnErrorOnlyWhereBashWould(t *testing.T) {
	b := newWorld(t, detail).toolbox()
	for _, dir := range []string{"", "."} {
		run := func(command string) toolResult {
			t.Helper()
			return b.call("bash", toolArgs{"command": command, "persistent": true, "workdir": dir})
		}
		run("set -e; X=1").prints("")
		run("test -f nope && echo y").is(spec.ExitNonzero, "status 1")
		run("echo $X").prints("1\n")
		run("false; touch ran").is(spec.ExitNonzero, "was reset")
		b.w.lacks("ran")
	}
}
