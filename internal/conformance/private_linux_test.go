package conformance

import (
	"strings"
	"testing"
)

// cloned returns the flags for a clone that later runs find again.
func cloned(flags ...string) []string {
	return append([]string{"--workspace", "git", "--name", "copy"}, flags...)
}

func TestPrivateCloneHasNoGuards(t *testing.T) {
	eachLayout(t, manyStarts, func(w *world) {
		const script = `top=$(git rev-parse --show-toplevel); test ! -e $top/.env
			git config core.editor vi; echo x >$top/.git/hooks/pre-push; echo x >.envrc; echo K=1 >.env; echo x >paddock.toml
			mv $top/.git $top/.moved; mv $top/.moved $top/.git; pwd`
		w.sh("set -e; "+script, cloned("--unprotect", ".git/config")...).ok().prints(w.dir + "\n").omits("quarantin")
		w.sh("git config core.editor; cat .envrc .env", cloned()...).ok().prints("vi\nx\nK=1\n")
		w.lacks(w.dir + "/.envrc")
		w.lacks("~/project/.git/hooks/pre-push")
	})
}

func TestPrivateWorkspaceHasItsOwnHome(t *testing.T) {
	w := newWorld(t, detail).checkout()
	w.sh("echo direct >~/cache").ok()
	w.sh("test ! -e ~/cache && echo clone >~/cache && touch new", cloned()...).ok()
	w.sh("ls -A; test ! -e ~/cache && echo none >~/cache", "--workspace", "none", "--name", "empty").ok().prints("")
	w.sh("test ! -e ~/cache", "--workspace", "none", "--name", "empty").ok()
	w.sh("cat ~/cache", cloned()...).ok().prints("clone\n")
	w.sh("cat ~/cache").ok().prints("direct\n")
}

func TestPrivateWorkspaceUnderAGrant(t *testing.T) {
	w := newWorld(t, detail).checkout()
	w.host("mkdir -p ~/src/group ~/hooks; git worktree add -q ~/src/group/tree; echo real >~/src/group/tree/real; git config core.hooksPath ~/hooks")
	w.dir = w.path("~/src/group/tree")
	w.sh(`set -e; touch ~/allowed new; test ! -e real
		if cat ~/project/.git/config || touch ~/project/.git/hooks/x || touch ~/hooks/x || mv ~/src/group ~/src/moved; then exit 1; fi`,
		cloned(append(w.guardEngine(), "--write", "~")...)...).ok()
	w.holds("~/allowed", "")
	w.lacks("~/src/group/tree/new")
	w.sh("true", cloned("--write", "~/project/.git")...).exits(125).says("real git directory")
	w.sh("cat ~/project/.git/HEAD; ! touch ~/project/.git/x", cloned(append(w.guardEngine(), "--write", "~", "--read", "~/project/.git")...)...).ok().shows("main")
	w.sh("test ! -e real", cloned("--read", "real")...).ok().says("does nothing")
}

func TestPrivateWorkspaceStopsIfTheCheckoutIsReplaced(t *testing.T) {
	w := newWorld(t, detail).checkout()
	p := w.start("echo ready; read x", cloned("--read", "~")...).expect("ready")
	w.host("cd; mv project old; mkdir project")
	p.expect("no longer covers").wait().exits(125)
}

func TestPrivateCloneKeepsTheUsersRules(t *testing.T) {
	w := newWorld(t, manyStarts).checkout()
	w.write("~/outside/a", "outside\n")
	w.sh("mkdir -p deep/vault certs; echo s >deep/vault/key; echo s >certs/a.pem; ln -s $PWD/deep/vault secrets; ln -s ~/outside away", cloned()...).ok()
	attempts := []string{
		"cat secrets/key", "cat deep/vault/key", "cat certs/a.pem", "echo x >sub/b", "rm secrets", "mv deep d", "mv certs c", "mv sub s",
	}
	rules := cloned("--hide", "secrets", "--hide", "certs/*.pem", "--readonly", "sub/b", "--hide", "away")
	for _, attempt := range attempts {
		w.sh(attempt, rules...).fails().prints("")
	}
	w.sh("echo x >a; cat sub/b", rules...).ok().prints("b\n")
	w.sh("cat ~/outside/a", append(rules, "--read", "~/outside")...).fails().prints("")
	w.sh("true", cloned("--readonly", "deploy")...).ok().says("cannot keep a command from creating it")
	w.sh("set -e; "+strings.Join(attempts, "; "), cloned()...).ok().prints("s\ns\ns\n")

	w.dir = w.path("sub")
	w.sh("! touch x && ! touch ../.git/x", "--workspace", "git", "-p", "locked").ok()
}

func TestPrivateCoverReturnsAfterTheHostSaves(t *testing.T) {
	w := newWorld(t, detail).restoringCovers().checkout()
	p := w.start(`echo ready; read x; until grep -q new a && ! test -w a; do sleep 0.01; done; touch b`, cloned("--readonly", "a")...).expect("ready")
	w.host("cd ~/.local/state/paddock/v1/sandboxes/copy/work/clone; echo new >saved; mv saved a")
	p.send("\n").wait().ok()
}

func TestPrivateWorkspaceReadsSettingsFromTheCheckout(t *testing.T) {
	w := newWorld(t, hostSide).checkout()
	w.write("vars", "FROM=checkout\n")
	w.sh("echo FROM=clone >vars", cloned()...).ok()
	w.sh("echo $FROM", cloned("--env-file", "vars")...).ok().prints("checkout\n")
	w.host("ln -s .env planted")
	w.sh("echo $KEY", cloned("--env-file", "planted")...).exits(125).omits("secret")
}

func TestPrivateWorkspaceWithMounts(t *testing.T) {
	w := newWorld(t, detail).checkout()
	w.write("data/set", "set\n")
	w.sh("cat data/set; touch node_modules/a", cloned(w.mounts("at = 'data', from = 'data'", "at = 'node_modules', tmpfs = true")...)...).ok().prints("set\n")
	w.lacks("node_modules")
	for _, source := range []string{"from = '.env'", "from = '.git/config'", "from = 'data', write = true"} {
		w.sh("true", cloned(w.mounts("at = '/m', "+source)...)...).exits(125).says("it would")
	}
}

func TestPrivateWorkspaceIsExplained(t *testing.T) {
	w := newWorld(t, hostSide).checkout()
	w.dir = w.path("sub")
	w.invoke("explain", w.path("a"), "--workspace", "git").ok().shows("private clone", "paddock apply").omits("allowed")
	w.invoke("explain", w.path("sub/b"), "--workspace", "none").ok().shows("empty directory").omits("allowed")
	w.invoke("explain", w.path(".git/config"), "--workspace", "none").ok().omits("allowed")
	w.invoke("explain", w.path("sub/b"), "--workspace", "git", "--hide", "b").ok().shows("a hide rule")
	w.invoke("explain", w.path("sub/b")).ok().shows("allowed")
}
