package conformance

import (
	"os"
	"testing"
)

func TestCpGoesBothWays(t *testing.T) {
	w := newWorld(t)
	w.up("box").ok()
	w.write("~/tree/a b/é\xff\n", "\x00\xff\r\n")
	w.write("~/tree/run", "#!/bin/sh\n")
	w.host("cd ~/tree; ln -s ../missing link; mkdir empty; head -c 5000000 /dev/urandom > big; chmod 600 big")
	const describe = `find . -printf '%p %y %m %l\n' | sort; find . -type f -exec cksum {} + | sort`

	w.cli("cp", w.path("~/tree"), "box:/tmp").ok().silent()
	w.in("box", "cd /tmp/tree; "+describe).ok().prints(w.host("cd ~/tree; " + describe))
	w.in("box", "mkfifo /tmp/tree/pipe").ok()
	w.cli("cp", "box:/tmp/tree", w.path("~/back")).ok().says("left out /tmp/tree/pipe")
	w.hostStatus("cd ~/back; " + describe).prints(w.host("cd ~/tree; " + describe))

	w.cli("cp", w.path("~/tree/run"), "box:~").ok()
	w.cli("cp", "box:~/run", ".").ok()
	w.hostStatus("ls -A -I .cache -I .config . ~").prints(".:\nrun\n\n" + w.home + ":\n.gitconfig\n.local\nback\nproject\ntree\n")
}

func TestCpOverwritesNothingUnasked(t *testing.T) {
	w := newWorld(t, hostSide)
	w.up("box").ok()
	w.write("~/dir/same", "host")
	w.in("box", "mkdir /tmp/dir; echo -n inside > /tmp/dir/same; touch /tmp/dir/new").ok()

	w.cli("cp", "box:/tmp/dir", w.home).exits(125).says("nothing was copied", w.path("~/dir/same"), "--force")
	w.cli("cp", w.path("~/dir"), "box:/tmp").exits(125).says("nothing was copied", "/tmp/dir/same")
	w.hostStatus("ls -A ~/dir; cat ~/dir/same").prints("same\nhost")
	w.in("box", "ls -A /tmp | grep paddock-cp; cat /tmp/dir/same").prints("inside")

	w.cli("cp", "--force", "box:/tmp/dir", w.home).ok()
	w.hostStatus("ls -A ~/dir; cat ~/dir/same").prints("new\nsame\ninside")

	w.cli("cp", "box:missing", ".").exits(125).says("missing", "no such file")
	w.cli("cp", "missing", "box:").exits(125).says("missing", "no such file")
	w.cli("cp", "box:/tmp/dir/new", "nowhere/").exits(125).says("no such directory")
	w.cli("cp", w.path("~/dir"), "box:/usr").exits(125).says("read-only")
	w.cli("cp", "a", "b").exits(125).says("NAME:PATH")
	w.hostStatus("ls -A").prints("")
}

func TestCpFollowsNoLinkThatTheSandboxMade(t *testing.T) {
	w := newWorld(t, detail)
	secret := w.write("~/private/key", "the secret")
	w.write("hidden", "the secret")
	must(t, os.Mkdir(w.path("~/scratch"), 0o755))
	w.up("box", "--hide", "hidden", "--write", "~/scratch").ok()
	w.in("box", "echo evil > /tmp/key; mkdir d; ln -s "+secret+" d/key; ln -s ~/private dir; ln -s ~/private ~/scratch/dir").ok()

	for _, args := range [][]string{
		{"d/key", "box:/tmp/got"}, {"dir/key", "box:/tmp/got"}, {w.path("~/scratch/dir/key"), "box:/tmp/got"},
		{"box:/tmp/key", "d/key"}, {"box:/tmp/key", "dir"},
	} {
		w.cli("cp", "--force", args[0], args[1]).exits(125).says("symbolic link that the sandbox could have made")
	}
	w.cli("cp", "box:d/key", "got").exits(125)
	w.cli("cp", "box:hidden", "got").exits(125).says("permission denied")
	w.lacks("got")
	w.cli("cp", "d", "box:/tmp").ok()
	w.in("box", "readlink /tmp/d/key; cat /tmp/d/key /tmp/got").fails().prints(secret + "\n")
	w.cli("cp", "--force", "box:/tmp/key", "d").ok() // it replaces the link, not its target
	w.holds(secret, "the secret")

	w.cli("cp", secret, "box:/tmp/got").ok()
	w.in("box", "cat /tmp/got").ok().prints("the secret")
}
