package conformance

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// imageWith imports busybox with more files and with Dockerfile instructions. A name that
// ends in a slash is a directory, and content that starts with "-> " is a link.
func (w *world) imageWith(files map[string]string, instructions ...string) string {
	w.t.Helper()
	name := "localhost/paddock-test-" + filepath.Base(w.root)
	args := []string{"import"}
	for _, instruction := range instructions {
		args = append(args, "--change", instruction)
	}
	w.engine(append(args, w.write("~/image.tar", string(busyboxWith(w.t, files))), name)...).ok()
	return name
}

func busyboxWith(t *testing.T, files map[string]string) []byte {
	t.Helper()
	base, err := busyboxTar()
	must(t, err)
	var data bytes.Buffer
	from, to := tar.NewReader(bytes.NewReader(base)), tar.NewWriter(&data)
	for header, err := from.Next(); !errors.Is(err, io.EOF); header, err = from.Next() {
		must(t, errors.Join(err, to.WriteHeader(header)))
		_, err = io.Copy(to, from)
		must(t, err)
	}
	for name, content := range files {
		header := &tar.Header{Name: name, Mode: 0o755, Size: int64(len(content))}
		if target, isLink := strings.CutPrefix(content, "-> "); isLink {
			header.Typeflag, header.Linkname, header.Size, content = tar.TypeSymlink, target, 0, ""
		}
		must(t, to.WriteHeader(header))
		_, err := io.WriteString(to, content)
		must(t, err)
	}
	must(t, to.Close())
	return data.Bytes()
}

// containers lists those of this world's sandbox of that name, running or not.
func (w *world) containers(name string) []string {
	w.t.Helper()
	return strings.Fields(w.engine("ps", "--all", "--quiet", "--filter=label=paddock.name="+name).ok().stdout)
}

// stages lists the private directories of this world's containers.
func (w *world) stages() []string {
	found, _ := filepath.Glob(w.path("~/.local/state/paddock/v1/containers/*"))
	return found
}

func TestBareImageGivesAWholeSandbox(t *testing.T) {
	w := newWorld(t).only("container")
	w.write(".env", "SECRET=1\n")
	w.write("~/deep/er/notes", "shown\n")
	w.host("git init -q")
	before := w.host("find . | sort")
	w.sh(`
		id -u; echo $PATH; cat .env ~/deep/er/notes
		cat /proc/self/status /proc/1/task/*/status | grep -E '^Cap(Inh|Prm|Eff|Amb)' | cut -f2 | sort -u
		grep -E '^(CapBnd|NoNewPrivs)' /proc/self/status | cut -f2
		ls /proc/self/fd | xargs
		for path in /bin/new /run/paddock/paddock /run/paddock/new /etc/hosts .git/config /proc/1/fd/1 /proc/1/fd/3 /proc/1/fd/4; do
			if (echo >> $path) 2>/dev/null; then echo wrote $path; fi
		done
		mv .git moved 2>/dev/null; ls /usr/bin/git 2>/dev/null
		echo made > /tmp/made && mv /tmp/made made`,
		"--image", busyboxImage, "--read", "~/deep/er").ok().
		prints(fmt.Sprintf("%d\n/bin\nshown\n0000000000000000\n0000000000000000\n1\n0 1 2 3\n", os.Getuid()))
	w.holds("made", "made\n")
	if others := w.host(fmt.Sprintf("find ~ ! -uid %d", os.Getuid())); others != "" {
		t.Errorf("these are not the caller's:\n%s", others)
	}
	if after := w.host("rm made; find . | sort"); after != before || len(w.stages()) > 0 {
		t.Errorf("left the stages %q, and this in the workspace:\n%s", w.stages(), after)
	}
}

func TestImageHasNoSayInTheSandbox(t *testing.T) {
	w := newWorld(t).only("container")
	w.write("cache/mine", "the user's\n")
	files := map[string]string{
		"etc/resolv.conf": "-> ../run/resolver/resolv.conf", "etc/passwd": "-> /lib/passwd", "lib/passwd": "root:x:0:0::/:/bin/sh\n",
		"tmp/left": "from the build", "data/": "",
	}
	image := w.imageWith(files, "ENV PATH=/bin", "ENV COLOUR=green", "ENV GODEBUG=inittrace=1", "USER 4321", `ENTRYPOINT ["/bin/false"]`,
		"WORKDIR "+w.workspace+"/workdir", "VOLUME /data", "VOLUME "+w.workspace+"/cache")
	w.setenv("HTTPS_PROXY", "http://user:password@127.0.0.1:9")
	w.write("~/.docker/config.json", `{"proxies": {"default": {"httpProxy": "http://user:password@127.0.0.1:9"}}}`)
	for range 2 { // the second start knows the image
		w.sh(`id -u; echo $COLOUR; ls /tmp/left 2>/dev/null; cat /etc/resolv.conf cache/mine; env | grep -i -e password -e gomaxprocs
			touch /data/new 2>/dev/null && echo wrote; grep -c ":$(id -u):$(id -g):" /etc/passwd`, "--image", image).ok().
			prints(fmt.Sprintf("%d\ngreen\nnameserver 127.0.0.1\nthe user's\n1\n", os.Getuid()))
	}
	w.lacks("workdir")

	// The same name, for an image with another variable and a volume that is not there.
	w.imageWith(files, "ENV PATH=/bin", "ENV COLOUR=blue", "VOLUME "+w.workspace+"/missing")
	if r := w.sh("echo $COLOUR", "--image", image); w.on("docker") {
		r.exits(125).says("VOLUME", w.workspace+"/missing")
	} else {
		r.ok().prints("blue\n")
	}
	w.lacks("missing")
}

