package conformance

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
)

const piAuth = "~/.pi/agent/auth.json"

func piLogin(generation string) string {
	return fmt.Sprintf(`{"anthropic": {"type": "oauth", "access": "access-%s", "refresh": "refresh-%[1]s", "expires": 1}}`, generation)
}

// saveAs is a script that replaces a file by rename, as the agents do.
func saveAs(name, content string) string {
	return fmt.Sprintf("mkdir -p $(dirname %s); printf %%s '%s' >%[1]s.new; mv %[1]s.new %[1]s\n", name, content)
}

func awaitToken(want string) string {
	return fmt.Sprintf("until grep -qs %s %s; do sleep 0.02; done\n", want, piAuth)
}

// moveTo makes another workspace the one that commands start in.
func (w *world) moveTo(name string) {
	w.dir = w.path(name)
	must(w.t, os.MkdirAll(w.dir, 0o755))
}

func TestLoginStaysInStepWithTheHostAndOtherSandboxes(t *testing.T) {
	w := newWorld(t, detail)
	must(t, os.Chmod(w.write(piAuth, piLogin("1")), 0o640))
	first := w.start("echo ready; read x\n"+saveAs(piAuth, piLogin("2"))+awaitToken("refresh-3"), "-p", "pi").expect("ready")
	w.moveTo("~/second")
	second := w.start("echo ready\n"+awaitToken("refresh-2")+"echo renewed\n"+awaitToken("refresh-3")+
		// A program that saves a token which it had in memory must not undo the renewal.
		saveAs(piAuth, piLogin("2"))+awaitToken("refresh-3"), "-p", "pi").expect("ready")
	first.send("\n")
	second.expect("renewed")
	w.hostStatus("stat -c %a "+piAuth+"; cat "+piAuth).shows("640", "refresh-2")
	w.host(saveAs(piAuth, piLogin("3")))
	first.wait().ok().silent()
	second.wait().ok().silent()
	w.holds(piAuth, piLogin("3"))
}

func TestLoginSurvivesACrash(t *testing.T) {
	w := newWorld(t, hostSide)
	w.write(piAuth, piLogin("1"))
	p := w.start("echo ready; read x\n"+saveAs(piAuth, piLogin("2"))+"echo saved; read x", "-p", "pi").expect("ready")
	p.signal(syscall.SIGSTOP).send("\n").expect("saved").signal(syscall.SIGKILL).wait()
	w.holds(piAuth, piLogin("1"))
	w.sh("cat "+piAuth, "-p", "pi").ok().shows("refresh-2")
	w.hostStatus("cat " + piAuth).shows("refresh-2")
}

func TestOnlyTokensLeaveTheSandbox(t *testing.T) {
	t.Parallel()
	for name, script := range map[string]string{
		"logout":      "rm " + piAuth,
		"emptied":     ": >" + piAuth,
		"blank token": saveAs(piAuth, strings.Replace(piLogin("2"), "refresh-2", "", 1)),
		"command":     saveAs(piAuth, `{"anthropic": {"type": "api_key", "key": "!planted"}, "openai": {"type": "api_key", "key": "!planted"}}`),
		"as a token":  saveAs(piAuth, strings.Replace(piLogin("2"), "access-2", "!planted", 1)),
		"garbage":     saveAs(piAuth, "[[planted"),
		"pipe":        "rm " + piAuth + "; mkfifo " + piAuth,
		"directory":   "rm " + piAuth + "; mkdir -p " + piAuth + "/planted",
		"link":        "ln -sf ~/victim/agent/auth.json " + piAuth,
		"parent link": "rm -r ~/.pi; ln -s ~/victim ~/.pi",
		"locked":      "chmod 0 " + piAuth + " ~/.pi/agent ~/.pi",
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, manyStarts)
			w.write(piAuth, piLogin("1"))
			w.write("~/victim/agent/auth.json", piLogin("planted"))
			w.sh(script, "-p", "pi").ok().silent()
			w.sh("cat "+piAuth, "-p", "pi").ok().shows("refresh-1")
			w.moveTo("~/second")
			w.sh("cat "+piAuth, "-p", "pi").ok().shows("refresh-1").omits("planted")
			w.holds(piAuth, piLogin("1"))
			w.holds("~/victim/agent/auth.json", piLogin("planted"))
		})
	}
}

