package runner

import (
	"context"

	"github.com/paddock/paddock/internal/server/web"
	"github.com/paddock/paddock/internal/server/wire"
)

// callWeb runs web_fetch or web_search, which need no sandbox.
func (b *builtin) callWeb(ctx context.Context, e wire.Event) wire.ToolResult {
	r, workspace := b.d.r, b.spec.Workspace
	call := web.Call{Workspace: workspace, Options: b.agent.WebTool(e.Name).WebOptions, Input: e.Input, Log: r.Log}
	if e.Name == wire.WebSearch {
		return r.web.Search(ctx, r.Config.Workspace(workspace).SearXNGURL, call)
	}
	gateway, err := r.Boxes.Gateway(b.spec)
	if err != nil {
		return failed("This call was not run: " + err.Error())
	}
	return r.web.Fetch(ctx, web.Route{Gateway: gateway, Roots: r.Boxes.Roots(workspace)}, call)
}

// runsInSandbox reports whether a call may leave outputs.
func (b *builtin) runsInSandbox(e wire.Event) bool {
	if e.Type == wire.AgentMCPToolUse {
		return b.agent.IsStdio(e.MCPServerName)
	}
	return !wire.IsWebTool(e.Name)
}
