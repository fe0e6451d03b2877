package conformance

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
)

func TestGuardHidesUntrackedEnvFiles(t *testing.T) {
	w := newWorld(t).checkout()
	w.host("echo local >.env.local; echo example >.env.example; echo tracked >.env.test; git add .env.test; git commit -qm env")
	sh := w.shell()
	sh("cat .env .env.local .env.example .env.test").ok().prints("example\ntracked\n")
	for _, script := range []string{"echo x >.env", "rm .env", "mv .env x", "ln .env x", "echo x >y && mv y .env"} {
		sh(script).fails()
	}
	w.holds(".env", "KEY=secret\n")
	w.sh("cat .env .env.local", "--unprotect", ".env").ok().prints("KEY=secret\n")
	w.sh("git add -f .env").ok()
	w.sh("cat .env").ok().prints("").says("stays hidden")
	w.sh("cat .env.test", "--hide", ".env.test").fails().prints("").says("but tracked")
}

func TestGuardHidesEnvFilesAboveASubdirectory(t *testing.T) {
	w := newWorld(t, detail).checkout()
	w.enterLayout("subdirectory")
	w.sh("cat ../.env ../a").ok().prints("a\n")
	w.sh("echo x >../a").fails()
	w.holds("a", "a\n")
	w.sh("cat ../.env", "--unprotect", "../.env").ok().prints("KEY=secret\n")
}

func TestGuardKeepsProjectFilesReadOnly(t *testing.T) {
	w := newWorld(t, manyStarts)
	for _, name := range []string{"paddock.toml", ".envrc", ".mcp.json", ".vscode/tasks.json", ".claude/settings.json", ".claude/hooks/x", ".codex/config.toml"} {
		w.write(name, "")
		top, _, _ := strings.Cut(name, "/")
		w.sh(fmt.Sprintf("echo x >%[1]s || rm %[1]s || mv %[1]s moved || mv %[2]s moved || chmod 777 %[1]s", name, top)).fails()
		w.holds(name, "")
		w.sh("echo '#' >"+name, "--unprotect", top).ok().silent()
		w.holds(name, "#\n")
	}
	w.sh("echo x >y && mv y .vscode/other && mv .vscode/other z").ok().silent()
}

func TestGuardKeepsThePolicyReadOnly(t *testing.T) {
	w := newWorld(t, detail)
	w.write("conf/p.toml", "")
	w.sh("echo x >conf/p.toml || mv conf old", "--policy", "conf/p.toml", "--unprotect", ".").fails()
	w.holds("conf/p.toml", "")
	w.sh("echo x >conf/p.toml").ok()
}

func TestGuardCoversLinkAndTarget(t *testing.T) {
	w := newWorld(t, detail).except("an engine cannot mount on a link, so it is put back instead", "container")
	w.host("mkdir real; echo secret | tee real/env real/key; echo rc >real/rc; ln -s real/env .env; ln -s real/rc .envrc; ln -s real/key key")
	for _, name := range []string{".env", ".envrc", "key", "real/env", "real/rc", "real/key"} {
		w.sh(fmt.Sprintf("cat %[1]s; echo x >%[1]s || rm %[1]s || ln -sfn x %[1]s || mv real old", name), "--hide", "key").fails().omits("secret")
	}
	w.hostStatus("cat .env .envrc key").prints("secret\nrc\nsecret\n")
	w.sh("cat .env key && echo x >.envrc && rm .envrc", "--unprotect", ".env", "--unprotect", ".envrc").ok().prints("secret\nsecret\n")
}

func TestGuardCoversADanglingLink(t *testing.T) {
	w := newWorld(t, detail).except("an engine cannot mount on a link, so it is put back instead", "container")
	w.host("ln -s later .envrc; ln -s loop .mcp.json; ln -s .mcp.json loop; ln -s nowhere .env")
	w.sh("rm .envrc || rm .mcp.json").fails()
	w.sh("echo x >.envrc").ok().says("quarantined later")
	w.lacks("later")
}

// undoCommands returns the commands that a run has printed to undo its quarantines.
func undoCommands(r result) (script string) {
	for line := range strings.Lines(r.stderr) {
		if _, command, ok := strings.Cut(line, ": "); ok && strings.Contains(line, "to put it back") {
			script += command
		}
	}
	return script
}

func TestGuardQuarantinesWhatAppearsAndCanUndoIt(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		script, path string
		flags        []string
	}{
		"file":      {"echo x >.envrc", ".envrc", nil},
		"parent":    {"mkdir .vscode; echo x >.vscode/tasks.json", ".vscode/tasks.json", nil},
		"directory": {"mkdir -p c/hooks; echo x >c/hooks/h; mv c .claude", ".claude/hooks/h", nil},
		"link":      {"mkdir v; echo x >v/tasks.json; ln -s v .vscode", ".vscode/tasks.json", nil},
		"readonly":  {`echo x >"it's é"`, "it's é", []string{"--readonly", "it's é"}},
		"hide":      {"mkdir s; echo x >s/k", "s/k", []string{"--hide", "s/k"}},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, manyStarts)
			r := w.sh(c.script, c.flags...).ok().says("quarantined")
			w.lacks(c.path)
			w.host(undoCommands(r))
			w.holds(c.path, "x\n")
			w.sh("true", c.flags...).ok().silent()
			w.holds(c.path, "x\n")
		})
	}
}

