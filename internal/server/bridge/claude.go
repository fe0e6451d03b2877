package bridge

import (
	"context"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/google/uuid"
)

func claudeAdapter() adapter {
	return adapter{open: openClaude, abilities: Abilities{
		Program: "claude", APIs: []API{Messages},
		Effort: true, Resume: true, MCPOverHTTP: true, MCPOverStdio: true, ProjectSettings: true,
		Images: true, Steer: true, DenyMessage: true, Threads: true,
	}}
}

func openClaude(ctx context.Context, host Host, o Options) (Conn, error) {
	env := claudeEnv(o)
	// The project's settings can set variables too, but this file outranks them.
	settings := object{
		"env": env, "sandbox": object{"enabled": false}, "skipWebFetchPreflight": true,
		"disableSkillShellExecution": o.Rules.For("bash") != Allow, // a skill's commands pass no hook
	}
	id, how, sources := o.Resume, "--resume=", ""
	if id == "" {
		id, how = uuid.NewString(), "--session-id="
	}
	if o.ProjectSettings {
		sources = "project,local"
	}
	args := append(slices.Clone(o.Command), "--print", "--verbose", "--input-format=stream-json", "--output-format=stream-json",
		"--include-partial-messages", "--forward-subagent-text", "--permission-mode=default", "--permission-prompt-tool=stdio",
		"--system-prompt-snapshot=off", "--setting-sources="+sources, "--tools="+strings.Join(claudeOffers(o), ","), "--model="+o.Model, how+id)
	if !o.ProjectSettings {
		args = append(args, "--strict-mcp-config")
	}
	if o.Effort != "" {
		args = append(args, "--effort="+o.Effort)
	}
	if off := claudeWithheld(o); off != nil {
		args = append(args, "--disallowed-tools="+strings.Join(off, ","))
	}
	files := map[string][]byte{"paddock.json": encode(settings), "paddock-mcp.json": encode(claudeServers(o.MCP)), "paddock.md": []byte(o.System)}
	if err := writeFiles(ctx, host, o.State, files); err != nil {
		return nil, err
	}
	args = append(args, "--settings="+path.Join(o.State, "paddock.json"), "--mcp-config="+path.Join(o.State, "paddock-mcp.json"),
		"--append-system-prompt-file="+path.Join(o.State, "paddock.md"))
	command := Command{Args: args, Dir: o.Dir, Env: []string{"CLAUDE_CONFIG_DIR=" + o.State}}
	for name, value := range env {
		command.Env = append(command.Env, name+"="+value)
	}
	return startClaude(ctx, host, command, o, id)
}

func claudeEnv(o Options) map[string]string {
	env := map[string]string{
		"ANTHROPIC_BASE_URL": o.BaseURL, "ANTHROPIC_API_KEY": o.Key,
		// The session retries, and falls back.
		"CLAUDE_CODE_MAX_RETRIES": "1", "CLAUDE_CODE_DISABLE_NONSTREAMING_FALLBACK": "1",
		// What ends in the background would begin a turn that nobody has asked for.
		"CLAUDE_CODE_DISABLE_BACKGROUND_TASKS":     "1",
		"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1", "CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL": "1",
		"CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1", "CLAUDE_CODE_DISABLE_TERMINAL_TITLE": "1", "CLAUDE_CODE_DISABLE_LEGACY_MODEL_REMAP": "1",
		"DISABLE_INSTALLATION_CHECKS": "1", "ENABLE_CLAUDEAI_MCP_SERVERS": "false", "ENABLE_TOOL_SEARCH": "false",
		// The session has one model.
		"ANTHROPIC_SMALL_FAST_MODEL": o.Model, "CLAUDE_CODE_SUBAGENT_MODEL": o.Model, "CLAUDE_CODE_SUBAGENT_MODEL_FORCE": "1",
	}
	for _, family := range []string{"HAIKU", "SONNET", "OPUS", "FABLE"} {
		env["ANTHROPIC_DEFAULT_"+family+"_MODEL"] = o.Model
	}
	if !o.ProjectSettings {
		env["CLAUDE_CODE_DISABLE_CLAUDE_MDS"] = "1"
	}
	if o.Context > 0 {
		env["CLAUDE_CODE_MAX_CONTEXT_TOKENS"] = strconv.FormatInt(o.Context, 10)
	}
	if o.MaxOutput > 0 {
		env["CLAUDE_CODE_MAX_OUTPUT_TOKENS"] = strconv.FormatInt(o.MaxOutput, 10)
	}
	return env
}

func claudeServers(servers []MCPServer) object {
	all := object{}
	for _, s := range servers {
		if s.URL != "" {
			all[s.Name] = object{"type": "http", "url": s.URL, "headers": neverNil(s.Headers)}
		} else {
			all[s.Name] = object{"type": "stdio", "command": s.Command[0], "args": s.Command[1:], "env": neverNil(s.Env)}
		}
	}
	return object{"mcpServers": all}
}

func neverNil(values map[string]string) map[string]string {
	all := map[string]string{}
	maps.Copy(all, values)
	return all
}
