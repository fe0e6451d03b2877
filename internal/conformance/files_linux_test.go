package conformance

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

func TestFilesByDefault(t *testing.T) {
	w := newWorld(t)
	sh := w.shell()
	sh("pwd; echo x >made; id -u").ok().prints(fmt.Sprintf("%s\n%d\n", w.workspace, os.Getuid()))
	w.hostStatus("stat -c %u made; cat made").prints(fmt.Sprintf("%d\nx\n", os.Getuid()))
	for _, path := range []string{w.write("~/.ssh/id", "secret"), w.write("~/other/file", "secret"), w.write(w.root+"/neighbour/file", "secret")} {
		w.sh("cat "+path).fails().omits("secret").says("--read PATH", "--env NAME")
		w.sh("cat "+path, "--read", path).ok().prints("secret")
	}
	list := "ls -A /run /var"
	if w.on("podman") { // it marks its containers, and its place for secrets is kept empty
		list = "ls -A /run/secrets; ls -A -I .containerenv -I secrets /run /var"
	}
	sh(list).ok().prints("/run:\npaddock\n\n/var:\ntmp\n")
	sh("for d in / /usr /usr/bin /etc /var /run /run/paddock; do test -d $d -a ! -w $d || exit 1; done; test -w .").ok()
}

func TestFilesInTemporaryDirectoriesArePrivate(t *testing.T) {
	w := newWorld(t, detail)
	for _, dir := range []string{"/tmp", "/var/tmp", "/dev/shm"} {
		file, err := os.CreateTemp(dir, "paddock-")
		must(t, err)
		t.Cleanup(func() { _ = os.Remove(file.Name()) })
		must(t, file.Close())
		for range 2 {
			w.sh(fmt.Sprintf("test ! -e %[1]s && echo x >%[1]s", file.Name())).ok()
		}
		w.holds(file.Name(), "")
	}
	w.run("--", "bash", "-c", "f=$(mktemp) && cat >$f <<END && wc -l <$f\n$(seq 50000)\nEND").ok().prints("50000\n")
}

func TestFilesRefuseABroadWorkspace(t *testing.T) {
	w := newWorld(t, hostSide)
	for _, w.dir = range []string{"/", w.root, w.home} {
		w.sh("touch "+w.home+"/ran").exits(125).says("workspace", "--allow-home-workspace")
		w.lacks("~/ran")
	}
	w.sh("touch ran && ls -A .local/state/paddock", "--allow-home-workspace").ok().prints("")
	w.holds("~/ran", "")
}

func TestFilesThatOnlyRootMayReadAreHidden(t *testing.T) {
	w := newWorld(t)
	w.sh("find /etc -type f ! -perm -o=r -readable 2>/dev/null; cat /etc/shadow").fails().prints("")
	w.sh("test -r /etc/passwd").ok()
	if os.Getuid() == 0 && w.exists("/etc/shadow") {
		w.sh("test -r /etc/shadow", "--read", "/etc/shadow").ok()
	}
}

func TestFilesRules(t *testing.T) {
	w := newWorld(t)
	w.host("mkdir -p ~/notes/out deploy/in certs secrets; echo secret | tee certs/a.pem secrets/k; echo x | tee ~/notes/n deploy/in/d certs/b.txt")
	w.write("~/p.toml", `[files]
read = ["~/notes", "secrets/k"]
write = ["~/notes/out", "deploy/in"]
readonly = ["deploy"]
hide = ["secrets", "certs/*.pem"]`)
	sh := w.shell("--policy", w.path("~/p.toml"))
	sh("cat ~/notes/n deploy/in/d certs/b.txt && echo y >~/notes/out/y").ok().prints("x\nx\nx\n").silent()
	w.holds("~/notes/out/y", "y\n")
	denied := []string{"cat secrets/k", "cat certs/a.pem", "echo y >~/notes/n", "echo y >deploy/in/d", "echo y >secrets/new", "mv certs c", "mv deploy d"}
	for _, script := range denied {
		sh(script).fails().prints("")
	}
	w.hostStatus("cat ~/notes/n deploy/in/d; ls . secrets").prints("x\nx\n.:\ncerts\ndeploy\nsecrets\n\nsecrets:\nk\n")
	w.sh(strings.Join(denied, " && "), "--write", "~/notes").ok()
}

func TestFilesMistypedPathsRunNothing(t *testing.T) {
	w := newWorld(t, hostSide)
	for _, flag := range []string{"--read", "--write", "--unprotect", "--env-file", "--policy"} {
		w.sh("touch ran", flag, "mistyped").exits(125).says("mistyped")
	}
	w.sh("touch ran", "--hide", "$UNSET/x").exits(125).says("UNSET")
	w.lacks("ran")
	w.sh("touch ran", "--hide", "mistyped").ok().says("mistyped", "matches nothing")
}

