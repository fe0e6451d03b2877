package conformance

import (
	"strings"
	"syscall"
	"testing"
)

func TestTwoAccountsNeverShareACopy(t *testing.T) {
	w := newWorld(t, hostSide)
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

func TestNoCopyOrStandInHoldsAServedKey(t *testing.T) {
	w := newWorld(t, hostSide)
	const local, console = ".claude/settings.local.json", "sk-ant-api03-from-the-console"
	const show = "cat " + local + " ~/.claude/settings.json"
	w.setenv("ANTHROPIC_API_KEY", providerKey)
	w.write("~/.claude.json", `{"primaryApiKey": "`+console+`"}`)
	w.write("~/.claude/settings.json", `{"env": {"MINE": "`+console+`"}}`)
	w.write(local, `{"env": {"ANTHROPIC_API_KEY": "`+providerKey+`", "OTHER": "`+console+`"}}`)
	w.sh(show, "-p", "claude").ok().shows("MINE", "OTHER").omits(providerKey, console, `"ANTHROPIC_API_KEY": "*`)
	w.sh(show).shows(providerKey, console)

	w.host("rm " + local)
	p := w.start("echo ready; until grep -s Bash ~/.claude/settings.json; do sleep 0.02; done", "-p", "claude").expect("ready")
	w.host(saveAs(local, `{"permissions": {"allow": ["Bash(echo `+providerKey+`)"]}}`))
	p.wait().ok().shows("Bash(echo *").omits(providerKey)
}
