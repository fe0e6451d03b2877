package e2e

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/paddock/paddock/internal/scripted"
)

func TestAnAppKeepsToItsResourceAndItsServer(t *testing.T) {
	t.Parallel()
	needSandboxes(t)
	s, site := appStage(t, "")
	vault := s.ok("POST", "/v1/vaults", `{"display_name":"v"}`)["id"].(string)
	s.ok("POST", "/v1/vaults/"+vault+"/credentials", fmt.Sprintf(`{"auth":{"type":"static_bearer","mcp_server_url":%q,"token":%q}}`, site.URL+"/mcp", appToken))
	// The agent has the server sh too, whose tool ask the site lacks.
	var board, shell map[string][]any
	must(t, json.Unmarshal([]byte("{"+site.equipment("/mcp")+"}"), &board))
	must(t, json.Unmarshal([]byte("{"+withShellApps()+"}"), &shell))
	both, _ := json.Marshal(map[string]any{"mcp_servers": append(board["mcp_servers"], shell["mcp_servers"]...), "tools": append(board["tools"], shell["tools"]...)})
	params := s.params(s.agentWith(string(both[1 : len(both)-1])))
	params.VaultIDs = []string{vault}
	d := s.talkWith(params)
	app, script := d.showApp("mcp__board__show")
	reader := s.key("default", "read-only")

	if tools := s.shown(script).Tools; slices.Contains(tools, "mcp__board__refresh") || !slices.Contains(tools, "mcp__board__think") {
		t.Errorf("the model is offered %v", tools)
	}
	if got := s.shown(script).Results(); len(got) != 1 || got[0] != "show for the model" {
		t.Errorf("the model is told %q", got)
	}
	wantStatus(t, s.do(reader, "GET", "/v1/sessions/"+d.id+"/events", ""), 200, `"app":{"resource_uri":"ui://board/page"}`)
	for _, want := range []string{`"input":{"city":"Oslo"}`, `"_meta":{"hint":"for the app"}`, `"structuredContent":{"echo":"Bearer *****`, `"name":"show"`} {
		wantStatus(t, s.do(reader, "GET", app.path, ""), 200, want)
	}
	for _, want := range []string{`ui://board/page *****`, `"domains":["https://api.board.test"],"permissions":["camera"]`} {
		wantStatus(t, s.do(reader, "GET", app.path+"/resource?uri=ui://board/page", ""), 200, want)
	}
	for _, uri := range []string{"ui://board/other", "ui://sh/page", "file:///etc/passwd", ""} {
		wantStatus(t, s.do(s.Key, "GET", app.path+"/resource?uri="+uri, ""), 403, "only its own resource")
	}

	wantStatus(t, app.call("refresh"), 200, `"structuredContent":{"echo":"Bearer ******************","input":{"n":1}}`)
	wantStatus(t, app.call("think"), 403, "not for apps")
	wantStatus(t, app.call("off"), 403, "not enabled")
	wantStatus(t, app.call("ask"), 403, "no other server")
	wantStatus(t, app.call("mcp__sh__ask"), 403, "no other server")
	wantStatus(t, s.do(reader, "POST", app.path+"/calls", `{"name":"refresh"}`), 403, "role")
	wantStatus(t, s.do(s.Key, "POST", app.path+"/calls", `{"name":"ask","mcp_server_name":"sh"}`), 400, "mcp_server_name")
	wantStatus(t, s.do(s.Key, "POST", app.path+"/calls", `{"name":"refresh","input":[]}`), 400, "input")
	wantStatus(t, s.do(s.Key, "POST", app.path+"/calls", `{"name":"refresh","input":{"a":"`+strings.Repeat("a", 64<<10)+`"}}`), 413, "")
	site.want(t, "show ui://board/page refresh", 1)

	// A call that asks runs once, and only on the word of a member, given for this app.
	second, _ := d.showApp("mcp__board__show")
	denied, allowed, overtaken := app.ask("reviewed"), app.ask("guarded"), app.ask("guarded")
	wantStatus(t, s.do(reader, "POST", app.path+"/calls/"+allowed, `{"result":"allow"}`), 403, "role")
	wantStatus(t, second.answer(allowed, "allow"), 404, "")
	wantStatus(t, app.answer(allowed, "yes"), 400, "result")
	wantStatus(t, app.answer(denied, "deny"), 200, `"status":"denied"`)
	wantStatus(t, app.answer(denied, "allow"), 409, "denied")
	site.want(t, "show ui://board/page refresh show", 1)
	var answering sync.WaitGroup
	for range 4 {
		answering.Go(func() { app.answer(allowed, "allow") })
	}
	answering.Wait()
	for range 2 {
		wantStatus(t, app.call("refresh", "Idempotency-Key", "once"), 200, `"status":"done"`)
	}
	site.want(t, "show ui://board/page refresh show guarded refresh", 1)

	// The model cannot call what is only for apps, and another session cannot use the app.
	d.play(scripted.Call("mcp__board__refresh", scripted.Args{}))
	wantTexts(t, d.idle("end_turn").toolTexts(), "no tool")
	stray := s.talkWith(params).appAt(app.path[strings.LastIndex(app.path, "/")+1:])
	wantStatus(t, stray.call("refresh"), 404, "")
	wantStatus(t, s.do(s.Key, "GET", stray.path, ""), 404, "")

	// The name comes to mean another server.
	s.ok("POST", "/v1/sessions/"+d.id, `{"agent":{`+site.equipment("/elsewhere")+`}}`)
	wantStatus(t, app.answer(overtaken, "allow"), 403, "has been changed")
	wantStatus(t, app.call("refresh"), 403, "has been changed")
	s.ok("POST", "/v1/sessions/"+d.id+"/archive", "")
	wantStatus(t, app.call("refresh"), 409, "archived")
	wantStatus(t, s.do(reader, "GET", app.path+"/resource", ""), 200, "ui://board/page")
	site.want(t, "show ui://board/page refresh show guarded refresh", 1)
	if got, want := app.record(), "refresh:done think:refused off:refused ask:refused mcp__sh__ask:refused reviewed:denied guarded:done guarded:refused refresh:done refresh:refused"; got != want {
		t.Errorf("the record is\n%s, want\n%s", got, want)
	}
}

