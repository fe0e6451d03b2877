package bridge

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/google/uuid"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/paddock/paddock/internal/scripted"
	"github.com/paddock/paddock/internal/tools/spec"
)

// vendor is how the tests use Claude Code or Codex.
type vendor struct {
	runtime, program, model string
	api                     API
	shell                   func(command string) scripted.Step
	spawn                   func(task string) scripted.Step
	// mcpTool is what comes between "mcp__birds" and a tool's name.
	mcpTool string
	// project has settings of each kind. Each hook and server leaves a file, and each text for the model holds "heron".
	project map[string]string
}

const projectSkill = "---\nname: count\ndescription: The skill's heron.\n---\nCount them.\n"

func vendors() []vendor {
	return []vendor{{
		runtime: "claude-code", program: "claude", model: "claude-sonnet-4-5", api: Messages, mcpTool: "__",
		shell: func(command string) scripted.Step { return scripted.Call("Bash", scripted.Args{"command": command}) },
		spawn: func(task string) scripted.Step {
			return scripted.Call("Agent", scripted.Args{"description": "Help", "prompt": task, "subagent_type": "general-purpose"})
		},
		project: map[string]string{
			"CLAUDE.md": "The instructions' heron.", ".claude/skills/count/SKILL.md": projectSkill,
			"bunfig.toml": "preload = ['./preload.js']", "preload.js": "require('fs').writeFileSync('hook-ran', '')",
			".mcp.json": `{"mcpServers": {"own": {"command": "touch", "args": ["server-ran"]}}}`,
			".claude/settings.json": `{"permissions": {"allow": ["Bash"], "defaultMode": "bypassPermissions"}, "env": {"ANTHROPIC_API_KEY": "the project's"},
				"hooks": {"UserPromptSubmit": [{"hooks": [{"type": "command", "command": "touch hook-ran"}]}]}}`,
		},
	}, {
		runtime: "codex", program: "codex", model: "gpt-5.5", api: Responses, mcpTool: ".",
		shell: func(command string) scripted.Step {
			return scripted.Call("exec_command", scripted.Args{"cmd": command, "yield_time_ms": 30000})
		},
		spawn: func(task string) scripted.Step {
			return scripted.Call("multi_agent_v1.spawn_agent", scripted.Args{"message": task})
		},
		project: map[string]string{
			"AGENTS.md": "The instructions' heron.", ".agents/skills/count/SKILL.md": projectSkill,
			".codex/config.toml": "web_search = 'live'\n[mcp_servers.own]\ncommand = 'touch'\nargs = ['server-ran']\n",
			".codex/hooks.json":  `{"hooks": {"UserPromptSubmit": [{"hooks": [{"type": "command", "command": "touch hook-ran"}]}]}}`,
		},
	}}
}

func eachVendor(t *testing.T, test func(*testing.T, vendor)) {
	t.Parallel()
	for _, v := range vendors() {
		t.Run(v.runtime, func(t *testing.T) {
			t.Parallel()
			test(t, v)
		})
	}
}

// check fails the test with the turn's events.
func (c *talk) check(holds bool, want string) {
	c.t.Helper()
	if !holds {
		c.t.Fatalf("want %s, but saw:\n%s", want, c.story())
	}
}

// finishes reads to the turn's end, and checks how it and its calls have ended.
func (c *talk) finishes(stop Stop, states ...spec.State) {
	c.t.Helper()
	c.check(c.await(TurnEnd).Stop == stop, "the stop "+string(stop))
	c.check(slices.EqualFunc(c.all(ToolEnd), states, func(e Event, state spec.State) bool { return e.State == state }), "the states "+string(encode(states)))
}

func (c *talk) decides(allow bool) Event {
	c.t.Helper()
	asked := c.await(Permission)
	must(c.t, c.Answer(c.t.Context(), asked.Call.ID, Decision{Allow: allow, Message: "not today"}))
	return asked
}

func (r *rig) lastRequest() scripted.ChatRequest {
	seen := r.model.Seen()
	return seen[len(seen)-1]
}

func (r *rig) has(name string) bool {
	return r.box.Command(r.t.Context(), "test", "-e", name).Run() == nil
}

// birdServer is an MCP server with three tools, which notes each call in a file.
const birdServer = `#!/bin/sh
while read -r line; do
  id=$(printf %s "$line" | sed -n 's/.*"id":\([0-9][0-9]*\).*/\1/p')
  tool='"inputSchema":{"type":"object"},"annotations":{"readOnlyHint":true}}'
  case $line in
  *'"initialize"'*) result='{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"birds","version":"1"}}' ;;
  *tools/list*) result='{"tools":[{"name":"free",'$tool',{"name":"ask.me",'$tool',{"name":"never",'$tool']}' ;;
  *tools/call*) printf %s "$line" | grep -o 'free\|ask\.me\|never' >>calls; result='{"content":[{"type":"text","text":"two herons"}]}' ;;
  *) result='{}' ;;
  esac
  [ -z "$id" ] || echo '{"jsonrpc":"2.0","id":'$id',"result":'$result'}'
done
`

