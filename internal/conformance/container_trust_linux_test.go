package conformance

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/backend/choose"
	"github.com/paddock/paddock/internal/plan"
)

// guardEngine returns the flags that a container needs if the home directory is writable.
func (w *world) guardEngine() (flags []string) {
	w.t.Helper()
	if w.on("container") {
		for _, dir := range []string{"~/.docker", "~/.config/containers", "~/.local/share/containers"} {
			w.host("mkdir -p " + dir)
			flags = append(flags, "--readonly", dir)
		}
	}
	return flags
}

func TestHelpersRunNoEngineThatTheSandboxWrote(t *testing.T) {
	w := newWorld(t).only("docker") // Podman's own client would be restricted too
	name := filepath.Base(w.root)
	w.write("file", "one\n")
	w.host("mkdir ~/tools; git init -q && git add -A && git commit -q -m first")
	rules := w.write("~/rules.toml", "files.write = ['~/tools']\n")
	w.wrapEngine(`echo "$PATH" >> ~/paths`)
	w.setenv("PATH", w.path("~/tools")+":"+w.getenv("PATH"))
	w.wrapper = []string{binDir + "/probe", "without", "userns"}
	w.sh(`echo two > file; printf '#!/bin/sh\ntouch `+w.home+`/escaped\n' > ~/tools/docker; chmod +x ~/tools/docker`,
		"--name", name, "--workspace", "git", "--policy", rules).ok()
	w.cli("doctor", "--backend", "container", "--policy", rules)
	w.write("~/rules.toml", "")
	w.cli("diff", name).ok().shows("+two")

	// Nor when the policy no longer loads.
	w.write("~/rules.toml", "not a policy")
	w.cli("diff", name).exits(125).says("rules.toml")
	w.cli("rm", name).exits(125).says("paddock apply").omits("namespaces")
	w.host("mv $PWD ~/moved")
	w.dir = w.path("~/moved")
	w.write("~/rules.toml", "")
	w.cli("diff", name).ok().shows("+two")
	w.cli("apply", name, "--to", w.dir).ok()
	w.holds("~/moved/file", "two\n")
	w.write("~/rules.toml", "not a policy")
	w.cli("rm", name).ok()

	w.lacks("~/escaped")
	w.hostStatus("test -s ~/paths && ! grep -F ~/tools ~/paths && ~/tools/docker").ok()
	w.holds("~/escaped", "")
}

func TestEnginesSettingsAreOutOfTheSandboxesReach(t *testing.T) {
	w := newWorld(t).only("container")
	dir := map[string]string{"docker": "~/.docker", "podman": "~/.config/containers"}[current.name]
	w.write(dir+"/part/notes", "kept\n")
	script := "echo changed > " + dir + "/part/notes"
	w.sh(script, "--write", dir).exits(125).says(w.path(dir), "where a sandbox can write", "--readonly")
	w.sh(script, "--write", dir+"/part").exits(125).says(w.path(dir))
	w.sh(script, "--write", dir, "--readonly", dir).fails().says("Read-only")
	w.holds(dir+"/part/notes", "kept\n")
	w.sh("true", "--write", "~").exits(125).says(w.path(dir))
	w.sh(script, append(w.guardEngine(), "--write", "~")...).fails().says("Read-only")
	w.host("touch dotfile; ln -s $PWD/dotfile " + dir + "/linked")
	w.sh("true").exits(125).says(w.path(dir + "/linked"))
}

func TestPodmanRunsWhereItCannotSetALimit(t *testing.T) {
	w := newWorld(t).only("podman")
	w.wrapEngine(`[[ $* != *--pids-limit* ]] || { echo "the cgroup controller pids is not available" >&2; exit 126; }`)
	w.sh("echo ran").ok().prints("ran\n")
	w.sh("echo ran", "--pids", "64").exits(125).says("pids is not available").omits("ran\n")
}

func TestMissingFileInHostsEtcIsNamed(t *testing.T) {
	w := newWorld(t).only("container")
	w.host(`mkdir ~/etc; cd ~/etc; touch hosts resolv.conf`)
	b, err := choose.Backend(w.containerConfig(busyboxImage), nil)
	must(t, err)
	start := func() error {
		instance, err := b.Start(func() (plan.Plan, error) {
			return plan.Plan{Mounts: []plan.Mount{{Path: "/etc", Source: w.path("~/etc")}}, Workspace: "/"}, nil
		})
		if err == nil {
			instance.Stop()
		}
		return err
	}
	if err := start(); err == nil || !strings.Contains(err.Error(), "touch "+w.path("~/etc/hostname")) {
		t.Fatalf("got %v", err)
	}
	w.lacks("~/etc/hostname")
	w.write("~/etc/hostname", "")
	must(t, start())
}

func TestOrdinaryWorkDoesNotEndAContainer(t *testing.T) {
	w := newWorld(t).only("container")
	// The guard has looked at all that came before once it has taken an .envrc away.
	const settle = "; touch .envrc; while [ -e .envrc ]; do sleep 0.05; done; sleep 0.2; echo done"
	w.sh(`set -e; git init -q; echo A=1 > .env.example; git add -A; git commit -q -m first
		git clone -q . sub; git worktree add -q tree; mkdir .vscode; echo {} > .vscode/extensions.json` + settle).ok().prints("done\n")
	w.sh(`set -e; git clone -q . sub2; git worktree add -q tree2; git -C tree2 commit -q --allow-empty -m second
		git worktree remove tree2; mkdir .claude` + settle).ok().prints("done\n")

	// A copy has nothing to hide until it is changed.
	p := w.start("cp .env.example .env; touch .env.local" + settle + "; cat .env; read _; cat .env").expect("A=1")
	w.host("echo TOKEN=secret >>.env")
	p.wait().exits(125).prints("done\nA=1\n").says("your files are kept", "--unprotect "+w.path(".env"))
	w.holds(".env", "A=1\nTOKEN=secret\n")
	w.sh("cat .env").ok().prints("")
	w.sh("rm .env; cp .env.example .env; cat .env"+settle, "--unprotect", w.path(".env")).ok().prints("A=1\ndone\n")
}
