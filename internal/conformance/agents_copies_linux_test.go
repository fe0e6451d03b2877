package conformance

import (
	"strings"
	"syscall"
	"testing"
)

func TestTwoAccountsNeverShareACopy(t *testing.T) {
	w := newWorld(t)
	const login = "~/.claude/.credentials.json"
	tokens := func(name string) string {
		return strings.ReplaceAll(`{"claudeAiOauth": {"accessToken": "access-X", "refreshToken": "refresh-X"}}`, "X", name)
	}
	w.write(login, tokens("home"))
	w.write("~/job/.credentials.json", tokens("job"))
	p := w.start("echo ready; read x\n"+saveAs(login, tokens("renewed"))+"echo saved; read x", "-p", "claude").expect("ready")
	w.sh("cat "+login, "-p", "claude").ok().shows("refresh-home")
	w.setenv("CLAUDE_CONFIG_DIR", w.path("~/job"))
	w.sh("cat "+login, "-p", "claude").exits(125).says("a copy of another file", "end that run")

	// After a crash, the renewal goes to the account that it belongs to.
	p.signal(syscall.SIGSTOP).send("\n").expect("saved").signal(syscall.SIGKILL).wait()
	w.sh("cat "+login, "-p", "claude").ok().shows("refresh-job")
	w.hostStatus("cat " + login).shows("refresh-renewed")
	w.holds("~/job/.credentials.json", tokens("job"))
}