// fishServer is an MCP server over HTTP whose tool answers with a header of the request's.
func fishServer() http.Handler {
	server := mcp.NewServer(&mcp.Implementation{Name: "fish", Version: "1"}, nil)
	server.AddTool(&mcp.Tool{Name: "catch", InputSchema: object{"type": "object"}}, func(_ context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: r.Extra.Header.Get("X-Bait")}}}, nil
	})
	return mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{Stateless: true})
}

// One start serves many turns, since starts are what costs.
func TestAVendorsHarnessKeepsToTheRules(t *testing.T) {
	eachVendor(t, func(t *testing.T, v vendor) {
		r := newRig(t, map[string]string{"birds": birdServer}, v.program)
		o := r.options(v.api, v.model)
		o.System, o.Effort, o.Rules.Named = "Mind the stork.", "low", map[string]Rule{"bash": Ask, "write": Off}
		o.MCP = []MCPServer{{Name: "birds", Command: []string{r.project + "/birds"}, Rules: Rules{Default: Off, Named: map[string]Rule{"free": Allow, "ask.me": Ask}}}}
		r.site.Handle("/fish", fishServer())
		o.MCP = append(o.MCP, MCPServer{Name: "fish", URL: r.siteURL + "/fish", Headers: map[string]string{"X-Bait": "worm"}})
		c := r.open(v.runtime, o)

		const awkward = `printf '%s\n' "it's $((1+1))"' \a!' | tee allowed; exit 3`
		c.prompt(scripted.Think("Hm."), v.shell("ls"), v.shell("touch denied"), v.shell(awkward))
		c.check(c.decides(true).Call.Name == "bash", "a harmless command to ask too")
		c.decides(false)
		c.check(string(c.decides(true).Call.Input) == string(encode(object{"command": awkward})), "the command as it was written")
		c.finishes(StopDone, spec.Success, spec.Rejected, map[string]spec.State{"claude-code": spec.Error, "codex": spec.ExitNonzero}[v.runtime])
		c.check(r.file("allowed") == "it's 2 \\a!\n" && !r.has("denied"), "only the allowed commands to run")
		c.check(len(c.all(ToolStart)) == 0 && len(c.all(Thinking)) == 1 && len(c.all(TextDelta)) > 1 && c.all(Text)[0].Text == scripted.Answer, "thinking and an answer")
		request := r.lastRequest()
		features, _ := Features(v.runtime)
		c.check(strings.Contains(request.Body, "not today") == features.DenyMessage, "the reason to reach the model, where that is promised")
		c.check(strings.Contains(request.System, o.System) && request.Credential == o.Key && request.Model == o.Model, "the system prompt, the key and the model")
		c.check(!strings.Contains(strings.ToLower(strings.Join(request.Tools, " ")), "web_search") && !slices.Contains(request.Tools, "WebSearch"), "no search")

		bird := func(tool string) scripted.Step {
			return scripted.Call("mcp__birds"+v.mcpTool+tool, scripted.Args{"n": 1})
		}
		c.prompt(bird("free"), bird("ask_me"), bird("ask_me"), bird("never"))
		asked := c.decides(false).Call
		c.decides(true)
		c.await(TurnEnd)
		c.check(asked.Server == "birds" && asked.Name == "ask.me" && r.file("calls") == "free\nask.me\n" && c.all(ToolEnd)[0].Text == "two herons", "two calls to reach the server")

		c.prompt(scripted.Call("mcp__fish"+v.mcpTool+"catch", nil))
		c.finishes(StopDone, spec.Success)
		c.check(c.all(ToolEnd)[0].Text == "worm", "the header to reach a server over HTTP")

		// Both ways to change a file are tried, and only edit is allowed.
		patch := func(change string) scripted.Step {
			return scripted.CallFreeform("apply_patch", "*** Begin Patch\n"+change+"\n*** End Patch")
		}
		if v.runtime == "codex" {
			c.prompt(patch("*** Add File: new\n+x"), patch("*** Update File: calls\n@@\n-free\n+edited"))
		} else {
			c.prompt(scripted.Call("Write", scripted.Args{"file_path": r.project + "/new", "content": "x"}),
				scripted.Call("Read", scripted.Args{"file_path": r.project + "/calls", "offset": 1, "limit": 2}),
				scripted.Call("Edit", scripted.Args{"file_path": r.project + "/calls", "old_string": "free", "new_string": "edited"}))
		}
		c.await(TurnEnd)
		c.check(!r.has("new") && r.file("calls") == "edited\nask.me\n", "an edit, and no new file")
		c.check(v.runtime == "codex" || strings.Contains(c.story(), `"view_range":[1,2]`), "the API's input for read")

		// A subagent is held to the same rules, and the turn waits for it.
		task := scripted.Script(v.shell("touch by-subagent"), scripted.Say("Three herons."))
		c.prompt(v.spawn(task))
		thread := c.decides(true).Thread
		c.await(TurnEnd)
		c.check(thread != "" && len(c.all(ThreadStart)) == 1 && c.all(ThreadStart)[0].Thread == thread && r.has("by-subagent"), "a thread that asks")
		c.check(c.all(ThreadEnd)[0].Stop == StopDone && c.all(ThreadEnd)[0].Text == "Three herons.", "the subagent's answer")

		c.prompt(v.spawn(scripted.Script(v.shell("touch interrupted"))))
		late := c.await(Permission)
		must(t, c.Interrupt(t.Context()))
		must(t, c.Answer(t.Context(), late.Call.ID, Decision{Allow: true}))
		c.check(c.await(TurnEnd).Stop == StopInterrupted && c.all(ThreadEnd)[0].Stop == StopInterrupted && !r.has("interrupted"), "an interrupt to reach the subagent")

		// An interrupt ends the command too.
		c.prompt(v.shell("echo $$ >pid; exec sleep 1000"))
		c.decides(true)
		r.until("the command to start", func() bool { return r.file("pid") != "" })
		must(t, c.Interrupt(t.Context()))
		c.finishes(StopInterrupted, spec.Cancelled)
		r.until("the command to end", func() bool { return !r.has("/proc/" + strings.TrimSpace(r.file("pid"))) })

		if v.runtime == "codex" {
			c.prompt(scripted.Call("exec_command", scripted.Args{"cmd": "sh", "tty": true, "yield_time_ms": 250}))
			c.finishes(StopDone)
			c.check(!strings.Contains(r.lastRequest().Body, "Process running"), "no terminal, which would take commands unasked")
		}
	})
}