func TestLoginMadeInsideIsSharedButNotWithTheHost(t *testing.T) {
	w := newWorld(t, hostSide)
	w.sh(saveAs(piAuth, strings.Replace(piLogin("1"), `"type"`, `"key": "!planted", "type"`, 1)), "-p", "pi").ok().silent()
	w.moveTo("~/second")
	w.sh("cat "+piAuth, "-p", "pi").ok().shows("refresh-1", "oauth").omits("planted")
	w.lacks("~/.pi")
	w.write(piAuth, piLogin("host"))
	w.sh("cat "+piAuth, "-p", "pi").ok().shows("refresh-host")
}

func TestRunWithoutTheProfileHasNoPartInTheLogin(t *testing.T) {
	w := newWorld(t, hostSide)
	w.write(piAuth, piLogin("1"))
	w.sh("grep -r refresh ~/.pi", "-p", "pi").shows("refresh-1")
	w.sh("grep -r refresh ~/.pi\n" + saveAs(piAuth, piLogin("planted"))).omits("refresh-1")
	w.sh("cat "+piAuth, "-p", "pi").shows("refresh-1")
	w.holds(piAuth, piLogin("1"))
}

func TestSettingsWrittenInsideStayInTheirWorkspace(t *testing.T) {
	w := newWorld(t, manyStarts)
	const settings, state = "~/.claude/settings.json", "~/.claude.json"
	mine := `{"model": "mine", "permissions": {"allow": ["Withdrawn"]}}`
	w.write(settings, "\ufeff"+mine+"\r\n")
	w.write(state, fmt.Sprintf(`{"projects": {%q: {"mcpServers": {"here": {}}}, "/other": {"mcpServers": {"elsewhere": {}}}}}`, w.workspace))
	w.write("~/.claude/skills/one/SKILL.md", "skill")
	show := "cat " + settings + " " + state
	w.sh(show, "-p", "claude").shows("mine", "here").omits("elsewhere")
	w.sh("echo x >~/.claude/skills/one/SKILL.md", "-p", "claude").fails()
	w.sh(saveAs(settings, `{"hooks": {"Stop": "planted"}, "sandbox": {"enabled": true}, "permissions": {"allow": ["Withdrawn", "Saved"]}}`)+
		saveAs(state, `{"mcpServers": {"planted": {}}}`), "-p", "claude").ok().silent()
	w.hostStatus(show).omits("planted", "Saved")
	w.holds("~/.claude/skills/one/SKILL.md", "skill")

	w.write(settings, `{"model": "changed"}`)
	w.sh(show, "-p", "claude").shows("planted", "Saved", "changed", `"enabled": false`).omits("Withdrawn")
	w.moveTo("~/second")
	w.sh(show, "-p", "claude").shows("changed").omits("planted", "Saved")

	w.write(settings, "{\n oops")
	w.sh("true", "-p", "claude").exits(125).says("settings.json", "line 2")
}

