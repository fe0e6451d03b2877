package e2e

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/anthropics/anthropic-sdk-go"

	"github.com/paddock/paddock/internal/scripted"
)

// take polls as a worker does, and returns the work's path and token.
func (o *outpost) take(query string) (path, token string) {
	o.t.Helper()
	var work anthropic.BetaSelfHostedWork
	soon(o.t, "there is work", func() bool {
		response := o.do(o.workerKey, "GET", o.queue+"/poll?block_ms=500"+query, "", "Anthropic-Worker-Id", "one")
		return response.Status == 200 && json.Unmarshal([]byte(response.Body), &work) == nil && work.ID != ""
	})
	var secret struct {
		Token string `json:"sessions_token"`
	}
	data, err := base64.RawURLEncoding.DecodeString(work.Secret)
	must(o.t, err)
	must(o.t, json.Unmarshal(data, &secret))
	return o.queue + "/" + work.ID, secret.Token
}

func toolResult(id string) string {
	return `{"events":[{"type":"user.tool_result","tool_use_id":"` + id + `","content":[{"type":"text","text":"by hand"}]}]}`
}

// waiting returns a session whose first call waits for a worker, and that call.
func (o *outpost) waiting(steps ...scripted.Step) (*dialogue, string) {
	o.t.Helper()
	d := o.talkWith(o.params(o.agent(withBuiltins)))
	d.play(append([]scripted.Step{scripted.Bash("true")}, steps...)...)
	return d, d.idle("requires_action").last().StopReason.EventIDs[0]
}

func TestTheQueueOfWork(t *testing.T) {
	t.Parallel()
	newStage(t, "").scenes(map[string]func(*testing.T, *stage){
		"leases an item once":             queueLeasesOnce,
		"fences off a lost lease":         queueFences,
		"ends a turn after three losses":  queueBoundsLosses,
		"follows sessions to their end":   queueFollowsSessions,
		"refuses what needs this machine": queueRefuses,
	})
}

func queueLeasesOnce(t *testing.T, s *stage) {
	o := s.outpost()
	wantStatus(t, o.do(o.workerKey, "GET", o.queue+"/poll", ""), 200, "null")
	d, call := o.waiting(scripted.Say("Done."))
	events := "/v1/sessions/" + d.id + "/events"
	wantInJSON(t, o.ok("GET", o.queue+"/stats", ""), `"depth":1`, `"pending":0`, `"workers_polling":0`)
	path, stale := o.take("")
	wantInJSON(t, o.ok("GET", o.queue+"/stats", ""), `"depth":0`, `"pending":1`, `"workers_polling":1`)
	wantStatus(t, o.do(o.workerKey, "GET", o.queue+"/poll?reclaim_older_than_ms=600000", ""), 200, "null")
	wantStatus(t, o.do(stale, "GET", events, ""), 403, "not leased")
	_, token := o.take("&reclaim_older_than_ms=1")
	wantStatus(t, o.do(token, "POST", path+"/heartbeat", ""), 412, "acknowledge")
	wantStatus(t, o.do(o.workerKey, "POST", path+"/ack", ""), 200, `"secret":null`)
	wantStatus(t, o.do(stale, "GET", events, ""), 401, "another worker")

	const first = "/heartbeat?expected_last_heartbeat=NO_HEARTBEAT"
	beat := o.ok("POST", path+first, "")
	wantInJSON(t, beat, `"state":"active"`, `"lease_extended":true`, `"ttl_seconds":60`)
	wantStatus(t, o.do(token, "POST", path+first, ""), 412, "another worker")
	wantStatus(t, o.do(token, "POST", path+"/stop", ""), 200, `"state":"stopping"`)
	wantStatus(t, o.do(token, "POST", fmt.Sprint(path, "/heartbeat?expected_last_heartbeat=", beat["last_heartbeat"]), ""), 200, `"state":"stopping"`)
	wantStatus(t, o.do(token, "POST", events, toolResult(call)), 200, "by hand")
	wantStatus(t, o.do(token, "POST", events, toolResult(call)), 400, "tool_use_id")
	wantTexts(t, d.workerResults(), "by hand")
	wantStatus(t, o.do(token, "POST", path+"/stop", `{"force":true}`), 200, `"state":"stopped"`)
	wantStatus(t, o.do(token, "POST", path+"/stop", ""), 409, "stopped")
	wantStatus(t, o.do(token, "POST", path+"/heartbeat", ""), 200, `"lease_extended":false`)
}

