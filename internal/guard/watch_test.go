package guard

import (
	"errors"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/paddock/paddock/internal/plan"
)

func TestHostReplacementsAreRestored(t *testing.T) {
	f := setup(t, newRepo+"; mkdir .vscode hooks; touch .env .envrc .vscode/tasks.json ../resolv")
	f.cfg.Fixed = []plan.Cover{{Kind: plan.Replace, Path: f.root + "/resolv", Data: []byte("x")}}
	f.watch().g.locked(func() error { f.g.grace = time.Hour; return nil })
	for _, script := range []string{
		"git config user.name Other",
		"echo s >new; mv new .env",
		"rm .envrc; echo a >.envrc",
		"rm -r .vscode; mkdir .vscode; echo a >.vscode/tasks.json",
		"touch ../new; mv ../new ../resolv",
		"git config core.hooksPath hooks",
	} {
		before := f.restored()
		f.sh(script)
		f.eventually("a restore after "+script, func() bool { return f.restored() > before })
		f.g.Check()
	}
	f.wantCover(plan.ReadOnly, ".git/config", ".envrc", ".vscode/tasks.json", "hooks")
	f.wantCover(plan.Replace, ".env", "../resolv")
	f.g.Close()
	f.wantSaid("gained core.hookspath", 1)
	f.wantSaid("", 1)
	if len(f.stops) != 0 {
		t.Errorf("stopped: %v", f.stops)
	}
}

func TestOrdinaryWorkRestoresNothing(t *testing.T) {
	f := setup(t, newRepo).watch()
	f.sh("touch $(seq 50); mkdir .claude; touch .claude/notes; git add .; git commit -qm x; git checkout -qb y; git gc -q")
	f.g.Check()
	if f.restored() != 0 {
		t.Errorf("%d restores", f.restored())
	}
	f.wantSaid("", 0)
}

func TestLateReturn(t *testing.T) {
	f := setup(t, "echo a >.envrc; echo a >.mcp.json").start()
	f.g.grace = 0
	for _, script := range []string{":", "rm .envrc .mcp.json", "echo a >.envrc; echo b >.mcp.json"} {
		f.sh(script)
		f.g.Check()
	}
	f.wantCover(plan.ReadOnly, ".envrc")
	if f.exists(".mcp.json") || f.restored() != 1 {
		t.Errorf("the changed file should be gone and the other restored; %d restores", f.restored())
	}
	f.sh("echo more >>.envrc")
	f.g.Close()
	f.wantSaid("written again and then changed", 1)
}

func TestSlowRestoreDoesNotMakeTheHostLate(t *testing.T) {
	f := setup(t, "echo a >.envrc; echo a >.mcp.json").start()
	f.g.Check()
	f.g.restore = func([]plan.Cover) error {
		f.g.restore = func([]plan.Cover) error { return nil }
		f.sh("echo b >.envrc")
		time.Sleep(2 * f.g.grace)
		return nil
	}
	f.sh("rm .envrc; echo b >new; mv new .mcp.json")
	f.g.Check()
	f.g.Check()
	f.wantCover(plan.ReadOnly, ".envrc")
	f.wantSaid("", 0)
}

func TestRemovedWorktreeCanBeMadeAgain(t *testing.T) {
	f := setup(t, newRepo+"; git worktree add -q t").start()
	f.g.grace = 0
	for _, script := range []string{"git worktree remove t", "git worktree add -q t"} {
		f.sh(script)
		f.g.Check()
	}
	f.wantSaid("", 0)
}

func TestFailedRestoreStops(t *testing.T) {
	f := setup(t, newRepo).start()
	f.restoreErr = errors.New("no mounts")
	f.sh("git config user.name Other")
	f.g.Check()
	f.g.Check()
	if len(f.stops) != 1 || !strings.Contains(f.stops[0].Error(), ".git/config") {
		t.Errorf("stops: %v", f.stops)
	}
}

func TestRefusedConfigIsExplainedOnce(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("polling cannot see a passing lock")
	}
	f := setup(t, newRepo).watch()
	f.eventually("the explanation", func() bool {
		f.sh("touch .git/config.lock; rm .git/config.lock")
		return len(f.said("")) > 0
	})
	f.sh("touch .git/config.lock; rm .git/config.lock")
	f.g.Close()
	f.wantSaid("--unprotect .git/config", 1)
}

func TestPollingAndOverflowMissNothing(t *testing.T) {
	f := setup(t, "").start()
	f.sh("touch .envrc .env")
	if err := f.g.turn(new(watcher)); err != nil || f.exists(".envrc") {
		t.Errorf("a poll left .envrc in place (%v)", err)
	}
	f.wantCover(plan.Replace, ".env")
	if touched, matters := f.g.sift([]event{{overflow: true}}); !matters || !touched[f.ws+"/.env"] || !f.g.env.relist {
		t.Error("an overflow should make everything suspect")
	}
}