func TestAnAppThatCannotBeReadLeavesItsResult(t *testing.T) {
	t.Parallel()
	s, site := appStage(t, "")
	d := s.talkWith(s.params(s.agentWith(site.equipment("/mcp"))))
	for tool, want := range map[string]string{
		"lost": "has not given it", "plain": "must be text/html;profile=mcp-app", "remote": "", "over": "to 5 MiB", "wordy": "more than 4 MiB",
	} {
		d.play(scripted.Call("mcp__board__"+tool, scripted.Args{}))
		result := d.idle("end_turn").of("agent.mcp_tool_result")[0]
		if raw := result.RawJSON(); result.IsError || !strings.Contains(raw, want) || strings.Contains(raw, `"app"`) != (want != "") {
			t.Errorf("%s has the result %s", tool, raw)
		}
		wantStatus(t, d.appAt(result.MCPToolUseID).call("refresh"), 404, "")
	}
	full, _ := d.showApp("mcp__board__full")
	wantStatus(t, full.call("refresh"), 200, `"status":"done"`)
	if _, connections := site.asked(); connections != 1 {
		t.Errorf("it has taken %d connections", connections)
	}
}

func TestAnAppsConnectionClosesWhenIdle(t *testing.T) {
	t.Parallel()
	s, site := appStage(t, "sandbox_idle = \"50ms\"\n")
	d := s.talkWith(s.params(s.agentWith(site.equipment("/mcp"))))
	app, _ := d.showApp("mcp__board__show")
	closed := func() { t.Helper(); soon(t, "no connection is open", func() bool { return site.open() == 0 }) }
	closed()
	wantStatus(t, s.do(s.Key, "GET", app.path+"/resource", ""), 200, "")
	if offers := site.offers(); len(offers) != 1 {
		t.Errorf("showing the app has connected: %v", offers)
	}
	wantStatus(t, app.call("refresh"), 200, `"status":"done"`)
	closed()
	s.Kill()
	s.start()
	d.listen()

	// Calls under way keep the connection, a turn shares it, and a deletion ends them.
	var calling sync.WaitGroup
	for range 8 {
		calling.Go(func() { wantStatus(t, app.call("hang"), 404, "") })
	}
	soon(t, "all calls are under way", func() bool { heard, _ := site.asked(); return strings.Count(heard, "hang") == 8 })
	wantStatus(t, app.call("refresh"), 429, "under way")
	d.showApp("mcp__board__think")
	site.want(t, "show ui://board/page refresh"+strings.Repeat(" hang", 8)+" think", 3)
	s.ok("DELETE", "/v1/sessions/"+d.id, "")
	calling.Wait()
	closed()
}