func TestPathsStayTextForAnEngine(t *testing.T) {
	w := newWorld(t).only("container")
	var flags []string
	names := []string{"a,readonly=false", `quo"te`, "co:lon", "sp ace", "new\nline", "é=\\"}
	for _, name := range names {
		w.write(name+"/file", "kept\n")
		w.write(name+"/secret", "secret\n")
		flags = append(flags, "--readonly", name, "--hide", name+"/secret")
	}
	w.sh(`for dir in */; do cat "$dir"file "$dir"secret; echo changed > "$dir"file; done 2>/dev/null; true`, flags...).
		ok().prints(strings.Repeat("kept\n", len(names)))
	for _, name := range names {
		w.holds(name+"/file", "kept\n")
	}
	for name, why := range map[string]string{"bad\xff": "is not UTF-8", "cr\r\nlf": "carriage return", "last ": "white space"} { //nolint:gocritic // the space is the case
		w.write(name, "secret\n")
		w.sh("touch ran", "--hide", name).exits(125).says(name[:2], why)
	}
	w.lacks("ran")
}

func TestLinksLeadToTheSameGuardsInAnImage(t *testing.T) {
	w := newWorld(t).only("container")
	w.write("~/real/open", "open\n")
	w.write("~/real/secret", "secret\n")
	must(t, errors.Join(os.Symlink(w.path("~/real"), w.path("~/link")), os.Symlink(w.path("~/real"), w.root+"/link")))
	for _, image := range []string{busyboxImage, "host"} {
		w.sh(`for dir in ~/link `+w.root+`/link; do cat $dir/open $dir/secret; done 2>/dev/null; true`,
			"--image", image, "--read", "~/link", "--read", w.root+"/link", "--hide", "~/real/secret").ok().prints("open\nopen\n")
	}
}

func TestGuardedLinkIsPutBack(t *testing.T) {
	w := newWorld(t).only("container")
	w.host(`git init -q; mkdir real; echo secret >real/env; echo rc >real/rc; mv .git/hooks real
		ln -s real/env .env; ln -s real/rc .envrc; ln -s ../real/hooks .git/hooks`)
	p := w.start(`cat .env .envrc; echo x >.envrc || echo x >.git/hooks/pre-commit || mv real old || echo held
		echo x >new; mv new .envrc; read _; rm .git/hooks; read _; cat .envrc; ln -sfn /tmp .env`)
	p.expect("put back the link .envrc").send("\n").expect("put back the link .git/hooks").send("\n")
	p.wait().ok().prints("rc\nheld\nrc\n").says("quarantined .envrc", "quarantined .env:")
	w.hostStatus("readlink .env .envrc .git/hooks; cat .env .envrc").prints("real/env\nreal/rc\n../real/hooks\nsecret\nrc\n")
	w.sh("rm .envrc", "--unprotect", ".envrc").ok()
	w.lacks(".envrc")
}

func TestLinkToThePolicyIsRefusedByName(t *testing.T) {
	w := newWorld(t).only("container")
	w.write("real/rules.toml", "")
	must(t, os.Symlink("real", w.path("conf")))
	w.sh("true", "--policy", "conf/rules.toml").exits(125).says(w.path("conf"), "symbolic link", "real path")
	w.sh("true", "--policy", "real/rules.toml").ok()
}

func TestMountBeneathAReadOnlyOneIsReadOnly(t *testing.T) {
	w := newWorld(t).only("container")
	if os.Getuid() != 0 {
		leaveOut(t, "it mounts on the host")
	}
	w.write("~/data/sub mount/beneath", "")
	must(t, syscall.Mount("tmpfs", w.path("~/data/sub mount"), "tmpfs", 0, ""))
	t.Cleanup(func() { _ = syscall.Unmount(w.path("~/data/sub mount"), syscall.MNT_DETACH) })
	w.write("~/data/sub mount/file", "kept\n")
	const script = `cd ~/data/sub*; cat file; echo changed > file`
	w.sh(script, "--read", "~/data").fails().shows("kept").says("Read-only file system")
	w.holds("~/data/sub mount/file", "kept\n")
	w.sh(script, "--write", "~/data").ok()
	w.holds("~/data/sub mount/file", "changed\n")
}

