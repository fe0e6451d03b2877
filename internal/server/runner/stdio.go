package runner

import (
	"context"
	"maps"
	"slices"

	"github.com/paddock/paddock/internal/server/box"
	"github.com/paddock/paddock/internal/server/mcpclient"
	"github.com/paddock/paddock/internal/server/wire"
)

// readyStdio brings the sandbox up to date for a client's stdio servers. That may
// start the sandbox anew, and then the servers start anew when they are next needed.
func (k *kit) readyStdio(ctx context.Context, client *mcpclient.Client, spec box.Spec) {
	k.start(spec)
	if k.await(ctx); k.err == nil {
		k.err = k.sync(ctx)
	}
	sandbox, unusable := k.box, k.err
	client.StartWith(func(ctx context.Context, server wire.MCPServer) (mcpclient.Process, error) {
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
