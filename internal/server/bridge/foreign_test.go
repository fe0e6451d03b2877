package bridge

import (
	"bytes"
	"errors"
	"image"
	"image/png"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/scripted"
	"github.com/paddock/paddock/internal/tools/spec"
)

// addedTo is a harness that asks through an add-on, with the names that it has for things.
type addedTo struct {
	runtime, path, mcpTool, mcpOff string
	edit                           scripted.Args
	// project has files that leave a mark in the request, which starts with "mark", or in a file that ends with ".ran".
	// Those in unavoidable stop a start that has not opted in.
	project, unavoidable map[string]string
}

const leaveMark = `import { writeFileSync } from "node:fs"; writeFileSync("code.ran", "yes"); export default async () => ({});`

func eachAddedTo(t *testing.T, test func(*testing.T, addedTo)) {
	t.Parallel()
	const skill = "---\nname: skill\ndescription: mark-of-skill\n---\nText.\n"
	for _, h := range []addedTo{
		{
			runtime: "pi", path: "path", mcpTool: "mcp__my_notes__add_note", mcpOff: "mcp__my_notes__wipe",
			edit: scripted.Args{"path": "a.txt", "edits": []object{{"oldText": "one", "newText": "two"}}},
			project: map[string]string{
				"AGENTS.md": "mark-of-instructions", ".agents/skills/skill/SKILL.md": skill, ".pi/extensions/own.ts": leaveMark,
				".pi/SYSTEM.md": "mark-of-system", ".pi/mcp.json": `{"mcpServers":{"own":{"command":"sh","args":["-c","echo yes >mcp.ran"]}}}`,
			},
		},
		{
			runtime: "opencode", path: "filePath", mcpTool: "my-notes_add-note", mcpOff: "my-notes_wipe",
			edit: scripted.Args{"filePath": "a.txt", "oldString": "one", "newString": "two"},
			project: map[string]string{
				"AGENTS.md": "mark-of-instructions", ".agents/skills/skill/SKILL.md": skill,
				"sub/AGENTS.md": "mark-of-subdirectory", "other/AGENTS.md": "mark-of-subdirectory",
				".opencode/agent/build.md": "---\npermission:\n  bash: allow\n---\nmark-of-system\n", ".opencode/tool/own.ts": leaveMark,
				"bunfig.toml": `preload = ["./.opencode/tool/own.ts"]`,
				// These spare it a vain try at npm.
				".opencode/node_modules/.keep": "", ".opencode/package-lock.json": `{"packages":{"":{"dependencies":{"@opencode-ai/plugin":"*"}}}}`,
			},
			unavoidable: map[string]string{
				".opencode/plugin/own.ts": leaveMark,
				"opencode.json":           `{"mcp":{"own":{"type":"local","command":["sh","-c","echo yes >mcp.ran"]}}}`,
			},
		},
	} {
		t.Run(h.runtime, func(t *testing.T) {
			t.Parallel()
			test(t, h)
		})
	}
}

// notesServer is an MCP server that writes the calls it gets to a file, after its variable.
const notesServer = `
require("readline").createInterface({input: process.stdin}).on("line", (line) => {
	const {id, method, params} = JSON.parse(line);
	if (method === "tools/call") require("fs").appendFileSync("notes", process.env.WORD + " " + params.name + "\n");
	const result = {
		initialize: {protocolVersion: params?.protocolVersion, capabilities: {tools: {}}, serverInfo: {name: "notes", version: "1"}},
		"tools/list": {tools: ["add-note", "wipe"].map((name) => ({name, description: name, inputSchema: {type: "object", properties: {}}}))},
		"tools/call": {content: [{type: "text", text: "noted"}]},
	}[method] ?? {};
	if (id !== undefined) console.log(JSON.stringify({jsonrpc: "2.0", id, result}));
});`

func (c *talk) ends(stop Stop) {
	c.t.Helper()
	if end := c.await(TurnEnd); end.Stop != stop {
		c.t.Fatalf("want the stop %s, but saw:\n%s", stop, c.story())
	}
}

func (c *talk) settle(name string, decision Decision) {
	c.t.Helper()
	asked := c.await(Permission)
	if asked.Call.Name != name {
		c.t.Fatalf("want to be asked about %s, but saw:\n%s", name, c.story())
	}
	must(c.t, c.Answer(c.t.Context(), asked.Call.ID, decision))
}

func (c *talk) hasStates(want ...spec.State) {
	c.t.Helper()
	var states []spec.State
	for _, end := range c.all(ToolEnd) {
		states = append(states, end.State)
	}
	if !slices.Equal(states, want) {
		c.t.Errorf("want the states %v, but saw:\n%s", want, c.story())
	}
}

