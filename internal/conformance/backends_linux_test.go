package conformance

import (
	"archive/tar"
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pelletier/go-toml/v2"

	"github.com/paddock/paddock/internal/kubetest"
)

// busyboxImage is in the store of the pass's engine. It holds busybox's programs
// in /bin, and nothing else.
const busyboxImage = "localhost/paddock-test-busybox:1"

const userConfig = "~/.config/paddock/config.toml"

// passDir belongs to the pass's user, and all its worlds share it.
var passDir = os.Getenv(passDirVariable)

// useBackend makes the pass's back end the world's.
func (w *world) useBackend() {
	w.settings = current.settings()
	if current.name == "native" {
		return
	}
	w.configure("")
	if current.name == "kubernetes" {
		w.setenv(podsVariable, os.Getenv(podsVariable))
	}
	if current.backend() == "vm" {
		// One initramfs serves the whole pass.
		must(w.t, os.MkdirAll(passDir+"/cache", 0o700))
		must(w.t, os.MkdirAll(w.path("~/.cache"), 0o755))
		must(w.t, os.Symlink(passDir+"/cache", w.path("~/.cache/paddock")))
	}
}

// ownCache gives the world an empty cache directory, in place of the one that the
// worlds of a VM pass share.
func (w *world) ownCache() {
	w.t.Helper()
	must(w.t, os.RemoveAll(w.path("~/.cache/paddock")))
}

// configure adds TOML to the user's configuration, over the pass's own settings.
func (w *world) configure(text string) {
	w.t.Helper()
	var added map[string]any
	must(w.t, toml.Unmarshal([]byte(text), &added))
	mergeTables(w.settings, added)
	data, err := toml.Marshal(w.settings)
	must(w.t, err)
	must(w.t, os.MkdirAll(filepath.Dir(w.path(userConfig)), 0o755))
	must(w.t, os.WriteFile(w.path(userConfig), data, 0o644))
}

func mergeTables(into, from map[string]any) {
	for key, value := range from {
		old, wasTable := into[key].(map[string]any)
		if table, isTable := value.(map[string]any); wasTable && isTable {
			mergeTables(old, table)
		} else {
			into[key] = value
		}
	}
}

// engine runs the pass's own docker or podman on the host.
func (w *world) engine(args ...string) result {
	w.t.Helper()
	if !current.hasEngine() {
		w.t.Fatal(`this pass has no engine: call w.only("container") first`)
	}
	return w.finish(w.command(append([]string{findProgram(current.name)}, args...)...))
}

// busyboxTar returns the files of busyboxImage.
func busyboxTar() ([]byte, error) {
	path := findProgram("busybox")
	program, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	applets, err := exec.Command(path, "--list").Output()
	if err != nil {
		return nil, err
	}
	headers := []tar.Header{{Typeflag: tar.TypeDir, Name: "bin/", Mode: 0o755}}
	for applet := range strings.FieldsSeq(string(applets)) {
		if applet != "busybox" {
			headers = append(headers, tar.Header{Typeflag: tar.TypeSymlink, Name: "bin/" + applet, Linkname: "busybox", Mode: 0o777})
		}
	}
	var data bytes.Buffer
	archive := tar.NewWriter(&data)
	for _, header := range append(headers, tar.Header{Name: "bin/busybox", Mode: 0o755, Size: int64(len(program))}) {
		if err := archive.WriteHeader(&header); err != nil {
			return nil, err
		}
	}
	if _, err := archive.Write(program); err != nil {
		return nil, err
	}
	err = archive.Close()
	return data.Bytes(), err
}

// TestPassIsWhatItSays is also the test that is skipped for a pass that cannot run.
func TestPassIsWhatItSays(t *testing.T) {
	w := newWorld(t, sharesPod)
	if (os.Getuid() == 0) != (current.user == "root") {
		t.Fatalf("the pass %s has the uid %d", current, os.Getuid())
	}
	w.up("box").ok()
	inside := w.in("box", "id -u; uname -r; cat /proc/sys/kernel/random/boot_id /proc/mounts").ok()
	if w.on("kubernetes") {
		nodeBoot, err := kubetest.Use(t).Shell("cat /proc/sys/kernel/random/boot_id")
		must(t, err)
		inside.shows(nodeBoot).check(strings.HasPrefix(inside.stdout, "65532\n"), "want a user who is not root")
		return
	}
	inside.check(strings.HasPrefix(inside.stdout, fmt.Sprintln(os.Getuid())), "want the caller's uid")
	hostBoot := w.host("cat /proc/sys/kernel/random/boot_id")
	if w.on("vm") {
		_, modules, err := current.kernel()
		must(t, err)
		share := w.settings["vm"].(map[string]any)["share"]
		inside.shows(filepath.Base(modules)+"\n", fmt.Sprintf(" %s ", share)).omits(hostBoot)
		return
	}
	inside.shows(hostBoot)
	if w.on("container") {
		// The sandbox's mounts are those of one of this engine's containers.
		mounts := w.in("box", "readlink /proc/self/ns/mnt").ok().stdout
		for id := range strings.FieldsSeq(w.engine("ps", "--quiet").ok().stdout) {
			if w.engine("exec", id, "readlink", "/proc/self/ns/mnt").stdout == mounts {
				return
			}
		}
		t.Fatalf("no container of %s holds the sandbox", current.name)
	}
}

func TestEngineOfThePassRunsBusybox(t *testing.T) {
	w := newWorld(t).only("container")
	args := []string{"run", "--rm", "--pull=never", "--network=none", "--volume", w.workspace + ":/work"}
	if w.on("podman") && current.user == "user" {
		args = append(args, "--userns=keep-id")
	}
	w.engine(append(args, busyboxImage, "sh", "-c", "echo made > /work/file")...).ok().silent()
	w.holds("file", "made\n")
}
