package guard

import (
	"os"
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/plan"
)

func TestWhatAppearsIsQuarantined(t *testing.T) {
	for name, c := range map[string]struct{ script, path string }{
		"commondir":       {"echo ../evil >.git/commondir", ".git/commondir"},
		"HEAD":            {"cp .git/HEAD HEAD", "HEAD"},
		"pipe":            {"mkfifo .git/config.worktree", ".git/config.worktree"},
		"linked parent":   {"mkdir d; touch d/settings.json; ln -s d .claude", ".claude"},
		"moved parent":    {"mkdir d; touch d/settings.json; mv d .claude", ".claude/settings.json"},
		"closed parent":   {"mkdir .claude; touch .claude/settings.json; chmod 000 .claude", ".claude/settings.json"},
		"closed dir":      {"mkdir -p .claude/hooks; chmod 000 .claude/hooks", ".claude/hooks"},
		"behind a mask":   {"touch .envrc; ln -s .envrc .env.x", ".envrc"},
		"module hook":     {"git init -q --bare .git/modules/a/b; touch .git/modules/a/b/hooks/post-checkout", ".git/modules/a/b/hooks/post-checkout"},
		"linked modules":  {"mkdir d; ln -s ../d .git/modules", ".git/modules"},
		"worktree escape": {"git worktree add -q t; echo ../../../t >.git/worktrees/t/commondir", ".git/worktrees/t/commondir"},
	} {
		for _, ending := range []string{"watch", "close", "crash"} {
			t.Run(name+"/"+ending, func(t *testing.T) {
				f := setup(t, newRepo)
				t.Cleanup(func() { f.sh("chmod -R u+rwx .") })
				if ending == "watch" {
					f.watch().sh(strings.Replace(c.script, "chmod 000 .claude/hooks", ":", 1) + "; touch control")
					f.eventually("quarantine", func() bool { return len(f.said("quarantined")) > 0 })
				} else {
					f.start().sh(c.script + "; touch control")
				}
				if ending == "crash" {
					f.crash()
					f.start().wantSaid("did not end cleanly", 1)
				}
				f.g.Close()
				f.wantSaid("quarantined", 1)
				if f.exists(c.path) || !f.exists("control") {
					t.Fatalf("%s should be gone, and nothing else", c.path)
				}
				f.sh("chmod -R u+rwx .")
				if f.undo(); !f.exists(c.path) {
					t.Error("the notice's command did not put it back")
				}
			})
		}
	}
}

func TestHostGitRunsNothingAfterCommondir(t *testing.T) {
	const plant = `cp -r .git evil; git config -f evil/config core.fsmonitor 'touch ran; false'; echo ../evil >.git/commondir`
	for _, guarded := range []bool{false, true} {
		f := setup(t, newRepo).start()
		if f.sh(plant); guarded {
			f.g.Check()
		}
		if f.sh("git status"); f.exists("ran") == guarded {
			t.Errorf("guarded: %v, ran: %v", guarded, f.exists("ran"))
		}
	}
}

func TestMaskCannotVouchForALink(t *testing.T) {
	f := setup(t, "").start()
	for _, script := range []string{
		"mkdir .claude d; touch .claude/x d/settings.json; ln -s .claude/x .env.x",
		"rm -r .env.x .claude",
		"ln -s d .claude",
	} {
		f.sh(script)
		f.g.Check()
	}
	if f.exists(".claude") || !f.exists("d/settings.json") {
		t.Error("the link should be gone, and its target untouched")
	}
}

func TestQuarantineAcrossFileSystems(t *testing.T) {
	f := setup(t, "")
	state, err := os.MkdirTemp("/dev/shm", "guard")
	if err != nil {
		t.Skip("needs a second file system")
	}
	t.Cleanup(func() { _ = os.RemoveAll(state) })
	f.cfg.StateDir = state
	f.start().sh("echo keep >../victim; mkdir -p .claude/hooks/d; echo a >.claude/hooks/d/f; ln -s ../../../victim .claude/hooks/l; chmod 500 .claude/hooks/d")
	f.g.Check()
	if left := f.sh("ls -A .claude"); left != "" {
		t.Errorf("left behind: %s", left)
	}
	slow, err := os.Create(f.ws + "/.envrc")
	if err != nil {
		t.Fatal(err)
	}
	f.g.Check()
	if _, err := slow.WriteString("late\n"); err != nil || slow.Close() != nil {
		t.Fatal(err)
	}
	f.g.Close()
	f.undo()
	f.notices = f.notices[:1]
	f.undo()
	if got := f.sh("cat .envrc .claude/hooks/d/f .claude/hooks/l; test -L .claude/hooks/l"); got != "late\na\nkeep\n" {
		t.Errorf("came back as %q", got)
	}

	f.start().sh("mkfifo .mcp.json") // cannot be copied
	f.g.Close()
	if f.exists(".mcp.json") {
		t.Error("still in place")
	}
	f.undo()
}

func TestPersistentSandboxIsStopped(t *testing.T) {
	f := setup(t, "").start()
	for i := range maxStrikes + 1 {
		if len(f.stops) != 0 {
			t.Fatalf("stopped after %d", i)
		}
		f.sh("touch .envrc")
		f.g.Check()
	}
	f.g.Close()
	if len(f.stops) != 1 || !strings.Contains(f.stops[0].Error(), ".envrc") || f.exists(".envrc") {
		t.Errorf("stops: %v, left: %v", f.stops, f.exists(".envrc"))
	}
}