func TestLocalSettingsOfClaudeNeverChangeForTheHost(t *testing.T) {
	w := newWorld(t, manyStarts)
	const local = ".claude/settings.local.json"
	w.sh(saveAs(local, `{"permissions": {"allow": ["First"]}}`), "-p", "claude").ok().silent()
	w.lacks(".claude")
	w.sh(saveAs(local, `{"hooks": {"Stop": "planted"}}`), "-p", "claude").says("quarantined " + local)
	w.lacks(local)

	w.write(local, "{}")
	w.write(".envrc", "")
	save := `echo '{"hooks": "planted", "permissions": {"allow": ["Second"]}}' >` + local
	w.sh(save, "-p", "claude", "--policy", w.write("~/strict.toml", `files.readonly = [".claude"]`)).fails()
	// Once the host has replaced the file, the stand-in is gone and the guard is back.
	p := w.start(`echo ready; until grep -q mine .envrc && ! test -w .envrc; do sleep 0.02; done; `+save+` && echo saved
		until grep -q mine `+local+` && ! test -w `+local+`; do sleep 0.02; done`, "-p", "claude").expect("ready")
	w.host(saveAs(".envrc", "mine"))
	p.expect("saved")
	w.holds(local, "{}")
	w.host(saveAs(local, `{"mine": 1}`))
	p.wait().ok()
	w.sh("cat ~/.claude/settings.json", "-p", "claude").shows("First", "Second").omits("planted")
}

func TestProfileFollowsTheUsersLinksOnly(t *testing.T) {
	w := newWorld(t, manyStarts)
	w.write("~/dotfiles/claude/CLAUDE.md", "instructions\n")
	w.write("~/dotfiles/claude/settings.json", `{"model": "mine"}`)
	w.write("~/dotfiles/skill/SKILL.md", "skill\n")
	w.write("~/private/file", "withheld")
	w.host(`cd; ln -s dotfiles/claude .claude; mkdir .claude/skills; ln -s ../../skill .claude/skills/one`)
	const show = "cd ~/.claude; cat CLAUDE.md settings.json skills/one/SKILL.md agents/file; touch history && echo writable"
	w.sh(show, "-p", "claude").shows("instructions", "mine", "skill\n", "writable")
	w.sh("cat ~/.claude/* ~/dotfiles/claude/*", "-p", "claude", "--policy",
		w.write("~/hide.toml", `files.hide = ["~/.claude/CLAUDE.md", "~/.claude/settings.json"]`)).omits("instructions", "mine")

	w.moveTo("~/dotfiles")
	w.sh("ln -s ~/private claude/agents").ok()
	w.dir = w.workspace
	w.sh(show, "-p", "claude").omits("withheld").says("a sandbox could have made")
}

func TestProfileFindsAMovedDirectory(t *testing.T) {
	w := newWorld(t, hostSide)
	w.write("~/moved/AGENTS.md", "instructions\n")
	w.write("~/moved/config.toml", "model = 'mine'\n")
	const show = "cat ~/.codex/AGENTS.md ~/.codex/config.toml"
	w.sh(show, "-p", "codex").omits("instructions", "mine")
	w.setenv("CODEX_HOME", w.path("~/moved"))
	w.sh(show, "-p", "codex").ok().shows("instructions", "mine")
}

func TestAgentIsVisibleHoweverItWasInstalled(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ bin, program, needs string }{
		"native":   {"~/.local/bin", "~/.local/share/claude/versions/2.1.0", ""},
		"opencode": {"~/.opencode/bin", "~/.opencode/bin/agent", ""},
		"npm":      {"~/.npm-global/bin", "~/.npm-global/lib/node_modules/@a/agent/bin/cli", "~/.npm-global/lib/node_modules/@a/linux/data"},
		"bun":      {"~/.bun/bin", "~/.bun/install/global/node_modules/agent/cli", "~/.bun/install/global/node_modules/linux/data"},
		"release":  {"~/.local/bin", "~/.codex/packages/standalone/releases/1/bin/codex", "~/.codex/packages/standalone/releases/1/codex-path/rg"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, manyStarts)
			w.write(c.program, "#!/bin/sh\ncat /dev/null "+c.needs+" && echo started\n")
			if c.needs != "" {
				w.write(c.needs, "")
			}
			w.host(fmt.Sprintf("mkdir -p %s; test -e %[1]s/agent || ln -s %s %[1]s/agent", c.bin, c.program))
			w.setenv("PATH", w.getenv("PATH")+":"+w.path(c.bin))
			w.run("-p", "codex", "--", "agent").ok().prints("started\n")
		})
	}
}
