package e2e

import (
	"fmt"
	"io"
	"os/exec"
	"strings"
	"testing"

	"github.com/anthropics/anthropic-sdk-go"

	"github.com/paddock/paddock/internal/scripted"
)

func TestAHarnessHasWhatItsSessionIsGiven(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("mcp-server-everything"); err != nil {
		t.Skip("the MCP example server is not installed")
	}
	s := newHarnessStage(t, "", "")
	skill, err := s.client.Beta.Skills.New(t.Context(), anthropic.BetaSkillNewParams{
		Files: []io.Reader{namedFile("greet/SKILL.md", greetSkill), namedFile("greet/scripts/run", "#!/bin/sh\necho hello")},
	})
	must(t, err)
	agent := s.agentIn(claudeCode, withBuiltins+`,{"type":"mcp_toolset","mcp_server_name":"local"}`, fmt.Sprintf(
		`,"system":"Be terse.","skills":[{"type":"custom","skill_id":%q}],"mcp_servers":[{"type":"stdio","name":"local","command":"mcp-server-everything"}]`, skill.ID))
	notes := fmt.Sprintf(`{"type":"file","file_id":%q,"mount_path":"/workspace/CLAUDE.md"}`, s.uploadFile("notes.md", "The project's own word.").ID)
	begin := func(overrides string) *dialogue {
		body := fmt.Sprintf(`{"environment_id":%q,"resources":[%s],"agent":{"type":"agent_with_overrides","id":%q%s}}`, s.environment, notes, agent, overrides)
		d := &dialogue{stage: s, id: s.ok("POST", "/v1/sessions", body)["id"].(string)}
		d.listen()
		return d
	}

	d := begin("")
	script := d.play(claudeCode.shell("skills/greet/scripts/run; wc -w <CLAUDE.md"), scripted.Call("mcp__local__echo", scripted.Args{"message": "there"}))
	call := d.asked()
	d.send(userAllows(call.ID))
	wantTexts(t, d.idle("end_turn").of("agent.mcp_tool_result").texts(), "there")
	wantTexts(t, heardEvents(d.heard).toolTexts(), "hello\n4")
	request := s.shown(script)
	if call.MCPServerName != "local" || call.Name != "echo" || strings.Contains(request.Body, "own word") {
		t.Errorf("it has asked about %s, and the model was told\n%.3000s", call.RawJSON(), request.Body)
	}
	for _, want := range []string{"Be terse.", "/workspace/skills/greet/SKILL.md"} {
		if !strings.Contains(request.System, want) {
			t.Errorf("the system prompt lacks %q", want)
		}
	}

	// An interrupt cuts off a request, and new tools bring a new harness with the same conversation.
	d.play(scripted.Wait(d.id))
	soon(t, "the model is asked", func() bool { return s.model.Waiting(d.id) > 0 })
	d.send(userInterrupt())
	d.idle("end_turn")
	soon(t, "the request has ended", func() bool { return s.model.Waiting(d.id) == 0 })
	s.ok("POST", "/v1/sessions/"+d.id, `{"agent":{"mcp_servers":[],"tools":[`+withAsking+`]}}`)
	later := d.play(claudeCode.shell("true"))
	d.asked()
	if body := s.shown(later).Body; !strings.Contains(body, scripted.CallIDs(script)[0]) {
		t.Errorf("the harness has not resumed its own conversation:\n%q", saidBy("user", s.shown(later)))
	}

	trusting := begin(`,"runtime":{"type":"claude-code","project_settings":true},"mcp_servers":[],"tools":[]`)
	script = trusting.play()
	if trusting.idle("end_turn"); !strings.Contains(s.shown(script).Body, "own word") {
		t.Error("the project's instructions have not been loaded")
	}
}
