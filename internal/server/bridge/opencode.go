package bridge

import (
	"cmp"
	"context"
	"crypto/rand"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/coder/acp-go-sdk"

	"github.com/paddock/paddock/internal/capped"
	"github.com/paddock/paddock/internal/tools/spec"
)

//go:embed addons/opencode.ts
var opencodePlugin []byte

func opencodeAdapter() adapter {
	return adapter{open: openOpencode, abilities: Abilities{
		Program: "opencode", APIs: []API{Messages, Chat, Responses},
		Effort: true, Resume: true, MCPOverHTTP: true, MCPOverStdio: true, ProjectSettings: true,
		Images: true, DenyMessage: true, Threads: true,
	}}
}

// opencode is ACP with the plugin's additions.
type opencode struct {
	options Options
	ready   atomic.Bool
}

func openOpencode(ctx context.Context, host Host, o Options) (Conn, error) {
	if !o.ProjectSettings {
		if err := checkOpencodeProject(ctx, host, o.Dir); err != nil {
			return nil, err
		}
	}
	dir := path.Join(o.State, "opencode")
	err := writeFiles(ctx, host, dir, map[string][]byte{
		"paddock.ts": opencodePlugin,
		"system.md":  []byte(o.System),
		// Without these it fetches its plugin library from npm, and waits for that before it loads a plugin.
		"config/opencode/node_modules/.keep": nil,
		"config/opencode/package-lock.json":  []byte(`{"packages":{"":{"dependencies":{"@opencode-ai/plugin":"*"}}}}`),
	})
	if err != nil {
		return nil, err
	}
	// OpenCode would fill in {env:NAME} and {file:PATH}, in any string.
	config := strings.NewReplacer("{env:", `\u007benv:`, "{file:", `\u007bfile:`).Replace(string(encode(opencodeConfig(o, dir))))
	env := []string{"OPENCODE_CONFIG_CONTENT=" + config, "OPENCODE_SERVER_PASSWORD=" + rand.Text()}
	for _, kind := range []string{"config", "data", "state", "cache"} {
		env = append(env, "XDG_"+strings.ToUpper(kind)+"_HOME="+path.Join(dir, kind))
	}
	off := []string{"AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD", "DEFAULT_PLUGINS"}
	if !o.ProjectSettings {
		off = append(off, "PROJECT_CONFIG", "EXTERNAL_SKILLS", "CLAUDE_CODE")
	}
	for _, name := range off {
		env = append(env, "OPENCODE_DISABLE_"+name+"=1")
	}
	dialect := &opencode{options: o}
	o.System = ""
	args := slices.Concat(o.Command, []string{"acp", "--hostname", "127.0.0.1"})
	conn, err := startACP(ctx, host, Command{Args: args, Env: env, Dir: o.Dir}, o, dialect)
	if err != nil {
		return nil, err
	}
	if !dialect.ready.Load() {
		conn.Close()
		return nil, errors.New("OpenCode has not loaded the plugin that asks before each call: unset OPENCODE_PURE, or use a version that is tested")
	}
	return conn, nil
}

// checkOpencodeProject refuses the files that OpenCode loads, and runs code from, even when it is told to leave the
// project's settings alone. It looks for them in every directory above too.
func checkOpencodeProject(ctx context.Context, host Host, dir string) error {
	args := []string{"sh", "-c", `for file; do if [ -e "$file" ]; then printf %s "$file"; break; fi; done`, "sh"}
	for above := ""; dir != above; dir, above = path.Dir(dir), dir {
		for _, name := range []string{"opencode.json", "opencode.jsonc", ".opencode/opencode.json", ".opencode/opencode.jsonc", ".opencode/plugin", ".opencode/plugins"} {
			args = append(args, path.Join(dir, name))
		}
	}
	found := capped.Tail{Most: longestReason}
	wait, err := host.Start(ctx, Command{Args: args, Stdin: strings.NewReader(""), Stdout: &found, Stderr: io.Discard})
	if err == nil {
		err = wait()
	}
	if err != nil {
		return fmt.Errorf("cannot look for the project's OpenCode settings: %w", err)
	}
	if file := strings.TrimSpace(found.Text()); file != "" {
		return fmt.Errorf("OpenCode cannot be kept from loading %s, so remove it or set project_settings: %w", file, ErrUnsupported)
	}
	return nil
}

func opencodeConfig(o Options, dir string) object {
	// It shortens the context only for a model whose limits it knows.
	model := object{
		"limit":      object{"context": cmp.Or(o.Context, 128_000), "output": cmp.Or(o.MaxOutput, 16_384)},
		"modalities": object{"input": []string{"text", "image"}, "output": []string{"text"}},
	}
	if o.Effort != "" {
		model["options"] = map[API]object{
			Messages:  {"effort": o.Effort},
			Chat:      {"reasoningEffort": o.Effort},
			Responses: {"reasoningEffort": o.Effort, "forceReasoning": true},
		}[o.API]
	}
	library := map[API]string{Messages: "anthropic", Chat: "openai-compatible", Responses: "openai"}[o.API]
	config := object{
		"provider": object{"paddock": object{
			"npm": "@ai-sdk/" + library, "options": object{"baseURL": o.BaseURL + "/v1", "apiKey": o.Key}, "models": object{o.Model: model},
		}},
		"enabled_providers": []string{"paddock"}, "model": "paddock/" + o.Model, "small_model": "paddock/" + o.Model,
		"plugin": []string{path.Join(dir, "paddock.ts")}, "instructions": []string{path.Join(dir, "system.md")},
		"permission": opencodePermissions(o),
		"agent":      object{"title": object{"disable": true}},
		"share":      "disabled", "snapshot": false,
		"compaction": object{"prune": false}, // pruning tells of old calls as if they were new
	}
	if !o.ProjectSettings { // these run the project's own programs and settings
		config["formatter"], config["lsp"] = false, false
	}
	return config
}