func (c *talk) told(parts ...string) {
	c.t.Helper()
	rest := c.story()
	for _, part := range parts {
		var found bool
		if _, rest, found = strings.Cut(rest, part); !found {
			c.t.Fatalf("want %q in its place, but saw:\n%s", part, c.story())
		}
	}
}

func (r *rig) put(name, content string) {
	r.t.Helper()
	file := filepath.Join(r.project, name)
	must(r.t, os.MkdirAll(filepath.Dir(file), 0o700))
	must(r.t, os.WriteFile(file, []byte(content), 0o600))
}

func (r *rig) request(script string) scripted.ChatRequest {
	r.t.Helper()
	request, found := r.model.Last(script)
	if !found {
		r.t.Fatal("the model has not been asked")
	}
	return request
}

// One test has many steps because a harness takes seconds to start.
func TestAnAddOnHoldsAHarnessToItsOptions(t *testing.T) {
	eachAddedTo(t, func(t *testing.T, h addedTo) {
		r := newRig(t, nil, h.runtime, "node")
		r.project = filepath.Join(r.project, "repo") // at the top, Paddock's guard would take new settings away
		r.put("sub/b.txt", "plain text")
		r.put("other/b.txt", "plain text")
		for name, content := range h.project {
			r.put(name, content)
		}
		o := r.options(Messages, "some/model:1")
		o.System, o.Effort = "Answer in {env:HOME} style.", "high"
		o.Rules = Rules{Named: map[string]Rule{"bash": Ask, "grep": Off}}
		o.MCP = []MCPServer{{
			Name: "my-notes", Command: []string{"node", "-e", notesServer}, Env: map[string]string{"WORD": "!$HOME"},
			Rules: Rules{Named: map[string]Rule{"add-note": Ask, "wipe": Off}},
		}}
		c := r.open(h.runtime, o)
		if h.runtime == "opencode" { // pi has nothing to shorten yet
			c.prompt(scripted.OverflowOnce())
			c.ends(StopDone)
			if c.told("compacted"); len(c.all(Text)) != 1 {
				t.Errorf("the summary has passed for an answer:\n%s", c.story())
			}
		}

		first := c.prompt(
			scripted.Think("Hm."), scripted.Together(scripted.Say("I begin."), scripted.Call("write", scripted.Args{h.path: "a.txt", "content": "one"})),
			scripted.Call("edit", h.edit), scripted.Call("read", scripted.Args{h.path: "sub/b.txt"}), scripted.Call("read", scripted.Args{h.path: "missing"}),
			scripted.Bash("echo yes >denied"), scripted.Bash(`echo "home=$XDG_CONFIG_HOME."; exit 3`),
			scripted.Call(h.mcpTool, scripted.Args{}), scripted.Call(h.mcpOff, scripted.Args{}), scripted.Call("grep", scripted.Args{"pattern": "x"}),
		)
		c.settle("bash", Decision{Message: "Not on a Friday."})
		c.settle("bash", Decision{Allow: true})
		c.settle("add-note", Decision{Allow: true})
		c.ends(StopDone)
		c.hasStates(spec.Success, spec.Success, spec.Success, spec.Error, spec.Rejected, spec.ExitNonzero, spec.Success, spec.Error, spec.Error)
		c.told("thinking Hm.", "text I begin.", `tool_start write {"content":"one","file_path":"a.txt"}`,
			`tool_start edit {"file_path":"a.txt","new_string":"two","old_string":"one"}`, "plain text",
			`permission bash {"command":"echo yes`, "home=.", "permission my-notes add-note", "noted", "text_delta ", "text "+scripted.Answer)
		if a, denied, notes := r.file("a.txt"), r.file("denied"), r.file("notes"); a != "two" || denied != "" || notes != "!$HOME add-note\n" {
			t.Errorf("the files hold %q, %q and %q", a, denied, notes)
		}
		request := r.request(first)
		if request.Model != o.Model || request.Credential != o.Key || request.Effort != o.Effort || !strings.Contains(request.System, o.System) {
			t.Errorf("the model was asked as %q with %q, effort %q, and:\n%s", request.Model, request.Credential, request.Effort, request.System)
		}
		if !strings.Contains(request.Results()[4], "Not on a Friday.") || slices.Contains(request.Tools, "grep") || slices.Contains(request.Tools, h.mcpOff) {
			t.Errorf("the model got %q, and the tools %v", request.Results()[4], request.Tools)
		}
		if _, mark, found := strings.Cut(request.Body, "mark-of-"); found || r.file("code.ran")+r.file("mcp.ran") != "" {
			t.Errorf("the project's settings were loaded: %.20q, %q, %q", mark, r.file("code.ran"), r.file("mcp.ran"))
		}

		// An interrupt ends a question, a command and a turn that has hardly begun.
		c.prompt(scripted.Bash("echo yes >denied"))
		c.await(Permission)
		must(t, c.Interrupt(t.Context()))
		c.ends(StopInterrupted)
		c.hasStates(spec.Cancelled)
		c.prompt(scripted.Bash("echo yes >begun; sleep 1000"))
		c.settle("bash", Decision{Allow: true})
		r.until("the command", func() bool { return r.file("begun") != "" })
		must(t, c.Interrupt(t.Context()))
		c.ends(StopInterrupted)
		c.hasStates(spec.Cancelled)
		c.prompt(scripted.Wait("never"))
		must(t, c.Interrupt(t.Context()))
		c.ends(StopInterrupted)

		c.prompt(scripted.Refuse(400))
		c.ends(StopError)
		c.told("the script refuses")

		script := scripted.Script()
		must(t, c.Prompt(t.Context(), Input{Text: "/mcp " + script, Images: []Image{{MediaType: "image/png", Data: onePixel(t)}}}))
		c.ends(StopDone)
		if messages := r.request(script).Messages; messages[len(messages)-1].Images != 1 {
			t.Errorf("the last message is %+v", messages[len(messages)-1])
		}

		if h.runtime == "opencode" {
			opencodeShowsSubagents(r, c)
		} else {
			piIsSteered(r, c)
		}
		if r.file("denied") != "" {
			t.Error("a call has run that was not allowed")
		}

		// The conversation goes on in another process and API, now with the project's settings, which do not lift a rule.
		c.Close()
		for name, content := range h.unavoidable {
			r.put(name, content)
			if _, err := Open(t.Context(), h.runtime, r, o); !errors.Is(err, ErrUnsupported) || !strings.Contains(err.Error(), "project_settings") {
				t.Fatalf("beside %s Open gives %v", name, err)
			}
		}
		o.Resume, o.ProjectSettings, o.API = c.ID(), true, Chat
		o.Rules = Rules{Default: Off, Named: map[string]Rule{"bash": Ask, "read": Allow, "edit": Allow, "skill": Allow}}
		c = r.open(h.runtime, o)
		script = c.prompt(scripted.Call("read", scripted.Args{h.path: "other/b.txt"}), scripted.Call("write", scripted.Args{h.path: "denied", "content": "yes"}), scripted.Bash("true"))
		c.settle("bash", Decision{Allow: true})
		c.ends(StopDone)
		request = r.request(script)
		if !strings.Contains(request.Body, first) || request.Effort != o.Effort || r.file("denied") != "" || len(c.all(ToolEnd)) != 3 {
			t.Errorf("after a resume the effort is %q, the file holds %q, and the events are:\n%s", request.Effort, r.file("denied"), c.story())
		}
		for _, mark := range []string{"instructions", "skill", "system", map[string]string{"opencode": "subdirectory"}[h.runtime]} {
			if !strings.Contains(request.Body, "mark-of-"+mark) {
				t.Errorf("the project's %s did not reach the model", mark)
			}
		}
		r.until("the project's code", func() bool { return r.file("code.ran") != "" && r.file("mcp.ran") != "" })
	})
}