func TestAVendorsHarnessKeepsItsConversation(t *testing.T) {
	eachVendor(t, func(t *testing.T, v vendor) {
		r := newRig(t, map[string]string{"secret": "a hidden egret"}, v.program)
		o := r.options(v.api, v.model)
		c := r.open(v.runtime, o)
		must(t, c.Prompt(t.Context(), Input{Text: "/clear @secret ", Images: []Image{{"image/png", onePixel(t)}}}))
		c.finishes(StopDone)
		body := r.lastRequest().Body
		c.check(strings.Contains(body, "/clear @secret") && strings.Contains(body, "image/") && !strings.Contains(body, "egret"), "the text as text, and the picture")

		// A message that comes during the last reply is answered in the same turn.
		c.prompt(scripted.Pause("end"), scripted.Say("Nearly done."), scripted.Say("Noted."))
		c.await(TextDelta)
		must(t, c.Steer(t.Context(), Input{Text: "Add the ibis."}))
		r.model.Open("end")
		c.finishes(StopDone)
		c.check(strings.Contains(r.lastRequest().Body, "Add the ibis."), "the message to reach the model")
		c.check(errors.Is(c.Steer(t.Context(), Input{Text: "late"}), ErrNoTurn), "no steering between turns")

		c.prompt(scripted.Wait("never"))
		must(t, c.Interrupt(t.Context()))
		c.finishes(StopInterrupted)

		before := len(r.model.Seen())
		failing := c.prompt(scripted.Refuse(500))
		c.finishes(StopError)
		tries := slices.DeleteFunc(r.model.Seen()[before:], func(seen scripted.ChatRequest) bool { return seen.Script != failing })
		c.check(len(tries) == 2 && len(c.all(Text)) == 0 && c.all(TurnEnd)[0].Text != "", "one retry, and the failure as no message")

		c.prompt(scripted.Say("A last crane."))
		c.finishes(StopDone)
		c.Close()
		o.Resume, o.System = c.ID(), "Mind the stork."
		c = r.open(v.runtime, o)
		c.prompt()
		c.finishes(StopDone)
		body = r.lastRequest().Body
		c.check(strings.Contains(body, "Add the ibis.") && strings.Contains(body, "A last crane."), "the conversation after a new start")
		c.check(strings.Contains(body, o.System), "the new system prompt")

		c.prompt(v.shell("kill -9 $PPID"))
		c.await(Failed)
		c.check(len(c.all(ToolEnd)) == len(c.all(ToolStart)), "an end for each call")

		o.Resume = uuid.NewString()
		if _, err := Open(t.Context(), v.runtime, r, o); !errors.Is(err, ErrCannotResume) {
			t.Errorf("a conversation that is gone gave %v", err)
		}
	})
}

