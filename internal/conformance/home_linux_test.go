package conformance

import (
	"os"
	"testing"
)

func TestHomeIsPrivateAndKeptPerWorkspace(t *testing.T) {
	w := newWorld(t)
	w.write("~/.bashrc", "host")
	w.sh("echo $HOME; ls -A ~; echo inside >~/.bashrc").ok().prints(w.home + "\nproject\n")
	w.holds("~/.bashrc", "host")
	w.sh("cat ~/.bashrc").ok().prints("inside\n")
	w.dir = w.path("~/second")
	must(t, os.Mkdir(w.dir, 0o755))
	w.sh("ls -A ~").ok().prints("second\n")
}

func TestHomeNeverShowsPaddocksState(t *testing.T) {
	w := newWorld(t, detail)
	w.write("~/.config/paddock/note", "")
	w.write("~/.config/other/note", "")
	w.sh("echo x >~/note").ok()
	const find = "find ~ -name note 2>/dev/null"
	w.hostStatus(find).shows(".local/state/paddock")
	for _, flag := range []string{"--read", "--write"} {
		w.sh(find, append(w.guardEngine(), flag, "~")...).prints(w.path("~/.config/other/note") + "\n")
		w.sh("true", flag, "~/.local/state/paddock").exits(125).says("no sandbox may see")
	}
	w.sh("mv ~/.local ~/old || mv ~/.config ~/old", append(w.guardEngine(), "--write", "~")...).fails()
	w.lacks("~/old")
}

func TestHomeLinksDoNotRedirectMounts(t *testing.T) {
	t.Parallel()
	for name, plant := range map[string]string{
		"parent":      "ln -s $VICTIM ~/data",
		"mount point": "mkdir ~/data; ln -s $VICTIM ~/data/deep",
		"workspace":   "ln -s project ~/data",
		"file":        "touch ~/data",
		"locked":      "mkdir ~/data; chmod 0 ~/data ~",
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, detail)
			w.host("mkdir -p ~/victim ~/data/deep; echo granted >~/data/deep/file")
			w.sh(plant, "--env", "VICTIM="+w.path("~/victim")).ok()
			w.sh("cat ~/data/deep/file", "--read", "~/data/deep").ok().prints("granted\n")
			w.hostStatus("find ~/victim . -mindepth 1").prints("")
		})
	}
}

func TestHomeLinksOfAConcurrentRunDoNotRedirectMounts(t *testing.T) {
	w := newWorld(t, manyStarts)
	w.host("mkdir -p ~/victim ~/data/deep; echo granted >~/data/deep/file")
	planter := w.start("echo ready; while :; do rm -rf ~/data; ln -sn ~/victim ~/data; done 2>/dev/null").expect("ready")
	for range 20 {
		// The other run may spoil this one, but must not steer it.
		r := w.sh("cat ~/data/deep/file", "--read", "~/data/deep")
		r.check(r.stdout == "granted\n" || r.status != 0, "want the granted file or a failure")
	}
	must(t, planter.cmd.Process.Kill())
	w.hostStatus("find ~/victim . -mindepth 1; cat ~/data/deep/file").prints("granted\n")
}

func TestHomeCannotLockLaterRunsOut(t *testing.T) {
	w := newWorld(t, detail)
	w.dir = w.path("~/src/acme/app")
	w.write("~/src/acme/app/file", "x")
	w.sh("chmod 0 ~/src/acme ~/src").ok()
	w.sh("cat $PWD/file").ok().prints("x")
}

func TestHomeAncestorsOfMountsArePinned(t *testing.T) {
	w := newWorld(t, detail)
	w.write("~/data/deep/file", "")
	w.sh("mv ~/data ~/old", "--read", "~/data/deep").fails()
	w.sh("mv ~/data ~/old").ok()
}

func TestHomeMayBeMissingOnTheHost(t *testing.T) {
	w := newWorld(t, detail)
	w.setenv("HOME", w.root+"/missing")
	w.setenv("XDG_STATE_HOME", w.root+"/state")
	w.sh("echo x >~/file").ok()
	w.sh("cat ~/file").ok().prints("x\n")
	w.lacks(w.root + "/missing")
}
