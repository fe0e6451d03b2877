package conformance

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/paddock/paddock/internal/scripted"
)

// The rig runs the real pi with a scripted model. pi takes seconds to start, so a
// test should do many things in one process:
//
//	r := newWorld(t, outside).pi()
//	p := r.rpc()
//	turn := p.do(scripted.Bash("echo one"), scripted.Call("read", scripted.Args{"path": "two"}))
//	turn.result(0).ok().shows("one")
//	turn.result(1).failed()

const (
	piKey = "sk-TheRealKeyOfTheScriptedProvider0123456789"
	// piHost is where overTLS puts the model.
	piHost = "model.test"
)

var (
	// piTree holds the repository's files that pi installs. All worlds share it,
	// because pi's cache of compiled TypeScript goes by path. Do not write to it.
	piTree    = filepath.Join(binDir, "../tree")
	piPackage = piTree + "/integrations/pi"
)

// copyPiTree fills piTree, since the repository may be out of a pass's reach.
func copyPiTree(to string) error {
	return fs.WalkDir(os.DirFS("../.."), ".", func(path string, entry fs.DirEntry, err error) error {
		inPackage := strings.HasPrefix(path, "integrations/pi/")
		switch {
		case err != nil:
			return err
		case entry.IsDir() && entry.Name() != "node_modules" && (inPackage || slices.Contains([]string{".", "integrations", "integrations/pi"}, path)):
			return os.Mkdir(filepath.Join(to, path), 0o755)
		case entry.IsDir():
			return fs.SkipDir
		case entry.Type().IsRegular() && (inPackage || path == "package.json"):
			data, err := os.ReadFile("../../" + path)
			return errors.Join(err, os.WriteFile(filepath.Join(to, path), data, 0o644))
		}
		return nil
	})
}

// piRig is a world in which pi is set up.
type piRig struct {
	*world
	model *scripted.Chat
	// piSettings and providers are written to settings.json and models.json by save.
	piSettings, providers map[string]any
	// under, if set, is a command line that pi is run under, such as binDir/paddock run.
	under []string
}

// pi sets pi up with Paddock's package installed.
func (w *world) pi() *piRig {
	w.t.Helper()
	r := w.plainPi()
	r.piSettings["packages"] = []string{piPackage}
	return r.save()
}

// plainPi sets pi up with no package. Its models are scripted/m1, the default, and scripted/m2.
func (w *world) plainPi() *piRig {
	w.t.Helper()
	if w.kind == outside && current.user == "root" && os.Getenv("PADDOCK_TEST_FULL") != "1" {
		leaveOut(w.t, "pi is slow to start, so it runs as one user; PADDOCK_TEST_FULL=1 runs it")
	}
	// pi needs a newer Node than the system's, so the caller's PATH comes first.
	w.setenv("PATH", binDir+":"+os.Getenv("PATH"))
	w.need("pi")
	w.setenv("PI_OFFLINE", "1")
	// Node and jiti keep what they compile in the temporary directory. A pass shares it.
	w.setenv("TMPDIR", w.root+"/tmp")
	for _, cache := range []string{"/jiti", "/node-compile-cache"} {
		shared := os.Getenv(passDirVariable) + cache
		must(w.t, errors.Join(os.MkdirAll(shared, 0o755), os.MkdirAll(w.root+"/tmp", 0o755), os.Symlink(shared, w.root+"/tmp"+cache)))
	}
	model, err := scripted.StartChat()
	must(w.t, err)
	w.t.Cleanup(func() { _ = model.Close() })
	r := &piRig{world: w, model: model, providers: map[string]any{}, piSettings: map[string]any{
		"defaultProvider": "scripted", "defaultModel": "m1", "retry": map[string]any{"enabled": false},
	}}
	return r.provider("scripted", model.URL, "m1", "m2")
}

// provider adds or replaces a provider, whose models see images and think at every level.
func (r *piRig) provider(name, url string, ids ...string) *piRig {
	var models []any
	for _, id := range ids {
		models = append(models, map[string]any{
			"id": id, "reasoning": true, "input": []string{"text", "image"},
			"thinkingLevelMap": map[string]string{"xhigh": "xhigh", "max": "max"},
		})
	}
	r.providers[name] = map[string]any{"baseUrl": url, "api": "openai-completions", "apiKey": piKey, "models": models}
	return r.save()
}

// overTLS moves the provider scripted to https://piHost, which both pi and Paddock
// reach through a proxy and trust. Every other HTTPS host then leads to the model too.
func (r *piRig) overTLS() *piRig {
	r.t.Helper()
	root := r.write("~/model.pem", r.model.Root)
	r.setenv("HTTPS_PROXY", r.model.Proxy)
	r.setenv("NODE_EXTRA_CA_CERTS", root)
	r.configure(fmt.Sprintf("[network]\nproxy_resolves = true\nca_files = [%q]\n", root))
	return r.provider("scripted", "https://"+piHost+"/v1", "m1", "m2")
}

func (r *piRig) save() *piRig {
	r.t.Helper()
	r.writeJSON("~/.pi/agent/settings.json", r.piSettings)
	r.writeJSON("~/.pi/agent/models.json", map[string]any{"providers": r.providers})
	return r
}

func (r *piRig) writeJSON(name string, value any) {
	r.t.Helper()
	data, err := json.Marshal(value)
	must(r.t, err)
	r.write(name, string(data))
}

// print runs pi in print mode, to its end.
func (r *piRig) print(prompt string, flags ...string) result {
	r.t.Helper()
	return r.finish(r.command(slices.Concat(r.under, []string{"pi", "-p"}, flags, []string{prompt})...))
}

// jsonMode runs pi in JSON mode, to its end. Like print mode, that has no UI.
func (r *piRig) jsonMode(prompt string, flags ...string) piTurn {
	r.t.Helper()
	p := &piProcess{rig: r, process: r.launch(r.command(slices.Concat(r.under, []string{"pi", "--mode", "json"}, flags, []string{prompt})...))}
	p.check(p.wait().status == 0, "pi failed")
	return p.turn(prompt, 0)
}

// rpc starts pi in RPC mode, and waits until its session has started.
func (r *piRig) rpc(flags ...string) *piProcess {
	r.t.Helper()
	p := r.startRPC(flags...)
	p.call("get_state", nil)
	return p
}

// startRPC does not wait, so that a test can answer a dialog of the start.
func (r *piRig) startRPC(flags ...string) *piProcess {
	r.t.Helper()
	cmd := r.lasting(slices.Concat(r.under, []string{"pi", "--mode", "rpc"}, flags))
	stdin, err := cmd.StdinPipe()
	must(r.t, err)
	p := &piProcess{rig: r, process: r.launch(cmd), answered: map[string]bool{}}
	p.stdin = stdin
	r.t.Cleanup(func() {
		// An orderly end lets the package stop its sandboxes before the world goes.
		_ = stdin.Close()
		select {
		case <-p.done:
		case <-time.After(patience / 8):
		}
	})
	return p
}

// lasting is w.command with time for a whole test.
func (r *piRig) lasting(args []string) *exec.Cmd {
	short := r.command(args...)
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Dir, cmd.Env, cmd.WaitDelay, cmd.SysProcAttr = short.Dir, short.Env, short.WaitDelay, short.SysProcAttr
	return cmd
}

// sent returns the latest request in which the model followed a script, such as a subagent's.
func (r *piRig) sent(script string) scripted.ChatRequest {
	r.t.Helper()
	request, ok := r.model.Last(script)
	if !ok {
		r.t.Fatalf("the model never got the script %.60s", script)
	}
	return request
}
