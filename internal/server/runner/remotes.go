package runner

import (
	"context"
	"reflect"
	"slices"
	"sync"

	"github.com/paddock/paddock/internal/server/box"
	"github.com/paddock/paddock/internal/server/mcpclient"
	"github.com/paddock/paddock/internal/server/outbound"
	"github.com/paddock/paddock/internal/server/wire"
)

// remotes are the connections to MCP servers of a session and of each of its threads. Drivers and apps use them at once.
type remotes struct {
	mu      sync.Mutex
	byOwner map[string]*links
}

// links are one owner's connections, and what they were made for.
type links struct {
	client  *mcpclient.Client
	servers []wire.MCPServer
	network box.Network
	// kept is set once an app may use them, so that a thread's outlast its turn.
	kept bool
}

func (m *remotes) none() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return len(m.byOwner) == 0
}

func (m *remotes) keep(owner string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if l := m.byOwner[owner]; l != nil {
		l.kept = true
	}
}

func (m *remotes) close(which func(owner string, l *links) bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for owner, l := range m.byOwner {
		if which(owner, l) {
			l.client.Close()
			delete(m.byOwner, owner)
		}
	}
}

func (k *kit) closeRemotes() {
	k.shared.remotes.close(func(owner string, l *links) bool { return !k.borrowed || owner == k.ref.ID && !l.kept })
}

// remotes returns the kit's connections, made anew if they no longer fit. With inTurn a change of network does not count,
// since a turn goes by the one that it began with.
func (k *kit) remotes(agent wire.SessionAgent, spec box.Spec, inTurn bool) *mcpclient.Client {
	m := &k.shared.remotes
	m.mu.Lock()
	defer m.mu.Unlock()
	if l := m.byOwner[k.ref.ID]; l != nil {
		if reflect.DeepEqual(l.servers, agent.MCPServers) && (inTurn || reflect.DeepEqual(l.network, spec.Network)) {
			return l.client
		}
		l.client.Close()
	}
	route := outbound.Route{Dial: k.r.Boxes.Dialer(spec), Roots: k.r.Boxes.Roots(spec.Workspace), Used: k.r.credentialUses(spec, agent.MCPServers)}
	client := mcpclient.New(agent.MCPServers, route, k.r.Vaults.Tokens(spec.Workspace, spec.VaultIDs))
	if k.r.showsApps(spec) {
		client.AdvertiseApps()
	}
	m.byOwner[k.ref.ID] = &links{client: client, servers: agent.MCPServers, network: spec.Network}
	return client
}

// addRemoteTools reports the servers that fail. The turn goes on without them.
func (b *builtin) addRemoteTools(ctx context.Context, t *toolbox) {
	if len(b.agent.MCPServers) == 0 {
		b.d.kit.shared.remotes.close(func(owner string, _ *links) bool { return owner == b.d.ref.ID })
		return
	}
	client := b.d.kit.remotes(b.agent, b.spec, false)
	if slices.ContainsFunc(b.agent.MCPServers, func(s wire.MCPServer) bool { return s.Type == wire.StdioServer }) {
		b.d.kit.readyStdio(ctx, client, b.spec)
	}
	offers, failures := client.Tools(ctx)
	for _, failure := range failures {
		b.reportRemote(ctx, failure)
	}
	for _, offer := range offers {
		_, taken := t.byName[offer.Name]
		if rule := b.agent.MCPRule(offer.Server, offer.RemoteName); rule.Enabled && offer.ForModel && !taken {
			t.add(offer.Tool, tool{event: wire.AgentMCPToolUse, name: offer.RemoteName, server: offer.Server, rule: rule})
		}
	}
}

func (b *builtin) callRemote(ctx context.Context, e wire.Event) (wire.ToolResult, *newApp) {
	client := b.d.kit.remotes(b.agent, b.spec, false)
	if b.agent.IsStdio(e.MCPServerName) {
		b.d.kit.readyStdio(ctx, client, b.spec)
	}
	if err := b.d.kit.shared.fence.Err(); err != nil { // a sandbox may have taken long to start
		return failed(err.Error()), nil
	}
	answer, failure := client.Call(ctx, e.MCPServerName, e.Name, e.Input)
	if failure != nil {
		b.reportRemote(ctx, *failure)
	}
	return answer.ToolResult, b.appOf(ctx, client, e, answer)
}

func (b *builtin) reportRemote(ctx context.Context, failure mcpclient.Failure) {
	if ctx.Err() == nil {
		b.d.kit.warn(wire.Failure{Type: failure.Type, Message: failure.Message, MCPServerName: failure.Server})
	}
}
