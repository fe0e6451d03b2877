package conformance

import (
	"fmt"
	"testing"
)

func TestUserFilesInADotfilesWorkspaceAreGuarded(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ profile, link, target, file string }{
		"shown":      {"claude", ".claude/hooks", "hooks", "hooks/h.sh"},
		"entry":      {"claude", ".claude/skills/one", "one", "one/SKILL.md"},
		"each entry": {"codex", ".codex/skills", "skills", "skills/one/SKILL.md"},
		"copied":     {"claude", ".claude/settings.json", "s.json", "s.json"},
		"parent":     {"claude", ".claude", "claude", "claude/settings.json"},
		"npm":        {"node", ".npmrc", "npmrc", "npmrc"},
		"ssh":        {"git-ssh", ".ssh/config", "ssh", "ssh"},
		"ignores":    {"sealed", ".config/git/ignore", "ignore", "ignore"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, manyStarts)
			w.write(c.file, "{}\n")
			w.host(fmt.Sprintf("mkdir -p $(dirname ~/%s); ln -s $PWD/%s ~/%[1]s", c.link, c.target))
			w.sh(fmt.Sprintf("echo >other; echo planted >>%s || rm %[1]s || mv %s moved", c.file, c.target), "-p", c.profile).exits(1)
			w.holds(c.file, "{}\n")
			w.holds("other", "\n")
			w.sh("echo >>"+c.file, "-p", c.profile, "--unprotect", c.target).ok()
			w.holds(c.file, "{}\n\n")
		})
	}
}

func TestUserFileThatAppearsIsQuarantined(t *testing.T) {
	w := newWorld(t, hostSide)
	w.host("mkdir claude; ln -s $PWD/claude ~/.claude")
	w.sh("mkdir claude/new; echo x >claude/new/h; cp -r claude/new h; mv h claude/hooks", "-p", "claude").says("quarantined claude/hooks")
	w.lacks("claude/hooks")
	w.holds("claude/new/h", "x\n")
}

func TestWorkspaceThatIsASkillStaysWritable(t *testing.T) {
	w := newWorld(t, detail)
	w.sh("true", "-p", "claude").ok().silent()
	w.host("mkdir -p ~/.claude/skills; ln -s $PWD ~/.claude/skills/one")
	w.sh("echo x >SKILL.md", "-p", "claude").ok().says("takes effect on the host", "--workspace git")
}

func TestCAFilesAreReadOnly(t *testing.T) {
	w := newWorld(t, manyStarts)
	w.certify()
	w.host("mkdir certs; cp ~/root.pem certs/a.pem; ln -s certs/a.pem link.pem")
	roots := func(rule string) string { return "--policy=" + w.write("~/p.toml", "network.ca_files = ['"+rule+"']") }
	const change = "echo >>certs/a.pem || mv certs old"
	w.sh(change+" || rm link.pem", roots("link.pem"), "--unprotect", ".").exits(1)
	w.sh("true", roots("certs/*.pem")).exits(125).says("could add a file", "files.readonly")
	w.sh("true", roots("certs/*.pem"), "--readonly", "certs").ok()
	w.sh("true", roots("~/*.pem")).ok()
	w.sh(change).ok()
	w.setenv("SSL_CERT_FILE", w.path("certs/a.pem"))
	w.sh(change).exits(1)
}

func TestEnvFileChangedInsideWidensNothing(t *testing.T) {
	w := newWorld(t, hostSide)
	w.setenv("WITHHELD", "hunter2")
	w.write("vars", "")
	w.sh(`printf '%s\n' 'A=set' 'B=$WITHHELD' 'PADDOCK_SANDBOX=0' >vars`, "--env-file", "vars").ok()
	w.sh(`echo $A $B $PADDOCK_SANDBOX`, "--env-file", "vars").ok().prints("set $WITHHELD 1\n")
}
