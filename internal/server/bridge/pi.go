package bridge

import (
	"cmp"
	"context"
	"crypto/rand"
	_ "embed"
	"encoding/json"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
)

//go:embed addons/pi.ts
var piExtension []byte

func piAdapter() adapter {
	return adapter{open: openPi, abilities: Abilities{
		Program: "pi", APIs: []API{Messages, Chat, Responses},
		Effort: true, Resume: true, MCPOverHTTP: true, MCPOverStdio: true, ProjectSettings: true,
		Images: true, Steer: true, DenyMessage: true, checkTogether: checkPiServers,
	}}
}

// checkPiServers refuses two servers that pi would take for one.
func checkPiServers(o Options) error {
	named := map[string]string{}
	for _, server := range o.MCP {
		if other, taken := named[piWord(server.Name)]; taken {
			return fmt.Errorf("it cannot tell the MCP servers %q and %q apart, so rename one", other, server.Name)
		}
		named[piWord(server.Name)] = server.Name
	}
	return nil
}

func openPi(ctx context.Context, host Host, o Options) (Conn, error) {
	dir := path.Join(o.State, "pi")
	err := writeFiles(ctx, host, dir, map[string][]byte{
		"paddock.ts": piExtension, "system.md": []byte(o.System), "models.json": encode(piModels(o)), "mcp.json": encode(piServers(o.MCP)),
		// The server retries a turn itself, and a warm cache costs requests that nobody has asked for.
		"settings.json": encode(object{"retry": object{"enabled": false}, "cacheWarming": "off", "steeringMode": "all"}),
	})
	if err != nil {
		return nil, err
	}
	id := cmp.Or(o.Resume, rand.Text())
	args := slices.Concat(o.Command, []string{
		"--mode", "rpc", "--offline", "--session-dir", path.Join(dir, "sessions"), "--session-id", id,
		"--provider", "paddock", "--model", o.Model, "--thinking", cmp.Or(o.Effort, "off"), "--extension", path.Join(dir, "paddock.ts"),
	})
	if o.System != "" {
		args = append(args, "--append-system-prompt", path.Join(dir, "system.md"))
	}
	if o.ProjectSettings {
		args = append(args, "--approve")
	} else {
		args = append(args, "--no-approve", "--no-context-files", "--no-skills", "--no-prompt-templates", "--no-extensions", "--extension", "builtin:mcp")
	}
	// A list of changes, unlike a list of names, keeps the tools of the project's extensions.
	var changes []string
	for _, tool := range []string{"bash", "read", "write", "edit", "find", "grep", "ls"} {
		if _, rule := piCall(o, tool, nil); rule == Off {
			changes = append(changes, "-"+tool)
		} else {
			changes = append(changes, "+"+tool)
		}
	}
	slices.Sort(changes)
	args = append(args, "--tools", strings.Join(changes, ","))
	return startPi(ctx, host, Command{Args: args, Env: []string{"PI_CODING_AGENT_DIR=" + dir}, Dir: o.Dir}, o, id)
}

func piModels(o Options) object {
	model := object{"id": o.Model, "input": []string{"text", "image"}, "contextWindow": cmp.Or(o.Context, 128_000), "maxTokens": cmp.Or(o.MaxOutput, 16_384)}
	if o.Effort != "" {
		model["reasoning"], model["thinkingLevelMap"] = true, object{o.Effort: o.Effort}
	}
	provider := object{"baseUrl": o.BaseURL + "/v1", "apiKey": piLiteral(o.Key), "models": []object{model}}
	switch o.API {
	case Messages:
		provider["api"], provider["baseUrl"], provider["compat"] = "anthropic-messages", o.BaseURL, object{"forceAdaptiveThinking": true}
	case Responses:
		provider["api"] = "openai-responses"
	default:
		provider["api"], provider["compat"] = "openai-completions", object{"supportsDeveloperRole": false}
	}
	return object{"providers": object{"paddock": provider}}
}

func piServers(servers []MCPServer) object {
	literal := func(values map[string]string) object {
		escaped := object{}
		for name, value := range values {
			escaped[name] = piLiteral(value)
		}
		return escaped
	}
	exposure := map[Rule]string{Allow: "direct", Ask: "direct", Off: "hidden"}
	all := object{}
	for _, server := range servers {
		tools := object{}
		for tool, rule := range server.Rules.Named {
			tools[tool] = exposure[rule]
		}
		entry := object{"exposure": exposure[server.Rules.Default], "toolExposure": tools}
		if server.URL != "" {
			entry["url"], entry["headers"] = server.URL, literal(server.Headers)
		} else {
			entry["command"], entry["args"], entry["env"] = server.Command[0], server.Command[1:], literal(server.Env)
		}
		all[piWord(server.Name)] = entry
	}
	return object{"mcpServers": all}
}

// piLiteral escapes a value in pi's settings, where $ names a variable and ! runs a command.
func piLiteral(value string) string { return strings.NewReplacer("$", "$$", "!", "$!").Replace(value) }

func piWord(name string) string { return regexp.MustCompile(`\W`).ReplaceAllString(name, "_") }

// piCall names a call, and finds its rule.
func piCall(o Options, tool string, input json.RawMessage) (Call, Rule) {
	call := Call{Name: tool, Input: input}
	switch tool {
	case "read", "write":
		call.Input = withKeys(input, "path", "file_path")
	case "edit":
		call.Input = piEdit(input)
	case "find":
		call.Name = "glob"
	case "ls":
		call.Follows = []string{"glob"}
		return call, o.Rules.For("glob")
	case "powershell":
		call.Follows = []string{"bash"}
		return call, o.Rules.For("bash")
	}
	served, rule, found := mcpTool(o.MCP, tool, func(server, tool string) string { return "mcp__" + piWord(server) + "__" + piWord(tool) })
	if found {
		call.Server, call.Name = served.Server, served.Name
	} else {
		rule = o.Rules.For(call.Name)
	}
	// pi cuts a name that is long or taken, and adds a hash. Then it might be any tool of any server.
	if regexp.MustCompile(`^mcp__.*_[0-9a-f]{8}$`).MatchString(tool) {
		for _, server := range o.MCP {
			if slices.Contains(server.Rules.every(), Ask) {
				return call, Ask
			}
		}
	}
	return call, rule
}

// piEdit gives a single change the API's form. Several keep pi's. It uses maps because a struct would take "PATH" for
// "path", and show another file than pi changes.
func piEdit(input json.RawMessage) json.RawMessage {
	var fields map[string]json.RawMessage
	var edits []map[string]json.RawMessage
	if json.Unmarshal(input, &fields) != nil || json.Unmarshal(fields["edits"], &edits) != nil || len(edits) != 1 {
		return withKeys(input, "path", "file_path")
	}
	return encode(object{"file_path": fields["path"], "old_string": edits[0]["oldText"], "new_string": edits[0]["newText"]})
}
