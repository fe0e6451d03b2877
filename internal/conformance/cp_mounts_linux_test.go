package conformance

import (
	"os"
	"testing"
)

func TestCpFollowsNoLinkUnderAWritableMount(t *testing.T) {
	w := newWorld(t, detail)
	w.write("~/private/key", "the secret")
	must(t, os.Mkdir(w.path("~/data"), 0o755))
	w.up("box", "--policy", w.write("~/mounts.toml", "[[mounts]]\nat = '/data'\nfrom = '~/data'\nwrite = true\n")).ok()
	w.in("box", "echo -n plain > /data/plain; ln -s ~/private /data/dir").ok()

	w.cli("cp", w.path("~/data/dir/key"), "box:/tmp/got").exits(125).says("symbolic link that the sandbox could have made")
	w.cli("cp", w.path("~/data/plain"), "box:/tmp/got").ok()
	w.in("box", "cat /tmp/got").ok().prints("plain")
}
