package conformance

import (
	"encoding/json"
	"testing"
)

const writableVolume = "at = '/v', volume = 'cache', write = true"

func TestVolumeLastsAndIsReadOnlyUnlessAsked(t *testing.T) {
	w := newWorld(t, detail)
	w.invoke("explain", "/v", "--policy", w.mounts(writableVolume)[1]).ok()
	w.invoke("volumes").ok().omits("cache")
	w.sh("echo one >/v/a", w.mounts(writableVolume)...).ok()
	w.sh("! echo two >/v/a; cat /v/a", w.mounts("at = '/v', volume = 'cache'")...).ok().prints("one\n")
	w.invoke("volumes", "describe", "cache").ok().shows("volume", "KiB")
	w.invoke("volumes", "rm", "missing", "cache").exits(125).says("no volume or retained workspace called missing")
	w.sh("ls /v", w.mounts(writableVolume)...).ok().prints("")
}

func TestVolumeInUseIsNotRemoved(t *testing.T) {
	w := newWorld(t, hostSide)
	p := w.start("echo one >/v/a; echo ready; read x; cat /v/a", w.mounts(writableVolume)...).expect("ready")
	w.sh("cat /v/a", w.mounts(writableVolume)...).ok().prints("one\n")
	w.invoke("volumes", "--json").ok().shows(`"in_use": true`)
	w.invoke("volumes", "rm", "--force", "cache").exits(125).says("is in use")
	p.send("\n").wait().ok().shows("one")
	w.invoke("volumes", "rm", "cache").ok()
}

func TestVolumeLinksAreNeverFollowed(t *testing.T) {
	w := newWorld(t, detail)
	w.host("mkdir ~/mine; head -c 4000000 /dev/urandom >~/mine/big; chmod 500 ~/mine")
	w.sh("cd /v; mkdir -p a/b c; head -c 100000 /dev/urandom >a/b/f; ln a/b/f a/g; ln -s "+w.path("~/mine")+" a/out; chmod 500 a/b a; chmod 0 c; chmod 500 .",
		w.mounts(writableVolume)...).ok()
	var report struct{ Volume struct{ Size int } }
	must(t, json.Unmarshal([]byte(w.invoke("volumes", "describe", "cache", "--json").ok().stdout), &report))
	if size := report.Volume.Size; size < 100000 || size >= 200000 {
		t.Errorf("the size is %d", size)
	}
	w.invoke("volumes", "rm", "cache").ok()
	if left := w.host("ls -A ~/.local/state/paddock/v1/volumes; stat -c %a ~/mine; ls ~/mine"); left != "500\nbig\n" {
		t.Errorf("left %q", left)
	}
}

func TestVolumesCoverRetainedWorkspaces(t *testing.T) {
	w := newWorld(t, detail).checkout()
	flags := append(w.mounts(writableVolume), "--workspace", "git", "--name", "cache")
	p := w.start("git checkout -qb topic; echo b >a; git commit -qam second; echo c >c; echo ready; read x", flags...).expect("ready")
	w.invoke("volumes", "rm", "cache").exits(125).says("workspace/cache")
	w.invoke("volumes", "rm", "--force", "workspace/cache").exits(125).says("is in use")
	p.send("\n").wait().ok()
	w.invoke("volumes").ok().shows("volume", "workspace", "topic", "second")
	w.invoke("volumes", "describe", "workspace/cache", "--json").ok().shows(`"changed": 2`)
	w.invoke("volumes", "rm", "workspace/cache").exits(125).says("has not been applied")
	w.invoke("volumes", "rm", "--force", "workspace/cache").ok()
	w.invoke("volumes").ok().shows("volume").omits("workspace")
}