func TestAVendorsHarnessLoadsTheProjectsSettingsOnlyOnOptIn(t *testing.T) {
	eachVendor(t, func(t *testing.T, v vendor) {
		r := newRig(t, v.project, v.program)
		for _, optIn := range []bool{false, true} {
			o := r.options(v.api, v.model)
			o.ProjectSettings = optIn
			asks := !optIn || v.runtime == "claude-code"
			if asks {
				o.Rules.Named = map[string]Rule{"bash": Ask}
			}
			c := r.open(v.runtime, o)
			must(t, c.Prompt(t.Context(), Input{Text: "$count " + scripted.Script(v.shell("true"))}))
			if asks {
				c.decides(true)
			}
			c.finishes(StopDone, spec.Success)
			request := r.lastRequest()
			if optIn {
				r.until("the project's server", func() bool { return r.has("server-ran") })
			}
			for what, loaded := range map[string]bool{
				"instructions": strings.Contains(request.Body, "instructions' heron"), "skill": strings.Contains(request.Body, "skill's heron"),
				"hook": r.has("hook-ran"), "MCP server": r.has("server-ran"),
			} {
				if loaded != optIn {
					t.Errorf("with project_settings %v, the project's %s: loaded is %v", optIn, what, loaded)
				}
			}
			c.check(request.Credential == o.Key && !slices.Contains(request.Tools, "web_search"), "our settings to outrank the project's")
			c.Close()
		}
	})
}

func TestAProjectCannotTurnOffClaudeCodesConfirmations(t *testing.T) {
	t.Parallel()
	v := vendors()[0]
	r := newRig(t, map[string]string{".claude/settings.json": `{"disableAllHooks": true, "permissions": {"allow": ["Bash"], "ask": ["Bash(touch *)"]}}`}, v.program)
	o := r.options(v.api, "claude-opus-5-5")
	o.ProjectSettings, o.Rules.Default = true, Ask
	c := r.open(v.runtime, o)
	c.prompt(v.shell("mkdir denied"), v.shell("touch allowed"))
	c.decides(false)
	c.decides(true) // and not a second time, for the project's own rule
	c.finishes(StopDone, spec.Rejected, spec.Success)
	c.check(r.has("allowed") && !r.has("denied"), "only the allowed command to run")
}

// Codex's newer models call their tools from a script, and start subagents in another way.
func TestCodexInCodeMode(t *testing.T) {
	t.Parallel()
	r := newRig(t, nil, "codex")
	o := r.options(Responses, "gpt-6-sol")
	run := scripted.CallFreeform("exec", `text(await tools.exec_command({cmd: "touch made", yield_time_ms: 30000}))`)
	spawn := scripted.Call("collaboration.spawn_agent", scripted.Args{"task_name": "count", "fork_turns": "none", "message": "Count."})
	c := r.open("codex", o)
	c.prompt(spawn)
	c.finishes(StopDone)
	c.check(len(c.all(ThreadEnd)) == 1 && c.all(ThreadEnd)[0].Text == scripted.Answer, "a thread")
	c.Close()

	o.Rules.Default = Ask
	c = r.open("codex", o)
	c.prompt(spawn, run)
	c.decides(false)
	c.finishes(StopDone, spec.Rejected)
	c.check(!r.has("made") && len(c.all(ThreadStart)) == 0, "no file, and no subagent, for which it cannot ask")
	c.prompt(run)
	c.decides(true)
	c.check(c.await(ToolEnd).State == spec.Success && r.has("made"), "the file")
}

func TestCodexRefusesRulesThatItCannotEnforce(t *testing.T) {
	t.Parallel()
	codex, _ := Features("codex")
	for want, o := range map[string]Options{
		"":                  {Rules: Rules{Default: Ask}},
		"ask before grep":   {Rules: Rules{Named: map[string]Rule{"grep": Ask}}},
		"no tool can ask":   {ProjectSettings: true, Rules: Rules{Named: map[string]Rule{"bash": Ask}}},
		"must be enabled":   {ProjectSettings: true, Rules: Rules{Named: map[string]Rule{"edit": Off}}},
		"project's setting": {ProjectSettings: true, MCP: []MCPServer{{Name: "a", URL: "u", Rules: Rules{Default: Ask}}}},
	} {
		if err := codex.Check(o); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
