package conformance

import (
	"bytes"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	imagename "github.com/google/go-containerregistry/pkg/name"
	imageregistry "github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	imageremote "github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"golang.org/x/sys/unix"

	"github.com/paddock/paddock/internal/backend"
	"github.com/paddock/paddock/internal/backend/choose"
	"github.com/paddock/paddock/internal/plan"
	"github.com/paddock/paddock/internal/policy"
	"github.com/paddock/paddock/internal/state"
	"github.com/paddock/paddock/internal/workspace/gitbox"
)

// wrapEngine puts a bash script before the engine, which is $real. ~/calls lists the calls.
func (w *world) wrapEngine(script string) { w.wrapEngineAs(current.name, script) }

func (w *world) wrapEngineAs(name, script string) {
	w.t.Helper()
	// Written by another process, or a concurrent fork here could keep it busy.
	w.write("~/wrapper", "#!/bin/bash\nreal="+findProgram(current.name)+"\necho \"$1\" >> ~/calls\n"+script+"\nexec \"$real\" \"$@\"\n")
	w.host("install -D ~/wrapper ~/engine/" + name)
	w.setenv("PATH", w.path("~/engine")+":"+w.getenv("PATH"))
}

func TestEngineThatIgnoresAFlagIsCaught(t *testing.T) {
	w := newWorld(t).only("container")
	w.write("guarded/file", "kept\n")
	w.write("secret", "secret\n")
	w.write("~/elsewhere/file", "")
	w.wrapEngine(`args=(); for arg; do ` + "\n" + `eval "$(cat ~/fault)"; [ -z "$arg" ] || args+=("$arg"); done; set -- "${args[@]}"`)
	try := func(fault string, flags ...string) result {
		w.write("~/fault", fault)
		return w.sh("touch ran", append(flags, "--readonly", "guarded", "--hide", "secret")...)
	}
	try(`[[ $arg == *guarded* ]] && arg=${arg/,readonly/}`).exits(125).says(w.path("guarded"), "it is writable")
	try(`[[ $arg == */secret\"* ]] && arg=`).exits(125).says(w.path("secret"), "nothing is mounted")
	try(`arg=${arg/source=$HOME\/project\/guarded/source=$HOME/elsewhere}`).exits(125).says(w.path("guarded"), "another file")
	try(`arg=${arg/%--read-only/}`).exits(125).says("mounted / as asked", "it is writable")
	try(`[ $arg = --rm ] && args+=(--volume=$HOME/elsewhere:/extra:ro)`).exits(125).says("added a mount at /extra")
	try(`[[ $arg == --memory* ]] && arg=`, "--memory", "256MiB").exits(125).says("limits.memory")
	try(`[[ $arg == --cpu-* ]] && arg=`, "--cpus", "1").exits(125).says("limits.cpus")
	try(`[[ $arg == --pids* ]] && arg=`, "--pids", "64").exits(125).says("limits.pids")
	w.lacks("ran")
	try("").ok()
	w.holds("ran", "")
}

func TestEnginesProfileMayRefuseLandlock(t *testing.T) {
	w := newWorld(t).only("container")
	w.write("~/profile.json", `{"defaultAction": "SCMP_ACT_ALLOW", "syscalls": [{"names": ["landlock_create_ruleset", "close_range"], "action": "SCMP_ACT_ERRNO"}]}`)
	w.wrapEngine(`[ "$1" != run ] || set -- run --security-opt=seccomp=$HOME/profile.json "${@:2}"`)
	clients := w.greeter(w.path("socket"))
	w.sh("probe unix-pair own; grep -c /socket /proc/self/mountinfo; probe unix-dial socket").fails().prints("hello\n1\n")
	if clients.Load() != 0 {
		t.Fatal("the host's socket had a client")
	}
	w.hostStatus("probe unix-dial socket").ok().prints("from the host\n")
}

func TestWarmStartCallsTheEngineOnce(t *testing.T) {
	w := newWorld(t).only("container")
	// Podman is told by what it says of itself, whatever it is called.
	w.wrapEngineAs("docker", "")
	w.configure("container.engine = 'auto'")
	for image, calls := range map[string]string{"host": "run\n", busyboxImage: map[string]string{"podman": "run\n", "docker": "image\nrun\n"}[current.name]} {
		w.sh("true", "--image", image).ok().silent()
		w.write("~/calls", "")
		w.sh("true", "--image", image).ok().silent()
		w.hostStatus("grep -vx -e ps -e rm ~/calls; : > ~/calls").prints(calls) // a busy engine is hurried at the end
		w.cli("prune").ok()
		w.holds("~/calls", "")
	}
}