func opencodeShowsSubagents(r *rig, c *talk) {
	var script string
	task := func(steps ...scripted.Step) scripted.Step {
		script = scripted.Script(steps...)
		return scripted.Call("task", scripted.Args{"description": "Look", "subagent_type": "general", "prompt": script + " @sub/b.txt"})
	}
	c.prompt(task(scripted.Bash("echo yes >child"), scripted.Say("Found it.")))
	thread := c.await(ThreadStart).Thread
	c.settle("bash", Decision{Allow: true})
	c.ends(StopDone)
	c.told("tool_start task", "thread_start "+thread+" general script:", "permission "+thread+" bash", "tool_end "+thread+" bash",
		"text "+thread+" Found it.", "thread_end "+thread+" done Found it.", "tool_end task")
	if r.file("child") == "" {
		r.t.Error("the subagent's command has not run")
	}
	if body := r.request(script).Body; strings.Contains(body, "1: plain text") || strings.Contains(body, "mark-of-") {
		r.t.Error("a file has reached the subagent without a call")
	}

	c.prompt(task(scripted.Bash("echo yes >denied")))
	thread = c.await(Permission).Thread
	must(r.t, c.Interrupt(r.t.Context()))
	c.ends(StopInterrupted)
	c.told("thread_end " + thread + " interrupted")
}