func TestGuardQuarantinesDuringTheRun(t *testing.T) {
	w := newWorld(t)
	p := w.start("mkdir .vscode; echo x >t; mv t .vscode/tasks.json; read _; rmdir .vscode").expect("quarantined .vscode/tasks.json")
	w.lacks(".vscode/tasks.json")
	w.host(undoCommands(p.send("\n").wait().ok()))
	w.holds(".vscode/tasks.json", "x\n")
}

func TestGuardStopsARunThatKeepsTrying(t *testing.T) {
	w := newWorld(t, detail)
	w.sh("while :; do echo x >.envrc; done").exits(125).says("keep being created", "--unprotect .envrc")
	w.lacks(".envrc")
}

func TestGuardCatchesUpAfterACrash(t *testing.T) {
	w := newWorld(t, detail).checkout()
	p := w.start("echo ready; read _").expect("ready")
	p.signal(syscall.SIGKILL).wait()
	// What a sandbox wrote in its last moment looks the same.
	w.write(".git/commondir", "../evil\n")
	w.host("cp -r .git evil; rm evil/commondir")
	r := w.sh("git rev-parse --git-common-dir").ok().prints(".git\n").says("quarantined .git/commondir", "did not end cleanly")
	w.lacks(".git/commondir")
	w.host(undoCommands(r))
	w.holds(".git/commondir", "../evil\n")
}

// guardedAgain waits, after each line of input, until its path cannot be written.
func (w *world) guardedAgain() string {
	writable := "test -w $path"
	if w.on("vm") {
		writable = "true 2>/dev/null 3<>$path" // its kernel learns of a guard only by trying
	}
	return `echo ready; while read n path; do
	while ` + writable + `; do sleep 0.01; done; echo "guarded $n: $(cat .env)."
done; ! echo x >>.git/config && ! echo x >>.env && ! echo x >>.envrc`
}

func TestGuardReturnsAfterTheHostSaves(t *testing.T) {
	w := newWorld(t).restoringCovers().checkout()
	w.write(".envrc", "")
	p := w.start(w.guardedAgain()).expect("ready")
	for i := range 15 {
		for j, c := range [][2]string{
			{".git/config", "git config user.name n$n"},
			{".env", "echo KEY=$n >new; mv new .env"},
			{".env", "mv .env .env~; echo KEY=$n >.env; rm .env~"},
			{".envrc", "rm .envrc; echo $n >.envrc"},
		} {
			w.host(fmt.Sprintf("n=%d; %s", i, c[1]))
			p.send(fmt.Sprintf("%d-%d %s\n", i, j, c[0])).expect(fmt.Sprintf("guarded %d-%d: .", i, j))
		}
	}
	must(t, p.stdin.Close())
	p.wait().ok().omits("paddock:")
	w.hostStatus("git config user.name; cat .env .envrc").prints("n14\nKEY=14\n14\n")
}

func TestGuardSurvivesABurstOfSaves(t *testing.T) {
	w := newWorld(t, detail).restoringCovers().checkout()
	w.write(".envrc", "")
	p := w.start(w.guardedAgain()).expect("ready")
	w.host("for n in $(seq 200); do git config user.name n$n; echo $n >new; mv new .env; mv .envrc old; echo $n >.envrc; done")
	p.send("1 .env\n2 .git/config\n3 .envrc\n").expect("guarded 3: .")
	must(t, p.stdin.Close())
	p.wait().ok().omits("paddock:")
	w.holds(".envrc", "200\n")
}

func TestGuardMasksAnEnvFileThatTheHostAdds(t *testing.T) {
	w := newWorld(t).restoringCovers().checkout()
	p := w.start("echo ready; read _; cat .env.local").expect("ready")
	w.write(".env.local", "secret")
	p.expect("now reads as empty").send("\n").wait().ok().prints("ready\n")
	w.holds(".env.local", "secret")
}

func TestGuardStopsTheSandboxWhenItCannotReturn(t *testing.T) {
	t.Parallel()
	for name, save := range map[string]string{".git/config": "git config user.name x", ".env": "echo x >new; mv new .env"} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t).checkout()
			w.except("nothing here can keep a VM from restoring a guard", "vm")
			if w.restoresCovers() {
				w.without("setns")
			}
			w.sh("git commit -q --allow-empty -m x").ok().silent()
			p := w.start("echo ready; read _").expect("ready")
			w.host(save)
			p.wait().exits(125).says("cannot restore the guard on " + w.path(name))
		})
	}
}

func TestGuardIsSharedByConcurrentRuns(t *testing.T) {
	w := newWorld(t, manyStarts).checkout()
	var runs []*process
	for i := range 50 {
		runs = append(runs, w.start(fmt.Sprintf("echo ready; read _; cat .env; test ! -w .git/config && touch ~/%d out%[1]d", i)))
	}
	for _, p := range runs {
		p.expect("ready")
	}
	for _, p := range runs {
		p.send("\n")
	}
	for _, p := range runs {
		p.wait().ok().prints("ready\n").silent()
	}
	w.sh("ls ~ | grep -c '^[0-9]'; ls | grep -c ^out").prints("50\n50\n").silent()
}