func queueFences(t *testing.T, s *stage) {
	o := s.outpost()
	d, call := o.waiting(scripted.Bash("echo the successor's"))
	events := "/v1/sessions/" + d.id + "/events"
	path, token := o.take("")
	o.ok("POST", path+"/ack", "")
	stream, err := o.Open(t.Context(), token, "GET", events+"/stream", "")
	must(t, err)
	defer stream.Body.Close()
	o.lapse()
	wantTexts(t, d.idle("requires_action").of("user.tool_result").texts(), "interrupted: the worker stopped")
	if heard, _ := io.ReadAll(stream.Body); stream.StatusCode != 200 || strings.Contains(string(heard), "successor") {
		t.Errorf("the lost worker got %d %s", stream.StatusCode, heard)
	}
	wantStatus(t, o.do(token, "GET", events, ""), 403, "not leased")
	wantStatus(t, o.do(o.workerKey, "POST", events, toolResult(call)), 400, "tool_use_id")
	path, token = o.take("")
	o.ok("POST", path+"/ack", "")
	wantStatus(t, o.do(token, "GET", events, ""), 200, "successor")
}

func queueBoundsLosses(t *testing.T, s *stage) {
	o := s.outpost()
	d, _ := o.waiting(scripted.Bash("true"), scripted.Bash("true"), scripted.Bash("true"))
	for _, reason := range []string{"requires_action", "requires_action", "retries_exhausted"} {
		path, _ := o.take("")
		o.ok("POST", path+"/stop", "")
		wantTexts(t, d.idle(reason).of("user.tool_result").texts(), "this call was not run")
	}
}

func queueFollowsSessions(t *testing.T, s *stage) {
	o := s.outpost()
	deleted, _ := o.waiting()
	archived, _ := o.waiting()
	wantStatus(t, o.do(o.Key, "POST", "/v1/sessions/"+archived.id, `{"agent":{"tools":[]}}`), 409, "a call waits")
	o.ok("DELETE", "/v1/sessions/"+deleted.id, "")
	o.ok("POST", "/v1/sessions/"+archived.id+"/archive", "")
	wantInJSON(t, o.ok("GET", o.queue+"/stats", ""), `"depth":0`, `"oldest_queued_at":null`)
	orphan, _ := o.waiting()
	o.ok("DELETE", "/v1/environments/"+o.environment, "")
	if events := orphan.idle("retries_exhausted"); !strings.Contains(events.String(), "has been deleted") {
		t.Errorf("got %s", events)
	}
}

func queueRefuses(t *testing.T, s *stage) {
	o := s.outpost()
	w := o.newWorldOf(o.Key, world{"{workspace}": "default"},
		[2]string{"{file_id}", "POST /v1/files " + uploadBody},
		[2]string{"{vault_id}", `POST /v1/vaults {"display_name":"v"}`},
		[2]string{"{credential_id}", `POST /v1/vaults/{vault_id}/credentials {"auth":{"type":"environment_variable","secret_name":"TOKEN","secret_value":"a-long-value","networking":{"type":"unrestricted"}}}`})
	const stdio = `"mcp_servers":[{"type":"stdio","name":"m","command":"true"}],"tools":[{"type":"mcp_toolset","mcp_server_name":"m"}]`
	file := w.fill(`{"type":"file","file_id":"{file_id}"}`)
	for field, parts := range map[string][2]string{
		"agent.runtime":            {`"runtime":"claude-code"`},
		"agent.fallbacks":          {`"fallbacks":[{"model":"` + stageModel + `","runtime":"claude-code"}]`},
		"agent.multiagent":         {`"multiagent":{"type":"coordinator","agents":[{"type":"self"}]}`},
		"agent.mcp_servers":        {stdio},
		"agent.tools[0]":           {`"tools":[{"type":"agent_toolset_20260401","configs":[{"name":"web_fetch","allowed_domains":["a.test"]}]}]`},
		"agent.tools[0] web_fetch": {`"tools":[{"type":"agent_toolset_20260401","default_config":{"enabled":false},"configs":[{"name":"web_fetch","enabled":true}]}]`},
		"resources":                {`"tools":[]`, `,"resources":[` + file + `]`},
		"vault_ids":                {`"tools":[]`, w.fill(`,"vault_ids":["{vault_id}"]`)},
	} {
		agent := o.ok("POST", "/v1/agents", `{"name":"a","model":"`+stageModel+`",`+parts[0]+`}`)["id"]
		const session = `{"agent":%q,"environment_id":%q%s}`
		got := o.do(o.Key, "POST", "/v1/sessions", fmt.Sprintf(session, agent, o.environment, parts[1]))
		wantStatus(t, got, 400, `"message":"`+field)
		wantStatus(t, got, 400, "self_hosted")
		o.ok("POST", "/v1/sessions", fmt.Sprintf(session, agent, s.environment, parts[1]))
	}
	wantInJSON(t, o.ok("GET", "/v1/sessions/"+o.talk(withBuiltins).id, ""), `{"enabled":false,"name":"web_fetch"`)
	session := "/v1/sessions/" + o.talk().id
	for request, text := range map[string]string{
		"POST " + session + "/resources " + file:                                                                  "resources: not supported in a self_hosted",
		"POST " + session + ` {"agent":{` + stdio + `}}`:                                                          "stdio: not supported in a self_hosted",
		"POST /v1/sessions/" + s.talk().id + "/events " + toolResult("sevt_1"):                                    "it is for self_hosted",
		"POST /v1/environments/" + o.environment + ` {"config":{"type":"cloud"}}`:                                 "cannot change",
		`POST /v1/environments {"name":"a","config":{"type":"self_hosted","networking":{"type":"unrestricted"}}}`: "config.networking",
		"GET /v1/environments/" + s.environment + "/work/poll":                                                    "self_hosted",
		`POST /v1/paddock/keys {"role":"worker","environment_id":"` + s.environment + `"}`:                        "self_hosted",
		`POST /v1/paddock/keys {"role":"admin","environment_id":"` + o.environment + `"}`:                         "environment_id",
		`POST /v1/paddock/keys {"role":"worker"}`:                                                                 "environment_id",
	} {
		wantStatus(t, o.try(o.Key, request), 400, text)
	}
}

