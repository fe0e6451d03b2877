package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/server/oauth/oauthtest"
	"github.com/paddock/paddock/internal/server/servertest"
)

const (
	worldModel = "claude-sonnet-4-5"
	// worldMark is in each object's text.
	worldMark    = "of-{workspace}"
	formBoundary = "--part"
)

var (
	uploadBody = formOf("file", "notes.txt", worldMark)
	skillBody  = formOf("files[]", "tidy/SKILL.md", "---\nname: tidy\ndescription: "+worldMark+"\n---\nTidy up.\n")
	// In a request's text, {name} stands for an ID in a world.
	placeholder = regexp.MustCompile(`\{\w+\}`)
)

func formOf(field, filename, content string) string {
	return fmt.Sprintf("%s\r\nContent-Disposition: form-data; name=%q; filename=%q\r\n\r\n%s\r\n%[1]s--\r\n", formBoundary, field, filename, content)
}

// serveWorlds starts a server on which worlds can be made.
func serveWorlds(t *testing.T) *rig {
	t.Helper()
	needSandboxes(t)
	site := oauthtest.Start(t, oauthtest.Quirks{Code: "a-good-code", Edit: map[string]func(oauthtest.Document){
		"provider": func(d oauthtest.Document) { delete(d, "authorization_response_iss_parameter_supported") },
	}})
	r := serveScripted(t, servertest.Options{
		Config: "[defaults]\npolicy = 'ceiling.toml'\n",
		Files:  map[string]string{"ceiling.toml": strings.Replace(oauthtest.Ceiling(site), "allowlist", "open", 1)},
	})
	r.mcpURL = site.MCP
	return r
}

// world is one object of each kind in a key's workspace, by their placeholders.
type world map[string]string

func (w world) fill(text string) string {
	return placeholder.ReplaceAllStringFunc(text, func(name string) string { return w[name] })
}

// with returns a copy that has some of another's objects.
func (w world) with(other world, names ...string) world {
	mixed := maps.Clone(w)
	for _, name := range names {
		mixed[name] = other[name]
	}
	return mixed
}

// ids leaves out what every workspace shares.
func (w world) ids() (names []string) {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(w)), func(name string) bool {
		return slices.Contains([]string{"{workspace}", "{model_id}", "{job}", "{site}"}, name)
	})
}

// try sends a request such as "POST /path body". It does not wait for the end of a stream.
func (r *rig) try(key, request string, header ...string) servertest.Response {
	r.t.Helper()
	method, rest, _ := strings.Cut(request, " ")
	path, body, _ := strings.Cut(rest, " ")
	if strings.HasPrefix(body, formBoundary) {
		header = append(header, "Content-Type", "multipart/form-data; boundary="+formBoundary[2:])
	}
	if !strings.Contains(path, "/stream") {
		return r.do(key, method, path, body, header...)
	}
	response, err := r.Open(r.t.Context(), key, method, path, body, header...)
	must(r.t, err)
	defer response.Body.Close()
	var refusal json.RawMessage
	if response.StatusCode != http.StatusOK {
		must(r.t, json.NewDecoder(response.Body).Decode(&refusal))
	}
	return servertest.Response{Status: response.StatusCode, Header: response.Header, Body: string(refusal)}
}

func (r *rig) newWorld(key, workspace string) world {
	r.t.Helper()
	w := world{"{workspace}": workspace, "{model_id}": worldModel, "{site}": r.mcpURL}
	const named, session = `"name": "` + worldMark + `"`, `POST /v1/sessions {"agent": "{agent_id}", "environment_id": "{environment_id}", "title": "` + worldMark + `"`
	w = r.newWorldOf(key, w, [][2]string{
		{"{key_id}", `POST /v1/paddock/keys {` + named + `}`},
		{"{agent_id}", `POST /v1/agents {"model": "{model_id}", ` + named + `}`},
		{"{environment_id}", `POST /v1/environments {` + named + `}`},
		{"{unused_environment_id}", `POST /v1/environments {"name": "unused"}`},
		{"{vault_id}", `POST /v1/vaults {"display_name": "` + worldMark + `"}`},
		{"{credential_id}", `POST /v1/vaults/{vault_id}/credentials {"auth": {"type": "mcp_oauth", "mcp_server_url": "{site}", "access_token": "a-long-token"}}`},
		{"{flow_id}", `POST /v1/paddock/vaults/{vault_id}/oauth_flows {"credential_id": "{credential_id}"}`},
		{"{file_id}", "POST /v1/files " + uploadBody},
		{"{skill_id}", "POST /v1/skills " + skillBody},
		{"{version}", "POST /v1/skills/{skill_id}/versions " + skillBody},
		{"{session_id}", session + `}`},
		{"{resource_id}", `POST /v1/sessions/{session_id}/resources {"type": "file", "file_id": "{file_id}"}`},
		// It never has a turn, so nothing is cloned.
		{"{cloning_session_id}", session + `, "resources": [{"type": "github_repository", "url": "https://github.com/a/b", "authorization_token": "a-long-token"}]}`},
		{"{repository_id}", "GET /v1/sessions/{cloning_session_id}/resources"},
		{"{self_hosted_id}", `POST /v1/environments {"name": "outpost", "config": {"type": "self_hosted"}}`},
		{"{served_id}", `POST /v1/sessions {"agent": "{agent_id}", "environment_id": "{self_hosted_id}", "initial_events": ` + sendsFile + `}`},
		{"{work_id}", "GET /v1/environments/{self_hosted_id}/work"},
	}...)
	soon(r.t, "the turn that has queued the work ends", func() bool {
		return strings.Contains(r.try(key, w.fill("GET /v1/sessions/{served_id}")).Body, `"status":"idle"`)
	})
	r.addThread(key, w)
	r.addApproval(key, w)
	r.addApp(key, w)
	return w
}

// newWorldOf adds objects to a world. Each step is a placeholder, and the request that gives its ID.
func (r *rig) newWorldOf(key string, w world, steps ...[2]string) world {
	r.t.Helper()
	for _, step := range steps {
		response := r.try(key, w.fill(step[1]))
		var made struct {
			ID   string
			Data []struct{ ID string }
		}
		if response.Status != http.StatusOK || json.Unmarshal([]byte(response.Body), &made) != nil {
			r.t.Fatalf("%s: got %d %s", step[1], response.Status, response.Body)
		}
		if w[step[0]] = made.ID; made.ID == "" {
			w[step[0]] = made.Data[0].ID
		}
	}
	return w
}