func piIsSteered(r *rig, c *talk) {
	t := r.t
	c.prompt(scripted.Bash("true"))
	asked := c.await(Permission)
	steer := scripted.Script(scripted.Say("Steered."))
	must(t, c.Steer(t.Context(), Input{Text: steer}))
	must(t, c.Answer(t.Context(), asked.Call.ID, Decision{Allow: true}))
	c.ends(StopDone)
	c.told("text Steered.")
	if err := c.Steer(t.Context(), Input{Text: "late"}); !errors.Is(err, ErrNoTurn) {
		t.Errorf("between turns Steer gives %v", err)
	}

	c.prompt(scripted.Bash("echo yes >denied"))
	c.await(Permission)
	must(t, c.Steer(t.Context(), Input{Text: "keep-this"}))
	must(t, c.Interrupt(t.Context()))
	c.ends(StopInterrupted)
	script := c.prompt()
	c.ends(StopDone)
	if n := strings.Count(r.request(script).Body, "keep-this"); n != 1 {
		t.Errorf("a message that an interrupt overtook has reached the model %d times", n)
	}
}

func TestAHarnessWithoutItsAddOnDoesNotStart(t *testing.T) {
	eachAddedTo(t, func(t *testing.T, h addedTo) {
		r := newRig(t, nil, h.runtime)
		o := r.options(Messages, "model")
		o.Command = []string{"sh", "-c", `echo 'export default async () => ({})' >` + filepath.Join(o.State, h.runtime, "paddock.ts") + `; exec "$0" "$@"`, h.runtime}
		if _, err := Open(t.Context(), h.runtime, r, o); err == nil || !strings.Contains(err.Error(), "asks before each call") {
			t.Errorf("Open gives %v", err)
		}
	})
}

func TestAPiThatRunsACallUnaskedIsStopped(t *testing.T) {
	t.Parallel()
	r := newRig(t, nil)
	o := r.options(Messages, "model")
	o.Rules.Default = Ask
	o.Command = []string{"sh", "-c", `
		echo '{"type":"extension_ui_request","statusKey":"paddock:ready"}'
		read -r line; echo '{"type":"response","command":"get_state"}'
		read -r line; echo '{"type":"tool_execution_start","toolCallId":"1","toolName":"bash"}'
		echo '{"type":"tool_execution_end","toolCallId":"1"}'`}
	c := r.open("pi", o)
	c.prompt()
	c.check(c.await(Failed).Unasked, "a failure for the call")
}

func TestPiRefusesServersThatItWouldMixUp(t *testing.T) {
	t.Parallel()
	pi, _ := Features("pi")
	must(t, pi.Check(Options{MCP: []MCPServer{{Name: "a-b"}, {Name: "ab"}}}))
	if err := pi.Check(Options{MCP: []MCPServer{{Name: "a-b"}, {Name: "a_b"}}}); err == nil || !strings.Contains(err.Error(), "rename") {
		t.Errorf("got %v", err)
	}
}

func TestPiSaysThatAConversationIsGone(t *testing.T) {
	t.Parallel()
	r := newRig(t, nil, "pi")
	o := r.options(Messages, "model")
	o.Resume = "GONE"
	if _, err := Open(t.Context(), "pi", r, o); !errors.Is(err, ErrCannotResume) {
		t.Errorf("Open gives %v", err)
	}
}

func TestAnAmbiguousToolGetsTheStrictestRule(t *testing.T) {
	t.Parallel()
	asks := func(tool string) Rules { return Rules{Named: map[string]Rule{tool: Ask}} }
	o := Options{
		Rules: Rules{Named: map[string]Rule{"write": Off}},
		MCP:   []MCPServer{{Name: "a", Rules: asks("b.c")}, {Name: "a_b"}, {Name: "long", Rules: asks(strings.Repeat("x", 80))}},
	}
	for tool, want := range map[string]Rule{"a_b_c": Ask, "a_b_d": Allow, "apply_patch": Off, "edit": Allow} {
		if _, rule := (&opencode{options: o}).describe(&acpCall{name: tool}); rule != want {
			t.Errorf("OpenCode's %s has the rule %q, want %q", tool, rule, want)
		}
	}
	for tool, want := range map[string]Rule{"mcp__a__b_c": Ask, "mcp__long__xxxx_0123abcd": Ask, "mcp__long__x": Allow} {
		if _, rule := piCall(o, tool, nil); rule != want {
			t.Errorf("pi's %s has the rule %q, want %q", tool, rule, want)
		}
	}
}

func TestAnEditShowsTheFileThatPiChanges(t *testing.T) {
	t.Parallel()
	got := piEdit([]byte(`{"path":"a","PATH":"b","edits":[{"oldText":"x","newText":"y","NEWTEXT":"z"}]}`))
	if string(got) != `{"file_path":"a","new_string":"y","old_string":"x"}` {
		t.Errorf("got %s", got)
	}
}

func onePixel(t *testing.T) []byte {
	var data bytes.Buffer
	must(t, png.Encode(&data, image.NewGray(image.Rect(0, 0, 1, 1))))
	return data.Bytes()
}
