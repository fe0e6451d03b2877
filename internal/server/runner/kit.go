package runner

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/paddock/paddock/internal/server/box"
	"github.com/paddock/paddock/internal/server/store"
	"github.com/paddock/paddock/internal/server/wire"
)

// kit is what a session works with: its sandbox and its MCP connections. A driver
// has it while the session is busy, and then it is parked for a while.
type kit struct {
	r      *Runner
	ref    store.Ref
	closed chan struct{}
	// gone closes that.
	gone func()
	// shared has the sandbox and the connections, which a thread's kit has only borrowed.
	shared   *sharedBox
	borrowed bool

	// The goroutine of a start has box and err to itself until it closes started.
	started chan struct{}
	abort   context.CancelFunc
	box     *box.Box
	err     error
	// unsettled is set from a start until finish, and told when the client knows of err.
	unsettled, told bool

	// outsider is nil, or the harness that was last started.
	outsider *outsider

	holders  holders
	parkedAt time.Time
	expiry   *time.Timer
}

// sandboxSpec goes by the environment as it is now. Its error is for the client.
func (s *session) sandboxSpec(agent wire.SessionAgent) (box.Spec, error) {
	if s.Parent != "" {
		return s.root().sandboxSpec(s.root().agent())
	}
	environment, err := store.Environments.Get(s.tx, s.EnvironmentID)
	if wire.IsNotFound(err) {
		return box.Spec{}, fmt.Errorf("the session's environment %s has been deleted; create another session", s.EnvironmentID)
	} else if !s.ok(err) {
		return box.Spec{}, err
	}
	spec := box.Spec{Workspace: s.tx.Workspace, Session: s.ID, VaultIDs: s.VaultIDs, Network: box.NetworkOf(environment.Config.Networking)}
	spec.AskUnlisted = s.asksUnlisted(environment.Config.Networking)
	if s.SelfHosted { // the server connects only to the agent's MCP servers
		spec.SelfHosted, spec.Network = true, box.Network{AllowMCPServers: true}
	}
	for _, server := range agent.MCPServers {
		if server.Type == wire.URLServer {
			spec.MCPURLs = append(spec.MCPURLs, server.URL)
		}
	}
	return spec, nil
}

// start brings the sandbox up to date in the background, unless that is under way or done in this turn.
func (k *kit) start(spec box.Spec) {
	if k.unsettled {
		return
	}
	ctx, abort := context.WithCancel(k.shared.ctx)
	started := make(chan struct{})
	k.unsettled, k.told, k.started, k.abort = true, false, started, abort
	go func() {
		defer close(started)
		defer abort()
		if k.box, k.err = k.openBox(spec); k.err == nil {
			k.err = k.sync(ctx)
		}
	}()
}

func (k *kit) sync(ctx context.Context) error {
	problems, err := k.box.Sync(ctx)
	k.tellIfLost()
	if ctx.Err() != nil {
		return nil // the next call syncs again
	}
	for _, problem := range problems {
		k.warn(wire.Failure{Type: problem.Type, Message: problem.Message, RepositoryURL: problem.RepositoryURL})
	}
	return err
}

// await waits for a start. If ctx ends it cuts a clone short, but still waits for the sandbox.
func (k *kit) await(ctx context.Context) {
	if k.started != nil {
		defer context.AfterFunc(ctx, k.abort)()
		<-k.started
	}
}

// call runs a built-in tool. An error says that there is no sandbox fit for it.
func (k *kit) call(ctx context.Context, spec box.Spec, e wire.Event) (wire.ToolResult, error) {
	k.start(spec)
	k.await(ctx)
	if k.err == nil {
		k.err = k.sync(ctx)
	}
	switch {
	case ctx.Err() != nil:
		return wire.ToolResult{IsError: true}, nil
	case k.err != nil:
		k.told = true
		return wire.ToolResult{}, k.err
	}
	defer k.tellIfLost()
	return k.box.Call(ctx, e.Name, e.Input), nil
}

// finish ends a turn's use of the sandbox, and returns what the client should be told.
func (k *kit) finish(starting, collecting context.Context, collect bool) (err error) {
	k.await(starting)
	if k.unsettled && !k.told {
		err = k.err
	}
	if k.unsettled = false; k.box != nil {
		err = errors.Join(err, k.box.Fetch(collecting))
		k.tellIfLost()
	}
	if collect && k.box != nil {
		if failure := k.box.Collect(collecting); failure != nil {
			err = errors.Join(err, fmt.Errorf("not all outputs were collected: %w", failure))
		}
	}
	return err
}

func (k *kit) close() {
	if k.started != nil {
		k.abort()
		<-k.started
	}
	k.dismissOutsider()
	k.closeRemotes()
	k.closeBox()
}
