package guard

import (
	"slices"
	"testing"
)

func withFixedMounts(t *testing.T, script string) *fixture {
	t.Helper()
	f := setup(t, script)
	f.cfg.FixedMounts = true
	return f
}

func TestLooseLinkIsPutBackAfterACrash(t *testing.T) {
	f := withFixedMounts(t, "mkdir .vscode; echo mine >tasks; ln -s ../tasks .vscode/tasks.json").start()
	f.crash()
	f.sh("rm .vscode/tasks.json; echo theirs >.vscode/tasks.json; chmod 500 .vscode")
	f.start()
	if got := f.sh("chmod 700 .vscode; readlink .vscode/tasks.json; cat $ROOT/state/quarantine/*/*"); got != "../tasks\ntheirs\n" {
		t.Errorf("got %q; notices: %q", got, f.said(""))
	}
}

func TestRunThatKeepsRemovingALooseLinkIsStopped(t *testing.T) {
	f := withFixedMounts(t, "touch rc; ln -s rc .envrc").start()
	for range maxStrikes + 1 {
		if len(f.stops) > 0 {
			t.Fatalf("stopped early: %v", f.stops)
		}
		f.sh("rm .envrc")
		f.g.Check()
	}
	f.g.Close()
	if got := f.sh("readlink .envrc"); len(f.stops) != 1 || got != "rc\n" {
		t.Errorf("the link is %q, and the stops are %v", got, f.stops)
	}
}

func TestOnlyACopyOfAVisibleTemplateGoesUnmasked(t *testing.T) {
	f := withFixedMounts(t, "echo A=1 >.env.example; echo B=2 >.env.sample; echo C=3 >$ROOT/far; ln -s $ROOT/far .env.dist")
	f.cfg.Hide = f.rules(".env.sample")
	f.start().sh("cp .env.example .env; cp .env.sample .env.hidden; cp .env.dist .env.linked")
	f.g.Check()
	for name, want := range map[string]bool{".env": false, ".env.hidden": true, ".env.linked": true} {
		if got := slices.Contains(f.g.Hidden(), f.ws+"/"+name); got != want {
			t.Errorf("%s hidden: %v, want %v", name, got, want)
		}
	}
}
