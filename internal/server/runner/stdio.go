package runner

import (
	"context"
	"maps"
	"slices"

	"github.com/paddock/paddock/internal/server/box"
	"github.com/paddock/paddock/internal/server/mcpclient"
	"github.com/paddock/paddock/internal/server/wire"
)

// readyStdio brings the sandbox up to date for the agent's stdio servers, if it has any. That may
// start the sandbox anew, and then the servers start anew when they are next needed.
func (b *builtin) readyStdio(ctx context.Context) {
	if !slices.ContainsFunc(b.agent.MCPServers, func(s wire.MCPServer) bool { return s.Type == wire.StdioServer }) {
		return
	}
	k := b.d.kit
	k.start(b.spec)
	if k.await(ctx); k.err == nil {
		k.err = k.sync(ctx)
	}
	sandbox, unusable := k.box, k.err
	b.remotes().StartWith(func(ctx context.Context, server wire.MCPServer) (mcpclient.Process, error) {
		if unusable != nil {
			return nil, unusable
		}
		command := box.Command{Args: append([]string{server.Command}, server.Args...)}
		for _, name := range slices.Sorted(maps.Keys(server.Env)) {
			command.Env = append(command.Env, name+"="+server.Env[name])
		}
		return sandbox.Start(ctx, command)
	})
}