// opencodePermissions only keep tools that are off from being offered: the plugin's requests enforce the rules. The last
// key that fits holds, and "*" is sorted first.
func opencodePermissions(o Options) object {
	permissions := object{"question": "deny", "websearch": "deny", "doom_loop": "allow", "external_directory": "allow"}
	set := func(key string, rule, around Rule) {
		if rule == Off {
			permissions[key] = "deny"
		} else if around == Off {
			permissions[key] = "allow"
		}
	}
	rules := o.Rules
	set("*", rules.Default, Allow)
	for name, rule := range rules.Named {
		if name != "write" && name != "edit" {
			set(strings.Replace(name, "web_", "web", 1), rule, rules.Default)
		}
	}
	set("read", rules.For("read"), Off) // of itself it asks about .env files
	change := Allow                     // one key stands for two tools
	if rules.For("write") == Off && rules.For("edit") == Off {
		change = Off
	}
	set("edit", change, rules.Default)
	for _, server := range o.MCP {
		set(opencodeMCPName(server.Name, "")+"*", server.Rules.Default, rules.Default)
		for tool, rule := range server.Rules.Named {
			set(opencodeMCPName(server.Name, tool), rule, Off)
		}
	}
	return permissions
}

func opencodeMCPName(server, tool string) string {
	return regexp.MustCompile(`[^\w-]`).ReplaceAllString(server+"_"+tool, "_")
}

func (*opencode) asksAlways() bool { return true }

func (o *opencode) describe(c *acpCall) (Call, Rule) {
	// A call that has failed before the plugin saw it has the tool's name for a title.
	call, rules := Call{Name: cmp.Or(c.name, clip(c.title, 64)), Input: c.input}, o.options.Rules
	if c.name == "" && c.kind == acp.ToolKindExecute {
		call.Name = "bash"
	}
	switch call.Name {
	case "bash":
		call.Input = withKeys(c.input, "timeout", "timeout_ms")
	case "read", "write", "edit":
		call.Input = withKeys(c.input, "filePath", "file_path", "oldString", "old_string", "newString", "new_string", "replaceAll", "replace_all")
	case "webfetch":
		call.Name = "web_fetch"
	case "apply_patch":
		call.Follows = []string{"edit", "write"}
		return call, rules.following(call.Follows)
	case "invalid": // it only tells the model of a mistake
		return call, Allow
	default:
		if tool, rule, found := mcpTool(o.options.MCP, call.Name, opencodeMCPName); found {
			tool.Input = c.input
			return tool, rule
		}
	}
	return call, rules.For(call.Name)
}

func (o *opencode) finish(c *acpConn, call *acpCall, output json.RawMessage, end *Event) error {
	var result struct {
		Metadata struct {
			Exit      *int
			SessionID string
		}
	}
	_ = json.Unmarshal(output, &result)
	switch exit, completed := result.Metadata.Exit, end.State == spec.Success; {
	case call.name == "task":
		return o.endSubagent(c, result.Metadata.SessionID, end)
	case call.name == "invalid":
		end.State = spec.Error
	case call.name != "bash" || !completed:
	case exit == nil && c.turn.interrupted:
		end.State = spec.Cancelled
	case exit == nil:
		end.State = spec.Error
	case *exit != 0:
		end.State = spec.ExitNonzero
	}
	return nil
}

func (*opencode) endSubagent(c *acpConn, thread string, call *Event) error {
	speech := c.turn.speech[thread]
	if thread == "" || speech == nil {
		return nil
	}
	err := c.flush(thread)
	delete(c.turn.speech, thread)
	end := Event{Kind: ThreadEnd, Thread: thread, Stop: StopDone, Text: speech.last}
	if c.turn.interrupted {
		end.Stop = StopInterrupted
	} else if call.State != spec.Success {
		end.Stop, end.Text = StopError, call.Text
	}
	return cmp.Or(err, c.emit(end))
}

func (o *opencode) extend(c *acpConn, m acpMessage) (bool, error) {
	var params struct{ ID, Parent, Name, Task string }
	_ = json.Unmarshal(m.Params, &params)
	turn := c.turn
	switch {
	case m.Method == "_paddock/ready":
		o.ready.Store(true)
		return true, nil
	case turn == nil || params.ID == "":
	case m.Method == "_paddock/summary" && turn.summary != acp.MessageId(params.ID):
		turn.summary = acp.MessageId(params.ID)
		return true, c.emit(Event{Kind: Compacted})
	case m.Method == "_paddock/subagent" && !turn.interrupted:
		turn.speech[params.ID] = &acpSpeech{}
		start := Event{Kind: ThreadStart, Thread: params.ID, Parent: c.thread(acp.SessionId(params.Parent)), Name: params.Name, Text: params.Task}
		// OpenCode tells only of the sessions that its client has opened.
		resume := acp.ResumeSessionRequest{SessionId: acp.SessionId(params.ID), Cwd: o.options.Dir}
		return true, cmp.Or(c.emit(start), c.request(acp.AgentMethodSessionResume, resume, func(reply acpMessage) error {
			if reply.Error != nil {
				return c.respond(m.ID, reply.Error)
			}
			return c.respond(m.ID, object{})
		}))
	}
	return false, nil
}
