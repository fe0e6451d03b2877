package e2e

import (
	"strings"

	"github.com/paddock/paddock/internal/scripted"
)

// addApproval gives a world a session at rest whose question has no answer. Its host is never looked up.
func (r *rig) addApproval(key string, w world) {
	r.t.Helper()
	script := scripted.Script(scripted.Call("web_fetch", scripted.Args{"url": "https://asked.test/"}))
	r.newWorldOf(key, w, [][2]string{
		{"{asking_environment_id}", `POST /v1/environments {"name": "asking", "config": {"type": "cloud", "networking": {"type": "limited", "ask_unlisted": true}}}`},
		{"{asking_agent_id}", `POST /v1/agents {"name": "asking", "model": "{model_id}", "tools": [{"type": "agent_toolset_20260401", ` +
			`"default_config": {"enabled": false}, "configs": [{"name": "web_fetch", "enabled": true}]}]}`},
		{"{asking_session_id}", `POST /v1/sessions {"agent": "{asking_agent_id}", "environment_id": "{asking_environment_id}", ` +
			`"initial_events": [{"type": "user.message", "content": [{"type": "text", "text": "` + script + `"}]}]}`},
	}...)
	says := func(request, text string) func() bool {
		return func() bool { return strings.Contains(r.try(key, w.fill(request)).Body, text) }
	}
	const questions = "GET /v1/paddock/approvals?session_id={asking_session_id}"
	soon(r.t, "the session asks", says(questions, "asked.test"))
	r.newWorldOf(key, w, [2]string{"{approval_id}", questions})
	wantStatus(r.t, r.try(key, w.fill(`POST /v1/sessions/{asking_session_id}/events {"events": [{"type": "user.interrupt"}]}`)), 200, "")
	soon(r.t, "the session is idle", says("GET /v1/sessions/{asking_session_id}", `"status":"idle"`))
	delete(w, "{asking_environment_id}")
	delete(w, "{asking_agent_id}")
}
