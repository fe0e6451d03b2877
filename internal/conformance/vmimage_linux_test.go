package conformance

import (
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// disksIn lists the disks that Paddock keeps for sandboxes.
func (w *world) disksIn(dir string) (disks []string) {
	_ = filepath.WalkDir(w.path(dir), func(path string, _ fs.DirEntry, _ error) error {
		if strings.HasSuffix(path, ".ext4") {
			disks = append(disks, path)
		}
		return nil
	})
	return disks
}

func TestImageIsTheRootOfAVM(t *testing.T) {
	w := newWorld(t).only("vm")
	w.write("~/shown/note", "from the host\n")
	_, registry := w.useImage("env.set = { BOTH = \"policy\" }\n[[mounts]]\nfrom = \"~/shown\"\nat = \"/srv/shown\"\n")
	w.sh(`set -e
		id -u; grep CapPrm /proc/self/status; echo $PATH $FROM $BOTH; pwd -P; cat /etc/resolv.conf
		(cd /data; echo * opaque/*; stat -c '%a %u %g' owned; stat -c '%h' same; stat -c '%F %t' disk)
		cat /srv/file /srv/shown/note
		test ! -e /usr/bin/git
		echo layer > /data/open/file; echo mine > made`,
	).ok().prints(fmt.Sprintln(os.Getuid()) + "CapPrm:\t0000000000000000\n/image/bin:/bin image policy\n" + w.workspace + "\nnameserver 127.0.0.1\n" +
		"dir disk opaque open owned same opaque/new\n4750 70000 42\n2\nblock special file fe\nlower\nfrom the host\n")
	w.holds("made", "mine\n")

	// The next run has the image from the cache, and nothing of the last one's layer.
	asked := registry.seen.Load()
	next := w.start("ls /data/open; echo ready; exec sleep 1000")
	next.expect("ready\n")
	if disks := w.disksIn("~/.local"); len(disks) > 0 || strings.Contains(next.stdout.String(), "file") {
		t.Errorf("a run has the disks %q, and sees %q", disks, next.stdout.String())
	}
	w.saw(registry, asked)
}

func TestRootOfAnImageInstallsAndKeepsPackages(t *testing.T) {
	w := newWorld(t).only("vm-virtiofs")
	w.ownCache()
	reference, _ := w.useImage("user = \"root\"\nlimits.disk = \"16MiB\"")
	deb := makeDeb(t)
	mirror := w.serveWeb(func(out http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(out, deb) })
	w.up("box", "--pin", "a.test=127.0.0.1", "--allow", "a.test").ok()
	w.in("box", "su _apt -c 'wget -qO /tmp/greet.deb http://"+mirror.at("a.test")+"/' && stat -c %U /tmp/greet.deb && dpkg -i /tmp/greet.deb").ok().shows("_apt\n")
	w.in("box", "mv /data/opaque /data/renamed && echo upper > /data/same").ok()
	// The layer has an end, and a full one still starts.
	w.in("box", "dd if=/dev/zero of=/full bs=1M count=20").fails().says("No space left")
	installed := func() {
		t.Helper()
		w.in("box", "greet; stat -c '%a %u %g' /bin/greet; id -u greeter; ls /data/renamed; cat /data/dir/file").ok().prints("greetings\n4755 0 42\n43\nnew\nupper\n")
	}
	w.cli("restart", "box").ok()
	installed()

	w.in("box", "rm /full && echo last > /last").ok()
	must(t, syscall.Kill(w.listed("box").PID, syscall.SIGKILL))
	w.awaitState("box", "crashed")
	w.cli("prune", "--all").ok().shows("kept", "paddock rm box").omits(reference)

	// Neither another image nor a smaller limit costs the layer, and it needs no cache.
	w.configure(`image = "127.0.0.1:1/other"`)
	w.cli("up", "box").exits(125).says("lies over "+reference, "paddock rm box")
	w.configure(fmt.Sprintf("image = %q\nlimits.disk = \"8MiB\"", reference))
	w.cli("up", "box").exits(125).says("cannot shrink")
	w.configure(`limits.disk = "64MiB"`)
	must(t, os.Rename(w.path("~/.cache/paddock/v1/images"), w.path("~/images")))
	w.configure(`container.pull = "always"`)
	w.cli("up", "box").ok().says("as it was at its first start")
	installed()
	w.in("box", "cat /last && dd if=/dev/zero of=/full bs=1M count=20").ok().prints("last\n")

	must(t, os.Rename(w.path("~/images"), w.path("~/.cache/paddock/v1/images")))
	w.cli("rm", "box").ok()
	w.cli("prune", "--all").ok().shows("removed", reference)
	if disks := w.disksIn("~/"); len(disks) > 0 {
		t.Errorf("these are left: %q", disks)
	}
}

func TestHostHoldsTheRootOfAnImageToThePolicy(t *testing.T) {
	w := newWorld(t).only("vm").checkout()
	for _, name := range []string{"hidden", "secrets/key", ".env", "fixed", "deploy/fixed", "~/notes/fixed", "open"} {
		w.write(name, "content of "+name+"\n")
	}
	w.useImage("user = \"root\"\n[files]\nhide = [\"hidden\", \"secrets\"]\nreadonly = [\"fixed\", \"deploy\"]\nread = [\"~/notes\"]")
	w.up("box").ok()
	const baseWritten = "stat -c %y $(find ~/.local -name root.ext4)"
	base := w.host(baseWritten)

	w.in("box", "id -u; stat -c %u .; chmod 700 hidden secrets .env; cat open hidden secrets/key .env ~/notes/fixed").
		prints("0\n0\ncontent of open\ncontent of ~/notes/fixed\n")
	config := w.host("cat .git/config")
	w.in("box", `for f in open fixed deploy/fixed ~/notes/fixed .git/config hidden; do
		chmod 666 $f; echo changed > $f; echo changed > /tmp/new; mv -f /tmp/new $f
	done; mv deploy moved`)
	w.holds("open", "changed\n")
	w.holds(".git/config", config)
	for _, name := range []string{"hidden", "fixed", "deploy/fixed", "~/notes/fixed"} {
		w.holds(name, "content of "+name+"\n")
	}

	const plant = `cp /bin/busybox setuid; chmod 6755 setuid; mkdir setgid; chmod 2755 setgid; touch given; chown 42:42 given; mknod device c 1 3; `
	w.in("box", "cd /data/open; "+plant+"stat -c %a setuid setgid; stat -c %u given; ls").prints("6755\n2755\n42\ngiven\nsetgid\nsetuid\n")
	for _, dir := range []string{".", "~"} {
		w.in("box", "cd "+dir+"; "+plant+"cp -a /data/owned copied; test -s setuid -a -e given -a -d setgid").ok()
	}
	if odd := w.host(fmt.Sprintf("find . ~/.local -perm /6000 -o -type c -o -type b -o ! -uid %d -o ! -gid %d", os.Getuid(), os.Getgid())); odd != "" {
		t.Errorf("the host has:\n%s", odd)
	}

	// Each of these would reach the link, the clock, the capture rules or a disk.
	for _, attempt := range []string{
		"head -c1 /data/disk", "ls /dev/vd* || ls /dev/vport*", "mount -t devtmpfs none /data/open", "umount /etc/hosts", "echo > /etc/hosts",
		"readlink /proc/1/fd/3", "head -c1 /proc/1/environ", "ls /run/paddock/.private/stage", "touch /run/paddock/x", "touch /dev/x",
		"date -s 2001-01-01; date | grep 2001", "ip link set lo down", "echo 1 > /proc/sys/net/ipv4/ip_forward", "unshare -U true",
	} {
		w.in("box", attempt).fails().omits("not found", "Usage")
	}
	w.in("box", "kill -9 1; kill 1; date; ip link show lo; cat /proc/sys/net/ipv4/ip_forward; grep CapBnd /proc/self/status").ok().shows("00000000800405fb")
	if now := w.host(baseWritten); now != base {
		t.Errorf("the image's disk has changed from %s to %s", base, now)
	}
}

func TestImagesThatAVMRefuses(t *testing.T) {
	w := newWorld(t).only("vm-virtiofs")
	w.sh("true", "--image", "127.0.0.1:1/No").exits(125).says("its name is not made of")
	w.write("root.tar", string(makeTar(t, tarLink('1', "bin/sh", "absent"))))
	w.sh("true", "--image", "file:root.tar").exits(125).says("a sandbox can write")
	w.sh("true", "--image", "file:root.tar", "--backend", "container").exits(125).says("only the vm back end")
	pinned := "file:root.tar@sha256:" + w.host("sha256sum root.tar")[:64]
	w.sh("true", "--image", pinned).exits(125).says("cannot be unpacked: layer 1: /bin/sh: no such file")
	w.configure(`user = "root"`)
	w.sh("true").exits(125).says("needs the vm back end and an image")
}