func TestHostMayWriteBeneathAReadonlyRule(t *testing.T) {
	f := setup(t, "mkdir .vscode")
	f.cfg.Readonly = f.rules(".vscode")
	f.start().sh("touch .vscode/tasks.json")
	f.g.Close()
	f.wantSaid("", 0)
}

func TestConcurrentRunIsNotACrash(t *testing.T) {
	f := setup(t, "").start()
	f.sh("touch .envrc")
	f.start().wantCover(plan.ReadOnly, ".envrc")
	f.wantSaid("", 0)
}

func TestGitsOwnWorkIsLeftAlone(t *testing.T) {
	f := setup(t, withSubmodule+`; git clone -q . ../origin; find . -mindepth 1 -delete`).watch()
	f.sh(`git clone -q ../origin .; git submodule -q update --init; git worktree add -q trees/a
		git remote add web https://a.test/r.git; git remote add ssh git@a.test:r.git; git config user.name Me
		git checkout -qb x; git push -qu origin x; git gc -q; git clone -q . copy`)
	f.g.Close()
	f.wantSaid("", 0)

	f = setup(t, withSubmodule+`; git clone -q . ../origin; find . -mindepth 1 -delete; git clone -q ../origin .`).watch()
	f.sh(`git submodule -q update --init; git worktree add -q trees/a; git worktree remove trees/a`)
	f.g.Close()
	f.wantSaid("", 0)
}

// Git makes this link for a moment in each new repository, before it makes objects.
func TestGitsTrialLinkIsLeftAlone(t *testing.T) {
	f := setup(t, newRepo).start()
	const dir = ".git/modules/sub/"
	f.sh("mkdir -p " + dir + "; cd " + dir + "; touch HEAD; ln -s testing tIQvMmB")
	f.g.Check()
	f.wantSaid("", 0)

	f.sh("cd " + dir + "; git init -q --bare testing; touch testing/hooks/post-checkout; ln -s ../../../testing out; ln -s testing ../../worktrees")
	f.g.Check()
	for path, want := range map[string]bool{dir + "tIQvMmB/HEAD": true, dir + "tIQvMmB/hooks/post-checkout": false} {
		if f.exists(path) != want {
			t.Errorf("%s is there: %v", path, !want)
		}
	}
	f.wantSaid("it is a link where git keeps repositories", 2)
}

func TestNewRepositoriesAreVetted(t *testing.T) {
	for script, path := range map[string]string{
		"git config core.fsmonitor x":                          ".git/config",
		"git config include.path x":                            ".git/config",
		"git config core.worktree $HOME":                       ".git/config",
		"git remote add o 'ext::sh -c x'":                      ".git/config",
		"git init -q --bare b; git remote add o ./b":           ".git/config",
		"echo '[' >>.git/config":                               ".git/config",
		"touch .git/hooks/pre-commit":                          ".git/hooks/pre-commit",
		"mv .git/hooks h; ln -s ../h .git/hooks":               ".git/hooks",
		"echo ../x >.git/commondir":                            ".git/commondir",
		"mv .git g; echo 'gitdir: g' >.git":                    ".git",
		"mv .git g; ln -s g .git":                              ".git",
		"mv .git/config c; ln -s ../c .git/config":             ".git/config",
		"git config -f .git/config.worktree core.sshCommand x": ".git/config.worktree",
	} {
		f := setup(t, "").start()
		f.sh("git init -q .")
		f.g.Check()
		f.wantSaid("", 0)
		f.sh(script)
		if f.g.Check(); f.exists(path) {
			t.Errorf("%s: %s stayed", script, path)
		}
	}
}

func TestEmptySubmoduleIsVetted(t *testing.T) {
	f := setup(t, withSubmodule+"; git submodule -q deinit libs/sub").start()
	f.sh("git init -q libs/sub; git -C libs/sub config core.fsmonitor x")
	if f.g.Check(); f.exists("libs/sub/.git/config") || !f.exists("libs/sub/.git/HEAD") {
		t.Error("exactly the config should be gone")
	}
}

func TestExitReports(t *testing.T) {
	for _, crash := range []bool{false, true} {
		f := setup(t, newRepo).start()
		f.sh(`for d in plain config hook plain/deep; do git init -q $d; git -C $d commit -q --allow-empty -m x; done
			git -C plain add deep; git add plain config hook
			git -C config config core.fsmonitor x; touch hook/.git/hooks/post-index-change plain/deep/.git/hooks/x
			mkdir .git/rebase-merge; printf 'pick 1 x\n exec curl\033 x\n' >.git/rebase-merge/git-rebase-todo`)
		if crash {
			f.crash()
			f.start()
		}
		f.g.Close()
		f.start().sh("touch .git/index")
		f.g.Close()
		for _, part := range []string{"repository config is", "repository hook is", "repository plain/deep is", `curl\x1b x`} {
			f.wantSaid(part, 1)
		}
		f.wantSaid("", 4)

		f.start().sh("git -C plain config core.fsmonitor x")
		f.g.Close()
		f.wantSaid("repository plain is", 1)
	}
}
