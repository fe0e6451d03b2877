package conformance

import (
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/scripted"
)

func TestPiInstallsThePackage(t *testing.T) {
	t.Parallel()
	for _, from := range []string{"a git URL", "a local path"} {
		t.Run(from, func(t *testing.T) {
			r := newWorld(t, outside).plainPi()
			r.need("git", "npm")
			must(t, os.CopyFS(r.path("~/served/owner/paddock"), os.DirFS(piTree)))
			source := "~/served/owner/paddock/integrations/pi"
			if from == "a git URL" {
				r.host("cd ~/served/owner/paddock; git init -q; git add -A; git commit -qm package")
				server := httptest.NewServer(&cgi.Handler{
					Path: strings.TrimSpace(r.host("git --exec-path")) + "/git-http-backend",
					Env:  []string{"GIT_PROJECT_ROOT=" + r.path("~/served"), "GIT_HTTP_EXPORT_ALL=1"},
				})
				t.Cleanup(server.Close)
				source = server.URL + "/owner/paddock"
			}
			// The package needs nothing from a registry.
			r.host("env -u PI_OFFLINE npm_config_offline=true pi install " + source)

			r.write("~/private", "the host's")
			turn := r.jsonMode(scripted.Script(scripted.Bash("echo sandbox=$PADDOCK_SANDBOX | tee made"), scripted.Bash("cat ~/private")))
			turn.result(0).ok().shows("sandbox=1")
			turn.result(1).failed().omits("the host's")
			turn.system().shows("sandbox-denials")
			r.holds("made", "sandbox=1\n")
		})
	}
}
