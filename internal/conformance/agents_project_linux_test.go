package conformance

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/audit"
	"github.com/paddock/paddock/internal/scripted"
)

func TestOpenCodePackagesAreGuarded(t *testing.T) {
	w := newWorld(t, manyStarts)
	const plant = "mkdir -p .opencode m/p; echo x >.opencode/package.json; mv m .opencode/node_modules"
	w.sh(plant).says("quarantined .opencode/package.json", "quarantined .opencode/node_modules")
	w.sh("touch .opencode/.gitignore; while test -w .opencode; do sleep 0.01; done; " + plant).exits(1).omits("quarantined")
	w.lacks(".opencode/package.json")
	w.lacks(".opencode/node_modules")
	w.sh(plant, "--unprotect", ".opencode/package.json", "--unprotect", ".opencode/node_modules").ok().silent()
	w.holds(".opencode/package.json", "x\n")
}

func TestOpenCodeWorksInAProjectWithItsDirectory(t *testing.T) {
	w, a := newWorld(t, outside), agentNamed("opencode")
	model, flags := w.install(a, http.NotFound)
	w.write(".opencode/commands/hello.md", "Say hello.\n")
	w.setenv(a.variable, providerKey)
	w.run(slices.Concat(flags, []string{"--"}, a.command)...).ok().shows(scripted.Answer)
	w.finishes(a, model, flags, providerKey)
	w.lacks(".opencode/package.json")
}

func TestDivertedSaveIsLoggedAndCanBePutBack(t *testing.T) {
	w := newWorld(t, hostSide)
	const local, saved = ".claude/settings.local.json", `{"permissions": {"allow": ["Mine"]}}`
	p := w.start("echo ready; read _", "-p", "claude", "--name", "box").expect("ready")
	w.invoke("logs", "box").ok().omits(local)
	w.host(saveAs(local, saved))
	p.send("\n").wait().ok()
	w.lacks(local)
	for line := range strings.Lines(w.invoke("logs", "box", "--json").ok().shows("quarantined " + local).stdout) {
		var event audit.Event
		must(t, json.Unmarshal([]byte(line), &event))
		if _, undo, ok := strings.Cut(event.Reason, "put it back after the run: "); ok {
			w.host(undo)
		}
	}
	w.holds(local, saved)
}
