package e2e

import (
	"encoding/json"
	"net/http"
	"strings"

	"github.com/paddock/paddock/internal/scripted"
)

// addThread gives a world a session at rest that has a child thread, and has run a job that wrote a file.
func (r *rig) addThread(key string, w world) {
	r.t.Helper()
	var got struct {
		ID, Status string
		Data       []struct{ ID string }
	}
	ask := func(request string) string {
		r.t.Helper()
		response := r.try(key, w.fill(request))
		if response.Status != http.StatusOK || json.NewDecoder(strings.NewReader(response.Body)).Decode(&got) != nil {
			r.t.Fatalf("%s: got %d %s", request, response.Status, response.Body)
		}
		return got.ID
	}
	agent := ask(`POST /v1/agents {"name": "lead", "model": "{model_id}", "tools": [` + withBuiltins + `], "multiagent": {"type": "coordinator", "agents": ["{agent_id}"]}}`)
	script := scripted.Script(
		scripted.Call("bash", scripted.Args{"background": true, "command": w.fill("echo " + worldMark + " | tee note")}), useJob("wait"),
		scripted.Call("start_thread", scripted.Args{"agent": w["{agent_id}"], "task": "Help."}))
	w["{parent_session_id}"] = ask(`POST /v1/sessions {"agent": "` + agent + `", "environment_id": "{environment_id}", ` +
		`"initial_events": [{"type": "user.message", "content": [{"type": "text", "text": "` + script + `"}]}]}`)
	soon(r.t, "the session is idle", func() bool {
		ask("GET /v1/sessions/{parent_session_id}")
		return got.Status == "idle"
	})
	ask("GET /v1/sessions/{parent_session_id}/threads")
	w["{thread_id}"] = got.Data[1].ID
	w["{job}"] = "job-1"
}