func TestEngineIsNeverOneThatASandboxWrote(t *testing.T) {
	w := newWorld(t).only("container")
	w.sh(`mkdir bin; printf '#!/bin/sh\ntouch ` + w.home + `/escaped\n' > bin/` + current.name + `; chmod +x bin/*`).ok()
	w.host("mkdir ~/linked ~/second && ln -s $PWD/bin/* ~/linked")
	w.setenv("PATH", w.path("bin")+":"+w.path("~/linked")+":"+w.getenv("PATH"))
	w.sh("true").ok()
	w.dir = w.path("~/second")
	w.sh("true").ok()
	w.lacks("~/escaped")
	variable := map[string]string{"docker": "DOCKER_CONFIG", "podman": "CONTAINERS_CONF_OVERRIDE"}[current.name]
	w.setenv(variable, w.workspace+"/bin")
	w.sh("true").exits(125).says(variable, "where a sandbox can write")
}

func TestMissingEngineOrImageIsExplained(t *testing.T) {
	w := newWorld(t).only("container")
	w.wrapEngine(`[ "$1" != pull ] || exit 1`)
	w.sh("true", "--image", "localhost/absent").exits(125).says("localhost/absent", `container.pull is "never"`)
	w.configure("container.pull = 'always'")
	w.sh("true", "--image", "paddock-default").exits(125).says("image/Dockerfile", "build -t paddock-default", "--image")
	if calls := w.host("cat ~/calls"); strings.Contains(calls, "pull") {
		t.Errorf("the engine was asked to pull:\n%s", calls)
	}

	// This engine is a script that connects nowhere.
	w.wrapEngine(`echo "the daemon is down" >&2; exit 1`)
	w.sh("true").exits(125).says("does not answer", "the daemon is down", "start the engine")
	w.setenv("DOCKER_HOST", "ssh://builder.test")
	w.setenv("CONTAINER_HOST", "ssh://builder.test")
	w.sh("true").exits(125).says("builder.test", "does not have this machine's files")
	if len(w.stages()) > 0 {
		t.Errorf("left the stages %q", w.stages())
	}
	w.setenv("PATH", binDir)
	w.run("--", "true").exits(125).says(current.name + " is not on PATH")
}

// listenBesideEngine listens on the loopback from which the engine pulls.
func (w *world) listenBesideEngine() net.Listener {
	w.t.Helper()
	var listener net.Listener
	listen := func() (err error) {
		if w.on("docker") {
			if err := joinDaemonsNetwork(); err != nil {
				return err
			}
		}
		listener, err = net.Listen("tcp", "127.0.0.1:0")
		return err
	}
	done := make(chan error)
	go func() {
		runtime.LockOSThread() // never unlocked, so the thread ends with the goroutine
		done <- listen()
	}()
	must(w.t, <-done)
	return listener
}

func joinDaemonsNetwork() error {
	pid, err := os.ReadFile("/run/docker.pid")
	if err != nil {
		return err
	}
	network, err := os.Open("/proc/" + strings.TrimSpace(string(pid)) + "/ns/net")
	if err != nil {
		return err
	}
	defer network.Close()
	if err := unix.Setns(int(network.Fd()), unix.CLONE_NEWNET); err != nil {
		return err
	}
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	request, nameErr := unix.NewIfreq("lo")
	if err := errors.Join(err, nameErr); err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP)
	return errors.Join(unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, request), unix.Close(socket))
}

