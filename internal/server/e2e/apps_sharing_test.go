package e2e

import (
	"fmt"
	"strings"
	"sync"
	"testing"
)

func TestAnAppsFailuresLeaveTheAgentItsServer(t *testing.T) {
	t.Parallel()
	s, site := appStage(t, "")
	d := s.talkWith(s.params(s.agentWith(site.equipment("/mcp"))))
	app, _ := d.showApp("mcp__board__show")
	site.down.Store(true)
	for range 8 {
		if got := app.call("refresh"); strings.Contains(got.Body, `"status":"done"`) {
			t.Fatalf("a server that is down has answered: %s", got.Body)
		}
	}
	site.down.Store(false)
	wantStatus(t, app.call("refresh"), 200, `"status":"done"`)
	_, script := d.showApp("mcp__board__think")
	wantTexts(t, s.shown(script).Results(), "think for the model")
}

func TestACallUnderWayDoesNotKeepAnAppItsOldNetwork(t *testing.T) {
	t.Parallel()
	needSandboxes(t)
	s, site := appStage(t, "")
	// Its tool tells the status of a GET, or never answers.
	fetching := strings.NewReplacer("n=$((n+1))", fmt.Sprintf("case $line in *never*) continue;; esac; n=$(curl -sm 60 -o /dev/null -w %%{http_code} http://%s/ping)", site.named()))
	app, _ := s.talkWith(s.params(s.agentWith(fetching.Replace(withShellApps())))).showApp("mcp__sh__show")
	wantStatus(t, app.call("show"), 200, "call 200 in")

	var calling sync.WaitGroup
	calling.Go(func() { s.do(s.Key, "POST", app.path+"/calls", `{"name":"show","input":{"never":1}}`) })
	soon(t, "a call is under way", func() bool { return strings.HasSuffix(app.record(), "show:started") })
	s.ok("POST", "/v1/environments/"+s.environment, `{"config":{"type":"cloud","networking":{"type":"limited","allowed_hosts":[]}}}`)
	wantStatus(t, app.call("show"), 200, "call 403 in")
	calling.Wait()
}
