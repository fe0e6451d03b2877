package conformance

import (
	"fmt"
	"syscall"
	"testing"
)

// invoke runs one of paddock's commands that start no sandbox.
func (w *world) invoke(args ...string) result {
	w.t.Helper()
	return w.finish(w.paddock(args...))
}

func TestProjectFileWidensOnlyWhileTrusted(t *testing.T) {
	w := newWorld(t, hostSide)
	w.write("~/notes", "noted\n")
	w.write("private", "hunter2\n")
	w.write("paddock.toml", "[files]\nhide = ['private']\nread = ['~/notes']\n")
	const script = "cat private; cat ~/notes"
	w.sh(script).fails().prints("").says("paddock.toml:3: files.read ~/notes", "paddock trust")
	w.invoke("trust").ok().shows("line 3", "~/notes").omits("private")
	w.sh(script).ok().prints("noted\n").omits("not trusted")

	w.write("paddock.toml", "\ufeff[files]\r\nhide = ['private']\r\nread = ['~/notes']\r\n")
	w.sh(script).ok().prints("noted\n")
	w.write("paddock.toml", "[files]\nread = ['~/notes']\n")
	w.sh(script).prints("hunter2\n")
	w.invoke("trust", "--json").ok().shows(`"trusted": true`)
	w.sh(script).shows("noted")
	w.invoke("trust", "--revoke").ok()
	w.sh(script).omits("noted")
}

func TestEveryProjectFileUpToTheTopHolds(t *testing.T) {
	w := newWorld(t, hostSide).checkout()
	w.write("paddock.toml", "files.hide = ['sub/b']")
	w.write("sub/paddock.toml", "files.hide = ['r/$id']")
	w.write("sub/r/$id", "hunter2\n")
	w.setenv("id", "leaked")
	w.enterLayout("subdirectory")
	w.sh(`cat b 'r/$id'; cat ../a; echo "$PADDOCK_POLICY_JSON"`).ok().shows("a\n").omits("b\n", "hunter2", "leaked")
}

func TestLockedProfileChangesNothing(t *testing.T) {
	eachLayout(t, manyStarts, func(w *world) {
		const script = "touch new; git branch new; git tag --list >/tmp/tags"
		const look = "ls new 2>/dev/null; git branch --list new"
		w.sh(script, "-p", "locked").ok()
		w.hostStatus(look).prints("")
		w.sh(script, "-p", "sealed").ok()
		w.hostStatus(look).prints("new\n  new\n")
	})
}

func TestProjectFileWrittenAfterACrashStays(t *testing.T) {
	t.Parallel()
	for _, trust := range []bool{true, false} {
		t.Run(fmt.Sprint("trusted ", trust), func(t *testing.T) {
			w := newWorld(t, hostSide)
			w.write("private", "hunter2\n")
			w.write("~/notes", "noted\n")
			w.start("echo ready; read _").expect("ready").signal(syscall.SIGKILL).wait()
			w.write("paddock.toml", "[files]\nhide = ['private']\nread = ['~/notes']\n")
			w.write(".envrc", "")
			want := ""
			if trust {
				w.invoke("trust").ok()
				want = "noted\n"
			}
			w.sh("true").ok().says("quarantined .envrc").omits("quarantined paddock.toml")
			w.sh("cat private ~/notes").prints(want)
		})
	}
}
