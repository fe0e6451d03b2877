package runner

import (
	"context"
	"reflect"

	"github.com/paddock/paddock/internal/server/box"
	"github.com/paddock/paddock/internal/server/mcpclient"
	"github.com/paddock/paddock/internal/server/outbound"
	"github.com/paddock/paddock/internal/server/wire"
)

// remotes are a session's connections to MCP servers, and what they were made for.
type remotes struct {
	client  *mcpclient.Client
	servers []wire.MCPServer
	network box.Network
}

func (m *remotes) none() bool { return m.client == nil }

func (m *remotes) close() {
	if m.client != nil {
		m.client.Close()
	}
	*m = remotes{}
}

func (b *builtin) remotes() *mcpclient.Client {
	r, m := b.d.r, &b.d.kit.remotes
	if m.none() || !reflect.DeepEqual(m.servers, b.agent.MCPServers) || !reflect.DeepEqual(m.network, b.spec.Network) {
		m.close()
		route := outbound.Route{Dial: r.Boxes.Dialer(b.spec), Roots: r.Boxes.Roots(b.spec.Workspace), Used: r.credentialUses(b.spec, b.agent.MCPServers)}
		tokens := r.Vaults.Tokens(b.spec.Workspace, b.spec.VaultIDs)
		*m = remotes{mcpclient.New(b.agent.MCPServers, route, tokens), b.agent.MCPServers, b.spec.Network}
	}
	return m.client
}

// addRemoteTools reports the servers that fail. The turn goes on without them.
func (b *builtin) addRemoteTools(ctx context.Context, t *toolbox) {
	if len(b.agent.MCPServers) == 0 {
		b.d.kit.remotes.close()
		return
	}
	b.readyStdio(ctx)
	offers, failures := b.remotes().Tools(ctx)
	for _, failure := range failures {
		b.reportRemote(ctx, failure)
	}
	for _, offer := range offers {
		_, taken := t.byName[offer.Name]
		if rule := b.agent.MCPRule(offer.Server, offer.RemoteName); rule.Enabled && !taken {
			t.add(offer.Tool, tool{event: wire.AgentMCPToolUse, name: offer.RemoteName, server: offer.Server, rule: rule})
		}
	}
}

func (b *builtin) callRemote(ctx context.Context, e wire.Event) wire.ToolResult {
	if b.agent.IsStdio(e.MCPServerName) {
		b.readyStdio(ctx)
	}
	result, failure := b.remotes().Call(ctx, e.MCPServerName, e.Name, e.Input)
	if failure != nil {
		b.reportRemote(ctx, *failure)
	}
	return result
}

func (b *builtin) reportRemote(ctx context.Context, failure mcpclient.Failure) {
	if ctx.Err() == nil {
		b.d.r.warn(b.d.ref, wire.Failure{Type: failure.Type, Message: failure.Message, MCPServerName: failure.Server})
	}
}