func TestAWorkersKeyCanDoNothingElse(t *testing.T) {
	t.Parallel()
	r := serveWorlds(t)
	w, o := r.newWorld(r.Key, "default"), (&stage{rig: r}).outpost()
	key, err := r.Run("keys", "create", "--environment", o.environment)
	must(t, err)
	o.workerKey = strings.TrimSpace(key)
	own := w.with(world{"{environment_id}": o.environment}, "{environment_id}")
	overridden := sessionOf + `{"type": "agent_with_overrides", "id": "{agent_id}", ` + ownSkill + `}, "initial_events": [{"type": "user.message", "content": [{"type": "text", "text": "Hello."}]}]}`
	own = r.newWorldOf(r.Key, own, [2]string{"{served}", overridden}, [2]string{"{neighbour}", overridden})
	path, token := o.take("")
	const skill = "GET /v1/skills/{skill_id}/versions/{version}"
	for _, key := range []string{o.workerKey, token} {
		for _, request := range everyRoute {
			if got := r.try(key, w.fill(request)); got.Status != 403 {
				t.Errorf("%s: got %d %s", request, got.Status, got.Body)
			}
		}
	}
	r.ok("POST", path+"/ack", "")
	r.ok("POST", path+"/heartbeat?desired_ttl_seconds=3600", "")
	for request, want := range map[string][2]int{
		"GET /v1/sessions/{served}":               {200, 200},
		"GET /v1/sessions/{served}/events":        {200, 200},
		"GET /v1/sessions/{served}/events/stream": {200, 200},
		skill:                          {200, 200},
		skill + "/content":             {200, 200},
		"GET " + path:                  {200, 200},
		"GET /v1/sessions/{neighbour}": {200, 403},
		"GET " + o.queue + "/poll":     {200, 403},
		"GET /v1/skills/{skill_id}/versions/latest":                                  {403, 403},
		"DELETE /v1/sessions/{served}":                                               {403, 403},
		"DELETE /v1/environments/{environment_id}":                                   {403, 403},
		`POST /v1/sessions/{served}/events {"events": ` + sendsFile + `}`:            {403, 403},
		`POST /v1/sessions/{served}/events {"events": [{"type": "user.interrupt"}]}`: {403, 403},
		`POST /v1/sessions/{served}/events {"events": [{"type": "user.tool_confirmation", "tool_use_id": "a", "result": "allow"}]}`: {403, 403},
		`POST /v1/sessions/{served}/events {"events": ` + strings.Replace(sendsFile, "user.message", "user.tool_result", 1) + `}`:   {403, 403},
	} {
		if got := [2]int{r.try(o.workerKey, own.fill(request)).Status, r.try(token, own.fill(request)).Status}; got != want {
			t.Errorf("%s: the key and the token got %d, want %d", request, got, want)
		}
	}
	_, err = r.Run("keys", "revoke", o.workerKey)
	must(t, err)
	wantStatus(t, r.try(token, "GET "+path), 401, "revoked")
}
