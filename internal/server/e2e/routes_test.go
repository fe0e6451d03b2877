package e2e

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const (
	sessionOf = `POST /v1/sessions {"environment_id": "{environment_id}", "agent": `
	ownSkill  = `"skills": [{"type": "custom", "skill_id": "{skill_id}", "version": "{version}"}]`
	sendsFile = `[{"type": "user.message", "content": [{"type": "document", "source": {"type": "file", "file_id": "{file_id}"}}]}]`
	pollsWork = "GET /v1/environments/{self_hosted_id}/work/poll"
	retitled  = `{"metadata": {"changed": "yes"}}`
)

// everyRoute has each route at least once, and once more for each place in a body or a query where an ID can stand.
var everyRoute = []string{
	"GET /v1/paddock/me",
	"GET /v1/paddock/waiting",
	"GET /v1/paddock/keys",
	"POST /v1/paddock/keys {}",
	`POST /v1/paddock/keys {"role": "worker", "environment_id": "{self_hosted_id}"}`,
	"POST /v1/paddock/keys/{key_id}/revoke",
	"GET /v1/paddock/workspace",
	"GET /v1/paddock/agent_options",

	"GET /v1/models",
	"GET /v1/models/{model_id}",

	"GET /v1/agents",
	"GET /v1/agents/{agent_id}",
	"GET /v1/agents/{agent_id}?version=1",
	"GET /v1/agents/{agent_id}/versions",
	`POST /v1/agents {"name": "a", "model": "{model_id}", ` + ownSkill + `}`,
	`POST /v1/agents/{agent_id} {"version": 1, ` + ownSkill + `}`,
	`POST /v1/agents {"name": "a", "model": "{model_id}", "multiagent": {"type": "coordinator", "agents": ["{agent_id}"]}}`,
	"POST /v1/agents/{agent_id}/archive",

	"GET /v1/environments",
	"GET /v1/environments/{environment_id}",
	`POST /v1/environments {"name": "another"}`,
	"POST /v1/environments/{environment_id} " + retitled,
	"POST /v1/environments/{environment_id}/archive",
	"DELETE /v1/environments/{unused_environment_id}",

	"GET /v1/environments/{self_hosted_id}/work",
	"GET /v1/environments/{self_hosted_id}/work/stats",
	pollsWork,
	"GET /v1/environments/{self_hosted_id}/work/{work_id}",
	"POST /v1/environments/{self_hosted_id}/work/{work_id} " + retitled,
	"POST /v1/environments/{self_hosted_id}/work/{work_id}/ack",
	"POST /v1/environments/{self_hosted_id}/work/{work_id}/heartbeat",
	`POST /v1/environments/{self_hosted_id}/work/{work_id}/stop {"force": true}`,

	"GET /v1/vaults",
	"GET /v1/vaults/{vault_id}",
	`POST /v1/vaults {"display_name": "another"}`,
	"POST /v1/vaults/{vault_id} " + retitled,
	"POST /v1/vaults/{vault_id}/archive",
	"DELETE /v1/vaults/{vault_id}",
	"GET /v1/vaults/{vault_id}/credentials",
	"GET /v1/vaults/{vault_id}/credentials/{credential_id}",
	`POST /v1/vaults/{vault_id}/credentials {"auth": {"type": "static_bearer", "mcp_server_url": "{site}/other", "token": "a-long-token"}}`,
	"POST /v1/vaults/{vault_id}/credentials/{credential_id} " + retitled,
	"POST /v1/vaults/{vault_id}/credentials/{credential_id}/mcp_oauth_validate",
	"POST /v1/vaults/{vault_id}/credentials/{credential_id}/archive",
	"DELETE /v1/vaults/{vault_id}/credentials/{credential_id}",
	`POST /v1/paddock/vaults/{vault_id}/oauth_flows {"mcp_server_url": "{site}?another"}`,
	`POST /v1/paddock/vaults/{vault_id}/oauth_flows {"credential_id": "{credential_id}"}`,
	finishFlow + `{"state": "{flow_id}", "code": "a-good-code"}`,

	"GET /v1/files",
	"GET /v1/files?ids[]={file_id}",
	"GET /v1/files?after_id={file_id}",
	"GET /v1/files?before_id={file_id}",
	"GET /v1/files?scope_id={session_id}",
	"GET /v1/files/{file_id}",
	"GET /v1/files/{file_id}/content",
	"POST /v1/files " + uploadBody,
	"DELETE /v1/files/{file_id}",

	"GET /v1/skills",
	"GET /v1/skills/{skill_id}",
	"POST /v1/skills " + skillBody,
	"DELETE /v1/skills/{skill_id}",
	"GET /v1/skills/{skill_id}/versions",
	"GET /v1/skills/{skill_id}/versions/{version}",
	"GET /v1/skills/{skill_id}/versions/{version}/content",
	"POST /v1/skills/{skill_id}/versions " + skillBody,
	"DELETE /v1/skills/{skill_id}/versions/{version}",

	"GET /v1/sessions",
	"GET /v1/sessions?agent_id={agent_id}",
	"GET /v1/sessions/{session_id}",
	sessionOf + `"{agent_id}", "vault_ids": ["{vault_id}"], "resources": [{"type": "file", "file_id": "{file_id}"}]}`,
	sessionOf + `{"type": "agent", "id": "{agent_id}", "version": 1}, "initial_events": ` + sendsFile + `}`,
	sessionOf + `{"type": "agent_with_overrides", "id": "{agent_id}", ` + ownSkill + `}}`,
	"POST /v1/sessions/{session_id} " + retitled,
	"POST /v1/sessions/{session_id}/archive",
	"DELETE /v1/sessions/{session_id}",
	"GET /v1/sessions/{session_id}/events",
	"GET /v1/sessions/{session_id}/events/stream",
	`POST /v1/sessions/{session_id}/events {"events": ` + sendsFile + `}`,
	"GET /v1/sessions/{parent_session_id}/threads",
	"GET /v1/sessions/{parent_session_id}/threads/{thread_id}",
	"GET /v1/sessions/{parent_session_id}/threads/{thread_id}/events",
	"GET /v1/sessions/{parent_session_id}/threads/{thread_id}/stream",
	`POST /v1/sessions/{parent_session_id}/events {"events": [{"type": "user.interrupt", "session_thread_id": "{thread_id}"}]}`,
	"POST /v1/sessions/{parent_session_id}/threads/{thread_id}/archive",
	"GET /v1/paddock/sessions/{parent_session_id}/workspace",
	"GET /v1/paddock/sessions/{parent_session_id}/workspace/entries",
	"GET /v1/paddock/sessions/{parent_session_id}/workspace/text?path=/workspace/note",
	"GET /v1/paddock/sessions/{parent_session_id}/workspace/content?path=/workspace/note",
	"GET /v1/paddock/sessions/{parent_session_id}/workspace/changes",
	"GET /v1/paddock/sessions/{parent_session_id}/workspace/diff?path=/workspace/note",
	"GET /v1/paddock/sessions/{parent_session_id}/jobs",
	"GET /v1/paddock/sessions/{parent_session_id}/jobs/{job}",
	"GET /v1/paddock/sessions/{parent_session_id}/usage",
	"GET /v1/paddock/approvals",
	"GET /v1/paddock/approvals?session_id={asking_session_id}",
	"GET /v1/paddock/approvals/{approval_id}",
	`POST /v1/paddock/approvals/{approval_id} {"answer": "deny"}`,
	"POST /v1/paddock/approvals/{approval_id}/withdraw",
	"GET /v1/paddock/sessions/{asking_session_id}/hosts",
	"GET /v1/paddock/sessions/{asking_session_id}/secrets",

	"GET /v1/paddock/sessions/{app_session_id}/apps/{app_id}",
	"GET /v1/paddock/sessions/{app_session_id}/apps/{app_id}/resource",
	"GET /v1/paddock/sessions/{app_session_id}/app_calls",
	`POST /v1/paddock/sessions/{app_session_id}/apps/{app_id}/calls {"name": "show"}`,
	`POST /v1/paddock/sessions/{app_session_id}/apps/{app_id}/calls/{app_call_id} {"result": "allow"}`,
	"GET /v1/sessions/{session_id}/resources",
	"GET /v1/sessions/{session_id}/resources/{resource_id}",
	`POST /v1/sessions/{session_id}/resources {"type": "file", "file_id": "{file_id}", "mount_path": "/mnt/session/uploads/again"}`,
	`POST /v1/sessions/{cloning_session_id}/resources/{repository_id} {"authorization_token": "another-token"}`,
	"DELETE /v1/sessions/{session_id}/resources/{resource_id}",
}

