package bridge

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/pelletier/go-toml/v2"
)

const codexKeyVariable = "PADDOCK_MODEL_KEY"

// codexPassed are what an MCP server needs for the sandbox's network. Codex passes on little else.
var codexPassed = []string{"HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"}

func codexAdapter() adapter {
	return adapter{open: openCodex, abilities: Abilities{
		Program: "codex", APIs: []API{Responses},
		Effort: true, Resume: true, MCPOverHTTP: true, MCPOverStdio: true, ProjectSettings: true,
		Images: true, Steer: true, Threads: true,
		CheckRules: checkCodexRules, checkTogether: checkCodexOptions,
	}}
}

func checkCodexRules(rules Rules) error {
	for _, tool := range []string{"read", "glob", "grep"} {
		if rules.For(tool) == Ask && rules.For("bash") == Allow {
			return errors.New("it reads and searches files with its shell, so it cannot ask before " + tool + " unless it asks before bash")
		}
	}
	return nil
}

// checkCodexOptions refuses, above all, rules that rest on approvals where a project's rules and hooks could give them.
func checkCodexOptions(o Options) error {
	rests := o.Rules.For("bash") == Ask || strictest(o.Rules.For("write"), o.Rules.For("edit"), o.Rules.Default) != Allow
	for _, server := range o.MCP {
		if !regexp.MustCompile(`^[\w-]+$`).MatchString(server.Name) {
			return fmt.Errorf("it takes only letters, digits, _ and - in the name of an MCP server, so rename %q", server.Name)
		}
		rests = rests || slices.Contains(server.Rules.every(), Ask)
	}
	if o.ProjectSettings && rests {
		return errors.New("a project's settings can approve its calls, so with project_settings no tool can ask, and write, edit and the default must be enabled")
	}
	return nil
}

func openCodex(ctx context.Context, host Host, o Options) (Conn, error) {
	config := codexConfig(o)
	file, err := toml.Marshal(config)
	if err != nil {
		return nil, err
	}
	if err := writeFiles(ctx, host, o.State, map[string][]byte{"config.toml": file}); err != nil {
		return nil, err
	}
	// The file is for the start. A project's own outranks it, and so the thread is given the same again.
	config["bypass_hook_trust"] = o.ProjectSettings
	// With "untrusted" it asks before every command and patch, and the rules answer. Its own sandbox cannot start inside ours.
	thread := object{
		"model": o.Model, "modelProvider": "paddock", "cwd": o.Dir, "config": config,
		"approvalPolicy": "untrusted", "approvalsReviewer": "user", "sandbox": "danger-full-access",
	}
	if o.System != "" {
		thread["developerInstructions"] = o.System
	}
	return startCodex(ctx, host, Command{
		Args: append(slices.Clone(o.Command), "app-server"), Dir: o.Dir,
		Env: []string{"CODEX_HOME=" + o.State, codexKeyVariable + "=" + o.Key, "RUST_LOG=off"},
	}, o, thread)
}

func codexConfig(o Options) object {
	features := object{
		"hooks":      o.ProjectSettings,
		"shell_tool": o.Rules.For("bash") != Off,
		// It never asks before these three: typing into a command that runs, looking at a picture, and its subagents.
		"unified_exec_tty": o.Rules.For("bash") == Allow,
		"view_image":       o.Rules.For("read") == Allow,
		"multi_agent":      o.Rules.Default == Allow,
	}
	// These use the provider's services or an account, begin turns of their own, or retry without end.
	for _, name := range []string{
		"apps", "plugins", "remote_plugin", "tool_suggest", "image_generation", "browser_use", "computer_use", "memories", "goals",
		"skill_mcp_dependency_install", "daemon_auto_start", "enable_request_compression", "unbounded_connection_retries",
	} {
		features[name] = false
	}
	config := object{
		"model": o.Model, "model_provider": "paddock",
		"model_providers": object{"paddock": object{
			"name": "Paddock", "base_url": o.BaseURL + "/v1", "env_key": codexKeyVariable, "wire_api": "responses",
			"request_max_retries": 0, "stream_max_retries": 1,
		}},
		"features": features, "agents": object{"enabled": o.Rules.Default == Allow}, "web_search": "disabled",
		"analytics": object{"enabled": false}, "feedback": object{"enabled": false}, "check_for_update_on_startup": false,
		"cli_auth_credentials_store": "file", "mcp_oauth_credentials_store": "file",
		// A login shell would replace the sandbox's PATH.
		"allow_login_shell": false,
		// The sandbox's variables hold no secret, but placeholders that commands need.
		"shell_environment_policy": object{"inherit": "all", "ignore_default_excludes": true},
		"mcp_servers":              codexServers(o.MCP),
		"projects":                 object{o.Dir: object{"trust_level": "trusted"}},
		"skills":                   object{"bundled": object{"enabled": false}, "include_instructions": o.ProjectSettings},
	}
	if !o.ProjectSettings {
		config["projects"], config["project_doc_max_bytes"] = object{o.Dir: object{"trust_level": "untrusted"}}, 0
	}
	if o.Effort != "" {
		config["model_reasoning_effort"] = o.Effort
	}
	if o.Context > 0 {
		config["model_context_window"] = o.Context
	}
	return config
}

func codexServers(servers []MCPServer) object {
	all := object{}
	for _, s := range servers {
		server := object{"url": s.URL, "http_headers": neverNil(s.Headers)}
		if s.URL == "" {
			server = object{"command": s.Command[0], "args": s.Command[1:], "env": neverNil(s.Env), "env_vars": codexPassed}
		}
		on, off := []string{}, []string{}
		for tool, rule := range s.Rules.Named {
			if rule == Off {
				off = append(off, tool)
			} else {
				on = append(on, tool)
			}
		}
		// Unless it is required, the first request may go without a server's tools, and its failure is silent.
		server["required"], server["default_tools_approval_mode"], server["disabled_tools"] = true, "prompt", off
		if s.Rules.Default == Off {
			server["enabled_tools"] = on
		}
		all[s.Name] = server
	}
	return all
}
