package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/scripted"
)

// A patch has no name in the API, and must not pass by the toolset's default.
func TestAPatchOfCodexsAsksWhereWriteDoes(t *testing.T) {
	t.Parallel()
	const tools = `{"type":"agent_toolset_20260401","configs":[{"name":"write","permission_policy":{"type":"always_ask"}}]}`
	s := newHarnessStage(t, "", "")
	d := s.talkIn(codex, tools)
	d.listen()
	add := func(name string) scripted.Step {
		return codex.shell("apply_patch <<'END'\n*** Begin Patch\n*** Add File: " + name + "\n+x\n*** End Patch\nEND")
	}
	d.play(add("allowed"), add("denied"), codex.shell("echo has *ed"))
	call := d.asked()
	d.send(userAllows(call.ID))
	denial := userAllows(d.asked().ID)
	denial.OfUserToolConfirmation.Result = "deny"
	d.send(denial)
	if results := d.idle("end_turn").of("agent.tool_result").texts(); call.Name != "apply_patch" || strings.TrimSpace(results[len(results)-1]) != "has allowed" {
		t.Errorf("it has asked about %s, and the results are %q", call.Name, results)
	}

	// The project's settings could approve a patch, so the two do not go together.
	body := fmt.Sprintf(`{"name":"a","model":%q,"runtime":{"type":"codex","project_settings":true},"tools":[%s]}`, codex.model, tools)
	if answer := s.do(s.Key, "POST", "/v1/agents", body); answer.Status != 400 || !strings.Contains(answer.Body, "project_settings") {
		t.Errorf("got %d %s", answer.Status, answer.Body)
	}
}

// These harnesses know the models by name, and ask for them in other ways than for one that they do not know.
func TestASubagentOfAHarnessIsAThread(t *testing.T) {
	t.Parallel()
	s := newHarnessStage(t, "[models.catalog.\"openai/gpt-6-sol\"]\ncontext = 200000\n", "")
	newestClaude, newestCodex := claudeCode, codex
	newestClaude.model, newestCodex.model = "claude-opus-5-5", "openai/gpt-6-sol"
	for _, c := range []struct {
		outsideHarness
		spawn scripted.Step
	}{
		{newestClaude, scripted.Call("Agent", scripted.Args{"description": "Count", "prompt": "Count.", "model": "haiku"})},
		{newestCodex, scripted.Call("collaboration.spawn_agent", scripted.Args{"task_name": "count", "fork_turns": "none", "message": "Count."})},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			d := s.in(t).talkIn(c.outsideHarness, withAsking)
			d.listen()
			d.play(c.spawn)
			events := d.idle("end_turn")
			created := events.of("session.thread_created")
			if len(created) != 1 || len(events.of("session.error")) > 0 {
				t.Fatalf("want one thread and no error, in\n%s", events)
			}
			if said := d.ok("GET", "/v1/sessions/"+d.id+"/threads/"+created[0].SessionThreadID+"/events", ""); !strings.Contains(fmt.Sprint(said), scripted.Answer) {
				t.Errorf("the thread has %v", said)
			}
		})
	}
}