// isolation has two workspaces on a server.
type isolation struct {
	*rig
	owner, reader, stranger, revoked string
	owners, strangers                world
}

func TestEveryRouteKeepsToItsWorkspace(t *testing.T) {
	t.Parallel()
	r := serveWorlds(t)
	s := &isolation{
		rig: r, owner: r.key("owner", "admin"), reader: r.key("owner", "read-only"),
		revoked: r.key("owner", "admin"), stranger: r.key("stranger", "admin"),
	}
	_, err := r.Run("keys", "revoke", s.revoked)
	must(t, err)
	s.owners, s.strangers = r.newWorld(s.owner, "owner"), r.newWorld(s.stranger, "stranger")
	api := r.description()

	before := s.everything()
	untried := maps.Clone(api.routes)
	for _, request := range everyRoute {
		route := api.routeOf(t, request)
		delete(untried, route.name)
		s.refuseKeys(request, route)
		s.refuseStranger(request)
	}
	for _, request := range slices.Concat(operatorRoutes, browserRoutes) {
		delete(untried, api.routeOf(t, request).name)
	}
	for name := range untried {
		if !slices.Contains([]string{"GET /health", "GET /metrics", "GET /openapi.json"}, name) {
			t.Errorf("%s is not in everyRoute", name)
		}
	}
	if after := s.everything(); after != before {
		t.Errorf("the owner had\n%s\nand now has\n%s", before, after)
	}

	wantStatus(t, r.try(s.owner, s.owners.fill(finishFlow+`{"state": "{flow_id}", "code": "a-good-code"}`)), 200, "")
	s.owners = r.newWorld(s.owner, "owner")

	// The control. It also holds the description to what is really sent.
	for _, request := range everyRoute {
		filled := s.owners.fill(request)
		response := r.try(s.owner, filled)
		if response.Status != 200 {
			t.Errorf("%s: the owner got %d %s", request, response.Status, response.Body)
			continue
		}
		api.check(t, api.routeOf(t, request), filled, response)
		if regexp.MustCompile(`^DELETE|/archive$|^POST \S+\{(agent|session)_id\}(/events)? `).MatchString(request) {
			s.owners = r.newWorld(s.owner, "owner")
		}
	}
}