func TestAppsCallsAreBoundedInAMinute(t *testing.T) {
	t.Parallel()
	s, site := appStage(t, "")
	app, _ := s.talkWith(s.params(s.agentWith(site.equipment("/mcp")))).showApp("mcp__board__show")
	for range 120 {
		wantStatus(t, app.call("off"), 403, "")
	}
	soon(t, "a call is one too many", func() bool { return app.call("off").Status == 429 })
}

func TestAnAppOfAThreadOrOverStdio(t *testing.T) {
	t.Parallel()
	needSandboxes(t)
	s := newStage(t, "")
	helper := s.agentWith(withShellApps())
	d := s.talkWith(s.params(s.agentWith(withShellApps() + `,"multiagent":{"type":"coordinator","agents":["` + helper + `"]}`)))
	own, _ := d.showApp("mcp__sh__show")
	wantStatus(t, own.call("show"), 200, "call 2 in /workspace")

	d.play(scripted.Call("start_thread", scripted.Args{"agent": helper, "task": scripted.Script(scripted.Call("mcp__sh__show", scripted.Args{}))}))
	d.idle("end_turn")
	thread := "/v1/sessions/" + d.id + "/threads/" + s.ok("GET", "/v1/sessions/"+d.id+"/threads", "")["data"].([]any)[1].(map[string]any)["id"].(string)
	var threads shownApp
	for _, e := range s.ok("GET", thread+"/events", "")["data"].([]any) {
		if e := e.(map[string]any); e["app"] != nil {
			threads = d.appAt(e["mcp_tool_use_id"].(string))
		}
	}
	// Each has the process that has answered its tool.
	wantStatus(t, threads.call("show"), 200, "call 2 in")
	wantStatus(t, own.call("show"), 200, "call 3 in")
	s.ok("POST", thread+"/archive", "")
	wantStatus(t, threads.call("show"), 409, "archived")

	must(t, s.Stop())
	s.start()
	wantStatus(t, own.call("show"), 200, "call 1 in /workspace")
}

func TestAppsAreAdvertisedOnlyWhereTheyAreShown(t *testing.T) {
	t.Parallel()
	s, site := appStage(t, "")
	params := s.params(s.agentWith(site.equipment("/mcp")))
	shown, _ := s.talkWith(params).showApp("mcp__board__show")
	wantStatus(t, shown.call("refresh"), 200, "")
	wantNone := func() {
		t.Helper()
		app, script := s.talkWith(params).showApp("mcp__board__show")
		if wantStatus(t, s.do(s.Key, "GET", app.path, ""), 404, ""); slices.Contains(s.shown(script).Tools, "mcp__board__refresh") {
			t.Error("the model is offered a tool that is only for apps")
		}
	}
	params.EnvironmentID = s.ok("POST", "/v1/environments", `{"name":"outpost","config":{"type":"self_hosted"}}`)["id"].(string)
	wantNone()

	must(t, s.Stop())
	s.Config += "[console]\napps = false\n"
	s.start()
	params.EnvironmentID = s.environment
	wantNone()
	wantStatus(t, shown.call("refresh"), 409, "console.apps")
	wantStatus(t, s.do(s.Key, "GET", shown.path+"/resource", ""), 409, "console.apps")
	if offers := site.offers(); !slices.Equal(offers, []bool{true, false, false}) {
		t.Errorf("the connections have advertised apps: %v", offers)
	}
}
