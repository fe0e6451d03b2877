package bridge

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/scripted"
	"github.com/paddock/paddock/internal/tools/spec"
)

// Here OpenCode is any agent: it has no plugin, and learns of the model from the variables.
func TestAnyAgentIsDrivenByACP(t *testing.T) {
	t.Parallel()
	r := newRig(t, map[string]string{"a.txt": "plain text", "opencode.json": `{
		"model": "own/{env:OPENAI_MODEL}", "permission": {"bash": "ask"}, "agent": {"title": {"disable": true}}, "snapshot": false,
		"provider": {"own": {"npm": "@ai-sdk/openai-compatible", "models": {"{env:PADDOCK_MODEL}": {}},
			"options": {"baseURL": "{env:OPENAI_BASE_URL}", "apiKey": "{env:OPENAI_API_KEY}"}}}}`}, "opencode")
	o := r.options(Chat, "model")
	o.Command = []string{"env", "OPENCODE_DISABLE_MODELS_FETCH=1", "OPENCODE_DISABLE_AUTOUPDATE=1", "opencode", "acp"}
	o.System, o.ProjectSettings, o.Rules = "Be brief.", true, Rules{Named: map[string]Rule{"bash": Ask, "write": Ask}}
	c := r.open("acp", o)

	script := c.prompt(scripted.Call("read", scripted.Args{"filePath": "a.txt"}), scripted.Bash("echo yes >allowed"), scripted.Bash("echo yes >denied"))
	c.settle("bash", Decision{Allow: true})
	c.settle("bash", Decision{})
	c.ends(StopDone)
	c.hasStates(spec.Success, spec.Success, spec.Rejected)
	c.told("tool_start acp_read", "a.txt", "plain text", `permission bash {"command":"echo yes`)
	if request := r.request(script); r.file("allowed") == "" || r.file("denied") != "" || request.Credential != o.Key || !strings.Contains(request.Body, o.System) {
		t.Errorf("the files hold %q and %q, and the model got %q and:\n%s", r.file("allowed"), r.file("denied"), request.Credential, request.Body)
	}

	// The agent is not set up to ask about this one.
	c.prompt(scripted.Call("write", scripted.Args{"filePath": "b.txt", "content": "x"}), scripted.Wait("never"))
	c.await(Failed)
	c.told("tool_end acp_edit", "run acp_edit without the permission")
}