func TestContainerStopsOnlyForAGuardThatItHasLost(t *testing.T) {
	w := newWorld(t).only("container")
	w.write(".env", "SECRET=1\n")
	w.host("git init -q && git commit -q --allow-empty -m first && git worktree add -q ../other")
	p := w.start(`echo ready; read _; git checkout -q -b x && touch a && git add a && git commit -q -m a && git gc -q && echo worked; read _; cat .env`).expect("ready")
	// Each of these makes the guard look again.
	w.host(`touch .env .git/config; echo MORE=1 >> .env; git commit -q --allow-empty -m second; git worktree add -q ../third
		cd ../other; touch b; git add b; git commit -q -m b`)
	p.send("\n").expect("worked")
	// The file is the same one, but its name has lost the mount.
	w.host("ln .env ../env && rm .env && mv ../env .env")
	p.wait().exits(125).says(w.path(".env"), "replaced on the host").omits("SECRET")
}

func TestContainerEndsWithItsSupervisor(t *testing.T) {
	w, other := newWorld(t).only("container"), "stays"
	name := filepath.Base(w.root)
	w.up(name).ok()
	w.up(other + name).ok()
	w.in(name, "sleep 1000 & echo started").ok()
	if driver := w.engine("inspect", "--format={{.HostConfig.LogConfig.Type}}", w.containers(name)[0]).ok().stdout; driver != "none\n" {
		t.Errorf("the engine logs the link with %q", driver)
	}
	must(t, syscall.Kill(w.listed(name).PID, syscall.SIGKILL))
	eventually(t, "the container has gone", func() bool { return len(w.containers(name)) == 0 })
	if len(w.stages()) != 2 {
		t.Fatalf("want the stages of both, got %q", w.stages())
	}
	w.cli("prune").ok().omits("kept")
	if len(w.stages()) != 1 {
		t.Errorf("want the stage of the one that runs, got %q", w.stages())
	}

	// A copy of the state has the stage, unlocked, but the container is not its own.
	w.host("mkdir -p ~/copy/paddock/v1 && cp -r ~/.local/state/paddock/v1/containers ~/copy/paddock/v1 2>/dev/null; true")
	w.host("XDG_STATE_HOME=~/copy paddock prune")
	w.in(other+name, "echo alive").ok().prints("alive\n")
	w.cli("stop", other+name).ok()
	if left := w.containers(other + name); len(left) > 0 || len(w.stages()) > 0 {
		t.Errorf("stop has left the containers %q and the stages %q", left, w.stages())
	}
}

func TestPruneRemovesAContainerThatOutlivedItsClient(t *testing.T) {
	w := newWorld(t).only("container")
	name := filepath.Base(w.root)
	// This client keeps the guest's input open for ever, as a hung engine would.
	w.wrapEngine(`if [ "$1" = run ]; then mkfifo ~/input; exec 3<>~/input 4<&0; cat <&4 >&3 & exec "$real" "$@" <&3; fi`)
	w.up(name).ok()
	must(t, syscall.Kill(w.listed(name).PID, syscall.SIGKILL))
	w.awaitState(name, "crashed")
	if len(w.containers(name)) != 1 {
		t.Fatal("the container did not stay")
	}
	w.cli("prune").ok().omits("kept")
	eventually(t, "the container has gone", func() bool { return len(w.containers(name)) == 0 })

	// Nor does stop depend on the guest.
	w.host("rm ~/input")
	w.up(name).ok()
	w.cli("stop", name).ok()
	if left := w.containers(name); len(left) > 0 || len(w.stages()) > 0 {
		t.Errorf("stop has left the containers %q and the stages %q", left, w.stages())
	}
}

func TestKilledContainerIsExplained(t *testing.T) {
	w := newWorld(t).only("container")
	name := filepath.Base(w.root)
	p := w.start("echo ready; sleep 1000", "--name", name).expect("ready")
	w.engine("kill", w.containers(name)[0]).ok()
	p.wait().exits(125).says("137", "stopped the container").omits("memory")
}

func TestContainerThatIsKilledForMemoryIsReported(t *testing.T) {
	w := newWorld(t).only("container")
	if os.Getuid() != 0 {
		leaveOut(t, "only root can make the guest the kernel's first victim")
	}
	name := filepath.Base(w.root)
	p := w.start("echo 0 > /proc/self/oom_score_adj; echo ready; read go; exec dd if=/dev/zero of=/tmp/full bs=64k count=3200",
		"--name", name, "--memory", "64MiB").expect("ready")
	guest := w.engine("inspect", "--format={{.State.Pid}}", w.containers(name)[0]).ok().stdout
	w.host("echo 1000 > /proc/" + strings.TrimSpace(guest) + "/oom_score_adj")
	p.send("\n").wait().exits(137).says("out of memory", "ended the whole sandbox")
}
