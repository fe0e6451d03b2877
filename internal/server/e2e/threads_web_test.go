package e2e

import (
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"sync/atomic"
	"testing"

	"github.com/paddock/paddock/internal/scripted"
)

func TestAThreadReachesNoMoreThanItsParent(t *testing.T) {
	t.Parallel()
	needSandboxes(t)
	curl, err := exec.LookPath("curl")
	if err != nil {
		t.Skip("curl is not installed")
	}
	var strayed atomic.Int64
	port, files := pinnedSite(t, func(out http.ResponseWriter, in *http.Request) {
		if to := in.FormValue("to"); to != "" {
			http.Redirect(out, in, to, http.StatusFound)
			return
		} else if in.URL.Path != "/control" {
			strayed.Add(1)
		}
		_, _ = io.WriteString(out, "reached "+in.Host)
	})
	s := newStage(t, "")
	must(t, s.Stop())
	s.Config, s.Files = s.Config+"[defaults]\npolicy = 'ceiling.toml'\n", files
	s.start()
	fetch := func(host, path string) scripted.Step {
		return scripted.Call("web_fetch", scripted.Args{"url": "https://" + host + port + path})
	}
	connect := func(host, path string) scripted.Step {
		return scripted.Bash(fmt.Sprintf("%s -skf https://%s%s%s || echo refused", curl, host, port, path))
	}
	fetching := func(domains string) string {
		return `{"type":"agent_toolset_20260401","configs":[{"name":"web_fetch"` + domains + `}]}`
	}
	results := func(environment, leads, helpers string, steps ...scripted.Step) []string {
		params := s.params(s.team(fetching(leads), fetching(helpers)))
		params.EnvironmentID = environment
		d, task := s.talkWith(params), scripted.Script(steps...)
		d.play(delegate(task))
		d.idle("end_turn")
		return s.shown(task).Results()
	}

	wantTexts(t, results(s.limitedTo("a.test"), "", "", fetch("a.test", "/control"), fetch("b.test", "/"), connect("a.test", "/control"), connect("b.test", "/")),
		"reached a.test", "allowed_hosts does not name it", "reached a.test", "refused")

	both := s.ok("POST", "/v1/environments", `{"name":"l","config":{"type":"cloud","networking":{"type":"limited","allowed_hosts":["a.test","b.test"]}}}`)["id"].(string)
	wantTexts(t, results(both, "", "", fetch("b.test", "/control")), "reached b.test")
	for _, c := range [][2]string{
		{`,"allowed_domains":["a.test"]`, ``},
		{`,"allowed_domains":["a.test"]`, `,"allowed_domains":["a.test","b.test"]`},
		{`,"blocked_domains":["b.test"]`, `,"allowed_domains":["a.test","b.test"]`},
		{`,"allowed_domains":["a.test","b.test"]`, `,"blocked_domains":["b.test"]`},
	} {
		got := results(both, c[0], c[1], fetch("a.test", "/control"), fetch("b.test", "/"), fetch("a.test", "/?to=//b.test"+port))
		wantTexts(t, got, "reached a.test", "b.test is denied: the tool's", "b.test is denied: the tool's")
	}
	// With no domain in common, an empty list must not mean all.
	got := results(both, `,"allowed_domains":["a.test"]`, `,"allowed_domains":["b.test"]`, fetch("b.test", "/"))
	if wantTexts(t, got, "no tool"); strayed.Load() != 0 {
		t.Errorf("%d requests have strayed", strayed.Load())
	}
}