func TestWhatACPCannotEnsureIsRefused(t *testing.T) {
	t.Parallel()
	abilities, _ := Features("acp")
	must(t, abilities.Check(Options{ProjectSettings: true, Rules: Rules{Default: Ask}, MCP: []MCPServer{{URL: "u"}}}))
	for want, o := range map[string]Options{
		"project_settings": {},
		"turn a tool off":  {ProjectSettings: true, Rules: Rules{Named: map[string]Rule{"bash": Off}}},
		"which server":     {ProjectSettings: true, MCP: []MCPServer{{URL: "u", Rules: Rules{Default: Ask}}}},
		"effort":           {ProjectSettings: true, Effort: "high"},
	} {
		if err := abilities.Check(o); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

// oddAgent is a shell script that does in its first turn what real agents cannot be made to do.
func oddAgent(r *rig, turn string) Options {
	o := r.options(Chat, "model")
	o.ProjectSettings, o.Rules.Default = true, Ask
	o.Command = []string{"sh", "-c", `
		tell() { echo '{"method":"session/update","params":{"sessionId":"s","update":'"$1"'}}'; }
		hear() { read -r line; printf '%s\n' "$line" >>heard; }
		hear; echo '{"id":1,"result":{"protocolVersion":1}}'
		hear; echo '{"id":2,"result":{"sessionId":"s"}}'
		hear; ` + turn + `
		echo '{"id":3,"result":{"stopReason":"end_turn"}}'; read -r line`}
	return o
}

func TestAnOddAgentGetsNothingAndLosesNothing(t *testing.T) {
	t.Parallel()
	r := newRig(t, map[string]string{"a.txt": "plain text"})
	c := r.open("acp", oddAgent(r, fmt.Sprintf(`
		echo '{"id":"a","method":"fs/read_text_file","params":{"sessionId":"s","path":"%[1]s/a.txt"}}'; hear
		echo '{"id":"b","method":"fs/write_text_file","params":{"sessionId":"s","path":"%[1]s/made","content":"x"}}'; hear
		echo '{"id":"c","method":"terminal/create","params":{"sessionId":"s","command":"true"}}'; hear
		echo 'a line of a log'; echo '{ and another'
		for i in $(seq 3000); do tell '{"sessionUpdate":"agent_message_chunk","content":{"type":"text","text":"x"}}'; done
		echo '{"id":"d","method":"session/request_permission","params":{"sessionId":"s","toolCall":{"toolCallId":"1","title":"Go"},
			"options":[{"optionId":"forever","name":"Always","kind":"allow_always"}]}}' | tr -d '\n'; echo; hear
		tell '{"sessionUpdate":"tool_call","toolCallId":"2","title":"Try","status":"failed"}'`, r.project)))
	c.prompt()
	c.settle("acp_other", Decision{Allow: true})
	c.ends(StopDone)
	c.hasStates(spec.Error, spec.Rejected)
	c.told("text "+strings.Repeat("x", 3000)+"\n", "no way to allow only this call")
	heard := r.file("heard")
	if strings.Count(heard, "-32601") != 3 || r.file("made") != "" || strings.Contains(heard, "true") || strings.Contains(heard, "forever") {
		t.Errorf("the agent has heard:\n%s", heard)
	}

	c = r.open("acp", oddAgent(r, ":"))
	must(t, c.Prompt(t.Context(), Input{Text: "Look.", Images: []Image{{"image/png", onePixel(t)}}}))
	if c.ends(StopDone); !strings.Contains(r.file("heard"), `Look.\n\n`+imagesLeftOut) || strings.Contains(r.file("heard"), "image/png") {
		t.Errorf("an agent that takes no images has heard:\n%s", r.file("heard"))
	}

	for turn, want := range map[string]string{
		`echo out of luck >&2; exit 3`: "out of luck",
		`for i in $(seq 300); do tell '{"sessionUpdate":"tool_call","toolCallId":"'$i'","title":"Try"}'; done`: "too many calls",
	} {
		c = r.open("acp", oddAgent(r, turn))
		c.prompt()
		c.await(Failed)
		c.told(want)
	}

	o := oddAgent(r, ":")
	o.Resume = "s"
	if _, err := Open(t.Context(), "acp", r, o); !errors.Is(err, ErrCannotResume) {
		t.Errorf("an agent that cannot load a session gives %v", err)
	}
}

func TestAnAnswerToAnAgentIsForOneQuestion(t *testing.T) {
	t.Parallel()
	r := newRig(t, nil)
	ask := func(session, call string) string {
		return `echo '{"id":"q","method":"session/request_permission","params":{"sessionId":"` + session + `","toolCall":{"toolCallId":"1",` + call +
			`},"options":[{"optionId":"yes","name":"Yes","kind":"allow_once"}]}}'; hear; `
	}
	const run = `"kind":"execute","rawInput":{"command":"true"}`
	o := oddAgent(r, ask("s", `"title":"Leave the directory"`)+ask("s", run)+ask("child", run)+
		`tell '{"sessionUpdate":"tool_call","toolCallId":"2","title":"Run","status":"in_progress",`+run+`}'; hear`)
	o.Rules = Rules{Named: map[string]Rule{"bash": Ask}}
	c := r.open("acp", o)
	c.prompt()
	if own, child := c.decides(true), c.decides(true); own.Call.Name != "bash" || own.Call.ID == child.Call.ID {
		t.Errorf("want two calls that ask, but saw:\n%s", c.story())
	}
	// One that has begun without a question is not hidden while it runs.
	c.check(c.await(ToolStart).Call.ID == "2", "the call that runs")
}
