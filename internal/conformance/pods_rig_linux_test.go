package conformance

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/paddock/paddock/internal/kubetest"
)

const podsVariable = "PADDOCK_KUBERNETES"

// podImage is this machine's /usr, with probe. The pass's name makes it new to a node that stays up.
func podImage(passDir string) string {
	return "localhost/paddock-conformance:" + cgroupName(passDir)
}

// preparePods readies the node for the kubernetes pass. It returns the pass's variables, and what
// removes its Pods. The paddock in bin has been built without the back end, and is the guest.
func preparePods(bin, passDir string) (env []string, remove func(), err error) {
	node, err := kubetest.Open()
	if err != nil {
		return nil, nil, err
	}
	guest, guestErr := node.LoadGuest(bin + "/paddock")
	layer, err := node.AddLayer(map[string]string{"/bin-of-tests/probe": bin + "/probe"})
	if err = errors.Join(guestErr, err); err != nil {
		return nil, nil, err
	}
	image := kubetest.Image{Layers: []string{kubetest.HostLayer, layer}}
	image.Config.Env = []string{"PATH=/bin-of-tests:/usr/local/bin:/usr/bin:/bin"}
	build := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-w", "-tags=kubernetes", "-o", passDir+"/paddock", "../../cmd/paddock")
	build.Env, build.Stderr = append(os.Environ(), "CGO_ENABLED=0"), os.Stderr
	namespace := cgroupName(passDir)
	if err := errors.Join(build.Run(), node.Load(map[string]kubetest.Image{podImage(passDir): image}), node.CreateNamespace(namespace, false)); err != nil {
		return nil, nil, err
	}
	config, err := json.Marshal(map[string]any{
		"kubeconfig": node.Kubeconfig(), "namespace": namespace, "guest_image": guest,
		"cpu_request": "1m", "memory_request": "16Mi", "lease": "2m", "start_timeout": kubetest.Patience.String(),
	})
	remove = func() { _, _ = node.Kubectl("", "delete", "namespace", namespace, "--wait=false") }
	return []string{podsVariable + "=" + string(config), binVariable + "=" + passDir}, remove, errors.Join(err, os.Symlink(bin+"/probe", passDir+"/probe"))
}

// configurePods changes keys of the back end's settings, and returns them all.
func (w *world) configurePods(changes map[string]any) (config map[string]any) {
	w.t.Helper()
	must(w.t, json.Unmarshal([]byte(w.getenv(podsVariable)), &config))
	maps.Copy(config, changes)
	data, err := json.Marshal(config)
	must(w.t, err)
	w.setenv(podsVariable, string(data))
	return config
}

func (w *world) kubectl(input string, args ...string) string {
	w.t.Helper()
	out, err := kubetest.Use(w.t).Kubectl(input, append([]string{"--namespace", w.configurePods(nil)["namespace"].(string)}, args...)...)
	must(w.t, err)
	return out
}

// ownNamespace moves the world's Pods to where no others are.
func (w *world) ownNamespace(enforced bool) *world {
	w.configurePods(map[string]any{"namespace": kubetest.Use(w.t).Namespace(w.t, enforced)})
	return w
}

// podTurns bounds the ownPod tests that run at once. With more, each Pod only starts later.
var podTurns = make(chan struct{}, 2)

// sharedPod is a lasting sandbox named box, which the sharesPod tests use one at a time.
var sharedPod struct {
	sync.Mutex
	// stop is set once it is up.
	stop *exec.Cmd
}

// sharedFlags are those of the shared Pod.
var sharedFlags = toSite("--pin", "b.test=127.0.0.1")

// sharePod moves the world to the home of the shared Pod. It is called before anything is written.
func (w *world) sharePod() {
	sharedPod.Lock()
	w.t.Cleanup(sharedPod.Unlock)
	w.home, w.workspace = passDir+"/home", passDir+"/home/project"
}

// enterPod makes the world's sandboxes commands in the shared Pod, and its workspace that Pod's.
func (w *world) enterPod() {
	w.t.Helper()
	if sharedPod.stop == nil {
		w.cli(append([]string{"up", "box"}, sharedFlags...)...).ok()
		sharedPod.stop = exec.Command(binDir+"/paddock", "stop", "box")
		sharedPod.stop.Env = w.env
	}
	w.inPod = true
	w.t.Cleanup(func() {
		w.set("--reset")
		w.in("box", "kill -KILL -1; find . -mindepth 1 -delete").ok()
	})
}

// needsOnly fails a test that the shared Pod does not suit.
func (w *world) needsOnly(flags []string) {
	w.t.Helper()
	for _, flag := range flags {
		if !slices.Contains(sharedFlags, flag) {
			w.t.Fatalf("the shared Pod has no %s", flag)
		}
	}
}

// execInPod takes the arguments of paddock run.
func (w *world) execInPod(args []string) *exec.Cmd {
	w.t.Helper()
	end := slices.Index(args, "--")
	w.needsOnly(args[:max(0, end)])
	return w.paddock(append([]string{"exec", "box", "--"}, args[end+1:]...)...)
}

// keptInPod says whether a path is in the shared Pod's workspace, and not the host's.
func (w *world) keptInPod(path string) bool {
	return w.inPod && strings.HasPrefix(path, w.workspace+"/")
}

func (w *world) writeInPod(path, content string, mode os.FileMode) {
	w.t.Helper()
	script := fmt.Sprintf(`mkdir -p "$1"; cat >"$0"; chmod %o "$0"`, mode)
	cmd := w.sandboxed("--", "sh", "-ec", script, path, filepath.Dir(path))
	cmd.Stdin = strings.NewReader(content)
	w.finish(cmd).ok()
}

// podWorld is for a test of what only a Pod does.
func podWorld(t *testing.T, k kind) *world {
	t.Helper()
	return newWorld(t, k).only("kubernetes")
}