func TestPullPolicy(t *testing.T) {
	w := newWorld(t).only("container")
	if w.on("docker") && os.Getuid() != 0 {
		leaveOut(t, "only root can serve on the daemon's loopback")
	}
	handler := imageregistry.New(imageregistry.Logger(log.New(io.Discard, "", 0)))
	ours, theirs := httptest.NewServer(handler), w.listenBesideEngine()
	t.Cleanup(ours.Close)
	t.Cleanup(func() { _ = theirs.Close() })
	go http.Serve(theirs, handler) //nolint:errcheck,gosec // it ends with the listener
	image := theirs.Addr().String() + "/tools:latest"
	w.setenv("CONTAINERS_REGISTRIES_CONF", w.write("~/registries.conf", "[[registry]]\nlocation = '"+theirs.Addr().String()+"'\ninsecure = true\n"))
	push := func(version string) {
		files := busyboxWith(t, map[string]string{"version": version})
		layer, err := tarball.LayerFromOpener(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(files)), nil })
		must(t, err)
		built, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{OS: "linux", Architecture: runtime.GOARCH, RootFS: v1.RootFS{Type: "layers"}})
		must(t, err)
		built, err = mutate.AppendLayers(built, layer)
		must(t, err)
		tag, err := imagename.NewTag(ours.Listener.Addr().String() + "/tools:latest")
		must(t, errors.Join(err, imageremote.Write(tag, built)))
	}
	run := func(pull string) result {
		w.configure("container.pull = '" + pull + "'")
		return w.run("--image", image, "--", "cat", "/version")
	}
	run("missing").exits(125).says("cannot pull the image " + image)
	push("one")
	run("never").exits(125).says(`"never"`)
	run("missing").ok().prints("one").says("pulling "+image, map[string]string{"docker": "Pull complete", "podman": "Copying blob"}[current.name])
	push("two")
	run("missing").ok().prints("one").silent()
	run("always").ok().prints("two")
}

func TestGitWorkspaceNeedsNoNativeSandbox(t *testing.T) {
	w := newWorld(t).only("docker") // Podman's own client would be restricted too
	name := filepath.Base(w.root)
	w.write("file", "one\n")
	w.host("git init -q && git add -A && git commit -q -m first")
	w.wrapper = []string{binDir + "/probe", "without", "userns"}
	w.run("--backend", "native", "--", "true").exits(125).says("namespaces")
	w.sh("echo two > file", "--name", name, "--workspace", "git").ok()
	w.holds("file", "one\n")
	w.cli("checkpoint", name).ok()
	w.cli("diff", name).ok().shows("-one", "+two")
	w.cli("apply", name).ok()
	w.holds("file", "two\n")
}

func (w *world) containerConfig(image string) backend.Config {
	p, err := policy.Parse([]byte("backend = 'container'\nimage = '"+image+"'\n[container]\npull = 'never'\nengine = '"+current.name+"'\n"), "policy", "test")
	must(w.t, err)
	return backend.Config{Guest: binDir + "/paddock", Policy: p, Dirs: state.Locate(w.home, w.getenv), Environ: w.env}
}

// As on a host with systemd-resolved.
func TestHostsEtcMayHoldLinks(t *testing.T) {
	w := newWorld(t).only("container")
	w.host(`mkdir -p ~/etc/static; cd ~/etc; echo host | tee hostname static/hosts
		ln -s ../run/systemd/resolve/stub-resolv.conf resolv.conf; ln -s static/hosts hosts; ln -s /gone/nsswitch.conf nsswitch.conf`)
	p := plan.Plan{Mounts: []plan.Mount{{Path: "/etc", Source: w.path("~/etc")}}, Workspace: "/"}
	for _, name := range []string{"resolv.conf", "hosts", "nsswitch.conf"} {
		p.Covers = append(p.Covers, plan.Cover{Kind: plan.Replace, Path: "/etc/" + name, Data: []byte(name + "\n")})
	}
	config := w.containerConfig(busyboxImage)
	config.Name = filepath.Base(w.root)
	b, err := choose.Backend(config, nil)
	must(t, err)
	instance, err := b.Start(func() (plan.Plan, error) { return p, nil })
	must(t, err)
	defer instance.Stop()
	w.engine("exec", w.containers(config.Name)[0], "cat", "/etc/resolv.conf", "/etc/hosts", "/etc/nsswitch.conf").ok().prints("resolv.conf\nhosts\nnsswitch.conf\n")
	w.holds("~/etc/static/hosts", "host\n")
}

func TestGitComesFromTheImageWhereTheHostHasNone(t *testing.T) {
	w := newWorld(t).only("container")
	start := func(image string) (*gitbox.Box, error) {
		config := w.containerConfig(image)
		return gitbox.Start(gitbox.Config{Fallback: func(hostHasGit bool) backend.Backend { return choose.Fallback(config, hostHasGit) }})
	}
	if _, err := start(busyboxImage); err == nil || !strings.Contains(err.Error(), busyboxImage) || !strings.Contains(err.Error(), "an image with git") {
		t.Fatalf("without git: %v", err)
	}
	box, err := start(w.imageWith(map[string]string{"tools/git": "#!/bin/sh\necho \"the image's $1\"\n"}, "ENV PATH=/tools:/bin"))
	must(t, err)
	defer box.Close()
	if said, err := box.In("/").Text("status"); said != "the image's status" {
		t.Fatalf("got %q (%v)", said, err)
	}
}