func TestFilesWithOddNames(t *testing.T) {
	t.Parallel()
	for i, name := range []string{"a b", "é 日本", "[a]*?{x,y}", `q'"\`, "a,b:c=d", "-rf", "new\nline", "$HOME", "\xff", "#x!"} {
		t.Run(fmt.Sprint(i), func(t *testing.T) {
			w := newWorld(t, detail)
			if name == "\xff" {
				w.except("an engine takes only UTF-8, so the start is refused", "container")
			}
			w.workspace += "/" + name
			w.dir = w.workspace
			must(t, os.Mkdir(w.dir, 0o755))
			w.checkout()
			w.write("h/"+name, "secret")
			w.write("r/"+name, "r")
			out := w.write("~/"+name+"/f", "")
			w.setenv("N", name)
			const script = `cat .env "h/$N" "r/$N"; echo x >"r/$N"; echo x >"$HOME/$N/f"; git add -A && git commit -qm x`
			w.sh(script, "--env", "N", "--hide", "h/"+name, "--readonly", "r/"+name, "--write", "~/"+name).ok().prints("r")
			w.holds("r/"+name, "r")
			w.holds(out, "x\n")
			w.hostStatus("git ls-files h .env").prints("")
			w.sh(script, "--env", "N").ok().prints("secretr")
			w.holds("r/"+name, "x\n")
		})
	}
}

func TestFilesWithVeryLongRuleLists(t *testing.T) {
	const count = 1000
	w := newWorld(t, detail)
	policy := "[files]\n"
	for key, dir := range map[string]string{"read": "~/read", "write": "~/write", "readonly": "readonly", "hide": "hide"} {
		var paths []string
		for i := range count {
			paths = append(paths, fmt.Sprintf(`"%s/%d"`, dir, i))
			w.write(fmt.Sprintf("%s/%d", dir, i), key+"\n")
		}
		policy += key + " = [" + strings.Join(paths, ",") + "]\n"
	}
	r := w.sh(`cat ~/read/* ~/write/* readonly/* hide/* 2>/dev/null | uniq -c | tr -d ' '
		for f in ~/read/* ~/write/* readonly/* hide/*; do echo changed >$f; done 2>/dev/null
		test ${#PADDOCK_POLICY_JSON} -le 16384`, "--policy", w.write("~/p.toml", policy))
	if w.on("podman") && os.Getuid() != 0 && r.status != 0 { // runc 1.1 takes 64 KiB of paths in a user namespace
		r.exits(125).says("more than podman can take", "rules on directories")
		return
	}
	r.ok().silent().prints("1000read\n1000write\n1000readonly\n")
	w.hostStatus("cat ~/read/* ~/write/* readonly/* hide/* | uniq -c | tr -d ' '").prints("1000read\n1000changed\n1000readonly\n1000hide\n")
}

func TestFilesAreNotScannedAtTheStart(t *testing.T) {
	w := newWorld(t, detail).checkout()
	w.host("mkdir -p tree/a/b; cd tree/a/b; seq 500 | xargs touch; git add .")
	fd, err := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
	must(t, err)
	defer unix.Close(fd)
	for _, dir := range []string{"sub", "tree", "tree/a", "tree/a/b", ".git/objects"} {
		_, err := unix.InotifyAddWatch(fd, w.path(dir), unix.IN_OPEN|unix.IN_ACCESS)
		must(t, err)
	}
	opened := func() bool {
		n, _ := unix.Read(fd, make([]byte, 1<<16))
		return n > 0
	}
	if w.sh("true", "--hide", "*.pem").ok(); opened() {
		t.Error("a directory of the workspace was opened")
	}
	if w.sh("true", "--hide", "**/*.pem").ok(); !opened() {
		t.Error("a walk of the workspace went unnoticed")
	}
}

func TestFilesLinksMadeInsideAreNotFollowedByTheHost(t *testing.T) {
	w := newWorld(t, manyStarts)
	secret := w.write("~/private/file", "KEY=secret\n")
	w.sh("ln -s ~/private dir; ln -s ~/private/file file; cat file dir/file").fails().prints("")
	for _, flags := range [][]string{{"--read", "dir"}, {"--write", "dir"}, {"--read", "d*/file"}, {"--env-file", "file"}} {
		w.sh("cat file; echo $KEY; echo x >file", flags...).exits(125).says("a sandbox could have made").prints("")
	}
	w.setenv("PATH", w.getenv("PATH")+":"+w.path("dir"))
	w.sh("cat file").fails().prints("")
	w.sh("ln -s ~/private .claude; ln -s ~/private/file .envrc").ok().says("quarantined .claude", "quarantined .envrc")
	w.holds(secret, "KEY=secret\n")
	w.sh("cat file", "--read", secret).ok().prints("KEY=secret\n")
}
