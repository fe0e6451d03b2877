package runner

import (
	"context"

	"github.com/paddock/paddock/internal/server/web"
	"github.com/paddock/paddock/internal/server/wire"
)

const searchWithheld = "web_search: the environment's networking is limited, and a query would leave for search engines. " +
	"To allow that, the session's agent must give web_search allowed_domains, blocked_domains, or a permission_policy that asks."

// withholdsSearch keeps a tool that has only come with its toolset from being a way out of a limited environment.
// It goes by the session's own agent, so that no thread may do more.
func (b *builtin) withholdsSearch(s *session, e wire.Event) bool {
	if e.Type != wire.AgentToolUse || e.Name != wire.WebSearch || b.spec.Network.Unrestricted {
		return false
	}
	agent := s.root().agent()
	return !agent.ChoosesWebTool(e.Name) && !agent.WebTool(e.Name).Asks()
}

// callWeb runs web_fetch or web_search, which need no sandbox.
func (b *builtin) callWeb(ctx context.Context, e wire.Event) wire.ToolResult {
	r, workspace := b.d.r, b.spec.Workspace
	call := web.Call{Workspace: workspace, Options: b.agent.WebTool(e.Name).WebOptions, Input: e.Input, Log: r.Log}
	if e.Name == wire.WebSearch {
		return r.web.Search(ctx, r.Config.Workspace(workspace).SearXNGURL, call)
	}
	gateway, err := r.Boxes.Gateway(ctx, b.spec)
	if err != nil {
		return failed("This call was not run: " + err.Error())
	}
	refused := func(target string, why error) { r.Boxes.RefusedByAgent(b.spec, target, why) }
	return r.web.Fetch(ctx, web.Route{Gateway: gateway, Roots: r.Boxes.Roots(workspace), Refused: refused}, call)
}

// runsInSandbox reports whether a call may leave outputs.
func (b *builtin) runsInSandbox(e wire.Event) bool {
	if e.Type == wire.AgentMCPToolUse {
		return b.agent.IsStdio(e.MCPServerName)
	}
	return !wire.IsWebTool(e.Name)
}