// everything returns all that the owner can read, apart from what the clock changes.
func (s *isolation) everything() string {
	var all strings.Builder
	for _, request := range everyRoute {
		if strings.HasPrefix(request, "GET") && request != pollsWork {
			all.WriteString(s.try(s.owner, s.owners.fill(request)).Body + "\n")
		}
	}
	for _, name := range s.owners.ids() {
		// No route lists flows. That one is still there shows when the owner finishes it.
		if !strings.Contains(all.String(), s.owners[name]) && name != "{flow_id}" {
			s.t.Errorf("the owner cannot see %s", name)
		}
	}
	return regexp.MustCompile(`"duration_seconds":[^,}]+`).ReplaceAllString(all.String(), "")
}

func (s *isolation) refuseKeys(request string, route *described) {
	forReader := 403
	if strings.HasPrefix(request, "GET") && route.name != "GET /v1/paddock/keys" && route.name != "GET /v1/paddock/workspace" && request != pollsWork {
		forReader = 200
	}
	for _, c := range []struct {
		who, key string
		want     int
		header   []string
	}{
		{"no key", "", 401, nil},
		{"an unknown key", s.owner + "A", 401, nil},
		{"a revoked key", s.revoked, 401, nil},
		{"a read-only key", s.reader, forReader, nil},
		{"a stranger who names the workspace", s.stranger, 403, []string{"Anthropic-Workspace-Id", "owner"}},
	} {
		if got := s.try(c.key, s.owners.fill(request), c.header...); got.Status != c.want {
			s.t.Errorf("%s: %s got %d %s", request, c.who, got.Status, got.Body)
		}
	}
}

// refuseStranger tries all of the owner's IDs at once, and then each among the stranger's own.
// Every answer must be the one for IDs that have never existed.
func (s *isolation) refuseStranger(request string) {
	used := slices.DeleteFunc(s.owners.ids(), func(name string) bool { return !strings.Contains(request, name) })
	unheard := world{}
	for _, name := range used {
		id := s.owners[name]
		unheard[name] = id[:len(id)-8] + "AAAAAAAA"
	}
	choices := [][]string{used}
	for i := 0; len(used) > 1 && i < len(used); i++ {
		choices = append(choices, used[i:i+1])
	}
	for _, borrowed := range choices {
		got := s.try(s.stranger, s.strangers.with(s.owners, borrowed...).fill(request))
		for _, name := range borrowed {
			got.Body = strings.ReplaceAll(got.Body, s.owners[name], unheard[name])
		}
		for _, text := range append(strings.Fields(s.owners.fill(strings.Join(s.owners.ids(), " "))), s.owners.fill(worldMark)) {
			if strings.Contains(got.Body, text) {
				s.t.Errorf("%s with the owner's %s: the stranger has seen %s in %s", request, borrowed, text, got.Body)
			}
		}
		if len(borrowed) == 0 {
			wantStatus(s.t, got, 200, "")
			continue
		}
		want := s.try(s.stranger, s.strangers.with(unheard, borrowed...).fill(request))
		requestID := regexp.MustCompile(`req_\w+`)
		refused := got.Status == 404 || got.Status == 400 || got.Status == 200 && strings.Contains(got.Body, `"data":[]`) && strings.Contains(request, "?")
		if !refused || got.Status != want.Status || requestID.ReplaceAllString(got.Body, "") != requestID.ReplaceAllString(want.Body, "") {
			s.t.Errorf("%s with the owner's %s: got %d %s\nand for no one's, %d %s", request, borrowed, got.Status, got.Body, want.Status, want.Body)
		}
	}
}
